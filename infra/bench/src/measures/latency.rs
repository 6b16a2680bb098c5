//! The latency of single requests, and their round trips to PostgreSQL.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::BULK;
use crate::{
    Bench,
    relay::Relay,
    report::{Samples, Target, median, quantile},
    sides::{Direct, Meilisearch, Penstock, Side},
};

const REQUESTS: usize = 100;
/// The worker's default batch size, which is what "one bulk batch" means in the table.
const WORKER_BATCH: f64 = 2_500.0;

impl Bench {
    pub async fn latency(&mut self) -> Result<()> {
        let fields = &self.catalogue.fields;
        let singles = self.catalogue.requests(0..REQUESTS, 1);
        let hundreds = self.catalogue.requests(REQUESTS..101 * REQUESTS, 100);
        let [mut ack, mut peer_ack, mut single, mut direct] = <[Samples; 4]>::default();
        let mut name = String::new();
        for _ in 0..self.rounds {
            direct.push(one_by_one(&Direct::start(fields).await?, &singles).await?.searchable);
            let penstock = Penstock::start().await?;
            let tenant = penstock.tenant(fields).await?;
            single.push(one_by_one(&tenant, &singles).await?.searchable);
            ack.push(one_by_one(&tenant, &hundreds).await?.acknowledged);
            tenant.expect(101 * REQUESTS).await?;
            drop(penstock);
            let meilisearch = Meilisearch::start(fields).await?;
            peer_ack.push(one_by_one(&meilisearch, &hundreds).await?.acknowledged);
            name = meilisearch.name().await?;
        }
        let measure = "Acknowledging 100 documents, median ms";
        self.report.compare(measure, &ack, &Target::AtMost(1.5).against(&name, &peer_ack));
        let measure = "One write to searchable, idle, median ms";
        self.report.compare(measure, &single, &Target::AtMost(10.0).against("Direct", &direct));
        Ok(())
    }

    pub async fn under_load(&mut self) -> Result<()> {
        let (fields, documents) = (&self.catalogue.fields, self.documents);
        let bulk = self.catalogue.requests(0..documents, BULK.size);
        let singles = self.catalogue.requests(0..5_000, 1);
        let [mut p99, mut batch] = <[Samples; 2]>::default();
        for _ in 0..self.rounds {
            let penstock = Penstock::start().await?;
            let (loader, editor) = (penstock.tenant(fields).await?, penstock.tenant(fields).await?);
            let (loaded, mut waits) = (CancellationToken::new(), Samples::new());
            let loading = loader.load(&bulk, BULK.clients).inspect(|_| loaded.cancel());
            let editing = async {
                for single in singles.iter().take_while(|_| !loaded.is_cancelled()) {
                    waits.push(timed(&editor, single).await?.searchable);
                    tokio::time::sleep(Duration::from_millis(30)).await;
                }
                Ok(())
            };
            let (seconds, ()) = tokio::try_join!(loading, editing)?;
            loader.expect(documents).await?;
            editor.expect(waits.len()).await?;
            p99.push(quantile(&waits, 0.99));
            batch.push(1_000.0 * seconds * WORKER_BATCH / documents as f64);
        }
        let measure = "One write to searchable beside a bulk load, p99 ms";
        self.report.compare(measure, &p99, &Target::AtMost(3.0).against("One bulk batch", &batch));
        Ok(())
    }

    pub async fn round_trips(&mut self) -> Result<()> {
        let penstock = Penstock::start().await?;
        let relay = Relay::start(&penstock.postgres.url("postgres")).await?;
        let (_process, url) = penstock.api_on(relay.url.as_str()).await?;
        let tenant = penstock.tenant(&self.catalogue.fields).await?.at(&url);
        let [mut one, mut some, mut many] = <[Samples; 3]>::default();
        for round in 0..self.rounds as usize {
            for (size, counts) in [(1, &mut one), (500, &mut some), (5_000, &mut many)] {
                let first = 10_000 * round + size;
                let lines = self.catalogue.requests(first..first + size, size).remove(0);
                // A search first, so that opening or checking the connection is not counted.
                tenant.count().await?;
                relay.take_count();
                let job = tenant.send(lines).await?;
                ensure!(job["results"]["created"] == size, "not all were stored: {job}");
                counts.push(relay.take_count().into());
            }
        }
        let measure = "Round trips to PostgreSQL for 5,000 documents";
        self.report.compare(measure, &many, &Target::AtMost(1.0).against("For 500", &some));
        self.report.compare(measure, &many, &Target::None.against("For one", &one));
        Ok(())
    }
}

/// Milliseconds from the start of a request.
struct Latency {
    acknowledged: f64,
    searchable: f64,
}

async fn timed(side: &impl Side, lines: &Bytes) -> Result<Latency> {
    let started = Instant::now();
    let acknowledgement = side.send(lines.clone()).await?;
    let acknowledged = 1_000.0 * started.elapsed().as_secs_f64();
    side.finish(&acknowledgement).await?;
    Ok(Latency { acknowledged, searchable: 1_000.0 * started.elapsed().as_secs_f64() })
}

/// Sends each request to an idle system, and returns the median latencies.
async fn one_by_one(side: &impl Side, requests: &[Bytes]) -> Result<Latency> {
    let [mut acknowledged, mut searchable] = <[Samples; 2]>::default();
    for lines in requests {
        tokio::time::sleep(Duration::from_millis(10)).await;
        let latency = timed(side, lines).await?;
        acknowledged.push(latency.acknowledged);
        searchable.push(latency.searchable);
    }
    Ok(Latency { acknowledged: median(&acknowledged), searchable: median(&searchable) })
}
