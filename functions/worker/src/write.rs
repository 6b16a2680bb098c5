//! A turn's writes: read a batch, import it, settle it. No transaction is open in between.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Instant,
};

use penstock_store::{Half, Lease, Release};

use crate::{
    Worker,
    turn::{Interruption, Step, as_found, target},
};

struct Written {
    release: Release,
    /// All went well, and nothing else waits for a turn.
    go_on: bool,
}

impl Worker {
    /// A bulk load goes as two streams of batches, each with half of the ids, so that Typesense
    /// works on one while the other is read or settled. They stop as soon as anyone else waits.
    pub(crate) async fn write(
        &self,
        lease: &Lease,
        deadline: Instant,
        stream: bool,
    ) -> Step<Release> {
        self.prepare_live(lease, deadline).await?;
        let is_bulk = lease.backlog > self.settings.batch_size.into();
        if !(stream && is_bulk) || lease.building || lease.row_limit.is_some() {
            let written = self.write_batch(lease, None, deadline).await?;
            return Ok(written.map_or_else(|| as_found(lease), |written| written.release));
        }
        let stop = AtomicBool::new(false);
        let stream = |half| self.stream(lease, half, deadline, &stop);
        match tokio::join!(stream(Half::Even), stream(Half::Odd)) {
            // It may have left ids in flight, so the lease must run out and not be given back.
            (Err(error @ Interruption::Store(_)), _) | (_, Err(error)) | (Err(error), _) => {
                Err(error)
            }
            (Ok(even), Ok(odd)) => {
                let trouble = |end: &Release| (end.outages, end.row_limit.is_some());
                let worse = even.into_iter().chain(odd).max_by_key(trouble);
                Ok(worse.unwrap_or_else(|| as_found(lease)))
            }
        }
    }

    /// Returns how its last batch would leave the lease, if it had any.
    async fn stream(
        &self,
        lease: &Lease,
        half: Half,
        deadline: Instant,
        stop: &AtomicBool,
    ) -> Step<Option<Release>> {
        // The last import still gets most of its time.
        let until = deadline - self.settings.import_timeout * 3 / 4;
        let mut last = None;
        loop {
            let written = self.write_batch(lease, Some(half), deadline).await;
            if !matches!(written, Ok(Some(Written { go_on: true, .. }))) || Instant::now() > until {
                stop.store(true, Relaxed);
            }
            last = written?.map(|written| written.release).or(last);
            if stop.load(Relaxed) {
                return Ok(last);
            }
        }
    }

    /// Nothing if no row is due.
    async fn write_batch(
        &self,
        lease: &Lease,
        half: Option<Half>,
        deadline: Instant,
    ) -> Step<Option<Written>> {
        let (rows, bytes) = self.batch_size(lease, &lease.index.live.schema);
        // A reindex has to copy each of these again, and must gain on them to reach its switch.
        let share = if lease.building || half.is_some() { 2 } else { 1 };
        let batch =
            self.store.read_batch(lease, half, (rows.div_ceil(share), bytes / share)).await?;
        if batch.rows.is_empty() {
            return Ok(None);
        }

        let started = Instant::now();
        let projection =
            self.project(lease, target(lease, &lease.index.live), &batch, deadline).await?;
        let settled =
            self.store.settle(lease, &batch, &projection.verdicts, projection.unknown).await;
        let settled = self.repair_if_lease_lost(lease, &batch, settled).await?;
        if projection.any_waits() {
            self.texts_queued.notify_one();
        }
        self.metrics.projected.add(settled.projected);
        self.metrics.failed.add(settled.failed);
        tracing::info!(
            projected = settled.projected,
            failed = settled.failed,
            import_ms = started.elapsed().as_millis() as u64,
            job_ids = batch.job_ids(),
            "settled a batch"
        );

        if let Some(missing @ penstock_typesense::Error::NotFound) = projection.outage {
            return Err(missing.into());
        }
        let went_well = projection.verdicts.len() == batch.documents.len();
        let go_on = went_well && !settled.others_wait;
        Ok(Some(Written { release: self.release(lease, &projection), go_on }))
    }
}
