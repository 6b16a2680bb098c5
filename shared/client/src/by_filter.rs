//! Deleting and patching the stored documents that match a filter.

use reqwest::Method;

use crate::{Client, DeleteByFilter, Job, Result, UpdateByFilter, request::idempotent};

impl Client {
    /// Deletes the documents that match, and gives their number as the job's `progress.matched`.
    /// Unless forced, it is refused with `sync_held` if they are over a fifth of the index.
    pub async fn delete_by_filter(&self, index: &str, delete: &DeleteByFilter) -> Result<Job> {
        let request = self.index_request(Method::POST, index, &["documents:deleteByFilter"])?;
        self.send(idempotent(request).json(delete)).await
    }

    /// Applies one JSON merge patch to the documents that match. A document that would not fit the
    /// schema afterwards stays as it is, and has a failed receipt.
    pub async fn update_by_filter(&self, index: &str, update: &UpdateByFilter) -> Result<Job> {
        let request = self.index_request(Method::POST, index, &["documents:updateByFilter"])?;
        self.send(idempotent(request).json(update)).await
    }
}
