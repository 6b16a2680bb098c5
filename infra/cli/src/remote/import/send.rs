//! Sends a file's documents in batches, in order, and waits until each batch is searchable.
//!
//! Three stages run at once, joined by bounded channels: a thread reads batches, `send_batches` has
//! them accepted, and `wait_for_batches` reports on each.

use std::{mem, time::Duration};

use anyhow::{Context, Result, anyhow};
use penstock_client::{Client, Error, FullSync, Submission};
use penstock_import::{Document, Documents, FailedRecord, WriteMode};
use penstock_wire::limits;
use serde_json::value::RawValue;
use tokio::{sync::mpsc, task};
use tokio_util::sync::CancellationToken;

use super::report::Report;
use crate::output;

/// The most records in a batch. Typesense gains little from more, and the progress bar would stall.
const BATCH_RECORDS: usize = 2_000;
/// The size at which a batch is sent. The document that crosses it still fits in the same request.
const BATCH_BYTES: usize = limits::REQUEST_BYTES / 2;
/// How many batches may be accepted and not yet searchable. Each one's line numbers are in memory.
const MAX_PENDING_BATCHES: usize = 250;
const STOPPED: &str = "the import stopped; running it again is safe";

#[derive(Default)]
struct Batch {
    documents: Vec<Box<RawValue>>,
    /// The line of each document.
    lines: Vec<u64>,
    /// The records in this part of the file that could not be made into documents.
    unusable: Vec<FailedRecord>,
    bytes: usize,
}

struct AcceptedBatch {
    lines: Vec<u64>,
    unusable: Vec<FailedRecord>,
    submission: Submission,
}

pub(super) struct Destination<'a> {
    pub client: &'a Client,
    pub index: &'a str,
    pub sync: Option<&'a FullSync>,
}

/// Gives the number of documents that reached the server. With a `timeout`, it waits up to that
/// long for each batch. Even after an error, `report` has all that is known to be accepted.
pub(super) async fn send_all(
    documents: Documents,
    destination: Destination<'_>,
    timeout: Option<Duration>,
    report: &mut Report,
) -> Result<u64> {
    let progress = report.progress.clone();
    let client = &destination.client.clone().on_retry(move |error, pause| {
        progress.suspend(|| output::note_retry(error, pause));
    });
    let (batch_sender, batches) = mpsc::channel(1);
    let (accepted_sender, accepted) = mpsc::channel(MAX_PENDING_BATCHES);
    let (mode, sending_failed) = (documents.mode, CancellationToken::new());
    let reading = task::spawn_blocking(move || read_batches(&documents, &batch_sender));
    let destination = Destination { client, ..destination };
    let (sent, waited) = tokio::join!(
        send_batches(batches, destination, mode, accepted_sender, &sending_failed),
        wait_for_batches(client, accepted, timeout, &sending_failed, report),
    );
    report.progress.finish_and_clear();
    match (sent.and_then(|sent| waited.map(|()| sent)), reading.await?) {
        (Err(error), read) if error.is::<TimedOut>() => read.context(STOPPED).and(Err(error)),
        (sent, read) => sent.and_then(|sent| read.map(|()| sent)).context(STOPPED),
    }
}

fn read_batches(documents: &Documents, batches: &mpsc::Sender<Batch>) -> Result<()> {
    let deliver = |batch| batches.blocking_send(batch).map_err(|_| anyhow!("sending has stopped"));
    let mut batch = Batch::default();
    documents.each(|document| {
        match document {
            Ok(Document { line, json, .. }) => {
                batch.bytes += json.len();
                let json = RawValue::from_string(json);
                batch.documents.push(json.context("the file changed while it was being imported")?);
                batch.lines.push(line);
            }
            Err(failed) => batch.unusable.push(failed),
        }
        if batch.lines.len() + batch.unusable.len() == BATCH_RECORDS || batch.bytes >= BATCH_BYTES {
            deliver(mem::take(&mut batch))?;
        }
        Ok(())
    })?;
    deliver(batch)
}

/// Sends one request at a time. That lets the later of two records with one id win, and is still
/// faster than the worker.
async fn send_batches(
    mut batches: mpsc::Receiver<Batch>,
    Destination { client, index, sync }: Destination<'_>,
    mode: WriteMode,
    accepted: mpsc::Sender<AcceptedBatch>,
    failed: &CancellationToken,
) -> Result<u64> {
    let mut sent = 0;
    while let Some(Batch { documents, lines, unusable, .. }) = batches.recv().await {
        let mut submission = Submission::default();
        let answer = match (sync, mode) {
            (None, WriteMode::Upsert) => client.upsert(index, documents).await,
            (None, WriteMode::Merge) => client.patch_or_create(index, documents).await,
            (Some(sync), WriteMode::Upsert) => client.upsert_in_sync(sync, documents).await,
            (Some(sync), WriteMode::Merge) => client.patch_or_create_in_sync(sync, documents).await,
        };
        let outcome = keep_accepted(&mut submission, answer);
        sent += submission.jobs().map(|job| job.counts.total.unsigned_abs()).sum::<u64>();
        if outcome.is_err() {
            failed.cancel();
        }
        accepted.send(AcceptedBatch { lines, unusable, submission }).await?;
        outcome?;
    }
    Ok(sent)
}

async fn wait_for_batches(
    client: &Client,
    mut accepted: mpsc::Receiver<AcceptedBatch>,
    mut timeout: Option<Duration>,
    sending_failed: &CancellationToken,
    report: &mut Report,
) -> Result<()> {
    let mut outcome = Ok(());
    while let Some(AcceptedBatch { lines, mut unusable, mut submission }) = accepted.recv().await {
        if let Some(limit) = timeout
            && let Some(answer) =
                sending_failed.run_until_cancelled(client.wait(submission.clone(), limit)).await
        {
            let waited = keep_accepted(&mut submission, answer);
            // The rest of the file is still sent: it will be searchable when the worker catches up.
            timeout = timeout.filter(|_| waited.is_ok());
            outcome = outcome.and(waited);
        }
        let mut counts = submission.counts();
        counts.total += unusable.len() as i64;
        counts.failed += unusable.len() as i64;
        unusable.extend(submission.failures().into_iter().map(|failure| FailedRecord {
            line: lines.get(failure.position).copied().unwrap_or_default(),
            id: failure.document_id.clone(),
            errors: failure.errors.clone(),
        }));
        outcome = outcome.and(report.add(counts, submission.results(), unusable));
    }
    outcome
}

/// Stores what a call says was accepted, which it also says when it fails midway.
fn keep_accepted(submission: &mut Submission, answer: Result<Submission, Error>) -> Result<()> {
    let (accepted, outcome) = match answer {
        Ok(accepted) => (accepted, Ok(())),
        Err(Error::Interrupted { accepted, source, .. }) => (*accepted, Err((*source).into())),
        Err(Error::Timeout { accepted, .. }) => (*accepted, Err(TimedOut.into())),
        Err(error) => return Err(error.into()),
    };
    *submission = accepted;
    outcome
}

#[derive(Debug, thiserror::Error)]
#[error(
    "gave up waiting; what is pending is safe, and `penstock status` shows how far it has come"
)]
pub(super) struct TimedOut;
