//! `--replace`: the import is a full sync, whose commit deletes what the file does not have.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use penstock_client::{Client, Error, FullSync, Index, SyncId};
use penstock_domain::plural::{count, number};
use penstock_import::Comparison;

use super::{send::TimedOut, summary::Summary};
use crate::remote::job::wait_with_progress;

#[derive(Args)]
#[command(next_help_heading = "Replacing")]
pub(super) struct ReplaceOptions {
    /// Afterwards, delete the documents that the file does not have
    #[arg(long)]
    pub replace: bool,

    /// Go on even if documents would lose fields, or --replace would delete over a fifth of them
    #[arg(long)]
    pub force: bool,

    /// Abandon another sync of this index, such as that of an import that was killed
    #[arg(long, requires = "replace")]
    take_over: bool,
}

fn too_many_deletes(deletes: u64, documents: u64) -> anyhow::Error {
    anyhow!(
        "nothing was deleted: the file lacks {} of the index's {}, which is over a fifth; pass \
         --force to delete them",
        number(deletes),
        count(documents, "document"),
    )
}

fn ensure_all_read(unread: u64) -> Result<()> {
    // An unreadable record may stand for a document that is meant to stay.
    ensure!(
        unread == 0,
        "nothing was deleted, since {} could not be read",
        count(unread, "record")
    );
    Ok(())
}

impl ReplaceOptions {
    /// Counts the deletes for a dry run, and fails if a real import would not make them.
    pub(super) fn preview_deletes(
        &self,
        index: &Index,
        comparison: &Comparison,
        summary: &mut Summary,
    ) -> Result<()> {
        if !self.replace {
            return Ok(());
        }
        ensure_all_read(comparison.unusable)?;
        let deletes = (index.documents - comparison.matched).max(0);
        summary.results.deleted = deletes;
        match deletes * 5 > index.documents && !self.force {
            true => Err(too_many_deletes(deletes.unsigned_abs(), index.documents.unsigned_abs())),
            false => Ok(()),
        }
    }

    pub(super) async fn open_sync(&self, client: &Client, index: &str) -> Result<Option<FullSync>> {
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

    /// Commits the sync and waits for its deletes, or abandons it if the file did not all arrive.
    /// `sent` is how many documents reached the server, or why the import stopped.
    pub(super) async fn finish_sync(
        &self,
        client: &Client,
        sync: &FullSync,
        sent: Result<u64>,
        timeout: Option<Duration>,
        summary: &mut Summary,
    ) -> Result<()> {
        let commit = async {
            ensure_all_read(summary.documents - sent.context("nothing was deleted")?)?;
            client.commit_sync(sync.sync_id, self.force).await.map_err(|error| match error {
                Error::Refused { problem, .. } if problem.code == "sync_held" => {
                    let figure =
                        |name| problem.extensions.get(name).and_then(|n| n.as_u64()).unwrap_or(0);
                    too_many_deletes(figure("wouldDelete"), figure("documents"))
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
        let Some(timeout) = timeout else { return Ok(()) };
        let waiting = wait_with_progress(client, summary.index.as_deref().unwrap_or_default(), job);
        let job = tokio::time::timeout(timeout, waiting).await.map_err(|_| TimedOut)??;
        summary.results.deleted = job.progress.map_or(0, |progress| progress.done);
        match job.error {
            Some(error) => bail!("the deletes stopped, since {}", error.message),
            None => Ok(()),
        }
    }
}
