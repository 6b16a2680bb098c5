//! A run's stage, and its place within that stage.

use penstock_wire::{DocumentId, Findings, Progress};
use serde::{Deserialize, Serialize};

/// One of the stages of a kind of run. It converts to the name that users see.
pub trait Stage: Copy + Into<&'static str> {}

impl<T: Copy + Into<&'static str>> Stage for T {}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cursor<S> {
    pub stage: S,
    /// In a pass over PostgreSQL's documents, the last id that has been dealt with.
    pub after: String,
    /// That pass has read its last slice.
    #[serde(default)]
    pub at_end: bool,
    /// In a pass over Typesense's documents, the first slot that has yet to be read.
    pub slot: u32,
    /// How many documents this stage has gone through.
    pub done: i64,
    /// About how many there are.
    pub total: i64,
}

impl<S: Stage> Cursor<S> {
    pub fn new(stage: S, total: i64) -> Self {
        Self { stage, after: String::new(), at_end: false, slot: 0, done: 0, total }
    }

    /// Enters a stage that goes through all the documents, and counts them from zero.
    pub fn start_pass(&mut self, stage: S) {
        *self = Self::new(stage, self.total);
    }

    /// Enters a stage that follows the passes. Progress shows it with every document done.
    pub fn enter_after_passes(&mut self, stage: S) {
        *self = Self { done: self.total, ..Self::new(stage, self.total) };
    }

    /// Moves past a slice of documents. `next_after` is its last id, or `None` if it was not full.
    ///
    /// A slice that is not full ends the pass. Under a steady stream of rising ids, a pass that went
    /// on until it found an empty one would never end.
    pub fn advance(&mut self, next_after: Option<&DocumentId>, counted: usize) {
        self.after = next_after.map(DocumentId::to_string).unwrap_or_default();
        self.at_end = next_after.is_none();
        self.done += counted as i64;
    }

    pub(super) fn progress(&self, findings: Findings) -> Progress {
        Progress::new(self.stage.into(), self.done, self.total.max(self.done), findings)
    }
}
