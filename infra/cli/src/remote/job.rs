//! Waiting for and reporting on a job that passes over a whole index, such as a reindex.

use std::{fmt, time::Duration};

use anyhow::Result;
use penstock_client::{Client, Error, Job, Status};
use penstock_domain::plural::{count, number};

use crate::output;

const MAX_FAILURES_SHOWN: usize = 20;

/// Shows a progress bar until the job has ended. The job goes on even if this command does not.
pub(super) async fn wait_with_progress(client: &Client, slug: &str, mut job: Job) -> Result<Job> {
    let bar = output::progress_bar("{msg} {wide_bar} {human_pos}/{human_len}")?;
    while job.status == Status::Pending {
        let progress = job.progress.unwrap_or_default();
        bar.set_message(output::printable(format_args!("{slug}: {:8}", progress.stage)));
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
        job = client.poll(job.job_id, Duration::from_millis(500)).await?;
    }
    Ok(job)
}

/// Lists the first of a job's documents that failed, each with its reasons.
pub(super) async fn show_failed_receipts(client: &Client, job: &Job) -> Result<()> {
    let failed = client.receipts(job.job_id, Some(Status::Failed)).next_page().await?;
    for receipt in failed.iter().flatten().take(MAX_FAILURES_SHOWN) {
        let id = receipt.document_id.as_ref().map_or("", |id| id.as_str());
        output::line(format_args!("  {id}: {}", output::reasons(&receipt.errors)))?;
    }
    if job.counts.failed as usize > MAX_FAILURES_SHOWN {
        output::line(format_args!("  The rest are at {}", job.links.receipts))?;
    }
    Ok(())
}

/// Deletes that the server has held back, since they are over a fifth of an index.
pub(super) struct Held {
    pub deletes: u64,
    pub documents: u64,
}

impl Held {
    pub(super) fn of(error: &Error) -> Option<Self> {
        let Error::Refused { problem, .. } = error else { return None };
        let figure = |name| problem.extensions.get(name).and_then(|n| n.as_u64()).unwrap_or(0);
        (problem.code == "sync_held")
            .then(|| Self { deletes: figure("wouldDelete"), documents: figure("documents") })
    }
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (deletes, documents) = (number(self.deletes), count(self.documents, "document"));
        write!(
            f,
            "{deletes} of the index's {documents}, which is over a fifth; pass --force to delete them"
        )
    }
}
