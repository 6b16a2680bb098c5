//! Sends batches in order, and follows each until it is searchable.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use penstock_client::{Client, Error, FullSync, Submission};
use tokio::{
    sync::{mpsc, watch},
    task,
};

use super::{
    documents::{Batch, Documents},
    report::{Failed, Report},
};
use crate::remote::output;

/// Sending pauses this many batches ahead of the worker, since each one's line numbers are kept.
const UNSETTLED: usize = 250;
const STOPPED: &str = "the import stopped; running it again is safe";

struct Accepted {
    lines: Vec<u64>,
    unusable: Vec<Failed>,
    submission: Submission,
}

pub(super) struct Destination<'a> {
    pub client: &'a Client,
    pub index: &'a str,
    pub sync: Option<&'a FullSync>,
    /// Send patches instead of whole documents.
    pub merge: bool,
}

/// Waits up to `patience` for each batch, if there is any. Whatever happens, `report` has all that
/// is known to be accepted. Gives the number of documents that reached the server.
pub(super) async fn file(
    documents: Documents,
    destination: Destination<'_>,
    patience: Option<Duration>,
    report: &mut Report,
) -> Result<u64> {
    let progress = report.progress.clone();
    let client = &destination.client.clone().on_retry(move |error, pause| {
        progress.suspend(|| output::note(output::retrying(error, pause)));
    });
    let (queue, batches) = mpsc::channel(1);
    let reading = task::spawn_blocking(move || {
        documents.each_batch(|batch| {
            queue.blocking_send(batch).map_err(|_| anyhow!("sending has stopped"))
        })
    });
    let sent = send(batches, Destination { client, ..destination }, patience, report).await;
    report.progress.finish_and_clear();
    match (sent, reading.await?) {
        (Err(error), read) if error.is::<TimedOut>() => read.context(STOPPED).and(Err(error)),
        (sent, read) => sent.and_then(|sent| read.map(|()| sent)).context(STOPPED),
    }
}

/// One request is in flight at a time. That lets the later of two records with one id win, and is
/// still faster than the worker.
async fn send(
    mut batches: mpsc::Receiver<Batch>,
    Destination { client, index, sync, merge }: Destination<'_>,
    patience: Option<Duration>,
    report: &mut Report,
) -> Result<u64> {
    let (accepted, unsettled) = mpsc::channel(UNSETTLED);
    let (stop, stopped) = watch::channel(false);
    let stop = &stop;
    let sending = async move {
        let mut sent = 0;
        while let Some(Batch { documents, lines, unusable, .. }) = batches.recv().await {
            let (submission, ending) = salvage(match (sync, merge) {
                (None, false) => client.upsert(index, documents).await,
                (None, true) => client.patch_or_create(index, documents).await,
                (Some(sync), false) => client.upsert_in_sync(sync, documents).await,
                (Some(sync), true) => client.patch_or_create_in_sync(sync, documents).await,
            });
            sent += submission.jobs().map(|job| job.counts.total.unsigned_abs()).sum::<u64>();
            stop.send_replace(ending.is_err());
            accepted.send(Accepted { lines, unusable, submission }).await?;
            ending?;
        }
        anyhow::Ok(sent)
    };
    let (sent, settled) =
        tokio::join!(sending, settle(client, unsettled, patience, stopped, report));
    sent.and_then(|sent| settled.map(|()| sent))
}

async fn settle(
    client: &Client,
    mut unsettled: mpsc::Receiver<Accepted>,
    mut patience: Option<Duration>,
    mut stopped: watch::Receiver<bool>,
    report: &mut Report,
) -> Result<()> {
    let mut ending = Ok(());
    while let Some(Accepted { lines, mut unusable, mut submission }) = unsettled.recv().await {
        if let Some(timeout) = patience {
            let waited;
            (submission, waited) = tokio::select! {
                answer = client.wait(submission.clone(), timeout) => salvage(answer),
                _ = stopped.wait_for(|stopped| *stopped) => (submission, Ok(())),
            };
            // The rest of the file is still sent: it will be searchable when the worker catches up.
            patience = patience.filter(|_| waited.is_ok());
            ending = ending.and(waited);
        }
        let mut counts = submission.counts();
        counts.total += unusable.len() as i64;
        counts.failed += unusable.len() as i64;
        unusable.extend(submission.failures().into_iter().map(|failure| Failed {
            line: lines.get(failure.position).copied().unwrap_or_default(),
            id: failure.document_id.clone(),
            errors: failure.errors.clone(),
        }));
        ending = ending.and(report.add(counts, submission.results(), unusable));
    }
    ending
}

/// What was accepted, and how the call ended.
fn salvage(answer: Result<Submission, Error>) -> (Submission, Result<()>) {
    match answer {
        Ok(submission) => (submission, Ok(())),
        Err(Error::Interrupted { accepted, source, .. }) => (*accepted, Err((*source).into())),
        Err(Error::Timeout { accepted, .. }) => (*accepted, Err(TimedOut.into())),
        Err(error) => (Submission::default(), Err(error.into())),
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "gave up waiting; what is pending is safe, and `penstock status` shows how far it has come"
)]
pub(super) struct TimedOut;
