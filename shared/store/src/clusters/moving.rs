//! Takes moves from one state to the next.
//!
//! Each index of a move gets a run, which builds it on the target and then stands by, keeping up with its
//! writes. Once all stand by, the move is `switching`, and each run switches at its next turn. So a move
//! that fails or is cancelled has changed nothing, and an organization is on two clusters only briefly.
//!
//! Runs read their move's state at each step, so nothing here needs an index's lease.

use penstock_domain::cluster::MoveState;
use penstock_wire::{ClusterId, IndexId, JobId, MoveId, OrganizationId};

use super::{Clusters, moves};
use crate::{
    catalog::indexes::{IndexRecord, lock_organization},
    db::{result_row, statements},
    error::Result,
    queue::{pause, schedule},
    vectors::waiting::EMBEDDING_ERROR,
};

/// How many indexes are copied to one cluster at once. Each rests half of the time, so the cluster works
/// on about one import.
const COPIES_AT_ONCE: i64 = 2;

/// Whether the move `m` has a target that every process can use. An API process looks at a new address within
/// seconds, and reports if it cannot reach it or lacks its key.
const TARGET_IS_USABLE: &str = "
    NOT EXISTS (SELECT FROM current_cluster_faults WHERE cluster_id = m.target_id)
    AND ((SELECT NOT is_paused AND address_changed_at < clock() - interval '5 seconds'
          FROM clusters WHERE id = m.target_id)
         OR NOT EXISTS (SELECT FROM runs WHERE move_id = m.id))";

result_row! {
    /// What a move's runs need to know of it.
    pub struct MoveStatus {
        pub state: MoveState,
        /// How many of its runs have not ended.
        pub runs: usize,
    }
}

result_row! {
    struct NextCopy { move_id: MoveId, index: IndexRecord }
}

statements! {
    fn read_status(id: MoveId) -> Option<MoveStatus> = "
        SELECT state, (SELECT count(*) FROM runs WHERE move_id = m.id AND ended_at IS NULL) AS runs
        FROM moves m WHERE id = {id}";

    fn list_under_way() -> Vec<MoveId> = "SELECT id FROM moves WHERE ended_at IS NULL ORDER BY created_at, id";

    /// A run that was cancelled has given way to a reindex, and is started again after that. A held audit
    /// means that the source may have the only copy of some documents.
    fn fail_if_blocked(id: MoveId) -> Option<()> = "
        UPDATE moves SET state = 'failed', ended_at = clock(), error = reason
        FROM (SELECT i.slug || ': ' || (r.error::json ->> 'message') || ' (job_' || replace(job_id::text, '-', '') || ')'
              FROM runs r JOIN indexes i ON i.id = r.index_id
              WHERE r.move_id = {id} AND r.error::json ->> 'code' NOT IN ('cancelled', 'index_deleted')
              UNION ALL
              SELECT x.slug || ': its audit is held, and a move would remove the documents that it protects'
              FROM moves m, indexes_in_move(m) x WHERE m.id = {id} AND x.audit_held AND NOT x.has_arrived
              LIMIT 1) blocked (reason)
        WHERE id = {id} AND state = 'copying' RETURNING id";

    /// Returns its organization if every index has arrived or stands by.
    fn find_ready(id: MoveId) -> Option<OrganizationId> = "
        SELECT organization_id FROM moves m WHERE id = {id} AND state = 'copying' AND {TARGET_IS_USABLE}
          AND NOT EXISTS (SELECT FROM indexes_in_move(m)
                          WHERE NOT has_arrived AND progress ->> 'stage' IS DISTINCT FROM 'standby')";

    fn begin_switching(id: MoveId) = "
        WITH switching AS (
            UPDATE moves SET state = 'switching' WHERE id = {id} AND state = 'copying' RETURNING *
        )
        UPDATE organizations o SET cluster_id = target_id FROM switching WHERE o.id = organization_id";

    fn complete_if_arrived(id: MoveId) = "
        UPDATE moves m SET state = 'complete', ended_at = clock()
        WHERE id = {id} AND state = 'switching'
          AND NOT EXISTS (SELECT FROM runs WHERE move_id = m.id AND ended_at IS NULL)
          AND NOT EXISTS (SELECT FROM indexes_in_move(m) WHERE NOT has_arrived)";

    fn list_running(moves: Vec<MoveId>) -> Vec<IndexId> =
        "SELECT index_id FROM runs WHERE move_id = ANY ({moves}) AND ended_at IS NULL";

    /// The new revision keeps a step that has read the move's old state from putting the run off again.
    fn make_due(index: IndexId) = "
        UPDATE runs SET due_at = clock(), revision = revision + 1, attempts = 0
        WHERE index_id = {index} AND move_id IS NOT NULL AND ended_at IS NULL";

    fn list_targets() -> Vec<ClusterId> = "SELECT DISTINCT target_id FROM moves WHERE ended_at IS NULL";

    /// Returns a row if another copy may start. A run takes a place only while it sends in bulk, so one that
    /// waits for its organization or for vectors holds up no other. Nothing starts while the target has a fault,
    /// since no copy could switch, and each would have to be kept up to date.
    pub(crate) fn find_room(target: ClusterId) -> Option<()> = "
        SELECT FROM moves m JOIN runs i ON i.move_id = m.id
        WHERE m.target_id = {target} AND m.ended_at IS NULL AND i.ended_at IS NULL
          AND i.state::json ->> 'stage' IN ('types', 'copy', 'compare', 'sweep')
          AND NOT (SELECT is_paused FROM organizations WHERE id = m.organization_id) AND {EMBEDDING_ERROR} IS NULL
        HAVING count(*) < {COPIES_AT_ONCE}
           AND NOT EXISTS (SELECT FROM current_cluster_faults WHERE cluster_id = {target})";

    fn find_move_of(organization: OrganizationId) -> Option<MoveId> =
        "SELECT id FROM moves WHERE organization_id = {organization} AND ended_at IS NULL";

    fn find_first_run(id: MoveId) -> Option<JobId> =
        "SELECT job_id FROM runs WHERE move_id = {id} AND ended_at IS NULL ORDER BY job_id LIMIT 1";

    /// The oldest move goes first, so that few organizations are under way at a time.
    fn find_next_copy(target: ClusterId) -> Option<NextCopy> = "
        SELECT next.move_id, i.* FROM (
            SELECT (m).id AS move_id, x.index_id
            FROM (SELECT m FROM moves m WHERE target_id = {target} AND ended_at IS NULL
                    AND NOT (SELECT is_paused FROM organizations WHERE id = m.organization_id)
                  ORDER BY created_at, id OFFSET 0) oldest_first,
                 LATERAL (SELECT index_id FROM indexes_in_move(m) i
                          WHERE NOT has_arrived AND NOT is_building AND NOT audit_held
                            AND {EMBEDDING_ERROR} IS NULL LIMIT 1) x
            LIMIT 1
        ) next, LATERAL (SELECT * FROM index_records WHERE index_id = next.index_id OFFSET 0) i";
}

impl Clusters {
    /// `None` if the move has expired, or has gone with its organization or a cluster.
    pub async fn move_status(&self, id: MoveId) -> Result<Option<MoveStatus>> {
        self.db.query(read_status(id)).await
    }

    /// Takes one move as far as it can go, and starts the copies for which there is room.
    pub async fn advance_move(&self, id: MoveId) -> Result<()> {
        self.update_state(id).await?;
        self.start_copies().await
    }

    /// The same for an organization's move, if it has one.
    pub async fn advance_move_of(&self, organization: OrganizationId) -> Result<()> {
        match self.db.query(find_move_of(organization)).await? {
            Some(id) => self.advance_move(id).await,
            None => Ok(()),
        }
    }

    /// The same for a run that is still standing by. That reads all of the organization's indexes, so only
    /// the first of the move's runs does it.
    pub async fn advance_move_from_standby(&self, id: MoveId, run: JobId) -> Result<()> {
        match self.db.query(find_first_run(id)).await? == Some(run) {
            true => self.advance_move(id).await,
            false => Ok(()),
        }
    }

    /// The same for all moves. This catches up with whatever a worker that died has left undone.
    pub async fn advance_moves(&self) -> Result<()> {
        self.db.transact(moves::insert_returns()).await?;
        for id in self.db.query(list_under_way()).await? {
            self.update_state(id).await?;
        }
        self.start_copies().await
    }

    async fn update_state(&self, id: MoveId) -> Result<()> {
        let (failed, ready) = self.db.transact((fail_if_blocked(id), find_ready(id))).await?;
        let mut has_changed = failed.is_some();
        if let Some(organization) = ready {
            // Under this lock no index is created, and none starts to wake.
            let (transaction, ((), ready)) =
                self.db.begin((lock_organization(organization), find_ready(id))).await?;
            has_changed = transaction.commit(ready.map(|_| begin_switching(id))).await?.is_some();
        }
        if has_changed {
            self.hasten_runs(vec![id]).await?;
        }
        self.db.transact(complete_if_arrived(id)).await
    }

    /// Has the runs of these moves take their next steps now, since their state has changed.
    pub(super) async fn hasten_runs(&self, moves: Vec<MoveId>) -> Result<()> {
        for index in self.db.query(list_running(moves)).await? {
            self.db
                .transact(vec![
                    pause::end_backoff(index),
                    make_due(index),
                    schedule::request_turn(index),
                ])
                .await?;
        }
        Ok(())
    }

    pub(super) async fn start_copies(&self) -> Result<()> {
        for target in self.db.query(list_targets()).await? {
            while self.db.transact(find_room(target)).await?.is_some()
                && let Some(next) = self.db.transact(find_next_copy(target)).await?
            {
                self.runs.start_copy(&next.index, next.move_id, target).await?;
            }
        }
        Ok(())
    }
}
