//! Decides what becomes of a batch's tasks, given what Typesense did with its documents.

use std::{collections::HashMap, time::Duration};

use penstock_wire::{DocumentId, FailureCode, ReceiptId, WriteError};

use super::batch::{Batch, RepairReason, Source, Task};
use crate::{
    embed::EmbeddingInput,
    retry::{self, REPAIR_PAUSES},
};

/// How long a write that waits for a rebuild is put off. The switch ends the wait sooner.
const REBUILD_PAUSE: Duration = Duration::from_secs(30);

/// Timeouts count as attempts only until the pause has grown to its longest, which leaves some.
const MOST_TIMEOUTS_COUNTED: i16 = retry::MAX_ATTEMPTS - 2;

/// What happened to one document when its batch was sent.
#[derive(Debug, Clone)]
pub enum Verdict {
    /// The collection holds its current state.
    Projected,
    /// The collection will not take this state.
    Rejected(Vec<WriteError>),
    /// It met an error of its own that may pass. This costs an attempt.
    Faulted,
    /// It was sent alone and got no answer in time. Typesense may only be slow, and may hold it, so it
    /// is put off like one that has faulted, and never given up.
    TimedOut,
    /// It was not sent, because these texts have no vectors yet. This costs no attempt.
    Waiting(Vec<EmbeddingInput>),
    /// It was not sent, because it needs a type that only the rebuild under way can give. This
    /// costs no attempt.
    AwaitingRebuild,
}

impl Verdict {
    pub fn rejected(reason: &str) -> Self {
        Self::Rejected(vec![WriteError::new(FailureCode::Rejected, reason)])
    }

    /// The verdict for an error that may pass. It is a rejection once the attempts are used up.
    pub fn faulted(reason: &str, earlier_attempts: i16) -> Self {
        if earlier_attempts + 1 < retry::MAX_ATTEMPTS {
            return Self::Faulted;
        }
        let message = format!("gave up after {} attempts: {reason}", retry::MAX_ATTEMPTS);
        Self::Rejected(vec![WriteError::new(FailureCode::RetriesExhausted, message)])
    }
}

/// What happened to a batch when it was sent.
#[derive(Debug, Default)]
pub struct BatchReport<'a> {
    /// A document with no verdict was not reached, or met an outage. It spends no attempt.
    pub verdicts: HashMap<&'a DocumentId, Verdict>,
    /// A request got no answer, so it may still land.
    pub unanswered: bool,
}

/// What becomes of one task.
#[derive(Debug, Clone, Copy)]
pub enum TaskOutcome<'a> {
    Done,
    Failed(&'a [WriteError]),
    /// The task is queued again, to be due after `pause`, or once its vectors have come if `None`.
    Requeued {
        pause: Option<Duration>,
        failed_attempts: i16,
        passes: i16,
    },
    /// A catch-up stays in its place in line, so that halving a batch narrows in on the same
    /// documents. One that a reindex was copying has no row yet, and gets one.
    Kept,
}

/// A document state that a collection did not take. It is recorded as a dead letter.
#[derive(Debug)]
pub struct Rejection<'a> {
    pub document: &'a DocumentId,
    /// The write that stored the state. If another has followed it, the rejection is out of date.
    pub written_by: ReceiptId,
    /// The newest receipt that fails with it. A repair has none.
    pub receipt: Option<ReceiptId>,
    pub errors: &'a [WriteError],
}

/// Everything that has to be recorded about a batch that was sent.
#[derive(Debug, Default)]
pub struct Settlement<'a> {
    /// The tasks to change. Any other stays in the queue as it is.
    pub tasks: Vec<(&'a Task, TaskOutcome<'a>)>,
    pub rejections: Vec<Rejection<'a>>,
    /// Documents that the collection had rejected before, and has now taken.
    pub recovered: Vec<&'a DocumentId>,
    /// Documents that were projected or rejected. Each gets a catch-up if a reindex is building, and
    /// stops waiting for vectors.
    pub decided: Vec<&'a DocumentId>,
    /// Documents whose unanswered request may land after a newer one.
    pub may_land_late: Vec<&'a DocumentId>,
}

impl Rejection<'_> {
    /// Whether the document violates the collection's schema, which sending it again cannot change.
    pub fn violates_schema(&self) -> bool {
        use FailureCode::{EmbeddingFailed, Rejected, RetriesExhausted};
        self.errors
            .iter()
            .any(|it| !matches!(it.code, Rejected | RetriesExhausted | EmbeddingFailed))
    }
}

impl<'a> Settlement<'a> {
    pub fn new(batch: &'a Batch, report: &'a BatchReport) -> Self {
        let mut settlement = Self::default();
        let mut newest_failed = HashMap::new();
        for task in &batch.tasks {
            let Some(outcome) = outcome(task, report.verdicts.get(&task.document)) else {
                continue;
            };
            if let (TaskOutcome::Failed(_), Some(write)) = (outcome, task.write()) {
                let newest = newest_failed.entry(&task.document).or_insert(write.receipt);
                *newest = write.receipt.max(*newest);
            }
            settlement.tasks.push((task, outcome));
        }
        for (id, document) in &batch.documents {
            let may_land_late = match report.verdicts.get(id) {
                Some(Verdict::Projected) => {
                    settlement.decided.push(id);
                    settlement.recovered.extend(document.rejected.then_some(id));
                    false
                }
                Some(Verdict::Rejected(errors)) => {
                    settlement.decided.push(id);
                    let receipt = newest_failed.get(id).copied();
                    // A repair must not take a rejection off the list of failures.
                    let is_news = receipt.is_some() || !document.rejected;
                    if let Some(written_by) = document.written_by.filter(|_| is_news) {
                        let rejection = Rejection { document: id, written_by, receipt, errors };
                        settlement.rejections.push(rejection);
                    }
                    // The unanswered call may still land, so it is repaired once. If it had been rejected
                    // before, each repair would go unanswered in its turn and queue another.
                    !document.rejected
                }
                Some(Verdict::Waiting(_) | Verdict::AwaitingRebuild) => false,
                Some(Verdict::Faulted | Verdict::TimedOut) | None => true,
            };
            settlement.may_land_late.extend((report.unanswered && may_land_late).then_some(id));
        }
        settlement
    }

    /// How many receipts become complete.
    pub fn completed_writes(&self) -> usize {
        self.write_outcomes().filter(|outcome| matches!(outcome, TaskOutcome::Done)).count()
    }

    /// How many receipts fail.
    pub fn failed_writes(&self) -> usize {
        self.write_outcomes().filter(|outcome| matches!(outcome, TaskOutcome::Failed(_))).count()
    }

    fn write_outcomes(&self) -> impl Iterator<Item = &TaskOutcome<'a>> {
        self.tasks.iter().filter(|(task, _)| task.write().is_some()).map(|(_, outcome)| outcome)
    }
}

fn outcome<'a>(task: &Task, verdict: Option<&'a Verdict>) -> Option<TaskOutcome<'a>> {
    let (reason, passes) = match task.source {
        Source::Repair(repair) => (Some(repair.reason), repair.passes),
        Source::Write(_) => (None, 0),
    };
    let requeued =
        |pause, failed_attempts, passes| TaskOutcome::Requeued { pause, failed_attempts, passes };
    let attempts = task.failed_attempts;
    Some(match (verdict, reason) {
        (Some(Verdict::Projected), Some(RepairReason::LateImport)) => {
            let next_pause = REPAIR_PAUSES.get(passes as usize + 1);
            next_pause.map_or(TaskOutcome::Done, |pause| requeued(Some(*pause), 0, passes + 1))
        }
        (Some(Verdict::Projected), _) => TaskOutcome::Done,
        (Some(Verdict::Rejected(errors)), _) => TaskOutcome::Failed(errors),
        (Some(Verdict::Faulted), _) => {
            requeued(Some(retry::attempt_backoff(attempts + 1)), attempts + 1, passes)
        }
        (Some(Verdict::TimedOut), _) => {
            let attempts = attempts.max((attempts + 1).min(MOST_TIMEOUTS_COUNTED));
            requeued(Some(retry::attempt_backoff(attempts)), attempts, passes)
        }
        (Some(Verdict::Waiting(_)), _) => requeued(None, attempts, passes),
        (Some(Verdict::AwaitingRebuild), _) => requeued(Some(REBUILD_PAUSE), attempts, passes),
        (None, Some(RepairReason::CatchUp)) => TaskOutcome::Kept,
        (None, _) => return None,
    })
}

#[cfg(test)]
mod tests;
