//! Penstock's Typesense routes, for what `/v1` lacks: collections of any name, aliases, sets of
//! rules, and documents that are read as Typesense reads them.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    Client, Error, FullSync, Job, Result,
    request::{Reader, with_json_text},
};

/// Calls Typesense's routes, with a client's key and retries. A path is given as its segments, and
/// a refusal is an [`Error::Declined`].
#[derive(Debug, Clone)]
pub struct TypesenseRoutes {
    client: Client,
    label: String,
}

/// What became of one line of an import.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct ImportedLine {
    pub id: Option<String>,
    /// Why it was refused, if it was.
    pub error: Option<String>,
}

impl Client {
    /// Gives access to Typesense's routes. Each write's idempotency key is `label`, a colon and a
    /// UUID, by which a program can tell its own among an index's [`jobs`](Self::jobs).
    pub fn typesense_routes(&self, label: &str) -> TypesenseRoutes {
        TypesenseRoutes { client: self.clone(), label: label.to_owned() }
    }
}

impl TypesenseRoutes {
    pub async fn get(&self, path: &[&str]) -> Result<Value> {
        self.send(self.request(Method::GET, path)?).await
    }

    pub async fn post(&self, path: &[&str], body: &Value) -> Result<Value> {
        self.send(self.write(Method::POST, path)?.json(body)).await
    }

    pub async fn put(&self, path: &[&str], body: &Value) -> Result<Value> {
        self.send(self.write(Method::PUT, path)?.json(body)).await
    }

    pub async fn patch(&self, path: &[&str], body: &Value) -> Result<Value> {
        self.send(self.write(Method::PATCH, path)?.json(body)).await
    }

    pub async fn delete(&self, path: &[&str]) -> Result<Value> {
        self.send(self.write(Method::DELETE, path)?).await
    }

    /// Upserts JSON Lines in one request, as a page of a full sync. A value is converted to fit its field
    /// if that loses nothing, and `_version` is a key like any other.
    pub async fn upsert_in_sync(
        &self,
        sync: &FullSync,
        lines: String,
    ) -> Result<Vec<ImportedLine>> {
        let path = ["collections", &sync.index_id.to_string(), "documents", "import"];
        let request = (self.write(Method::POST, &path)?)
            .query(&[
                ("action", "upsert"),
                ("dirty_values", "coerce_or_reject"),
                ("return_id", "true"),
            ])
            .query(&[("sync", sync.sync_id)]);
        let success =
            |body: &[u8]| serde_json::Deserializer::from_slice(body).into_iter().collect();
        let reader = Reader { success, refusal };
        self.client.send_with_retries(with_json_text(request, lines), reader, |_| ()).await
    }

    /// Adds a job with no writes to an index, which records the label among its jobs.
    pub async fn leave_label(&self, index: &str) -> Result<Job> {
        let request = self.client.index_request(Method::POST, index, &["documents:batch"])?;
        self.client.send(self.labelled(request).json(&json!({"documents": []}))).await
    }

    fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        let mut url = self.client.base.clone();
        let mut whole = url.path().trim_end_matches('/').to_owned();
        for segment in path {
            if matches!(*segment, "" | "." | "..") {
                return Err(Error::Invalid(format!("{segment:?} cannot be a name in a URL")));
            }
            // A URL's own escaping leaves `+`, which these routes read as a space.
            whole += &format!("/{}", utf8_percent_encode(segment, ESCAPED));
        }
        url.set_path(&whole);
        Ok(self.client.http.request(method, url))
    }

    fn write(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        Ok(self.labelled(self.request(method, path)?))
    }

    fn labelled(&self, request: RequestBuilder) -> RequestBuilder {
        request.header("Idempotency-Key", format!("{}:{}", self.label, Uuid::now_v7()))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Value> {
        let reader = Reader { success: |body| serde_json::from_slice(body), refusal };
        self.client.send_with_retries(request, reader, |_| ()).await
    }
}

/// Routes are matched before they are unescaped, and some have `_` in their names.
const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'_');

fn refusal(status: u16, body: &[u8], retry_after: Option<Duration>) -> Option<Error> {
    let message = serde_json::from_slice::<Value>(body).ok()?["message"].as_str()?.to_owned();
    Some(Error::Declined { status, message, retry_after })
}
