//! From the first request until the last document is searchable.

use anyhow::Result;
use bytes::Bytes;

use super::BULK;
use crate::{
    Bench,
    report::{Samples, Target},
    sides::{Direct, Meilisearch, Penstock, Side},
    usage::{self, Cores},
};

const DIRECT_SHAPES: [(usize, usize); 6] =
    [(1_000, 1), (1_000, 2), (1_000, 4), (5_000, 1), (5_000, 2), (10_000, 2)];

impl Bench {
    /// New documents, and then the same again with 1% of them changed.
    pub async fn bulk(&mut self) -> Result<()> {
        let (fields, documents) = (&self.catalogue.fields, self.documents);
        let shape = self.best_direct_shape().await?;
        let [ours, theirs] = [BULK.0, shape.0].map(|size| {
            let edited = self.catalogue.edited_requests(0..documents, size, |n| n % 100 == 0);
            (self.catalogue.requests(0..documents, size), edited)
        });
        let [mut new, mut direct_new, mut resent, mut direct_resent, mut direct_cpu] =
            [(); 5].map(|()| Samples::default());
        let mut cpu = [(); 3].map(|()| Samples::default());
        let count = documents as f64;
        for _ in 0..self.rounds {
            let direct = Direct::start(fields).await?;
            let before = usage::cpu(direct.typesense.pid())?;
            direct_new.0.push(count / direct.load(&theirs.0, shape.1).await?);
            direct_cpu.0.push((usage::cpu(direct.typesense.pid())? - before) / count);
            direct_resent.0.push(count / direct.load(&theirs.1, shape.1).await?);
            direct.expect(documents).await?;
            drop(direct);

            let penstock = Penstock::start().await?;
            let tenant = penstock.tenant(fields).await?;
            let before = usage::of_penstock(&penstock)?;
            new.0.push(count / tenant.load(&ours.0, BULK.1).await?);
            for (part, after) in usage::of_penstock(&penstock)?.into_iter().enumerate() {
                cpu[part].0.push((after - before[part]) / count);
            }
            tenant.expect(documents).await?;
            resent.0.push(count / tenant.load(&ours.1, BULK.1).await?);
            tenant.expect(documents).await?;
        }
        let name = format!("Direct, {} × {}", shape.0, shape.1);
        self.report.race("New documents", &new, &[(&name, &direct_new, 0.9)]);
        for (part, cpu) in ["Penstock", "PostgreSQL", "Typesense"].iter().zip(&cpu) {
            let measure = format!("CPU of {part} in that load, µs a document");
            self.report.compare(&measure, cpu, ("Direct", &direct_cpu), Target::None);
        }
        let others = [("Direct, resent", &direct_resent, 5.0), ("Direct, new", &direct_new, 5.0)];
        self.report.race("Resent with 1% changed", &resent, &others);
        Ok(())
    }

    /// New documents, with one core for Typesense and one for all the rest. That is nearer to a
    /// deployment, where Typesense has machines of its own.
    pub async fn own_core(&mut self) -> Result<()> {
        let (fields, documents) = (&self.catalogue.fields, self.documents);
        let requests = self.catalogue.requests(0..documents, BULK.0);
        let [mut ours, mut theirs] = [(); 2].map(|()| Samples::default());
        usage::confine(std::process::id(), Cores::Second)?;
        for _ in 0..self.rounds {
            let direct = Direct::start(fields).await?;
            usage::confine(direct.typesense.pid(), Cores::First)?;
            theirs.0.push(rate(&direct, &requests, BULK.1, documents).await?);
            drop(direct);
            let penstock = Penstock::start().await?;
            usage::confine(penstock.typesense.pid(), Cores::First)?;
            ours.0.push(rate(&penstock.tenant(fields).await?, &requests, BULK.1, documents).await?);
        }
        let name = format!("Direct, {} × {}", BULK.0, BULK.1);
        let measure = "New documents, Typesense on a core of its own, documents/s";
        self.report.compare(measure, &ours, (&name, &theirs), Target::None);
        usage::confine(std::process::id(), Cores::All)
    }

    /// Tried on a quarter of the documents.
    async fn best_direct_shape(&self) -> Result<(usize, usize)> {
        let mut best = (f64::MAX, DIRECT_SHAPES[0]);
        for (size, clients) in DIRECT_SHAPES {
            let requests = self.catalogue.requests(0..self.documents / 4, size);
            let seconds =
                Direct::start(&self.catalogue.fields).await?.load(&requests, clients).await?;
            eprintln!("direct, {size} × {clients}: {seconds:.2} s");
            if seconds < best.0 {
                best = (seconds, (size, clients));
            }
        }
        Ok(best.1)
    }

    pub async fn small_requests(&mut self) -> Result<()> {
        let (fields, documents) = (&self.catalogue.fields, self.documents);
        let requests = self.catalogue.requests(0..documents, 100);
        let [mut ours, mut direct, mut peer] = [(); 3].map(|()| Samples::default());
        let mut name = String::new();
        for _ in 0..self.rounds {
            direct.0.push(rate(&Direct::start(fields).await?, &requests, 1, documents).await?);
            let penstock = Penstock::start().await?;
            ours.0.push(rate(&penstock.tenant(fields).await?, &requests, 1, documents).await?);
            drop(penstock);
            let meilisearch = Meilisearch::start(fields).await?;
            peer.0.push(rate(&meilisearch, &requests, 1, documents).await?);
            name = meilisearch.name().await?;
        }
        let others = [("Direct, 100 × 1", &direct, 1.25), (&name, &peer, 4.0)];
        self.report.race("New documents in requests of 100", &ours, &others);
        Ok(())
    }
}

async fn rate(
    side: &impl Side,
    requests: &[Bytes],
    clients: usize,
    documents: usize,
) -> Result<f64> {
    let seconds = side.load(requests, clients).await?;
    side.expect(documents).await.map(|()| documents as f64 / seconds)
}
