//! A batch: the documents that a worker sends to one collection together, and why each is in it.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use penstock_wire::{DocumentId, JobId, KeyId, ReceiptId};
use strum::{EnumString, IntoStaticStr};

use crate::document::Document;

#[derive(Debug, Default)]
pub struct Batch {
    /// Set if the batch draws on only half of the index's ids.
    pub half: Option<Half>,
    pub tasks: Vec<Task>,
    /// The current state of each task's document, whichever write queued the task. A retry can
    /// therefore never send an older value.
    pub documents: IndexMap<DocumentId, BatchDocument>,
}

/// Half of an index's ids, split by their hash. Batches of different halves share no document, so
/// they can be in flight together.
#[derive(Debug, Clone, Copy)]
pub enum Half {
    Even,
    Odd,
}

/// The bounds of a batch.
#[derive(Debug, Clone, Copy)]
pub struct BatchSize {
    pub tasks: usize,
    /// Of stored documents. The document that passes this bound is the batch's last.
    pub bytes: usize,
}

#[derive(Debug, Default)]
pub struct BatchDocument {
    /// `None` if the document is deleted.
    pub content: Option<Document>,
    /// The write that gave it this state.
    pub written_by: Option<ReceiptId>,
    /// The collection has rejected this state before.
    pub rejected: bool,
    /// The most failed attempts that any of its tasks has had.
    pub attempts: i16,
}

/// One reason to send a document: a pending write, or a repair.
#[derive(Debug, Clone)]
pub struct Task {
    pub document: DocumentId,
    pub failed_attempts: i16,
    pub source: Source,
}

#[derive(Debug, Clone, Copy)]
pub enum Source {
    Write(QueuedWrite),
    Repair(Repair),
}

/// A write in the outbox. Its receipt is pending until it leaves.
#[derive(Debug, Clone, Copy)]
pub struct QueuedWrite {
    pub receipt: ReceiptId,
    pub lane: Lane,
    pub queued_at: DateTime<Utc>,
    /// It has an outbox row of its own. With the job and `first_position`, this is the row's key.
    pub deferred: bool,
    pub first_position: i32,
    /// The key whose searches wait for it.
    pub awaited_by: Option<KeyId>,
}

/// A part of an index's outbox. A batch draws from the lanes in turn, so that a small write passes
/// a bulk load and neither starves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Lane {
    /// Small requests, which someone is probably waiting for.
    Small,
    Bulk,
    Retry,
    /// Writes that wait for a vector. No batch draws from this lane.
    Waiting,
}

impl Lane {
    const MOST_SMALL_WRITES: usize = 25;

    /// The lane of a request that queues this many writes.
    pub fn for_request(writes: usize) -> Self {
        if writes <= Self::MOST_SMALL_WRITES { Self::Small } else { Self::Bulk }
    }
}

/// A document to send to a collection again, with no receipt waiting for it.
#[derive(Debug, Clone, Copy)]
pub struct Repair {
    pub reason: RepairReason,
    /// How many times the document has been sent for this repair.
    pub passes: i16,
    /// The repair is settled only if its row still has this revision.
    pub revision: i32,
}

impl Repair {
    /// A reindex copies each document as this catch-up, which has no row in `repairs`. If the copy
    /// does not go through, settling inserts the row.
    pub const CATCH_UP: Self = Self { reason: RepairReason::CatchUp, passes: 0, revision: 0 };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum RepairReason {
    /// A collection that is being built lacks the document's current state.
    CatchUp,
    /// An import got no answer and may yet land over a newer state, so the document is sent again
    /// several times.
    LateImport,
}

impl Batch {
    /// Adds a task, and its document unless an earlier task has brought that.
    pub fn push(&mut self, task: Task, document: BatchDocument) {
        let document = self.documents.entry(task.document.clone()).or_insert(document);
        document.attempts = document.attempts.max(task.failed_attempts);
        self.tasks.push(task);
    }

    /// Whether it has reached one of these bounds, so that more may have been left unread.
    pub fn is_full(&self, size: BatchSize) -> bool {
        let contents = self.documents.values().filter_map(|document| document.content.as_ref());
        let bytes: usize = contents.map(|content| content.body.len()).sum();
        self.tasks.len() >= size.tasks || bytes >= size.bytes
    }

    /// The first few jobs that have writes in the batch, for the log.
    pub fn job_ids(&self) -> String {
        let writes = self.tasks.iter().filter_map(Task::write);
        let jobs: BTreeSet<_> = writes.map(|write| write.receipt.job).collect();
        jobs.iter().take(20).map(JobId::to_string).collect::<Vec<_>>().join(" ")
    }
}

impl Task {
    pub fn write(&self) -> Option<&QueuedWrite> {
        match &self.source {
            Source::Write(write) => Some(write),
            Source::Repair(_) => None,
        }
    }
}
