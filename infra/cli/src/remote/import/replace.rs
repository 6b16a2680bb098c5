//! `--replace`: the import is a full sync, whose commit deletes what the file does not have.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use penstock_client::{Client, FullSync, Index};
use penstock_domain::plural::count;
use penstock_import::Comparison;

use super::{send::TimedOut, summary::Summary};
use crate::remote::{
    job::{Held, wait_with_progress},
    sync::{open_in_place_of_another, try_to_abandon},
};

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

fn too_many_deletes(held: &Held) -> anyhow::Error {
    anyhow!("nothing was deleted: the file lacks {held}")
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
            true => Err(too_many_deletes(&Held {
                deletes: deletes.unsigned_abs(),
                documents: index.documents.unsigned_abs(),
            })),
            false => Ok(()),
        }
    }

    pub(super) async fn open_sync(&self, client: &Client, index: &str) -> Result<Option<FullSync>> {
        if !self.replace {
            return Ok(None);
        }
        let allow = |other| {
            ensure!(
                self.take_over,
                "the sync {other} of this index is under way; if it is that of an import that was \
                 stopped, pass --take-over"
            );
            Ok(())
        };
        open_in_place_of_another(client, index, allow).await.map(Some)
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
            client.commit_sync(sync.sync_id, self.force).await.map_err(|error| {
                Held::of(&error).map_or_else(|| error.into(), |held| too_many_deletes(&held))
            })
        };
        let job = match commit.await {
            Ok(job) => job,
            Err(error) => {
                try_to_abandon(client, sync).await;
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
