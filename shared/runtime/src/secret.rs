//! A secret that may be rotated while the program runs.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use secrecy::SecretString;
use tokio::sync::Mutex;

/// How long a value is used before its source is asked again.
const REFRESH_INTERVAL: Duration = Duration::from_secs(300);
/// How long an old value is used after its source has failed, before the next try.
const FAILED_REFRESH_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SecretError(pub String);

/// Where a secret's value comes from: a fixed string, or a service such as Secrets Manager.
#[async_trait]
pub trait Source: Send + Sync {
    async fn fetch(&self) -> Result<SecretString, SecretError>;
}

#[async_trait]
impl Source for SecretString {
    async fn fetch(&self) -> Result<SecretString, SecretError> {
        Ok(self.clone())
    }
}

/// A secret that cannot be had, for the reason given.
#[async_trait]
impl Source for SecretError {
    async fn fetch(&self) -> Result<SecretString, SecretError> {
        Err(Self(self.0.clone()))
    }
}

/// A cached secret. It is fetched on first use, every five minutes, and after `expire`.
#[derive(Clone)]
pub struct Secret {
    source: Arc<dyn Source>,
    cached: Arc<Mutex<Option<Cached>>>,
}

struct Cached {
    value: SecretString,
    expires: Instant,
}

impl Secret {
    pub fn new(source: impl Source + 'static) -> Self {
        Self { source: Arc::new(source), cached: Arc::default() }
    }

    /// Returns the value. If the source is down, that is the last value fetched, which most likely
    /// still works, so this fails only before the first successful fetch.
    pub async fn get(&self) -> Result<SecretString, SecretError> {
        self.get_at(Instant::now()).await
    }

    async fn get_at(&self, now: Instant) -> Result<SecretString, SecretError> {
        let mut cached = self.cached.lock().await;
        if let Some(cached) = cached.as_ref().filter(|cached| now < cached.expires) {
            return Ok(cached.value.clone());
        }
        let (value, lifetime) = match (self.source.fetch().await, cached.as_ref()) {
            (Ok(value), _) => (value, REFRESH_INTERVAL),
            (Err(error), Some(old)) => {
                tracing::warn!(%error, "keeping a secret's earlier value");
                (old.value.clone(), FAILED_REFRESH_BACKOFF)
            }
            (Err(error), None) => return Err(error),
        };
        *cached = Some(Cached { value: value.clone(), expires: now + lifetime });
        Ok(value)
    }

    /// Makes the next `get` fetch the value again. Call it when a server rejects the secret.
    pub async fn expire(&self) {
        if let Some(cached) = self.cached.lock().await.as_mut() {
            cached.expires = Instant::now();
        }
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    /// Gives its answers in order, with `None` for a failure.
    struct Scripted(Mutex<std::vec::IntoIter<Option<&'static str>>>);

    #[async_trait]
    impl Source for Scripted {
        async fn fetch(&self) -> Result<SecretString, SecretError> {
            let answer = self.0.lock().await.next().expect("no more fetches than were scripted");
            answer.map(SecretString::from).ok_or(SecretError("down".to_owned()))
        }
    }

    #[tokio::test]
    async fn a_value_is_fetched_every_five_minutes_and_outlasts_an_outage_of_its_source() {
        let answers = vec![None, Some("first"), Some("second"), None, Some("third")];
        let secret = Secret::new(Scripted(Mutex::new(answers.into_iter())));
        let start = Instant::now();
        for (seconds, expected) in [
            (0, None),
            (0, Some("first")),
            (299, Some("first")),
            (300, Some("second")),
            (600, Some("second")),
            (629, Some("second")),
            (630, Some("third")),
        ] {
            let value = secret.get_at(start + Duration::from_secs(seconds)).await.ok();
            assert_eq!(value.as_ref().map(ExposeSecret::expose_secret), expected, "at {seconds} s");
        }
    }
}
