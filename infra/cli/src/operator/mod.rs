//! The command line of the operator's commands, which `penstock-operator` defines and runs.

mod backlog;
mod org;
mod plan;
mod text;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use penstock_operator::{Answer, Operator, Task};
use penstock_wire::CollectionId;

use crate::{
    output::{self, OutputOptions, success_if},
    services::{Database, TypesenseCluster},
};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Bring the database up to date
    Migrate,
    /// Manage organizations, their plans and their wallets
    #[command(subcommand)]
    Org(org::Command),
    /// Set, list and delete plans
    #[command(subcommand)]
    Plan(plan::Command),
    /// Start a rebuild of every index of every organization
    ReindexAll,
    /// List the collections in Typesense that the database does not know, or remove some
    Orphans {
        /// Drop these orphans and their aliases. There is no undo
        #[arg(long, num_args = 1.., value_name = "NAME")]
        remove: Vec<CollectionId>,
        #[command(flatten)]
        typesense: TypesenseCluster,
    },
    /// Show how far behind the worker is, over all organizations
    Backlog(backlog::Thresholds),
}

impl Command {
    pub async fn run(self, options: OutputOptions, database: Database) -> Result<ExitCode> {
        let (mut cluster, mut thresholds) = (None, None);
        let task = match self {
            Self::Migrate => Task::Migrate {},
            Self::Org(command) => command.into_task()?,
            Self::Plan(command) => command.into_task(),
            Self::ReindexAll => Task::ReindexAll {},
            Self::Orphans { remove: names, typesense } => {
                cluster = Some(typesense.open()?);
                if names.is_empty() { Task::ListOrphans {} } else { Task::RemoveOrphans { names } }
            }
            Self::Backlog(given) => {
                thresholds = Some(given);
                Task::Backlog {}
            }
        };
        let operator = Operator {
            store: &database.open().await?,
            typesense: cluster.as_ref(),
            database_url: database.url(),
            database_settings: &database.settings,
        };
        let answer = operator.run(task).await?;
        let printed = match options.json {
            true => serde_json::to_string(&answer)?,
            false => Vec::from_iter(text::lines(&answer).iter().map(output::printable)).join("\n"),
        };
        output::raw(&(printed + "\n"))?;
        Ok(match (answer, thresholds) {
            (Answer::Backlog(backlog), Some(thresholds)) => success_if(thresholds.allow(&backlog)),
            _ => ExitCode::SUCCESS,
        })
    }
}
