//! What an import did, or what a dry run would do.

use anyhow::Result;
use penstock_client::{Counts, Field, ImportId, JobId, Results};
use penstock_domain::plural::{count, number};
use penstock_import::{FailedRecord, LostFields, RepeatedIds, Repeats, Widening};
use serde::Serialize;

use crate::output;

/// The totals of an import. This is also the output of `--json`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary {
    pub index: Option<String>,
    pub index_created: bool,
    pub dry_run: bool,
    /// Whether a dry run's `results` come from comparing the file with the stored documents.
    pub compared: bool,
    pub records: u64,
    /// How many documents the records make, which is fewer if those with one id are combined.
    pub documents: u64,
    pub counts: Counts,
    pub results: Results,
    pub repeated_ids: RepeatedIds,
    pub repeats: Option<Repeats>,
    pub fields: Vec<Field>,
    /// The whole-number fields that became floats, or would.
    pub widened_fields: Vec<String>,
    /// What a dry run finds that stored documents would lose.
    pub lost_fields: LostFields,
    pub notes: Vec<String>,
    pub failures: Vec<FailedRecord>,
    /// The job that does the deletes of `--replace`.
    pub sync_job_id: Option<JobId>,
    /// What its jobs have in common, and the command that undoes them, if it has changed anything.
    pub import_id: Option<ImportId>,
    pub undo: Option<String>,
    /// Why the import stopped early or stopped waiting, or why a real one would be held.
    pub error: Option<String>,
}

impl Summary {
    pub(super) fn add_widening(&mut self, widening: Widening) {
        self.fields = widening.widened(std::mem::take(&mut self.fields));
        self.widened_fields = widening.names;
        self.notes.extend(widening.notes);
    }

    pub(super) fn offer_undo(&mut self, import: ImportId) {
        let Results { created, updated, deleted, .. } = self.results;
        // The deletes of a sync that no one has waited for are not counted yet.
        if created + updated + deleted > 0 || self.sync_job_id.is_some() {
            (self.import_id, self.undo) = (Some(import), Some(format!("penstock undo {import}")));
        }
    }

    pub(super) fn print(&self) -> Result<()> {
        let Summary { records, documents, counts, results, repeated_ids, .. } = self;
        if repeated_ids.count > 0 {
            let examples = repeated_ids.examples.iter().map(|repeat| {
                format!("{:?} on lines {} and {}", repeat.id, repeat.lines[0], repeat.lines[1])
            });
            output::line(format_args!(
                "Repeated ids: {}, each {} an earlier one, such as {}",
                count(repeated_ids.count, "record"),
                match self.repeats {
                    None | Some(Repeats::Last) => "replacing",
                    Some(Repeats::Merge) => "merged into",
                    Some(Repeats::Group) => "grouped with",
                },
                examples.collect::<Vec<_>>().join(", ")
            ))?;
        }

        let mut read = count(*records, "record");
        if documents != records {
            read += &format!(" as {}", count(*documents, "document"));
        }
        let list = |parts: &[(i64, &str)]| {
            let parts = parts.iter().filter(|(count, _)| *count > 0);
            parts.map(|(count, what)| format!("{} {what}", number(*count))).collect::<Vec<_>>()
        };
        let statuses = list(&[
            (counts.complete, "searchable"),
            (counts.pending, "pending"),
            (counts.failed, "failed"),
            (*documents as i64 - counts.total, "not known to be accepted"),
        ]);
        let changes = list(&[
            (results.created, "created"),
            (results.updated, "updated"),
            (results.unchanged, "unchanged"),
            (results.stale, "stale"),
            (results.deleted, "deleted"),
        ]);
        if self.dry_run {
            if !changes.is_empty() {
                output::line(format_args!("In the index, these would be: {}", changes.join(", ")))?;
            }
            if let Some(loss) = self.lost_fields.describe() {
                output::line(loss)?;
            }
            let (valid, failed) = (number(counts.complete), number(counts.failed));
            return output::line(format_args!(
                "{read}: {valid} valid, {failed} not. Nothing was sent."
            ));
        }
        let changes =
            if changes.is_empty() { String::new() } else { format!(" ({})", changes.join(", ")) };
        output::line(format_args!("{read}: {}{changes}", statuses.join(", ")))?;
        self.undo
            .iter()
            .try_for_each(|command| output::line(format_args!("To undo this: {command}")))
    }
}
