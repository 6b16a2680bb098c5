//! Many clients that each write one document in a request, timed until the last is searchable.

use anyhow::Result;
use bytes::Bytes;

use crate::{
    Bench, catalogue,
    report::{Samples, Target},
    sides::{Direct, NO_SHARING, Penstock, SearchSide},
};

const CLIENTS: usize = 32;

impl Bench {
    /// New documents, and then each of them again with another price.
    pub async fn single_writes(&mut self) -> Result<()> {
        let (fields, count) = (&self.catalogue.fields, self.documents.min(100_000) / 10);
        let new = self.catalogue.requests(0..count, 1);
        let edited = self.catalogue.edited_requests(0..count, 1, |_| true);
        let [mut direct, mut shared, mut unshared] = <[[Samples; 2]; 3]>::default();
        for _ in 0..self.rounds {
            add_rates(&mut direct, &Direct::start(fields).await?, [&new, &edited]).await?;
            for (rates, flags) in [(&mut shared, &[][..]), (&mut unshared, &NO_SHARING)] {
                let penstock = Penstock::start_with(flags).await?;
                add_rates(rates, &penstock.tenant(fields).await?, [&new, &edited]).await?;
            }
        }
        for (pass, what) in ["new", "changed"].into_iter().enumerate() {
            let measure = format!("Single writes of {what} documents");
            let baselines = [Target::AtLeast(1.0).against("Direct", &direct[pass])];
            self.report.compare_throughput(
                &format!("{measure}, documents/s"),
                &shared[pass],
                &baselines,
            );
            let measure = format!("{measure}, no calls shared, documents/s");
            self.report.compare(
                &measure,
                &unshared[pass],
                &Target::None.against("Direct", &direct[pass]),
            );
        }
        Ok(())
    }
}

async fn add_rates(
    rates: &mut [Samples; 2],
    side: &impl SearchSide,
    passes: [&[Bytes]; 2],
) -> Result<()> {
    for (rates, documents) in rates.iter_mut().zip(passes) {
        rates.push(rate(side, documents).await?);
    }
    Ok(())
}

/// Writes the documents, checks that all arrived, and returns documents a second.
async fn rate(side: &impl SearchSide, documents: &[Bytes]) -> Result<f64> {
    let requests = documents.iter().enumerate().map(|(number, document)| async move {
        side.send_one(&catalogue::id(number), document.clone()).await
    });
    let seconds = side.time_writes(requests, CLIENTS).await?;
    side.expect(documents.len()).await.map(|()| documents.len() as f64 / seconds)
}
