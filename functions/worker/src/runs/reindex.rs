//! The steps of a reindex, which builds a new collection and then makes it the live one. Waking an index
//! and moving one are reindexes too.

use std::time::Instant;

use penstock_domain::{
    collection::{Collection, Health},
    run::{Purpose, ReindexStage, ReindexState},
    schema::Schema,
};
use penstock_store::runs::{BuildProgress, Effect, StepResult};
use penstock_typesense::Error as TypesenseError;
use penstock_wire::{ClusterId, CollectionId, FailureCode, JobId, WriteError, limits};

use super::{compare, moving::Clearance, vector_pacing, wait};
use crate::{
    collections::{self, Prepared},
    rules,
    send::{self, Destination},
    turn_context::{Turn, TurnError, TurnResult},
};

/// A reindex whose collections keep failing makes no more new ones than this.
const MOST_RESTARTS: i16 = 3;

pub(super) async fn step(
    turn: Turn<'_>,
    job: JobId,
    state: &mut ReindexState,
) -> TurnResult<StepResult> {
    match state.cursor.stage {
        ReindexStage::Report => return report(turn, state).await,
        ReindexStage::Wait | ReindexStage::Done => {
            return wait::for_own_writes(turn, job, &mut state.cursor, ReindexStage::Done).await;
        }
        _ => {}
    }
    let collection = turn.store().catalog.collection(state.collection).await?;
    let (here, started) = (collection.cluster.id, Instant::now());
    let _watched = turn.worker.stalls.watch(here, started);
    let clearance = Clearance::of(turn, state, here).await?;
    if let Clearance::Withdrawn(reason) = clearance {
        state.cursor.stage = ReindexStage::Done;
        let error = WriteError::new(FailureCode::Cancelled, reason);
        return Ok(StepResult { error: Some(error), ..Effect::Abandon(collection.id).into() });
    }
    match build(turn, &collection, state, clearance).await {
        Ok(result) => {
            let rest = clearance.rest_after(turn, state.cursor.stage, started.elapsed());
            Ok(StepResult { pause: result.pause.max(rest), is_rest: rest > result.pause, ..result })
        }
        Err(TurnError::Typesense(TypesenseError::NotFound | TypesenseError::BadRequest(_)))
            if collection.health != Health::New && state.restarts < MOST_RESTARTS =>
        {
            state.restarts += 1;
            Ok(StepResult { pause: wait::POLL_INTERVAL, ..start_over(&collection, here, state) })
        }
        // Its organization may be moving away from that cluster, and would wait for this build for ever.
        Err(error @ (TurnError::Unreachable(_) | TurnError::Paused))
            if !matches!(state.purpose, Purpose::Move(_)) =>
        {
            match turn.store().runs.cluster_for_build(turn.lease.index.id).await? {
                elsewhere if elsewhere != here => Ok(start_over(&collection, elsewhere, state)),
                _ => Err(error),
            }
        }
        Err(error) => Err(error),
    }
}

/// Gives up a collection that cannot be built further, for an empty one on this cluster.
fn start_over(collection: &Collection, cluster: ClusterId, state: &mut ReindexState) -> StepResult {
    state.cursor.start_pass(ReindexStage::first(&collection.schema));
    state.collection = CollectionId::generate();
    Effect::StartOver { retired: collection.id, replacement: state.collection, cluster }.into()
}

/// A step before the switch.
async fn build(
    turn: Turn<'_>,
    collection: &Collection,
    state: &mut ReindexState,
    clearance: Clearance,
) -> TurnResult<StepResult> {
    if state.cursor.stage == ReindexStage::Types {
        return find_types(turn, collection, state).await;
    }
    // This is no setback, and ends: each time, the schema has gained a field or widened one.
    if !state.dry_run
        && let Prepared::NeedsRebuild(reason) = collections::prepare(turn, collection).await?
    {
        tracing::info!(reason, "the schema has changed during a reindex, which starts over");
        return Ok(start_over(collection, collection.cluster.id, state));
    }
    let ReindexState { cursor, findings, .. } = state;
    let to_send = match cursor.stage {
        ReindexStage::Copy => return copy(turn, collection, state, clearance).await,
        ReindexStage::Compare => {
            let differences = compare::find_differences(turn, collection, cursor, findings).await?;
            if differences.is_none() {
                cursor.start_pass(ReindexStage::Sweep);
            }
            differences.unwrap_or_default()
        }
        ReindexStage::Sweep => {
            let slice = compare::find_strays(turn, collection, cursor).await?;
            findings.stray += slice.strays.len() as i64;
            if slice.is_last {
                cursor.enter_after_passes(ReindexStage::Switch);
            }
            slice.strays
        }
        _ => return switch(turn, collection, state, clearance).await,
    };
    Ok(StepResult::for_each(to_send, Effect::CatchUp))
}

/// Finds the types in the next slice of documents, so that the collection is made with them all.
///
/// Only those that are searchable now count here. So where two documents disagree on a type, the one
/// that the live collection holds decides. The copy finds what the others bring.
async fn find_types(
    turn: Turn<'_>,
    collection: &Collection,
    state: &mut ReindexState,
) -> TurnResult<StepResult> {
    let (store, size) = (turn.store(), turn.batch_size(collection));
    let slice = store
        .runs
        .searchable_after(turn.lease.index.id, turn.live().id, &state.cursor.after, size)
        .await?;
    let (mut schema, mut changes, mut bytes) = (collection.schema.clone(), Vec::new(), 0);
    for document in slice.iter().filter_map(|document| document.content.as_ref()) {
        bytes += document.body.len();
        if let Ok(parsed) = document.check(&schema) {
            schema.take_in(&parsed.changes);
            changes.extend(parsed.changes);
        }
    }
    // An index from before the limit on found fields may be past it, and has to go on taking writes.
    if schema.is_full() && turn.live().schema.is_typed_by_typesense() {
        let warning = format!(
            "its objects have over {} keys, so Typesense chooses their types, which a rebuild may \
             change; declare such an object with index: false, in a reindex",
            limits::FOUND_FIELDS
        );
        store.catalog.add_warnings(collection.id, &[warning]).await?;
        store
            .catalog
            .change_schema(turn.lease, collection.id, Schema::leave_types_to_typesense)
            .await?;
        state.cursor.start_pass(ReindexStage::Copy);
        return Ok(StepResult::default());
    }
    if !changes.is_empty() {
        store.catalog.change_schema(turn.lease, collection.id, |it| it.take_in(&changes)).await?;
    }
    let is_full = slice.len() >= size.tasks || bytes >= size.bytes;
    state.cursor.advance(slice.last().filter(|_| is_full).map(|last| &last.id), slice.len());
    if state.cursor.at_end {
        state.cursor.start_pass(ReindexStage::Copy);
    }
    Ok(StepResult::default())
}

/// Sends the next slice of stored documents. Those that do not go through become catch-up repairs.
async fn copy(
    turn: Turn<'_>,
    collection: &Collection,
    state: &mut ReindexState,
    clearance: Clearance,
) -> TurnResult<StepResult> {
    if collection.schema.embeds()
        && let Some(instead) =
            vector_pacing::keep_pace(turn, collection, destination(state)).await?
    {
        return Ok(instead);
    }
    if state.cursor.at_end {
        match state.dry_run {
            true => state.cursor.enter_after_passes(ReindexStage::Switch),
            false => state.cursor.start_pass(ReindexStage::Compare),
        }
        return Ok(StepResult::default());
    }
    let (queue, mut size) = (&turn.store().queue, turn.batch_size(collection));
    size.tasks = size.tasks.min(clearance.batch_size());
    let batch =
        queue.read_batch_to_copy(turn.lease, collection.id, &state.cursor.after, size).await?;
    let next_after = batch.documents.keys().last().filter(|_| batch.is_full(size));
    state.cursor.advance(next_after, batch.documents.len());
    if !batch.tasks.is_empty() {
        send::send_batch(turn, collection, &batch, destination(state)).await?;
    }
    Ok(StepResult::default())
}

/// Sends a batch of catch-up repairs, and switches if none is left.
///
/// The lease is held from that batch until the switch is saved, so no write is settled in between.
async fn switch(
    turn: Turn<'_>,
    collection: &Collection,
    state: &mut ReindexState,
    clearance: Clearance,
) -> TurnResult<StepResult> {
    let size = turn.batch_size(collection);
    let batch = turn.store().queue.read_batch(turn.lease, collection.id, None, size).await?;
    if !batch.tasks.is_empty() {
        let sent = send::send_batch(turn, collection, &batch, destination(state)).await?;
        if collection.schema.embeds() && sent.whole && collection.batch_limit.is_none() {
            vector_pacing::wait_for_last_vectors(turn, collection, destination(state)).await?;
        }
    }
    let rejected = match turn.store().runs.build_progress(collection.id).await? {
        BuildProgress::Behind(None)
            if vector_pacing::goes_on_without(turn, collection, destination(state)).await? =>
        {
            turn.store().runs.count_rejected(collection.id).await?
        }
        BuildProgress::Behind(due_in) => {
            return Ok(StepResult::pause(due_in.unwrap_or(wait::POLL_INTERVAL)));
        }
        BuildProgress::CaughtUp { rejected } => rejected,
    };

    state.findings.misfits = rejected;
    let is_blocked = rejected > 0 && !state.force;
    if is_blocked || state.dry_run {
        state.cursor.enter_after_passes(ReindexStage::Done);
        let message = match state.purpose {
            Purpose::Move(_) => {
                format!("the other cluster has rejected {rejected} of the documents")
            }
            _ => format!(
                "{rejected} of the documents do not fit the schema: mend them, or force the reindex"
            ),
        };
        let error = is_blocked.then(|| WriteError::new(FailureCode::DocumentsDoNotFit, message));
        return Ok(StepResult { error, ..Effect::Abandon(collection.id).into() });
    }
    rules::adopt_from_live(turn).await?;
    if !rules::apply_changes(turn, collection).await? {
        return Ok(StepResult::default());
    }
    // The collection may have vanished since it was last written to.
    turn.probe(collection).await?;
    if let Clearance::Paced { standby_pause } = clearance {
        state.cursor.enter_after_passes(ReindexStage::Standby);
        let is_quiet = batch.tasks.is_empty();
        return Ok(StepResult::pause(if is_quiet {
            standby_pause
        } else {
            standby_pause.min(wait::POLL_INTERVAL)
        }));
    }
    state.cursor.enter_after_passes(ReindexStage::Report);
    Ok(Effect::Switch(collection.id).into())
}

/// Sends a slice of the documents that the new collection has rejected through the outbox, which
/// gives each a failed receipt under the reindex's job and lists it as a failure.
async fn report(turn: Turn<'_>, state: &mut ReindexState) -> TurnResult<StepResult> {
    let (runs, cursor) = (&turn.store().runs, &mut state.cursor);
    if cursor.at_end {
        // This comes last, so that an alias which cannot be moved keeps no document from its failure.
        turn.reach(turn.live()).await?;
        collections::update_alias(
            turn.worker,
            &turn.lease.index,
            &turn.live().cluster,
            turn.deadline,
        )
        .await?;
        cursor.enter_after_passes(ReindexStage::Wait);
        return Ok(StepResult::default());
    }
    let slice =
        runs.select_unlisted_rejections(turn.live().id, &cursor.after, turn.slice_size()).await?;
    cursor.advance(slice.next_after.as_ref(), 0);
    Ok(StepResult::for_each(slice.selected, Effect::Resend))
}

fn destination(state: &ReindexState) -> Destination {
    match state.purpose {
        _ if state.dry_run => Destination::DryRun,
        Purpose::Wake => Destination::Waking,
        Purpose::Reindex | Purpose::Move(_) => Destination::Building,
    }
}
