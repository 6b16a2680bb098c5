//! A document's history, undoing and restoring, and erasure.

use penstock_wire::{Erase, NewFields};
use reqwest::Method;

use crate::{
    Client, DocumentChange, DocumentId, ImportId, Index, Job, JobId, Pages, Restore, Result, Undo,
    request::idempotent,
};

impl Client {
    /// The changes to a document, newest first. An id that is not known is refused with `document_not_found`.
    pub fn history(&self, index: &str, id: &str) -> Result<Pages<DocumentChange>> {
        let request = self.index_request(Method::GET, index, &["documents:history"])?;
        Ok(Pages::new(self, request.query(&[("id", id)])))
    }

    /// Sets for how long an index keeps earlier states: `None` for as long as jobs are kept, or 0 for not at
    /// all. Needs an admin key.
    pub async fn set_history_seconds(&self, index: &str, seconds: Option<i64>) -> Result<Index> {
        let request = self.index_request(Method::PATCH, index, &[])?;
        self.send(
            request.json(&NewFields { history_seconds: Some(seconds), ..NewFields::default() }),
        )
        .await
    }

    /// Starts to undo a job. A sync's commit stands for the whole sync.
    pub async fn undo(&self, job: JobId, options: &Undo) -> Result<Job> {
        let request = self.request(Method::POST, &["jobs", &job.to_string(), "undo"]);
        self.send(idempotent(request).json(options)).await
    }

    /// Starts to undo all the jobs of an import. A [`SyncId`](crate::SyncId) converts to the id of one.
    pub async fn undo_import(&self, import: ImportId, options: &Undo) -> Result<Job> {
        let request = self.request(Method::POST, &["imports", &import.to_string(), "undo"]);
        self.send(idempotent(request).json(options)).await
    }

    /// Starts to restore an index's documents to an earlier time. Needs an admin key.
    pub async fn restore(&self, index: &str, options: &Restore) -> Result<Job> {
        let request = self.index_request(Method::POST, index, &["restore"])?;
        self.send(idempotent(request).json(options)).await
    }

    /// Starts to remove every trace of up to 5,000 documents. It cannot be undone, and needs an admin key.
    pub async fn erase(&self, index: &str, ids: &[DocumentId]) -> Result<Job> {
        let request = self.index_request(Method::POST, index, &["documents:erase"])?;
        self.send(idempotent(request).json(&Erase { ids: ids.to_vec() })).await
    }
}
