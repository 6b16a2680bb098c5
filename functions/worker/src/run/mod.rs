//! One step of a run: a reindex, an audit, a sync's deletes, or the refresh after a new field.

mod audit;
mod build;
mod pace;
mod setback;
mod verify;

use std::time::{Duration, Instant};

use penstock_store::{Advance, Collection, Effect, Health, Lease, Release, Run, Stage};
use penstock_typesense::Error;
use penstock_wire::DocumentId;

use crate::{
    Worker,
    turn::{Interruption, Step, as_found},
};

/// Between looks at something that the run can only wait for.
const PATIENCE: Duration = Duration::from_secs(1);
/// A reindex whose collections keep failing stops making new ones after this many.
const MAX_RESTARTS: i16 = 3;

struct RunTurn<'a> {
    worker: &'a Worker,
    lease: &'a Lease,
    run: &'a Run,
    deadline: Instant,
    /// What to save when the step is over.
    next: Advance,
}

impl Worker {
    pub(crate) async fn step(&self, lease: &Lease, run: &Run, deadline: Instant) -> Step {
        let release = match run.state.stage {
            Stage::Prune | Stage::Refresh | Stage::Wait => as_found(lease),
            _ => Release { outages: 0, ..as_found(lease) },
        };
        let next = Advance { state: run.state.clone(), release, ..Advance::default() };
        let mut turn = RunTurn { worker: self, lease, run, deadline, next };
        turn.next.state.attempts = 0;
        if let Err(interruption) = turn.take_step().await {
            return turn.set_back(interruption).await;
        }
        if let Err(error) = self.store.advance(lease, run, &turn.next).await {
            return turn.set_back(error.into()).await;
        }
        if turn.next.state.stage != run.state.stage {
            let (stage, findings) = (turn.next.state.stage, turn.next.state.findings);
            tracing::info!(job_id = %run.job, ?stage, ?findings, "a run moved on");
        }
        Ok(())
    }
}

impl RunTurn<'_> {
    async fn take_step(&mut self) -> Step {
        let building = match self.run.collection {
            Some(collection) => self.worker.store.building(collection).await?,
            None => None,
        };
        match building {
            Some(built) => self.build(&built).await,
            None => self.tend().await,
        }
    }

    /// A step of a reindex before its switch.
    async fn build(&mut self, built: &Collection) -> Step {
        match self.try_to_build(built).await {
            // It has vanished, or cannot take a field that was added meanwhile.
            Err(Interruption::Typesense(Error::NotFound | Error::Refused(_)))
                if built.health != Health::New && self.run.state.restarts < MAX_RESTARTS =>
            {
                self.next.state.enter(Stage::Copy);
                self.next.state.restarts += 1;
                self.next.effect = Some(Effect::BuildAnew);
                self.next.pause = PATIENCE;
                Ok(())
            }
            outcome => outcome,
        }
    }

    async fn try_to_build(&mut self, built: &Collection) -> Step {
        if !self.run.state.dry_run {
            self.worker.prepare(self.lease, built, self.deadline).await?;
        }
        match self.run.state.stage {
            Stage::Copy => self.copy(built).await,
            Stage::Compare => self.compare(built).await,
            Stage::Sweep => {
                let slice = self.read_held_slice(built).await?;
                self.sweep(built, slice).await
            }
            _ => self.switch(built).await,
        }
    }

    /// A step that concerns the live collection.
    async fn tend(&mut self) -> Step {
        let Self { worker, lease, run, .. } = *self;
        let (store, index, after) = (&worker.store, &lease.index, &run.state.after);
        let rows = worker.settings.batch_size.into();
        match run.state.stage {
            Stage::Survey | Stage::Compare | Stage::Sweep => self.audit().await?,
            Stage::Report => {
                let ids = store.revisited(index.live.id, after, rows).await?;
                // Last, so that an alias which cannot be moved keeps no document from its failure.
                if ids.is_empty() {
                    worker.assert_alias(index, self.deadline).await?;
                }
                self.walk(ids.into_iter().map(|id| (id, true)).collect(), Effect::Reproject);
            }
            Stage::Refresh => {
                let slice = store.holders_after(index.id, &run.state.fields, after, rows).await?;
                self.next.state.done += slice.len() as i64;
                self.walk(slice, Effect::Reproject);
            }
            Stage::Prune => {
                let slice = store.unsent_after(index.id, run.job, after, rows).await?;
                self.next.state.done += slice.iter().filter(|(_, unsent)| *unsent).count() as i64;
                self.walk(slice, Effect::Prune);
                if self.next.state.stage == Stage::Wait {
                    self.next.effect = Some(Effect::EndSync);
                }
            }
            _ if store.has_pending_writes(run.job).await? => self.next.pause = PATIENCE,
            _ => self.next.state.enter(Stage::Done),
        }
        Ok(())
    }

    /// Moves past a slice, with `effect` on the ids that are marked. An empty slice ends the walk.
    fn walk(&mut self, slice: Vec<(DocumentId, bool)>, effect: fn(Vec<DocumentId>) -> Effect) {
        let Some((last, _)) = slice.last() else { return self.next.state.enter(Stage::Wait) };
        self.next.state.after = last.to_string();
        let marked: Vec<_> =
            slice.into_iter().filter_map(|(id, mark)| mark.then_some(id)).collect();
        self.next.effect = (!marked.is_empty()).then(|| effect(marked));
    }
}
