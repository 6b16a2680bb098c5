//! Recovery from the loss of Typesense's data, with few indexes and with many.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use crate::{
    Bench,
    report::{Target, figure},
    sides::{Penstock, Side, text},
    usage,
};

const DOCUMENTS_EACH: usize = 10;

impl Bench {
    pub async fn recovery(&mut self) -> Result<()> {
        let few = self.recover(300).await?;
        let many = self.recover(if self.quick { 600 } else { 3_000 }).await?;
        let measure = "PostgreSQL's CPU to recover one of many indexes, ms";
        self.report.compare(measure, &[many], &Target::AtMost(1.25).against("Of few", &[few]));
        Ok(())
    }

    /// Returns the milliseconds of PostgreSQL's CPU for each index, until all are searchable again.
    async fn recover(&mut self, indexes: usize) -> Result<f64> {
        let (fields, lines) =
            (&self.catalogue.fields, self.catalogue.requests(0..DOCUMENTS_EACH, DOCUMENTS_EACH));
        let penstock = Penstock::start().await?;
        let (tenant, sql) = (penstock.tenant(fields).await?, penstock.sql().await?);
        let fill = async |number| {
            let collection = tenant.collection().create(&format!("small{number}"), fields).await?;
            text(collection.import("upsert", lines[0].clone())).await
        };
        stream::iter(1..indexes).map(fill).buffer_unordered(4).try_collect::<Vec<_>>().await?;
        let until_none = async |rows: &str| {
            while sql.query_opt(&format!("SELECT FROM {rows} LIMIT 1"), &[]).await?.is_some() {
                sleep(Duration::from_millis(250)).await;
            }
            anyhow::Ok(Instant::now())
        };
        tenant.load(&lines, 1).await?;
        until_none("outbox").await?;

        // Maintenance finds the loss within a minute. That wait is left out.
        penstock.typesense.wipe()?;
        let started =
            until_none("(SELECT) none WHERE NOT EXISTS (SELECT FROM runs WHERE ended_at IS NULL)")
                .await?;
        let [_, before, _] = usage::of_penstock(&penstock)?;
        while tenant.count().await.is_err() {
            sleep(Duration::from_millis(20)).await;
        }
        let searched = figure(started.elapsed().as_secs_f64());
        let all = until_none("collections WHERE state = 'live' AND version = 1").await? - started;
        let [_, after, _] = usage::of_penstock(&penstock)?;
        let times =
            format!("{searched} for one that is searched, {} for all", figure(all.as_secs_f64()));
        self.report.state(&format!("Seconds to recover {indexes} indexes"), &times);
        Ok((after - before) / 1_000.0 / indexes as f64)
    }
}
