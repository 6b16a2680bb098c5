//! The options that say how to reach PostgreSQL and Typesense.

use anyhow::Result;
use clap::Args;
use penstock_runtime::{
    secret::Secret,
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

#[derive(Args)]
pub(crate) struct TypesenseCluster {
    #[command(flatten)]
    settings: TypesenseSettings,
    /// Typesense's admin key
    #[arg(long, env = "TYPESENSE_API_KEY", hide_env_values = true, value_name = "KEY")]
    typesense_api_key: SecretString,
}

impl Database {
    pub fn url(&self) -> Secret {
        Secret::new(self.database_url.clone())
    }

    pub async fn open(&self) -> Result<Store> {
        Ok(Store::new(self.url(), &self.settings).await?)
    }
}

impl TypesenseCluster {
    pub fn open(&self) -> Result<Typesense> {
        Ok(Typesense::new(Secret::new(self.typesense_api_key.clone()), &self.settings)?)
    }
}
