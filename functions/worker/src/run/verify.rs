//! Compares a collection with PostgreSQL, a slice a turn: for an audit, and before a switch.
//!
//! The collection stands still while the lease is held, and a document that changes meanwhile is
//! pending and so excused. Each turn starts with a probe, because a node that is still replaying
//! its log answers reads with what it has so far, but answers a write only when it has caught up.

use penstock_domain::ids::{CollectionId, DocumentId};
use penstock_store::{Collection, Effect, Health, Stage};
use penstock_typesense::{Error, SLOTS};

use super::{PATIENCE, RunTurn};
use crate::turn::{Interruption, Step, target};

/// Bare ids are light, so a sweep reads this many batches' worth in a turn.
const SWEPT_BATCHES: u64 = 8;

impl RunTurn<'_> {
    pub(super) async fn audit(&mut self) -> Step {
        let Self { worker, lease, run, deadline, .. } = *self;
        let live = &lease.index.live;
        if live.health == Health::Flawed {
            self.next.pause = PATIENCE;
            return Ok(());
        }
        let step = async {
            worker.prepare_live(lease, deadline).await?;
            if run.state.stage == Stage::Sweep {
                worker.assert_alias(&lease.index, deadline).await?;
                return self.sweep(live).await;
            }
            self.compare(live).await
        };
        match step.await {
            Err(Interruption::Typesense(Error::Missing)) => {
                worker.confirm_loss(lease, deadline).await?;
                self.start_over_after_rebuild();
                Ok(())
            }
            outcome => outcome,
        }
    }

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
        let held = worker.typesense.hashes(collection.id, &ids, deadline).await?;

        let (state, mut wrong) = (&mut self.next.state, Vec::new());
        state.after = last.id.to_string();
        state.done += slice.len() as i64;
        for stored in slice.into_iter().filter(|stored| !stored.excused) {
            match held.get(&stored.id) {
                Some(hash) if *hash == stored.hash => continue,
                Some(_) => state.findings.outdated += 1,
                None => state.findings.missing += 1,
            }
            wrong.push(stored.id);
        }
        self.repair(built, wrong).await
    }

    pub(super) async fn sweep(&mut self, collection: &Collection) -> Step {
        let Self { worker, lease, run, deadline, .. } = *self;
        worker.typesense.probe(target(lease, collection), deadline).await?;
        let census = worker.typesense.census(collection.id, deadline).await?;
        let room = SWEPT_BATCHES * u64::from(worker.settings.batch_size);
        let whole = census.documents <= room;
        let width = (room * u64::from(SLOTS) / census.documents.max(room)).max(1) as u32;
        let slots = run.state.slot..(run.state.slot + width).min(SLOTS);
        let held = worker.typesense.ids(collection.id, (!whole).then_some(slots.clone()), deadline);
        let held = held.await?;
        let count = held.len();
        let ids: Vec<_> = held.into_iter().flatten().collect();

        // Repairs go by id, so they cannot reach what has no id of ours or lies in no slot.
        let foreign = (count - ids.len()) as u64 + if whole { 0 } else { census.foreign };
        let built = self.built(collection);
        if foreign > 0 && built.is_none() {
            worker.store.condemn(&lease.index, false).await?;
            self.next.state.findings.stray += foreign as i64;
            self.start_over_after_rebuild();
            return Ok(());
        }
        let stored = worker.store.fingerprints_of(lease.index.id, built, &ids).await?;
        let strays = stored.into_iter().filter(|stored| stored.hash.is_none() && !stored.excused);
        let strays: Vec<_> = strays.map(|stored| stored.id).collect();

        let state = &mut self.next.state;
        state.findings.stray += strays.len() as i64;
        (state.slot, state.done) = (slots.end, state.done + count as i64);
        if slots.end == SLOTS {
            state.enter(if built.is_some() { Stage::Switch } else { Stage::Wait });
        }
        self.repair(built, strays).await
    }

    fn built(&self, collection: &Collection) -> Option<CollectionId> {
        self.run.collection.filter(|built| *built == collection.id)
    }

    fn start_over_after_rebuild(&mut self) {
        self.next.state.findings.rebuilt = true;
        self.next.state.enter(Stage::Compare);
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
