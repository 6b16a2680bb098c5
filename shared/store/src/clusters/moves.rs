//! Starts, cancels and lists moves. `moving.rs` takes them from one state to the next.

use chrono::{DateTime, Utc};
use penstock_domain::{cluster::MoveState, plural::count};
use penstock_wire::{ClusterId, MoveId, OrganizationId, Slug};
use serde::Serialize;

use super::{Clusters, placement, removal};
use crate::{
    db::{One, result_row, statements},
    error::{Error, Result},
    vectors::waiting::EMBEDDING_ERROR,
};

result_row! {
    /// The move of one organization, as the operator sees it.
    #[derive(Debug, Serialize)]
    #[serde(rename_all = "camelCase")]
    pub struct Move {
        pub id: MoveId,
        pub organization_id: OrganizationId,
        pub organization_name: String,
        pub from: Slug,
        pub to: Slug,
        pub state: MoveState,
        /// About how many documents there are to copy, and how many have been. Zero once it has ended.
        pub documents: i64,
        pub documents_copied: i64,
        /// What holds it up, if anything does but the moves ahead of it.
        pub waiting_for: Option<String>,
        pub error: Option<String>,
        pub created_at: DateTime<Utc>,
        pub ended_at: Option<DateTime<Utc>>,
    }
}

result_row! {
    struct UnderWay { id: MoveId, target_id: ClusterId }
}

/// Whether the organization `o` has an index awake on the cluster `c`.
const HAS_INDEX_THERE: &str = "EXISTS (
    SELECT FROM index_records WHERE organization_id = o.id AND deleted_at IS NULL
      AND cluster_id = c.id AND health <> 'asleep')";

statements! {
    fn insert(organization: OrganizationId, target: ClusterId) = "
        INSERT INTO moves (id, organization_id, source_id, target_id)
        SELECT gen_random_uuid(), id, cluster_id, {target} FROM organizations
        WHERE id = {organization} AND deleted_at IS NULL ON CONFLICT DO NOTHING";

    fn find_under_way(organization: OrganizationId) -> Option<UnderWay> =
        "SELECT id, target_id FROM moves WHERE organization_id = {organization} AND ended_at IS NULL";

    fn count_incoming(cluster: ClusterId) -> One<i64> =
        "SELECT count(*) FROM moves WHERE target_id = {cluster} AND ended_at IS NULL";

    fn set_draining(source: ClusterId, target: Option<ClusterId>) =
        "UPDATE clusters SET draining_to = {target} WHERE id = {source}";

    /// An organization that belongs elsewhere, and has only some index here, is gathered where it belongs.
    fn insert_for_drain(source: ClusterId, target: ClusterId) = "
        INSERT INTO moves (id, organization_id, source_id, target_id, is_return)
        SELECT gen_random_uuid(), o.id, c.id, CASE WHEN o.cluster_id = c.id THEN {target} ELSE o.cluster_id END,
               o.cluster_id <> c.id
        FROM organizations o, clusters c
        WHERE c.id = {source} AND o.deleted_at IS NULL AND (o.cluster_id = c.id OR {HAS_INDEX_THERE})
        ON CONFLICT DO NOTHING";

    fn list_leaving(source: ClusterId) -> Vec<MoveId> =
        "SELECT id FROM moves WHERE source_id = {source} AND ended_at IS NULL";

    /// A move that is switching cannot end while its target is down, and would keep that from being drained.
    /// Its organization belongs to the source again.
    fn cancel(ids: Vec<MoveId>) -> Vec<MoveId> = "
        WITH cancelled AS (
            UPDATE moves m SET state = 'cancelled', ended_at = clock()
            WHERE id = ANY ({ids}) AND (state = 'copying' OR state = 'switching' AND EXISTS (
                SELECT FROM cluster_faults WHERE cluster_id = m.target_id AND role = 'worker'))
            RETURNING *
        ), returned AS (
            UPDATE organizations o SET cluster_id = source_id
            FROM cancelled JOIN clusters source ON source.id = source_id
            WHERE o.id = organization_id AND o.cluster_id = target_id AND NOT is_return
              AND source.removed_at IS NULL
        )
        SELECT id FROM cancelled";

    /// An index goes ahead of its organization if it has to be built while the source is down. If that move
    /// then fails or is cancelled, this brings the index back, once the source can take it. It tries once.
    pub(super) fn insert_returns() = "
        INSERT INTO moves (id, organization_id, source_id, target_id, is_return)
        SELECT gen_random_uuid(), o.id, c.id, home.id, true
        FROM moves m JOIN organizations o ON o.id = m.organization_id JOIN clusters c ON c.id = m.target_id
        JOIN clusters home ON home.id = o.cluster_id
        WHERE m.state IN ('failed', 'cancelled') AND NOT m.is_return AND o.deleted_at IS NULL
          AND NOT EXISTS (SELECT FROM moves WHERE organization_id = o.id AND created_at > m.created_at)
          AND home.id <> c.id AND NOT home.is_paused AND home.draining_to IS NULL
          AND NOT EXISTS (SELECT FROM current_cluster_faults WHERE cluster_id = home.id) AND {HAS_INDEX_THERE}
        ON CONFLICT DO NOTHING";

    /// These moves, or else all that are under way or have ended in the last day.
    fn describe(ids: Option<Vec<MoveId>>) -> Vec<Move> = "
        SELECT m.*, o.name AS organization_name, source.name AS from, target.name AS to,
               totals.documents, totals.documents_copied,
               CASE WHEN m.ended_at IS NOT NULL THEN NULL
                    WHEN o.is_paused THEN 'the organization is paused'
                    WHEN target.is_paused THEN 'the target is paused'
                    ELSE coalesce((SELECT min(message) FROM current_cluster_faults WHERE cluster_id = target.id),
                                  totals.trouble) END AS waiting_for
        FROM moves m JOIN organizations o ON o.id = m.organization_id
        JOIN clusters source ON source.id = m.source_id JOIN clusters target ON target.id = m.target_id,
        LATERAL (
            SELECT coalesce(sum(s.documents), 0)::bigint AS documents,
                   coalesce(sum(CASE
                       WHEN x.has_arrived OR x.progress ->> 'stage' NOT IN ('types', 'copy') THEN s.documents
                       WHEN x.progress ->> 'stage' = 'copy' THEN least(s.documents, (x.progress ->> 'done')::bigint)
                   END), 0)::bigint AS documents_copied,
                   min(x.slug || ': ' || CASE
                       WHEN x.has_arrived THEN NULL
                       WHEN x.last_error IS NOT NULL THEN x.last_error
                       WHEN x.progress IS NULL AND x.is_building THEN 'it is being rebuilt'
                       WHEN x.audit_held THEN 'its audit is held'
                       ELSE (SELECT {EMBEDDING_ERROR} FROM (SELECT x.index_id) i) END) AS trouble
            FROM indexes_in_move(m) x, counts_of(x.index_id) s
            WHERE m.ended_at IS NULL AND NOT (x.is_asleep AND x.has_arrived)
        ) totals
        WHERE coalesce(m.id = ANY ({ids}), m.ended_at IS NULL OR m.ended_at > clock() - interval '1 day')
        ORDER BY m.ended_at DESC NULLS FIRST, m.created_at, m.id";
}

impl Clusters {
    /// Starts to move an organization. If it is on its way to that cluster already, this is that move.
    pub async fn start_move(&self, organization: OrganizationId, to: &Slug) -> Result<MoveId> {
        let (transaction, target) = placement::begin(&self.db, Some(to)).await?;
        let start = (insert(organization, target.id), find_under_way(organization));
        let ((), found) = transaction.commit(start).await?;
        let UnderWay { id, target_id } = found.ok_or(Error::NotFound("organization"))?;
        if target_id != target.id {
            let reason =
                "the organization is moving to another cluster: wait for that, or cancel it";
            return Err(Error::Conflict(reason.to_owned()));
        }
        self.advance_move(id).await.map(|()| id)
    }

    /// Keeps new organizations off a cluster, and starts to move all that it has. Returns their moves.
    pub async fn start_drain(&self, source: ClusterId, to: &Slug) -> Result<Vec<MoveId>> {
        let (transaction, target) = placement::begin(&self.db, Some(to)).await?;
        let ((), incoming) =
            transaction.run((removal::lock(source), count_incoming(source))).await?;
        let refusal = if target.id == source {
            Error::invalid("a cluster cannot be drained to itself")
        } else if incoming > 0 {
            let moves = count(incoming, "move");
            Error::Conflict(format!(
                "the cluster is the target of {moves}: wait, or cancel that first"
            ))
        } else {
            let start =
                vec![set_draining(source, Some(target.id)), insert_for_drain(source, target.id)];
            let ((), moves) = transaction.commit((start, list_leaving(source))).await?;
            return self.advance_moves().await.map(|()| moves);
        };
        transaction.rollback(Err(refusal)).await
    }

    /// Cancels an organization's move, which leaves it as it was.
    pub async fn cancel_move(&self, organization: OrganizationId) -> Result<MoveId> {
        let found = self.db.query(find_under_way(organization)).await?;
        let id = found.ok_or(Error::NotFound("move under way"))?.id;
        let too_late =
            || Error::Conflict("the move is switching: let it end, and move back".to_owned());
        self.cancel(vec![id]).await?.pop().ok_or_else(too_late)
    }

    /// Ends a cluster's draining, and cancels the moves from it that can still be cancelled.
    pub async fn cancel_drain(&self, source: ClusterId) -> Result<Vec<MoveId>> {
        let ((), leaving) =
            self.db.transact((set_draining(source, None), list_leaving(source))).await?;
        self.cancel(leaving).await
    }

    async fn cancel(&self, ids: Vec<MoveId>) -> Result<Vec<MoveId>> {
        let cancelled = self.db.query(cancel(ids)).await?;
        self.hasten_runs(cancelled.clone()).await?;
        self.start_copies().await.map(|()| cancelled)
    }

    /// These moves, or else all that are under way or have ended in the last day.
    pub async fn moves(&self, only: Option<Vec<MoveId>>) -> Result<Vec<Move>> {
        self.db.transact(describe(only)).await
    }
}
