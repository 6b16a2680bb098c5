//! `penstock reindex`, `audit` and `cancel`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use penstock_client::{Client, Field, IndexOptions, Job, JobId, Status};
use penstock_domain::plural::{count, number};
use serde_json::json;

use super::{
    fields::FieldOptions,
    job::{show_failed_receipts, wait_with_progress},
    options::Options,
};
use crate::output::{self, success_if};

#[derive(Args)]
pub(crate) struct Reindex {
    #[command(flatten)]
    fields: FieldOptions,
    /// Return to the schema from before the last change of schema
    #[arg(long, conflicts_with_all = ["fields", "schema", "embed", "all"])]
    rollback: bool,
    /// Switch even if some documents do not fit. They leave search, and are listed as failures
    #[arg(long)]
    force: bool,
    /// Only list the documents that do not fit
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Args)]
pub(crate) struct Audit {
    /// Go ahead even if it removes over a fifth of what Typesense holds
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Args)]
struct Selection {
    /// The index's slug or id
    #[arg(long, short, value_name = "SLUG", required_unless_present = "all")]
    index: Option<String>,
    /// Every index of the organization
    #[arg(long, conflicts_with = "index")]
    all: bool,
    /// Print the job's id and leave it running
    #[arg(long)]
    no_wait: bool,
}

#[derive(Args)]
pub(crate) struct Cancel {
    /// A reindex, an audit or a sync, as `penstock status` or its own command printed it
    job: JobId,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Real,
    DryRun,
}

impl Reindex {
    pub(super) async fn run(self, options: &Options) -> Result<ExitCode> {
        let (given, index_options) = self.fields.read()?;
        let changes = self.fields.is_complete() || !given.fields().is_empty();
        let keeps_schema = !changes && index_options == IndexOptions::default();
        anyhow::ensure!(keeps_schema || !self.selection.all, "--all keeps each index's own schema");
        let start = async |client: &Client, slug: &str| {
            let index = client.index(slug).await?;
            // After a lost cluster, the worker may have started on it already.
            if let Some(job) = index.reindex_job_id.filter(|_| self.selection.all && !self.dry_run)
            {
                return Ok(client.job(job).await?);
            }
            let mut request = penstock_client::Reindex::default();
            (request.rollback, request.force) = (self.rollback, self.force);
            (request.dry_run, request.options) = (self.dry_run, index_options.clone());
            let kept = if self.fields.is_complete() { Vec::new() } else { index.fields };
            request.fields = changes.then(|| merged(kept, given.fields()));
            Ok(client.reindex(slug, &request).await?)
        };
        let mode = if self.dry_run { Mode::DryRun } else { Mode::Real };
        self.selection.run(options, mode, start).await
    }
}

/// Adds the given fields, or puts each in the place of the one with its name, since the order of
/// fields ranks a search's matches.
fn merged(mut fields: Vec<Field>, given: &[Field]) -> Vec<Field> {
    for field in given {
        match fields.iter_mut().find(|existing| existing.name == field.name) {
            Some(existing) => *existing = field.clone(),
            None => fields.push(field.clone()),
        }
    }
    fields
}

impl Audit {
    pub(super) async fn run(self, options: &Options) -> Result<ExitCode> {
        let start = async |client: &Client, slug: &str| match self.force {
            true => Ok(client.force_audit(slug).await?),
            false => Ok(client.audit(slug).await?),
        };
        self.selection.run(options, Mode::Real, start).await
    }
}

impl Selection {
    /// Starts a job on each selected index, waits for them all, and reports on each.
    async fn run(
        &self,
        options: &Options,
        mode: Mode,
        start: impl AsyncFn(&Client, &str) -> Result<Job>,
    ) -> Result<ExitCode> {
        let client = options.connection.long_running_client()?;
        let slugs = match &self.index {
            Some(slug) => vec![slug.clone()],
            None => client.indexes().await?.iter().map(|index| index.slug.to_string()).collect(),
        };
        let mut jobs = Vec::new();
        for slug in &slugs {
            jobs.push(start(&client, slug).await?);
        }
        for (slug, job) in slugs.iter().zip(&mut jobs) {
            if !self.no_wait {
                *job = wait_with_progress(&client, slug, job.clone()).await?;
            }
            if !options.json {
                report(&client, slug, job, mode).await?;
            }
        }
        match &jobs[..] {
            [job] if options.json && !self.all => output::json(job)?,
            jobs if options.json => output::json(&json!({"jobs": jobs}))?,
            _ => {}
        }
        let left_differences = |job: &Job| job.kind == "audit" && job.counts.failed > 0;
        Ok(success_if(
            jobs.iter().all(|job| job.status != Status::Failed && !left_differences(job)),
        ))
    }
}

impl Cancel {
    pub(super) async fn run(self, options: &Options) -> Result<()> {
        let job = options.connection.client()?.cancel(self.job).await?;
        options.print(&job, format_args!("Cancelled the {} {}.", job.kind, job.job_id))
    }
}

async fn report(client: &Client, slug: &str, job: &Job, mode: Mode) -> Result<()> {
    let dry_run = mode == Mode::DryRun;
    let progress = job.progress.clone().unwrap_or_default();
    let (documents, found) = (count(progress.total, "document"), progress.findings);
    let summary = match (&job.error, job.status) {
        (Some(error), _) if dry_run => format!("a reindex would stop, since {}", error.message),
        (Some(error), _) => format!("the {} stopped, since {}", job.kind, error.message),
        (_, Status::Pending) => format!("the {} {} is under way", job.kind, job.job_id),
        _ if job.kind == "audit" => format!(
            "compared {documents}; {} {} missing, {} outdated and {} stray{}{}",
            if job.counts.failed == 0 { "repaired" } else { "could not repair all; found" },
            number(found.missing),
            number(found.outdated),
            number(found.stray),
            if found.rules > 0 {
                format!(", and {} among the synonyms and curations", number(found.rules))
            } else {
                String::new()
            },
            if found.rebuilt { "; rebuilt the collection" } else { "" },
        ),
        _ if dry_run => {
            format!("checked {documents}, of which {} do not fit", number(found.misfits))
        }
        _ if found.misfits == 0 => format!("reindexed {documents}"),
        _ => format!("reindexed {documents}, leaving {} out of search", number(found.misfits)),
    };
    output::line(format_args!("{slug}: {summary}."))?;
    show_failed_receipts(client, job).await
}
