//! The Typesense that is copied. Nothing here can send it anything but a GET.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use penstock_runtime::tls;
use penstock_wire::{CollectionId, clip};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Response, StatusCode, Url, header::HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::history::digest;

/// How long the source may stay silent, before an answer or within one.
const READ_TIMEOUT: Duration = Duration::from_secs(120);
/// All but the `_` of routes' names. A URL's own escaping leaves `+`, which Typesense reads as a space.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_');

pub(super) struct Source {
    http: reqwest::Client,
    base: Url,
    key: HeaderValue,
}

/// A collection, as Typesense shows it.
#[derive(Deserialize)]
pub(super) struct Collection {
    pub name: String,
    pub num_documents: u64,
    pub fields: Vec<Value>,
    /// Only release 30 and later show these two.
    pub synonym_sets: Option<Vec<String>>,
    pub curation_sets: Option<Vec<String>>,
    #[serde(flatten)]
    pub options: Map<String, Value>,
}

impl Source {
    /// Its errors leave the address out, since that may hold a key.
    pub(super) fn new(url: &str, key: &SecretString, ca_bundle: Option<&Path>) -> Result<Self> {
        let base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.context("--from must look like http://host:8108")?;
        ensure!(
            base.username().is_empty() && base.password().is_none() && base.query().is_none(),
            "--from may not hold a user name, a password or a query"
        );
        let mut key = HeaderValue::from_str(key.expose_secret().trim())
            .map_err(|_| anyhow!("--from-key holds a control character"))?;
        key.set_sensitive(true);
        Ok(Self { http: tls::http_client(ca_bundle, Duration::from_secs(10))?, base, key })
    }

    /// Tells this source from one at another address.
    pub(super) fn digest(&self) -> String {
        digest(&self.base.as_str().trim_end_matches('/').into())
    }

    /// The start of a successful answer, or `None` if there is no such thing or route.
    pub(super) async fn open(&self, path: &[&str]) -> Result<Option<Response>> {
        let escaped =
            path.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, ESCAPED)));
        let (path, mut url) = (String::from_iter(escaped), self.base.clone());
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        let request = self.http.get(url).header("x-typesense-api-key", self.key.clone());
        let response = within_timeout(request.send()).await;
        let response = response.with_context(|| format!("no answer from {}", self.base))?;
        match response.status() {
            StatusCode::OK => Ok(Some(response)),
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::UNAUTHORIZED => bail!("the source refuses --from-key for GET {path}"),
            status => {
                let body = within_timeout(response.text()).await.unwrap_or_default();
                bail!("the source answers GET {path} with {status}: {}", clip(body.trim(), 200))
            }
        }
    }

    async fn get(&self, path: &[&str]) -> Result<Option<Value>> {
        let Some(response) = self.open(path).await? else { return Ok(None) };
        let answer = within_timeout(response.json()).await;
        answer.map(Some).with_context(|| format!("cannot read the source's /{}", path.join("/")))
    }

    /// The items of a list, or `None` if this release lacks the route.
    pub(super) async fn list(&self, path: &[&str]) -> Result<Option<Vec<Value>>> {
        self.get(path).await?.map(|answer| items(answer, path)).transpose()
    }

    pub(super) async fn collections(&self) -> Result<Vec<Collection>> {
        let all = self.list(&["collections"]).await?;
        let all = all.context("--from is no Typesense, since it has no /collections")?;
        all.into_iter().map(read_collection).collect()
    }

    pub(super) async fn collection(&self, name: &str) -> Result<Collection> {
        let found = self.get(&["collections", name]).await?;
        read_collection(found.with_context(|| format!("the source has no collection {name:?}"))?)
    }
}

fn read_collection(shown: Value) -> Result<Collection> {
    Collection::deserialize(shown).context("cannot read a collection of the source")
}

/// Takes a list out of its answer, which is the list itself or an object with it as the only value.
/// Any other answer is an error, since an empty list would mean that everything has been deleted.
pub(super) fn items(answer: Value, path: &[&str]) -> Result<Vec<Value>> {
    let list = match answer {
        Value::Object(object) if object.len() == 1 => object.into_values().next(),
        answer => Some(answer),
    };
    match list {
        Some(Value::Array(items)) => Ok(items),
        _ => bail!("the answer to GET /{} is not a list", path.join("/")),
    }
}

pub(super) async fn within_timeout<T>(read: impl Future<Output = reqwest::Result<T>>) -> Result<T> {
    let answer = tokio::time::timeout(READ_TIMEOUT, read).await.context("the source is silent")?;
    Ok(answer.map_err(reqwest::Error::without_url)?)
}

/// Whether Penstock has made this collection, as it has if the source is also its own Typesense.
pub(super) fn is_penstocks(collection: &str) -> bool {
    collection.parse::<CollectionId>().is_ok()
}
