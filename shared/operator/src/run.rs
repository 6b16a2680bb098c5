//! Carries out a task.

use penstock_clusters::Clients;
use penstock_store::Store;
use penstock_wire::{MoveId, OrganizationId};

use crate::{
    error::Error,
    task::{Answer, Task},
};

/// How many organizations a ranking lists by default, and how many a backlog names.
const RANKED: u16 = 20;
const NAMED_IN_BACKLOG: usize = 10;

/// The connections that tasks run on.
#[derive(Clone, Copy)]
pub struct Operator<'a> {
    pub store: &'a Store,
    pub clients: &'a Clients,
}

impl Operator<'_> {
    pub async fn run(self, task: Task) -> Result<Answer, Error> {
        let store = self.store;
        Ok(match task {
            Task::Migrate {} => {
                let applied = store.migrate_own().await?;
                tracing::info!(applied = applied.join(" "), "migrated");
                Answer::Migrated { applied }
            }
            Task::CreateOrganization { name, .. } if name.is_empty() => {
                return Err(Error::Invalid("an organization needs a name"));
            }
            Task::CreateOrganization { name, plan, cluster } => {
                let organization = store
                    .tenancy
                    .create_organization(&name, plan.as_deref(), cluster.as_ref())
                    .await?;
                tracing::info!(organization_id = %organization.id, "created an organization");
                Answer::OrganizationCreated(organization)
            }
            Task::ListOrganizations {} => {
                Answer::Organizations { organizations: store.tenancy.organizations().await? }
            }
            Task::RankOrganizations { by, limit } => Answer::Ranking {
                organizations: store.tenancy.rank(by, limit.unwrap_or(RANKED).into()).await?,
            },
            Task::DeleteOrganization { id } => {
                store.tenancy.delete_organization(id).await?;
                tracing::info!(organization_id = %id, "deleted an organization");
                Answer::OrganizationDeleted { deleted: id }
            }
            Task::NewKey { id } => {
                let admin_key = store.tenancy.create_admin_key(id).await?.key.unwrap_or_default();
                Answer::KeyCreated { id, admin_key }
            }
            Task::PauseOrganization { id } => self.pause_organization(id, true).await?,
            Task::ResumeOrganization { id } => self.pause_organization(id, false).await?,
            Task::MoveOrganization { id, to } => {
                self.moves(vec![store.clusters.start_move(id, &to).await?]).await?
            }
            Task::CancelMove { id } => {
                self.moves(vec![store.clusters.cancel_move(id).await?]).await?
            }
            Task::ListMoves {} => Answer::Moves { moves: store.clusters.moves(None).await? },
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
            Task::AddCluster(options) => Answer::Cluster(self.add_cluster(options).await?),
            Task::ChangeCluster(options) => Answer::Cluster(self.change_cluster(options).await?),
            Task::ListClusters {} => {
                Answer::Clusters { clusters: store.clusters.statuses().await? }
            }
            Task::PauseCluster { name } => Answer::Cluster(self.pause_cluster(&name, true).await?),
            Task::ResumeCluster { name } => {
                Answer::Cluster(self.pause_cluster(&name, false).await?)
            }
            Task::DrainCluster { name, to } => {
                self.moves(store.clusters.start_drain(self.cluster_id(&name).await?, &to).await?)
                    .await?
            }
            Task::CancelDrain { name } => {
                self.moves(store.clusters.cancel_drain(self.cluster_id(&name).await?).await?)
                    .await?
            }
            Task::ResetCluster { name } => Answer::Cluster(self.reset_cluster(&name).await?),
            Task::RemoveCluster { name, force } => {
                store.clusters.remove(self.cluster_id(&name).await?, force).await?;
                tracing::info!(cluster = %name, force, "removed a cluster");
                Answer::ClusterRemoved { removed: name }
            }
            Task::Backlog {} => Answer::Backlog {
                totals: store.queue.backlog().await?,
                organizations: store.tenancy.furthest_behind(NAMED_IN_BACKLOG).await?,
            },
            Task::ReindexAll {} => {
                Answer::ReindexStarted { indexes: store.maintenance.rebuild_all().await? }
            }
            Task::ListOrphans {} => Answer::Orphans { orphans: self.list_orphans().await? },
            Task::RemoveOrphans { names } => {
                Answer::OrphansRemoved { removed: self.remove_orphans(&names).await? }
            }
        })
    }

    async fn pause_organization(self, id: OrganizationId, paused: bool) -> Result<Answer, Error> {
        self.store.queue.set_organization_paused(id, paused).await?;
        tracing::info!(organization_id = %id, paused, "paused or resumed an organization");
        Ok(Answer::OrganizationPaused { id, paused })
    }

    async fn moves(self, ids: Vec<MoveId>) -> Result<Answer, Error> {
        Ok(Answer::Moves { moves: self.store.clusters.moves(Some(ids)).await? })
    }
}
