//! Carries out a task.

use penstock_runtime::{secret::Secret, settings::DatabaseSettings};
use penstock_store::Store;
use penstock_typesense::Typesense;

use crate::{
    error::Error,
    orphans,
    task::{Answer, Task},
};

/// The connections that tasks run on.
pub struct Operator<'a> {
    pub store: &'a Store,
    /// Typesense, which only the tasks on orphans need.
    pub typesense: Option<&'a Typesense>,
    /// The database again, since `store` refuses to connect to one that needs migrating.
    pub database_url: Secret,
    pub database_settings: &'a DatabaseSettings,
}

impl Operator<'_> {
    pub async fn run(self, task: Task) -> Result<Answer, Error> {
        let Self { store, typesense, database_url, database_settings } = self;
        let typesense = typesense.ok_or(Error::Invalid("this task needs Typesense"));
        Ok(match task {
            Task::Migrate {} => {
                let applied = Store::migrate(database_url, database_settings).await?;
                tracing::info!(applied = applied.join(" "), "migrated");
                Answer::Migrated { applied }
            }
            Task::CreateOrganization { name, .. } if name.is_empty() => {
                return Err(Error::Invalid("an organization needs a name"));
            }
            Task::CreateOrganization { name, plan } => {
                let organization =
                    store.tenancy.create_organization(&name, plan.as_deref()).await?;
                tracing::info!(organization_id = %organization.id, "created an organization");
                Answer::OrganizationCreated(organization)
            }
            Task::ListOrganizations {} => {
                Answer::Organizations { organizations: store.tenancy.organizations().await? }
            }
            Task::DeleteOrganization { id } => {
                store.tenancy.delete_organization(id).await?;
                tracing::info!(organization_id = %id, "deleted an organization");
                Answer::OrganizationDeleted { deleted: id }
            }
            Task::NewKey { id } => {
                let admin_key = store.tenancy.create_admin_key(id).await?.key.unwrap_or_default();
                Answer::KeyCreated { id, admin_key }
            }
            Task::SetPlan { plan } => {
                store.tenancy.set_plan(&plan).await?;
                Answer::PlanSet(plan)
            }
            Task::ListPlans {} => Answer::Plans { plans: store.tenancy.plans().await? },
            Task::DeletePlan { name } => {
                store.tenancy.delete_plan(&name).await?;
                Answer::PlanDeleted { deleted: name }
            }
            Task::AssignPlan { id, plan } => {
                store.tenancy.assign_plan(id, plan.as_deref()).await?;
                Answer::PlanAssigned { id, plan }
            }
            Task::TopUp { id, writes, note } => {
                Answer::ToppedUp(store.tenancy.top_up(id, writes, note.as_deref()).await?)
            }
            Task::Backlog {} => Answer::Backlog(store.queue.backlog().await?),
            Task::ReindexAll {} => {
                Answer::ReindexStarted { indexes: store.maintenance.rebuild_all().await? }
            }
            Task::ListOrphans {} => {
                Answer::Orphans { orphans: orphans::list(store, typesense?).await? }
            }
            Task::RemoveOrphans { names } => Answer::OrphansRemoved {
                removed: orphans::remove(store, typesense?, &names).await?,
            },
        })
    }
}
