//! The command line of `penstock org`.

use anyhow::{Result, bail};
use clap::{Subcommand, builder::NonEmptyStringValueParser};
use penstock_operator::Task;
use penstock_store::tenancy::RankBy;
use penstock_wire::{OrganizationId, Slug};

use super::{moves::Destination, request::Request};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create an organization, and print its admin key this once
    Create {
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        /// Its plan. With none, no quota applies
        #[arg(long)]
        plan: Option<String>,
        /// Its cluster [default: the open one with the most room]
        #[arg(long, value_name = "NAME")]
        cluster: Option<Slug>,
    },
    /// List organizations
    List,
    /// List the organizations with the most backlog, lag, failures, documents or writes
    Top {
        /// backlog, lag, failures, documents, or writes in this month
        #[arg(long, default_value = "backlog", value_name = "FIGURE", value_parser = figure)]
        by: RankBy,
        /// How many to list [default: 20]
        #[arg(long, value_name = "N")]
        limit: Option<u16>,
    },
    /// Move an organization to another cluster, with no downtime
    Move {
        id: OrganizationId,
        #[command(flatten)]
        destination: Destination,
    },
    /// List the moves under way, and those of the last day
    Moves,
    /// Have an organization's writes wait. They are still accepted, and its searches go on
    Pause { id: OrganizationId },
    /// Let an organization's writes go on
    Resume { id: OrganizationId },
    /// Put an organization on a plan
    SetPlan {
        id: OrganizationId,
        #[arg(required_unless_present = "none")]
        plan: Option<String>,
        /// Take it off its plan, so that no quota applies
        #[arg(long, conflicts_with = "plan")]
        none: bool,
    },
    /// Add writes to an organization's wallet, or take some back with a negative number
    TopUp {
        id: OrganizationId,
        #[arg(allow_negative_numbers = true)]
        writes: i64,
        /// Shown in the organization's ledger
        #[arg(long)]
        note: Option<String>,
    },
    /// Give an organization another admin key, as when it has lost its own
    NewKey { id: OrganizationId },
    /// Delete an organization with its keys, indexes, documents and jobs
    Delete {
        id: OrganizationId,
        /// Confirm it. There is no undo
        #[arg(long)]
        yes: bool,
    },
}

impl Command {
    pub(super) fn into_request(self) -> Result<Request> {
        let task = match self {
            Self::Create { name, plan, cluster } => {
                Task::CreateOrganization { name, plan, cluster }
            }
            Self::List => Task::ListOrganizations {},
            Self::Top { by, limit } => Task::RankOrganizations { by, limit },
            Self::Move { id, destination } => {
                return Ok(destination.into_request(
                    |to| Task::MoveOrganization { id, to },
                    Task::CancelMove { id },
                ));
            }
            Self::Moves => Task::ListMoves {},
            Self::Pause { id } => Task::PauseOrganization { id },
            Self::Resume { id } => Task::ResumeOrganization { id },
            Self::SetPlan { id, plan, .. } => Task::AssignPlan { id, plan },
            Self::TopUp { id, writes, note } => Task::TopUp { id, writes, note },
            Self::NewKey { id } => Task::NewKey { id },
            Self::Delete { id, yes: true } => Task::DeleteOrganization { id },
            Self::Delete { yes: false, .. } => {
                bail!("this deletes all of the organization's data; confirm with --yes")
            }
        };
        Ok(task.into())
    }
}

fn figure(name: &str) -> Result<RankBy, &'static str> {
    name.parse().map_err(|_| "expected backlog, lag, failures, documents or writes")
}
