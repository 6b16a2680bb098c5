//! Brings a database's tables and SQL functions up to date.

use penstock_runtime::{secret::Secret, settings::DatabaseSettings};
use tokio_postgres::{Client, Transaction, error::SqlState, types::Type};

use super::{
    connect::Connector,
    schema_version::{self, FUNCTIONS, FUNCTIONS_CHECKSUM, MIGRATIONS, Migration},
};
use crate::error::{Error, Result};

/// A migration locks whole tables, so it can deadlock with instances that are still running.
const DEADLOCK_ATTEMPTS: usize = 10;

/// The lock makes two migrations at once take turns.
const OPEN_HISTORY: &str = "
    SELECT pg_advisory_xact_lock(0, 0);
    CREATE TABLE IF NOT EXISTS schema_migrations (
        version    integer PRIMARY KEY,
        name       text NOT NULL,
        checksum   bytea NOT NULL,
        breaking   boolean NOT NULL,
        applied_at timestamptz NOT NULL DEFAULT now()
    )";

pub(crate) async fn migrate(url: Secret, settings: &DatabaseSettings) -> Result<Vec<&'static str>> {
    let (mut client, _task) = Connector::new(url, settings).await?.open().await?;
    let encoding = client.query_typed_one("SHOW server_encoding", &[]).await?;
    if encoding.get::<_, &str>(0) != "UTF8" {
        return Err(Error::Incompatible("the database's encoding must be UTF8".to_owned()));
    }
    let mut attempts = 1;
    let applied = loop {
        match apply_missing(&mut client).await {
            Err(error) if is_deadlock(&error) && attempts < DEADLOCK_ATTEMPTS => attempts += 1,
            outcome => break outcome??,
        }
    };
    match schema_version::incompatibility(&client).await? {
        Some(reason) => Err(Error::Incompatible(reason)),
        None => Ok(applied),
    }
}

fn is_deadlock(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED)
}

/// Applies, in one transaction, whatever the database lacks, and returns the names. The inner error
/// is for a database whose history differs from this code's.
async fn apply_missing(
    client: &mut Client,
) -> Result<Result<Vec<&'static str>>, tokio_postgres::Error> {
    let transaction = client.transaction().await?;
    transaction.batch_execute(OPEN_HISTORY).await?;
    let history = "SELECT checksum FROM schema_migrations ORDER BY version";
    let history = transaction.query_typed(history, &[]).await?;

    let mut applied = Vec::new();
    for (place, Migration { name, sql, breaking }) in MIGRATIONS.iter().enumerate() {
        let checksum = schema_version::checksum(sql);
        if let Some(row) = history.get(place) {
            if row.get::<_, Vec<u8>>("checksum") != checksum {
                let reason = format!("migration {name} differs from the one that was applied");
                return Ok(Err(Error::Incompatible(reason)));
            }
            continue;
        }
        transaction.batch_execute(sql).await?;
        let record = "INSERT INTO schema_migrations VALUES ($1, $2, $3, $4)";
        let version = place as i32 + 1;
        let values: [(&(dyn tokio_postgres::types::ToSql + Sync), _); _] = [
            (&version, Type::INT4),
            (name, Type::TEXT),
            (&checksum, Type::BYTEA),
            (breaking, Type::BOOL),
        ];
        transaction.execute_typed(record, &values).await?;
        applied.push(*name);
    }
    // The functions of a newer release are left alone.
    if history.len() <= MIGRATIONS.len() && replace_functions(&transaction).await? {
        applied.extend(applied.is_empty().then_some("the SQL functions"));
    }
    transaction.commit().await?;
    Ok(Ok(applied))
}

/// Returns false if the database already has this code's functions.
async fn replace_functions(transaction: &Transaction<'_>) -> Result<bool, tokio_postgres::Error> {
    let record = "UPDATE schema_migrations SET functions_checksum = $1
                  WHERE version = (SELECT max(version) FROM schema_migrations)
                    AND functions_checksum IS DISTINCT FROM $1";
    let outdated = transaction.execute_typed(record, &[(&*FUNCTIONS_CHECKSUM, Type::TEXT)]).await?;
    if outdated > 0 {
        transaction.batch_execute(&FUNCTIONS.concat()).await?;
    }
    Ok(outdated > 0)
}
