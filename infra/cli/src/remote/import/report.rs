//! What an import did, told as it goes and summed up at the end.

use std::{fs::File, io::Write};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use penstock_client::{Counts, DocumentId, Field, JobId, Results, WriteError};
use penstock_wire::clip;
use serde::Serialize;

use super::{
    losses::LostFields,
    preview::Fate,
    repeats::{RepeatedIds, Repeats},
    widen::Widening,
};
use crate::remote::{
    fields,
    output::{self, count, number, reasons},
};

const FAILURES_SHOWN: usize = 50;
const FAILURES_IN_JSON: usize = 1_000;

#[derive(Serialize)]
pub(super) struct Failed {
    pub line: u64,
    pub id: Option<DocumentId>,
    pub errors: Vec<WriteError>,
}

/// The output of `--json`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary {
    pub index: Option<String>,
    pub index_created: bool,
    pub dry_run: bool,
    /// Whether a dry run's `results` come from comparing the file with the stored documents.
    pub compared: bool,
    pub records: u64,
    /// What the records come to, and `counts` counts: fewer, if those with one id are combined.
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
    pub failures: Vec<Failed>,
    /// The job that does the deletes of `--replace`.
    pub sync_job_id: Option<JobId>,
    /// Why the import stopped early or stopped waiting, or why a real one would be held.
    pub error: Option<String>,
}

impl Summary {
    pub(super) fn add_widening(&mut self, widening: Widening) {
        self.fields = widening.widened(std::mem::take(&mut self.fields));
        self.widened_fields = widening.names;
        self.notes.extend(widening.notes);
    }
}

pub(super) struct Report {
    pub summary: Summary,
    pub json: bool,
    pub progress: ProgressBar,
    /// Takes every failure, however many there are.
    pub log: Option<File>,
}

impl Report {
    /// What was learned from the file, before any of it is sent.
    pub(super) fn open(&self) -> Result<()> {
        let Summary { index, index_created, dry_run, fields, notes, .. } = &self.summary;
        if self.json {
            return Ok(());
        }
        if *dry_run {
            fields::show(fields)?;
        } else if let Some(index) = index.as_ref().filter(|_| *index_created) {
            let fields = count(fields.len(), "field");
            output::note(format_args!(
                "Created {index} with {fields}: `penstock index show {index}`"
            ));
        }
        for name in &self.summary.widened_fields {
            let verb = if *dry_run { "Would change" } else { "Changed" };
            output::note(format_args!(
                "{verb} {name} to float, since the file has decimals for it"
            ));
        }
        notes.iter().for_each(|note| output::note(format_args!("Note: {note}")));
        Ok(())
    }

    /// Starts the progress bar of the second pass.
    pub(super) fn start(&self, doing: &str) -> Result<()> {
        let template = format!("{doing} {{wide_bar}} {{human_pos}} of {{human_len}}, {{eta}} left");
        self.progress.set_style(ProgressStyle::with_template(&template)?);
        self.progress.set_length(self.summary.documents);
        self.progress.reset();
        Ok(())
    }

    /// Counts what would become of one document in a dry run.
    pub(super) fn add_fate(&mut self, fate: Fate) -> Result<()> {
        match fate {
            Ok(result) => {
                let known = self.summary.compared.then_some(result);
                self.add(Counts::new(1, 0, 0), known.into_iter().collect(), Vec::new())
            }
            Err(failed) => self.add(Counts::new(1, 0, 1), Results::default(), vec![failed]),
        }
    }

    pub(super) fn add(
        &mut self,
        counts: Counts,
        results: Results,
        mut failed: Vec<Failed>,
    ) -> Result<()> {
        let Summary { counts: sum, results: all, failures, .. } = &mut self.summary;
        *sum = Counts::new(
            sum.total + counts.total,
            sum.pending + counts.pending,
            sum.failed + counts.failed,
        );
        *all += results;
        self.progress.set_position(sum.total.unsigned_abs());

        failed.sort_by_key(|failed| failed.line);
        let mut logged = String::new();
        for failed in failed {
            if self.log.is_some() {
                logged += &(serde_json::to_string(&failed)? + "\n");
            }
            if !self.json && failures.len() < FAILURES_SHOWN {
                let id = failed.id.as_ref().map(|id| format!(" (id {:?})", clip(id.as_str(), 80)));
                let (line, id, why) =
                    (failed.line, id.unwrap_or_default(), reasons(&failed.errors));
                self.progress.suspend(|| output::note(format_args!("line {line}{id}: {why}")));
            }
            if failures.len() < FAILURES_IN_JSON {
                failures.push(failed);
            }
        }
        let written = self.log.as_mut().map_or(Ok(()), |log| log.write_all(logged.as_bytes()));
        written.context("cannot write to the file of --failures")
    }

    /// Prints the summary, and then passes on how the import ended.
    pub(super) fn end(mut self, ending: Result<()>) -> Result<Self> {
        self.summary.error = ending.as_ref().err().map(|error| format!("{error:#}"));
        self.close()?;
        ending.map(|()| self)
    }

    fn close(&self) -> Result<()> {
        self.progress.finish_and_clear();
        if self.json {
            return output::json(&self.summary);
        }
        let Summary { records, documents, counts, results, repeated_ids, .. } = &self.summary;
        let unshown = counts.failed - FAILURES_SHOWN as i64;
        if unshown > 0 {
            output::note(format_args!("… and {} more; --failures FILE gets all", number(unshown)));
        }
        if repeated_ids.count > 0 {
            let examples = repeated_ids.examples.iter().map(|repeat| {
                format!("{:?} on lines {} and {}", repeat.id, repeat.lines[0], repeat.lines[1])
            });
            output::line(format_args!(
                "Repeated ids: {}, each {} an earlier one, such as {}",
                count(repeated_ids.count, "record"),
                match self.summary.repeats {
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
        let fates = list(&[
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
        if self.summary.dry_run {
            if !changes.is_empty() {
                output::line(format_args!("In the index, these would be: {}", changes.join(", ")))?;
            }
            if let Some(loss) = self.summary.lost_fields.describe() {
                output::line(loss)?;
            }
            let (valid, failed) = (number(counts.complete), number(counts.failed));
            return output::line(format_args!(
                "{read}: {valid} valid, {failed} not. Nothing was sent."
            ));
        }
        let changes =
            if changes.is_empty() { String::new() } else { format!(" ({})", changes.join(", ")) };
        output::line(format_args!("{read}: {}{changes}", fates.join(", ")))
    }
}

/// Drawn only on a terminal.
pub(super) fn bar(template: &str) -> Result<ProgressBar> {
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(template)?);
    Ok(bar.with_finish(ProgressFinish::AndClear))
}
