//! The client's connection to a server, and its settings for retries.

use std::{fmt, net::IpAddr, sync::Arc, time::Duration};

use reqwest::{
    Url,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
    redirect,
};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::{Error, ImportId, Result};

type RetryHook = dyn Fn(&Error, Duration) + Send + Sync;

/// A connection pool and a key. Clones are cheap and share the pool.
#[derive(Clone)]
pub struct Client {
    pub(crate) http: reqwest::Client,
    pub(crate) base: Url,
    pub(crate) retry_time: Duration,
    pub(crate) on_retry: Option<Arc<RetryHook>>,
    pub(crate) import: Option<ImportId>,
}

impl Client {
    /// Makes a client. `url` is the API's address without `/v1`, such as `http://127.0.0.1:7878`.
    pub fn new(url: &str, key: &str) -> Result<Self> {
        let base = base_url(url)?;
        let mut bearer = HeaderValue::from_str(&format!("Bearer {}", key.trim()))
            .map_err(|_| Error::Invalid("the API key holds a control character".to_owned()))?;
        bearer.set_sensitive(true);
        let tls = tls_for(&base)
            .map_err(|error| Error::Invalid(format!("cannot set up TLS: {error}")))?;
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("penstock-client/", env!("CARGO_PKG_VERSION")))
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .tls_backend_preconfigured(tls)
            // Following one would turn a POST into a GET.
            .redirect(redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(120));
        if is_loopback(&base) {
            http = http.no_proxy();
        }
        let http =
            http.build().map_err(|error| Error::Invalid(format!("cannot set up HTTP: {error}")))?;
        Ok(Self { http, base, retry_time: Duration::from_secs(60), on_retry: None, import: None })
    }

    /// How long to keep trying each request through outages and rate limits: 60 s unless set.
    /// Zero turns retries off.
    #[must_use]
    pub fn with_retry_time(self, retry_time: Duration) -> Self {
        Self { retry_time, ..self }
    }

    /// Makes its upserts, patches and deletes parts of one import, which [`Self::undo_import`] undoes as a
    /// whole. Give each import a new id, from [`ImportId::generate`].
    #[must_use]
    pub fn in_import(self, import: ImportId) -> Self {
        Self { import: Some(import), ..self }
    }

    /// Calls `hook` with the error and the coming pause before each retry.
    #[must_use]
    pub fn on_retry(self, hook: impl Fn(&Error, Duration) + Send + Sync + 'static) -> Self {
        Self { on_retry: Some(Arc::new(hook)), ..self }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("url", &self.base.as_str()).finish_non_exhaustive()
    }
}

/// Parses the API's address. Its errors leave the text out, since that may be a key given by
/// mistake.
fn base_url(text: &str) -> Result<Url> {
    let invalid = |reason: &str| Error::Invalid(format!("Penstock's URL {reason}"));
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| invalid("must be a valid http:// or https:// address"))?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        return Err(invalid("may not hold a user name, a password or a query"));
    }
    Ok(url)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Configures TLS without setting the process's default provider, which is the program's to choose.
/// Plain HTTP loads no certificates.
fn tls_for(url: &Url) -> Result<ClientConfig, rustls::Error> {
    #[expect(deprecated, reason = "ring cross-compiles with ease")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = match url.scheme() {
        "https" => builder.with_platform_verifier()?,
        _ => builder.with_root_certificates(RootCertStore::empty()),
    };
    Ok(builder.with_no_client_auth())
}
