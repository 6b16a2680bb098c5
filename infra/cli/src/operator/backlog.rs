//! `penstock backlog`

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Args;
use penstock_runtime::settings::seconds;
use serde_json::json;

use super::Options;
use crate::remote::{output::count, success_if};

#[derive(Args)]
pub(crate) struct Backlog {
    /// Exit with 1 if an audit is held, or a write has waited longer than --max-lag other than for
    /// an embedding
    #[arg(long)]
    check: bool,
    /// The threshold of --check
    #[arg(long, env = "PENSTOCK_MAX_LAG", default_value = "300", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    max_lag: Duration,
    /// Also exit with 1 if a write has waited this long for an embedding. A tenant can cause that
    #[arg(long, requires = "check", value_name = "SECONDS", value_parser = seconds)]
    max_embedding_wait: Option<Duration>,
    #[command(flatten)]
    options: Options,
}

impl Backlog {
    pub async fn run(self) -> Result<ExitCode> {
        let backlog = self.options.store().await?.backlog().await?;
        let (writes, lag) = (backlog.writes, backlog.oldest_seconds);
        let wait = backlog.embedding_wait_seconds;
        let oldest = lag.max(wait);
        let mut text =
            format!("{writes} writes are not yet searchable; the oldest is {oldest:.0} s old.");
        if wait > lag {
            text += &format!(" It waits for an embedding. Otherwise the lag is {lag:.0} s.");
        }
        let held = backlog.held_audits;
        if held > 0 {
            text += &format!(" Held: {}.", count(held, "audit"));
        }
        let json = json!({
            "backlog": writes, "lagSeconds": lag, "embeddingWaitSeconds": wait, "heldAudits": held,
        });
        self.options.print(json, text)?;
        let is_timely = lag <= self.max_lag.as_secs_f64()
            && self.max_embedding_wait.is_none_or(|most| wait <= most.as_secs_f64());
        Ok(success_if(!self.check || (is_timely && held == 0)))
    }
}
