//! Tells the user how an import is going, and collects its summary.

use std::{fs::File, io::Write};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use penstock_client::{Counts, Results};
use penstock_domain::plural::{count, number};
use penstock_import::{FailedRecord, Prediction};
use penstock_wire::clip;

use super::summary::Summary;
use crate::{
    output::{self, reasons},
    remote::fields,
};

const MAX_FAILURES_SHOWN: usize = 50;
const MAX_FAILURES_IN_JSON: usize = 1_000;

pub(super) struct Report {
    pub summary: Summary,
    pub json: bool,
    pub progress: ProgressBar,
    /// The file of `--failures`, which gets every failure, however many there are.
    pub failure_log: Option<File>,
}

impl Report {
    /// Prints what was learned from the file, before any of it is sent.
    pub(super) fn print_notes(&self) -> Result<()> {
        let Summary { index, index_created, dry_run, fields, notes, .. } = &self.summary;
        if self.json {
            return Ok(());
        }
        if *dry_run {
            fields::show_table(fields, &[])?;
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

    /// Restarts the progress bar, for a pass over the documents.
    pub(super) fn start_progress(&self, activity: &str) -> Result<()> {
        let template =
            format!("{activity} {{wide_bar}} {{human_pos}} of {{human_len}}, {{eta}} left");
        self.progress.set_style(ProgressStyle::with_template(&template)?);
        self.progress.set_length(self.summary.documents);
        self.progress.reset();
        Ok(())
    }

    /// Counts what would become of one document in a dry run.
    pub(super) fn add_prediction(&mut self, prediction: Prediction) -> Result<()> {
        match prediction {
            Ok(result) => {
                let known = self.summary.compared.then_some(result);
                self.add(Counts::new(1, 0, 0), known.into_iter().collect(), Vec::new())
            }
            Err(failed) => self.add(Counts::new(1, 0, 1), Results::default(), vec![failed]),
        }
    }

    /// Counts the outcome of some documents, and reports those that failed.
    pub(super) fn add(
        &mut self,
        counts: Counts,
        results: Results,
        mut failed: Vec<FailedRecord>,
    ) -> Result<()> {
        let Summary { counts: sum, results: all, failures, .. } = &mut self.summary;
        *sum += counts;
        *all += results;
        self.progress.set_position(sum.total.unsigned_abs());

        failed.sort_by_key(|failed| failed.line);
        let mut logged = String::new();
        for failed in failed {
            if self.failure_log.is_some() {
                logged += &(serde_json::to_string(&failed)? + "\n");
            }
            if !self.json && failures.len() < MAX_FAILURES_SHOWN {
                let id = failed.id.as_ref().map(|id| format!(" (id {:?})", clip(id.as_str(), 80)));
                let (line, id, why) =
                    (failed.line, id.unwrap_or_default(), reasons(&failed.errors));
                self.progress.suspend(|| output::note(format_args!("line {line}{id}: {why}")));
            }
            if failures.len() < MAX_FAILURES_IN_JSON {
                failures.push(failed);
            }
        }
        let written =
            self.failure_log.as_mut().map_or(Ok(()), |log| log.write_all(logged.as_bytes()));
        written.context("cannot write to the file of --failures")
    }

    /// Prints the summary, and then returns `outcome` if that is an error.
    pub(super) fn finish(mut self, outcome: Result<()>) -> Result<Summary> {
        self.summary.error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        self.print_summary()?;
        outcome.map(|()| self.summary)
    }

    fn print_summary(&self) -> Result<()> {
        self.progress.finish_and_clear();
        if self.json {
            return output::json(&self.summary);
        }
        let unshown = self.summary.counts.failed - MAX_FAILURES_SHOWN as i64;
        if unshown > 0 {
            output::note(format_args!("… and {} more; --failures FILE gets all", number(unshown)));
        }
        self.summary.print()
    }
}
