//! The schema that this code needs, and the check that a database has it.

use std::sync::LazyLock;

use sha2::{Digest, Sha256};
use tokio_postgres::{Client, error::SqlState};

/// One forward-only change to the tables, from the directory `migrations`.
pub(super) struct Migration {
    pub name: &'static str,
    pub sql: &'static str,
    /// Code from before this migration would misbehave after it, and so refuses to run.
    pub breaking: bool,
}

macro_rules! migration {
    ($name:literal, breaking: $breaking:literal) => {
        Migration {
            name: $name,
            sql: include_str!(concat!("../../../../migrations/", $name, ".sql")),
            breaking: $breaking,
        }
    };
}

/// A migration's version is its place in this list, from 1.
pub(super) const MIGRATIONS: &[Migration] = &[
    migration!("0001_tenants", breaking: true),
    migration!("0002_write_path", breaking: true),
    migration!("0003_upkeep", breaking: true),
    migration!("0004_embeddings", breaking: true),
    migration!("0005_swiftype", breaking: true),
    migration!("0006_hot_paths", breaking: true),
    migration!("0007_safe_writes", breaking: true),
    migration!("0008_searches", breaking: true),
    migration!("0009_patch_or_create", breaking: true),
    migration!("0010_queue", breaking: true),
    migration!("0011_striped_counts", breaking: true),
    migration!("0012_schemas_and_rules", breaking: true),
    migration!("0013_typesense_routes", breaking: true),
    migration!("0014_chores", breaking: true),
    migration!("0015_clusters", breaking: true),
    migration!("0016_history", breaking: true),
    migration!("0017_webhooks", breaking: true),
];

/// The SQL functions and views, which are edited in place and replaced by `migrate`. To change
/// one's signature, drop it in a migration. One in plain SQL comes after those that it calls.
///
/// A function keeps its query plans on a connection, even behind a pooler, and planning them took
/// ten times as long as running them. Those on the path of every request or turn force a generic
/// plan with index scans, so that a plan made while a table was empty does not scan it once full.
pub(super) const FUNCTIONS: &[&str] = &[
    include_str!("database.sql"),
    include_str!("../catalog/indexes.sql"),
    include_str!("../catalog/aliases.sql"),
    include_str!("../queue/awaited.sql"),
    include_str!("../queue/counts.sql"),
    include_str!("../clusters/health.sql"),
    include_str!("../clusters/moves.sql"),
    include_str!("../history/coverage.sql"),
    include_str!("../history/reversals.sql"),
    include_str!("../erasure/barriers.sql"),
    include_str!("../webhooks/delivery.sql"),
    include_str!("../webhooks/events.sql"),
    include_str!("../tenancy/authenticate.sql"),
    include_str!("../tenancy/usage.sql"),
    include_str!("../ingest/apply.sql"),
    include_str!("../ingest/dead_letters.sql"),
    include_str!("../ingest/gate.sql"),
    include_str!("../ingest/jobs.sql"),
    include_str!("../ingest/one_call.sql"),
    include_str!("../ingest/stored.sql"),
    include_str!("../queue/batch.sql"),
    include_str!("../queue/lease.sql"),
    include_str!("../queue/outbox.sql"),
    include_str!("../queue/repairs.sql"),
    include_str!("../queue/schedule.sql"),
    include_str!("../runs/step.sql"),
];

pub(super) static FUNCTIONS_CHECKSUM: LazyLock<String> =
    LazyLock::new(|| hex::encode(checksum(&FUNCTIONS.concat())));

/// A SHA-256 that ignores line ends, which a checkout on Windows may have changed.
pub(super) fn checksum(sql: &str) -> Vec<u8> {
    Sha256::digest(sql.replace('\r', "")).to_vec()
}

/// The reason why this code cannot use the database, or `None` if it can.
pub(super) async fn incompatibility(
    client: &Client,
) -> Result<Option<String>, tokio_postgres::Error> {
    // `to_jsonb` reads a column that the table of an older release does not have.
    let state = "
        SELECT version, (SELECT max(version) FROM schema_migrations WHERE breaking) AS breaking,
               to_jsonb(latest) ->> 'functions_checksum' AS functions
        FROM schema_migrations latest ORDER BY version DESC LIMIT 1";
    let (applied, breaking, functions): (i32, i32, Option<String>) =
        match client.query_typed_opt(state, &[]).await {
            Ok(Some(row)) => (row.get("version"), row.get("breaking"), row.get("functions")),
            Err(error) if error.code() != Some(&SqlState::UNDEFINED_TABLE) => return Err(error),
            Ok(None) | Err(_) => (0, 0, None),
        };
    let known = MIGRATIONS.len() as i32;
    Ok(if applied < known {
        Some(format!(
            "the database is at migration {applied} and this code needs {known}: run `penstock migrate`"
        ))
    } else if breaking > known {
        Some(format!(
            "migration {breaking} broke with older code, and this code knows only {known}: upgrade Penstock"
        ))
    } else if applied == known && functions.as_ref() != Some(&FUNCTIONS_CHECKSUM) {
        Some("the database's SQL functions are another build's: run `penstock migrate`".to_owned())
    } else {
        None
    })
}
