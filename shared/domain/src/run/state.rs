//! A run of any kind, and the questions that every kind has to answer.

use std::time::Duration;

use chrono::{DateTime, Utc};
use penstock_wire::{CollectionId, FailureCode, Findings, JobId, MoveId, Progress, WriteError};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::kinds::{
    AuditStage, AuditState, ByFilterStage, ByFilterState, Purpose, RefreshStage, RefreshState,
    ReindexStage, ReindexState, RuleStage, RuleState, SleepStage, SleepState, SyncStage, SyncState,
};
use super::{
    erase::{EraseStage, EraseState},
    revert::{RevertStage, RevertState},
};
use crate::retry;

/// A run that has not ended.
#[derive(Debug, Clone)]
pub struct Run {
    pub job: JobId,
    pub state: RunState,
    /// When its next step is due.
    pub due_at: DateTime<Utc>,
    /// How many times its next step has been started before, and has failed or lost its worker.
    pub attempts: i16,
    /// Moves when a request cancels or restarts the run, so that a step under way is not saved.
    pub revision: i32,
}

/// What a run has to remember between its steps.
#[derive(Debug, Clone, Serialize, Deserialize, IntoStaticStr)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunState {
    Reindex(ReindexState),
    Audit(AuditState),
    Sync(SyncState),
    Refresh(RefreshState),
    Rule(RuleState),
    DeleteByFilter(ByFilterState),
    UpdateByFilter(ByFilterState),
    Sleep(SleepState),
    Undo(RevertState),
    Restore(RevertState),
    Erase(EraseState),
}

/// What becomes of a run whose step has failed.
#[derive(Debug)]
pub enum Setback {
    /// It takes the same step again after a pause. The index's writes go on meanwhile.
    Retry { attempts: i16, pause: Duration, reason: String },
    /// Its job fails with this error.
    GiveUp(WriteError),
}

impl RunState {
    /// The `kind` that its job shows.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Reindex(ReindexState { purpose: Purpose::Wake, .. }) => "wake",
            Self::Reindex(ReindexState { purpose: Purpose::Move(_), .. }) => "move",
            _ => self.into(),
        }
    }

    /// The move that it is a part of, if any.
    pub fn move_id(&self) -> Option<MoveId> {
        match self {
            Self::Reindex(ReindexState { purpose: Purpose::Move(id), .. }) => Some(*id),
            _ => None,
        }
    }

    pub fn progress(&self) -> Progress {
        match self {
            Self::Reindex(reindex) => reindex.cursor.progress(reindex.findings),
            Self::Audit(audit) => audit.cursor.progress(audit.findings),
            Self::Sync(sync) => sync.cursor.progress(Findings::default()),
            Self::Refresh(refresh) => refresh.cursor.progress(Findings::default()),
            Self::Rule(rule) => rule.cursor.progress(Findings::default()),
            Self::Sleep(sleep) => sleep.cursor.progress(Findings::default()),
            Self::DeleteByFilter(it) | Self::UpdateByFilter(it) => it.cursor.progress(it.findings),
            Self::Undo(it) | Self::Restore(it) => it.cursor.progress(it.findings),
            Self::Erase(erase) => erase.cursor.progress(Findings::default()),
        }
    }

    pub fn is_done(&self) -> bool {
        match self {
            Self::Reindex(reindex) => reindex.cursor.stage == ReindexStage::Done,
            Self::Audit(audit) => audit.cursor.stage == AuditStage::Done,
            Self::Sync(sync) => sync.cursor.stage == SyncStage::Done,
            Self::Refresh(refresh) => refresh.cursor.stage == RefreshStage::Done,
            Self::Rule(rule) => rule.cursor.stage == RuleStage::Done,
            Self::Sleep(sleep) => sleep.cursor.stage == SleepStage::Done,
            Self::DeleteByFilter(it) | Self::UpdateByFilter(it) => {
                it.cursor.stage == ByFilterStage::Done
            }
            Self::Undo(it) | Self::Restore(it) => it.cursor.stage == RevertStage::Done,
            Self::Erase(erase) => erase.cursor.stage == EraseStage::Done,
        }
    }

    /// Whether it is of a kind that changes documents, and so can be undone.
    pub fn changes_documents(&self) -> bool {
        match self {
            Self::Sync(_) | Self::DeleteByFilter(_) | Self::UpdateByFilter(_) => !self.is_dry_run(),
            Self::Undo(_) | Self::Restore(_) => !self.is_dry_run(),
            Self::Reindex(_) | Self::Audit(_) | Self::Refresh(_) | Self::Rule(_) => false,
            Self::Sleep(_) | Self::Erase(_) => false,
        }
    }

    /// Whether it only finds out what it would do.
    pub fn is_dry_run(&self) -> bool {
        match self {
            Self::Reindex(reindex) => reindex.dry_run,
            Self::DeleteByFilter(it) | Self::UpdateByFilter(it) => it.dry_run,
            Self::Undo(it) | Self::Restore(it) => it.dry_run,
            _ => false,
        }
    }

    /// Whether it may yet change documents.
    pub fn is_writing(&self) -> bool {
        use RevertStage::{Queued, Survey, Write};
        match self {
            Self::Sync(sync) => sync.cursor.stage == SyncStage::Prune,
            Self::DeleteByFilter(it) | Self::UpdateByFilter(it) => {
                it.cursor.stage == ByFilterStage::Write
            }
            Self::Undo(it) | Self::Restore(it) => {
                !it.dry_run && matches!(it.cursor.stage, Queued | Survey | Write)
            }
            _ => false,
        }
    }

    /// Its state, if it is an undo or a restore.
    pub fn as_revert(&self) -> Option<&RevertState> {
        match self {
            Self::Undo(it) | Self::Restore(it) => Some(it),
            _ => None,
        }
    }

    /// The collection that it is building, if it is a reindex that has yet to switch.
    pub fn building(&self) -> Option<CollectionId> {
        use ReindexStage::{Compare, Copy, Standby, Sweep, Switch, Types};
        let Self::Reindex(reindex) = self else { return None };
        matches!(reindex.cursor.stage, Types | Copy | Compare | Sweep | Switch | Standby)
            .then_some(reindex.collection)
    }

    /// Whether it is a move's copy that has caught up, and waits for the others.
    pub fn is_standing_by(&self) -> bool {
        matches!(self, Self::Reindex(reindex) if reindex.cursor.stage == ReindexStage::Standby)
    }

    /// Whether a user may cancel it now. A move is the operator's.
    pub fn is_cancellable(&self) -> bool {
        match self {
            Self::Reindex(_) => self.building().is_some() && self.move_id().is_none(),
            Self::Sleep(sleep) => sleep.cursor.stage == SleepStage::Mark,
            Self::Audit(_) | Self::Sync(_) => true,
            Self::Undo(it) | Self::Restore(it) => it.cursor.stage != RevertStage::Wait,
            Self::Refresh(_) | Self::Rule(_) | Self::Erase(_) => false,
            Self::DeleteByFilter(_) | Self::UpdateByFilter(_) => false,
        }
    }

    /// Whether its next step needs Typesense, so that the step's success ends an outage.
    pub fn needs_typesense(&self) -> bool {
        match self {
            Self::Reindex(reindex) => {
                !matches!(reindex.cursor.stage, ReindexStage::Types | ReindexStage::Wait)
            }
            Self::Audit(audit) => audit.cursor.stage != AuditStage::Wait,
            Self::Rule(_) => true,
            Self::Sleep(sleep) => sleep.cursor.stage == SleepStage::Drop,
            Self::Erase(erase) => {
                erase.cursor.stage == EraseStage::Delete && !erase.collections.is_empty()
            }
            Self::Sync(_) | Self::Refresh(_) | Self::Undo(_) | Self::Restore(_) => false,
            Self::DeleteByFilter(_) | Self::UpdateByFilter(_) => false,
        }
    }

    /// Whether database errors and dead workers are retried without limit in this stage. Giving up
    /// here would leave documents missing from searches or filters, with no failure listed, or
    /// a restore or an erasure half done.
    pub fn must_finish_stage(&self) -> bool {
        match self {
            Self::Reindex(reindex) => reindex.cursor.stage == ReindexStage::Report,
            Self::Refresh(refresh) => refresh.cursor.stage == RefreshStage::Refresh,
            Self::Undo(it) | Self::Restore(it) => it.cursor.stage == RevertStage::Write,
            Self::Erase(_) => true,
            Self::Audit(_) | Self::Sync(_) | Self::Rule(_) | Self::Sleep(_) => false,
            Self::DeleteByFilter(_) | Self::UpdateByFilter(_) => false,
        }
    }
}

impl Setback {
    /// The setback of a run whose step has now failed `attempts` times through its own fault.
    pub fn after(attempts: i16, reason: &str) -> Self {
        if attempts < retry::MAX_ATTEMPTS {
            let pause = retry::attempt_backoff(attempts);
            return Self::Retry { attempts, pause, reason: reason.to_owned() };
        }
        let message = format!("it gave up after {attempts} attempts: {reason}");
        Self::GiveUp(WriteError::new(FailureCode::RetriesExhausted, message))
    }
}
