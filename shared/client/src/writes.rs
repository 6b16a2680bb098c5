//! Upserts, patches and deletes, cut into requests that fit the limits.

use std::time::Duration;

use penstock_wire::{Accepted, IMPORT_HEADER, limits};
use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Client, Error, FailedWrite, FailureCode, Result, Status, Submission, SyncId, WriteError,
    error::finish_call,
    request::{clone_request, idempotent, with_json_text},
    submission::Part,
};

/// The most bytes of writes in a request, which leaves room for the key and brackets around them.
const LIST_BYTES: usize = limits::REQUEST_BYTES - 32;

#[derive(Clone, Copy)]
pub(crate) enum BatchKind {
    Upsert,
    Patch,
    PatchOrCreate,
    Delete,
}

/// Where each request of one call goes.
pub(crate) struct BatchRoute {
    request: RequestBuilder,
    /// The key of the list in the body.
    list_key: &'static str,
}

impl BatchRoute {
    pub(crate) fn in_sync(self, sync: SyncId) -> Self {
        Self { request: self.request.query(&[("sync", sync)]), ..self }
    }
}

impl Client {
    /// Stores whole documents, each an object with an `id`. They are durable when this returns, and
    /// searchable soon after. Any number may be given, and they apply in order.
    pub async fn upsert(
        &self,
        index: &str,
        documents: impl IntoIterator<Item: Serialize>,
    ) -> Result<Submission> {
        self.write(self.batch_route(index, BatchKind::Upsert)?, documents).await
    }

    /// Applies JSON merge patches, each an object with the `id` of a stored document.
    pub async fn patch(
        &self,
        index: &str,
        patches: impl IntoIterator<Item: Serialize>,
    ) -> Result<Submission> {
        self.write(self.batch_route(index, BatchKind::Patch)?, patches).await
    }

    /// Does a [`patch`](Self::patch) that also creates the documents that are not stored. The
    /// server decides which under each document's lock, so no other write can come between.
    pub async fn patch_or_create(
        &self,
        index: &str,
        patches: impl IntoIterator<Item: Serialize>,
    ) -> Result<Submission> {
        self.write(self.batch_route(index, BatchKind::PatchOrCreate)?, patches).await
    }

    /// Deletes documents. Each item is an id, or an object with `id` and `_version`.
    pub async fn delete(
        &self,
        index: &str,
        ids: impl IntoIterator<Item: Serialize>,
    ) -> Result<Submission> {
        self.write(self.batch_route(index, BatchKind::Delete)?, ids).await
    }

    /// Does an [`upsert`](Self::upsert) and then a [`wait`](Self::wait), both within `timeout`.
    pub async fn upsert_and_wait(
        &self,
        index: &str,
        documents: impl IntoIterator<Item: Serialize>,
        timeout: Duration,
    ) -> Result<Submission> {
        let mut submission = Submission::default();
        let work = async {
            let route = self.batch_route(index, BatchKind::Upsert)?;
            self.write_into(&mut submission, route, documents).await?;
            self.wait_for_parts(&mut submission).await
        };
        match tokio::time::timeout(timeout, work).await {
            Ok(outcome) => finish_call(submission, outcome),
            Err(_) => Err(Error::Timeout { accepted: submission.into() }),
        }
    }

    pub(crate) fn batch_route(&self, index: &str, kind: BatchKind) -> Result<BatchRoute> {
        let (path, list_key) = match kind {
            BatchKind::Upsert => ("documents:batch", "documents"),
            BatchKind::Patch | BatchKind::PatchOrCreate => ("documents:batchUpdate", "documents"),
            BatchKind::Delete => ("documents:batchDelete", "ids"),
        };
        let create = matches!(kind, BatchKind::PatchOrCreate).then_some(("createMissing", true));
        let mut request =
            self.index_request(Method::POST, index, &[path])?.query(create.as_slice());
        if let Some(import) = self.import {
            request = request.header(IMPORT_HEADER, import.to_string());
        }
        Ok(BatchRoute { request: request.header("Prefer", "return=minimal"), list_key })
    }

    pub(crate) async fn write(
        &self,
        route: BatchRoute,
        items: impl IntoIterator<Item: Serialize>,
    ) -> Result<Submission> {
        let mut submission = Submission::default();
        let outcome = self.write_into(&mut submission, route, items).await;
        finish_call(submission, outcome)
    }

    /// Cuts the items into requests. Each is answered before the next is sent, which keeps the
    /// order.
    async fn write_into(
        &self,
        submission: &mut Submission,
        route: BatchRoute,
        items: impl IntoIterator<Item: Serialize>,
    ) -> Result<()> {
        let texts = items.into_iter().map(|item| serde_json::to_string(&item));
        let (mut list, mut first) = (String::new(), 0);
        for (position, text) in texts.enumerate() {
            let text = text.map_err(|error| {
                Error::Invalid(format!("write {position} cannot be turned into JSON: {error}"))
            })?;
            let full = position - first == limits::REQUEST_DOCUMENTS
                || list.len() + text.len() > LIST_BYTES;
            if full && !list.is_empty() {
                self.send_part(submission, &route, &list, first).await?;
                list.clear();
            }
            if list.is_empty() {
                first = position;
            }
            if text.len() > LIST_BYTES {
                submission.unsent.push(too_large(position, &text));
            } else {
                list.extend([if list.is_empty() { "" } else { "," }, &text]);
            }
        }
        if !list.is_empty() {
            self.send_part(submission, &route, &list, first).await?;
        }
        Ok(())
    }

    async fn send_part(
        &self,
        submission: &mut Submission,
        BatchRoute { request, list_key }: &BatchRoute,
        list: &str,
        first: usize,
    ) -> Result<()> {
        let body = format!(r#"{{"{list_key}":[{list}]}}"#);
        let request = with_json_text(idempotent(clone_request(request)?), body);
        let Accepted { job, mut page } = self.send(request).await?;
        let rest = self.receipts(job.job_id, Some(Status::Failed)).resume(page.next);
        // The job is noted first, so that an error in reading its failures does not hide it.
        let part =
            submission.parts.push_mut(Part { first_position: first, job, failures: Vec::new() });
        page.receipts.extend(rest.all().await?);
        part.set_failures(page.receipts);
        Ok(())
    }
}

/// Fails a write that no request could hold, as the server would have.
fn too_large(position: usize, text: &str) -> FailedWrite {
    /// Reads only the id of a document, without building the rest.
    #[derive(Deserialize)]
    struct OnlyId {
        id: Value,
    }
    let document_id = match serde_json::from_str(text) {
        Ok(OnlyId { id: Value::String(id) }) => id.parse().ok(),
        Ok(OnlyId { id: Value::Number(id) }) if !id.is_f64() => id.to_string().parse().ok(),
        _ => None,
    };
    let message = format!("the document has {} bytes, and the limit is 1 MiB", text.len());
    let errors = vec![WriteError::new(FailureCode::DocumentTooLarge, message)];
    FailedWrite { position, document_id, errors }
}
