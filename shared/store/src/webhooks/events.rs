//! The statements by which a transaction stores the events that it causes. `events.sql` has the others.

use penstock_wire::{IndexId, JobId, SyncId};

use crate::db::{One, statements};

statements! {
    /// Returns whether it has stored an event, which then needs a worker.
    pub(crate) fn announce_ended_jobs(index: IndexId, jobs: Vec<JobId>) -> One<bool> =
        "SELECT announce_ended_jobs({index}, {jobs})";

    /// The same for a worker, which goes on to look for deliveries by itself.
    pub(crate) fn announce_if_ended(index: IndexId, jobs: Vec<JobId>) = "SELECT announce_ended_jobs({index}, {jobs})";

    pub(crate) fn announce_held_sync(index: IndexId, sync: SyncId, would_delete: i64, documents: i64) = "
        SELECT announce_for_index({index}, 'sync.held', jsonb_build_object(
            'syncId', shown_id('sync', {sync}), 'wouldDelete', {would_delete}, 'documents', {documents}), {sync}::text)";
}
