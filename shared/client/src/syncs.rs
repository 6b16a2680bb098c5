//! Full syncs, which delete whatever a connector no longer sends, and heartbeats.

use penstock_wire::Commit;
use reqwest::Method;
use serde::{Serialize, de::IgnoredAny};

use crate::{
    Client, FullSync, Heartbeat, Job, Result, Submission, SyncId, request::idempotent,
    writes::BatchKind,
};

impl Client {
    /// Starts a full sync. An index has one at a time: a second is refused with `sync_under_way`
    /// and the first one's `syncId`.
    pub async fn open_sync(&self, index: &str) -> Result<FullSync> {
        self.send(idempotent(self.index_request(Method::POST, index, &["syncs"])?)).await
    }

    /// Does an [`upsert`](Self::upsert) whose documents count as sent in the sync.
    pub async fn upsert_in_sync(
        &self,
        sync: &FullSync,
        documents: impl IntoIterator<Item: Serialize>,
    ) -> Result<Submission> {
        let route = self.batch_route(&sync.index_id.to_string(), BatchKind::Upsert)?;
        self.write(route.in_sync(sync.sync_id), documents).await
    }

    /// Does a [`patch_or_create`](Self::patch_or_create) whose documents count as sent in the sync.
    pub async fn patch_or_create_in_sync(
        &self,
        sync: &FullSync,
        patches: impl IntoIterator<Item: Serialize>,
    ) -> Result<Submission> {
        let route = self.batch_route(&sync.index_id.to_string(), BatchKind::PatchOrCreate)?;
        self.write(route.in_sync(sync.sync_id), patches).await
    }

    /// Deletes the documents that no write has named since the sync opened. Unless forced, it is
    /// refused with `sync_held` if they are over a fifth of the index.
    pub async fn commit_sync(&self, sync: SyncId, force: bool) -> Result<Job> {
        let request = self.request(Method::POST, &["syncs", &sync.to_string(), "commit"]);
        self.send(request.json(&Commit { force })).await
    }

    /// Ends a sync and deletes nothing.
    pub async fn abandon_sync(&self, sync: SyncId) -> Result<()> {
        let request = self.request(Method::DELETE, &["syncs", &sync.to_string()]);
        self.send::<IgnoredAny>(request).await.map(drop)
    }

    /// Reports that the connector with this key is alive.
    pub async fn heartbeat(&self, index: &str, heartbeat: &Heartbeat) -> Result<()> {
        let request = self.index_request(Method::POST, index, &["heartbeat"])?;
        self.send::<IgnoredAny>(request.json(heartbeat)).await.map(drop)
    }
}
