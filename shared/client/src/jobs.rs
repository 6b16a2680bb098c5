//! Jobs, receipts and waiting for them.

use std::time::Duration;

use penstock_wire::limits;
use reqwest::Method;
use tokio::time::{Instant, sleep_until};

use crate::{
    Client, Error, Job, JobId, Pages, Receipt, ReceiptId, Result, Status, Submission,
    error::finish_call,
};

/// The least time between polls, in case a server answers a long poll at once.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(250);

impl Client {
    /// A job as it stands now.
    pub async fn job(&self, id: JobId) -> Result<Job> {
        self.send(self.request(Method::GET, &["jobs", &id.to_string()])).await
    }

    /// An index's jobs that have not expired, newest first.
    pub fn jobs(&self, index: &str) -> Result<Pages<Job>> {
        Ok(Pages::new(self, self.index_request(Method::GET, index, &["jobs"])?))
    }

    /// The job once it has ended, or as it stands after `wait`, which is cut to 20 s.
    pub async fn poll(&self, job: JobId, wait: Duration) -> Result<Job> {
        let wait = wait.as_secs_f64().min(limits::WAIT_SECONDS as f64);
        let request = self.request(Method::GET, &["jobs", &job.to_string()]);
        self.send(request.query(&[("wait", wait)])).await
    }

    /// A job's receipts in the order of its writes: all of them, or those with one status.
    pub fn receipts(&self, job: JobId, status: Option<Status>) -> Pages<Receipt> {
        let request = self.request(Method::GET, &["jobs", &job.to_string(), "receipts"]);
        Pages::new(self, request.query(&[("status", status)]))
    }

    /// The state of one write.
    pub async fn receipt(&self, id: ReceiptId) -> Result<Receipt> {
        self.send(self.request(Method::GET, &["receipts", &id.to_string()])).await
    }

    /// Waits until every write is searchable or has failed, or gives [`Error::Timeout`].
    pub async fn wait(&self, mut submission: Submission, timeout: Duration) -> Result<Submission> {
        match tokio::time::timeout(timeout, self.wait_for_parts(&mut submission)).await {
            Ok(outcome) => finish_call(submission, outcome),
            Err(_) => Err(Error::Timeout { accepted: submission.into() }),
        }
    }

    /// Polls each job until it ends. It is safe to cancel, since a job's new state is only stored
    /// together with its failures.
    pub(crate) async fn wait_for_parts(&self, submission: &mut Submission) -> Result<()> {
        for part in &mut submission.parts {
            // Polls start short, so that a timeout reports counts that are still fresh.
            let mut wait = Duration::from_secs(1);
            loop {
                let (polled_at, mut job) = (Instant::now(), part.job.clone());
                if job.status == Status::Pending {
                    job = self.poll(job.job_id, wait).await?;
                }
                if job.counts.failed as usize > part.failures.len() {
                    part.set_failures(self.receipts(job.job_id, Some(Status::Failed)).all().await?);
                }
                part.job = job;
                if part.job.status != Status::Pending {
                    break;
                }
                wait = wait.saturating_mul(2);
                sleep_until(polled_at + MIN_POLL_INTERVAL).await;
            }
        }
        Ok(())
    }
}
