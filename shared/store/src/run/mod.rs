//! Runs: the long work behind a reindex, an audit or a sync, kept as a row that the lease holder
//! takes one bounded step further. Any worker can take the next step, so a run survives them all.

mod advance;
mod build;
mod setback;
mod slices;
mod start;

pub use advance::{Advance, Effect};
pub use build::Remainder;
use penstock_wire::{CollectionId, Findings, JobId, Progress};
use serde::{Deserialize, Serialize};
pub use setback::Setback;
pub use slices::Fingerprint;
pub(crate) use start::{end_runs, insert};
use tokio_postgres::Row;

use crate::{
    Result,
    statement::{Statement, sql},
};

#[derive(Debug)]
pub struct Run {
    pub job: JobId,
    /// What it builds, if it is a reindex.
    pub collection: Option<CollectionId>,
    pub state: RunState,
    revision: i32,
}

/// Stored as JSON, so a later version may add to it and may rename nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunState {
    pub stage: Stage,
    /// The last id that this stage has dealt with.
    pub after: String,
    /// The first slot that the sweep has yet to read.
    pub slot: u32,
    pub done: i64,
    pub total: i64,
    pub findings: Findings,
    pub force: bool,
    pub dry_run: bool,
    /// The fields that a refresh is for.
    pub fields: Vec<String>,
    /// The collection that an audit's survey and progress refer to.
    pub audited: Option<CollectionId>,
    /// The strays that an audit's survey has counted, less those that its sweep has removed.
    pub surveyed_strays: u64,
    /// How many times in a row the present step has failed.
    pub attempts: i16,
    /// How many times a reindex has had to start over with a new collection.
    pub restarts: i16,
}

/// A reindex goes from `Copy` to `Report`, and an audit from `Survey` to `Sweep`. `Prune` is a
/// sync's and `Refresh` is for new fields. All end with `Wait`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Copy,
    /// Counts the documents that an audit would remove, and changes nothing.
    Survey,
    /// Looks for each stored document in Typesense.
    Compare,
    /// Looks for each of Typesense's documents in PostgreSQL.
    Sweep,
    /// Copies what has changed meanwhile, and then makes the new collection live.
    Switch,
    /// Gives the documents that did not fit their failures.
    Report,
    Prune,
    Refresh,
    /// For the writes that the run has queued.
    Wait,
    #[default]
    Done,
}

impl RunState {
    pub(crate) fn new(stage: Stage, total: i64) -> Self {
        Self { stage, total, ..Self::default() }
    }

    pub fn enter(&mut self, stage: Stage) {
        let walks = matches!(stage, Stage::Copy | Stage::Survey | Stage::Compare | Stage::Sweep);
        self.done = if walks { 0 } else { self.total };
        (self.stage, self.after, self.slot) = (stage, String::new(), 0);
    }

    pub(crate) fn progress(&self) -> Progress {
        let stage = serde_json::json!(self.stage);
        let (done, total) = (self.done, self.total.max(self.done));
        Progress::new(stage.as_str().unwrap_or_default(), done, total, self.findings)
    }
}

impl Run {
    /// Locks its row, or aborts the transaction if it has been cancelled or restarted.
    fn hold<'a>(&self) -> Statement<'a> {
        sql("SELECT hold_run($1, $2)").bind(self.job.0).bind(self.revision)
    }

    /// From the claim's row.
    pub(crate) fn read(row: &Row) -> Result<Option<Self>> {
        let Some(job) = row.get("run_job") else { return Ok(None) };
        Ok(Some(Self {
            job: JobId(job),
            collection: row.get::<_, Option<_>>("run_collection").map(CollectionId),
            state: serde_json::from_str(row.get("run_state"))?,
            revision: row.get("run_revision"),
        }))
    }
}
