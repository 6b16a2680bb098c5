//! A turn that sends an index's pending writes and repairs to its live collection.

use penstock_domain::{
    collection::Health,
    queue::{BatchSize, Half},
};
use tokio_util::sync::CancellationToken;

use crate::{
    collections::{self, Prepared},
    send::{self, Destination, Sent},
    turn_context::{Turn, TurnEnd, TurnError, TurnResult},
};

pub(crate) async fn send_writes(turn: Turn<'_>) -> TurnResult<TurnEnd> {
    if turn.live().health == Health::Asleep {
        return send_one_batch(turn, None).await.map(|_| TurnEnd::NothingSent);
    } else if let Prepared::NeedsRebuild(_) = collections::prepare_live(turn).await? {
        return Ok(TurnEnd::NothingSent);
    }
    let is_bulk_load = turn.lease.backlog > turn.slice_size() as i64;
    let is_building = turn.lease.status.building_run().is_some();
    if !is_bulk_load || is_building || turn.live().batch_limit.is_some() {
        return Ok(send_one_batch(turn, None)
            .await?
            .map_or(TurnEnd::NothingSent, |_| TurnEnd::Served));
    }
    // A bulk load goes as two streams of batches, each with half of the ids, so that Typesense works
    // on one while the other is read or settled.
    let stop = CancellationToken::new();
    match tokio::join!(stream(turn, Half::Even, &stop), stream(turn, Half::Odd, &stop)) {
        (Err(error @ TurnError::Store(_)), _) | (_, Err(error)) | (Err(error), _) => Err(error),
        (Ok(TurnEnd::NothingSent), Ok(end)) | (Ok(end), Ok(_)) => Ok(end),
    }
}

/// Sends batches until either stream runs out of work or meets trouble, anyone else waits for a
/// turn, or a quarter of the turn's time is gone. So the last import still has most of its time.
async fn stream(turn: Turn<'_>, half: Half, stop: &CancellationToken) -> TurnResult<TurnEnd> {
    let _stops_the_other_stream = stop.drop_guard_ref();
    let mut end = TurnEnd::NothingSent;
    while let Some(sent) = send_one_batch(turn, Some(half)).await? {
        end = TurnEnd::Served;
        if !sent.whole
            || sent.settled.others_are_waiting
            || stop.is_cancelled()
            || !turn.has_time_for_a_batch()
        {
            break;
        }
    }
    Ok(end)
}

/// Returns `None` if nothing was due.
async fn send_one_batch(turn: Turn<'_>, half: Option<Half>) -> TurnResult<Option<Sent>> {
    let mut size = turn.batch_size(turn.live());
    // A reindex has to send each of these documents again, and must gain on them to reach its switch.
    if half.is_some() || turn.lease.status.building_run().is_some() {
        size = BatchSize { tasks: size.tasks.div_ceil(2), bytes: size.bytes / 2 };
    }
    let batch = turn.store().queue.read_batch(turn.lease, turn.live().id, half, size).await?;
    if batch.tasks.is_empty() {
        return Ok(None);
    }
    let destination = match turn.live().health {
        Health::Asleep => Destination::Asleep,
        _ => Destination::Live,
    };
    send::send_batch(turn, turn.live(), &batch, destination).await.map(Some)
}
