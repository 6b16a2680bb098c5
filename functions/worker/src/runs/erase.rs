//! The steps of an erasure that call Typesense, or wait. The store takes the others.
//!
//! An erasure never gives up, since its ids would stay barred and half erased. So no failure of Typesense
//! costs it an attempt.

use std::time::Duration;

use penstock_domain::{
    collection::{Collection, Health},
    run::{EraseStage, EraseState},
};
use penstock_store::{
    erasure::Retired,
    runs::{Effect, StepResult},
};
use penstock_typesense::{Error as TypesenseError, Typesense};
use penstock_wire::JobId;

use super::wait;
use crate::{
    collections, rules,
    turn_context::{Turn, TurnError, TurnResult},
};

/// How long it leaves its index to its writes after a call has failed that those may not need.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// The repairs of a late import take about 13 minutes.
const LATE_IMPORT_POLL_INTERVAL: Duration = Duration::from_secs(5);

pub(super) async fn step(
    turn: Turn<'_>,
    job: JobId,
    state: &mut EraseState,
) -> TurnResult<StepResult> {
    let (erasure, index) = (&turn.store().erasure, turn.lease.index.id);
    match state.cursor.stage {
        EraseStage::Delete => {
            let in_use = erasure.collections_in_use(index).await?;
            let Some(next) = state.collections.first() else {
                state.cursor.enter_after_passes(EraseStage::History);
                return Ok(StepResult::default());
            };
            match in_use.iter().find(|collection| collection.id == *next) {
                Some(collection) => {
                    return despite_failure(
                        turn,
                        collection,
                        delete_some(turn, collection, job, state).await,
                    );
                }
                // It has been retired, and will be dropped whole.
                None => state.leave_collection(),
            }
        }
        EraseStage::Rules => {
            let in_use = erasure.collections_in_use(index).await?;
            // Any other collection has no rules yet, or is about to be replaced.
            let has_rules = |it: &&Collection| matches!(it.health, Health::Ready | Health::Flawed);
            for collection in in_use.iter().filter(has_rules).filter(|_| state.erased.curations > 0)
            {
                match apply_rules(turn, collection).await {
                    Ok(true) => {}
                    unfinished => return despite_failure(turn, collection, unfinished.map(drop)),
                }
            }
            state.cursor.stage = EraseStage::Retired;
        }
        EraseStage::Retired => match erasure.hasten_retired(index).await?.first() {
            None => state.cursor.stage = EraseStage::LateImports,
            Some(Retired { can_be_dropped: false, .. }) => {
                return Ok(StepResult::pause(wait::POLL_INTERVAL));
            }
            Some(Retired { collection, .. }) => {
                return despite_failure(turn, collection, drop_retired(turn, collection).await);
            }
        },
        EraseStage::LateImports if erasure.awaits_late_import(index, job).await? => {
            return Ok(StepResult::pause(LATE_IMPORT_POLL_INTERVAL));
        }
        EraseStage::LateImports => state.cursor.stage = EraseStage::Jobs,
        _ => return Ok(Effect::EraseTraces.into()),
    }
    Ok(StepResult::default())
}

/// Deletes the next of the documents from a collection, for as long as the turn has time.
async fn delete_some(
    turn: Turn<'_>,
    collection: &Collection,
    job: JobId,
    state: &mut EraseState,
) -> TurnResult {
    turn.reach(collection).await?;
    let listed = turn.store().erasure.ids_after(job, state.ids_deleted).await?;
    let (ids, mut deleted) = (Vec::from_iter(listed.iter().map(|it| &it.document_id)), 0);
    for group in Typesense::split_for_delete(&ids) {
        if deleted > 0 && !turn.has_time_for_a_batch() {
            return Ok(());
        }
        match turn.typesense(collection).delete(turn.target(collection), group, turn.deadline).await
        {
            Err(TypesenseError::NotFound) => {
                return collections::confirm_absence(turn, collection)
                    .await
                    .map(|()| state.leave_collection());
            }
            outcome => outcome?,
        }
        deleted += group.len();
        state.ids_deleted = listed[deleted - 1].position;
    }
    state.leave_collection();
    Ok(())
}

/// Returns true once the collection has every change to the rules, or does not exist.
async fn apply_rules(turn: Turn<'_>, collection: &Collection) -> TurnResult<bool> {
    turn.reach(collection).await?;
    match rules::apply_changes(turn, collection).await {
        Err(TurnError::Typesense(TypesenseError::NotFound)) => {
            collections::confirm_absence(turn, collection).await.map(|()| true)
        }
        outcome => outcome,
    }
}

async fn drop_retired(turn: Turn<'_>, collection: &Collection) -> TurnResult {
    turn.reach(collection).await?;
    collections::drop_retired(
        turn.worker,
        &turn.lease.index,
        &collection.cluster,
        collection.id,
        turn.deadline,
    )
    .await
}

/// Turns the outcome of a call into that of the step. A failure at the live collection's cluster is an
/// outage of the whole index. After one elsewhere, only the erasure pauses.
fn despite_failure(
    turn: Turn<'_>,
    collection: &Collection,
    outcome: TurnResult,
) -> TurnResult<StepResult> {
    let is_own_cluster = collection.cluster.id == turn.live().cluster.id;
    match outcome {
        Ok(()) => Ok(StepResult::default()),
        Err(TurnError::Typesense(error)) if is_own_cluster => Err(TurnError::Unreachable(error)),
        Err(error) if is_own_cluster || matches!(error, TurnError::Store(_)) => Err(error),
        Err(error) => {
            tracing::warn!(%error, "an erasure has to wait for another cluster");
            turn.worker.reachability.doubt(collection.cluster.id);
            Ok(StepResult::pause(PAUSE_AFTER_FAILURE))
        }
    }
}
