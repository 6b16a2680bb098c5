//! Keeps collections and aliases in Typesense as PostgreSQL says that they are.

use std::time::Instant;

use penstock_store::{Collection, Health, Lease, OpenIndex};
use penstock_typesense::Error;

use crate::{
    Worker,
    turn::{Interruption, Step, target},
};

impl Worker {
    /// Makes the collection if it is new, and tells it of fields that have been added.
    pub(crate) async fn prepare(
        &self,
        lease: &Lease,
        collection: &Collection,
        deadline: Instant,
    ) -> Step {
        let target = target(lease, collection);
        match (collection.health, collection.unapplied) {
            (Health::New, _) => self.typesense.create_collection(target, deadline).await?,
            (Health::Ready, 1..) => {}
            _ => return Ok(()),
        }
        if collection.unapplied > 0 {
            self.typesense.add_missing_fields(target, deadline).await?;
        }
        if collection.health == Health::New && collection.id == lease.index.live.id {
            self.assert_alias(&lease.index, deadline).await?;
        }
        Ok(self.store.mark_ready(lease, collection).await?)
    }

    /// A field that the live collection cannot take in place arrives by a rebuild.
    pub(crate) async fn prepare_live(&self, lease: &Lease, deadline: Instant) -> Step {
        let live = &lease.index.live;
        match self.prepare(lease, live, deadline).await {
            Err(Interruption::Typesense(Error::Refused(reason)))
                if live.health == Health::Ready =>
            {
                tracing::warn!(reason, "a field cannot be added in place");
                Ok(self.store.condemn(&lease.index, false).await?)
            }
            outcome => outcome,
        }
    }

    /// A read may miss a collection that is still loading, but a write waits its turn behind it.
    pub(crate) async fn confirm_loss(&self, lease: &Lease, deadline: Instant) -> Step {
        match self.typesense.probe(target(lease, &lease.index.live), deadline).await {
            Err(Error::NotFound) => {
                tracing::error!("Typesense has lost the collection, so it will be rebuilt");
                Ok(self.store.condemn(&lease.index, true).await?)
            }
            Err(error) => Err(error.into()),
            Ok(()) => Err(Error::Outage("it missed the collection for a moment".into()).into()),
        }
    }

    /// Makes the alias agree with PostgreSQL. A deleted index and its successor share the alias but
    /// not a lease, so whoever moves it checks afterwards that the truth has not moved too.
    pub(crate) async fn assert_alias(&self, index: &OpenIndex, deadline: Instant) -> Step {
        let mut written = None;
        loop {
            let live = self.store.live_collection(index.organization, &index.slug).await?;
            if written.replace(live) == Some(live) {
                return Ok(());
            }
            self.typesense.point_alias(&index.alias, live, deadline).await?;
        }
    }
}
