//! The `penstock` command.

mod dev;
mod operator;
mod remote;
mod serve;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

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
    let outcome = match Arguments::parse().command {
        Command::Dev(dev) => dev.run().await.map(|()| ExitCode::SUCCESS),
        Command::Serve(serve) => serve.run().await.map(|()| ExitCode::SUCCESS),
        Command::Operator(command) => command.run().await,
        Command::Remote(command) => command.run().await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "penstock", &mut script);
            remote::output::raw(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
        }
    };
    outcome.unwrap_or_else(|error| {
        // As in `penstock export | head`: end quietly, with the status that SIGPIPE gives.
        if error.is::<remote::output::Closed>() {
            return ExitCode::from(141);
        }
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
