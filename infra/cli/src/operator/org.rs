//! The command line of `penstock org`.

use anyhow::{Result, bail};
use clap::{Subcommand, builder::NonEmptyStringValueParser};
use penstock_operator::Task;
use penstock_wire::OrganizationId;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create an organization, and print its admin key this once
    Create {
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        /// Its plan. With none, no quota applies
        #[arg(long)]
        plan: Option<String>,
    },
    /// List organizations
    List,
    /// Move an organization to a plan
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
    pub fn into_task(self) -> Result<Task> {
        Ok(match self {
            Self::Create { name, plan } => Task::CreateOrganization { name, plan },
            Self::List => Task::ListOrganizations {},
            Self::SetPlan { id, plan, .. } => Task::AssignPlan { id, plan },
            Self::TopUp { id, writes, note } => Task::TopUp { id, writes, note },
            Self::NewKey { id } => Task::NewKey { id },
            Self::Delete { id, yes: true } => Task::DeleteOrganization { id },
            Self::Delete { yes: false, .. } => {
                bail!("this deletes all of the organization's data; confirm with --yes")
            }
        })
    }
}
