//! What became of the writes of one call.

use penstock_wire::{Counts, DocumentId, Job, Receipt, Results, WriteError};

/// The writes of one call, as last seen. [`Client::wait`](crate::Client::wait) waits for their
/// outcome.
#[derive(Debug, Clone, Default)]
#[must_use = "single writes may have failed"]
pub struct Submission {
    pub(crate) parts: Vec<Part>,
    /// Writes too large for any request, which the server never saw.
    pub(crate) unsent: Vec<FailedWrite>,
}

/// The writes of a call that went in one request.
#[derive(Debug, Clone)]
pub(crate) struct Part {
    /// The position of its first write among the call's writes.
    pub first_position: usize,
    pub job: Job,
    pub failures: Vec<FailedWrite>,
}

/// One write that failed, while the others of its call went on.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FailedWrite {
    /// Its position among the call's writes, from 0.
    pub position: usize,
    pub document_id: Option<DocumentId>,
    pub errors: Vec<WriteError>,
}

impl Part {
    pub(crate) fn set_failures(&mut self, receipts: Vec<Receipt>) {
        let failure = |receipt: Receipt| FailedWrite {
            position: self.first_position + receipt.id.position as usize,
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

    /// How many of the writes have each status.
    pub fn counts(&self) -> Counts {
        let unsent = self.unsent.len() as i64;
        let mut sum = Counts::new(unsent, 0, unsent);
        self.jobs().for_each(|job| sum += job.counts);
        sum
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
}
