//! Logs, as one JSON object a line on standard error.

use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

/// Libraries are held at warnings whatever the level, since below that they log queries and headers.
pub fn init(level: Level) {
    let targets =
        Targets::new().with_default(Level::WARN.min(level)).with_target("penstock", level);
    let json = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_writer(std::io::stderr);
    tracing_subscriber::registry().with(json).with(targets).init();
}
