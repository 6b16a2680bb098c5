//! Many clients that each write one document in a request, timed until the last is searchable.

use anyhow::Result;
use bytes::Bytes;

use crate::{
    Bench, catalogue,
    report::{Samples, Target},
    sides::{Direct, Penstock, SearchSide},
};

const CLIENTS: usize = 32;

impl Bench {
    /// New documents, and then each of them again with another price.
    pub async fn single_writes(&mut self) -> Result<()> {
        let (fields, count) = (&self.catalogue.fields, self.documents.min(100_000) / 10);
        let new = self.catalogue.requests(0..count, 1);
        let edited = self.catalogue.edited_requests(0..count, 1, |_| true);
        let [mut created, mut direct_created, mut changed, mut direct_changed] =
            <[Samples; 4]>::default();
        for _ in 0..self.rounds {
            let direct = Direct::start(fields).await?;
            direct_created.push(rate(&direct, &new).await?);
            direct_changed.push(rate(&direct, &edited).await?);
            drop(direct);
            let penstock = Penstock::start().await?;
            let tenant = penstock.tenant(fields).await?;
            created.push(rate(&tenant, &new).await?);
            changed.push(rate(&tenant, &edited).await?);
        }
        for (what, ours, theirs) in
            [("new", &created, &direct_created), ("changed", &changed, &direct_changed)]
        {
            let measure = format!("{CLIENTS} clients with one {what} document each, documents/s");
            let baselines = [Target::AtLeast(1.0).against("Direct", theirs)];
            self.report.compare_throughput(&measure, ours, &baselines);
        }
        Ok(())
    }
}

/// Writes the documents, checks that all arrived, and returns documents a second.
async fn rate(side: &impl SearchSide, documents: &[Bytes]) -> Result<f64> {
    let requests = documents.iter().enumerate().map(|(number, document)| async move {
        side.send_one(&catalogue::id(number), document.clone()).await
    });
    let seconds = side.time_writes(requests, CLIENTS).await?;
    side.expect(documents.len()).await.map(|()| documents.len() as f64 / seconds)
}
