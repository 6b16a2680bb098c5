//! Jobs, receipts and waiting for them.

use std::time::Duration;

use penstock_domain::limits;
use reqwest::Method;
use tokio::time::{Instant, sleep_until};

use crate::{Client, Error, Job, JobId, Pages, Receipt, ReceiptId, Result, Status, Submission};

/// Keeps a server that answers a long poll at once from being asked in a tight loop.
const POLL_SPACING: Duration = Duration::from_millis(250);

impl Client {
    /// A job as it stands now.
    pub async fn job(&self, id: JobId) -> Result<Job> {
        self.send(self.request(Method::GET, &["jobs", &id.to_string()])).await
    }

    /// A job's receipts in the order of its writes: all of them, or those with one status.
    pub fn receipts(&self, job: JobId, status: Option<Status>) -> Pages<Receipt> {
        let request = self.request(Method::GET, &["jobs", &job.to_string(), "receipts"]);
        Pages::new(self, request.query(&[("status", status)]))
    }

    pub async fn receipt(&self, id: ReceiptId) -> Result<Receipt> {
        self.send(self.request(Method::GET, &["receipts", &id.to_string()])).await
    }

    /// Waits until every write is searchable or has failed, or gives [`Error::Timeout`].
    pub async fn wait(&self, mut submission: Submission, timeout: Duration) -> Result<Submission> {
        match tokio::time::timeout(timeout, self.settle(&mut submission)).await {
            Ok(ending) => submission.finish(ending),
            Err(_) => Err(Error::Timeout { accepted: submission.into() }),
        }
    }

    /// May be dropped at any point: a job is only noted together with its failures.
    pub(crate) async fn settle(&self, submission: &mut Submission) -> Result<()> {
        for part in &mut submission.parts {
            // Polls start short, so that a timeout reports counts that are still fresh.
            let mut seconds = 1;
            loop {
                let (asked, mut job) = (Instant::now(), part.job.clone());
                if job.status == Status::Pending {
                    let request = self.request(Method::GET, &["jobs", &job.job_id.to_string()]);
                    job = self.send(request.query(&[("wait", seconds)])).await?;
                }
                if job.counts.failed as usize > part.failures.len() {
                    part.set_failures(self.receipts(job.job_id, Some(Status::Failed)).all().await?);
                }
                part.job = job;
                if part.job.status != Status::Pending {
                    break;
                }
                seconds = limits::WAIT_SECONDS.min(seconds * 2);
                sleep_until(asked + POLL_SPACING).await;
            }
        }
        Ok(())
    }
}
