//! Deletes or patches the stored documents that match a filter, within the request.

use std::sync::Arc;

use penstock_domain::{format::Format, json, run::sync_deletes_too_much, selector::Selector};
use penstock_store::ingest::ByFilter;
use penstock_wire::{DocumentId, IndexId, Refusal, limits};

use super::{
    accept::{AcceptedWrites, quota_warning},
    request::WriteRequest,
};
use crate::{
    auth::context::Context,
    http::problem::{Problem, Result},
};

/// How far a request by filter may go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// It only counts the documents that match.
    DryRun,
    /// It is refused if over a fifth of the index matches.
    UpToAFifth,
    All,
}

impl Context {
    /// Counts the stored documents that match, which takes a pass over the whole index.
    pub async fn count_matches(&self, index: IndexId, selector: &Arc<Selector>) -> Result<i64> {
        let (mut scan, mut matches) = (self.store.ingest.scan(index, selector.clone()), 0);
        while let Some(batch) = scan.next_batch().await? {
            self.ticket.deadline.renew();
            matches += batch.len() as i64;
        }
        Ok(matches)
    }
}

impl WriteRequest {
    /// Patches the selected documents, or deletes them if there is no `patch`. `on_match` is told of
    /// each one as it was before, once its write is durable.
    pub async fn write_by_filter(
        &self,
        selector: Selector,
        patch: Option<(&str, Format)>,
        extent: Extent,
        mut on_match: impl FnMut(&DocumentId, &str) -> Result<()>,
    ) -> Result<AcceptedWrites> {
        patch.map_or(Ok(()), |(patch, _)| check_patch(patch))?;
        let Context { api, store, ticket, caller, .. } = &self.cx;
        ticket.admit_scan().await?;
        let by_filter = ByFilter { selector: Arc::new(selector), patch };
        let counted = self.survey(&by_filter.selector, extent).await?;
        let request = self.write_job(if patch.is_some() { "patch" } else { "delete" })?;

        let mut warning = None;
        let id = match store.ingest.start_by_filter(&request, &by_filter, counted).await? {
            Err(earlier) => earlier,
            Ok(mut job) => {
                tracing::Span::current().record("job_id", job.id.to_string());
                while let Some(batch) = job.write_next_batch().await? {
                    ticket.deadline.renew();
                    api.metrics.accepted.add(batch.changed);
                    if batch.charged.needs_wake_up {
                        api.wake.wake().await;
                    }
                    warning = batch.charged.quota_warning.or(warning);
                    batch.matched.iter().try_for_each(|(id, body)| on_match(id, body))?;
                }
                api.wake.wake().await;
                job.id
            }
        };
        let job = store.ingest.job(caller, id).await?;
        Ok(AcceptedWrites { quota_warning: quota_warning(warning), ..AcceptedWrites::of(job) })
    }

    /// Goes through the index before anything is written, if the request may have to be refused.
    /// Returns the number of matches for a dry run.
    async fn survey(&self, selector: &Arc<Selector>, extent: Extent) -> Result<Option<i64>> {
        if extent == Extent::All && !selector.may_be_undecidable() {
            return Ok(None);
        }
        let store = &self.cx.store;
        let matches = self.cx.count_matches(self.index.id, selector).await?;
        if extent == Extent::UpToAFifth {
            let documents = store.catalog.summary(self.index.id).await?.documents;
            if sync_deletes_too_much(matches, documents) {
                let detail = format!(
                    "the filter would delete {matches} of {documents} documents, which is over a \
                     fifth; give force to go ahead"
                );
                let problem = Problem::new(Refusal::SyncHeld, detail);
                return Err(problem.with("wouldDelete", matches).with("documents", documents));
            }
        }
        Ok((extent == Extent::DryRun).then_some(matches))
    }
}

/// Refuses a patch that every document would fail.
fn check_patch(patch: &str) -> Result<()> {
    if patch.len() > limits::PATCH_BY_FILTER_BYTES {
        return Err(Problem::new(Refusal::PayloadTooLarge, "a patch by filter is at most 16 KiB"));
    }
    let entries = json::entries(patch).map_err(|_| Problem::invalid("a patch is a JSON object"))?;
    match json::value_of(&entries, "id") {
        Some(_) => Err(Problem::invalid("a patch by filter has no id")),
        None => Ok(()),
    }
}
