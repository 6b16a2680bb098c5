//! A move between two clusters: how long it takes, and what it does to the searches on each.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;

use super::BULK;
use crate::{
    Bench,
    queries::{Query, QueryKind},
    report::{figure, median, quantile},
    sides::{Penstock, SearchSide, Side, Tenant},
    usage,
};

const DOCUMENTS_OF_A_NEIGHBOUR: usize = 5_000;
const QUIET_TIME: Duration = Duration::from_secs(20);
const PAUSE_BETWEEN_SEARCHES: Duration = Duration::from_millis(20);

impl Bench {
    pub async fn moving(&mut self) -> Result<()> {
        let penstock = Penstock::with_two_clusters().await?;
        let fill = async |cluster: &str, documents: usize| {
            let tenant =
                penstock.tenant_with(&["--cluster", cluster], &self.catalogue.fields).await?;
            let requests = self.catalogue.requests(0..documents, BULK.size);
            tenant.load(&requests, BULK.clients).await.map(|_| tenant)
        };
        let neighbours = [
            fill("default", DOCUMENTS_OF_A_NEIGHBOUR).await?,
            fill("second", DOCUMENTS_OF_A_NEIGHBOUR).await?,
        ];
        let mover = fill("default", self.documents).await?;
        let queries = QueryKind::TwoWords.queries(&self.catalogue)?;
        usage::until_idle(penstock.typesense.pid()).await?;

        let quiet = async {
            sleep(QUIET_TIME).await;
            Ok(())
        };
        self.search_during("no move", quiet, &neighbours, &queries).await?;
        let moving = async {
            let command = ["org", "move", &mover.organization, "--to", "second"];
            penstock.operate(&command).await.map(drop)
        };
        self.search_during("a move", moving, &neighbours, &queries).await?;
        // A reindex does the same work on the target, and is not paced.
        self.search_during("a reindex on the target", mover.run("reindex"), &neighbours, &queries)
            .await?;
        mover.expect(self.documents).await
    }

    /// Reports how long some work takes, and the searches on both clusters meanwhile. None may fail.
    async fn search_during(
        &mut self,
        name: &str,
        work: impl Future<Output = Result<()>>,
        [source, target]: &[Tenant; 2],
        queries: &[Query],
    ) -> Result<()> {
        let (started, mut on_source, mut on_target) = (Instant::now(), Vec::new(), Vec::new());
        tokio::select! {
            done = work => done?,
            failed = keep_searching(source, queries, &mut on_source) => failed?,
            failed = keep_searching(target, queries, &mut on_target) => failed?,
        }
        let [source, target] = [on_source, on_target].map(|times| {
            format!("{} / {}", figure(median(&times)), figure(quantile(&times, 0.99)))
        });
        let seconds = figure(started.elapsed().as_secs_f64());
        let measure = format!("A neighbour's search beside {name}, median / p99 ms");
        self.report.state(&measure, &format!("source {source}, target {target}, for {seconds} s"));
        Ok(())
    }
}

async fn keep_searching(
    tenant: &Tenant,
    queries: &[Query],
    milliseconds: &mut Vec<f64>,
) -> Result<()> {
    for query in queries.iter().cycle() {
        let started = Instant::now();
        tenant.search(query).await?;
        milliseconds.push(started.elapsed().as_secs_f64() * 1_000.0);
        sleep(PAUSE_BETWEEN_SEARCHES).await;
    }
    Ok(())
}
