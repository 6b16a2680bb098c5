//! Finds the index that a search reads, once that has what the caller's key has just written.

use std::time::Duration;

use penstock_domain::name::IndexName;
use penstock_store::{catalog::IndexRecord, queue::SearchTarget};

use crate::{
    auth::{context::Context, permission::check_index},
    http::problem::{Problem, Result},
};

/// Leaves the search itself time within the two seconds that some of Typesense's clients allow.
const LONGEST_WAIT: Duration = Duration::from_millis(1_500);
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);

/// Waits by polling, and holds no connection meanwhile. If the wait runs out, the search reads what
/// there is: a key that loads a large catalogue may be serving a site too.
pub(crate) async fn open(cx: &Context, name: &IndexName) -> Result<IndexRecord> {
    loop {
        let found = cx.lookups.search_target(&cx.caller, name).await?;
        let Some(SearchTarget { index, is_filling, awaits_own_changes }) = found else {
            return check_index(&cx.caller, name, None);
        };
        let (index, waited) = (check_index(&cx.caller, name, Some(index))?, cx.arrived.elapsed());
        match LONGEST_WAIT.checked_sub(waited).filter(|_| awaits_own_changes) {
            // The pause grows with the wait, so that the answer comes at most an eighth late.
            Some(left) => tokio::time::sleep((waited / 8).max(SHORTEST_PAUSE).min(left)).await,
            None if is_filling => {
                return Err(Problem::unavailable("the alias's collection is still being filled"));
            }
            None => return Ok(index),
        }
    }
}
