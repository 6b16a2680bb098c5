use penstock_runtime::error_chain;
use penstock_wire::{JobId, SyncId};
use tokio_postgres::error::SqlState;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Worth trying again. If it came from a commit, the commit may have happened.
    #[error("PostgreSQL is unavailable: {0}")]
    Unavailable(String),
    #[error("{0}")]
    Settings(String),
    #[error("{0}")]
    Incompatible(String),
    #[error("the lease has been taken over")]
    LeaseLost,
    #[error("the run has been cancelled or restarted")]
    RunChanged,
    #[error("the reindex {0} is under way: wait for it, or cancel it")]
    ReindexRunning(JobId),
    #[error("{0}, so this takes a reindex")]
    NeedsReindex(String),
    #[error("only an unfinished audit or sync, or a reindex before its switch, can be cancelled")]
    NotCancellable,
    #[error("the sync {0} is under way: let it end, or abandon it")]
    SyncUnderWay(SyncId),
    #[error("the sync has been committed or abandoned, or has expired")]
    SyncClosed,
    #[error("the sync would delete {would_delete} of {documents} documents, which is over a fifth")]
    SyncHeld { would_delete: i64, documents: i64 },
    #[error("no such {0}")]
    NotFound(&'static str),
    #[error("an index with this slug exists")]
    IndexExists,
    #[error("this Idempotency-Key was used for a different request")]
    IdempotencyConflict,
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    QuotaExceeded(String),
    #[error("{0}")]
    BacklogFull(String),
    #[error(transparent)]
    TooMuchToPatch(#[from] penstock_domain::plan::TooMuchToPatch),
    #[error("PostgreSQL refused a statement: {0}")]
    Statement(String),
    #[error("stored JSON cannot be read: {0}")]
    Corrupt(#[from] serde_json::Error),
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            return Self::Unavailable(error_chain(&error));
        };
        // The detail is left out, because it quotes the row and would put documents in the log.
        let text = format!("{} ({})", refusal.message(), refusal.code().code());
        match refusal.code().code() {
            "PS001" => Self::LeaseLost,
            "PS002" => Self::QuotaExceeded(refusal.message().to_owned()),
            "PS003" => Self::BacklogFull(refusal.message().to_owned()),
            "PS004" => Self::RunChanged,
            // Connection, read-only or idle transaction, login, deadlock, resources, shutdown, I/O.
            code if ["08", "25", "28", "40", "53", "57", "58"].contains(&&code[..2]) => {
                Self::Unavailable(text)
            }
            _ if *refusal.code() == SqlState::LOCK_NOT_AVAILABLE => Self::Unavailable(text),
            _ => Self::Statement(text),
        }
    }
}
