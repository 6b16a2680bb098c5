//! What the API and the worker need on any host: settings, secrets, TLS, limits, telemetry and
//! wake-ups.

pub mod limit;
pub mod log;
pub mod metrics;
pub mod secret;
pub mod settings;
pub mod task;
pub mod tls;
pub mod wake;

use std::{
    error::Error,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// Locks a mutex, even after a panic under it. One request's panic must not fail all later ones.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Formats an error and its causes on one line.
pub fn error_chain(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
