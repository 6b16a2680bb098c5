//! `penstock undo` and `restore`

use std::{process::ExitCode, str::FromStr};

use anyhow::Result;
use chrono::{DateTime, Utc};
use clap::Args;
use penstock_client::{Client, ImportId, Job, JobId, SampleAction, Status, SyncId};
use penstock_domain::plural::{count, number};

use super::{
    job::{show_failed_receipts, wait_with_progress},
    options::Options,
};
use crate::output::{self, success_if};

#[derive(Args)]
pub(crate) struct Undo {
    /// The id of a job, an import or a sync
    id: Undone,
    #[command(flatten)]
    how: How,
}

#[derive(Args)]
pub(crate) struct Restore {
    /// The index's slug or id
    #[arg(long, short, value_name = "SLUG")]
    index: String,
    /// The time, with its zone, such as 2030-01-31T09:30:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: DateTime<Utc>,
    #[command(flatten)]
    how: How,
}

#[derive(Args)]
struct How {
    /// Only count what it would change, and name some of the documents
    #[arg(long)]
    dry_run: bool,
    /// End once it is accepted
    #[arg(long, conflicts_with = "dry_run")]
    no_wait: bool,
}

#[derive(Clone, Copy)]
enum Undone {
    Job(JobId),
    Import(ImportId),
}

impl FromStr for Undone {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let import = text.parse().or_else(|_| text.parse::<SyncId>().map(ImportId::from));
        let undone = import.map(Self::Import).or_else(|_| text.parse().map(Self::Job));
        undone.map_err(|_| "expected an id that starts with job_, imp_ or sync_")
    }
}

fn parse_time(text: &str) -> Result<DateTime<Utc>, &'static str> {
    text.parse().map_err(|_| "expected a date and a time with its zone, such as 2030-01-31T09:30:00Z or 2030-01-31T10:30:00+01:00")
}

impl Undo {
    pub(super) async fn run(self, options: &Options) -> Result<ExitCode> {
        let (client, mut undo) =
            (options.connection.long_running_client()?, penstock_client::Undo::default());
        undo.dry_run = self.how.dry_run;
        let job = match self.id {
            Undone::Job(job) => client.undo(job, &undo).await?,
            Undone::Import(import) => client.undo_import(import, &undo).await?,
        };
        self.how.finish(&client, options, job).await
    }
}

impl Restore {
    pub(super) async fn run(self, options: &Options) -> Result<ExitCode> {
        let (client, mut restore) =
            (options.connection.long_running_client()?, penstock_client::Restore::new(self.to));
        restore.dry_run = self.how.dry_run;
        let job = client.restore(&self.index, &restore).await?;
        self.how.finish(&client, options, job).await
    }
}

impl How {
    async fn finish(&self, client: &Client, options: &Options, job: Job) -> Result<ExitCode> {
        if self.no_wait {
            return options
                .print(&job, format_args!("Started {}.", job.job_id))
                .map(|()| ExitCode::SUCCESS);
        }
        let slug = client.index(&job.index_id.to_string()).await?.slug;
        let job = wait_with_progress(client, slug.as_str(), job).await?;
        if options.json {
            output::json(&job)?;
        } else {
            show(slug.as_str(), &job)?;
            show_failed_receipts(client, &job).await?;
            let changes = job.results.created + job.results.updated + job.results.deleted;
            if changes > 0 && !job.dry_run {
                output::line(format_args!("To undo this: penstock undo {}", job.job_id))?;
            }
        }
        Ok(success_if(job.status != Status::Failed))
    }
}

fn show(slug: &str, job: &Job) -> Result<()> {
    let (results, findings) = (job.results, job.progress.clone().unwrap_or_default().findings);
    let kinds = [
        (SampleAction::Created, results.created, "brought back"),
        (SampleAction::Updated, results.updated, "changed back"),
        (SampleAction::Deleted, results.deleted, "deleted"),
        (SampleAction::Skipped, findings.skipped, "left alone, since changed later"),
        (SampleAction::Failed, findings.misfits, "left alone, since the schema has changed"),
    ];
    let changes = count(results.created + results.updated + results.deleted, "document");
    output::line(match job.dry_run {
        true => format!("{slug}: it would change {changes}. This dry run changed nothing."),
        false => format!("{slug}: changed {changes}."),
    })?;
    output::table(kinds.into_iter().filter(|(_, total, _)| *total > 0).map(
        |(action, total, words)| {
            let named = job.samples.iter().filter(|sample| sample.action == action);
            let mut ids = Vec::from_iter(named.map(|sample| format!("{:?}", sample.id.as_str())));
            ids.extend((total > ids.len() as i64).then(|| "…".to_owned()));
            [format!("  {} {words}", number(total)), ids.join(", ")]
        },
    ))?;
    job.error
        .iter()
        .try_for_each(|error| output::line(format_args!("It stopped, since {}.", error.message)))
}
