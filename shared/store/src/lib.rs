//! Everything that Penstock keeps in PostgreSQL, and all of its SQL.
//!
//! Nothing is kept in a database session, so connections may pass through PgBouncer in transaction
//! mode or RDS Proxy. Every transaction takes its locks in the order that docs/architecture.md gives.

pub mod catalog;
mod db;
mod error;
pub mod ingest;
pub mod maintenance;
pub mod queue;
pub mod runs;
pub mod tenancy;
pub mod vectors;

use std::sync::Arc;

use db::SharedCalls;
pub use error::{Error, Result};
use penstock_runtime::{secret::Secret, settings::DatabaseSettings};

/// The database, with its operations grouped by concept. Cloning it is cheap, and shares its pool.
#[derive(Clone)]
pub struct Store {
    pub tenancy: tenancy::Tenancy,
    pub catalog: catalog::Catalog,
    pub ingest: ingest::Ingest,
    pub queue: queue::Queue,
    pub runs: runs::Runs,
    pub vectors: vectors::Vectors,
    pub maintenance: maintenance::Maintenance,
    db: db::Database,
}

impl Store {
    /// Reads the secret that holds the URL, but opens no connection until one is needed.
    pub async fn new(url: Secret, settings: &DatabaseSettings) -> Result<Self> {
        let db = db::Database::new(url, settings).await?;
        let runs = runs::Runs { db: db.clone() };
        let lookups = Arc::new(SharedCalls::new(settings.database_share_calls));
        let small_requests = Arc::new(SharedCalls::new(settings.database_share_calls));
        Ok(Self {
            tenancy: tenancy::Tenancy { db: db.clone(), lookups },
            catalog: catalog::Catalog { db: db.clone() },
            ingest: ingest::Ingest { db: db.clone(), small_requests },
            queue: queue::Queue { db: db.clone() },
            vectors: vectors::Vectors { db: db.clone() },
            maintenance: maintenance::Maintenance { db: db.clone(), runs: runs.clone() },
            runs,
            db,
        })
    }

    /// Applies the migrations that the database lacks, all or none, and returns their names. It is
    /// safe to run twice at once.
    pub async fn migrate(url: Secret, settings: &DatabaseSettings) -> Result<Vec<&'static str>> {
        db::migrate(url, settings).await
    }

    /// Succeeds if the database answers and has a schema that this code can use.
    pub async fn ping(&self) -> Result<()> {
        self.db.ping().await
    }
}
