//! Why a call to the store can fail.

use chrono::{DateTime, SecondsFormat, Utc};
use penstock_domain::{plan::TooMuchToPatch, schema::change::CannotAddFields};
use penstock_runtime::{error_chain, limit::Busy};
use penstock_wire::{JobId, SyncId};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The call is worth trying again. If it was a commit, the commit may have happened.
    #[error("PostgreSQL is unavailable: {0}")]
    Unavailable(String),
    /// No connection came free in time, so nothing was sent.
    #[error(transparent)]
    Busy(#[from] Busy),
    #[error("{0}")]
    Settings(String),
    #[error("{0}")]
    Incompatible(String),
    #[error("the lease has been taken over")]
    LeaseLost,
    #[error("the run has been cancelled or restarted")]
    RunChanged,
    #[error("another request has changed the schema first")]
    SchemaChanged,
    #[error("the reindex {0} is under way: wait for it, or cancel it")]
    ReindexRunning(JobId),
    #[error("{0}, so this takes a reindex")]
    NeedsReindex(String),
    #[error(
        "only an unfinished audit, sync, undo or restore, or a reindex before its switch, can be cancelled"
    )]
    NotCancellable,
    #[error("the sync {0} is under way: let it end, or abandon it")]
    SyncUnderWay(SyncId),
    #[error("the sync has been committed or abandoned, or has expired")]
    SyncClosed,
    #[error("the sync would delete {would_delete} of {documents} documents, which is over a fifth")]
    SyncHeld { would_delete: i64, documents: i64 },
    #[error("this job has changed no document that could be put back")]
    NotUndoable,
    #[error(
        "history no longer covers {}: it starts at {}",
        .needed.to_rfc3339_opts(SecondsFormat::AutoSi, true),
        .history_from.to_rfc3339_opts(SecondsFormat::AutoSi, true)
    )]
    HistoryExpired { needed: DateTime<Utc>, history_from: DateTime<Utc> },
    #[error("no such {0}")]
    NotFound(&'static str),
    #[error("an index with this slug exists")]
    IndexExists,
    #[error("this Idempotency-Key was used for a different request")]
    IdempotencyConflict,
    #[error("{0}")]
    Invalid(String),
    /// It cannot be done in the state that an index, a cluster or a move is in.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    QuotaExceeded(String),
    #[error("{0}")]
    BacklogFull(String),
    #[error(transparent)]
    TooMuchToPatch(#[from] TooMuchToPatch),
    #[error("PostgreSQL refused a statement: {0}")]
    Statement(String),
    #[error("stored data cannot be read: {0}")]
    Corrupt(String),
}

impl Error {
    pub(crate) fn corrupt(reason: impl ToString) -> Self {
        Self::Corrupt(reason.to_string())
    }

    pub(crate) fn invalid(reason: impl ToString) -> Self {
        Self::Invalid(reason.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::corrupt(error)
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            return Self::Unavailable(error_chain(&error));
        };
        // The detail is left out, because it quotes the row and would put documents in the log.
        let text = format!("{} ({})", refusal.message(), refusal.code().code());
        match refusal.code().code() {
            // Codes that start with PS are raised by Penstock's own SQL functions.
            "PS001" => Self::LeaseLost,
            "PS002" => Self::QuotaExceeded(refusal.message().to_owned()),
            "PS003" => Self::BacklogFull(refusal.message().to_owned()),
            "PS004" => Self::RunChanged,
            // Connection, read-only or idle transaction, login, deadlock, resources, shutdown, I/O.
            code if ["08", "25", "28", "40", "53", "57", "58"].contains(&&code[..2]) => {
                Self::Unavailable(text)
            }
            // A lock that is not available. Or a missing function, table or column: a newer
            // release has migrated, and the check of the next connection will say so.
            "55P03" | "42883" | "42P01" | "42703" => Self::Unavailable(text),
            _ => Self::Statement(text),
        }
    }
}

impl From<CannotAddFields> for Error {
    fn from(refusal: CannotAddFields) -> Self {
        match refusal {
            CannotAddFields::Invalid(reason) => Self::invalid(reason),
            CannotAddFields::NeedsReindex(reason) => Self::NeedsReindex(reason),
        }
    }
}
