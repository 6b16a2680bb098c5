//! Makes the collections and aliases in Typesense match what PostgreSQL says.

use std::time::Instant;

use penstock_clusters::Marking;
use penstock_domain::{
    cluster::Cluster,
    collection::{Collection, Health},
};
use penstock_store::catalog::IndexRecord;
use penstock_typesense::{Creation, Error as TypesenseError};
use penstock_wire::CollectionId;

use crate::{
    turn_context::{Turn, TurnResult},
    worker::Worker,
};

/// Whether a collection has its schema.
#[must_use]
pub(crate) enum Prepared {
    Ready,
    /// It cannot be given that in place, for this reason.
    NeedsRebuild(String),
}

/// Reaches a collection's cluster, creates the collection if it is new, and adds the fields that it lacks.
pub(crate) async fn prepare(turn: Turn<'_>, collection: &Collection) -> TurnResult<Prepared> {
    let (Turn { worker, lease, deadline }, target) = (turn, turn.target(collection));
    turn.reach(collection).await?;
    let typesense = turn.typesense(collection);
    let creation = match (collection.health, &collection.applied_schema) {
        (Health::New, _) => typesense.create_collection(target, deadline).await?,
        (Health::Ready, Some(_)) => Creation::Existed,
        _ => return Ok(Prepared::Ready),
    };
    if let (Creation::Existed, Some(applied)) = (creation, &collection.applied_schema) {
        if !collection.schema.can_be_reached_in_place(applied) {
            return Ok(Prepared::NeedsRebuild(
                "a type has widened, or an object is new".to_owned(),
            ));
        }
        match typesense.add_missing_fields(target, deadline).await {
            Err(TypesenseError::BadRequest(reason)) => return Ok(Prepared::NeedsRebuild(reason)),
            outcome => outcome?,
        }
    }
    if collection.health == Health::New && collection.id == lease.index.live.id {
        update_alias(worker, &lease.index, &collection.cluster, deadline).await?;
    }
    let warnings = typesense.lacking_options(target, deadline).await?;
    worker.store.catalog.mark_collection_ready(lease, collection, &warnings).await?;
    Ok(Prepared::Ready)
}

/// Prepares the live collection, or marks it as flawed, so that the next turn starts its rebuild.
pub(crate) async fn prepare_live(turn: Turn<'_>) -> TurnResult<Prepared> {
    let prepared = prepare(turn, turn.live()).await?;
    if let Prepared::NeedsRebuild(reason) = &prepared {
        tracing::info!(
            reason,
            "the schema cannot be changed in place, so the index will be rebuilt"
        );
        turn.store().catalog.mark_live_collection(turn.lease, Health::Flawed).await?;
    }
    Ok(prepared)
}

/// Marks the live collection as lost, after a call has missed it, if it is really gone.
pub(crate) async fn confirm_loss(turn: Turn<'_>) -> TurnResult {
    confirm_absence(turn, turn.live()).await?;
    tracing::error!("Typesense has lost the collection, so it will be rebuilt");
    Ok(turn.store().catalog.mark_live_collection(turn.lease, Health::Lost).await?)
}

/// Fails unless a probe also misses a collection that a call has missed. A read can miss a collection that
/// Typesense is still loading, but a write waits until it is loaded. And the Typesense that has missed it may
/// not be its cluster at all.
pub(crate) async fn confirm_absence(turn: Turn<'_>, collection: &Collection) -> TurnResult {
    turn.worker.check(&collection.cluster, Marking::IfMissing).await?;
    match turn.probe(collection).await {
        Err(TypesenseError::NotFound) => Ok(()),
        Err(error) => Err(error.into()),
        Ok(()) => {
            Err(TypesenseError::Outage("it missed the collection for a moment".into()).into())
        }
    }
}

/// Drops one of an index's retired collections from a cluster that has been reached, and then forgets it.
pub(crate) async fn drop_retired(
    worker: &Worker,
    index: &IndexRecord,
    cluster: &Cluster,
    retired: CollectionId,
    deadline: Instant,
) -> TurnResult {
    update_alias(worker, index, cluster, deadline).await?;
    worker.clients.of(cluster).drop_collection(retired, deadline).await?;
    Ok(worker.store.catalog.delete_collection(retired).await?)
}

/// Points an index's alias on one cluster at the live collection of whichever index has that slug now, or
/// removes it if there is none there.
///
/// A deleted index and its successor share the alias but not a lease. So after moving the alias,
/// this checks that the right answer has not changed meanwhile.
pub(crate) async fn update_alias(
    worker: &Worker,
    index: &IndexRecord,
    cluster: &Cluster,
    deadline: Instant,
) -> TurnResult {
    let mut written = None;
    loop {
        let owner = worker.store.catalog.index_with_slug(index.organization, &index.slug).await?;
        let is_there =
            |live: &Collection| live.cluster.id == cluster.id && live.health != Health::Asleep;
        let live = owner.map(|owner| owner.live).filter(is_there).map(|live| live.id);
        if written.replace(live) == Some(live) {
            return Ok(());
        }
        worker.clients.of(cluster).point_alias(&index.alias, live, deadline).await?;
    }
}
