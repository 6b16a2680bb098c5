//! Operators' commands, for a database that only the functions can reach. Whoever may invoke the
//! function may run them. To add one, add a variant and its arm.

use lambda_runtime::Error;
use penstock_store::{Plan, Store};
use penstock_wire::{CollectionId, OrganizationId};
use penstock_worker::orphans;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Function, Services};

#[derive(Deserialize)]
#[serde(tag = "task", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[serde(deny_unknown_fields)]
pub enum Task {
    // The braces make serde refuse unknown fields here too.
    Migrate {},
    CreateOrganization { name: String, plan: Option<String> },
    ListOrganizations {},
    DeleteOrganization { id: OrganizationId },
    NewKey { id: OrganizationId },
    SetPlan { plan: Plan },
    ListPlans {},
    DeletePlan { name: String },
    AssignPlan { id: OrganizationId, plan: Option<String> },
    TopUp { id: OrganizationId, writes: i64, note: Option<String> },
    Backlog {},
    ReindexAll {},
    ListOrphans {},
    RemoveOrphans { names: Vec<CollectionId> },
}

impl Task {
    /// The answer goes to the caller alone and never to the log, since it may hold a key.
    pub async fn run(self, function: &Function) -> Result<Value, Error> {
        let settings = &function.settings.function;
        let Services { store, typesense, .. } = function.services().await?;
        Ok(match self {
            Self::Migrate {} => {
                let applied = Store::migrate(settings.database_url()?, &settings.database).await?;
                tracing::info!(applied = applied.join(" "), "migrated");
                json!({"applied": applied})
            }
            Self::CreateOrganization { name, .. } if name.is_empty() => {
                return Err("an organization needs a name".into());
            }
            Self::CreateOrganization { name, plan } => {
                let organization = store.create_organization_on(&name, plan.as_deref()).await?;
                tracing::info!(organization_id = %organization.id, "created an organization");
                json!(organization)
            }
            Self::ListOrganizations {} => json!({"organizations": store.organizations().await?}),
            Self::DeleteOrganization { id } => {
                store.delete_organization(id).await?;
                tracing::info!(organization_id = %id, "deleted an organization");
                json!({"deleted": id})
            }
            Self::NewKey { id } => {
                json!({"id": id, "adminKey": store.create_admin_key(id).await?.key})
            }
            Self::SetPlan { plan } => {
                store.set_plan(&plan).await?;
                json!(plan)
            }
            Self::ListPlans {} => json!({"plans": store.plans().await?}),
            Self::DeletePlan { name } => {
                store.delete_plan(&name).await?;
                json!({"deleted": name})
            }
            Self::AssignPlan { id, plan } => {
                store.assign_plan(id, plan.as_deref()).await?;
                json!({"id": id, "plan": plan})
            }
            Self::TopUp { id, writes, note } => {
                json!(store.top_up(id, writes, note.as_deref()).await?)
            }
            Self::ReindexAll {} => json!({"indexes": store.rebuild_all().await?}),
            Self::ListOrphans {} => json!({"orphans": orphans::list(store, typesense).await?}),
            Self::RemoveOrphans { names } => {
                json!({"removed": orphans::remove(store, typesense, &names).await?})
            }
            Self::Backlog {} => {
                let backlog = store.backlog().await?;
                json!({
                    "backlog": backlog.writes,
                    "lagSeconds": backlog.oldest_seconds,
                    "embeddingWaitSeconds": backlog.embedding_wait_seconds,
                    "heldAudits": backlog.held_audits,
                })
            }
        })
    }
}
