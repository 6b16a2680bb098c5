//! Finishes the deletion of an index, a bounded step a turn.

use std::time::Instant;

use penstock_store::{Lease, Release};

use crate::{Worker, turn::Step};

impl Worker {
    pub(crate) async fn remove_index(&self, lease: &Lease, deadline: Instant) -> Step {
        // PostgreSQL first, so that pending receipts get their answer even while Typesense is down.
        if !self.store.empty_index(lease).await? {
            return Ok(self.store.give_back(lease, Release::default()).await?);
        }
        self.assert_alias(&lease.index, deadline).await?;
        for collection in self.store.collections(lease.index.id).await? {
            self.typesense.drop_collection(collection, deadline).await?;
        }
        self.store.forget_index(lease).await?;
        tracing::info!("removed the index");
        Ok(())
    }
}
