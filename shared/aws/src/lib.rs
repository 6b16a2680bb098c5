//! What the two Lambda functions need from AWS: settings, secrets and the wake-up queue.

mod clients;
mod database_url;
mod error;
mod queue;
mod secrets;
mod settings;

use std::{env, process::ExitCode};

use clap::Arg;
pub use error::Error;
pub use queue::{WakeUp, WakeUpQueue};
pub use secrets::stored_key;
pub use settings::FunctionSettings;

/// Reads a function's settings from its environment variables, and starts logging.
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

/// Turns a function's outcome into an exit code. An error is logged, as Lambda shows nothing else.
pub fn exit_code(outcome: Result<(), impl std::fmt::Display>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    tracing::error!(%error, "the function cannot run");
    ExitCode::FAILURE
}
