//! A client for an OpenAI-compatible embeddings endpoint. Callers do the retrying and batching.

mod error;
mod settings;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use error::Error;
use penstock_runtime::{secret::Secret, tls};
use reqwest::{Client, StatusCode, Url};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;
pub use settings::EmbeddingsSettings;

/// The client for the deployment's provider, if it has one. Cloning it is cheap.
#[derive(Clone)]
pub struct Embeddings {
    endpoint: Option<Endpoint>,
    /// The models that tenants may name. If the list is empty, they may name any.
    models: Arc<[String]>,
    pub batch_size: usize,
    pub timeout: Duration,
}

#[derive(Clone)]
struct Endpoint {
    client: Client,
    url: Url,
    key: Option<Secret>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Model<'a> {
    pub name: &'a str,
    pub dimensions: usize,
}

#[derive(Deserialize)]
struct ResponseBody {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Embeddings {
    /// Builds the client. `key` overrides the one in `settings`. An empty URL or key means none.
    pub fn new(settings: &EmbeddingsSettings, key: Option<Secret>) -> Result<Self, Error> {
        let url = settings.embeddings_url.as_deref().map(str::trim).filter(|url| !url.is_empty());
        let models = settings.embeddings_models.iter().map(|model| model.trim().to_owned());
        Ok(Self {
            models: models.filter(|model| !model.is_empty()).collect(),
            endpoint: url.map(|url| Endpoint::new(url, settings, key)).transpose()?,
            batch_size: settings.embeddings_batch_size.into(),
            timeout: settings.embeddings_timeout,
        })
    }

    /// Checks, without a call, that there is a provider and that the operator allows this model.
    pub fn ensure_offered(&self, model: &str) -> Result<(), Error> {
        self.endpoint_for(model).map(drop)
    }

    fn endpoint_for(&self, model: &str) -> Result<&Endpoint, Error> {
        let endpoint = self.endpoint.as_ref().ok_or(Error::NotConfigured)?;
        if self.models.is_empty() || self.models.iter().any(|offered| offered == model) {
            return Ok(endpoint);
        }
        Err(Error::NotOffered { model: model.into(), offered: self.models.join(" or ") })
    }

    /// Makes one call, and returns one vector for each text, in order. No text may be empty.
    pub async fn embed(
        &self,
        model: Model<'_>,
        texts: &[&str],
        deadline: Instant,
    ) -> Result<Vec<Vec<f32>>, Error> {
        let call = self.endpoint_for(model.name)?.call(model.name, texts);
        let deadline = deadline.min(Instant::now() + self.timeout);
        let late = |_| Error::CallFailed("the call timed out".to_owned());
        let items = tokio::time::timeout_at(deadline.into(), call).await.map_err(late)??;
        ordered_vectors(items, model, texts.len())
    }
}

impl Endpoint {
    fn new(url: &str, settings: &EmbeddingsSettings, key: Option<Secret>) -> Result<Self, Error> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| {
            Error::Settings("EMBEDDINGS_URL must look like https://host/v1".to_owned())
        })?;
        let base = url.path().trim_end_matches('/').trim_end_matches("/embeddings");
        url.set_path(&format!("{base}/embeddings"));
        // Under the five seconds after which vLLM's server closes an idle connection.
        let idle = Duration::from_secs(4);
        let client = tls::http_client(settings.embeddings_ca_bundle.as_deref(), idle)
            .map_err(|error| Error::Settings(error.to_string()))?;
        Ok(Self { client, url, key: key.or(settings.embeddings_api_key.clone().map(Secret::new)) })
    }

    async fn call(&self, model: &str, texts: &[&str]) -> Result<Vec<Item>, Error> {
        // `dimensions` is left out: a model that cannot shorten its vectors may reject any value.
        let body = json!({"model": model, "input": texts, "encoding_format": "float"});
        let mut request = self.client.post(self.url.clone()).json(&body);
        let key = match &self.key {
            Some(key) => Some(key.get().await.map_err(|error| {
                tracing::warn!(%error, "cannot read the embeddings secret");
                Error::outage("its key cannot be read")
            })?),
            None => None,
        };
        let key = key.as_ref().map(|key| key.expose_secret().trim()).filter(|key| !key.is_empty());
        if let Some(key) = key {
            request = request.bearer_auth(key);
        }
        let response = request.send().await?;
        let (status, headers) = (response.status(), response.headers().clone());
        if let (StatusCode::UNAUTHORIZED, Some(key)) = (status, &self.key) {
            key.expire().await;
        }
        let body = response.bytes().await?;
        if !status.is_success() {
            let error = Error::from_response(model, status, &headers);
            if let Error::Refused(status) = error {
                let reason = error::message(&body, key);
                tracing::warn!(model, status, reason, "the embeddings provider refused a call");
            }
            return Err(error);
        }
        let unreadable = |_| Error::CallFailed("its answer is not a list of vectors".to_owned());
        Ok(serde_json::from_slice::<ResponseBody>(&body).map_err(unreadable)?.data)
    }
}

/// Checks the vectors and sorts them into the texts' order, which the protocol does not promise.
fn ordered_vectors(
    mut items: Vec<Item>,
    model: Model,
    texts: usize,
) -> Result<Vec<Vec<f32>>, Error> {
    items.sort_by_key(|item| item.index);
    if !items.iter().map(|item| item.index).eq(0..texts) {
        return Err(Error::CallFailed(
            "its answer does not have one vector for each text".to_owned(),
        ));
    }
    let check = |Item { embedding, .. }| match embedding.len() {
        got if got == 0 || !embedding.iter().all(|number: &f32| number.is_finite()) => {
            Err(Error::CallFailed("a vector is empty or out of range".to_owned()))
        }
        got if got != model.dimensions => Err(Error::WrongDimensions {
            model: model.name.to_owned(),
            got,
            wanted: model.dimensions,
        }),
        _ => Ok(embedding),
    };
    items.into_iter().map(check).collect()
}
