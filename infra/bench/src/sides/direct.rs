//! Typesense with nothing in front of it.

use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use penstock_stack::{Dir, Typesense};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Collection, SearchSide, Side, client, json, text};
use crate::queries::Query;

pub struct Direct {
    pub typesense: Arc<Typesense>,
    http: Client,
}

impl Direct {
    pub async fn start(fields: &Value) -> Result<Self> {
        let this =
            Self { typesense: Typesense::start(&Dir::temporary()?)?.into(), http: client()? };
        // These separators are Penstock's default, so that both sides find the same documents.
        let collection =
            json!({"name": "products", "fields": fields, "token_separators": ["-", "/"]});
        text(this.request(Method::POST, "collections").json(&collection)).await?;
        Ok(this)
    }

    /// A client for another runtime, since a connection is driven by the one that opened it.
    pub fn with_own_connections(&self) -> Result<Self> {
        Ok(Self { typesense: self.typesense.clone(), http: client()? })
    }

    pub fn collection(&self) -> Collection {
        let (url, key) = (self.typesense.url(), self.typesense.api_key().to_owned());
        Collection { http: self.http.clone(), url, key, name: "products".to_owned() }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}/{path}", self.typesense.url()));
        request.header("x-typesense-api-key", self.typesense.api_key())
    }
}

impl Side for Direct {
    async fn send(&self, lines: Bytes) -> Result<Value> {
        let path = "collections/products/documents/import?action=upsert";
        let answer = text(self.request(Method::POST, path).body(lines)).await?;
        ensure!(!answer.contains(r#""success":false"#), "Typesense rejected a document");
        Ok(Value::Null)
    }

    async fn finish(&self, _: &Value) -> Result<()> {
        Ok(())
    }

    async fn count(&self) -> Result<u64> {
        let search = self.request(Method::GET, "collections/products/documents/search?q=*");
        Ok(json(search).await?["found"].as_u64().unwrap_or(0))
    }
}

impl SearchSide for Direct {
    async fn send_one(&self, _: &str, document: Bytes) -> Result<Value> {
        let request = self.request(Method::POST, "collections/products/documents?action=upsert");
        json(request.body(document)).await
    }

    async fn search(&self, query: &Query) -> Result<String> {
        text(self.request(Method::GET, "collections/products/documents/search").query(query)).await
    }
}
