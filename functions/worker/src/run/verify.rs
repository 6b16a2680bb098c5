//! Compares a collection with PostgreSQL, a slice a turn: for an audit, and before a switch.
//!
//! The collection stands still while the lease is held, and a document that changes meanwhile is
//! pending and so excused. Each turn starts with a probe, because a node that is still replaying
//! its log answers reads with what it has so far, but answers a write only when it has caught up.

use penstock_store::{Collection, Effect, Stage};
use penstock_typesense::SLOTS;
use penstock_wire::{CollectionId, DocumentId};

use super::RunTurn;
use crate::turn::{Step, target};

/// Bare ids are light, so a sweep reads this many batches' worth in a turn.
const SWEPT_BATCHES: u64 = 8;

/// One slice of what a collection holds, checked against PostgreSQL.
pub(super) struct HeldSlice {
    /// The documents that should not be there.
    pub strays: Vec<DocumentId>,
    /// How many more have an id that Penstock would not have written.
    pub foreign_ids: u64,
    /// How many documents of the whole collection no slice reaches, since they have no slot.
    pub in_no_slot: u64,
    pub collection_size: u64,
    pub is_last: bool,
}

impl RunTurn<'_> {
    /// Looks for a slice of the stored documents in the collection, and repairs those that differ.
    pub(super) async fn compare(&mut self, collection: &Collection) -> Step {
        let Self { worker, lease, run, deadline, .. } = *self;
        worker.typesense.probe(target(lease, collection), deadline).await?;
        let (built, rows) = (self.built(collection), worker.settings.batch_size.into());
        let slice =
            worker.store.fingerprints_after(lease.index.id, built, &run.state.after, rows).await?;
        let Some(last) = slice.last() else {
            self.next.state.enter(Stage::Sweep);
            return Ok(());
        };
        let ids: Vec<_> = slice.iter().map(|stored| &stored.id).collect();
        let held = worker.typesense.content_hashes(collection.id, &ids, deadline).await?;

        let (state, mut wrong) = (&mut self.next.state, Vec::new());
        state.after = last.id.to_string();
        state.done += slice.iter().filter(|stored| stored.hash.is_some()).count() as i64;
        for stored in slice.into_iter().filter(|stored| !stored.pending) {
            match (held.get(&stored.id), stored.rejected) {
                // It is on record as a misfit, of the reindex or of the index.
                (_, true) if built.is_some() || stored.listed_as_misfit => continue,
                // What Typesense has rejected is tried again, and gets a new failure if it must.
                (Some(_), true) if stored.hash.is_none() => state.findings.stray += 1,
                (_, true) => {}
                (Some(hash), _) if *hash == stored.hash => continue,
                (Some(_), _) => state.findings.outdated += 1,
                (None, _) => state.findings.missing += 1,
            }
            wrong.push(stored.id);
        }
        self.repair(built, wrong).await
    }

    /// Removes the strays in a slice of the collection.
    pub(super) async fn sweep(&mut self, collection: &Collection, slice: HeldSlice) -> Step {
        // Repairs go by id, so they cannot reach what has no id of ours or lies in no slot.
        let (foreign, built) = (slice.foreign_ids + slice.in_no_slot, self.built(collection));
        if foreign > 0 && built.is_none() {
            self.worker.store.condemn(&self.lease.index, false).await?;
            self.next.state.findings.stray += foreign as i64;
            self.start_over_after_rebuild();
            return Ok(());
        }
        self.next.state.findings.stray += slice.strays.len() as i64;
        if slice.is_last {
            self.next.state.enter(if built.is_some() { Stage::Switch } else { Stage::Wait });
        }
        self.repair(built, slice.strays).await
    }

    /// Reads the next slice of the collection's ids, and moves the run past it.
    pub(super) async fn read_held_slice(&mut self, collection: &Collection) -> Step<HeldSlice> {
        let Self { worker, lease, run, deadline, .. } = *self;
        worker.typesense.probe(target(lease, collection), deadline).await?;
        let census = worker.typesense.count_documents(collection.id, deadline).await?;
        let room = SWEPT_BATCHES * u64::from(worker.settings.batch_size);
        let whole = census.documents <= room && run.state.slot == 0;
        let width = (room * u64::from(SLOTS) / census.documents.max(room)).max(1) as u32;
        let slots = run.state.slot..(run.state.slot + width).min(SLOTS);
        let held =
            worker.typesense.export_ids(collection.id, (!whole).then_some(slots.clone()), deadline);
        let held = held.await?;
        let count = held.len();
        let ids: Vec<_> = held.into_iter().flatten().collect();

        let built = self.built(collection);
        let stored = worker.store.fingerprints_of(lease.index.id, built, &ids).await?.into_iter();
        let strays = stored.filter(|it| it.hash.is_none() && !it.pending && !it.rejected);
        self.next.state.slot = slots.end;
        self.next.state.done += count as i64;
        Ok(HeldSlice {
            strays: strays.map(|stored| stored.id).collect(),
            foreign_ids: (count - ids.len()) as u64,
            in_no_slot: if whole { 0 } else { census.foreign },
            collection_size: census.documents,
            is_last: slots.end == SLOTS,
        })
    }

    fn built(&self, collection: &Collection) -> Option<CollectionId> {
        self.run.collection.filter(|built| *built == collection.id)
    }

    async fn repair(&mut self, built: Option<CollectionId>, ids: Vec<DocumentId>) -> Step {
        match built {
            _ if ids.is_empty() => {}
            Some(_) => self.worker.store.revisit(self.lease, &ids).await?,
            None => self.next.effect = Some(Effect::Reproject(ids)),
        }
        Ok(())
    }
}
