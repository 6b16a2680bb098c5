//! What the API and the worker need on any host: settings, secrets, TLS, telemetry and wake-ups.

pub mod log;
pub mod metrics;
pub mod secret;
pub mod settings;
pub mod tls;
pub mod wake;

use std::error::Error;

/// Formats an error and its causes on one line.
pub fn error_chain(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
