//! Decides when a search stops waiting for PostgreSQL.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::FutureExt;
use penstock_runtime::task::Uncancellable;
use penstock_store::{Error, Store};
use penstock_wire::OrganizationId;
use tokio::time::timeout;

use super::memory::{Memory, Moment};
use crate::{
    admission::ticket::Demand,
    http::problem::{Problem, Result},
    state::Api,
};

/// How much longer a search waits if it has nothing to fall back on, and no other has found the
/// database down. It is time enough to find that a connection has died, and to open another.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(2);

/// The lookups of one request.
#[derive(Clone)]
pub(crate) struct Lookups {
    pub(super) api: Arc<Api>,
    pub(super) is_search: bool,
    /// Set once the database has failed this request, which then does not wait for it again.
    has_given_up: Arc<AtomicBool>,
}

impl Lookups {
    pub fn new(api: Arc<Api>, demand: Demand) -> Self {
        Self { api, is_search: demand.is_search, has_given_up: Arc::default() }
    }

    /// What a query needs to outlast its request: the memory, the database and the time now.
    pub(super) fn prepare(&self, tenant: Option<OrganizationId>) -> (Arc<Api>, Store, Moment) {
        (self.api.clone(), self.api.store_for_lookups(tenant), Moment::now())
    }

    /// Returns the result of the `query`, or for a search what `recall` finds if there is none in time.
    /// A query that is late still runs to its end, so that the memory learns of a revoked key.
    pub async fn ask<T: Send + 'static>(
        &self,
        query: impl Future<Output = Result<T, Error>> + Send + 'static,
        recall: impl FnOnce(&Memory) -> Option<T>,
    ) -> Result<T> {
        let memory = &self.api.memory;
        if !self.is_search {
            return Ok(query.await?);
        } else if self.has_given_up.load(Relaxed) {
            return recall(memory)
                .ok_or_else(|| Problem::unavailable("the database is unavailable"));
        }
        let (api, answers_before) = (self.api.clone(), memory.answers.load(Relaxed));
        let mut query = Uncancellable::new(query.inspect(move |outcome| {
            if !is_outage(outcome) {
                api.memory.answers.fetch_add(1, Relaxed);
                api.memory.is_database_down.store(false, Relaxed);
            }
        }));
        let mut outcome = timeout(self.api.settings.limits.lookup_timeout, &mut query).await.ok();
        let recalled = outcome.as_ref().is_none_or(is_outage).then(|| recall(memory)).flatten();
        if outcome.is_none() && recalled.is_none() && !memory.is_database_down.load(Relaxed) {
            outcome = timeout(TIME_TO_RECONNECT, query).await.ok();
        }
        let outcome =
            outcome.unwrap_or_else(|| Err(Error::Unavailable("it is slow to answer".into())));

        if is_outage(&outcome) {
            self.has_given_up.store(true, Relaxed);
            // If others were answered meanwhile, this one has only been queueing behind its own tenant's.
            let is_down = memory.answers.load(Relaxed) == answers_before;
            if is_down && !memory.is_database_down.swap(true, Relaxed) {
                let error = outcome.as_ref().err().map(ToString::to_string);
                tracing::warn!(error, "searches go on without the database");
            }
        }
        recalled.map_or_else(|| Ok(outcome?), Ok)
    }
}

fn is_outage<T>(outcome: &Result<T, Error>) -> bool {
    matches!(outcome, Err(Error::Unavailable(_) | Error::Busy(_)))
}
