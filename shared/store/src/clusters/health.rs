//! What processes have seen of each cluster: its mark, its version and memory, and their faults.

use chrono::{DateTime, Utc};
use penstock_domain::cluster::{Identity, Mark, Reporter, Role};
use penstock_wire::{ClusterId, ProcessId, Slug};
use uuid::Uuid;

use super::Clusters;
use crate::{
    db::{One, decode_fields, result_row, statements},
    error::{Error, Result},
};

decode_fields!(Mark { written_at: marked_at, name: mark });

result_row! {
    struct IdentityRow {
        name: Slug,
        mark: Option<Mark>,
        marked_nodes: Vec<String>,
        api_nodes: Vec<String>,
    }
}

/// All that is needed to recognize a cluster's Typesense.
pub struct IdentityRecord {
    pub name: Slug,
    pub identity: Identity,
    /// Where an API process has looked for it within the last minute, if one has.
    pub api_nodes: Vec<String>,
}

/// What a cluster says of itself.
pub struct Reading {
    pub version: String,
    pub used_bytes: Option<i64>,
    pub machine_bytes: Option<i64>,
}

/// The process id under which all workers report.
const ANY_WORKER: &str = "'00000000-0000-0000-0000-000000000000'::uuid";

statements! {
    fn read_identity(id: ClusterId) -> Option<IdentityRow> = "
        SELECT name, mark, marked_at, marked_nodes,
               CASE WHEN api_checked_at > clock() - interval '1 minute' THEN api_nodes ELSE '{{}}' END AS api_nodes
        FROM clusters WHERE id = {id}";

    fn find_owner(marks: Vec<Uuid>, other_than: Option<ClusterId>) -> Option<Slug> = "
        SELECT name FROM clusters
        WHERE mark = ANY ({marks}) AND id IS DISTINCT FROM {other_than} AND removed_at IS NULL LIMIT 1";

    /// Workers that first reach a cluster together all get the same name.
    fn draw_mark(id: Option<ClusterId>) -> One<Mark> = "
        WITH named AS (
            UPDATE clusters SET mark = coalesce(mark, gen_random_uuid()) WHERE id = {id} RETURNING mark
        )
        SELECT coalesce((SELECT mark FROM named), gen_random_uuid()) AS mark, clock() AS marked_at";

    fn set_marked(id: ClusterId, mark: Uuid, at: DateTime<Utc>, nodes: &Vec<String>) = "
        UPDATE clusters SET marked_at = {at}, marked_nodes = {nodes}
        WHERE id = {id} AND mark = {mark} AND coalesce(marked_at <= {at}, true)";

    fn clear_mark(id: ClusterId) =
        "UPDATE clusters SET mark = NULL, marked_at = NULL, marked_nodes = '{{}}' WHERE id = {id}";

    fn set_api_nodes(id: ClusterId, nodes: &Vec<String>) = "
        UPDATE clusters SET api_nodes = {nodes}, api_checked_at = clock() WHERE id = {id}
          AND (api_nodes = {nodes} AND api_checked_at > clock() - interval '10 seconds') IS NOT TRUE";

    fn set_reading(id: ClusterId, version: &str, used: Option<i64>, machine: Option<i64>) = "
        UPDATE clusters SET checked_at = clock(), version = {version}, used_bytes = {used}, machine_bytes = {machine}
        WHERE id = {id}";

    /// A report is dropped if the mark has been written since it was looked for.
    fn upsert_fault(
        id: ClusterId, role: Role, process: Option<ProcessId>, is_mismatch: bool, message: &str,
        marked_at: Option<DateTime<Utc>>,
    ) = "
        INSERT INTO cluster_faults AS f (cluster_id, role, process_id, is_mismatch, message)
        SELECT id, {role}, coalesce({process}, {ANY_WORKER}), {is_mismatch}, {message} FROM clusters
        WHERE id = {id} AND marked_at IS NOT DISTINCT FROM {marked_at}
        ON CONFLICT (cluster_id, process_id) DO UPDATE
        SET is_mismatch = {is_mismatch}, message = {message}, noted_at = clock()
        WHERE f.message <> {message} OR f.noted_at < clock() - interval '10 seconds'";

    /// An API process also deletes the reports that others have stopped repeating.
    fn delete_own_fault(id: ClusterId, role: Role, process: Option<ProcessId>) -> Vec<ClusterId> = "
        DELETE FROM cluster_faults WHERE cluster_id = {id} AND role = {role}
          AND (process_id = coalesce({process}, {ANY_WORKER}) OR noted_at < clock() - interval '30 seconds')
        RETURNING cluster_id";

    fn delete_faults(id: ClusterId) = "DELETE FROM cluster_faults WHERE cluster_id = {id}";
}

impl Clusters {
    pub async fn identity(&self, id: ClusterId) -> Result<IdentityRecord> {
        let row = self.db.query(read_identity(id)).await?.ok_or(Error::NotFound("cluster"))?;
        let identity = Identity { mark: row.mark, nodes: row.marked_nodes };
        Ok(IdentityRecord { name: row.name, identity, api_nodes: row.api_nodes })
    }

    /// The name of another cluster that has one of these marks, if there is one.
    pub async fn owner_of(
        &self,
        marks: &[Mark],
        other_than: Option<ClusterId>,
    ) -> Result<Option<Slug>> {
        self.db.query(find_owner(marks.iter().map(|mark| mark.name).collect(), other_than)).await
    }

    /// The mark to write now into a cluster, or into one that is about to be added.
    pub async fn next_mark(&self, id: Option<ClusterId>) -> Result<Mark> {
        self.db.query(draw_mark(id)).await
    }

    /// Records that a mark has been written at these nodes.
    pub async fn record_mark(&self, id: ClusterId, mark: Mark, nodes: &[String]) -> Result<()> {
        self.db.query(set_marked(id, mark.name, mark.written_at, &nodes.to_vec())).await
    }

    /// Forgets which Typesense a cluster is, so that it becomes the next one that a worker reaches.
    pub async fn forget_identity(&self, id: ClusterId) -> Result<()> {
        self.db.transact(vec![clear_mark(id), delete_faults(id)]).await
    }

    pub async fn record_api_nodes(&self, id: ClusterId, nodes: &[String]) -> Result<()> {
        self.db.query(set_api_nodes(id, &nodes.to_vec())).await
    }

    pub async fn record_reading(&self, id: ClusterId, reading: &Reading) -> Result<()> {
        let Reading { version, used_bytes, machine_bytes } = reading;
        self.db.query(set_reading(id, version, *used_bytes, *machine_bytes)).await
    }

    /// Records why a process cannot use a cluster, which it has compared with `identity`.
    pub async fn record_fault(
        &self,
        (id, identity): (ClusterId, &Identity),
        reporter: Reporter,
        is_mismatch: bool,
        message: &str,
    ) -> Result<()> {
        let marked_at = identity.mark.map(|mark| mark.written_at);
        let (role, process) = (reporter.role(), reporter.process());
        self.db.query(upsert_fault(id, role, process, is_mismatch, message, marked_at)).await
    }

    /// Withdraws a reporter's fault, if it has one, and starts the copies that have waited for that.
    pub async fn withdraw_fault(&self, id: ClusterId, reporter: Reporter) -> Result<()> {
        let withdrawn =
            self.db.query(delete_own_fault(id, reporter.role(), reporter.process())).await?;
        if withdrawn.is_empty() { Ok(()) } else { self.start_copies().await }
    }

    /// Withdraws the faults of all processes.
    pub async fn clear_faults(&self, id: ClusterId) -> Result<()> {
        self.db.query(delete_faults(id)).await
    }
}
