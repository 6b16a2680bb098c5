//! The options that say how to reach PostgreSQL and Typesense.

use anyhow::{Result, bail};
use clap::Args;
use penstock_clusters::Clients;
use penstock_runtime::{
    secret::{Secret, SecretError},
    settings::{DatabaseSettings, TypesenseSettings},
};
use penstock_store::Store;
use penstock_typesense::Typesense;
use secrecy::SecretString;

#[derive(Args)]
pub(crate) struct Database {
    /// PostgreSQL, as postgres://user:password@host/database
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: SecretString,
    #[command(flatten)]
    pub settings: DatabaseSettings,
}

#[derive(Args, Default)]
pub(crate) struct TypesenseCluster {
    #[command(flatten)]
    settings: TypesenseSettings,
    /// That cluster's admin key
    #[arg(long, env = "TYPESENSE_API_KEY", hide_env_values = true, value_name = "KEY")]
    typesense_api_key: Option<SecretString>,
}

impl Database {
    pub async fn open(&self) -> Result<Store> {
        Ok(Store::new(Secret::new(self.database_url.clone()), &self.settings).await?)
    }
}

impl TypesenseCluster {
    pub fn is_given(&self) -> bool {
        !self.settings.typesense_url.is_empty()
    }

    /// The clients for all clusters. Without these options, only the cluster `default` cannot be reached.
    pub fn open(&self) -> Result<Clients> {
        let key = match self.typesense_api_key.clone() {
            Some(key) => Secret::new(key),
            None if self.is_given() => bail!("TYPESENSE_URL needs its key: set TYPESENSE_API_KEY"),
            None => Secret::new(SecretError("TYPESENSE_API_KEY is not set".to_owned())),
        };
        Ok(Clients::new(Typesense::new(key, &self.settings)?))
    }
}
