//! The commands that talk to the API.

mod adopt;
mod by_filter;
mod erase;
mod export;
mod failures;
pub(crate) mod fields;
mod history;
mod import;
mod index;
mod job;
mod key;
mod listing;
pub(crate) mod options;
mod revert;
mod rules;
mod search;
mod search_settings;
mod status;
mod sync;
mod upkeep;
mod usage;
mod webhook;
mod why;

use std::process::ExitCode;

use clap::Subcommand;

use self::options::Options;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Load a JSON, JSON Lines or CSV file into an index, and wait until it is searchable
    Import(import::Arguments),
    /// Copy a running Typesense's collections, documents, aliases and rules, and wait until they are searchable
    Adopt(adopt::Arguments),
    /// Delete the documents that match a filter
    Delete(by_filter::Delete),
    /// Patch the documents that match a filter
    Update(by_filter::Update),
    /// Show who has changed a document, when, and how
    History(history::History),
    /// Undo a job, an import or a sync
    Undo(revert::Undo),
    /// Restore an index's documents to an earlier time
    Restore(revert::Restore),
    /// Remove every trace of some documents, for good
    Erase(erase::Erase),
    /// Print an index's documents as JSON Lines
    Export(export::Export),
    /// Search an index
    Search(search::Search),
    /// Show each index's size, backlog, lag and failures
    Status(status::Status),
    /// List the writes that failed, or replay or dismiss them
    Failures(failures::Failures),
    /// Create, list, show or delete indexes
    #[command(subcommand)]
    Index(index::Command),
    /// Put, list, show or delete an index's synonyms
    #[command(subcommand)]
    Synonym(rules::Command<rules::SynonymOptions>),
    /// Put, list, show or delete an index's curations, which pin and hide documents
    #[command(subcommand)]
    Curation(rules::Command<rules::CurationOptions>),
    /// Put, list, show or delete sets of stop words, which a search names in `stopwords`
    #[command(subcommand)]
    Stopwords(search_settings::StopWordsCommand),
    /// Put, list, show or delete presets of search parameters, which a search names in `preset`
    #[command(subcommand)]
    Preset(search_settings::PresetCommand),
    /// Rebuild an index with no downtime, with its own schema or another
    Reindex(upkeep::Reindex),
    /// Compare an index with Typesense, and repair what differs
    Audit(upkeep::Audit),
    /// Stop a reindex, an audit, a sync, an undo or a restore
    Cancel(upkeep::Cancel),
    /// Explain why a document is, or is not, in search
    Why(why::Why),
    /// Create, list or revoke API keys, or make a scoped token
    #[command(subcommand)]
    Key(key::Command),
    /// Add, list, test or delete webhooks, or show their deliveries
    #[command(subcommand)]
    Webhook(webhook::Command),
    /// Show usage against the plan, and the wallet
    Usage(usage::Usage),
}

impl Command {
    pub(crate) async fn run(self, options: &Options) -> anyhow::Result<ExitCode> {
        match self {
            Self::Export(command) => command.run(options).await?,
            Self::Search(command) => command.run(options).await?,
            Self::Index(command) => command.run(options).await?,
            Self::Synonym(command) => command.run(options).await?,
            Self::Curation(command) => command.run(options).await?,
            Self::Stopwords(command) => command.run(options).await?,
            Self::Preset(command) => command.run(options).await?,
            Self::Cancel(command) => command.run(options).await?,
            Self::Key(command) => command.run(options).await?,
            Self::Usage(command) => command.run(options).await?,
            Self::History(command) => command.run(options).await?,
            Self::Erase(command) => command.run(options).await?,
            Self::Webhook(command) => command.run(options).await?,
            // These choose their exit status, since they may report a failure without an error.
            Self::Import(arguments) => return import::run(arguments, options).await,
            Self::Adopt(arguments) => return adopt::run(arguments, options).await,
            Self::Delete(command) => return command.run(options).await,
            Self::Update(command) => return command.run(options).await,
            Self::Undo(command) => return command.run(options).await,
            Self::Restore(command) => return command.run(options).await,
            Self::Status(command) => return command.run(options).await,
            Self::Failures(command) => return command.run(options).await,
            Self::Reindex(command) => return command.run(options).await,
            Self::Audit(command) => return command.run(options).await,
            Self::Why(command) => return command.run(options).await,
        }
        Ok(ExitCode::SUCCESS)
    }
}
