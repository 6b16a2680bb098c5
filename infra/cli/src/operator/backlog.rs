//! The health check of `penstock backlog --check`.

use std::time::Duration;

use clap::Args;
use penstock_runtime::{metrics::Backlog, settings::seconds};

#[derive(Args)]
pub(crate) struct Thresholds {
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
}

impl Thresholds {
    pub fn allow(&self, backlog: &Backlog) -> bool {
        let embedding_wait = backlog.embedding_wait_seconds;
        let is_timely = backlog.oldest_seconds <= self.max_lag.as_secs_f64()
            && self.max_embedding_wait.is_none_or(|most| embedding_wait <= most.as_secs_f64());
        !self.check || (is_timely && backlog.held_audits == 0)
    }
}
