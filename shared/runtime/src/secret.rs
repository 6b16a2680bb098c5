//! A secret that may be rotated while the program runs.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use secrecy::SecretString;
use tokio::sync::Mutex;

/// How long a value is used before its source is asked again.
const MAX_AGE: Duration = Duration::from_secs(300);
/// How long an old value is used after its source has failed, before the next try.
const RETRY_PAUSE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SecretError(pub String);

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

/// A secret's value, fetched on first use, every five minutes, and after `expire`.
#[derive(Clone)]
pub struct Secret {
    source: Arc<dyn Source>,
    held: Arc<Mutex<Option<Held>>>,
}

struct Held {
    value: SecretString,
    expires: Instant,
}

impl Secret {
    pub fn new(source: impl Source + 'static) -> Self {
        Self { source: Arc::new(source), held: Arc::default() }
    }

    /// Fails only if no value has ever been fetched. After that, an outage of the source leaves
    /// the last value in use, since it most likely still works.
    pub async fn get(&self) -> Result<SecretString, SecretError> {
        self.get_at(Instant::now()).await
    }

    async fn get_at(&self, now: Instant) -> Result<SecretString, SecretError> {
        let mut held = self.held.lock().await;
        if let Some(held) = held.as_ref().filter(|held| now < held.expires) {
            return Ok(held.value.clone());
        }
        let (value, lifetime) = match (self.source.fetch().await, held.as_ref()) {
            (Ok(value), _) => (value, MAX_AGE),
            (Err(error), Some(old)) => {
                tracing::warn!(%error, "keeping a secret's earlier value");
                (old.value.clone(), RETRY_PAUSE)
            }
            (Err(error), None) => return Err(error),
        };
        *held = Some(Held { value: value.clone(), expires: now + lifetime });
        Ok(value)
    }

    /// Has the next `get` fetch the value again. Called when it did not work.
    pub async fn expire(&self) {
        if let Some(held) = self.held.lock().await.as_mut() {
            held.expires = Instant::now();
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
