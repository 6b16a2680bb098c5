//! Searches a second, and the CPU that Typesense spends on each.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::BULK;
use crate::{
    Bench,
    queries::{Query, QueryKind},
    report::{Samples, Target},
    sides::{Direct, Penstock, SearchSide, Side},
    usage,
};

const CLIENTS: usize = 8;
/// In a round the sides take this many turns each, so that both meet the machine's changes of speed.
const TURNS: usize = 3;
const SHORTEST_TURN: Duration = Duration::from_millis(500);

/// Each kind of search, with the share of Typesense's own rate that it should reach.
const KINDS: [(QueryKind, f64); 3] =
    [(QueryKind::Everything, 0.5), (QueryKind::TwoWords, 0.75), (QueryKind::Faceted, 0.9)];

/// One side's figures for each round that has ended.
#[derive(Default)]
struct Rounds {
    rates: Samples,
    typesense_cpu: Samples,
    present: Totals,
}

/// What the turns of one round add up to.
#[derive(Default)]
struct Totals {
    searches: f64,
    seconds: f64,
    typesense_microseconds: f64,
}

impl Bench {
    /// Searches a tenth of the documents, and then all of them.
    pub async fn searches(&mut self) -> Result<()> {
        let (direct, penstock) =
            (Direct::start(&self.catalogue.fields).await?, Penstock::start().await?);
        let tenant = penstock.tenant(&self.catalogue.fields).await?;
        let (_process, url) = penstock.api_on(&penstock.postgres.url("postgres")).await?;
        let unshared_tenant = tenant.at(&url);
        for numbers in [0..self.documents / 10, self.documents / 10..self.documents] {
            let documents = numbers.end;
            let requests = self.catalogue.requests(numbers, BULK.size);
            direct.load(&requests, BULK.clients).await?;
            tenant.load(&requests, BULK.clients).await?;
            usage::until_idle(direct.typesense.pid()).await?;
            usage::until_idle(penstock.typesense.pid()).await?;
            for (kind, target) in KINDS {
                let queries = kind.queries(&self.catalogue)?;
                for query in &queries {
                    let found = [found(&tenant, query).await?, found(&direct, query).await?];
                    ensure!(found[0] == found[1], "the sides find {found:?} for {query:?}");
                }
                let is_full_size = documents == self.documents;
                let [mut theirs, mut ours, mut unshared] = <[Rounds; 3]>::default();
                for _ in 0..self.rounds {
                    for _ in 0..TURNS {
                        theirs.take_turn(&direct, direct.typesense.pid(), &queries).await?;
                        ours.take_turn(&tenant, penstock.typesense.pid(), &queries).await?;
                        if is_full_size {
                            unshared
                                .take_turn(&unshared_tenant, penstock.typesense.pid(), &queries)
                                .await?;
                        }
                    }
                    [&mut theirs, &mut ours, &mut unshared].into_iter().for_each(Rounds::end_round);
                }
                let name = kind.name();
                if is_full_size {
                    let baselines = [Target::AtLeast(target).against("Direct", &theirs.rates)];
                    let measure = format!("Search for {name}, searches/s");
                    self.report.compare_throughput(&measure, &ours.rates, &baselines);
                    let measure = format!("Search for {name}, no calls shared, searches/s");
                    self.report.compare(
                        &measure,
                        &unshared.rates,
                        &Target::None.against("Direct", &theirs.rates),
                    );
                }
                let measure = format!("CPU of Typesense for {name} in {documents} documents, µs");
                let baseline = Target::AtMost(1.05).against("Direct", &theirs.typesense_cpu);
                self.report.compare(&measure, &ours.typesense_cpu, &baseline);
            }
        }
        Ok(())
    }
}

async fn found(side: &impl SearchSide, query: &Query) -> Result<Option<u64>> {
    Ok(serde_json::from_str::<Value>(&side.search(query).await?)?["found"].as_u64())
}

impl Rounds {
    /// Sends all the queries, and again until the turn has lasted long enough. Whole passes keep the
    /// mix of cheap and costly queries the same on both sides.
    async fn take_turn(
        &mut self,
        side: &impl SearchSide,
        typesense_pid: u32,
        queries: &[Query],
    ) -> Result<()> {
        let (cpu_before, started) = (usage::cpu(typesense_pid)?, Instant::now());
        let passes = std::iter::repeat(queries).take_while(|_| started.elapsed() < SHORTEST_TURN);
        let answers = stream::iter(passes.flatten()).map(|query| side.search(query));
        let count = |count, _| async move { Ok(count + 1.0) };
        self.present.searches += answers.buffer_unordered(CLIENTS).try_fold(0.0, count).await?;
        self.present.seconds += started.elapsed().as_secs_f64();
        self.present.typesense_microseconds += usage::cpu(typesense_pid)? - cpu_before;
        Ok(())
    }

    fn end_round(&mut self) {
        let Totals { searches, seconds, typesense_microseconds } =
            std::mem::take(&mut self.present);
        self.rates.push(searches / seconds);
        self.typesense_cpu.push(typesense_microseconds / searches);
    }
}
