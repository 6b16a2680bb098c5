//! Fills the collection that a reindex builds, and decides whether it goes live.

use penstock_domain::retry;
use penstock_store::{Batch, Collection, Effect, Release, Remainder, Stage, Verdict};
use penstock_typesense::{Error, Typesense};
use penstock_wire::{FailureCode, WriteError};

use super::{PATIENCE, RunTurn};
use crate::{
    project::Projection,
    turn::{Step, target},
};

impl RunTurn<'_> {
    pub(super) async fn copy(&mut self, built: &Collection) -> Step {
        let Self { worker, lease, run, .. } = *self;
        let size = worker.batch_size(lease, &built.schema);
        if built.schema.embeds() && self.keep_pace_with_provider(built).await? {
            return Ok(());
        }
        let slice = worker.store.read_slice(lease.index.id, &run.state.after, size).await?;
        let Some((last, _)) = slice.documents.last() else {
            self.next.state.enter(if run.state.dry_run { Stage::Switch } else { Stage::Compare });
            return Ok(());
        };
        self.next.state.after = last.to_string();
        self.next.state.done += slice.documents.len() as i64;
        self.send(built, &slice).await
    }

    /// The lease is held from the last copy to the switch, so no write is settled in between.
    pub(super) async fn switch(&mut self, built: &Collection) -> Step {
        let Self { worker, lease, run, .. } = *self;
        let (store, index) = (&worker.store, lease.index.id);
        let behind = self.behind(built).await?;
        self.send(built, &behind).await?;
        if built.schema.embeds() && !behind.documents.is_empty() {
            self.close_the_gap(built).await?;
        }
        let Remainder::Misfits(misfits) = store.remainder(index, built.id).await? else {
            let attempts = behind.documents.values().map(|current| current.attempts).min();
            match attempts {
                Some(0) => {}
                Some(attempts) => self.next.pause = retry::row_backoff(attempts),
                // All that is left waits for vectors.
                None => self.next.pause = PATIENCE,
            }
            return Ok(());
        };

        self.next.state.findings.misfits = misfits;
        let blocked = misfits > 0 && !run.state.force;
        if blocked || run.state.dry_run {
            let message = format!(
                "{misfits} of the documents do not fit the schema: mend them, or force the reindex"
            );
            self.next.error =
                blocked.then(|| WriteError::new(FailureCode::DocumentsDoNotFit, message));
            self.next.effect = Some(Effect::Abandon);
            self.next.state.enter(Stage::Done);
        } else {
            worker.typesense.probe(target(lease, built), self.deadline).await?;
            self.next.effect = Some(Effect::Switch);
            self.next.state.enter(Stage::Report);
        }
        Ok(())
    }

    /// Some of the documents that have to be copied again, and can be.
    pub(super) async fn behind(&self, built: &Collection) -> Step<Batch> {
        let size = self.worker.batch_size(self.lease, &built.schema);
        Ok(self.worker.store.read_revisits(self.lease.index.id, built.id, size).await?)
    }

    /// Whatever does not go through is left as a revisit.
    pub(super) async fn send(&mut self, built: &Collection, batch: &Batch) -> Step {
        let Self { worker, lease, run, deadline, .. } = *self;
        let target = target(lease, built);
        let mut projection = Projection::of_misfits(batch, target.schema);
        if run.state.dry_run {
            for id in batch.documents.keys() {
                projection.verdicts.entry(id).or_insert(Verdict::Projected);
            }
        } else {
            projection = worker.project(lease, target, batch, deadline).await?;
            self.take_out_misfits(built, &mut projection).await;
        }
        for verdict in projection.verdicts.values_mut() {
            let Verdict::Rejected(errors) = verdict else { continue };
            for error in errors {
                error.message.insert_str(0, "in the reindex: ");
            }
        }
        let Projection { verdicts, unknown, .. } = &projection;
        let noted = worker.store.note_copied(lease, built, batch, verdicts, *unknown).await;
        worker.repair_if_lease_lost(lease, batch, noted).await?;
        if projection.any_waits() {
            worker.texts_queued.notify_one();
        }
        let row_limit = worker.row_limit(lease, &projection);
        self.next.release = Release { row_limit, ..Release::default() };
        projection.outage.map_or(Ok(()), |error| Err(error.into()))
    }

    /// An earlier copy may have left an older value there, which a forced switch would bring back.
    async fn take_out_misfits(&self, built: &Collection, projection: &mut Projection<'_>) {
        let verdicts = projection.verdicts.iter();
        let misfits = verdicts.filter(|(_, verdict)| matches!(verdict, Verdict::Rejected(_)));
        let misfits: Vec<_> = misfits.map(|(id, _)| *id).collect();
        for ids in Typesense::split_for_delete(&misfits) {
            let target = target(self.lease, built);
            if let Err(error) = self.worker.typesense.delete(target, ids, self.deadline).await {
                projection.verdicts.retain(|id, _| !ids.contains(id));
                projection.unknown |= matches!(error, Error::Unanswered(_));
                projection.outage = Some(error);
            }
        }
    }
}
