//! Sleep: the memory that it frees in Typesense, and how long an index takes to wake.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use super::BULK;
use crate::{
    Bench,
    report::{Target, figure, median_and_range},
    sides::{Collection, Penstock, Side},
    usage,
};

const INDEXES: usize = 1_000;
const IN_USE: usize = 50;
/// Typesense's allocator gives freed memory back to the system over some seconds.
const SETTLING_TIME: Duration = Duration::from_secs(30);

impl Bench {
    pub async fn sleep(&mut self) -> Result<()> {
        self.memory_freed().await?;
        let penstock = Penstock::start().await?;
        for documents in [1_000, 10_000, 100_000] {
            self.time_to_wake(&penstock, documents).await?;
        }
        Ok(())
    }

    async fn memory_freed(&mut self) -> Result<()> {
        let (fields, each) = (&self.catalogue.fields, self.documents / INDEXES);
        let penstock = Penstock::start().await?;
        let (tenant, sql) = (penstock.tenant(fields).await?, penstock.sql().await?);
        let memory = || usage::resident_megabytes(penstock.typesense.pid());
        let empty = memory()?;
        let fill = async |number: usize| {
            let index = tenant.collection().create(&format!("index{number}"), fields).await?;
            let requests = self.catalogue.requests(number * each..(number + 1) * each, BULK.size);
            index.fill(requests, each).await.map(|()| index)
        };
        let indexes: Vec<_> = stream::iter(0..INDEXES).map(fill).buffered(4).try_collect().await?;
        let in_use = &indexes[..IN_USE];
        search_for(SETTLING_TIME, in_use, each).await?;
        let awake = memory()?;

        penstock.operate(&["plan", "set", "idle", "--sleep-after", "20"]).await?;
        penstock.operate(&["org", "set-plan", &tenant.organization, "idle"]).await?;
        let started = Instant::now();
        let in_memory = "SELECT (SELECT count(*) FROM collections WHERE health <> 'asleep')
                              + (SELECT count(*) FROM runs WHERE ended_at IS NULL)";
        while sql.query_one(in_memory, &[]).await?.get::<_, i64>(0) > IN_USE as i64 {
            search_for(Duration::from_secs(1), in_use, each).await?;
        }
        let seconds = figure(started.elapsed().as_secs_f64());
        search_for(SETTLING_TIME, in_use, each).await?;

        let measure =
            format!("Typesense's MB, for 1,000 indexes of {each} documents with 50 in use");
        self.report.compare(
            &measure,
            &[memory()?],
            &Target::None.against("Without sleep", &[awake]),
        );
        self.report.state("Typesense's MB with no index", &figure(empty));
        self.report.state("Seconds for the other 950 to go to sleep", &seconds);
        Ok(())
    }

    /// Times from a sleeping index's first search until one is answered.
    async fn time_to_wake(&mut self, penstock: &Penstock, documents: usize) -> Result<()> {
        let tenant = penstock.tenant(&self.catalogue.fields).await?;
        tenant.load(&self.catalogue.requests(0..documents, BULK.size), BULK.clients).await?;
        let mut seconds = Vec::new();
        for _ in 0..self.rounds {
            tenant.run("sleep").await?;
            usage::until_idle(penstock.typesense.pid()).await?;
            let started = Instant::now();
            let found = loop {
                match tenant.count().await {
                    Ok(found) => break found,
                    Err(error) => ensure!(error.to_string().contains("waking"), error),
                }
                sleep(Duration::from_millis(100)).await;
            };
            seconds.push(started.elapsed().as_secs_f64());
            ensure!(found == documents as u64, "a search found {found} of {documents} documents");
        }
        self.report
            .state(&format!("Seconds to wake {documents} documents"), &median_and_range(&seconds));
        Ok(())
    }
}

/// Searches each of these indexes once a second, for a time.
async fn search_for(time: Duration, indexes: &[Collection], documents: usize) -> Result<()> {
    for _ in 0..time.as_secs() {
        for index in indexes {
            ensure!(index.count().await? == documents, "a search came back short");
        }
        sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}
