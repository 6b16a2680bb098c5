//! `penstock adopt`, which copies a running Typesense into the caller's organization.
//!
//! It keeps no state of its own. Each run sends every document as a full sync, in which unchanged
//! ones cost little, so the same steps make a first copy, resume one, and bring one up to date.

mod adoption;
mod aliases;
mod arguments;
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

use std::process::ExitCode;

use anyhow::{Result, ensure};
use penstock_client::Index;

pub(super) use self::arguments::Arguments;
use self::{
    adoption::{Adoption, keep_problem},
    history::{History, Mark},
    index::Planned,
    source::{Collection, Source, is_penstocks},
    summary::{Outcome, Summary},
};
use super::options::Options;
use crate::output::{self, success_if};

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
                Ok(index) => copies.push((place, planned.collection, index)),
                Err(error) => keep_problem(&mut outcome.problems, Err(error))?,
            }
        }
        for (place, collection, index) in &copies {
            let outcome = &mut summary.collections[*place];
            let verified = self.verify(collection, index, outcome).await;
            keep_problem(&mut outcome.problems, verified)?;
        }

        let copied = self.copy_aliases(&aliases, &indexes, summary).await;
        keep_problem(&mut summary.problems, copied)?;
        self.name_what_is_left(&indexes, summary).await
    }

    /// The collections to copy, in the order of their names.
    async fn select_collections(&self, summary: &mut Summary) -> Result<Vec<Collection>> {
        let mut selected = Vec::new();
        for name in &self.arguments.collections {
            selected.push(self.source.collection(name).await?);
        }
        if selected.is_empty() {
            selected = self.source.collections().await?;
        }
        selected.sort_by(|a, b| a.name.cmp(&b.name));
        selected.dedup_by(|a, b| a.name == b.name);
        let own = selected.extract_if(.., |collection| is_penstocks(&collection.name)).count();
        if own > 0 {
            summary.notes.push(format!("Skipped Penstock's own collections in the source: {own}."));
        }
        Ok(selected)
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
