//! `penstock import`, which sends the documents that `penstock-import` reads from a file.
//!
//! Nothing is written until the whole file has been read, and compared with the index if that
//! exists. Then `send` sends the documents, and `replace` deletes those that the file lacks.

mod arguments;
mod replace;
mod report;
mod send;
mod stored;
mod summary;

use std::{fs, process::ExitCode};

use anyhow::{Context, Result, ensure};
use penstock_client::{Client, Error, ImportId, Index};
use penstock_domain::schema::Schema;
use penstock_import::{DeclaredFields, Documents, Preview, Progress, Repeats, Widening, WriteMode};

pub(crate) use self::arguments::Arguments;
use self::{
    report::Report,
    send::Destination,
    stored::{CANNOT_READ_STORED, StoredDocuments},
    summary::Summary,
};
use super::options::Options;
use crate::output::{progress_bar, success_if};

pub(super) async fn run(arguments: Arguments, options: &Options) -> Result<ExitCode> {
    let summary = match arguments.index.as_deref().filter(|_| !arguments.dry_run) {
        Some(slug) => import(&arguments, options, slug).await?,
        None => dry_run(&arguments, options).await?,
    };
    Ok(success_if(summary.counts.failed == 0))
}

async fn import(arguments: &Arguments, options: &Options, slug: &str) -> Result<Summary> {
    // The server is asked first, so that a wrong address or key shows before a large file is read.
    let existing = find_index(options, slug).await?;
    let mut documents = read_file(arguments, existing.as_ref())?;
    let mut report = new_report(arguments, options, &documents, existing.as_ref())?;
    let client = options.connection.long_running_client()?;
    let index = match existing {
        Some(index) => {
            compare_with_index(arguments, &client, &index, &mut documents, &mut report).await?;
            index
        }
        None => {
            report.summary.index_created = true;
            let created = create_index(&client, slug, documents.schema()).await;
            created.with_context(|| format!("cannot create the index {slug}"))?
        }
    };
    let keeps_history = index.history_seconds != Some(0);
    // The index is named by its id, so that one made anew under the same slug gets none of the file.
    let index = index.id.to_string();
    report.print_notes()?;
    let sync = arguments.replace.open_sync(&client, &index).await?;
    let import = sync.as_ref().map_or_else(ImportId::generate, |sync| sync.sync_id.into());
    let client = client.in_import(import);
    let timeout = (!arguments.no_wait).then(|| arguments.timeout());
    let destination = Destination { client: &client, index: &index, sync: sync.as_ref() };
    report.start_progress("Importing")?;
    let sent = send::send_all(documents, destination, timeout, &mut report).await;
    let outcome = match &sync {
        Some(sync) => {
            arguments.replace.finish_sync(&client, sync, sent, timeout, &mut report.summary).await
        }
        None => sent.map(drop),
    };
    if keeps_history {
        report.summary.offer_undo(import);
    }
    report.finish(outcome)
}

/// Finds the fields that the file widens, and stops an import that would remove fields.
async fn compare_with_index(
    arguments: &Arguments,
    client: &Client,
    index: &Index,
    documents: &mut Documents,
    report: &mut Report,
) -> Result<()> {
    report.summary.add_widening(find_widening(client, index, documents).await?);
    if documents.mode == WriteMode::Upsert && !arguments.replace.force && index.documents > 0 {
        let schema = &Schema::of(index);
        let mut stored = StoredDocuments::new(client, index, documents.count)?;
        report.start_progress("Comparing")?;
        let count = |_| {
            report.progress.inc(1);
            Ok(())
        };
        let preview = Preview { documents, schema };
        let comparison = preview.against_index(async |id| stored.get(id).await, count).await;
        report.progress.finish_and_clear();
        comparison?.lost.ensure_none()?;
    }
    Ok(())
}

async fn find_widening(
    client: &Client,
    index: &Index,
    documents: &mut Documents,
) -> Result<Widening> {
    let mut pages = client.documents(&index.id.to_string())?;
    Widening::find(documents, index, async || pages.next_page().await.context(CANNOT_READ_STORED))
        .await
}

async fn dry_run(arguments: &Arguments, options: &Options) -> Result<Summary> {
    let (mut existing, mut obstacle) = (None, None);
    match arguments.index.as_deref() {
        None => {}
        Some(_) if options.connection.key().is_none() => obstacle = Some("no API key".to_owned()),
        Some(slug) => match find_index(options, slug).await {
            Err(error) if matches!(error.downcast_ref(), Some(Error::Unreachable { .. })) => {
                obstacle = Some(error.to_string());
            }
            found => existing = found?,
        },
    }
    let mut documents = read_file(arguments, existing.as_ref())?;
    let mut report = new_report(arguments, options, &documents, existing.as_ref())?;
    let note = |what| format!("the file is not compared with the index, since there is {what}");
    report.summary.notes.extend(obstacle.map(note));
    let connect = || options.connection.long_running_client();
    if let Some(index) = &existing {
        report.summary.add_widening(find_widening(&connect()?, index, &mut documents).await?);
        report.summary.compared = true;
    }
    let schema = &existing.as_ref().map_or_else(|| documents.schema().clone(), Schema::of);
    let preview = Preview { documents: &documents, schema };
    report.print_notes()?;
    report.start_progress("Checking")?;
    let add = |prediction| report.add_prediction(prediction);
    let Some(index) = existing else {
        let outcome = preview.without_index(add);
        return report.finish(outcome);
    };

    let mut stored = StoredDocuments::new(&connect()?, &index, documents.count)?;
    let comparison = preview.against_index(async |id| stored.get(id).await, add).await?;
    let deletes = arguments.replace.preview_deletes(&index, &comparison, &mut report.summary);
    let fields = if arguments.replace.force { Ok(()) } else { comparison.lost.ensure_none() };
    report.summary.lost_fields = comparison.lost;
    report.finish(fields.and(deletes).context("without --dry-run, it would end like this"))
}

fn read_file(arguments: &Arguments, existing: Option<&Index>) -> Result<Documents> {
    let (path, declared) = (&arguments.file, declared_fields(arguments, existing)?);
    let bar = progress_bar("Reading {wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    let on_progress = move |Progress { bytes_read, file_bytes }| {
        bar.set_length(file_bytes);
        bar.set_position(bytes_read);
    };
    let name = if path == "-" { "standard input".into() } else { path.to_string_lossy() };
    Documents::read(path, &arguments.file_options(), &declared, on_progress)
        .with_context(|| format!("cannot import {name}"))
}

/// The fields of the existing index, or else those that the command line gives.
fn declared_fields(arguments: &Arguments, existing: Option<&Index>) -> Result<DeclaredFields> {
    let (given, options) = arguments.fields.read()?;
    let Some(index) = existing else {
        return Ok(DeclaredFields {
            schema: given,
            options,
            is_complete: arguments.fields.is_complete(),
        });
    };
    let own = Schema::of(index);
    ensure!(
        own.has_options(&options),
        "{} exists and has other options than are given here; `penstock reindex` changes them",
        index.slug
    );
    let (mut fields, mut found) = (index.fields.clone(), index.found_fields.clone());
    for given in given.fields() {
        let field = fields
            .iter_mut()
            .chain(&mut found)
            .find(|field| field.is_same_as(given))
            .with_context(|| {
                format!(
                    "{} exists and does not have the field {} as it is given here; --field never \
                 changes an index that exists, and `penstock reindex` does",
                    index.slug, given.name
                )
            })?;
        // A type that the command line declares is not a guess, so it is not widened.
        field.inferred &= given.inferred;
    }
    let schema = own.with_fields(fields).with_found(found);
    Ok(DeclaredFields { schema, options: index.options.clone(), is_complete: true })
}

fn create_failure_log(arguments: &Arguments) -> Result<Option<fs::File>> {
    let Some(path) = &arguments.failures else { return Ok(None) };
    let same = fs::canonicalize(path).ok().zip(fs::canonicalize(&arguments.file).ok());
    ensure!(same.is_none_or(|(a, b)| a != b), "--failures names the file to import");
    fs::File::create(path).map(Some).with_context(|| format!("cannot create {}", path.display()))
}

fn new_report(
    arguments: &Arguments,
    options: &Options,
    documents: &Documents,
    existing: Option<&Index>,
) -> Result<Report> {
    let merges = (documents.mode == WriteMode::Merge).then_some(Repeats::Merge);
    let summary = Summary {
        index: arguments.index.clone(),
        dry_run: arguments.dry_run,
        records: documents.record_count,
        documents: documents.count,
        repeated_ids: documents.repeated_ids.clone(),
        repeats: arguments.repeats.or(merges),
        fields: existing.map_or(documents.schema().fields(), |index| &index.fields).to_vec(),
        notes: documents.notes().to_vec(),
        ..Summary::default()
    };
    let failure_log = create_failure_log(arguments)?;
    Ok(Report { summary, json: options.json, progress: progress_bar("")?, failure_log })
}

/// Fetches the index if it exists. A server that answers is retried for long, and a silent one is not.
async fn find_index(options: &Options, slug: &str) -> Result<Option<Index>> {
    let answer = match options.connection.client()?.index(slug).await {
        Err(error) if error.code().is_some_and(|code| code != "not_found") => {
            options.connection.long_running_client()?.index(slug).await
        }
        answer => answer,
    };
    match answer {
        Err(error) if error.code() == Some("not_found") => Ok(None),
        answer => Ok(Some(answer?)),
    }
}

/// Creates the index, or accepts the same one from an import that is running at the same time.
async fn create_index(client: &Client, slug: &str, schema: &Schema) -> Result<Index> {
    let fields = schema.fields();
    match client.create_index_with(slug, fields, schema.options()).await {
        Err(error) if error.code() == Some("index_exists") => {
            Some(client.index(slug).await?).filter(|index| index.fields == fields).ok_or(error)
        }
        created => created,
    }
    .map_err(Into::into)
}
