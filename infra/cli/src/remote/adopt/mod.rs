//! `penstock adopt`, which copies a running Typesense into the caller's organization.
//!
//! It keeps no state of its own. Each run sends every document as a full sync, in which unchanged
//! ones cost little, so the same steps make a first copy, resume one, and bring one up to date.

mod aliases;
mod documents;
mod export;
mod history;
mod index;
mod rules;
mod schema;
mod settings;
mod source;
mod summary;
mod verify;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::Args;
use indicatif::ProgressBar;
use penstock_client::{Client, Error, Index, TypesenseRoutes};
use secrecy::SecretString;

use self::{
    history::{History, Mark},
    index::Planned,
    source::Source,
    summary::{Outcome, Summary},
};
use super::options::Options;
use crate::output::{self, success_if};

#[derive(Args)]
pub(crate) struct Arguments {
    /// The address of the Typesense to copy, such as http://localhost:8108. It is only read
    #[arg(long, value_name = "URL")]
    from: String,

    /// Its admin key. Prefer the variable: other users of the machine can see a flag
    #[arg(long, env = "PENSTOCK_FROM_KEY", value_name = "KEY", hide_env_values = true)]
    from_key: SecretString,

    /// A PEM file of more certificates to trust for --from
    #[arg(long, value_name = "FILE")]
    from_ca_bundle: Option<PathBuf>,

    /// Copy only this collection, by its name or an alias. Repeat it for several
    #[arg(long = "collection", value_name = "NAME")]
    collections: Vec<String>,

    /// Overwrite what has been written through Penstock, and delete even over a fifth of an index
    #[arg(long)]
    force: bool,

    /// Stop waiting when an index comes no closer to being searchable for this long
    #[arg(long, default_value_t = 300, value_name = "SECONDS")]
    timeout: u32,
}

/// One run of the command. Each of its steps is in a file of its own.
struct Adoption {
    arguments: Arguments,
    source: Source,
    client: Client,
    /// Its writes carry the label by which a later run knows them.
    routes: TypesenseRoutes,
    progress: ProgressBar,
}

/// A collection whose documents have all been sent.
struct Copied {
    planned: Planned,
    index: Index,
}

pub(super) async fn run(arguments: Arguments, options: &Options) -> Result<ExitCode> {
    let progress = output::progress_bar("{msg} {wide_bar} {human_pos} of {human_len}, {eta} left")?;
    let bar = progress.clone();
    let client = (options.connection.long_running_client()?)
        .on_retry(move |error, pause| bar.suspend(|| output::note_retry(error, pause)));
    let source =
        Source::new(&arguments.from, &arguments.from_key, arguments.from_ca_bundle.as_deref())?;
    let routes = client.typesense_routes(history::LABEL);
    let adoption = Adoption { arguments, source, client, routes, progress };

    let mut summary = Summary::default();
    let outcome = adoption.run(&mut summary).await;
    adoption.progress.finish_and_clear();
    summary.finish(outcome, options.json).map(success_if)
}

impl Adoption {
    async fn run(&self, summary: &mut Summary) -> Result<()> {
        // First, since it also shows whether the key is an admin's.
        let aliases = self.aliases_in_penstock().await?;
        let indexes = self.client.indexes().await?;
        let mut plans = Vec::new();
        for collection in self.select_collections(summary).await? {
            let mut outcome = Outcome::of(&collection);
            match self.plan(collection, &indexes, &aliases).await {
                Ok(planned) => plans.push((summary.collections.len(), planned)),
                Err(error) => keep_problem(&mut outcome.problems, Err(error))?,
            }
            summary.collections.push(outcome);
        }

        // Before the collections, which name their sets of rules.
        let planned = Vec::from_iter(plans.iter().map(|(_, planned)| planned));
        let settings = self.copy_settings(&planned, summary).await?;
        let mut copies = Vec::new();
        for (place, planned) in plans {
            let outcome = &mut summary.collections[place];
            match self.copy(&planned, &settings, outcome).await {
                Ok(index) => copies.push((place, Copied { planned, index })),
                Err(error) => keep_problem(&mut outcome.problems, Err(error))?,
            }
        }
        for (place, copied) in &copies {
            let outcome = &mut summary.collections[*place];
            let verified = self.verify(copied, outcome).await;
            keep_problem(&mut outcome.problems, verified)?;
        }

        let copied = self.copy_aliases(&aliases, &indexes, summary).await;
        keep_problem(&mut summary.problems, copied)?;
        self.name_what_is_left(&indexes, summary).await
    }

    /// Copies one collection's schema, documents and rules, and gives its index.
    async fn copy(
        &self,
        planned: &Planned,
        settings: &str,
        outcome: &mut Outcome,
    ) -> Result<Index> {
        let index = self.prepare_index(planned, outcome).await?;
        // Again, since other collections may have taken long, and a mark hides the writes before it.
        if !self.arguments.force {
            let history = History::of(&self.client, &index, planned.collection.rule_changes());
            ensure!(
                !matches!(history.await?, History::Written(_)),
                "not copied: its index has been written to through Penstock since this run began"
            );
        }
        let mark = Mark {
            source: self.source.digest(),
            schema: planned.schema.digest(),
            settings: settings.to_owned(),
        };
        mark.leave(&self.client, &index).await?;
        self.copy_documents(&planned.collection, &index, outcome).await?;
        // After the documents, which may bring fields that a curation names.
        let copied = self.copy_rules(&planned.collection, outcome).await;
        keep_problem(&mut outcome.problems, copied).map(|()| index)
    }
}

/// Notes an error as a problem, so that the rest is still copied. Only losing Penstock ends the run.
fn keep_problem(problems: &mut Vec<String>, outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if !matches!(error.downcast_ref(), Some(Error::Unreachable { .. })) => {
            problems.push(format!("{error:#}"));
            Ok(())
        }
        outcome => outcome,
    }
}
