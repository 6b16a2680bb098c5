//! The HTTP client, which fails over between a cluster's nodes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use penstock_runtime::{
    lock,
    secret::{Secret, SecretError},
    settings::TypesenseSettings,
    tls,
};
use reqwest::{Client, Method, StatusCode, Url, header::HeaderValue};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    AnswerLimit, Error, Result,
    release::{Release, ReleaseCache},
};

/// The most that a call puts in a URL's query. Typesense refuses a search with over 4,000 bytes
/// there, and proxies refuse much longer URLs.
pub(crate) const MAX_QUERY_BYTES: usize = 3_000;

/// How long the server's release is cached. After an upgrade, new features are refused that long.
const RELEASE_CACHE_TTL: Duration = Duration::from_secs(60);

/// A client for one cluster. Cloning it is cheap. Every call takes a deadline.
#[derive(Clone)]
pub struct Typesense {
    client: Client,
    key: Secret,
    nodes: Arc<[Url]>,
    /// The node to try first, which stays the same until it fails.
    preferred: Arc<AtomicUsize>,
    release_cache: Arc<ReleaseCache>,
    answer_limit: Option<AnswerLimit>,
}

pub(crate) struct Call<'a> {
    method: Method,
    path: &'a [&'a str],
    query: &'a [(&'a str, &'a str)],
    body: Bytes,
    read_error: ReadError,
}

/// Tells what an answer that is no success means.
type ReadError = fn(StatusCode, &[u8]) -> Error;

impl<'a> Call<'a> {
    pub fn new(method: Method, path: &'a [&'a str]) -> Self {
        Self { method, path, query: &[], body: Bytes::new(), read_error: Error::from_response }
    }

    pub fn query(self, query: &'a [(&'a str, &'a str)]) -> Self {
        Self { query, ..self }
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn read_error(self, read_error: ReadError) -> Self {
        Self { read_error, ..self }
    }

    fn is_read_only(&self) -> bool {
        self.method == Method::GET || self.path == ["multi_search"]
    }
}

impl Typesense {
    /// The client for the cluster that the settings name. If they name none, every call fails.
    pub fn new(key: Secret, settings: &TypesenseSettings) -> Result<Self> {
        let read = |text: &String| {
            let url = Url::parse(text.trim()).ok();
            url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
                Error::Settings("each Typesense URL must look like http://host:8108".to_owned())
            })
        };
        // Connections can die unnoticed while Lambda is frozen, and a write on one needs a repair.
        let idle = Duration::from_secs(10);
        let client = tls::http_client(settings.typesense_ca_bundle.as_deref(), idle)
            .map_err(|error| Error::Settings(error.to_string()))?;
        let nodes = settings.typesense_url.iter().map(read).collect::<Result<_>>()?;
        let (preferred, release_cache) = Default::default();
        Ok(Self { client, key, nodes, preferred, release_cache, answer_limit: None })
    }

    /// A client for another cluster, whose URLs have been checked. It trusts the same authorities.
    pub fn for_cluster(&self, urls: &[String], key: Secret) -> Self {
        let nodes = urls.iter().filter_map(|url| Url::parse(url).ok()).collect();
        let (client, (preferred, release_cache)) = (self.client.clone(), Default::default());
        Self { client, key, nodes, preferred, release_cache, answer_limit: None }
    }

    /// The URLs of its nodes, without anything that might be a secret.
    pub fn nodes(&self) -> Vec<String> {
        let public =
            |url: &Url| url.origin().ascii_serialization() + url.path().trim_end_matches('/');
        self.nodes.iter().map(public).collect()
    }

    /// Fails with the reason if its key cannot be read. A call's error leaves that out, as tenants see it.
    pub async fn check_key(&self) -> Result<(), SecretError> {
        self.key.get().await.map(drop)
    }

    /// Whether a Typesense answers at this URL, healthy or not. No key is sent, since whoever has that
    /// address now may be a stranger.
    pub async fn answers_at(&self, url: &str, timeout: Duration) -> bool {
        let health = async {
            self.client.get(format!("{url}/health")).timeout(timeout).send().await?.json().await
        };
        health.await.is_ok_and(|health: Value| health["ok"].is_boolean())
    }

    /// The same client, which gives up on an answer as soon as that passes the limit.
    pub fn within(&self, limit: AnswerLimit) -> Self {
        Self { answer_limit: Some(limit), ..self.clone() }
    }

    /// Tries each node in turn. A write that may have been applied is not sent to another node,
    /// since the caller has to schedule a repair for it.
    pub(crate) async fn send(&self, call: Call<'_>, deadline: Instant) -> Result<Bytes> {
        if self.nodes.is_empty() {
            return Err(Error::Outage("this process has no TYPESENSE_URL".to_owned()));
        }
        let first = self.preferred.load(Relaxed);
        let mut last = Error::Outage("there is no time left for the request".to_owned());
        for tried in 0..self.nodes.len() {
            let node = (first + tried) % self.nodes.len();
            let Some(mut timeout) = deadline.checked_duration_since(Instant::now()) else { break };
            if call.is_read_only() && tried + 1 < self.nodes.len() {
                timeout /= 2;
            }
            last = match self.send_to(&self.nodes[node], &call, timeout).await {
                Err(error) if error.is_failure_of_node() => error,
                answer => return answer,
            };
            tracing::debug!(node, error = %last, "a Typesense node failed");
            self.preferred.store((node + 1) % self.nodes.len(), Relaxed);
            if last.is_unanswered() && !call.is_read_only() {
                break;
            }
        }
        Err(last)
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &[&str], by: Instant) -> Result<T> {
        Ok(serde_json::from_slice(&self.send(Call::new(Method::GET, path), by).await?)?)
    }

    pub(crate) async fn release(&self, deadline: Instant) -> Result<Release> {
        let cache = || lock(&self.release_cache);
        if let Some((release, _)) = cache().filter(|(_, at)| at.elapsed() < RELEASE_CACHE_TTL) {
            return Ok(release);
        }
        let debug = match self.get::<Value>(&["debug"], deadline).await {
            Err(Error::NotFound) => return Err(Error::Outage("it has no /debug".to_owned())),
            debug => debug?,
        };
        let release = Release::parse(debug["version"].as_str().unwrap_or_default());
        *cache() = Some((release, Instant::now()));
        Ok(release)
    }

    /// Deletes something. That it is not there counts as success.
    pub(crate) async fn remove(&self, path: &[&str], deadline: Instant) -> Result<()> {
        match self.send(Call::new(Method::DELETE, path), deadline).await {
            Ok(_) | Err(Error::NotFound) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn send_to(&self, node: &Url, call: &Call<'_>, timeout: Duration) -> Result<Bytes> {
        let mut url = node.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(call.path);
        }
        let key = self.key.get().await.map_err(|error| {
            tracing::warn!(%error, "cannot read the Typesense secret");
            Error::Outage("its key cannot be read".to_owned())
        })?;
        let mut key = HeaderValue::from_str(key.expose_secret().trim())
            .map_err(|_| Error::Outage("its key is not valid in a header".to_owned()))?;
        key.set_sensitive(true);

        let response = (self.client.request(call.method.clone(), url))
            .query(call.query)
            .header("x-typesense-api-key", key)
            .body(call.body.clone())
            .timeout(timeout)
            .send()
            .await?;
        let status = response.status();
        if status == StatusCode::UNAUTHORIZED {
            self.key.expire().await;
        }
        let body = match &self.answer_limit {
            Some(limit) => limit.read(response).await?,
            None => response.bytes().await?,
        };
        if status.is_success() { Ok(body) } else { Err((call.read_error)(status, &body)) }
    }
}
