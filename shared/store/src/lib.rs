//! Everything that Penstock keeps in PostgreSQL, and all of its SQL.
//!
//! Nothing is kept in a database session, so connections may pass through PgBouncer in transaction
//! mode or RDS Proxy. Every transaction takes its locks in the order that docs/architecture.md gives.

pub mod catalog;
pub mod clusters;
mod db;
pub mod erasure;
mod error;
pub mod history;
pub mod ingest;
pub mod maintenance;
pub mod queue;
pub mod runs;
pub mod tenancy;
pub mod vectors;
pub mod webhooks;

use std::sync::Arc;

use db::SharedCalls;
pub use error::{Error, Result};
use penstock_runtime::{limit::Share, secret::Secret, settings::DatabaseSettings};

/// The database, with its operations grouped by concept. Cloning it is cheap, and shares its pool.
#[derive(Clone)]
pub struct Store {
    pub tenancy: tenancy::Tenancy,
    pub catalog: catalog::Catalog,
    pub clusters: clusters::Clusters,
    pub ingest: ingest::Ingest,
    pub queue: queue::Queue,
    pub runs: runs::Runs,
    pub history: history::History,
    pub erasure: erasure::Erasure,
    pub vectors: vectors::Vectors,
    pub webhooks: webhooks::Webhooks,
    pub maintenance: maintenance::Maintenance,
    db: db::Database,
    shared: Shared,
}

/// What a store has in common with its clones, beside the pool.
#[derive(Clone)]
struct Shared {
    /// A migration needs these, since the pool refuses a database that lacks one.
    origin: Arc<(Secret, DatabaseSettings)>,
    // The calls that requests share when they arrive together.
    lookups: Arc<tenancy::access::SharedLookups>,
    small_requests: Arc<ingest::small_request::SharedRequests>,
    job_polls: Arc<ingest::SharedPolls>,
}

impl Store {
    /// Reads the secret that holds the URL, but opens no connection until one is needed.
    pub async fn new(url: Secret, settings: &DatabaseSettings) -> Result<Self> {
        let db = db::Database::new(url.clone(), settings).await?;
        let is_sharing = settings.database_share_calls;
        let shared = Shared {
            origin: Arc::new((url, settings.clone())),
            lookups: Arc::new(SharedCalls::new(is_sharing)),
            small_requests: Arc::new(SharedCalls::new(is_sharing)),
            job_polls: Arc::new(SharedCalls::new(is_sharing)),
        };
        Ok(Self::on(db, shared))
    }

    /// The same database, holding no more of the pool's connections at once than the `share` allows.
    pub fn within(&self, share: Share) -> Self {
        Self::on(self.db.within(share), self.shared.clone())
    }

    /// The most connections that it opens.
    pub fn pool_size(&self) -> usize {
        self.db.pool_size()
    }

    fn on(db: db::Database, shared: Shared) -> Self {
        let Shared { lookups, small_requests, job_polls, .. } = shared.clone();
        let runs = runs::Runs { db: db.clone() };
        Self {
            tenancy: tenancy::Tenancy { db: db.clone(), lookups },
            catalog: catalog::Catalog { db: db.clone() },
            clusters: clusters::Clusters { db: db.clone(), runs: runs.clone() },
            ingest: ingest::Ingest { db: db.clone(), small_requests, job_polls },
            queue: queue::Queue { db: db.clone() },
            history: history::History { db: db.clone() },
            erasure: erasure::Erasure { db: db.clone() },
            vectors: vectors::Vectors { db: db.clone() },
            webhooks: webhooks::Webhooks { db: db.clone() },
            maintenance: maintenance::Maintenance { db: db.clone(), runs: runs.clone() },
            runs,
            db,
            shared,
        }
    }

    /// Applies the migrations that the database lacks, all or none, and returns their names. It is
    /// safe to run twice at once.
    pub async fn migrate(url: Secret, settings: &DatabaseSettings) -> Result<Vec<&'static str>> {
        db::migrate(url, settings).await
    }

    /// Like [`Self::migrate`], for this store's database.
    pub async fn migrate_own(&self) -> Result<Vec<&'static str>> {
        let (url, settings) = &*self.shared.origin;
        db::migrate(url.clone(), settings).await
    }

    /// Succeeds if the database answers and has a schema that this code can use.
    pub async fn ping(&self) -> Result<()> {
        self.db.ping().await
    }
}
