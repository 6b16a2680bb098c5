//! The commands that talk to the API.

mod export;
mod failures;
mod fields;
mod import;
mod index;
mod key;
mod options;
pub(crate) mod output;
mod search;
mod status;
mod upkeep;
mod usage;
mod why;

use std::process::ExitCode;

use clap::Subcommand;

pub(crate) use fields::embedded_field;
use options::{Connection, Options};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Load a JSON, JSON Lines or CSV file into an index, and wait until it is searchable
    Import(import::Import),
    /// Print an index's documents as JSON Lines
    Export(export::Export),
    /// Search an index
    Search(search::Search),
    /// Show each index's size, backlog, lag and failures
    Status(status::Status),
    /// List the writes that failed, or replay them
    Failures(failures::Failures),
    /// Create, list, show or delete indexes
    Index(index::Indexes),
    /// Rebuild an index with no downtime, with its own schema or another
    Reindex(upkeep::Reindex),
    /// Compare an index with Typesense, and repair what differs
    Audit(upkeep::Audit),
    /// Stop a reindex, an audit or a sync
    Cancel(upkeep::Cancel),
    /// Explain why a document is, or is not, in search
    Why(why::Why),
    /// Create, list or revoke API keys, or make a scoped token
    Key(key::Keys),
    /// Show usage against the plan, and the wallet
    Usage(usage::Usage),
}

impl Command {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Export(command) => command.run().await?,
            Self::Search(command) => command.run().await?,
            Self::Index(command) => command.run().await?,
            Self::Cancel(command) => command.run().await?,
            Self::Key(command) => command.run().await?,
            Self::Usage(command) => command.run().await?,
            // These can end with no error and still have bad news.
            Self::Import(command) => return command.run().await,
            Self::Status(command) => return command.run().await,
            Self::Failures(command) => return command.run().await,
            Self::Reindex(command) => return command.run().await,
            Self::Audit(command) => return command.run().await,
            Self::Why(command) => return command.run().await,
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub(crate) fn success_if(good: bool) -> ExitCode {
    if good { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
