//! The `penstock` command.

mod dev;
mod operator;
mod output;
mod remote;
mod serve;
mod services;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Arg, ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{
    output::OutputOptions,
    remote::options::{Connection, Options},
    services::Database,
};

/// The write path in front of Typesense
#[derive(Parser)]
#[command(name = "penstock", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start a private PostgreSQL and Typesense, and serve on them
    Dev(dev::Dev),
    /// Run the API and the worker on servers that you name
    Serve(serve::Serve),
    #[command(flatten)]
    Operator(operator::Command),
    #[command(flatten)]
    Remote(remote::Command),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[tokio::main]
pub async fn main() -> ExitCode {
    penstock_runtime::tls::install_provider();
    run(&parser().get_matches()).await.unwrap_or_else(|error| {
        // As in `penstock export | head`: end quietly, with the status that SIGPIPE gives.
        if error.is::<output::StdoutClosed>() {
            return ExitCode::from(141);
        }
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

async fn run(matches: &ArgMatches) -> Result<ExitCode> {
    match Arguments::from_arg_matches(matches)?.command {
        Command::Dev(dev) => dev.run().await?,
        Command::Serve(serve) => serve.run().await?,
        Command::Operator(command) => {
            return command.run(shared_options(matches)?, shared_options(matches)?).await;
        }
        Command::Remote(command) => {
            let OutputOptions { json } = shared_options(matches)?;
            return command.run(&Options { json, connection: shared_options(matches)? }).await;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut parser(), "penstock", &mut script);
            output::raw(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The whole command line: every command, with the options that all in its group share.
fn parser() -> clap::Command {
    Arguments::command().mut_subcommands(|command| match command.get_name() {
        name if operator::Command::has_subcommand(name) => {
            with_options::<Database>(with_options::<OutputOptions>(command))
        }
        name if remote::Command::has_subcommand(name) => {
            with_options::<Connection>(with_options::<OutputOptions>(command))
        }
        _ => command,
    })
}

/// Adds the options of `T` after a command's own. Flattening `T` would also replace its description.
fn with_options<T: Args>(command: clap::Command) -> clap::Command {
    fn add(command: clap::Command, option: &Arg) -> clap::Command {
        // A global option reaches subcommands by itself, but clap forbids a required one to be global.
        match option.is_global_set() || !command.has_subcommands() {
            true => command.arg(option.clone()),
            false => command.mut_subcommands(|subcommand| add(subcommand, option)),
        }
    }
    T::augment_args(clap::Command::new("").next_display_order(100))
        .get_arguments()
        .fold(command, add)
}

/// Reads options that `with_options` added, which are with the innermost subcommand.
fn shared_options<T: FromArgMatches>(matches: &ArgMatches) -> Result<T, clap::Error> {
    matches
        .subcommand()
        .map_or_else(|| T::from_arg_matches(matches), |(_, inner)| shared_options(inner))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_options_of_a_command_clash() {
        parser().debug_assert();
    }

    #[test]
    fn shared_options_are_read_at_any_depth() -> Result<()> {
        for line in [
            "status --json",
            "index --json list",
            "index list --json",
            "backlog --json --database-url x",
            "org list --json --database-url x",
        ] {
            let matches = parser().try_get_matches_from(format!("penstock {line}").split(' '))?;
            assert!(shared_options::<OutputOptions>(&matches)?.json, "{line}");
            assert!(!line.contains("database") || shared_options::<Database>(&matches).is_ok());
        }
        Ok(())
    }
}
