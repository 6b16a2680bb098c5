//! What a search does when its index is asleep: it has the index woken, and waits if that will be quick.

use std::time::Duration;

use penstock_domain::{collection::Health, retry};
use penstock_store::catalog::IndexRecord;

use crate::{
    auth::context::Context,
    http::problem::{Problem, Result},
};

const SHORTEST_PAUSE: Duration = Duration::from_millis(15);

/// Starts to wake an index, unless that has begun, and returns about how long it takes.
///
/// Starting may wait for the index's writers, so it uses the connections of writes.
async fn start_waking(cx: &Context, index: &IndexRecord) -> Result<Duration> {
    let (store, wake, index) = (cx.store.clone(), cx.api.wake.clone(), index.clone());
    let start = async move {
        let waking = store.runs.wake_for_search(&index).await?;
        if !waking.had_begun {
            wake.wake().await;
        }
        Ok(retry::time_to_wake(waking.documents))
    };
    cx.lookups.ask(start, |_| None).await
}

/// Returns the index once it can be searched, or a 503 that says when to come back. The wait is counted
/// from the request's arrival, and holds no connection.
pub(super) async fn until_awake(cx: &Context, index: &IndexRecord) -> Result<IndexRecord> {
    let longest_wait = cx.api.settings.limits.wake_wait;
    let expected = start_waking(cx, index).await?;
    loop {
        let (index, waited) = (cx.lookups.reread(index).await?, cx.arrived.elapsed());
        if index.live.health != Health::Asleep {
            return Ok(index);
        }
        let Some(left) =
            longest_wait.checked_sub(waited).filter(|_| expected <= longest_wait.saturating_mul(2))
        else {
            let seconds = expected.as_secs() as u32;
            return Err(Problem::unavailable("the index is waking from sleep").retry_after(seconds));
        };
        tokio::time::sleep((waited / 8).max(SHORTEST_PAUSE).min(left)).await;
    }
}
