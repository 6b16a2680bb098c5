//! The worker's settings.

use std::time::Duration;

use clap::{Args, value_parser};
use penstock_runtime::settings::seconds;

#[derive(Debug, Clone, Args)]
pub struct WorkerSettings {
    /// How many indexes this process writes to at once
    #[arg(long, env = "PENSTOCK_WORKER_CONCURRENCY", default_value_t = 4, value_name = "N")]
    #[arg(value_parser = value_parser!(u16).range(1..=256))]
    pub worker_concurrency: u16,

    /// The most documents in one import into Typesense
    #[arg(long, env = "PENSTOCK_BATCH_SIZE", default_value_t = 2_500, value_name = "N")]
    #[arg(value_parser = value_parser!(u16).range(1..=30_000))]
    pub batch_size: u16,

    /// How long Typesense may take over one batch. A dead worker's index is taken over after twice this
    #[arg(long, env = "PENSTOCK_IMPORT_TIMEOUT", default_value = "10", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    pub import_timeout: Duration,

    /// How long finished jobs, with their receipts and idempotency keys, and documents' earlier states are kept
    #[arg(long, env = "PENSTOCK_RETENTION", default_value = "604800", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    pub retention: Duration,

    /// How often each index is compared with Typesense, and repaired
    #[arg(long, env = "PENSTOCK_AUDIT_INTERVAL", default_value = "21600", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    pub audit_interval: Duration,

    /// How long a write may be pending before webhooks are told that its index is behind
    #[arg(long, env = "PENSTOCK_BEHIND_AFTER", default_value = "60", value_name = "SECONDS")]
    #[arg(value_parser = seconds)]
    pub behind_after: Duration,
}

impl WorkerSettings {
    /// How long a lease lasts. It is the longest that a turn takes: its imports, a probe if they fail, and settling.
    pub fn lease(&self) -> Duration {
        2 * self.import_timeout
    }
}
