//! An audit of the live collection: it surveys, compares, and sweeps if the survey found strays.
//!
//! The survey comes first so that an audit which is held has changed nothing. Many strays mean that
//! PostgreSQL may be the one that is behind, as after a restore, and Typesense then has the only copy.

use penstock_store::{Collection, Effect, Health, Stage};
use penstock_typesense::Error;
use penstock_wire::{FailureCode, WriteError};

use super::{PATIENCE, RunTurn};
use crate::turn::{Interruption, Step};

impl RunTurn<'_> {
    pub(super) async fn audit(&mut self) -> Step {
        let Self { worker, lease, run, deadline, .. } = *self;
        let live = &lease.index.live;
        if live.health == Health::Flawed {
            self.next.pause = PATIENCE;
            return Ok(());
        }
        if run.state.audited != Some(live.id) {
            // A reindex has switched meanwhile, so what was counted is of another collection.
            self.next.state.audited = Some(live.id);
            self.survey_again();
            return Ok(());
        }
        let step = async {
            worker.prepare_live(lease, deadline).await?;
            match run.state.stage {
                Stage::Survey => self.survey(live).await,
                Stage::Sweep => self.sweep_live(live).await,
                _ => self.compare(live).await,
            }
        };
        match step.await {
            Err(Interruption::Typesense(Error::NotFound)) => {
                worker.confirm_loss(lease, deadline).await?;
                self.start_over_after_rebuild();
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Counts the strays in one slice. After the last, it decides whether the audit goes ahead.
    async fn survey(&mut self, live: &Collection) -> Step {
        let slice = self.read_held_slice(live).await?;
        let state = &mut self.next.state;
        state.surveyed_strays += slice.strays.len() as u64 + slice.foreign_ids;
        if !slice.is_last {
            return Ok(());
        }
        state.surveyed_strays += slice.in_no_slot;
        let (strays, held) = (state.surveyed_strays, slice.collection_size);
        if state.force || !removes_too_much(strays, held) {
            state.enter(Stage::Compare);
            self.next.effect = Some(Effect::ClearAudit);
            return Ok(());
        }
        tracing::error!(job_id = %self.run.job, strays, held, "an audit is held");
        let message = format!(
            "it would remove {strays} of the {held} documents in Typesense, which is over a fifth: \
             find out why PostgreSQL lacks them, and then send them again or force the audit"
        );
        state.findings.stray = strays as i64;
        state.enter(Stage::Done);
        self.next.error = Some(WriteError::new(FailureCode::AuditHeld, message));
        self.next.effect = Some(Effect::HoldAudit);
        Ok(())
    }

    /// Removes no more strays than the survey has counted.
    async fn sweep_live(&mut self, live: &Collection) -> Step {
        self.worker.assert_alias(&self.lease.index, self.deadline).await?;
        if self.run.state.surveyed_strays == 0 {
            self.next.state.enter(Stage::Wait);
            return Ok(());
        }
        let slice = self.read_held_slice(live).await?;
        let Some(left) = self.run.state.surveyed_strays.checked_sub(slice.strays.len() as u64)
        else {
            self.survey_again();
            return Ok(());
        };
        self.next.state.surveyed_strays = left;
        self.sweep(live, slice).await
    }

    pub(super) fn start_over_after_rebuild(&mut self) {
        self.next.state.findings.rebuilt = true;
        self.survey_again();
    }

    fn survey_again(&mut self) {
        self.next.state.surveyed_strays = 0;
        self.next.state.enter(Stage::Survey);
    }
}

/// Over a fifth. A single stray is ordinary drift, however small the index.
fn removes_too_much(strays: u64, held: u64) -> bool {
    strays > 1 && strays * 5 > held
}
