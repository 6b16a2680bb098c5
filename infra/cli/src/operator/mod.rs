//! The operator's commands, which talk to the database and need no API key.

mod backlog;
mod org;
mod orphans;
mod plan;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use penstock_runtime::{
    secret::Secret,
    settings::{DatabaseSettings, TypesenseSettings},
};
use penstock_store::Store;
use penstock_typesense::Typesense;
use secrecy::SecretString;
use serde_json::json;

use crate::remote::output;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Bring the database up to date
    Migrate(Options),
    /// Manage organizations, their plans and their wallets
    #[command(subcommand)]
    Org(org::Command),
    /// Set, list and delete plans
    #[command(subcommand)]
    Plan(plan::Command),
    /// Start a rebuild of every index of every organization
    ReindexAll(Options),
    /// List the collections in Typesense that the database does not know, or remove some
    Orphans(orphans::Orphans),
    /// Show how far behind the worker is, over all organizations
    Backlog(backlog::Backlog),
}

#[derive(Args)]
pub(crate) struct Database {
    /// PostgreSQL, as postgres://user:password@host/database
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: SecretString,
    #[command(flatten)]
    settings: DatabaseSettings,
}

#[derive(Args)]
pub(crate) struct TypesenseCluster {
    #[command(flatten)]
    settings: TypesenseSettings,
    /// Typesense's admin key
    #[arg(long, env = "TYPESENSE_API_KEY", hide_env_values = true, value_name = "KEY")]
    typesense_api_key: SecretString,
}

#[derive(Args)]
pub(crate) struct Options {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    database: Database,
}

impl Database {
    pub async fn open(&self) -> Result<Store> {
        Ok(Store::new(Secret::new(self.database_url.clone()), &self.settings).await?)
    }
}

impl TypesenseCluster {
    pub fn open(&self) -> Result<Typesense> {
        Ok(Typesense::new(Secret::new(self.typesense_api_key.clone()), &self.settings)?)
    }
}

impl Options {
    async fn store(&self) -> Result<Store> {
        self.database.open().await
    }

    fn print(&self, json: impl serde::Serialize, text: impl AsRef<str>) -> Result<()> {
        let json = serde_json::to_string(&json)?;
        output::raw(&format!("{}\n", if self.json { &json } else { text.as_ref() }))
    }
}

impl Command {
    pub async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Migrate(options) => migrate(options).await?,
            Self::Org(command) => command.run().await?,
            Self::Plan(command) => command.run().await?,
            Self::ReindexAll(options) => {
                let indexes = options.store().await?.rebuild_all().await?;
                let text = format!("The worker will rebuild {indexes} indexes.");
                options.print(json!({"indexes": indexes}), text)?;
            }
            Self::Orphans(orphans) => orphans.run().await?,
            Self::Backlog(backlog) => return backlog.run().await,
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn migrate(options: Options) -> Result<()> {
    let Database { database_url, settings } = &options.database;
    let applied = Store::migrate(Secret::new(database_url.clone()), settings).await?;
    let text = match applied.is_empty() {
        true => "The database is up to date.".to_owned(),
        false => format!("Applied {}.", applied.join(", ")),
    };
    options.print(json!({"applied": applied}), text)
}
