//! `penstock delete` and `update`

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use penstock_client::{Client, DeleteByFilter, Job, Status, UpdateByFilter};
use penstock_domain::plural::{count, number};
use serde_json::value::RawValue;

use super::{
    job::{Held, show_failed_receipts, wait_with_progress},
    options::Options,
};
use crate::output::{self, success_if};

#[derive(Args)]
pub(crate) struct Delete {
    #[command(flatten)]
    matching: Matching,
    /// Go ahead even if it deletes over a fifth of the index
    #[arg(long)]
    force: bool,
}

#[derive(Args)]
pub(crate) struct Update {
    #[command(flatten)]
    matching: Matching,
    /// The JSON merge patch for each document, such as '{"on_sale": true}'
    #[arg(long, value_name = "JSON", value_parser = parse_patch)]
    patch: Box<RawValue>,
}

#[derive(Args)]
struct Matching {
    /// The index's slug or id
    #[arg(long, short, value_name = "SLUG")]
    index: String,
    /// A filter as in a search, such as 'price:<1'. It is evaluated on the stored documents
    #[arg(long, value_name = "FILTER")]
    filter_by: String,
    /// Only count the documents that match
    #[arg(long)]
    dry_run: bool,
}

fn parse_patch(text: &str) -> serde_json::Result<Box<RawValue>> {
    serde_json::from_str(text)
}

impl Delete {
    pub(super) async fn run(self, options: &Options) -> Result<ExitCode> {
        let client = options.connection.long_running_client()?;
        let mut request = DeleteByFilter::new(&self.matching.filter_by);
        (request.dry_run, request.force) = (self.matching.dry_run, self.force);
        let started = client.delete_by_filter(&self.matching.index, &request).await;
        if let Some(held) = started.as_ref().err().and_then(Held::of) {
            bail!("nothing was deleted: the filter matches {held}");
        }
        let outcome = |job: &Job| format!("{} deleted", number(job.results.deleted));
        self.matching.finish(&client, options, started?, outcome).await
    }
}

impl Update {
    pub(super) async fn run(self, options: &Options) -> Result<ExitCode> {
        let client = options.connection.long_running_client()?;
        let mut request = UpdateByFilter::new(&self.matching.filter_by, self.patch);
        request.dry_run = self.matching.dry_run;
        let job = client.update_by_filter(&self.matching.index, &request).await?;
        let outcome = |Job { results, .. }: &Job| {
            format!("{} updated, {} unchanged", number(results.updated), number(results.unchanged))
        };
        self.matching.finish(&client, options, job, outcome).await
    }
}

impl Matching {
    /// Waits until the job's writes are searchable, and reports on them.
    async fn finish(
        &self,
        client: &Client,
        options: &Options,
        job: Job,
        outcome: impl Fn(&Job) -> String,
    ) -> Result<ExitCode> {
        let job = wait_with_progress(client, &self.index, job).await?;
        let matched = job.progress.as_ref().map_or(0, |progress| progress.findings.matched);
        let outcome = match (&job.error, job.counts.failed) {
            (Some(error), _) => format!("it stopped, since {}", error.message),
            _ if self.dry_run => "this dry run changed nothing".to_owned(),
            (_, 0) => outcome(&job),
            (_, failed) => format!("{}, {} failed", outcome(&job), number(failed)),
        };
        if options.json {
            output::json(&job)?;
        } else {
            let matched = count(matched, "document");
            output::line(format_args!("{}: {matched} matched; {outcome}.", self.index))?;
            show_failed_receipts(client, &job).await?;
            if job.results.deleted + job.results.updated > 0 {
                output::line(format_args!("To undo this: penstock undo {}", job.job_id))?;
            }
        }
        Ok(success_if(job.status != Status::Failed))
    }
}
