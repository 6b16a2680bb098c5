//! What one request costs its caller.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use bytes::Bytes;

use super::BULK;
use crate::{
    Bench,
    relay::Relay,
    report::{Samples, Target},
    sides::{Direct, Meilisearch, Penstock, Side},
};

const REQUESTS: usize = 100;
/// The worker's default, which is what "a bulk batch" means.
const WORKER_BATCH: f64 = 2_500.0;

impl Bench {
    pub async fn latency(&mut self) -> Result<()> {
        let fields = &self.catalogue.fields;
        let singles = self.catalogue.requests(0..REQUESTS, 1);
        let hundreds = self.catalogue.requests(REQUESTS..101 * REQUESTS, 100);
        let [mut ack, mut peer_ack, mut single, mut direct_single] =
            [(); 4].map(|()| Samples::default());
        let mut name = String::new();
        for _ in 0..self.rounds {
            direct_single.0.push(one_by_one(&Direct::start(fields).await?, &singles).await?.1);
            let penstock = Penstock::start().await?;
            let tenant = penstock.tenant(fields).await?;
            single.0.push(one_by_one(&tenant, &singles).await?.1);
            ack.0.push(one_by_one(&tenant, &hundreds).await?.0);
            tenant.expect(101 * REQUESTS).await?;
            drop(penstock);
            let meilisearch = Meilisearch::start(fields).await?;
            peer_ack.0.push(one_by_one(&meilisearch, &hundreds).await?.0);
            name = meilisearch.name().await?;
        }
        let measure = "Acknowledging 100 documents, median ms";
        self.report.compare(measure, &ack, (&name, &peer_ack), Target::AtMost(1.5));
        let measure = "One write to searchable, idle, median ms";
        self.report.compare(measure, &single, ("Direct", &direct_single), Target::AtMost(10.0));
        Ok(())
    }

    pub async fn under_load(&mut self) -> Result<()> {
        let (fields, documents) = (&self.catalogue.fields, self.documents);
        let bulk = self.catalogue.requests(0..documents, BULK.0);
        let singles = self.catalogue.requests(0..5_000, 1);
        let [mut p99, mut batch] = [(); 2].map(|()| Samples::default());
        for _ in 0..self.rounds {
            let penstock = Penstock::start().await?;
            let (loader, editor) = (penstock.tenant(fields).await?, penstock.tenant(fields).await?);
            let (loaded, mut waits) = (Cell::new(false), Samples::default());
            let loading = async { loader.load(&bulk, BULK.1).await.inspect(|_| loaded.set(true)) };
            let editing = async {
                for single in singles.iter().take_while(|_| !loaded.get()) {
                    waits.0.push(timed(&editor, single).await?.1);
                    tokio::time::sleep(Duration::from_millis(30)).await;
                }
                Ok(())
            };
            let (seconds, ()) = tokio::try_join!(loading, editing)?;
            loader.expect(documents).await?;
            editor.expect(waits.0.len()).await?;
            p99.0.push(waits.quantile(0.99));
            batch.0.push(1_000.0 * seconds * WORKER_BATCH / documents as f64);
        }
        let measure = "One write to searchable beside a bulk load, p99 ms";
        self.report.compare(measure, &p99, ("One bulk batch", &batch), Target::AtMost(3.0));
        Ok(())
    }

    pub async fn round_trips(&mut self) -> Result<()> {
        let penstock = Penstock::start().await?;
        let relay = Relay::start(&penstock.postgres.url("postgres")).await?;
        let (_process, url) = penstock.api_on(relay.url.as_str()).await?;
        let tenant = penstock.tenant(&self.catalogue.fields).await?.at(&url);
        let [mut one, mut many] = [(); 2].map(|()| Samples::default());
        for round in 0..self.rounds as usize {
            for (size, counts) in [(1, &mut one), (5_000, &mut many)] {
                let first = 10_000 * round + size;
                let lines = self.catalogue.requests(first..first + size, size).remove(0);
                // So that the connection is open, and was last used a moment ago.
                tenant.count().await?;
                relay.take();
                let job = tenant.send(lines).await?;
                ensure!(job["results"]["created"] == size, "not all were stored: {job}");
                counts.0.push(relay.take().into());
            }
        }
        let measure = "Round trips to PostgreSQL for 5,000 documents";
        self.report.compare(measure, &many, ("For one", &one), Target::AtMost(1.0));
        Ok(())
    }
}

/// Milliseconds until the request is acknowledged, and until it is searchable.
async fn timed(side: &impl Side, lines: &Bytes) -> Result<(f64, f64)> {
    let started = Instant::now();
    let acknowledgement = side.send(lines.clone()).await?;
    let acknowledged = started.elapsed();
    side.finish(&acknowledgement).await?;
    Ok((1_000.0 * acknowledged.as_secs_f64(), 1_000.0 * started.elapsed().as_secs_f64()))
}

/// The medians of both, with the system idle before each request.
async fn one_by_one(side: &impl Side, requests: &[Bytes]) -> Result<(f64, f64)> {
    let [mut acknowledged, mut searchable] = [(); 2].map(|()| Samples::default());
    for lines in requests {
        tokio::time::sleep(Duration::from_millis(10)).await;
        let times = timed(side, lines).await?;
        acknowledged.0.push(times.0);
        searchable.0.push(times.1);
    }
    Ok((acknowledged.median(), searchable.median()))
}
