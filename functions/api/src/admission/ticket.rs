//! What one request has been admitted to, and how it asks for more.

use std::sync::{Arc, Mutex, OnceLock};

use axum::http::Extensions;
use penstock_runtime::{
    limit::{Limit, Reservation, Share},
    lock,
};
use penstock_store::Store;
use penstock_typesense::{AnswerLimit, Typesense};
use penstock_wire::{OrganizationId, limits};

use super::{
    deadline::Deadline,
    limits::{BULK_BYTES, FREE_BYTES},
};
use crate::{
    http::problem::{Problem, Result},
    state::Api,
};

/// What Typesense may answer to a request's searches. Some of that never reaches the caller.
const TYPESENSE_ANSWER_BYTES: usize = 2 * limits::SEARCH_BYTES;

/// What a route asks of the server, which decides the limits that its requests draw on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Demand {
    pub is_search: bool,
    /// The largest body, once inflated.
    pub body_bytes: usize,
}

/// A request's reservations. They last until it has been answered, and its answer has been sent.
pub(crate) struct Ticket {
    api: Arc<Api>,
    pub demand: Demand,
    pub deadline: Deadline,
    /// Set once its key is known. Until then it shares with all callers who are not known.
    tenant: OnceLock<OrganizationId>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    body: Vec<Reservation>,
    /// This one is given back as soon as the handler has returned.
    bulk_write: Option<Reservation>,
    others: Vec<Reservation>,
}

impl Ticket {
    pub(super) fn new(api: Arc<Api>, demand: Demand, deadline: Deadline) -> Self {
        Self { api, demand, deadline, tenant: OnceLock::new(), held: Mutex::default() }
    }

    /// The ticket in a request's extensions.
    pub fn of(extensions: &Extensions) -> Result<Arc<Self>> {
        extensions.get().cloned().ok_or_else(|| Problem::internal("the request has no ticket"))
    }

    /// Counts the request as this tenant's from now on, or refuses it if that has too many already.
    pub fn assign(&self, tenant: OrganizationId) -> Result<()> {
        self.tenant.get_or_init(|| tenant);
        self.end_bulk_write();
        self.hold_now(&self.api.limits.requests, 1)
    }

    /// The database, within the tenant's share of the connections for requests.
    pub fn store(&self) -> Store {
        self.api.store.within(self.share(&self.api.limits.request_connections))
    }

    /// Typesense, within the tenant's share of the memory for answers.
    pub fn typesense(&self) -> Typesense {
        let (free_bytes, memory) = (FREE_BYTES, self.share(&self.api.limits.answers));
        self.api.typesense.within(AnswerLimit {
            free_bytes,
            most_bytes: TYPESENSE_ANSWER_BYTES,
            memory,
        })
    }

    /// Waits for room for a body that is about to be read. It takes the place of any that the body
    /// was given before its key was known.
    pub async fn admit_body(&self, bytes: usize) -> Result<()> {
        if bytes > FREE_BYTES {
            let limits = &self.api.limits;
            let limit = if self.demand.is_search { &limits.search_bodies } else { &limits.uploads };
            let reservation = self.share(limit).reserve(bytes).await?;
            lock(&self.held).body = vec![reservation];
        }
        Ok(())
    }

    /// Counts the bytes that inflating has added to a search's body.
    pub fn admit_inflated_search(&self, bytes: usize) -> Result<()> {
        if bytes > FREE_BYTES {
            let reservation = self.share(&self.api.limits.search_bodies).try_reserve(bytes)?;
            lock(&self.held).body.push(reservation);
        }
        Ok(())
    }

    /// Waits for a turn to work on so many bytes, if they make this a bulk write and it has none yet.
    pub async fn admit_write(&self, bytes: usize) -> Result<()> {
        if bytes > BULK_BYTES && lock(&self.held).bulk_write.is_none() {
            let turn = self.share(&self.api.limits.bulk_writes).reserve(1).await?;
            lock(&self.held).bulk_write = Some(turn);
        }
        Ok(())
    }

    pub fn end_bulk_write(&self) {
        lock(&self.held).bulk_write = None;
    }

    /// Waits for a turn to read through an index.
    pub async fn admit_scan(&self) -> Result<()> {
        let turn = self.share(&self.api.limits.scans).reserve(1).await?;
        lock(&self.held).others.push(turn);
        Ok(())
    }

    /// Waits for a turn at Typesense, for searches of this size. The caller keeps it until they end there.
    pub async fn admit_searches(&self, bytes: usize) -> Result<Reservation> {
        let _waiting = (bytes > FREE_BYTES)
            .then(|| self.share(&self.api.limits.answers).try_reserve(bytes))
            .transpose()?;
        Ok(self.share(&self.api.limits.searches).reserve(1).await?)
    }

    /// Counts an answer that its client may be slow to read.
    pub(super) fn admit_answer(&self, bytes: usize) -> Result<()> {
        self.hold_now(&self.api.limits.answers, bytes)
    }

    /// Counts bytes that are about to be written to a temporary file.
    pub fn admit_to_file(&self, bytes: usize) -> Result<()> {
        self.hold_now(&self.api.limits.temporary_files, bytes)
    }

    fn hold_now(&self, limit: &Limit, amount: usize) -> Result<()> {
        let reservation = self.share(limit).try_reserve(amount)?;
        lock(&self.held).others.push(reservation);
        Ok(())
    }

    fn share(&self, limit: &Limit) -> Share {
        limit.share_of(self.tenant.get().map(|tenant| tenant.0))
    }
}
