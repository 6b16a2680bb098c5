//! Leases. Only the worker that holds an index's lease sends anything to its collections.

use std::time::Duration;

use chrono::{DateTime, Utc};
use penstock_domain::{
    queue::{Batch, IndexStatus},
    retry::REPAIR_PAUSES,
    run::Run,
};
use penstock_wire::{ClusterId, DocumentId, IndexId};
use uuid::Uuid;

use super::Queue;
use crate::{
    catalog::indexes::IndexRecord,
    db::{Statement, decode_fields, result_row, statements},
    error::{Error, Result},
};

/// The sole right to write one index to Typesense, until it is released or expires.
#[derive(Debug)]
pub struct Lease {
    pub index: IndexRecord,
    pub status: IndexStatus,
    /// How many turns in a row Typesense has not served.
    pub outages: i32,
    /// How many documents it had at the claim.
    pub documents: i64,
    /// How many writes were pending then.
    pub backlog: i64,
    /// The clusters that the operator has paused, to which nothing may be sent.
    pub paused_clusters: Vec<ClusterId>,
    token: Uuid,
}

/// How a turn leaves its index.
#[derive(Debug, Default)]
pub struct Release {
    /// How long no worker may claim the index.
    pub pause: Duration,
    pub outages: i32,
    /// What the latest outage was. Users see it until the outages end.
    pub error: Option<String>,
    pub stepped_run: bool,
}

result_row! {
    struct LeaseRow {
        index: IndexRecord,
        now: DateTime<Utc>,
        deleted: bool,
        outages: i32,
        documents: i64,
        backlog: i64,
        writes_due: bool,
        run_had_last_turn: bool,
        paused: bool,
        paused_clusters: Vec<ClusterId>,
        run: Option<Run>,
    }
}

decode_fields!(Run { job: job_id, state, due_at, attempts, revision });

/// Which work a claim looks for first. It takes the other kind if there is none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FirstChoice {
    AwaitedWork,
    Chores,
}

/// The columns of a [`LeaseRow`], from those of `read_leased_index`.
const LEASE: &str = "
    (index).*, (index).deleted_at IS NOT NULL AS deleted, clock() AS now,
    outages, documents, backlog, writes_due, run_had_last_turn, paused, paused_clusters,
    (run).job_id, (run).state, (run).due_at, (run).attempts, (run).revision";

statements! {
    fn claim_next(
        worker: &str, token: Uuid, duration: Duration, repair_pause: Duration, chores_first: bool,
        avoided: Vec<&ClusterId>,
    ) -> Vec<LeaseRow> = "
        SELECT {LEASE}
        FROM claim_next_index({worker}, {token}, {duration}, {repair_pause}, {chores_first}, {avoided})
             AS claimed, read_leased_index(claimed)";

    fn read(index: IndexId) -> Vec<LeaseRow> = "SELECT {LEASE} FROM read_leased_index({index})";

    fn lock_own(index: IndexId, token: Uuid) = "SELECT lock_own_lease({index}, {token})";

    /// Waits until the lease's holder, whoever it is, is not settling anything, and keeps it so.
    pub(crate) fn lock(index: IndexId) = "SELECT FROM leases WHERE index_id = {index} FOR UPDATE";

    /// Replaces the ids in flight, or only those of one half.
    fn set_in_flight(index: IndexId, token: Uuid, half: Option<i32>, ids: Vec<&DocumentId>) -> Option<()> = "
        UPDATE leases
        SET in_flight = ARRAY(SELECT id FROM unnest(in_flight) id WHERE hashtext(id) & 1 <> {half}) || {ids}
        WHERE index_id = {index} AND token = {token} RETURNING index_id";

    fn release(
        index: IndexId, token: Uuid, pause: Duration, outages: i32, error: Option<&str>,
        stepped_run: bool, repair_pause: Duration,
    ) = "SELECT release_lease({index}, {token}, {pause}, {outages}, {error}, {stepped_run}, {repair_pause})";

    /// Keeps a worker in mid-turn from settling, and ends any backoff. A lease that is held still has
    /// to expire, so no other worker starts before that one has stopped.
    pub(crate) fn revoke(index: IndexId) = "
        UPDATE leases SET token = CASE WHEN token IS NOT NULL THEN gen_random_uuid() END,
                          available_at = CASE WHEN token IS NULL THEN clock() ELSE available_at END
        WHERE index_id = {index}";
}

impl Lease {
    fn from_rows(mut rows: Vec<LeaseRow>, token: Uuid) -> Option<Self> {
        let runs = rows.iter_mut().filter_map(|row| row.run.take()).collect();
        let row = rows.pop()?;
        let LeaseRow {
            now,
            deleted,
            outages,
            documents,
            backlog,
            writes_due,
            run_had_last_turn,
            paused,
            paused_clusters,
            ..
        } = row;
        let health = row.index.live.health;
        let cluster_is_down = paused_clusters.contains(&row.index.live.cluster.id);
        let status = IndexStatus {
            now,
            deleted,
            paused,
            cluster_is_down,
            health,
            writes_due,
            run_had_last_turn,
            runs,
        };
        Some(Self { index: row.index, status, outages, documents, backlog, paused_clusters, token })
    }

    /// Locks the lease, or aborts the transaction with [`Error::LeaseLost`].
    pub(crate) fn lock_or_abort(&self) -> Statement {
        lock_own(self.index.id, self.token)
    }

    /// Records that nothing of this batch is in flight any more.
    pub(super) fn clear_in_flight(&self, batch: &Batch) -> Statement<Option<()>> {
        set_in_flight(self.index.id, self.token, batch.half.map(|half| half as i32), Vec::new())
    }
}

impl Queue {
    /// Leases the index whose turn it is, if any is due on a cluster that is not `avoided`. `worker` is
    /// only a label for operators.
    pub async fn claim(
        &self,
        worker: &str,
        duration: Duration,
        first: FirstChoice,
        avoided: &[ClusterId],
    ) -> Result<Option<Lease>> {
        let (token, chores_first) = (Uuid::now_v7(), first == FirstChoice::Chores);
        let claim = claim_next(
            worker,
            token,
            duration,
            REPAIR_PAUSES[0],
            chores_first,
            avoided.iter().collect(),
        );
        Ok(Lease::from_rows(self.db.query(claim).await?, token))
    }

    /// The same lease, with its index as it is now. This does not extend it.
    pub async fn reread(&self, lease: &Lease) -> Result<Lease> {
        let rows = self.db.query(read(lease.index.id)).await?;
        Lease::from_rows(rows, lease.token).ok_or(Error::LeaseLost)
    }

    /// Records the ids that are about to be sent. This has to succeed first, so that a worker that
    /// takes the lease over knows what to repair.
    pub async fn record_in_flight(
        &self,
        lease: &Lease,
        batch: &Batch,
        ids: Vec<&DocumentId>,
    ) -> Result<()> {
        let half = batch.half.map(|half| half as i32);
        self.db
            .query(set_in_flight(lease.index.id, lease.token, half, ids))
            .await?
            .ok_or(Error::LeaseLost)
    }

    /// Gives a lease back, and schedules the index's next turn.
    pub async fn release(&self, lease: &Lease, left: &Release) -> Result<()> {
        let Release { pause, outages, stepped_run, .. } = *left;
        let (index, error) = (lease.index.id, left.error.as_deref());
        let release =
            release(index, lease.token, pause, outages, error, stepped_run, REPAIR_PAUSES[0]);
        self.db.transact(release).await
    }
}
