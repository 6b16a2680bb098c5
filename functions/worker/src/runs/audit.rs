//! The steps of an audit, which compares the live collection with PostgreSQL and repairs it.
//!
//! The survey comes first, so that an audit which is held has changed nothing. Many strays mean that
//! PostgreSQL may be the one that is behind, as after a restore, and Typesense then has the only copy.

use penstock_domain::{
    collection::Health,
    run::{AuditStage, AuditState, audit_removes_too_much},
};
use penstock_store::runs::{Effect, StepResult};
use penstock_typesense::Error as TypesenseError;
use penstock_wire::{FailureCode, JobId, WriteError};

use super::{compare, wait};
use crate::{
    collections::{self, Prepared},
    rules,
    turn_context::{Turn, TurnError, TurnResult},
};

pub(super) async fn step(
    turn: Turn<'_>,
    job: JobId,
    state: &mut AuditState,
) -> TurnResult<StepResult> {
    let live = turn.live();
    if let AuditStage::Wait | AuditStage::Done = state.cursor.stage {
        return wait::for_own_writes(turn, job, &mut state.cursor, AuditStage::Done).await;
    } else if live.health == Health::Asleep {
        // There is nothing to compare, and waking copies everything anew.
        state.cursor.enter_after_passes(AuditStage::Wait);
        return Ok(StepResult::default());
    } else if live.health == Health::Flawed {
        return Ok(StepResult::pause(wait::POLL_INTERVAL));
    } else if state.audited.replace(live.id) != Some(live.id) {
        // A reindex has switched meanwhile, so what was counted is of another collection.
        return Ok(survey_again(state));
    }
    let step = async {
        if let Prepared::NeedsRebuild(_) = collections::prepare_live(turn).await? {
            return Ok(StepResult::default());
        }
        match state.cursor.stage {
            AuditStage::Survey => survey(turn, job, state).await,
            AuditStage::Rules => repair_rules(turn, state).await,
            AuditStage::Compare => compare(turn, state).await,
            _ => sweep(turn, state).await,
        }
    };
    match step.await {
        Err(TurnError::Typesense(TypesenseError::NotFound)) => {
            collections::confirm_loss(turn).await?;
            state.findings.rebuilt = true;
            Ok(survey_again(state))
        }
        outcome => outcome,
    }
}

/// Counts the strays in one slice. After the last, it decides whether the audit goes ahead.
async fn survey(turn: Turn<'_>, job: JobId, state: &mut AuditState) -> TurnResult<StepResult> {
    let slice = compare::find_strays(turn, turn.live(), &mut state.cursor).await?;
    state.surveyed_strays += slice.strays.len() as u64 + slice.foreign_ids;
    if !slice.is_last {
        return Ok(StepResult::default());
    }
    state.surveyed_strays += slice.without_slot;
    let (strays, held) = (state.surveyed_strays, slice.collection_size);
    if state.force || !audit_removes_too_much(strays, held) {
        state.cursor.start_pass(AuditStage::Rules);
        return Ok(Effect::SurveyEnded { held: false }.into());
    }
    tracing::error!(job_id = %job, strays, held, "an audit is held");
    let message = format!(
        "it would remove {strays} of the {held} documents in Typesense, which is over a fifth: \
         find out why PostgreSQL lacks them, and then send them again or force the audit"
    );
    state.findings.stray = strays as i64;
    state.cursor.enter_after_passes(AuditStage::Done);
    let error = Some(WriteError::new(FailureCode::AuditHeld, message));
    Ok(StepResult { error, ..Effect::SurveyEnded { held: true }.into() })
}

/// Compares the rules in one step, and sends those that differ in the steps that follow.
async fn repair_rules(turn: Turn<'_>, state: &mut AuditState) -> TurnResult<StepResult> {
    if !state.cursor.at_end {
        state.findings.rules += rules::repair(turn).await? as i64;
        state.cursor.at_end = true;
    }
    if rules::apply_changes(turn, turn.live()).await? {
        state.cursor.start_pass(AuditStage::Compare);
    }
    Ok(StepResult::default())
}

async fn compare(turn: Turn<'_>, state: &mut AuditState) -> TurnResult<StepResult> {
    let differences =
        compare::find_differences(turn, turn.live(), &mut state.cursor, &mut state.findings);
    let Some(ids) = differences.await? else {
        state.cursor.start_pass(AuditStage::Sweep);
        return Ok(StepResult::default());
    };
    Ok(StepResult::for_each(ids, Effect::Resend))
}

/// Removes the strays in one slice, but never more in all than the survey has counted.
async fn sweep(turn: Turn<'_>, state: &mut AuditState) -> TurnResult<StepResult> {
    collections::update_alias(turn.worker, &turn.lease.index, &turn.live().cluster, turn.deadline)
        .await?;
    if state.surveyed_strays == 0 {
        state.cursor.enter_after_passes(AuditStage::Wait);
        return Ok(StepResult::default());
    }
    let slice = compare::find_strays(turn, turn.live(), &mut state.cursor).await?;
    let Some(left) = state.surveyed_strays.checked_sub(slice.strays.len() as u64) else {
        return Ok(survey_again(state));
    };
    // A delete goes by id, so only a rebuild can remove a document that has no id or slot of ours.
    if let unreachable @ 1.. = slice.foreign_ids + slice.without_slot {
        turn.store().catalog.mark_live_collection(turn.lease, Health::Flawed).await?;
        state.findings.stray += unreachable as i64;
        state.findings.rebuilt = true;
        return Ok(survey_again(state));
    }
    state.surveyed_strays = left;
    state.findings.stray += slice.strays.len() as i64;
    if slice.is_last {
        state.cursor.enter_after_passes(AuditStage::Wait);
    }
    // Sending the stored state of a stray deletes it.
    Ok(StepResult::for_each(slice.strays, Effect::Resend))
}

fn survey_again(state: &mut AuditState) -> StepResult {
    state.surveyed_strays = 0;
    state.cursor.start_pass(AuditStage::Survey);
    StepResult::default()
}
