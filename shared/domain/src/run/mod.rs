//! Runs: the long work behind a reindex, an audit, a sync's deletes, a new field, a rule, writes
//! by filter, an undo, a restore, an erasure, a move, or an index's sleep and waking.
//!
//! A run is a stored state that whoever holds its index's lease takes one bounded step further. Any
//! worker can take the next step, so a run survives every crash.

mod cursor;
mod erase;
mod kinds;
mod revert;
mod state;

pub use cursor::{Cursor, Stage};
pub use erase::{EraseStage, EraseState};
pub use kinds::{
    AuditStage, AuditState, ByFilterStage, ByFilterState, MOST_FAILED_RECEIPTS, Purpose,
    RefreshStage, RefreshState, ReindexStage, ReindexState, RuleStage, RuleState, SleepStage,
    SleepState, SyncStage, SyncState, audit_removes_too_much, sync_deletes_too_much,
};
pub use revert::{RevertStage, RevertState, Reverted};
pub use state::{Run, RunState, Setback};
