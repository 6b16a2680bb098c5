//! `penstock erase`

use anyhow::{Result, bail};
use clap::Args;
use penstock_client::{DocumentId, Erased};
use penstock_domain::plural::count;

use super::{index::confirm, job::wait_with_progress, options::Options};
use crate::output;

#[derive(Args)]
pub(crate) struct Erase {
    /// The documents' ids, up to 5,000
    #[arg(required = true)]
    ids: Vec<DocumentId>,

    /// The index's slug or id
    #[arg(long, short, value_name = "SLUG")]
    index: String,

    /// Do not ask first
    #[arg(long, short)]
    yes: bool,

    /// End once it is accepted, before every trace has gone
    #[arg(long)]
    no_wait: bool,
}

impl Erase {
    pub(super) async fn run(self, options: &Options) -> Result<()> {
        let index = options.connection.client()?.index(&self.index).await?;
        if !self.yes {
            let ids = count(self.ids.len() as i64, "document");
            confirm(
                &index,
                &format!(
                    "this erases {ids} from {}, which no undo or restore can reverse",
                    index.slug
                ),
            )?;
        }
        let client = options.connection.long_running_client()?;
        let job = client.erase(&index.id.to_string(), &self.ids).await?;
        if self.no_wait {
            return options.print(&job, format_args!("Started {}.", job.job_id));
        }
        let job = wait_with_progress(&client, index.slug.as_str(), job).await?;
        if let Some(error) = &job.error {
            bail!("the erasure stopped, since {}", error.message);
        }
        let erased = job.erased.unwrap_or_default();
        options.print(&job, format_args!("{}: erased {}.", index.slug, describe(erased)))?;
        if erased.failures_without_id > 0 {
            let (failures, slug) = (count(erased.failures_without_id, "failure"), &index.slug);
            output::note(format_args!(
                "The index has {failures} with no id, which may hold the same data. `penstock failures -i {slug} --json` \
                 shows their payloads, and --dismiss drops them."
            ));
        }
        Ok(())
    }
}

fn describe(
    Erased { documents, history, failures, receipts, texts, vectors, curations, .. }: Erased,
) -> String {
    let traces =
        [(history, "earlier state"), (failures, "failure"), (texts, "text"), (vectors, "vector")];
    let mentions = [(receipts, "receipt"), (curations, "curation")];
    let list = |parts: &[(i64, &str)], before: &str| {
        Vec::from_iter(
            parts
                .iter()
                .filter(|(n, _)| *n > 0)
                .map(|(n, what)| format!("{before}{}", count(*n, what))),
        )
    };
    [vec![count(documents, "document")], list(&traces, ""), list(&mentions, "the ids in ")]
        .concat()
        .join(", ")
}
