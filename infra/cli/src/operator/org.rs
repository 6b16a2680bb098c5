//! `penstock org`

use anyhow::{Result, ensure};
use clap::{Subcommand, builder::NonEmptyStringValueParser};
use penstock_domain::ids::OrganizationId;
use serde_json::json;

use super::Options;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create an organization, and print its admin key this once
    Create {
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        #[command(flatten)]
        options: Options,
    },
    /// List organizations
    List(Options),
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
            Self::Create { name, options } => {
                let made = options.database.open().await?.create_organization(&name).await?;
                let text =
                    format!("Created {}. Its admin key, shown once:\n{}", made.id, made.admin_key);
                options.print(made, text)
            }
            Self::List(options) => {
                let all = options.database.open().await?.organizations().await?;
                let lines: Vec<_> =
                    all.iter().map(|org| format!("{}  {}", org.id, org.name)).collect();
                options.print(json!({"organizations": all}), lines.join("\n"))
            }
            Self::Delete { id, yes, options } => {
                ensure!(yes, "this deletes all of the organization's data; confirm with --yes");
                options.database.open().await?.delete_organization(id).await?;
                let text = "Its keys no longer work. A worker removes its data in the background.";
                options.print(json!({"deleted": id}), text)
            }
        }
    }
}
