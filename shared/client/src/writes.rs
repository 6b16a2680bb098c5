//! Upserts, patches and deletes, cut into requests that fit the limits.

use std::time::Duration;

use penstock_wire::{Accepted, limits};
use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Client, Error, FailedWrite, FailureCode, Result, Status, Submission, WriteError,
    request::{copy, idempotent, with_json_text},
    submission::Part,
};

/// A route, and the key of its body's list.
type Route = (&'static str, &'static str);

pub(crate) const UPSERT: Route = ("documents:batch", "documents");
pub(crate) const PATCH: Route = ("documents:batchUpdate", "documents");
const DELETE: Route = ("documents:batchDelete", "ids");

pub(crate) const CREATE_MISSING: (&str, bool) = ("createMissing", true);

/// What a request can hold beside the brackets and key around its list.
const LIST_BYTES: usize = limits::REQUEST_BYTES - 32;

impl Client {
    /// Stores whole documents, each an object with an `id`. They are durable when this returns, and
    /// searchable soon after. Any number may be given, and they apply in order.
    pub async fn upsert(
        &self,
        index: &str,
        documents: impl IntoIterator<Item: Serialize>,
    ) -> Result<Submission> {
        self.write(self.write_request(index, UPSERT)?, UPSERT, documents).await
    }

    /// Applies JSON merge patches, each an object with the `id` of a stored document.
    pub async fn patch(
        &self,
        index: &str,
        patches: impl IntoIterator<Item: Serialize>,
    ) -> Result<Submission> {
        self.write(self.write_request(index, PATCH)?, PATCH, patches).await
    }

    /// [`patch`](Self::patch), which also creates the documents that are not stored. The server
    /// decides which under each document's lock, so no other write can come between.
    pub async fn patch_or_create(
        &self,
        index: &str,
        patches: impl IntoIterator<Item: Serialize>,
    ) -> Result<Submission> {
        self.write(self.write_request(index, PATCH)?.query(&[CREATE_MISSING]), PATCH, patches).await
    }

    /// Deletes documents. Each item is an id, or an object with `id` and `_version`.
    pub async fn delete(
        &self,
        index: &str,
        ids: impl IntoIterator<Item: Serialize>,
    ) -> Result<Submission> {
        self.write(self.write_request(index, DELETE)?, DELETE, ids).await
    }

    /// [`upsert`](Self::upsert), then [`wait`](Self::wait), both within `timeout`.
    pub async fn upsert_and_wait(
        &self,
        index: &str,
        documents: impl IntoIterator<Item: Serialize>,
        timeout: Duration,
    ) -> Result<Submission> {
        let mut submission = Submission::default();
        let work = async {
            self.write_into(&mut submission, self.write_request(index, UPSERT)?, UPSERT, documents)
                .await?;
            self.settle(&mut submission).await
        };
        match tokio::time::timeout(timeout, work).await {
            Ok(ending) => submission.finish(ending),
            Err(_) => Err(Error::Timeout { accepted: submission.into() }),
        }
    }

    pub(crate) fn write_request(&self, index: &str, (path, _): Route) -> Result<RequestBuilder> {
        Ok(self.index_request(Method::POST, index, &[path])?.header("Prefer", "return=minimal"))
    }

    pub(crate) async fn write(
        &self,
        request: RequestBuilder,
        route: Route,
        items: impl IntoIterator<Item: Serialize>,
    ) -> Result<Submission> {
        let mut submission = Submission::default();
        let ending = self.write_into(&mut submission, request, route, items).await;
        submission.finish(ending)
    }

    /// Each request is answered before the next is sent, which is what keeps the order.
    async fn write_into(
        &self,
        submission: &mut Submission,
        request: RequestBuilder,
        (_, key): Route,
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
                self.send_part(submission, &request, key, &list, first).await?;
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
            self.send_part(submission, &request, key, &list, first).await?;
        }
        Ok(())
    }

    async fn send_part(
        &self,
        submission: &mut Submission,
        request: &RequestBuilder,
        key: &str,
        list: &str,
        first: usize,
    ) -> Result<()> {
        let request =
            with_json_text(idempotent(copy(request)?), format!(r#"{{"{key}":[{list}]}}"#));
        let Accepted { job, mut page } = self.send(request).await?;
        let rest = self.receipts(job.job_id, Some(Status::Failed)).resume(page.next);
        // The job is noted first, so that an error in reading its failures does not hide it.
        let part = submission.parts.push_mut(Part { first, job, failures: Vec::new() });
        page.receipts.extend(rest.all().await?);
        part.set_failures(page.receipts);
        Ok(())
    }
}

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
