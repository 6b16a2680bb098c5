//! Sends a batch to a collection and settles it. Writes, repairs and a reindex's copies all go
//! through here. No transaction is open while Typesense is called.

use std::{collections::BTreeSet, time::Instant};

use penstock_domain::{
    collection::Collection,
    queue::{Batch, BatchReport, Verdict},
};
use penstock_store::{Error as StoreError, queue::Settled};

use crate::{
    import::{Contents, Import},
    turn_context::{Turn, TurnResult},
    vectors,
};

/// What a batch's collection is to its index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    Live,
    /// It is the live one, and is not in Typesense. Its documents are only checked against its schema.
    Asleep,
    /// A reindex is building it.
    Building,
    /// A wake is building it. A document that lacks a vector is sent without, and again once that has come.
    Waking,
    /// It belongs to a dry run, so documents are only checked against its schema.
    DryRun,
}

pub(crate) struct Sent {
    pub settled: Settled,
    /// Every document got a verdict.
    pub whole: bool,
}

/// Fails with Typesense's error after an outage, once what was learnt before it has been settled.
pub(crate) async fn send_batch(
    turn: Turn<'_>,
    collection: &Collection,
    batch: &Batch,
    destination: Destination,
) -> TurnResult<Sent> {
    let (Turn { worker, lease, .. }, started) = (turn, Instant::now());
    let mut import = Import::new(turn, collection, batch);
    let mut contents = import.check_contents();
    let in_order = batch.documents.keys().filter_map(|id| contents.get(id));
    let changes = Vec::from_iter(in_order.flat_map(|document| &document.changes).cloned());
    if !changes.is_empty() {
        // They were accepted under another schema. The batch stays queued until Typesense has the fields.
        worker.store.catalog.change_schema(lease, collection.id, |it| it.take_in(&changes)).await?;
        import.report = BatchReport::default();
    } else if let Destination::DryRun | Destination::Asleep = destination {
        import.pretend_to_send();
    } else {
        import.hold_for_rebuild(&mut contents);
        warn_of_misfits(turn, collection, &contents).await?;
        let found =
            vectors::look_up(turn, collection, batch, &contents, &mut import.report).await?;
        let waiting = match destination {
            Destination::Waking => import.take_waiting(),
            _ => Vec::new(),
        };
        worker.store.queue.record_in_flight(lease, batch, import.ids_to_record()).await?;
        import.send(&vectors::attach(contents, &found)).await;
        import.keep_waiting(waiting);
    }
    if let Destination::Building | Destination::Waking = destination {
        import.delete_rejected().await;
    }
    if let Destination::Building | Destination::Waking | Destination::DryRun = destination {
        import.prefix_errors("in the reindex: ");
    }

    let Import { report, failed_together, outage, .. } = import;
    let limit = match (failed_together, &outage) {
        (Some(documents), _) => Some(documents / 2),
        (None, None) if !report.verdicts.is_empty() => {
            collection.batch_limit.map(|limit| 2 * limit)
        }
        (None, _) => collection.batch_limit,
    };
    let limit = limit.filter(|limit| *limit < turn.slice_size());
    let settled = worker.store.queue.settle(lease, collection, batch, &report, limit).await;
    if let Err(StoreError::LeaseLost) = settled {
        worker
            .store
            .queue
            .repair_after_lost_lease(lease.index.id, batch.documents.keys().collect())
            .await?;
    }
    let settled = settled?;

    if report.verdicts.values().any(|verdict| matches!(verdict, Verdict::Waiting(_))) {
        worker.texts_queued.notify_one();
    }
    if let Destination::Live | Destination::Asleep = destination {
        worker.metrics.projected.add(settled.completed_writes);
        worker.metrics.failed.add(settled.failed_writes);
        tracing::info!(
            projected = settled.completed_writes,
            failed = settled.failed_writes,
            import_ms = started.elapsed().as_millis() as u64,
            job_ids = batch.job_ids(),
            "settled a batch"
        );
    }
    let whole = report.verdicts.len() == batch.documents.len();
    outage.map_or(Ok(Sent { settled, whole }), |error| Err(error.into()))
}

/// Says on the index that some stored values are left unindexed, because they do not fit their field.
async fn warn_of_misfits(
    turn: Turn<'_>,
    collection: &Collection,
    contents: &Contents<'_>,
) -> TurnResult {
    let misfits = contents.values().flat_map(|document| &document.misfits);
    let fields = BTreeSet::from_iter(misfits.map(|misfit| &misfit.field));
    let warning = |field| {
        format!(
            "some values that were stored before the field {field:?} was added do not fit it, and \
             are not indexed; a dry run of a reindex that gives the fields lists their documents"
        )
    };
    let warnings = Vec::from_iter(fields.into_iter().map(warning));
    if !warnings.is_empty() {
        turn.store().catalog.add_warnings(collection.id, &warnings).await?;
    }
    Ok(())
}
