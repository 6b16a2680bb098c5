//! Sends batches, a few at a time, and follows each until it is searchable.

use std::{
    collections::{HashSet, VecDeque},
    mem,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Result;
use penstock_client::{Client, DocumentId, Error, Submission};
use serde_json::value::RawValue;
use tokio::{sync::mpsc, task::JoinHandle};

use super::{
    batches::Batch,
    report::{Failed, Report},
};

const IN_FLIGHT: usize = 3;
/// Sending pauses this many batches ahead of the worker, since each one's line numbers are kept.
const UNSETTLED: usize = 250;

/// Where documents go.
#[derive(Clone)]
pub(super) struct Destination {
    pub client: Client,
    /// The index's id, so that one made anew under the same slug gets none of them.
    pub index: String,
}

impl Destination {
    async fn write(self, documents: Vec<Box<RawValue>>) -> Result<Submission, Error> {
        self.client.upsert(&self.index, documents).await
    }
}

struct Flight {
    /// Without its documents.
    batch: Batch,
    request: JoinHandle<Result<Submission, Error>>,
}

struct Accepted {
    lines: Vec<u64>,
    unusable: Vec<Failed>,
    submission: Submission,
}

/// Waits up to `patience` for each batch, if there is any. Whatever happens, `report` has all that
/// is known to be accepted.
pub(super) async fn run(
    to: &Destination,
    batches: mpsc::Receiver<Batch>,
    patience: Option<Duration>,
    report: &mut Report,
) -> Result<()> {
    let (accepted, unsettled) = mpsc::channel(UNSETTLED);
    let waiting = AtomicBool::new(patience.is_some());
    let sending =
        async { send(to, batches, accepted).await.inspect_err(|_| waiting.store(false, Relaxed)) };
    let settling = settle(&to.client, unsettled, patience.unwrap_or_default(), &waiting, report);
    let (sent, settled) = tokio::join!(sending, settling);
    sent.and(settled)
}

async fn send(
    to: &Destination,
    mut batches: mpsc::Receiver<Batch>,
    accepted: mpsc::Sender<Accepted>,
) -> Result<()> {
    let (mut flights, mut ending) = (VecDeque::new(), Ok(()));
    while let Some(mut batch) = batches.recv().await {
        while ending.is_ok()
            && must_wait(&flights, &batch.ids)
            && let Some(flight) = flights.pop_front()
        {
            ending = land(flight, &accepted).await;
        }
        if ending.is_err() {
            break;
        }
        let request = tokio::spawn(to.clone().write(mem::take(&mut batch.documents)));
        flights.push_back(Flight { batch, request });
    }
    for flight in flights {
        ending = ending.and(land(flight, &accepted).await);
    }
    ending
}

/// Two requests with the same id are never in flight together, so the later record always wins.
fn must_wait(flights: &VecDeque<Flight>, ids: &HashSet<DocumentId>) -> bool {
    flights.len() == IN_FLIGHT || flights.iter().any(|flight| !flight.batch.ids.is_disjoint(ids))
}

async fn land(flight: Flight, accepted: &mpsc::Sender<Accepted>) -> Result<()> {
    let Batch { lines, unusable, .. } = flight.batch;
    let (submission, ending) = salvage(flight.request.await?);
    let sent = accepted.send(Accepted { lines, unusable, submission }).await;
    ending.and(sent.map_err(|_| anyhow::anyhow!("the report has stopped")))
}

async fn settle(
    client: &Client,
    mut unsettled: mpsc::Receiver<Accepted>,
    patience: Duration,
    waiting: &AtomicBool,
    report: &mut Report,
) -> Result<()> {
    let mut ending = Ok(());
    while let Some(Accepted { lines, mut unusable, mut submission }) = unsettled.recv().await {
        if waiting.load(Relaxed) {
            let waited;
            (submission, waited) = salvage(client.wait(submission, patience).await);
            // The rest of the file is still sent: it will be searchable when the worker catches up.
            waiting.fetch_and(waited.is_ok(), Relaxed);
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
