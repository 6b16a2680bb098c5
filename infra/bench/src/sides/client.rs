//! A client of Typesense's own routes, which Penstock and Typesense both serve.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{json, text};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// One tenant: a key, and the name of its collection.
#[derive(Clone)]
pub struct Collection {
    pub http: Client,
    pub url: String,
    pub key: String,
    pub name: String,
}

impl Collection {
    /// Creates another collection with the same key.
    pub async fn create(&self, name: &str, fields: &Value) -> Result<Self> {
        let definition = json!({"name": name, "fields": fields});
        text(self.request(Method::POST, "/collections").json(&definition)).await?;
        Ok(Self { name: name.to_owned(), ..self.clone() })
    }

    /// The key goes in both headers, so that Penstock's own routes take it too.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        request.header("x-typesense-api-key", &self.key).bearer_auth(&self.key)
    }

    pub fn import(&self, action: &str, lines: Bytes) -> RequestBuilder {
        let path = format!("/collections/{}/documents/import?action={action}", self.name);
        self.request(Method::POST, &path).body(lines)
    }

    pub fn search(&self) -> RequestBuilder {
        self.request(Method::GET, &format!("/collections/{}/documents/search", self.name))
    }

    /// How many documents a search finds.
    pub async fn count(&self) -> Result<usize> {
        let answer = json(self.search().query(&[("q", "*"), ("per_page", "0")])).await?;
        Ok(answer["found"].as_u64().unwrap_or(0) as usize)
    }

    /// Waits until Penstock has no backlog for it, and counts the ids that a search then does not find.
    pub async fn count_missing(&self, ids: &[String]) -> Result<usize> {
        let index = format!("/v1/indexes/{}", self.name);
        while json(self.request(Method::GET, &index)).await?["backlog"] != 0 {
            sleep(POLL_INTERVAL).await;
        }
        let mut missing = 0;
        for some in ids.chunks(100) {
            let query = [("q", "*"), ("filter_by", &format!("id:[{}]", some.join(",")))];
            let found = json(self.search().query(&query)).await?["found"].as_u64().unwrap_or(0);
            missing += some.len() - found as usize;
        }
        Ok(missing)
    }

    /// Imports documents, and waits until the collection has `total` searchable ones.
    pub async fn fill(&self, requests: Vec<Bytes>, total: usize) -> Result<()> {
        for lines in requests {
            text(self.import("upsert", lines)).await?;
        }
        while self.count().await? < total {
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }
}
