//! Operators' commands, for a database that only the functions can reach. Whoever may invoke the
//! function may run them. To add one, add a variant and its arm.

use lambda_runtime::Error;
use penstock_store::Store;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Function;

#[derive(Deserialize)]
#[serde(tag = "task", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[serde(deny_unknown_fields)]
pub enum Task {
    // The braces make serde refuse unknown fields here too.
    Migrate {},
    CreateOrganization { name: String },
    ListOrganizations {},
    Backlog {},
}

impl Task {
    /// The answer goes to the caller alone and never to the log, since it may hold a key.
    pub async fn run(self, function: &Function) -> Result<Value, Error> {
        let settings = &function.settings.function;
        let store = &function.services().await?.store;
        Ok(match self {
            Self::Migrate {} => {
                let applied = Store::migrate(settings.database_url()?, &settings.database).await?;
                tracing::info!(applied = applied.join(" "), "migrated");
                json!({"applied": applied})
            }
            Self::CreateOrganization { name } => {
                let organization = store.create_organization(&name).await?;
                tracing::info!(organization_id = %organization.id, "created an organization");
                json!(organization)
            }
            Self::ListOrganizations {} => json!({"organizations": store.organizations().await?}),
            Self::Backlog {} => {
                let backlog = store.backlog().await?;
                json!({"writes": backlog.writes, "oldestSeconds": backlog.oldest_seconds})
            }
        })
    }
}
