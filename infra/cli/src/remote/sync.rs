//! Opening and giving up the full sync of a command that replaces an index's documents.

use std::time::Duration;

use anyhow::{Context, Result};
use penstock_client::{Client, Error, FullSync, SyncId};

/// Opens a sync. If the index has one under way, that is abandoned first, unless `allow` fails for it.
pub(super) async fn open_in_place_of_another(
    client: &Client,
    index: &str,
    allow: impl FnOnce(SyncId) -> Result<()>,
) -> Result<FullSync> {
    let other: SyncId = match client.open_sync(index).await {
        Err(Error::Refused { problem, .. }) if problem.code == "sync_under_way" => {
            serde_json::from_value(problem.extensions.get("syncId").cloned().into())?
        }
        opened => return Ok(opened?),
    };
    allow(other)?;
    client.abandon_sync(other).await.context("cannot take over from the other sync")?;
    Ok(client.open_sync(index).await?)
}

/// If the server is away, the sync is left to expire or to be taken over.
pub(super) async fn try_to_abandon(client: &Client, sync: &FullSync) {
    let once = client.clone().with_retry_time(Duration::ZERO);
    once.abandon_sync(sync.sync_id).await.ok();
}
