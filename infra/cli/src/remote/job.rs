//! Waiting for a job that passes over a whole index, such as a reindex.

use std::time::Duration;

use anyhow::Result;
use penstock_client::{Client, Job, Status};

use crate::output;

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
