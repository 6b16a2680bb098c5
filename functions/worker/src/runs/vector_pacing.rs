//! Keeps the reindex of a schema with embedded fields in step with the embeddings provider.

use std::time::{Duration, Instant};

use penstock_domain::collection::Collection;
use penstock_store::{runs::StepResult, vectors::TextBacklog};

use super::wait;
use crate::{
    send::{self, Destination},
    turn_context::{Turn, TurnResult},
};

/// How many texts the copy may queue ahead of the provider.
const MOST_TEXTS_AHEAD: usize = 5_000;
/// How many texts a switch waits for. One turn embeds as many by default.
const MOST_TEXTS_AT_SWITCH: usize = 128;
const VECTOR_POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Returns a step to take instead of copying further: sending a full batch of documents whose
/// vectors have come, or waiting for the provider. So the copy's progress follows the provider's.
pub(super) async fn keep_pace(
    turn: Turn<'_>,
    collection: &Collection,
    destination: Destination,
) -> TurnResult<Option<StepResult>> {
    let size = turn.batch_size(collection);
    let ready = turn.store().queue.read_batch(turn.lease, collection.id, None, size).await?;
    if ready.tasks.len() >= size.tasks {
        send::send_batch(turn, collection, &ready, destination).await?;
        return Ok(Some(StepResult::default()));
    }
    let backlog = turn.store().vectors.text_backlog(collection.id, MOST_TEXTS_AHEAD).await?;
    let has_to_wait = backlog.texts >= MOST_TEXTS_AHEAD
        && !goes_on_without(turn, collection, destination).await?;
    Ok(has_to_wait.then(|| StepResult::pause(wait::POLL_INTERVAL)))
}

/// Whether a build stops waiting for its vectors. A wake does once the provider or the plan refuses them,
/// which would otherwise keep the whole index out of search. They are added when they come.
pub(super) async fn goes_on_without(
    turn: Turn<'_>,
    collection: &Collection,
    destination: Destination,
) -> TurnResult<bool> {
    Ok(destination == Destination::Waking && turn.store().vectors.is_stalled(collection.id).await?)
}

/// Waits briefly, with the index's lease held, for the last few vectors, and sends their documents.
/// Under steady writes some document would otherwise always be waiting, and the switch would never come.
pub(super) async fn wait_for_last_vectors(
    turn: Turn<'_>,
    collection: &Collection,
    destination: Destination,
) -> TurnResult {
    let timeout = turn.worker.settings.import_timeout;
    // The import that follows needs half of the turn's time, and a probe may follow that.
    let until = (Instant::now() + timeout / 5).min(turn.deadline - timeout * 3 / 5);
    let mut has_waited = false;
    while Instant::now() + timeout / 20 < until {
        match turn.store().vectors.text_backlog(collection.id, MOST_TEXTS_AT_SWITCH + 1).await? {
            TextBacklog { texts: 0, .. } if has_waited => {
                let size = turn.batch_size(collection);
                let ready =
                    turn.store().queue.read_batch(turn.lease, collection.id, None, size).await?;
                return send::send_batch(turn, collection, &ready, destination).await.map(drop);
            }
            TextBacklog { texts: 1..=MOST_TEXTS_AT_SWITCH, provider_is_serving: true } => {
                has_waited = true
            }
            _ => break,
        }
        if !turn.worker.embed_until(Some(collection.id), until).await? {
            tokio::time::sleep(VECTOR_POLL_INTERVAL).await;
        }
    }
    Ok(())
}
