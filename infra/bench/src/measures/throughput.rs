//! Throughput, timed from the first request until the last document is searchable.

use anyhow::Result;
use bytes::Bytes;

use super::{BULK, Shape};
use crate::{
    Bench,
    report::{Samples, Target},
    sides::{Direct, Meilisearch, Penstock, Side, TypesenseClient},
    usage::{self, Cores},
};

/// The request sizes and numbers of clients that direct import is tried with.
const DIRECT_SHAPES: [(usize, usize); 6] =
    [(1_000, 1), (1_000, 2), (1_000, 4), (5_000, 1), (5_000, 2), (10_000, 2)];

impl Bench {
    /// New documents, and then the same again with 1% of them changed.
    pub async fn bulk(&mut self) -> Result<()> {
        let (fields, documents) = (&self.catalogue.fields, self.documents);
        let shape = self.best_direct_shape().await?;
        let requests = |size| self.catalogue.requests(0..documents, size);
        let edited = |size| self.catalogue.edited_requests(0..documents, size, |n| n % 100 == 0);
        let (our_new, our_edited) = (requests(BULK.size), edited(BULK.size));
        let (their_new, their_edited) = (requests(shape.size), edited(shape.size));
        let [mut new, mut direct_new, mut resent, mut direct_resent, mut direct_cpu] =
            <[Samples; 5]>::default();
        let mut cpu = <[Samples; 3]>::default();
        let count = documents as f64;
        for _ in 0..self.rounds {
            let direct = Direct::start(fields).await?;
            let before = usage::cpu(direct.typesense.pid())?;
            direct_new.push(count / direct.load(&their_new, shape.clients).await?);
            direct_cpu.push((usage::cpu(direct.typesense.pid())? - before) / count);
            usage::until_idle(direct.typesense.pid()).await?;
            direct_resent.push(count / direct.load(&their_edited, shape.clients).await?);
            direct.expect(documents).await?;
            drop(direct);

            let penstock = Penstock::start().await?;
            let tenant = penstock.tenant(fields).await?;
            let before = usage::of_penstock(&penstock)?;
            new.push(count / tenant.load(&our_new, BULK.clients).await?);
            for (part, after) in usage::of_penstock(&penstock)?.into_iter().enumerate() {
                cpu[part].push((after - before[part]) / count);
            }
            tenant.expect(documents).await?;
            usage::until_idle(penstock.typesense.pid()).await?;
            resent.push(count / tenant.load(&our_edited, BULK.clients).await?);
            tenant.expect(documents).await?;
        }
        let name = format!("Direct, {} × {}", shape.size, shape.clients);
        let baselines = [Target::AtLeast(0.9).against(&name, &direct_new)];
        self.report.compare_throughput("Bulk load, documents/s", &new, &baselines);
        for (part, cpu) in ["Penstock", "PostgreSQL", "Typesense"].iter().zip(&cpu) {
            let measure = format!("CPU of {part} in that load, µs a document");
            self.report.compare(&measure, cpu, &Target::None.against("Direct", &direct_cpu));
        }
        let baselines = [Target::AtLeast(5.0).against(&name, &direct_resent)];
        self.report.compare_throughput("Resent with 1% changed, documents/s", &resent, &baselines);
        Ok(())
    }

    /// New documents, by Typesense's import route and by `/v1`.
    pub async fn typesense_import(&mut self) -> Result<()> {
        let (fields, documents) = (&self.catalogue.fields, self.documents);
        let requests = self.catalogue.requests(0..documents, BULK.size);
        let [mut imported, mut native] = <[Samples; 2]>::default();
        for _ in 0..self.rounds {
            let penstock = Penstock::start().await?;
            native.push(
                rate(&penstock.tenant(fields).await?, &requests, BULK.clients, documents).await?,
            );
            drop(penstock);
            let penstock = Penstock::start().await?;
            let client = TypesenseClient(penstock.tenant(fields).await?);
            imported.push(rate(&client, &requests, BULK.clients, documents).await?);
        }
        let measure = "Bulk load by Typesense's import route, documents/s";
        self.report.compare(measure, &imported, &Target::AtLeast(0.9).against("`/v1`", &native));
        Ok(())
    }

    /// New documents, with one core for Typesense and one for all the rest. That is nearer to a
    /// deployment, where Typesense has machines of its own.
    pub async fn own_core(&mut self) -> Result<()> {
        let (fields, documents) = (&self.catalogue.fields, self.documents);
        let requests = self.catalogue.requests(0..documents, BULK.size);
        let [mut ours, mut theirs] = <[Samples; 2]>::default();
        usage::pin(std::process::id(), Cores::Second)?;
        for _ in 0..self.rounds {
            let direct = Direct::start(fields).await?;
            usage::pin(direct.typesense.pid(), Cores::First)?;
            theirs.push(rate(&direct, &requests, BULK.clients, documents).await?);
            drop(direct);
            let penstock = Penstock::start().await?;
            usage::pin(penstock.typesense.pid(), Cores::First)?;
            let tenant = penstock.tenant(fields).await?;
            ours.push(rate(&tenant, &requests, BULK.clients, documents).await?);
        }
        let name = format!("Direct, {} × {}", BULK.size, BULK.clients);
        let measure = "Bulk load, Typesense on a core of its own, documents/s";
        self.report.compare(measure, &ours, &Target::None.against(&name, &theirs));
        usage::pin(std::process::id(), Cores::All)
    }

    /// Finds the fastest way to import directly, by trying each on a quarter of the documents.
    async fn best_direct_shape(&self) -> Result<Shape> {
        if self.quick {
            return Ok(BULK);
        }
        let (mut best, mut best_seconds) = (BULK, f64::MAX);
        for (size, clients) in DIRECT_SHAPES {
            let requests = self.catalogue.requests(0..self.documents / 4, size);
            let seconds =
                Direct::start(&self.catalogue.fields).await?.load(&requests, clients).await?;
            eprintln!("direct, {size} × {clients}: {seconds:.2} s");
            if seconds < best_seconds {
                (best, best_seconds) = (Shape { size, clients }, seconds);
            }
        }
        Ok(best)
    }

    pub async fn small_requests(&mut self) -> Result<()> {
        let (fields, documents) = (&self.catalogue.fields, self.documents);
        let requests = self.catalogue.requests(0..documents, 100);
        let [mut ours, mut direct, mut peer] = <[Samples; 3]>::default();
        let mut name = String::new();
        for _ in 0..self.rounds {
            direct.push(rate(&Direct::start(fields).await?, &requests, 1, documents).await?);
            let penstock = Penstock::start().await?;
            ours.push(rate(&penstock.tenant(fields).await?, &requests, 1, documents).await?);
            drop(penstock);
            if !self.quick {
                let meilisearch = Meilisearch::start(fields).await?;
                peer.push(rate(&meilisearch, &requests, 1, documents).await?);
                name = meilisearch.name().await?;
            }
        }
        let mut baselines = vec![Target::AtLeast(1.25).against("Direct", &direct)];
        baselines.extend((!self.quick).then(|| Target::None.against(&name, &peer)));
        self.report.compare_throughput("Requests of 100, documents/s", &ours, &baselines);
        Ok(())
    }
}

/// Loads `count` documents, checks that all arrived, and returns documents a second.
async fn rate(side: &impl Side, requests: &[Bytes], clients: usize, count: usize) -> Result<f64> {
    let seconds = side.load(requests, clients).await?;
    side.expect(count).await.map(|()| count as f64 / seconds)
}
