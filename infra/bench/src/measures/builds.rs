//! This build beside another, to show what a change has cost.

use std::path::Path;

use anyhow::Result;

use super::BULK;
use crate::{
    Bench,
    report::{Samples, Target},
    sides::{Penstock, Side},
    usage,
};

const LOADS: [&str; 3] = ["First load", "Resent unchanged", "Resent with all changed"];
/// One unchanged load is over too soon to be timed closely.
const RESENDS: usize = 10;

/// What one build has done in one of the loads.
#[derive(Default)]
struct Figures {
    rate: Samples,
    /// Penstock's and PostgreSQL's together.
    cpu: Samples,
}

impl Bench {
    /// The builds take turns to go first, since a machine's speed drifts.
    pub async fn builds(&mut self, other: &Path) -> Result<()> {
        let (fields, documents) = (&self.catalogue.fields, self.documents);
        let new = self.catalogue.requests(0..documents, BULK.size);
        let changed = self.catalogue.edited_requests(0..documents, BULK.size, |_| true);
        let loads = [(&new, 1), (&new, RESENDS), (&changed, 1)];
        let [mut ours, mut theirs] = <[[Figures; 3]; 2]>::default();
        for is_ours in [true, false, false, true].into_iter().cycle().take(2 * self.rounds as usize)
        {
            let (penstock, figures) = match is_ours {
                true => (Penstock::start().await?, &mut ours),
                false => (Penstock::start_build(other).await?, &mut theirs),
            };
            let tenant = penstock.tenant(fields).await?;
            for ((requests, times), Figures { rate, cpu }) in loads.into_iter().zip(figures) {
                let (requests, count) =
                    (vec![requests.clone(); times].concat(), (documents * times) as f64);
                usage::until_idle(penstock.typesense.pid()).await?;
                let before = usage::of_penstock(&penstock)?;
                rate.push(count / tenant.load(&requests, BULK.clients).await?);
                let after = usage::of_penstock(&penstock)?;
                cpu.push((after[0] + after[1] - before[0] - before[1]) / count);
                tenant.expect(documents).await?;
            }
        }
        for ((load, ours), theirs) in LOADS.iter().zip(&ours).zip(&theirs) {
            let beside = |samples| Target::None.against("The other build", samples);
            self.report.compare(&format!("{load}, documents/s"), &ours.rate, &beside(&theirs.rate));
            let measure = format!("{load}, CPU of Penstock and PostgreSQL, µs a document");
            self.report.compare(&measure, &ours.cpu, &beside(&theirs.cpu));
        }
        Ok(())
    }
}
