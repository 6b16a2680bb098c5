//! What the API and the worker need wherever they run: settings, secrets, TLS, telemetry and wake-ups.

pub mod log;
pub mod metrics;
pub mod secret;
pub mod settings;
pub mod tls;
pub mod wake;

use std::error::Error;

/// An error with its causes on one line.
pub fn error_chain(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        text = format!("{text}: {cause}");
    }
    text
}
