//! The health check of `penstock backlog --check`.

use std::time::Duration;

use clap::Args;
use penstock_runtime::{metrics::Backlog, settings::seconds};

#[derive(Args)]
pub(crate) struct Thresholds {
    /// Exit with 1 if an audit is held, a process reaches the wrong Typesense, or a write has waited
    /// longer than --max-lag other than for an embedding
    #[arg(long)]
    check: bool,
    /// The threshold of --check
    #[arg(long, env = "PENSTOCK_MAX_LAG", default_value = "300", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    max_lag: Duration,
    /// Also exit with 1 if a write has waited this long for an embedding. A tenant can cause that
    #[arg(long, requires = "check", value_name = "SECONDS", value_parser = seconds)]
    max_embedding_wait: Option<Duration>,
    /// Also exit with 1 if a transaction has been open this long in PostgreSQL
    #[arg(long, requires = "check", value_name = "SECONDS", value_parser = seconds)]
    max_transaction_age: Option<Duration>,
}

impl Thresholds {
    pub fn allow(&self, backlog: &Backlog) -> bool {
        let is_within = |(seconds, most): (f64, Option<Duration>)| {
            most.is_none_or(|most| seconds <= most.as_secs_f64())
        };
        let ages = [
            (backlog.oldest_seconds, Some(self.max_lag)),
            (backlog.embedding_wait_seconds, self.max_embedding_wait),
            (backlog.oldest_transaction_seconds, self.max_transaction_age),
        ];
        let is_timely = ages.into_iter().all(is_within);
        !self.check || (is_timely && backlog.held_audits == 0 && backlog.mismatched_clusters == 0)
    }
}
