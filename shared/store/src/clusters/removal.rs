//! Removes a cluster. It vanishes from the operator's view at once, and keeps its row until maintenance
//! has dropped its retired collections.

use penstock_domain::plural::count;
use penstock_wire::{ClusterId, IndexId};

use super::Clusters;
use crate::{
    db::{One, result_row, statements},
    error::{Error, Result},
    queue::pause,
};

result_row! {
    /// What still needs a cluster.
    struct Dependents {
        is_the_last: bool,
        is_draining: bool,
        incoming_moves: i64,
        /// The organizations on it that are not moving away.
        staying: i64,
        leaving: i64,
        indexes: i64,
    }
}

statements! {
    /// Waits for whatever is being placed on the cluster, and keeps anything more from it.
    pub(super) fn lock(id: ClusterId) = "SELECT FROM clusters WHERE id = {id} FOR UPDATE";

    fn find_dependents(id: ClusterId) -> One<Dependents> = "
        SELECT NOT EXISTS (SELECT FROM clusters WHERE id <> {id} AND removed_at IS NULL) AS is_the_last,
               (SELECT draining_to IS NOT NULL FROM clusters WHERE id = {id}) AS is_draining,
               (SELECT count(*) FROM moves WHERE target_id = {id} AND ended_at IS NULL) AS incoming_moves,
               count(*) FILTER (WHERE m.id IS NULL) AS staying, count(m.id) AS leaving,
               (SELECT count(DISTINCT index_id) FROM collections
                WHERE cluster_id = {id} AND state <> 'retired' AND health <> 'asleep') AS indexes
        FROM organizations o LEFT JOIN moves m ON m.organization_id = o.id AND m.ended_at IS NULL
        WHERE o.cluster_id = {id} AND o.deleted_at IS NULL";

    /// An organization that is leaving goes to its move's target, one whose move has failed to the drain's, and
    /// a deleted one to any cluster.
    fn evict_organizations(id: ClusterId) = "
        WITH hurried AS (
            UPDATE moves SET state = 'switching' WHERE source_id = {id} AND state = 'copying'
        )
        UPDATE organizations o SET cluster_id = coalesce(
            (SELECT target_id FROM moves WHERE organization_id = o.id AND ended_at IS NULL),
            (SELECT draining_to FROM clusters WHERE id = {id}),
            (SELECT id FROM clusters WHERE id <> {id} AND removed_at IS NULL LIMIT 1))
        WHERE cluster_id = {id}";

    /// Hands the collections that are in use to their organizations' clusters, which lack them.
    fn lose_collections(id: ClusterId) -> Vec<IndexId> = "
        UPDATE collections c
        SET cluster_id = o.cluster_id, audit_held = false,
            health = CASE WHEN c.state = 'live' THEN 'lost' ELSE c.health END
        FROM indexes i JOIN organizations o ON o.id = i.organization_id
        WHERE i.id = c.index_id AND c.cluster_id = {id} AND c.state <> 'retired' AND c.health <> 'asleep'
        RETURNING c.index_id";

    fn set_removed(id: ClusterId) = "
        UPDATE clusters SET removed_at = CASE WHEN id = {id} THEN clock() ELSE removed_at END, draining_to = NULL
        WHERE {id} IN (id, draining_to)";

    /// After an hour, what could not be dropped is left where it is.
    fn lock_forgettable() -> Option<ClusterId> = "
        SELECT id FROM clusters c
        WHERE removed_at < clock() - interval '1 hour'
           OR removed_at < clock() - interval '1 minute'
              AND NOT EXISTS (SELECT FROM collections WHERE cluster_id = c.id AND state = 'retired')
        LIMIT 1 FOR UPDATE SKIP LOCKED";

    fn delete_retired(id: ClusterId) = "DELETE FROM collections WHERE cluster_id = {id} AND state = 'retired'";

    /// Only collections that are asleep should be left, and those are on no cluster.
    fn release_the_rest(id: ClusterId) = "
        UPDATE collections c SET cluster_id = o.cluster_id
        FROM indexes i JOIN organizations o ON o.id = i.organization_id
        WHERE i.id = c.index_id AND c.cluster_id = {id}";

    fn delete(id: ClusterId) = "DELETE FROM clusters WHERE id = {id}";
}

impl Dependents {
    fn obstacle(&self, force: bool) -> Option<String> {
        Some(match *self {
            Self { is_the_last: true, .. } => "it is the only cluster".to_owned(),
            Self { incoming_moves: moves @ 1.., .. } => {
                format!("it is the target of {} under way", count(moves, "move"))
            }
            Self { staying: staying @ 1.., is_draining, .. } if !(force && is_draining) => {
                format!("it still has {}: drain it first", count(staying, "organization"))
            }
            Self { leaving, indexes, .. } if !force && leaving + indexes > 0 => format!(
                "{indexes} of its indexes have yet to leave it: wait for the drain, or run it again. \
                 If the cluster is lost for good, force the removal, and they are rebuilt elsewhere"
            ),
            _ => return None,
        })
    }
}

impl Clusters {
    /// Removes a cluster that has been drained. With `force`, the indexes that have yet to leave it count
    /// as lost.
    pub async fn remove(&self, id: ClusterId, force: bool) -> Result<()> {
        let (transaction, ((), dependents)) =
            self.db.begin((lock(id), find_dependents(id))).await?;
        if let Some(obstacle) = dependents.obstacle(force) {
            let refusal =
                Error::Conflict(format!("the cluster cannot be removed, since {obstacle}"));
            return transaction.rollback(Err(refusal)).await;
        }
        let removal = (evict_organizations(id), lose_collections(id), set_removed(id));
        let ((), lost, ()) = transaction.commit(removal).await?;
        pause::give_turns_now(&self.db, lost).await
    }

    /// Deletes the row of one removed cluster that has nothing left to drop.
    pub async fn forget_removed(&self) -> Result<()> {
        let (transaction, found) = self.db.begin(lock_forgettable()).await?;
        let forget = found.map(|id| vec![delete_retired(id), release_the_rest(id), delete(id)]);
        transaction.commit(forget).await.map(drop)
    }
}
