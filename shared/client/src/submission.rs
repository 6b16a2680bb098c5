//! What became of the writes of one call.

use crate::{Counts, DocumentId, Error, Job, Receipt, Result, Results, WriteError};

/// The writes of one call, as last seen. [`Client::wait`](crate::Client::wait) gives their end.
#[derive(Debug, Clone, Default)]
#[must_use = "single writes may have failed"]
pub struct Submission {
    pub(crate) parts: Vec<Part>,
    /// Writes too large for any request, which the server never saw.
    pub(crate) unsent: Vec<FailedWrite>,
}

/// One request's share of a call.
#[derive(Debug, Clone)]
pub(crate) struct Part {
    /// The position in the call of its first write.
    pub first: usize,
    pub job: Job,
    pub failures: Vec<FailedWrite>,
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FailedWrite {
    /// Its place among the call's writes, from 0.
    pub position: usize,
    pub document_id: Option<DocumentId>,
    pub errors: Vec<WriteError>,
}

impl Part {
    pub(crate) fn set_failures(&mut self, receipts: Vec<Receipt>) {
        let failure = |receipt: Receipt| FailedWrite {
            position: self.first + receipt.id.position as usize,
            document_id: receipt.document_id,
            errors: receipt.errors,
        };
        self.failures = receipts.into_iter().map(failure).collect();
    }
}

impl Submission {
    /// One job for each request, in order.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.parts.iter().map(|part| &part.job)
    }

    pub fn counts(&self) -> Counts {
        let sum = |count: fn(&Counts) -> i64| self.jobs().map(|job| count(&job.counts)).sum();
        let (total, failed): (i64, i64) = (sum(|c| c.total), sum(|c| c.failed));
        let unsent = self.unsent.len() as i64;
        Counts::new(total + unsent, sum(|c| c.pending), failed + unsent)
    }

    /// How many documents were created, updated and so on.
    pub fn results(&self) -> Results {
        let mut sum = Results::default();
        self.jobs().for_each(|job| sum += job.results);
        sum
    }

    /// The writes known to have failed, in order. More may follow while any is pending.
    pub fn failures(&self) -> Vec<&FailedWrite> {
        let sent = self.parts.iter().flat_map(|part| &part.failures);
        let mut failures: Vec<_> = sent.chain(&self.unsent).collect();
        failures.sort_by_key(|failure| failure.position);
        failures
    }

    /// Ends a call, keeping what was accepted with the error if it went wrong midway.
    pub(crate) fn finish(self, ending: Result<()>) -> Result<Self> {
        match ending {
            Ok(()) => Ok(self),
            Err(error) if self.parts.is_empty() => Err(error),
            Err(error) => Err(Error::Interrupted { accepted: self.into(), source: error.into() }),
        }
    }
}
