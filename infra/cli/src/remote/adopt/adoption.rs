//! What the steps of one run share.

use std::fmt::Display;

use anyhow::Result;
use indicatif::ProgressBar;
use penstock_client::{Client, Error, TypesenseRoutes};

use super::{arguments::Arguments, source::Source};
use crate::output;

/// One run of the command. Each of its steps is in a file of its own.
pub(super) struct Adoption {
    pub arguments: Arguments,
    pub source: Source,
    pub client: Client,
    /// Its writes carry the label by which a later run knows them.
    pub routes: TypesenseRoutes,
    pub progress: ProgressBar,
}

impl Adoption {
    /// Restarts the progress bar, for a pass over some documents.
    pub(super) fn start_progress(&self, activity: impl Display, documents: u64) {
        self.progress.set_message(output::printable(activity));
        self.progress.set_length(documents);
        self.progress.reset();
    }
}

/// Notes an error as a problem, so that the rest is still copied. Only losing Penstock ends the run.
pub(super) fn keep_problem(problems: &mut Vec<String>, outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if !matches!(error.downcast_ref(), Some(Error::Unreachable { .. })) => {
            problems.push(format!("{error:#}"));
            Ok(())
        }
        outcome => outcome,
    }
}
