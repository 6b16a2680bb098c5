//! `--replace`: the import is a full sync, whose commit deletes what the file does not have.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use penstock_client::{Client, Error, FullSync, SyncId};

use super::{report::Summary, send::TimedOut};
use crate::remote::{
    output::{count, number},
    upkeep,
};

#[derive(Args)]
#[command(next_help_heading = "Replacing")]
pub(super) struct ReplaceOptions {
    /// Afterwards, delete the documents that the file does not have
    #[arg(long, conflicts_with = "dry_run")]
    replace: bool,

    /// Delete them even if they are over a fifth of the index
    #[arg(long, requires = "replace")]
    force: bool,

    /// Abandon another sync of this index, such as that of an import that was killed
    #[arg(long, requires = "replace")]
    take_over: bool,
}

impl ReplaceOptions {
    pub(super) async fn open(&self, client: &Client, index: &str) -> Result<Option<FullSync>> {
        if !self.replace {
            return Ok(None);
        }
        let other: SyncId = match client.open_sync(index).await {
            Err(Error::Refused { problem, .. }) if problem.code == "sync_under_way" => {
                serde_json::from_value(problem.extensions.get("syncId").cloned().into())?
            }
            opened => return Ok(Some(opened?)),
        };
        ensure!(
            self.take_over,
            "the sync {other} of this index is under way; if it is that of an import that was \
             stopped, pass --take-over"
        );
        client.abandon_sync(other).await.context("cannot take over from the other sync")?;
        Ok(Some(client.open_sync(index).await?))
    }

    /// `sent` is how many records reached the server, or why the import stopped.
    pub(super) async fn finish(
        &self,
        client: &Client,
        sync: &FullSync,
        sent: Result<u64>,
        patience: Option<Duration>,
        summary: &mut Summary,
    ) -> Result<()> {
        let commit = async {
            let unsent = summary.records - sent.context("nothing was deleted")?;
            // Any of them may stand for a document that is meant to stay.
            ensure!(
                unsent == 0,
                "nothing was deleted, since {} could not be read",
                count(unsent, "record")
            );
            client.commit_sync(sync.sync_id, self.force).await.map_err(|error| match error {
                Error::Refused { problem, .. } if problem.code == "sync_held" => {
                    let figure =
                        |name| problem.extensions.get(name).and_then(|n| n.as_u64()).unwrap_or(0);
                    anyhow!(
                        "nothing was deleted: the file lacks {} of the index's {}, which is over a \
                         fifth; pass --force to delete them",
                        number(figure("wouldDelete")),
                        count(figure("documents"), "document"),
                    )
                }
                error => error.into(),
            })
        };
        let job = match commit.await {
            Ok(job) => job,
            Err(error) => {
                // If the server is away, the sync is left to expire or to be taken over.
                let once = client.clone().with_retry_time(Duration::ZERO);
                once.abandon_sync(sync.sync_id).await.ok();
                return Err(error);
            }
        };
        summary.sync_job_id = Some(job.job_id);
        let Some(timeout) = patience else { return Ok(()) };
        let following = upkeep::follow(client, summary.index.as_deref().unwrap_or_default(), job);
        let job = tokio::time::timeout(timeout, following).await.map_err(|_| TimedOut)??;
        summary.results.deleted = job.progress.map_or(0, |progress| progress.done);
        match job.error {
            Some(error) => bail!("the deletes stopped, since {}", error.message),
            None => Ok(()),
        }
    }
}
