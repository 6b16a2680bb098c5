//! A secret that may be rotated while the program runs.

use std::sync::Arc;

use async_trait::async_trait;
use secrecy::SecretString;
use tokio::sync::Mutex;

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

/// Fetched on first use, and again after `forget`.
#[derive(Clone)]
pub struct Secret {
    source: Arc<dyn Source>,
    held: Arc<Mutex<Option<SecretString>>>,
}

impl Secret {
    pub fn new(source: impl Source + 'static) -> Self {
        Self { source: Arc::new(source), held: Arc::default() }
    }

    pub async fn get(&self) -> Result<SecretString, SecretError> {
        let mut held = self.held.lock().await;
        match &*held {
            Some(value) => Ok(value.clone()),
            None => Ok(held.insert(self.source.fetch().await?).clone()),
        }
    }

    /// Called when a server has refused the value.
    pub async fn forget(&self) {
        *self.held.lock().await = None;
    }
}
