//! The systems that are compared: Penstock, Typesense used directly, and Meilisearch.

mod client;
mod direct;
mod meilisearch;
mod penstock;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
pub use client::Collection;
pub use direct::Direct;
use futures_util::{StreamExt, TryStreamExt, stream};
pub use meilisearch::Meilisearch;
pub use penstock::{NO_SHARING, Penstock, Tenant, TypesenseClient};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;

use crate::queries::Query;

pub trait Side {
    /// Returns once the documents are acknowledged, with whatever `finish` needs.
    async fn send(&self, lines: Bytes) -> Result<Value>;

    /// Returns once they are searchable, and fails unless all of them are.
    async fn finish(&self, acknowledgement: &Value) -> Result<()>;

    /// Returns once all that was acknowledged is searchable. `last` was acknowledged last.
    async fn catch_up(&self, last: &Value) -> Result<()> {
        self.finish(last).await
    }

    /// How many documents a search finds.
    async fn count(&self) -> Result<u64>;

    async fn expect(&self, documents: usize) -> Result<()> {
        let found = self.count().await?;
        ensure!(found == documents as u64, "{found} of {documents} documents arrived");
        Ok(())
    }

    /// Seconds from the first request until the last document is searchable.
    async fn load(&self, requests: &[Bytes], clients: usize) -> Result<f64> {
        self.time_writes(requests.iter().map(|lines| self.send(lines.clone())), clients).await
    }

    /// Like `load`, for requests of any kind. Each client sends the next as soon as it is answered.
    async fn time_writes(
        &self,
        requests: impl Iterator<Item = impl Future<Output = Result<Value>>>,
        clients: usize,
    ) -> Result<f64> {
        let started = Instant::now();
        let sent: Vec<_> = stream::iter(requests).buffer_unordered(clients).try_collect().await?;
        self.catch_up(sent.last().context("nothing was sent")?).await?;
        let seconds = started.elapsed().as_secs_f64();
        // Not timed, since reading thousands of jobs is no part of making documents searchable.
        for acknowledgement in &sent {
            self.finish(acknowledgement).await?;
        }
        Ok(seconds)
    }
}

/// A side that also takes single documents, and searches in Typesense's own form.
pub trait SearchSide: Side {
    /// Like `send`, by the route for a single document.
    async fn send_one(&self, id: &str, document: Bytes) -> Result<Value>;

    /// Returns the text of the answer.
    async fn search(&self, query: &Query) -> Result<String>;
}

fn client() -> Result<Client> {
    Ok(Client::builder().no_proxy().tls_certs_only([]).build()?)
}

pub async fn text(request: RequestBuilder) -> Result<String> {
    let response = request.send().await?;
    let (status, text) = (response.status(), response.text().await?);
    ensure!(status.is_success(), "{status}: {text}");
    Ok(text)
}

pub async fn json(request: RequestBuilder) -> Result<Value> {
    Ok(serde_json::from_str(&text(request).await?)?)
}

async fn wait_until_healthy(http: &Client, url: &str) -> Result<()> {
    let started = Instant::now();
    while let Err(error) = text(http.get(format!("{url}/health"))).await {
        ensure!(started.elapsed() < Duration::from_secs(30), error);
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}
