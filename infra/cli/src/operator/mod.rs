//! The command line of the operator's commands, which `penstock-operator` defines and runs.

mod backlog;
mod cluster;
mod moves;
mod org;
mod plan;
mod request;
mod text;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use penstock_domain::cluster::MoveState;
use penstock_operator::{Answer, Operator, Task};
use penstock_wire::CollectionId;

use self::request::Request;
use crate::{
    output::{self, OutputOptions, success_if},
    services::{Database, TypesenseCluster},
};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Bring the database up to date
    Migrate,
    /// Manage organizations, their plans, their wallets and their clusters
    #[command(subcommand)]
    Org(org::Command),
    /// Add, list, drain and remove Typesense clusters
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Set, list and delete plans
    #[command(subcommand)]
    Plan(plan::Command),
    /// Start a rebuild of every index that is awake, in every organization
    ReindexAll,
    /// List the collections in Typesense that the database does not know, or remove some
    Orphans {
        /// Drop these orphans and their aliases. There is no undo
        #[arg(long, num_args = 1.., value_name = "NAME")]
        remove: Vec<CollectionId>,
        #[command(flatten)]
        typesense: TypesenseCluster,
    },
    /// Show how far behind the worker is, and for which organizations
    Backlog(backlog::Thresholds),
}

impl Command {
    pub async fn run(self, options: OutputOptions, database: Database) -> Result<ExitCode> {
        let mut thresholds = None;
        let Request { task, typesense, waits } = match self {
            Self::Migrate => Task::Migrate {}.into(),
            Self::Org(command) => command.into_request()?,
            Self::Cluster(command) => command.into_request(),
            Self::Plan(command) => command.into_task().into(),
            Self::ReindexAll => Task::ReindexAll {}.into(),
            Self::Orphans { remove: names, typesense } => {
                let task = if names.is_empty() {
                    Task::ListOrphans {}
                } else {
                    Task::RemoveOrphans { names }
                };
                Request { task, typesense, waits: false }
            }
            Self::Backlog(given) => {
                thresholds = Some(given);
                Task::Backlog {}.into()
            }
        };
        let store = &database.open().await?;
        let mut answer = Operator { store, clients: &typesense.open()? }.run(task).await?;
        let mut is_success = true;
        match (&mut answer, thresholds) {
            (Answer::Backlog { totals, .. }, Some(thresholds)) => {
                is_success = thresholds.allow(totals)
            }
            (Answer::Moves { moves }, _) if waits => {
                *moves = moves::wait_with_progress(store, std::mem::take(moves)).await?;
                is_success = moves.iter().all(|one| one.state == MoveState::Complete);
            }
            _ => {}
        }
        match options.json {
            true => output::raw(&(serde_json::to_string(&answer)? + "\n"))?,
            false => text::print(&answer)?,
        }
        Ok(success_if(is_success))
    }
}
