//! Whether a document costs more when there are many, or many indexes.

use anyhow::Result;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::BULK;
use crate::{
    Bench,
    report::{Samples, Target},
    sides::{Penstock, Side},
    usage,
};

const MEASURES: [&str; 3] = [
    "Penstock's CPU, µs a document",
    "PostgreSQL's CPU, µs a document",
    "Penstock's peak memory, MB",
];

impl Bench {
    pub async fn scale(&mut self, indexes: usize, name: &str) -> Result<()> {
        // At least one request for each of 1,000 indexes.
        let size = BULK.size.min(self.documents / 100);
        let requests = self.catalogue.requests(0..10 * self.documents, size);
        let base = self.costs(&requests[..requests.len() / 10], 1).await?;
        let costs = self.costs(&requests, indexes).await?;
        for (part, measure) in MEASURES.iter().enumerate() {
            let measure = format!("10 × the documents in {name}: {measure}");
            let baseline = Target::AtMost(1.25).against("1 × in one index", &base[part]);
            self.report.compare(&measure, &costs[part], &baseline);
        }
        Ok(())
    }

    async fn costs(&self, requests: &[Bytes], indexes: usize) -> Result<[Samples; 3]> {
        let lines = |request: &Bytes| request.iter().filter(|byte| **byte == b'\n').count();
        let documents: usize = requests.iter().map(lines).sum();
        let (fields, mut costs) = (&self.catalogue.fields, <[Samples; 3]>::default());
        for _ in 0..self.rounds {
            let penstock = Penstock::start().await?;
            let mut tenants = vec![penstock.tenant(fields).await?];
            for number in 1..indexes {
                tenants.push(tenants[0].with_index(&format!("products{number}"), fields).await?);
            }
            let before = usage::of_penstock(&penstock)?;
            let sent = stream::iter(requests.iter().zip(tenants.iter().cycle()));
            let sent =
                sent.map(|(lines, tenant)| tenant.send(lines.clone())).buffered(BULK.clients);
            for job in sent.try_collect::<Vec<_>>().await? {
                tenants[0].finish(&job).await?;
            }
            let after = usage::of_penstock(&penstock)?;
            for part in 0..2 {
                costs[part].push((after[part] - before[part]) / documents as f64);
            }
            costs[2].push(usage::peak_megabytes(penstock.process.pid())?);
            for (place, tenant) in tenants.iter().enumerate() {
                let its_requests = requests.iter().skip(place).step_by(indexes);
                tenant.expect(its_requests.map(lines).sum()).await?;
            }
        }
        Ok(costs)
    }
}
