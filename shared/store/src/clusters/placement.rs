//! Chooses the cluster for a new organization or a move, and keeps it from being drained or removed
//! until that is stored.

use penstock_wire::{ClusterId, Slug};

use crate::{
    db::{Database, Transaction, result_row, statements},
    error::{Error, Result},
};

result_row! {
    pub(crate) struct Destination {
        pub id: ClusterId,
        pub name: Slug,
        is_draining: bool,
    }
}

statements! {
    fn lock_named(name: &Slug) -> Option<Destination> = "
        SELECT id, name, draining_to IS NOT NULL AS is_draining FROM clusters
        WHERE name = {name} AND removed_at IS NULL FOR KEY SHARE";

    /// One that is paused or has a fault comes last, but is still chosen if there is no other: writes
    /// are accepted whatever Typesense does.
    fn lock_roomiest() -> Option<Destination> = "
        SELECT id, name, false AS is_draining FROM clusters c
        WHERE is_open AND draining_to IS NULL AND removed_at IS NULL
        ORDER BY is_paused OR EXISTS (SELECT FROM current_cluster_faults WHERE cluster_id = c.id),
                 coalesce(capacity_bytes, machine_bytes) - used_bytes DESC NULLS LAST, name
        LIMIT 1 FOR KEY SHARE";
}

/// Begins a transaction that places something on the named cluster, or on the open one with the most room.
pub(crate) async fn begin(
    db: &Database,
    name: Option<&Slug>,
) -> Result<(Transaction, Destination)> {
    let (transaction, found) = db.begin(name.map_or_else(lock_roomiest, lock_named)).await?;
    let refusal = match found {
        Some(Destination { name, is_draining: true, .. }) => Error::Conflict(format!(
            "the cluster {name} is being drained: cancel that, or open it again"
        )),
        Some(destination) => return Ok((transaction, destination)),
        None if name.is_some() => Error::NotFound("cluster"),
        None => Error::Conflict("no cluster is open: open one, or name one".to_owned()),
    };
    transaction.rollback(Err(refusal)).await
}
