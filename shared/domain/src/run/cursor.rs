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
    /// In a pass over Typesense's documents, the first slot that has yet to be read.
    pub slot: u32,
    /// How many documents this stage has gone through.
    pub done: i64,
    /// About how many there are.
    pub total: i64,
}

impl<S: Stage> Cursor<S> {
    pub fn new(stage: S, total: i64) -> Self {
        Self { stage, after: String::new(), slot: 0, done: 0, total }
    }

    /// Enters a stage that goes through all the documents, and counts them from zero.
    pub fn start_pass(&mut self, stage: S) {
        *self = Self::new(stage, self.total);
    }

    /// Enters a stage that follows the passes. Progress shows it with every document done.
    pub fn enter_after_passes(&mut self, stage: S) {
        *self = Self { done: self.total, ..Self::new(stage, self.total) };
    }

    /// Moves past a slice of documents that ends with `last`.
    pub fn advance(&mut self, last: &DocumentId, counted: usize) {
        self.after = last.to_string();
        self.done += counted as i64;
    }

    pub(super) fn progress(&self, findings: Findings) -> Progress {
        Progress::new(self.stage.into(), self.done, self.total.max(self.done), findings)
    }
}
