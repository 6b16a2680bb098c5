//! `penstock import`
//!
//! The file is read twice, in constant memory: once to learn its fields and find what would stop
//! the import, and once to send it.

mod batches;
mod cells;
mod check;
mod conversion;
mod ids;
mod mapping;
mod numbers;
mod read;
mod repeats;
mod replace;
mod report;
mod send;
mod shapes;
mod sighting;
mod survey;

use std::{fs, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Args;
use penstock_client::{Client, Field, Index};
use penstock_domain::schema::Schema;

use self::{
    mapping::{CellOptions, Declared, Mapping},
    read::{ReadOptions, Source},
    replace::ReplaceOptions,
    report::{Report, Summary, bar},
    send::Destination,
    survey::Survey,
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

    /// Show the fields that a new index would get and check every record, with no server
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

/// A file that has been through the first pass.
struct Surveyed {
    source: Source,
    mapping: Mapping,
    report: Report,
}

impl Import {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let report = match self.index.as_deref().filter(|_| !self.dry_run) {
            Some(index) => self.import(index).await?,
            None => self.check()?,
        };
        Ok(success_if(report.summary.counts.failed == 0))
    }

    fn check(&self) -> Result<Report> {
        let Surveyed { source, mapping, mut report } = self.survey(None)?;
        report.open()?;
        report.start("Checking")?;
        batches::read(&source, &mapping, report.summary.records, |batch| {
            check::batch(&mapping.schema, batch, &mut report)
        })?;
        report.close()?;
        Ok(report)
    }

    async fn import(&self, slug: &str) -> Result<Report> {
        // Asked first, so that a wrong address or key is not found after reading a large file.
        let client = self.connection.patient_client()?;
        let existing = match find(&self.connection.client()?, slug).await {
            Err(error) if error.code().is_some() => find(&client, slug).await?,
            found => found?,
        };
        let Surveyed { source, mapping, mut report } = self.survey(existing.as_ref())?;
        let index = match existing {
            Some(index) => index,
            None => {
                report.summary.index_created = true;
                let created = create(&client, slug, mapping.schema.fields()).await;
                created.with_context(|| format!("cannot create the index {slug}"))?
            }
        };
        // By id, so that an index made anew under the same slug gets none of the file.
        let index = index.id.to_string();
        report.open()?;
        let sync = self.replace.open(&client, &index).await?;
        let patience = (!self.no_wait).then(|| Duration::from_secs(self.timeout.into()));
        let destination = Destination { client: &client, index: &index, sync: sync.as_ref() };
        report.start("Importing")?;
        let sent = send::file(source, mapping, destination, patience, &mut report).await;
        let ending = match &sync {
            Some(sync) => {
                self.replace.finish(&client, sync, sent, patience, &mut report.summary).await
            }
            None => sent.map(drop),
        };
        report.summary.error = ending.as_ref().err().map(|error| format!("{error:#}"));
        report.close()?;
        ending.map(|()| report)
    }

    fn survey(&self, existing: Option<&Index>) -> Result<Surveyed> {
        let declared = self.declared(existing)?;
        let progress = bar("Reading {wide_bar} {bytes} of {total_bytes}, {eta} left")?;
        let first_pass = || -> Result<_> {
            let source =
                Source::open(&self.file, &self.read, &self.id_field, declared.schema.fields())?;
            let survey = Survey::of(&source, &progress)?;
            let mapping = Mapping::new(&source, &survey, &declared, &self.cells)?;
            Ok((source, survey, mapping))
        };
        let name =
            if self.file == *"-" { "standard input".into() } else { self.file.to_string_lossy() };
        let (source, survey, mapping) =
            first_pass().with_context(|| format!("cannot import {name}"))?;
        let summary = Summary {
            index: self.index.clone(),
            dry_run: self.dry_run,
            records: survey.records,
            repeated_ids: survey.repeated,
            fields: mapping.schema.fields().to_vec(),
            notes: mapping.notes.clone(),
            ..Summary::default()
        };
        let report =
            Report { summary, json: self.json, progress: bar("")?, log: self.failure_log()? };
        Ok(Surveyed { source, mapping, report })
    }

    fn declared(&self, existing: Option<&Index>) -> Result<Declared> {
        let given = self.fields.read()?;
        let Some(index) = existing else {
            return Ok(Declared { schema: given, whole: self.fields.is_whole() });
        };
        for field in given.fields() {
            ensure!(
                index.fields.contains(field),
                "{} exists and does not have the field {} as it is given here; an import never \
                 changes an index's fields, and `penstock reindex` does",
                index.slug,
                field.name
            );
        }
        Ok(Declared { schema: Schema::trusted(index.fields.clone()), whole: true })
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

/// A retry after a lost answer finds the index that its first try made.
async fn create(client: &Client, slug: &str, fields: &[Field]) -> Result<Index> {
    match client.create_index(slug, fields).await {
        Err(error) if error.code() == Some("index_exists") => {
            Some(client.index(slug).await?).filter(|index| index.fields == fields).ok_or(error)
        }
        created => created,
    }
    .map_err(Into::into)
}
