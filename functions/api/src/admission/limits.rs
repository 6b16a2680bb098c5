//! The limits that the requests of one process share. docs/load.md has the same table.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use clap::{Args, value_parser};
use penstock_runtime::{
    limit::{Limit, Terms},
    lock,
    settings::seconds,
};
use penstock_store::Store;
use penstock_typesense::Cutoff;
use penstock_wire::ClusterId;

const MIB: usize = 1024 * 1024;

/// A body or an answer of up to this size needs no reservation, and so never waits behind large ones.
/// The limit on requests bounds what they take in all.
pub(crate) const FREE_BYTES: usize = 16 * 1024;
/// A write whose body is larger, once inflated, is a bulk write.
pub(crate) const BULK_BYTES: usize = 64 * 1024;

/// How long a search waits for room. Someone is watching, and a later search may have replaced it.
const SEARCH_WAIT: Duration = Duration::from_secs(2);
/// How long any other request waits for room.
const WRITE_WAIT: Duration = Duration::from_secs(10);
/// For what is only ever taken if it is free.
const NO_WAIT: Duration = Duration::ZERO;

#[derive(Debug, Clone, Args)]
pub struct LimitSettings {
    /// The most connections from clients. One organization may have requests on half of them
    #[arg(long, env = "PENSTOCK_MAX_CONNECTIONS", default_value_t = 2_048, value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(2..))]
    pub max_connections: u32,

    /// How many searches of one organization this process has Typesense work on at once
    #[arg(long, env = "PENSTOCK_SEARCHES_PER_TENANT", default_value_t = 8, value_name = "N")]
    #[arg(value_parser = value_parser!(u16).range(1..))]
    pub searches_per_tenant: u16,

    /// How many bulk writes of one organization this process parses and stores at once
    #[arg(long, env = "PENSTOCK_BULK_WRITES_PER_TENANT", default_value_t = 2, value_name = "N")]
    #[arg(value_parser = value_parser!(u16).range(1..))]
    pub bulk_writes_per_tenant: u16,

    /// The largest import on Typesense's routes, as sent and once inflated. It is kept in a temporary file
    #[arg(long, env = "PENSTOCK_MAX_IMPORT_MIB", default_value_t = 256, value_name = "MIB")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub max_import_mib: u32,

    /// How long a request may take. The default is less than API Gateway's 30 s
    #[arg(long, env = "PENSTOCK_REQUEST_TIMEOUT", default_value = "25", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    pub request_timeout: Duration,

    /// How long Typesense may work on a search that sets no search_cutoff_ms
    #[arg(long, env = "PENSTOCK_SEARCH_CUTOFF", default_value = "2", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    pub search_cutoff: Duration,

    /// The longest search_cutoff_ms that a search gets
    #[arg(long, env = "PENSTOCK_MAX_SEARCH_CUTOFF", default_value = "5", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    pub max_search_cutoff: Duration,

    /// How long a search waits for PostgreSQL, before it goes on with what this process last read there
    #[arg(long, env = "PENSTOCK_LOOKUP_TIMEOUT", default_value = "0.8", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    pub lookup_timeout: Duration,

    /// How long a search waits for an index to wake, before it is answered with a 503
    #[arg(long, env = "PENSTOCK_WAKE_WAIT", default_value = "5", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    pub wake_wait: Duration,
}

impl LimitSettings {
    pub(crate) fn cutoff(&self) -> Cutoff {
        Cutoff { default: self.search_cutoff, longest: self.max_search_cutoff }
    }
}

/// Writes cannot fill any limit that searches draw on, apart from their own tenant's `requests`.
///
/// A request that waits for one limit holds none that is listed after it, so none deadlock. Those that
/// are never waited for come last.
pub(crate) struct Limits {
    /// Bytes of bodies as they are sent, other than those of searches.
    pub uploads: Limit,
    /// Bulk writes that are next in turn or under way, or whose answers have yet to be sent.
    pub bulk_answers: Limit,
    /// Each holds up to 32 MiB inflated, and takes CPU from searches.
    pub bulk_writes: Limit,
    /// Exports and writes by filter, which hold a batch of stored documents for as long as they last.
    pub scans: Limit,
    /// Calls to Typesense.
    pub searches: LimitForEachCluster,
    /// Connections to PostgreSQL for checking keys, and for what else a search reads.
    pub lookup_connections: Limit,
    /// Connections for all other work, which may wait for locks. They are only part of the pool.
    pub request_connections: Limit,
    pub requests: Limit,
    /// The `requests` that are no searches.
    pub other_requests: Limit,
    /// Bytes of searches: their bodies, what is made of those, and their answers.
    pub search_memory: Limit,
    /// Bytes that other requests' small bodies take once they are parsed, and of their answers.
    pub request_memory: Limit,
    pub temporary_files: Limit,
}

/// A limit that each cluster has to itself, so that one which hangs fills only its own.
pub(crate) struct LimitForEachCluster {
    terms: Terms,
    limits: Mutex<HashMap<ClusterId, Arc<Limit>>>,
}

impl LimitForEachCluster {
    pub fn of(&self, cluster: ClusterId) -> Arc<Limit> {
        lock(&self.limits)
            .entry(cluster)
            .or_insert_with(|| Arc::new(Limit::new(self.terms)))
            .clone()
    }
}

impl Limits {
    pub fn new(settings: &LimitSettings, pool_size: usize) -> Self {
        let limit = |what, total, share, wait| Limit::new(Terms { what, total, share, wait });
        let clients = settings.max_connections as usize;
        let searches = usize::from(settings.searches_per_tenant);
        let bulk_writes = usize::from(settings.bulk_writes_per_tenant);
        let import = settings.max_import_mib as usize * MIB;
        let (half, quarter) = (pool_size.div_ceil(2), pool_size.div_ceil(4));
        Self {
            uploads: limit("uploads", 128 * MIB, 32 * MIB, WRITE_WAIT),
            bulk_writes: limit("bulk writes", 2 * bulk_writes, bulk_writes, WRITE_WAIT),
            bulk_answers: limit("bulk writes", 24 * bulk_writes, 6 * bulk_writes, WRITE_WAIT),
            scans: limit("exports and writes by filter", 16, 4, WRITE_WAIT),
            searches: LimitForEachCluster {
                terms: Terms {
                    what: "searches",
                    total: 8 * searches,
                    share: searches,
                    wait: SEARCH_WAIT,
                },
                limits: Mutex::default(),
            },
            lookup_connections: limit("lookups", pool_size, quarter, WRITE_WAIT),
            request_connections: limit("database connections", half, quarter, WRITE_WAIT),
            requests: limit("requests", clients, clients / 2, NO_WAIT),
            other_requests: limit("requests", clients * 3 / 4, clients / 2, NO_WAIT),
            search_memory: limit("memory for searches", 128 * MIB, 32 * MIB, NO_WAIT),
            request_memory: limit("memory for requests", 128 * MIB, 32 * MIB, NO_WAIT),
            temporary_files: limit("temporary files", 8 * import, 4 * import, NO_WAIT),
        }
    }
}

/// The store for a worker that has its pool in common with an API. It takes three eighths of the
/// connections at most, and requests half, so that neither can take the other's or those of searches.
pub fn store_for_worker(store: &Store) -> Store {
    let total = (store.pool_size() * 3).div_ceil(8);
    let wait = 2 * WRITE_WAIT;
    let limit = Limit::new(Terms { what: "the worker's connections", total, share: total, wait });
    store.within(limit.share_of(None))
}
