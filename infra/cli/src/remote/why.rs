//! `penstock why`: everything that decides whether one document is in search.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use penstock_client::{
    Client, DocumentChange, DocumentId, Index, Job, JobId, Lookup, Status, WriteError,
};
use penstock_domain::{json, plural::count};
use penstock_wire::clip;
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::{history, options::Options};
use crate::output::{self, reasons, success_if};

const CHANGES_SHOWN: usize = 3;

#[derive(Args)]
pub(crate) struct Why {
    /// The document's id
    id: DocumentId,

    /// The index's slug or id
    #[arg(long, short, value_name = "SLUG")]
    index: String,
}

/// Why a document is, or is not, in search. It is displayed as the rest of a sentence about the id.
#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    #[strum(to_string = "is searchable. If a search misses it, check the words and filter.")]
    Searchable,
    #[strum(to_string = "is searchable, but its latest write was refused. Mend that and send it \
        again.")]
    Outdated,
    #[strum(to_string = "is stored, and its latest write is waiting for the worker.")]
    Pending,
    #[strum(to_string = "is stored, but could not be indexed. Mend it and send it again, or run \
        `penstock failures --replay`.")]
    Rejected,
    #[strum(to_string = "is stored and was indexed, but Typesense does not return it now. \
        `penstock audit` repairs that.")]
    Missing,
    #[strum(to_string = "is stored and was indexed, but no search could confirm it.")]
    Unconfirmed,
    #[strum(to_string = "is not stored: its write was refused. Mend it and send it again.")]
    Refused,
    #[strum(to_string = "was deleted, but Typesense has not taken the delete. Run `penstock \
        failures --replay`.")]
    DeleteRejected,
    #[strum(to_string = "was deleted.")]
    Deleted,
    #[strum(to_string = "is not stored: it was never sent, or was deleted long ago. Ids are \
        case-sensitive.")]
    Unknown,
}

/// All that is known about one document. It is also the output of `--json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Diagnosis {
    id: DocumentId,
    verdict: Verdict,
    document: Option<Box<RawValue>>,
    status: Option<Status>,
    version: Option<i64>,
    /// Whether a search for the id finds it, if a search could be made.
    in_search: Option<bool>,
    search_error: Option<String>,
    /// Keys of the document that no search looks at.
    undeclared: Vec<String>,
    errors: Vec<WriteError>,
    job_id: Option<JobId>,
    /// The job that `job_id` names, unless it has expired.
    job: Option<Job>,
    index_error: Option<String>,
    /// Its latest changes, newest first.
    changes: Vec<DocumentChange>,
}

impl Why {
    pub(super) async fn run(self, options: &Options) -> Result<ExitCode> {
        let client = options.connection.client()?;
        let index = client.index(&self.index).await?;
        let diagnosis = diagnose(&client, &index, self.id).await?;
        if options.json { output::json(&diagnosis) } else { diagnosis.show(&index) }?;
        Ok(success_if(diagnosis.verdict == Verdict::Searchable))
    }
}

async fn diagnose(client: &Client, index: &Index, id: DocumentId) -> Result<Diagnosis> {
    let (document, status, version, errors, job_id) = match client
        .document(index.slug.as_str(), id.as_str())
        .await?
    {
        Lookup::Found(state) => {
            (Some(state.document), Some(state.status), state.version, state.errors, state.job_id)
        }
        Lookup::Absent { deleted_by, errors, .. } => (None, None, None, errors, deleted_by),
    };
    let (in_search, search_error) = match is_in_search(client, index, &id).await {
        Ok(found) => (Some(found), None),
        Err(error) => (None, Some(format!("{error:#}"))),
    };
    let job = match job_id {
        Some(job) => match client.job(job).await {
            Err(error) if error.code() == Some("not_found") => None,
            job => Some(job?),
        },
        None => None,
    };
    let mut changes = match client.history(index.slug.as_str(), id.as_str())?.next_page().await {
        Err(error) if error.code() == Some("document_not_found") => Vec::new(),
        page => page?.unwrap_or_default(),
    };
    changes.truncate(CHANGES_SHOWN);
    let verdict = match status {
        Some(Status::Pending) => Verdict::Pending,
        Some(Status::Failed) => Verdict::Rejected,
        Some(Status::Complete) if in_search == Some(false) => Verdict::Missing,
        Some(Status::Complete) if in_search.is_none() => Verdict::Unconfirmed,
        Some(Status::Complete) if errors.is_empty() => Verdict::Searchable,
        Some(Status::Complete) => Verdict::Outdated,
        None if !errors.is_empty() && in_search == Some(true) => Verdict::DeleteRejected,
        None if !errors.is_empty() => Verdict::Refused,
        None if job_id.is_some() => Verdict::Deleted,
        None => Verdict::Unknown,
    };
    let entries = json::entries(document.as_deref().map_or("{}", RawValue::get))?;
    let keys = entries.into_iter().map(|(key, _)| key.into_owned());
    let undeclared =
        keys.filter(|key| key != "id" && index.fields.iter().all(|field| field.name != *key));
    let (undeclared, index_error) = (undeclared.collect(), index.last_error.clone());
    Ok(Diagnosis {
        id,
        verdict,
        document,
        status,
        version,
        in_search,
        search_error,
        undeclared,
        errors,
        job_id,
        job,
        index_error,
        changes,
    })
}

async fn is_in_search(client: &Client, index: &Index, id: &DocumentId) -> Result<bool> {
    let plain = !id.as_str().contains(['`', '\\']) && id.as_str().trim() == id.as_str();
    ensure!(plain, "a filter cannot spell this id");
    let search = json!({"filter_by": format!("id:=`{id}`"), "include_fields": "id"});
    let answer: Value = client.search(index.slug.as_str(), &search).await?;
    Ok(answer["found"].as_u64() > Some(0))
}

impl Diagnosis {
    fn show(&self, index: &Index) -> Result<()> {
        output::line(format_args!("{:?} {}", self.id.as_str(), self.verdict))?;
        let in_search = match (self.in_search, self.verdict) {
            (None, _) => "unknown",
            (Some(false), _) => "no",
            (Some(true), Verdict::Searchable | Verdict::Outdated) => "yes",
            (Some(true), _) => "yes, perhaps as it was before",
        };
        let job = self.job_id.map(|id| match &self.job {
            Some(job) => format!("{id} ({}, {}, {})", job.kind, job.status, job.created_at),
            None => format!("{id} (expired)"),
        });
        let backlog = (index.backlog > 0).then(|| {
            format!("{}, the oldest {:.0} s old", count(index.backlog, "write"), index.lag_seconds)
        });
        let rows = [
            ("Stored", self.document.as_ref().map(|document| clip(document.get(), 300))),
            ("Version", self.version.map(|version| version.to_string())),
            ("In search", Some(in_search.to_owned())),
            ("Search's error", self.search_error.clone()),
            ("Not indexed", Some(self.undeclared.join(", "))),
            ("Last error", Some(reasons(&self.errors))),
            ("Last job", job),
            ("Backlog", backlog),
            ("Worker's error", self.index_error.clone()),
        ];
        output::table(rows.into_iter().filter_map(|(label, text)| {
            Some([format!("  {label}"), text.filter(|text| !text.is_empty())?])
        }))?;
        if !self.changes.is_empty() {
            output::line("  Latest changes; `penstock history` has all")?;
        }
        self.changes.iter().try_for_each(|change| history::show(change, "    "))
    }
}
