//! The settings that both functions have.

use clap::Args;
use penstock_embeddings::{Embeddings, EmbeddingsSettings};
use penstock_runtime::{
    metrics::{Backlog, Metrics},
    secret::{Secret, SecretError},
    settings::{DatabaseSettings, LogSettings, TypesenseSettings},
};
use secrecy::{ExposeSecret, SecretString};

use crate::{
    Error, WakeUpQueue, database_url,
    secrets::{Format, StoredSecret, stored_key},
};

#[derive(Args)]
pub struct FunctionSettings {
    /// The secret that holds PostgreSQL's URL, or RDS's JSON
    #[arg(long, env = "DATABASE_SECRET_ID")]
    database_secret_id: Option<String>,

    /// host:port/database, in place of the address in the secret or the URL
    #[arg(long, env = "DATABASE_ADDRESS")]
    database_address: Option<String>,

    /// Used when no secret is named
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    database_url: Option<SecretString>,

    /// The secret that holds Typesense's admin key
    #[arg(long, env = "TYPESENSE_SECRET_ID")]
    typesense_secret_id: Option<String>,

    /// Used when no secret is named
    #[arg(long, env = "TYPESENSE_API_KEY", hide_env_values = true)]
    typesense_api_key: Option<SecretString>,

    /// The secret that holds the embeddings provider's key, in place of EMBEDDINGS_API_KEY
    #[arg(long, env = "EMBEDDINGS_SECRET_ID")]
    embeddings_secret_id: Option<String>,

    /// The SQS queue that wakes the worker
    #[arg(long, env = "PENSTOCK_QUEUE_URL")]
    queue_url: Option<String>,

    /// The dimension of every CloudWatch metric
    #[arg(long, env = "PENSTOCK_DEPLOYMENT", default_value = "penstock")]
    deployment: String,

    #[command(flatten)]
    pub database: DatabaseSettings,

    #[command(flatten)]
    pub typesense: TypesenseSettings,

    #[command(flatten)]
    embeddings: EmbeddingsSettings,

    #[command(flatten)]
    pub log: LogSettings,
}

impl FunctionSettings {
    pub fn database_url(&self) -> Result<Secret, Error> {
        let address = self.database_address.clone();
        if let Some(id) = &self.database_secret_id {
            return Ok(Secret::new(StoredSecret::new(id, Format::Database { address })?));
        }
        let url = self.database_url.as_ref();
        let url = url.ok_or(Error::MissingSetting("DATABASE_SECRET_ID or DATABASE_URL"))?;
        let url = database_url::from_url(url.expose_secret(), address.as_deref());
        Ok(Secret::new(SecretString::from(url.map_err(Error::DatabaseUrl)?)))
    }

    pub fn typesense_key(&self) -> Result<Secret, Error> {
        let missing = Error::MissingSetting("TYPESENSE_SECRET_ID or TYPESENSE_API_KEY");
        match api_key(&self.typesense_secret_id, &self.typesense_api_key)? {
            Some(key) => Ok(key),
            // The cluster `default` may have been removed.
            None if self.typesense.typesense_url.is_empty() => {
                Ok(Secret::new(SecretError(missing.to_string())))
            }
            None => Err(missing),
        }
    }

    pub fn embeddings(&self) -> Result<Embeddings, Error> {
        let key = api_key(&self.embeddings_secret_id, &None)?;
        Ok(Embeddings::new(&self.embeddings, key)?)
    }

    pub fn queue(&self) -> Result<WakeUpQueue, Error> {
        WakeUpQueue::new(self.queue_url.clone())
    }

    /// Prints the metrics in a line that CloudWatch extracts them from, which needs no API call.
    pub fn publish_metrics(&self, metrics: &Metrics, backlog: Option<Backlog>) {
        if let Some(line) = metrics.take_cloudwatch_line(&self.deployment, backlog) {
            println!("{line}");
        }
    }
}

fn api_key(id: &Option<String>, plain: &Option<SecretString>) -> Result<Option<Secret>, Error> {
    Ok(match id {
        Some(id) => Some(stored_key(id)?),
        None => plain.clone().map(Secret::new),
    })
}
