//! `penstock import`
//!
//! Nothing is written until the whole file has been read, and compared with the index if that
//! exists. No step holds the file in memory:
//!
//! 1. `survey` reads it to learn its columns, and `mapping` turns those into fields.
//! 2. `repeats` looks at the records that share an id, and `combine` can make one document of them.
//! 3. `preview` compares the documents with the stored ones, for `losses` and for a dry run.
//! 4. `widen` lets decimals into fields that were taken for whole numbers.
//! 5. `send` sends the documents, and `replace` deletes the rest.

mod combine;
mod documents;
mod ids;
mod inference;
mod losses;
mod mapping;
mod preview;
mod read;
mod repeats;
mod replace;
mod report;
mod send;
mod sorter;
mod stored;
mod survey;
mod values;
mod widen;

use std::{fs, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Args;
use penstock_client::{Client, Error, Field, Index};
use penstock_domain::{schema::Schema, write::Operation};

use self::{
    documents::Documents,
    inference::CellOptions,
    mapping::{Declared, Mapping},
    preview::Preview,
    read::{ReadOptions, Source},
    repeats::{RecordsById, RepeatedIds, Repeats},
    replace::ReplaceOptions,
    report::{Report, Summary, bar},
    send::Destination,
    stored::StoredDocuments,
    survey::Survey,
    widen::Widening,
};
use super::{Connection, fields::FieldOptions, success_if};

#[derive(Args)]
pub(crate) struct Import {
    /// JSON, JSON Lines, CSV or TSV, gzipped or not; - for standard input
    file: PathBuf,

    /// The index, which is created if it does not exist
    #[arg(long, short, value_name = "SLUG", required_unless_present = "dry_run")]
    index: Option<String>,

    /// The field that identifies a record
    #[arg(long, default_value = "id", value_name = "NAME")]
    id_field: String,

    #[command(flatten)]
    fields: FieldOptions,

    /// Change only the fields that the file has, and create the documents that are missing
    #[arg(long)]
    merge: bool,

    /// What to make of records with one id [default: last, unless that would lose a field]
    #[arg(long, value_name = "HOW")]
    repeats: Option<Repeats>,

    /// Check every record and say what would change. Without --index, it needs no server
    #[arg(long)]
    dry_run: bool,

    /// End once everything is accepted, before it is searchable
    #[arg(long)]
    no_wait: bool,

    /// Stop waiting when a batch takes this long to become searchable
    #[arg(long, default_value_t = 300, value_name = "SECONDS")]
    timeout: u32,

    /// Write every failure to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    failures: Option<PathBuf>,

    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    replace: ReplaceOptions,

    #[command(flatten)]
    read: ReadOptions,

    #[command(flatten)]
    cells: CellOptions,

    #[command(flatten)]
    connection: Connection,
}

impl Import {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let report = match self.index.as_deref().filter(|_| !self.dry_run) {
            Some(index) => self.import(index).await?,
            None => self.dry_run().await?,
        };
        Ok(success_if(report.summary.counts.failed == 0))
    }

    async fn import(&self, slug: &str) -> Result<Report> {
        // Asked first, so that a wrong address or key is not found after reading a large file.
        let (client, existing) = self.connect(slug).await?;
        let (documents, mut report) = self.prepare(existing.as_ref())?;
        let index = match existing {
            Some(index) => {
                self.make_ready(&client, &index, &documents, &mut report).await?;
                index
            }
            None => {
                report.summary.index_created = true;
                let created = create(&client, slug, documents.mapping.schema.fields()).await;
                created.with_context(|| format!("cannot create the index {slug}"))?
            }
        };
        // By id, so that an index made anew under the same slug gets none of the file.
        let index = index.id.to_string();
        report.open()?;
        let sync = self.replace.open(&client, &index).await?;
        let patience = (!self.no_wait).then(|| self.timeout());
        let destination =
            Destination { client: &client, index: &index, sync: sync.as_ref(), merge: self.merge };
        report.start("Importing")?;
        let sent = send::file(documents, destination, patience, &mut report).await;
        let ending = match &sync {
            Some(sync) => {
                self.replace.finish(&client, sync, sent, patience, &mut report.summary).await
            }
            None => sent.map(drop),
        };
        report.end(ending)
    }

    /// Holds an import that would remove fields, and only then widens the index's types for it.
    async fn make_ready(
        &self,
        client: &Client,
        index: &Index,
        documents: &Documents,
        report: &mut Report,
    ) -> Result<()> {
        let mut widening = Widening::find(client, index, documents).await?;
        if !self.merge && !self.replace.force && index.documents > 0 {
            let schema = Schema::trusted(widening.widened(index.fields.clone()));
            let stored = StoredDocuments::new(client, index, documents.count)?;
            report.start("Comparing")?;
            let count = |_| {
                report.progress.inc(1);
                Ok(())
            };
            let comparison = self.preview(documents, &schema).against(stored, count).await;
            report.progress.finish_and_clear();
            comparison?.lost.hold()?;
        }
        widening.apply(client, index, self.timeout()).await?;
        report.summary.add_widening(widening);
        Ok(())
    }

    async fn dry_run(&self) -> Result<Report> {
        let (mut existing, mut unasked) = (None, None);
        match self.index.as_deref() {
            None => {}
            Some(_) if !self.connection.has_key() => unasked = Some("there is no API key".into()),
            Some(slug) => match self.connect(slug).await {
                Ok((client, index)) => existing = index.map(|index| (client, index)),
                Err(error) if matches!(error.downcast_ref(), Some(Error::Unreachable { .. })) => {
                    unasked = Some(format!("there is {error}"));
                }
                Err(error) => return Err(error),
            },
        }
        let (documents, mut report) = self.prepare(existing.as_ref().map(|(_, index)| index))?;
        let note = |why: String| format!("the file is not compared with the index, since {why}");
        report.summary.notes.extend(unasked.map(note));
        if let Some((client, index)) = &existing {
            report.summary.add_widening(Widening::find(client, index, &documents).await?);
            report.summary.compared = true;
        }
        let schema = Schema::trusted(report.summary.fields.clone());
        let preview = self.preview(&documents, &schema);
        report.open()?;
        report.start("Checking")?;
        let Some((client, index)) = existing else {
            let checked = preview.without_index(|fate| report.add_fate(fate));
            return report.end(checked);
        };

        let stored = StoredDocuments::new(&client, &index, documents.count)?;
        let comparison = preview.against(stored, |fate| report.add_fate(fate)).await?;
        let deletes = self.replace.preview(&index, &comparison, &mut report.summary);
        let fields = if self.replace.force { Ok(()) } else { comparison.lost.hold() };
        report.summary.lost_fields = comparison.lost;
        report.end(fields.and(deletes).context("without --dry-run, it would end like this"))
    }

    /// A client for long work, and the index if it exists.
    async fn connect(&self, slug: &str) -> Result<(Client, Option<Index>)> {
        let client = self.connection.patient_client()?;
        let existing = match find(&self.connection.client()?, slug).await {
            Err(error) if error.code().is_some() => find(&client, slug).await?,
            found => found?,
        };
        Ok((client, existing))
    }

    fn preview<'a>(&self, documents: &'a Documents, schema: &'a Schema) -> Preview<'a> {
        let operation = if self.merge { Operation::PatchOrCreate } else { Operation::Upsert };
        Preview { documents, schema, operation }
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }

    fn prepare(&self, existing: Option<&Index>) -> Result<(Documents, Report)> {
        let declared = self.declared(existing)?;
        let name =
            if self.file == *"-" { "standard input".into() } else { self.file.to_string_lossy() };
        let (documents, records, repeated_ids) =
            self.read_file(&declared).with_context(|| format!("cannot import {name}"))?;
        let summary = Summary {
            index: self.index.clone(),
            dry_run: self.dry_run,
            records,
            documents: documents.count,
            repeated_ids,
            repeats: self.repeats.or(self.merge.then_some(Repeats::Merge)),
            fields: existing.map_or(documents.mapping.schema.fields(), |i| &i.fields).to_vec(),
            notes: documents.mapping.notes.clone(),
            ..Summary::default()
        };
        let report =
            Report { summary, json: self.json, progress: bar("")?, log: self.failure_log()? };
        Ok((documents, report))
    }

    /// Also gives the number of records, and their repeated ids.
    fn read_file(&self, declared: &Declared) -> Result<(Documents, u64, RepeatedIds)> {
        let progress = bar("Reading {wide_bar} {bytes} of {total_bytes}, {eta} left")?;
        let source =
            Source::open(&self.file, &self.read, &self.id_field, declared.schema.fields())?;
        let survey = Survey::of(&source, &progress)?;
        let sort = || RecordsById::sort(&source, &progress);
        let (mut combined, mut varying) = (None, None);
        match self.repeats {
            Some(Repeats::Group) => {
                let records = sort()?;
                varying = Some(records.varying_columns(&source)?);
                combined = Some((records, Repeats::Group));
            }
            _ if survey.repeated.count == 0 => {}
            None => sort()?.refuse_losses(&source, self.merge)?,
            // Sent in order, each whole document replaces the one before.
            Some(Repeats::Last) if !self.merge => {}
            Some(repeats) => combined = Some((sort()?, repeats)),
        }
        let mapping = Mapping::new(&source, &survey, declared, varying.as_ref(), &self.cells)?;
        let count = survey.records - combined.as_ref().map_or(0, |_| survey.repeated.count);
        Ok((Documents { source, mapping, combined, count }, survey.records, survey.repeated))
    }

    fn declared(&self, existing: Option<&Index>) -> Result<Declared> {
        let given = self.fields.read()?;
        let Some(index) = existing else {
            return Ok(Declared { schema: given, whole: self.fields.is_whole() });
        };
        let mut fields = index.fields.clone();
        for field in given.fields() {
            let held = fields.iter_mut().find(|held| held.is_same_as(field)).with_context(|| {
                format!(
                    "{} exists and does not have the field {} as it is given here; --field never \
                     changes an index that exists, and `penstock reindex` does",
                    index.slug, field.name
                )
            })?;
            // What the command line declares is no guess for this import.
            held.inferred &= field.inferred;
        }
        Ok(Declared { schema: Schema::trusted(fields), whole: true })
    }

    fn failure_log(&self) -> Result<Option<fs::File>> {
        let Some(path) = &self.failures else { return Ok(None) };
        let same = fs::canonicalize(path).ok().zip(fs::canonicalize(&self.file).ok());
        ensure!(same.is_none_or(|(a, b)| a != b), "--failures names the file to import");
        fs::File::create(path)
            .map(Some)
            .with_context(|| format!("cannot create {}", path.display()))
    }
}

async fn find(client: &Client, slug: &str) -> penstock_client::Result<Option<Index>> {
    match client.index(slug).await {
        Err(error) if error.code() == Some("not_found") => Ok(None),
        found => found.map(Some),
    }
}

/// An import that runs at the same time may have made the same index first.
async fn create(client: &Client, slug: &str, fields: &[Field]) -> Result<Index> {
    match client.create_index(slug, fields).await {
        Err(error) if error.code() == Some("index_exists") => {
            Some(client.index(slug).await?).filter(|index| index.fields == fields).ok_or(error)
        }
        created => created,
    }
    .map_err(Into::into)
}
