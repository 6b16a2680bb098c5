//! Secrets Manager, and the shapes that the two secrets may have. No error here quotes a secret.

use async_trait::async_trait;
use penstock_runtime::{
    error_chain,
    secret::{SecretError, Source},
};
use secrecy::SecretString;
use serde_json::Value;

use crate::{Error, clients, database_url};

pub(crate) enum Shape {
    /// A URL, or the JSON that RDS writes. `address` takes the place of its own.
    Database { address: Option<String> },
    /// The key alone, or `{"apiKey": …}`.
    ApiKey,
}

pub(crate) struct Stored {
    client: aws_sdk_secretsmanager::Client,
    id: String,
    shape: Shape,
}

impl Stored {
    pub fn new(id: &str, shape: Shape) -> Result<Self, Error> {
        Ok(Self { client: clients::secrets_manager()?, id: id.to_owned(), shape })
    }

    async fn read(&self) -> Result<String, String> {
        let answer = self.client.get_secret_value().secret_id(&self.id).send().await;
        let text = answer.map_err(|error| error_chain(&error))?.secret_string;
        let text = text.as_deref().ok_or("it is binary, and should be text")?.trim();
        if !text.starts_with('{') {
            return match &self.shape {
                Shape::Database { address } => database_url::from_url(text, address.as_deref()),
                Shape::ApiKey => Ok(text.to_owned()),
            };
        }
        let json: Value =
            serde_json::from_str(text).map_err(|error| format!("bad JSON: {error}"))?;
        match &self.shape {
            Shape::Database { address } => database_url::from_json(&json, address.as_deref()),
            Shape::ApiKey => field(&json, "apiKey"),
        }
    }
}

#[async_trait]
impl Source for Stored {
    async fn fetch(&self) -> Result<SecretString, SecretError> {
        let unusable = |reason| SecretError(format!("cannot use the secret {}: {reason}", self.id));
        self.read().await.map(SecretString::from).map_err(unusable)
    }
}

pub(crate) fn field(json: &Value, name: &str) -> Result<String, String> {
    match &json[name] {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(format!("its JSON has no \"{name}\"")),
    }
}
