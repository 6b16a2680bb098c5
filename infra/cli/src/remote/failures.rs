//! `penstock failures`

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Args;
use penstock_client::{DocumentId, Failure};
use penstock_domain::plural::{count, number};
use serde_json::json;

use super::{listing, options::Options};
use crate::output::{self, reasons, success_if};

#[derive(Args)]
pub(crate) struct Failures {
    /// Only these documents or receipts
    ids: Vec<String>,

    /// The index's slug or id
    #[arg(long, short, value_name = "SLUG")]
    index: String,

    /// How many to list, oldest first. With --json, each has its write as it was sent
    #[arg(long, default_value_t = 100, conflicts_with = "replay")]
    limit: usize,

    /// Try them again, and exit with 1 if any fails again
    #[arg(long)]
    replay: bool,

    /// Drop the refused writes that are named, with their payloads
    #[arg(long, requires = "ids", conflicts_with_all = ["replay", "limit"])]
    dismiss: bool,

    /// End once the replay is accepted, before it is searchable
    #[arg(long, requires = "replay")]
    no_wait: bool,

    /// How long to wait for the replay
    #[arg(long, requires = "replay", default_value_t = 300, value_name = "SECONDS")]
    timeout: u32,
}

impl Failures {
    pub(super) async fn run(self, options: &Options) -> Result<ExitCode> {
        match self {
            Self { replay: true, .. } => self.replay(options).await,
            Self { dismiss: true, .. } => self.dismiss(options).await,
            _ => self.list(options).await,
        }
    }

    async fn dismiss(self, options: &Options) -> Result<ExitCode> {
        let client = options.connection.client()?;
        let (named, _) =
            listing::first(client.failures(&self.index)?, usize::MAX, |it| self.selects(it))
                .await?;
        let ids = Vec::from_iter(named.iter().map(|failure| failure.id));
        let dismissed = client.dismiss_failures(&self.index, &ids).await?;
        options.print(
            json!({"dismissed": dismissed}),
            format_args!("Dismissed {}.", count(dismissed, "failure")),
        )?;
        if dismissed < ids.len() as i64 {
            output::note(
                "A stored document that Typesense has rejected stays listed until it is mended or deleted.",
            );
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn list(self, options: &Options) -> Result<ExitCode> {
        let pages = options.connection.client()?.failures(&self.index)?;
        let (failures, more) =
            listing::first(pages, self.limit, |failure| self.selects(failure)).await?;
        if options.json {
            output::json(&json!({"failures": failures, "more": more}))?;
        } else if failures.is_empty() && !more {
            output::line("No failures.")?;
        } else {
            let rows = failures.iter().map(|failure| {
                let time = failure.failed_at.format("%F %T").to_string();
                let id = failure.document_id.as_ref().map(DocumentId::to_string);
                [
                    id.unwrap_or_else(|| format!("(no id) {}", failure.id)),
                    time,
                    reasons(&failure.errors),
                ]
            });
            output::headed_table(["DOCUMENT", "FAILED AT (UTC)", "REASON"], rows)?;
            if more {
                output::line("There are more: raise --limit to see them.")?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn selects(&self, failure: &Failure) -> bool {
        let document = failure.document_id.as_ref().map(DocumentId::as_str);
        self.ids.is_empty()
            || self.ids.iter().any(|id| document == Some(id) || id.parse() == Ok(failure.id))
    }

    async fn replay(self, options: &Options) -> Result<ExitCode> {
        let client = options.connection.long_running_client()?;
        let mut replay = match self.ids.is_empty() {
            true => client.replay_all(&self.index).await?,
            false => client.replay(&self.index, &self.ids).await?,
        };
        if !self.no_wait {
            replay = client.wait(replay, Duration::from_secs(self.timeout.into())).await?;
        }

        let (counts, failures) = (replay.counts(), replay.failures());
        if options.json {
            let failures =
                failures.iter().map(|f| json!({"documentId": f.document_id, "errors": f.errors}));
            output::json(&json!({
                "counts": counts,
                "jobs": replay.jobs().map(|job| job.job_id).collect::<Vec<_>>(),
                "failures": failures.collect::<Vec<_>>(),
            }))?;
        } else if counts.total == 0 {
            output::line("Nothing to replay.")?;
        } else {
            output::table(
                failures
                    .iter()
                    .map(|f| [id_or_placeholder(f.document_id.as_ref()), reasons(&f.errors)]),
            )?;
            output::line(format_args!(
                "Replayed {}: {} complete, {} pending, {} failed again.",
                count(counts.total, "write"),
                number(counts.complete),
                number(counts.pending),
                number(counts.failed),
            ))?;
        }
        Ok(success_if(counts.failed == 0))
    }
}

fn id_or_placeholder(id: Option<&DocumentId>) -> String {
    id.map_or("(no id)", DocumentId::as_str).to_owned()
}
