//! What the two Lambda functions need from AWS: their settings, their secrets and the wake-up queue.

mod clients;
mod database_url;
mod queue;
mod secrets;
mod settings;

use std::{env, process::ExitCode};

use clap::Arg;
pub use queue::{WakeUp, WakeUpQueue};
pub use settings::FunctionSettings;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Embeddings(#[from] penstock_embeddings::Error),
    #[error("{0} is not set")]
    Unset(&'static str),
    #[error("cannot use DATABASE_URL: {0}")]
    DatabaseUrl(String),
    #[error("cannot send to the queue: {0}")]
    Send(String),
}

/// Reads a function's settings, which on Lambda are all variables, and sets its log up.
pub fn configure<S: clap::Parser>(
    function: impl Fn(&S) -> &FunctionSettings,
) -> Result<S, clap::Error> {
    // `sam local` gives an empty value to a variable that the template leaves out.
    let unset_if_empty = |flag: Arg| match flag.get_env().and_then(env::var_os) {
        Some(value) if value.is_empty() => flag.env(None),
        _ => flag,
    };
    let matches = S::command().mut_args(unset_if_empty).try_get_matches();
    let settings = matches.and_then(|matches| S::from_arg_matches(&matches));
    let level = settings.as_ref().map(|settings| function(settings).log.log_level);
    penstock_runtime::log::init(level.unwrap_or(tracing::Level::INFO));
    settings
}

/// Logs why a function has stopped, which is the only place where Lambda would show it.
pub fn exit_code(outcome: Result<(), impl std::fmt::Display>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    tracing::error!(%error, "the function cannot run");
    ExitCode::FAILURE
}
