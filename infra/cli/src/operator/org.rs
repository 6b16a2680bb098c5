//! `penstock org`

use anyhow::{Result, ensure};
use clap::{Subcommand, builder::NonEmptyStringValueParser};
use penstock_wire::OrganizationId;
use serde_json::json;

use super::Options;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create an organization, and print its admin key this once
    Create {
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        /// Its plan. With none, no quota applies
        #[arg(long)]
        plan: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// List organizations
    List(Options),
    /// Move an organization to a plan
    SetPlan {
        id: OrganizationId,
        #[arg(required_unless_present = "none")]
        plan: Option<String>,
        /// Take it off its plan, so that no quota applies
        #[arg(long, conflicts_with = "plan")]
        none: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Add writes to an organization's wallet, or take some back with a negative number
    TopUp {
        id: OrganizationId,
        #[arg(allow_negative_numbers = true)]
        writes: i64,
        /// Shown in the organization's ledger
        #[arg(long)]
        note: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Give an organization another admin key, as when it has lost its own
    NewKey {
        id: OrganizationId,
        #[command(flatten)]
        options: Options,
    },
    /// Delete an organization with its keys, indexes, documents and jobs
    Delete {
        id: OrganizationId,
        /// Confirm it. There is no undo
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        options: Options,
    },
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Create { name, plan, options } => {
                let made =
                    options.store().await?.create_organization_on(&name, plan.as_deref()).await?;
                let text =
                    format!("Created {}. Its admin key, shown once:\n{}", made.id, made.admin_key);
                options.print(made, text)
            }
            Self::List(options) => {
                let all = options.store().await?.organizations().await?;
                let lines: Vec<_> = all
                    .iter()
                    .map(|org| {
                        let plan = org.plan.as_deref().unwrap_or("none");
                        format!("{}  {}  (plan: {plan}, wallet: {})", org.id, org.name, org.wallet)
                    })
                    .collect();
                options.print(json!({"organizations": all}), lines.join("\n"))
            }
            Self::SetPlan { id, plan, options, .. } => {
                options.store().await?.assign_plan(id, plan.as_deref()).await?;
                let text = format!("Its plan is now {}.", plan.as_deref().unwrap_or("none"));
                options.print(json!({"id": id, "plan": plan}), text)
            }
            Self::TopUp { id, writes, note, options } => {
                let entry = options.store().await?.top_up(id, writes, note.as_deref()).await?;
                options.print(&entry, format!("Its wallet holds {} writes.", entry.balance))
            }
            Self::NewKey { id, options } => {
                let key = options.store().await?.create_admin_key(id).await?.key;
                options.print(json!({"id": id, "adminKey": key}), key.unwrap_or_default())
            }
            Self::Delete { id, yes, options } => {
                ensure!(yes, "this deletes all of the organization's data; confirm with --yes");
                options.store().await?.delete_organization(id).await?;
                let text = "Its keys no longer work. A worker removes its data in the background.";
                options.print(json!({"deleted": id}), text)
            }
        }
    }
}
