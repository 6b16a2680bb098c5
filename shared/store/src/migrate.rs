//! Forward-only migrations, carried inside the binary.

use penstock_runtime::{secret::Secret, settings::DatabaseSettings};
use sha2::{Digest, Sha256};
use tokio_postgres::{Client, error::SqlState, types::Type};

use crate::{Error, Result, Store, connect::Connector};

struct Migration {
    name: &'static str,
    sql: &'static str,
    /// Code from before this step would misbehave after it, and so refuses to run.
    breaking: bool,
}

macro_rules! migration {
    ($name:literal, breaking: $breaking:literal) => {
        Migration {
            name: $name,
            sql: include_str!(concat!("../../../migrations/", $name, ".sql")),
            breaking: $breaking,
        }
    };
}

/// A migration's version is its place in this list, from 1.
const MIGRATIONS: &[Migration] = &[
    migration!("0001_tenants", breaking: true),
    migration!("0002_write_path", breaking: true),
    migration!("0003_upkeep", breaking: true),
    migration!("0004_embeddings", breaking: true),
    migration!("0005_swiftype", breaking: true),
    migration!("0006_hot_paths", breaking: true),
    migration!("0007_safe_writes", breaking: true),
    migration!("0008_searches", breaking: true),
    migration!("0009_patch_or_create", breaking: true),
];

const LEDGER: &str = "
    SELECT pg_advisory_xact_lock(0, 0);
    CREATE TABLE IF NOT EXISTS schema_migrations (
        version    integer PRIMARY KEY,
        name       text NOT NULL,
        checksum   bytea NOT NULL,
        breaking   boolean NOT NULL,
        applied_at timestamptz NOT NULL DEFAULT now()
    )";

impl Store {
    /// Applies what is missing, all or nothing, and names it. Safe to run twice at once.
    pub async fn migrate(url: Secret, settings: &DatabaseSettings) -> Result<Vec<&'static str>> {
        let (mut client, _task) = Connector::new(url, settings).await?.open().await?;
        let transaction = client.transaction().await?;
        let encoding = transaction.query_typed_one("SHOW server_encoding", &[]).await?;
        if encoding.get::<_, &str>(0) != "UTF8" {
            return Err(Error::Incompatible("the database's encoding must be UTF8".to_owned()));
        }
        transaction.batch_execute(LEDGER).await?;
        let applied = "SELECT checksum FROM schema_migrations ORDER BY version";
        let applied = transaction.query_typed(applied, &[]).await?;

        let mut names = Vec::new();
        for (place, Migration { name, sql, breaking }) in MIGRATIONS.iter().enumerate() {
            // A checkout on Windows may have changed the line ends.
            let checksum = Sha256::digest(sql.replace('\r', "")).to_vec();
            if let Some(row) = applied.get(place) {
                if row.get::<_, Vec<u8>>(0) != checksum {
                    let reason = format!("migration {name} differs from the one that was applied");
                    return Err(Error::Incompatible(reason));
                }
                continue;
            }
            transaction.batch_execute(sql).await?;
            transaction
                .execute_typed(
                    "INSERT INTO schema_migrations VALUES ($1, $2, $3, $4)",
                    &[
                        (&(place as i32 + 1), Type::INT4),
                        (name, Type::TEXT),
                        (&checksum, Type::BYTEA),
                        (breaking, Type::BOOL),
                    ],
                )
                .await?;
            names.push(*name);
        }
        transaction.commit().await?;
        match incompatibility(&client).await? {
            Some(reason) => Err(Error::Incompatible(reason)),
            None => Ok(names),
        }
    }
}

/// Why this code may not use the database, if it may not.
pub(crate) async fn incompatibility(
    client: &Client,
) -> Result<Option<String>, tokio_postgres::Error> {
    let versions =
        "SELECT coalesce(max(version), 0), coalesce(max(version) FILTER (WHERE breaking), 0)
                    FROM schema_migrations";
    let (applied, breaking): (i32, i32) = match client.query_typed_one(versions, &[]).await {
        Ok(row) => (row.get(0), row.get(1)),
        Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => (0, 0),
        Err(error) => return Err(error),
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
    } else {
        None
    })
}
