//! What a run has copied and what it could not, as text or as JSON.

use std::collections::BTreeMap;

use anyhow::Result;
use penstock_client::JobId;
use penstock_domain::plural::{count, number};
use penstock_wire::clip;
use serde::Serialize;

use super::source::Collection;
use crate::output;

/// How many of one collection's failed documents are named.
const MAX_FAILURES_SHOWN: usize = 20;
const MAX_FAILURES_IN_JSON: usize = 1_000;

#[derive(Default, Serialize)]
pub(super) struct Summary {
    /// Whether everything was copied, and all counts agree.
    ok: bool,
    pub collections: Vec<Outcome>,
    /// The aliases that now lead where the source's do.
    pub aliases: BTreeMap<String, String>,
    /// How many presets, sets of stop words and sets of rules are now as in the source.
    pub settings: BTreeMap<&'static str, u64>,
    /// What was not copied, apart from the collections.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    /// Why the run stopped, if it did.
    error: Option<String>,
}

/// What became of one collection.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outcome {
    pub name: String,
    /// The slug of its index.
    pub index: Option<String>,
    pub index_created: bool,
    /// Whether its index was rebuilt to take the source's schema.
    pub reindexed: bool,
    /// How many documents the source has, as last seen.
    pub source: u64,
    pub exported: u64,
    /// These two are known once the whole export has been sent and waited for.
    pub stored: Option<u64>,
    pub searchable: Option<u64>,
    pub deleted: u64,
    /// The job of its deletes.
    pub sync_job_id: Option<JobId>,
    /// Its own rules, apart from those in sets.
    pub synonyms: u64,
    pub curations: u64,
    failed: u64,
    failures: Vec<FailedDocument>,
    pub problems: Vec<String>,
}

#[derive(Serialize)]
struct FailedDocument {
    id: String,
    error: String,
}

impl Outcome {
    pub(super) fn of(collection: &Collection) -> Self {
        Self { name: collection.name.clone(), source: collection.num_documents, ..Self::default() }
    }

    pub(super) fn add_failure(&mut self, id: String, error: String) {
        self.failed += 1;
        if self.failures.len() < MAX_FAILURES_IN_JSON {
            self.failures.push(FailedDocument { id: clip(&id, 600), error });
        }
    }

    fn row(&self) -> [String; 7] {
        let [stored, searchable] =
            [self.stored, self.searchable].map(|n| n.map_or("-".to_owned(), number));
        let [source, deleted, synonyms, curations] =
            [self.source, self.deleted, self.synonyms, self.curations].map(number);
        [self.name.clone(), source, stored, searchable, deleted, synonyms, curations]
    }

    fn print_details(&self) -> Result<()> {
        let name = &self.name;
        if self.reindexed {
            output::line(format_args!("{name}: reindexed with the source's schema"))?;
        }
        for FailedDocument { id, error } in self.failures.iter().take(MAX_FAILURES_SHOWN) {
            output::line(format_args!("{name}: the document {:?} failed: {error}", clip(id, 80)))?;
        }
        if let (Some(slug), more @ 1..) =
            (&self.index, self.failed.saturating_sub(MAX_FAILURES_SHOWN as u64))
        {
            let more = number(more);
            output::line(format_args!("{name}: … and {more} more: `penstock failures -i {slug}`"))?;
        }
        self.problems.iter().try_for_each(|problem| output::line(format_args!("{name}: {problem}")))
    }
}

impl Summary {
    /// Prints it, and then gives `outcome`'s error, or else whether everything was copied.
    pub(super) fn finish(mut self, outcome: Result<()>, json: bool) -> Result<bool> {
        let of_collections = self.collections.iter().map(|it| it.problems.len() as u64 + it.failed);
        let problems = of_collections.sum::<u64>() + self.problems.len() as u64;
        self.error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        self.ok = problems == 0 && outcome.is_ok();
        if json {
            output::json(&self)?;
        } else {
            self.print(problems)?;
        }
        outcome.map(|()| self.ok)
    }

    fn print(&self, problems: u64) -> Result<()> {
        if !self.collections.is_empty() {
            let header = [
                "COLLECTION",
                "SOURCE",
                "STORED",
                "SEARCHABLE",
                "DELETED",
                "SYNONYMS",
                "CURATIONS",
            ];
            output::headed_table(header, self.collections.iter().map(Outcome::row))?;
        }
        for (name, target) in &self.aliases {
            output::line(format_args!("The alias {name} leads to {target}."))?;
        }
        for (route, copied) in &self.settings {
            output::line(format_args!("Copied {}: {}.", route.replace('_', " "), number(*copied)))?;
        }
        self.notes.iter().for_each(|note| output::note(format_args!("Note: {note}")));
        self.collections.iter().try_for_each(Outcome::print_details)?;
        self.problems.iter().try_for_each(output::line)?;
        match (&self.error, problems) {
            (Some(_), _) => Ok(()),
            (None, 0) => {
                let collections = count(self.collections.len(), "collection");
                output::line(format_args!("Adopted {collections}. The counts agree."))
            }
            (None, _) => {
                output::line(format_args!("Not all was copied: {}.", count(problems, "problem")))
            }
        }
    }
}
