//! `penstock backlog`

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Args;
use penstock_runtime::settings::seconds;
use serde_json::json;

use super::Options;
use crate::remote::success_if;

#[derive(Args)]
pub(crate) struct Backlog {
    /// Exit with 1 if the oldest write has waited longer than --max-lag
    #[arg(long)]
    check: bool,
    /// The threshold of --check
    #[arg(long, env = "PENSTOCK_MAX_LAG", default_value = "300", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    max_lag: Duration,
    #[command(flatten)]
    options: Options,
}

impl Backlog {
    pub async fn run(self) -> Result<ExitCode> {
        let backlog = self.options.store().await?.backlog().await?;
        let (writes, lag) = (backlog.writes, backlog.oldest_seconds);
        let text = format!("{writes} writes are not yet searchable; the oldest is {lag:.0} s old.");
        self.options.print(json!({"backlog": writes, "lagSeconds": lag}), text)?;
        Ok(success_if(!self.check || lag <= self.max_lag.as_secs_f64()))
    }
}
