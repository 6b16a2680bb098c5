//! Decides what a worker does with its turn at an index.

use chrono::{DateTime, Utc};

use crate::{collection::Health, run::Run};

/// What is known about an index at the moment when its lease is claimed.
#[derive(Debug, Clone)]
pub struct IndexStatus {
    pub now: DateTime<Utc>,
    pub deleted: bool,
    /// The operator has paused its organization.
    pub paused: bool,
    /// Its live collection's cluster is paused, or has just failed this worker.
    pub cluster_is_down: bool,
    /// The health of its live collection.
    pub health: Health,
    /// The live collection has writes or repairs due, or has yet to be created or given new fields.
    pub writes_due: bool,
    pub run_had_last_turn: bool,
    /// The runs that have not ended.
    pub runs: Vec<Run>,
}

/// What a turn does.
#[derive(Debug, Clone, Copy)]
pub enum Action<'a> {
    /// Remove a bounded part of what a deleted index has left.
    RemoveIndex,
    /// Do nothing until the operator resumes the organization.
    AwaitResume,
    /// Start the reindex that replaces a lost or flawed collection.
    StartRebuild,
    /// Do nothing: the collection is lost, and its rebuild is pausing.
    AwaitRebuild,
    /// Take this run one step further.
    Step(&'a Run),
    /// Send writes and repairs to the live collection.
    Write,
}

impl IndexStatus {
    /// Chooses what this turn does. Writes and runs alternate while both are due, so neither can
    /// starve the other, and the run that has been due longest goes first.
    pub fn next_action(&self) -> Action<'_> {
        let is_due = |run: &&Run| run.due_at <= self.now;
        match (self.health, self.building_run()) {
            _ if self.deleted => Action::RemoveIndex,
            // Searches go on during a pause, and so does the wake that one of them waits for.
            (health, build) if self.paused && (health != Health::Asleep || build.is_none()) => {
                Action::AwaitResume
            }
            (Health::Lost | Health::Flawed, None) => Action::StartRebuild,
            // Nothing can be sent to a lost collection, so only its replacement is worked on.
            (Health::Lost, rebuild) => {
                rebuild.filter(is_due).map_or(Action::AwaitRebuild, Action::Step)
            }
            // A write would only make the index back off, and a build elsewhere may be its way out.
            (_, Some(build)) if self.cluster_is_down && is_due(&build) => Action::Step(build),
            _ if self.writes_due && self.run_had_last_turn => Action::Write,
            _ => {
                let longest_due = self.runs.iter().filter(is_due).min_by_key(|run| run.due_at);
                longest_due.map_or(Action::Write, Action::Step)
            }
        }
    }

    /// The reindex that has yet to switch, if there is one.
    pub fn building_run(&self) -> Option<&Run> {
        self.runs.iter().find(|run| run.state.building().is_some())
    }
}

#[cfg(test)]
mod tests;
