//! The outbox's rows and lanes.

use std::time::Duration;

use chrono::{DateTime, Utc};
use penstock_domain::retry::REPAIR_PAUSES;
use penstock_wire::{DocumentId, IndexId, JobId, ReceiptId};

use crate::statement::{Statement, sql};

/// Each batch draws from every lane in turn, so a small write passes a bulk load and nothing starves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    Live,
    Bulk,
    Retry,
    Repair,
    /// For a vector. No batch draws from this one.
    Waiting,
}

impl Lane {
    /// Up to this many writes in a request count as someone's edit, and more as a load.
    const LIVE_WRITES: usize = 25;

    pub fn for_request(queued: usize) -> Self {
        if queued <= Self::LIVE_WRITES { Self::Live } else { Self::Bulk }
    }

    /// As the SQL type `lane` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Bulk => "bulk",
            Self::Retry => "retry",
            Self::Repair => "repair",
            Self::Waiting => "waiting",
        }
    }
}

#[derive(Debug)]
pub struct OutboxRow {
    pub(crate) key: ReceiptId,
    pub document: DocumentId,
    pub(crate) queued_at: DateTime<Utc>,
    pub(crate) attempts: i16,
    pub(crate) passes: i16,
    /// A repair has no receipt.
    pub(crate) repair: bool,
    pub(crate) live: bool,
}

/// Queues the first pass over ids whose import may land after a newer one.
/// It needs the lease's row locked.
pub(crate) fn queue_repairs<'a>(index: IndexId, ids: &'a [&DocumentId]) -> Option<Statement<'a>> {
    let statement = sql("SELECT queue_repairs($1, $2, $3, $4)")
        .bind(index.0)
        .bind(JobId::generate().0)
        .column(ids, |id| id.as_str())
        .bind(first_repair_pause().as_secs_f64());
    (!ids.is_empty()).then_some(statement)
}

pub(crate) fn first_repair_pause() -> Duration {
    REPAIR_PAUSES[0]
}
