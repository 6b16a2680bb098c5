//! The state of an undo or a restore. Both *revert* writes: they put earlier states of documents back.

use chrono::{DateTime, Utc};
use penstock_wire::{
    DocumentId, Findings, ImportId, JobId, Results, Sample, SampleAction, WriteResult,
};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::cursor::Cursor;
use crate::plan::WritePlan;

/// How many documents a job names for each thing that it does.
const SAMPLES: usize = 10;
/// It names more of those that it leaves alone, since someone may have to look at each.
const SAMPLES_LEFT_ALONE: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RevertState {
    #[serde(flatten)]
    pub cursor: Cursor<RevertStage>,
    pub reverted: Reverted,
    /// The time of the first write that it may revert. History is kept from then until the run ends.
    pub since: DateTime<Utc>,
    /// The runs that were writing when it was asked for. It starts once they have stopped.
    pub earlier_runs: Vec<JobId>,
    pub dry_run: bool,
    /// How many documents its survey has found to delete.
    surveyed_deletes: i64,
    pub results: Results,
    pub findings: Findings,
    pub samples: Vec<Sample>,
}

/// Which writes are reverted.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reverted {
    /// Those of a request, whose job lists its documents.
    Request(JobId),
    /// Those of a run, such as a delete by filter.
    Run(JobId),
    /// Those of all the jobs of an import.
    Import(ImportId),
    /// Those after a time, up to the request for the restore.
    After {
        time: DateTime<Utc>,
        /// The jobs of requests that were in the middle of their writes at that time. All of theirs go.
        cut_jobs: Vec<JobId>,
        requested_at: DateTime<Utc>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RevertStage {
    /// Waits for the earlier runs.
    Queued,
    /// Counts what it would do, and changes nothing. A dry run ends here.
    Survey,
    /// Writes the earlier states.
    Write,
    /// Waits for those writes to reach Typesense.
    Wait,
    Done,
}

impl RevertState {
    pub fn new(
        reverted: Reverted,
        since: DateTime<Utc>,
        earlier_runs: Vec<JobId>,
        dry_run: bool,
    ) -> Self {
        let first = if earlier_runs.is_empty() { RevertStage::Survey } else { RevertStage::Queued };
        let (cursor, (results, findings, samples)) = (Cursor::new(first, 0), Default::default());
        Self {
            cursor,
            reverted,
            since,
            earlier_runs,
            dry_run,
            surveyed_deletes: 0,
            results,
            findings,
            samples,
        }
    }

    /// Starts the pass that writes, and counts anew what the survey has only foreseen.
    pub fn start_writing(&mut self) {
        self.cursor.total = self.cursor.done;
        self.cursor.start_pass(RevertStage::Write);
        self.surveyed_deletes = self.results.deleted;
        (self.results, self.findings, self.samples) = Default::default();
    }

    /// How many documents the pass that writes has yet to delete, as far as the survey could tell.
    pub fn deletes_to_come(&self) -> i64 {
        (self.surveyed_deletes - self.results.deleted).max(0)
    }

    /// Ends a pass, whose count is then the exact one.
    pub fn end_pass(&mut self, next: RevertStage) {
        self.cursor.total = self.cursor.done;
        self.cursor.enter_after_passes(next);
    }

    /// Counts what a plan does with the earlier states that it was given.
    pub fn count(&mut self, plan: &WritePlan) {
        self.cursor.done += plan.writes.len() as i64;
        self.results += plan.writes.iter().filter_map(|write| write.outcome.result()).collect();
        for write in &plan.writes {
            let action = match write.outcome.result() {
                Some(WriteResult::Created) => SampleAction::Created,
                Some(WriteResult::Updated) => SampleAction::Updated,
                Some(WriteResult::Deleted) => SampleAction::Deleted,
                Some(_) => continue,
                None => SampleAction::Failed,
            };
            self.findings.misfits += i64::from(action == SampleAction::Failed);
            write.id.iter().for_each(|id| self.sample(id, action));
        }
    }

    /// Counts a document that is left alone, because it has been changed since.
    pub fn count_skipped(&mut self, id: &DocumentId) {
        self.findings.skipped += 1;
        self.sample(id, SampleAction::Skipped);
    }

    fn sample(&mut self, id: &DocumentId, action: SampleAction) {
        let most = if action == SampleAction::Skipped { SAMPLES_LEFT_ALONE } else { SAMPLES };
        if self.samples.iter().filter(|sample| sample.action == action).count() < most {
            self.samples.push(Sample { id: id.clone(), action });
        }
    }
}
