//! One signed call to an endpoint.

use std::{
    error::Error,
    sync::Arc,
    time::{Duration, SystemTime},
};

use penstock_runtime::tls::{self, TlsError};
use penstock_wire::DeliveryId;
use reqwest::{
    Client,
    dns::{Addrs, Name, Resolve, Resolving},
    header::CONTENT_TYPE,
};
use secrecy::{ExposeSecret, SecretString};

use crate::{
    guard::{AddressGuard, Forbidden, Scheme},
    settings::WebhookSettings,
    signature,
};

/// Short, since an endpoint may close an idle connection just as it is used again.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

/// The client for all webhooks. Cloning it is cheap.
#[derive(Clone)]
pub struct Sender {
    guard: AddressGuard,
    /// A resolver is not told a URL's scheme, so each has its own client.
    http: Client,
    https: Client,
    pub timeout: Duration,
}

/// One event for one endpoint.
pub struct Message<'a> {
    pub url: &'a SecretString,
    pub secret: &'a SecretString,
    pub id: DeliveryId,
    pub body: String,
}

/// Why a call has not delivered its event. Tenants read these, so none has an address or the answer's body.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Forbidden(#[from] Forbidden),
    #[error("the endpoint answered {0}")]
    Status(u16),
    #[error("the endpoint answered {0}, and no redirect is followed")]
    Redirect(u16),
    #[error("the endpoint did not answer in time")]
    TimedOut,
    #[error("the call failed: {0}")]
    Connection(String),
    #[error("the webhook's secret cannot be read")]
    Secret,
}

/// Gives a connection only those of a host's addresses that may be called. Checking them apart from the
/// connection would let the host answer the check with one address, and the connection with another.
struct GuardedResolver(AddressGuard, Scheme);

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (guard, scheme) = (self.0.clone(), self.1);
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed =
                Vec::from_iter(found.filter(|address| guard.allows(address.ip(), scheme)));
            if allowed.is_empty() {
                Err(Forbidden::Address.into())
            } else {
                Ok(Box::new(allowed.into_iter()) as Addrs)
            }
        })
    }
}

impl Sender {
    pub fn new(settings: &WebhookSettings) -> Result<Self, TlsError> {
        let guard = settings.webhook_allow.clone();
        let client = |scheme| {
            let builder =
                tls::http_client_builder(settings.webhook_ca_bundle.as_deref(), IDLE_TIMEOUT)?;
            let builder = builder
                .dns_resolver(Arc::new(GuardedResolver(guard.clone(), scheme)))
                .timeout(settings.webhook_timeout)
                .user_agent("Penstock-Webhooks");
            Ok::<_, TlsError>(builder.build()?)
        };
        let (http, https) = (client(Scheme::Http)?, client(Scheme::Https)?);
        Ok(Self { guard, http, https, timeout: settings.webhook_timeout })
    }

    /// Makes one call, and returns the status of an answer that accepts it. No answer's body is read.
    pub async fn send(
        &self,
        Message { url, secret, id, body }: Message<'_>,
    ) -> Result<u16, CallError> {
        // The operator may have changed the listed networks since the webhook was added.
        let url = self.guard.check_url(url.expose_secret())?;
        let client = if Scheme::of(&url)? == Scheme::Https { &self.https } else { &self.http };
        let (id, timestamp) =
            (id.to_string(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        let signature = signature::sign(secret.expose_secret(), &id, timestamp, &body)
            .ok_or(CallError::Secret)?;
        let request = client
            .post(url)
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signature);
        match request.body(body).send().await?.status().as_u16() {
            status @ 200..300 => Ok(status),
            status @ 300..400 => Err(CallError::Redirect(status)),
            status => Err(CallError::Status(status)),
        }
    }
}

impl CallError {
    /// The status of the endpoint's answer, if it gave one.
    pub fn status(&self) -> Option<u16> {
        if let Self::Status(status) | Self::Redirect(status) = self { Some(*status) } else { None }
    }
}

impl From<reqwest::Error> for CallError {
    fn from(error: reqwest::Error) -> Self {
        // The outer errors quote the URL.
        let root = std::iter::successors(error.source(), |&cause| cause.source()).last();
        match root {
            _ if error.is_timeout() => Self::TimedOut,
            Some(root) if root.is::<Forbidden>() => Forbidden::Address.into(),
            root => Self::Connection(penstock_wire::clip(
                &root.map(ToString::to_string).unwrap_or_default(),
                200,
            )),
        }
    }
}
