//! Failed writes, and trying them again.

use std::collections::BTreeSet;

use penstock_wire::{Accepted, Dismiss, Dismissed, limits};
use reqwest::Method;
use serde_json::json;

use crate::{
    Client, Failure, Pages, ReceiptId, Result, Status, Submission, error::finish_call,
    request::idempotent, submission::Part,
};

/// How many ids one request names. They fit even if each has the greatest length, all escaped.
const IDS_PER_REPLAY: usize = 1_000;

impl Client {
    /// The failed writes that nothing has replaced, oldest first.
    pub fn failures(&self, index: &str) -> Result<Pages<Failure>> {
        Ok(Pages::new(self, self.index_request(Method::GET, index, &["failures"])?))
    }

    /// Tries the failed writes of these documents again, each once.
    pub async fn replay(
        &self,
        index: &str,
        document_ids: impl IntoIterator<Item: ToString>,
    ) -> Result<Submission> {
        let untried = document_ids.into_iter().map(|id| id.to_string()).collect();
        let mut submission = Submission::default();
        let outcome = self.replay_into(&mut submission, index, untried).await;
        finish_call(submission, outcome)
    }

    /// Tries every failure that is open now and can be replayed, each once.
    pub async fn replay_all(&self, index: &str) -> Result<Submission> {
        // They are listed first because a write that fails again is a new open failure.
        let (mut pages, mut ids) = (self.failures(index)?, Vec::new());
        while let Some(page) = pages.next_page().await? {
            let replayable = page.into_iter().filter(|failure| failure.replayable);
            ids.extend(replayable.filter_map(|failure| failure.document_id));
        }
        self.replay(index, ids).await
    }

    /// Drops refused writes from the list, with their payloads, and returns how many it has dropped.
    pub async fn dismiss_failures(&self, index: &str, ids: &[ReceiptId]) -> Result<i64> {
        let mut dropped = 0;
        for ids in ids.chunks(limits::REQUEST_DOCUMENTS) {
            let request = self.index_request(Method::POST, index, &["failures:dismiss"])?;
            let Dismissed { dismissed } =
                self.send(request.json(&Dismiss { ids: ids.to_vec() })).await?;
            dropped += dismissed;
        }
        Ok(dropped)
    }

    /// Replays until every id has been tried. The server takes as many of the named documents as
    /// fit in a job, and its receipts say which.
    async fn replay_into(
        &self,
        submission: &mut Submission,
        index: &str,
        mut untried: BTreeSet<String>,
    ) -> Result<()> {
        while !untried.is_empty() {
            let ids: Vec<_> = untried.iter().take(IDS_PER_REPLAY).cloned().collect();
            let request = self.index_request(Method::POST, index, &["failures:replay"])?;
            let Accepted { job, mut page } =
                self.send(idempotent(request).json(&json!({ "ids": ids }))).await?;
            let rest = self.receipts(job.job_id, None).resume(page.next);
            let first_position = submission.counts().total as usize;
            let part =
                submission.parts.push_mut(Part { first_position, job, failures: Vec::new() });
            page.receipts.extend(rest.all().await?);

            let before = untried.len();
            for id in page.receipts.iter().filter_map(|receipt| receipt.document_id.as_ref()) {
                untried.remove(id.as_str());
            }
            if untried.len() == before {
                // None of these has an open failure.
                for id in &ids {
                    untried.remove(id);
                }
            }
            page.receipts.retain(|receipt| receipt.status == Status::Failed);
            part.set_failures(page.receipts);
        }
        Ok(())
    }
}
