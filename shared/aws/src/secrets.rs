//! Reads secrets from Secrets Manager. No error here quotes a secret.

use async_trait::async_trait;
use penstock_runtime::{
    error_chain,
    secret::{Secret, SecretError, Source},
};
use secrecy::SecretString;
use serde_json::Value;

use crate::{
    Error, clients,
    database_url::{field, from_json, from_url},
};

pub(crate) enum Format {
    /// A URL, or the JSON of an RDS secret. `address` replaces the server and database in it.
    Database { address: Option<String> },
    /// The key alone, or `{"apiKey": …}`.
    ApiKey,
}

pub(crate) struct StoredSecret {
    client: aws_sdk_secretsmanager::Client,
    id: String,
    format: Format,
}

/// A key in Secrets Manager. It is read on first use, with the credentials in the environment.
pub fn stored_key(id: &str) -> Result<Secret, Error> {
    Ok(Secret::new(StoredSecret::new(id, Format::ApiKey)?))
}

impl StoredSecret {
    pub fn new(id: &str, format: Format) -> Result<Self, Error> {
        Ok(Self { client: clients::secrets_manager()?, id: id.to_owned(), format })
    }

    async fn read(&self) -> Result<String, String> {
        let answer = self.client.get_secret_value().secret_id(&self.id).send().await;
        let text = answer.map_err(|error| error_chain(&error))?.secret_string;
        let text = text.as_deref().ok_or("it is binary, and should be text")?.trim();
        let json = text.starts_with('{').then(|| serde_json::from_str::<Value>(text));
        match (&self.format, json.transpose().map_err(|error| format!("bad JSON: {error}"))?) {
            (Format::Database { address }, None) => from_url(text, address.as_deref()),
            (Format::Database { address }, Some(json)) => from_json(&json, address.as_deref()),
            (Format::ApiKey, None) => Ok(text.to_owned()),
            (Format::ApiKey, Some(json)) => field(&json, "apiKey"),
        }
    }
}

#[async_trait]
impl Source for StoredSecret {
    async fn fetch(&self) -> Result<SecretString, SecretError> {
        let unusable = |reason| SecretError(format!("cannot use the secret {}: {reason}", self.id));
        self.read().await.map(SecretString::from).map_err(unusable)
    }
}
