//! One turn at one index: claim its lease, do what it needs most, and release the lease.

use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use penstock_domain::{collection::Health, queue::Action, retry, run::RunState};
use penstock_store::{
    Error as StoreError, Result,
    queue::{FirstChoice, Lease, Release},
    runs::Urgency,
};
use penstock_typesense::Error as TypesenseError;
use penstock_wire::ClusterId;
use tracing::Instrument;

use crate::{
    collections,
    runs::step,
    turn_context::{Turn, TurnEnd, TurnError, TurnResult},
    worker::Worker,
    write,
};

/// How often an index whose collection is lost looks whether its rebuild can go on.
const REBUILD_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How often a deleted index looks whether an alias still needs it.
const ALIAS_POLL_INTERVAL: Duration = Duration::from_secs(10);
/// How often a paused index looks whether it has been resumed, in case it has missed that.
const PAUSE_POLL_INTERVAL: Duration = Duration::from_secs(30);
/// One claim in this many is for chores first, so that they go on however many writes there are.
const CLAIMS_FOR_EACH_CHORE: u64 = 8;

impl Worker {
    /// Takes one turn at the index that is next in line. Returns false if none is due.
    pub async fn turn(&self) -> Result<bool> {
        self.turn_avoiding(&[]).await
    }

    /// The same, passing over the indexes on these clusters.
    pub(crate) async fn turn_avoiding(&self, avoided: &[ClusterId]) -> Result<bool> {
        // Taken before the claim, so that however long this process stalls, it sends nothing
        // once its lease may have expired.
        let deadline = Instant::now() + self.settings.import_timeout;
        let first = match (self.claims.fetch_add(1, Relaxed) + 1) % CLAIMS_FOR_EACH_CHORE {
            0 => FirstChoice::Chores,
            _ => FirstChoice::AwaitedWork,
        };
        let claim = self.store.queue.claim(&self.name, self.settings.lease(), first, avoided);
        let Some(mut lease) = claim.await? else { return Ok(false) };
        let cluster = lease.index.live.cluster.id;
        lease.status.cluster_is_down |= self.reachability.is_down(cluster);
        let builds = matches!(lease.status.next_action(), Action::Step(run) if run.state.building().is_some());
        // A build may be on another cluster, and watches that itself.
        let _watched = (!builds).then(|| self.stalls.watch(cluster, Instant::now()));
        let span = tracing::info_span!("turn", index_id = %lease.index.id);
        match take(Turn { worker: self, lease: &lease, deadline }).instrument(span).await {
            Err(StoreError::LeaseLost) => {
                tracing::warn!(index_id = %lease.index.id, "lost the lease")
            }
            outcome => outcome?,
        }
        Ok(true)
    }
}

/// After an error of the database, the lease is left to expire, as if the worker had died.
async fn take(turn: Turn<'_>) -> Result<()> {
    let mut end = act(turn).await?;
    let stepped_run = matches!(turn.lease.status.next_action(), Action::Step(_));
    if matches!(end, TurnEnd::Served | TurnEnd::NothingSent) && may_need_rebuilding(turn.lease) {
        end = rebuild_if_small(turn, end).await?;
    }

    let mut release = Release { outages: turn.lease.outages, stepped_run, ..Release::default() };
    match end {
        TurnEnd::IndexRemoved => return Ok(()),
        TurnEnd::NothingSent => {}
        TurnEnd::Served => release.outages = 0,
        // Only its cluster is paused, and its build may be on another.
        TurnEnd::Paused
            if !turn.lease.status.paused && turn.lease.status.building_run().is_some() =>
        {
            release.pause = REBUILD_POLL_INTERVAL
        }
        TurnEnd::Paused => release.pause = PAUSE_POLL_INTERVAL,
        TurnEnd::AwaitingRebuild => release.pause = REBUILD_POLL_INTERVAL,
        TurnEnd::KeptForAliases => release.pause = ALIAS_POLL_INTERVAL,
        TurnEnd::Outage(error) => {
            turn.worker.reachability.doubt(turn.live().cluster.id);
            release.outages = release.outages.saturating_add(1);
            tracing::warn!(%error, outages = release.outages, "backing off");
            release.pause = retry::outage_backoff(release.outages);
            release.error = Some(error.to_string());
        }
    }
    turn.store().queue.release(turn.lease, &release).await
}

/// Whether the index was lost or waking at the claim, or the turn's action may have found it lost.
fn may_need_rebuilding(lease: &Lease) -> bool {
    is_out_of_search(lease)
        || matches!(lease.status.next_action(), Action::Step(run) if matches!(run.state, RunState::Audit(_)))
}

/// Whether the index is lost or waking.
fn is_out_of_search(Lease { status, .. }: &Lease) -> bool {
    status.health == Health::Lost
        || status.health == Health::Asleep && status.building_run().is_some()
}

/// Goes on with the turn of a lost or waking index that fits in one batch, until it can be searched again.
/// Its rebuild is a dozen small steps, and after the loss of a cluster thousands of indexes wait between turns.
async fn rebuild_if_small(turn: Turn<'_>, mut end: TurnEnd) -> Result<TurnEnd> {
    while turn.lease.documents <= turn.slice_size() as i64 && turn.has_time_for_a_batch() {
        let lease = turn.store().queue.reread(turn.lease).await?;
        let is_rebuilding =
            matches!(lease.status.next_action(), Action::StartRebuild | Action::Step(_));
        if !is_out_of_search(&lease) || !is_rebuilding {
            break;
        }
        match act(Turn { lease: &lease, ..turn }).await? {
            TurnEnd::NothingSent => {}
            TurnEnd::Served => end = TurnEnd::Served,
            trouble => return Ok(trouble),
        }
    }
    Ok(end)
}

/// Does what the index needs most.
async fn act(turn: Turn<'_>) -> Result<TurnEnd> {
    let mut outcome = perform(turn, turn.lease.status.next_action()).await;
    if let Err(TurnError::Typesense(TypesenseError::NotFound)) = outcome {
        outcome = collections::confirm_loss(turn).await.map(|()| TurnEnd::Served);
    }
    match outcome {
        Ok(end) => Ok(end),
        Err(TurnError::Store(StoreError::RunChanged)) => Ok(TurnEnd::NothingSent),
        Err(TurnError::Store(error)) => Err(error),
        Err(TurnError::Typesense(error) | TurnError::Unreachable(error)) => {
            Ok(TurnEnd::Outage(error))
        }
        Err(TurnError::Paused) => Ok(TurnEnd::Paused),
    }
}

async fn perform(turn: Turn<'_>, action: Action<'_>) -> TurnResult<TurnEnd> {
    match action {
        Action::Write => write::send_writes(turn).await,
        Action::Step(run) => step::take_step(turn, run).await,
        Action::AwaitResume => Ok(TurnEnd::Paused),
        Action::AwaitRebuild => Ok(TurnEnd::AwaitingRebuild),
        Action::StartRebuild => {
            // Whoever searches a lost index or writes to it gives it turns anyway.
            let is_lost = turn.lease.status.health == Health::Lost;
            let urgency = if is_lost { Urgency::Chore } else { Urgency::Awaited };
            turn.store().runs.start_rebuild(&turn.lease.index, urgency).await?;
            Ok(TurnEnd::NothingSent)
        }
        Action::RemoveIndex => remove_index(turn).await,
    }
}

/// Removes a bounded part of a deleted index. PostgreSQL goes first, so that pending receipts get
/// their answer even while Typesense is down.
async fn remove_index(turn: Turn<'_>) -> TurnResult<TurnEnd> {
    let Turn { worker, lease, deadline } = turn;
    if worker.store.maintenance.empty_deleted_index(lease).await? {
        return Ok(TurnEnd::NothingSent);
    }
    let all = worker.store.catalog.collections(lease.index.id).await?;
    for collection in &all {
        turn.reach(collection).await?;
        collections::update_alias(worker, &lease.index, &collection.cluster, deadline).await?;
    }
    if worker.store.catalog.is_kept_for_aliases(lease).await? {
        return Ok(TurnEnd::KeptForAliases);
    }
    for collection in &all {
        turn.typesense(collection).drop_collection(collection.id, deadline).await?;
    }
    worker.store.maintenance.remove_index(lease).await?;
    tracing::info!("removed the index");
    Ok(TurnEnd::IndexRemoved)
}
