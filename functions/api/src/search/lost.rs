//! What a search does when Typesense has lost its collection.

use penstock_clusters::Fault;
use penstock_store::{catalog::IndexRecord, runs::Urgency};
use penstock_typesense::Error;

use crate::{
    auth::context::Context,
    http::problem::{Problem, Result},
};

/// Returns Typesense's answer, having reported the loss if that says the collection is missing.
pub(super) async fn report_if_missing<T>(
    cx: &Context,
    index: &IndexRecord,
    answer: Result<T, Error>,
) -> Result<T> {
    if let Err(Error::NotFound) = answer {
        return Err(after_miss(cx, index).await);
    }
    Ok(answer?)
}

/// Reports that a collection is missing, unless this process has asked the wrong Typesense for it.
pub(super) async fn after_miss(cx: &Context, index: &IndexRecord) -> Problem {
    let (api, cluster) = (cx.api.clone(), index.live.cluster.clone());
    let check = async move { api.check_cluster(&cluster).await.map(Result::err) };
    match cx.lookups.ask(check, |_| Some(None)).await {
        Ok(Some(Fault { error: error @ Error::Mismatch(_), .. })) => error.into(),
        _ => report(cx, index).await.err().unwrap_or_else(being_rebuilt),
    }
}

/// Has the worker check the index and rebuild it, ahead of those that no one is searching.
///
/// This may wait for the index's writers, so it uses the connections of writes, and the search waits
/// for it no longer than for a lookup.
pub(super) async fn report(cx: &Context, index: &IndexRecord) -> Result<()> {
    let (store, wake, index) = (cx.store.clone(), cx.api.wake.clone(), index.clone());
    let report = async move {
        if store.runs.suspect_collection_lost(&index, Urgency::Awaited).await? {
            wake.wake().await;
        }
        Ok(())
    };
    cx.lookups.ask(report, |_| Some(())).await
}

pub(super) fn being_rebuilt() -> Problem {
    Problem::unavailable("the index is being rebuilt; writes are still accepted")
}
