//! Waits until a copy is searchable, and compares it with its source.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use penstock_client::{FailureCode, Index, Status};
use penstock_domain::plural::{count, number};
use serde_json::{Value, json};

use super::{adoption::Adoption, history::History, source::Collection, summary::Outcome};
use crate::output;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

impl Adoption {
    pub(super) async fn verify(
        &self,
        collection: &Collection,
        index: &Index,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let id = index.id.to_string();
        let index = self.wait_until_idle(index).await?;
        let stored = index.documents.unsigned_abs();
        outcome.stored = Some(stored);
        let everything = json!({"q": "*", "per_page": 0, "enable_overrides": false});
        let answer: Value = self.client.search(&id, &everything).await?;
        let searchable = answer["found"].as_u64().context("a search of it gives no count")?;
        outcome.searchable = Some(searchable);
        outcome.problems.extend(index.warnings.iter().cloned());
        self.add_later_failures(&id, outcome).await?;

        if let Some(job) = outcome.sync_job_id {
            let job = self.client.job(job).await?;
            outcome.deleted = job.results.deleted.unsigned_abs();
            let stopped = |message| format!("its deletes stopped, since {message}");
            outcome.problems.extend(job.error.map(|error| stopped(error.message)));
        }
        if let History::Written(_) =
            History::of(&self.client, &index, collection.rule_changes()).await?
        {
            bail!("it was written to through Penstock during the copy, which may have undone that");
        }
        outcome.source = self.source.collection(&collection.name).await?.num_documents;
        ensure!(
            outcome.source == outcome.exported,
            "the source has changed since its {} were read; run this again once its writers have stopped",
            count(outcome.exported, "document")
        );
        let [source, stored, searchable] = [outcome.source, stored, searchable].map(number);
        ensure!(
            source == stored && stored == searchable,
            "the counts differ: {source} in the source, {stored} stored and {searchable} searchable"
        );
        Ok(())
    }

    /// Waits until an index has no pending write and no unfinished job, and gives it as it is then.
    pub(super) async fn wait_until_idle(&self, index: &Index) -> Result<Index> {
        let (id, timeout) =
            (index.id.to_string(), Duration::from_secs(self.arguments.timeout.into()));
        self.start_progress(format_args!("Indexing {}", index.name), 0);
        let (mut last_seen, mut changed_at) = (None, Instant::now());
        loop {
            // Jobs first, since one that ends may leave writes. A run is always among the newest.
            let jobs = self.client.jobs(&id)?.next_page().await?.unwrap_or_default();
            let index = self.client.index(&id).await?;
            let pending = Vec::from_iter(jobs.iter().filter(|job| job.status == Status::Pending));
            if pending.is_empty()
                && index.backlog == 0
                && index.reindex_job_id.is_none()
                && index.available
            {
                return Ok(index);
            }
            let seen = Some((index.backlog, json!(pending)));
            if seen != last_seen {
                (last_seen, changed_at) = (seen, Instant::now());
            } else if changed_at.elapsed() >= timeout {
                let cause = index.last_error.map(|error| format!(" ({error})")).unwrap_or_default();
                bail!(
                    "gave up waiting for the worker{cause}; what is stored is safe, so run this again"
                );
            }
            self.progress.set_length(index.documents.unsigned_abs());
            self.progress.set_position((index.documents - index.backlog).max(0).unsigned_abs());
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Adds the documents that were stored, and have failed on their way into search.
    async fn add_later_failures(&self, index: &str, outcome: &mut Outcome) -> Result<()> {
        use FailureCode::{EmbeddingFailed, Rejected, RetriesExhausted};
        let mut pages = self.client.failures(index)?;
        while let Some(page) = pages.next_page().await? {
            for failure in page {
                let mut codes = failure.errors.iter().map(|error| error.code);
                if codes.any(|code| matches!(code, Rejected | RetriesExhausted | EmbeddingFailed)) {
                    let id = failure.document_id.map(|id| id.to_string()).unwrap_or_default();
                    outcome.add_failure(id, output::reasons(&failure.errors));
                }
            }
        }
        Ok(())
    }
}
