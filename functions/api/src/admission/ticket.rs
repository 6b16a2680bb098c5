//! What one request has been admitted to, and how it asks for more.

use std::sync::{Arc, Mutex, OnceLock};

use axum::http::Extensions;
use penstock_domain::cluster::Cluster;
use penstock_runtime::{
    limit::{Limit, Reservation, Share},
    lock,
};
use penstock_store::Store;
use penstock_typesense::{AnswerLimit, Typesense};
use penstock_wire::{ClusterId, OrganizationId, limits};

use super::{deadline::Deadline, limits::FREE_BYTES};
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
    body: Meter,
    memory: Meter,
    /// This one is given back as soon as the handler has returned.
    bulk_write: Option<Reservation>,
    bulk_answer: Option<Reservation>,
    others: Vec<Reservation>,
}

/// A number of bytes that grows, with the reservations that cover it once it is more than is free.
#[derive(Default)]
struct Meter {
    used: usize,
    reserved: usize,
    reservations: Vec<Reservation>,
}

impl Meter {
    fn grow_to(&mut self, used: usize, share: impl FnOnce() -> Share) -> Result<()> {
        self.used = self.used.max(used);
        if self.used > self.reserved.max(FREE_BYTES) {
            // In steps, so that a body which comes a byte at a time has few reservations.
            let more = (self.used - self.reserved).next_multiple_of(FREE_BYTES);
            self.reservations.push(share().try_reserve(more)?);
            self.reserved += more;
        }
        Ok(())
    }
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
        // A body that was read for its key moves to the tenant's share.
        let Held { body, .. } = std::mem::take(&mut *lock(&self.held));
        self.admit_body(body.used)?;
        if !self.demand.is_search {
            self.hold_now(&self.api.limits.other_requests, 1)?;
        }
        self.hold_now(&self.api.limits.requests, 1)
    }

    /// The database, within the tenant's share of the connections for requests.
    pub fn store(&self) -> Store {
        self.api.store.within(self.share(&self.api.limits.request_connections))
    }

    /// A cluster, within the tenant's share of the memory for answers.
    pub fn typesense(&self, cluster: &Cluster) -> Typesense {
        let (free_bytes, memory) = (FREE_BYTES, self.share(self.memory()));
        self.api.clients.of(cluster).within(AnswerLimit {
            free_bytes,
            most_bytes: TYPESENSE_ANSWER_BYTES,
            memory,
        })
    }

    /// Waits for room for a body of this size before it is read, so that a tenant's uploads queue.
    ///
    /// Searches and unknown callers get room only as their bytes arrive. Otherwise a client with a
    /// public key, or none, could take a whole share by announcing a body and not sending it.
    pub async fn expect_body(&self, bytes: usize) -> Result<()> {
        let may_queue = !self.demand.is_search && self.tenant.get().is_some();
        if may_queue && bytes > FREE_BYTES && lock(&self.held).body.reserved == 0 {
            let reservations = vec![self.share(&self.api.limits.uploads).reserve(bytes).await?];
            lock(&self.held).body = Meter { used: 0, reserved: bytes, reservations };
        }
        Ok(())
    }

    /// Counts the bytes of its body that have arrived so far.
    pub fn admit_body(&self, bytes: usize) -> Result<()> {
        let limit = if self.demand.is_search { self.memory() } else { &self.api.limits.uploads };
        lock(&self.held).body.grow_to(bytes, || self.share(limit))
    }

    /// Counts so many bytes more that it is about to keep in memory.
    pub fn admit_memory(&self, bytes: usize) -> Result<()> {
        let memory = &mut lock(&self.held).memory;
        memory.grow_to(memory.used + bytes, || self.share(self.memory()))
    }

    /// Waits for a turn as a bulk write, unless it has one.
    pub async fn admit_bulk_write(&self) -> Result<()> {
        let limits = &self.api.limits;
        if lock(&self.held).bulk_answer.is_none() {
            let room = self.share(&limits.bulk_answers).reserve(1).await?;
            lock(&self.held).bulk_answer = Some(room);
        }
        if lock(&self.held).bulk_write.is_none() {
            let turn = self.share(&limits.bulk_writes).reserve(1).await?;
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

    /// Waits for a turn at a cluster. The caller keeps it until its searches have ended there.
    pub async fn admit_searches(&self, cluster: ClusterId) -> Result<Reservation> {
        Ok(self.share(&self.api.limits.searches.of(cluster)).reserve(1).await?)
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

    fn memory(&self) -> &Limit {
        let limits = &self.api.limits;
        if self.demand.is_search { &limits.search_memory } else { &limits.request_memory }
    }

    fn share(&self, limit: &Limit) -> Share {
        limit.share_of(self.tenant.get().map(|tenant| tenant.0))
    }
}
