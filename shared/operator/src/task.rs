//! The tasks and their answers. Their JSON is the interface that docs/operator.md lists.

use penstock_runtime::metrics::Backlog;
use penstock_store::{
    clusters::{ClusterStatus, Move},
    tenancy::{NewOrganization, Organization, OrganizationLoad, Plan, RankBy},
};
use penstock_wire::{CollectionId, LedgerEntry, OrganizationId, Slug};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::orphans::Orphan;

/// One thing that an operator asks for, such as `{"task": "deletePlan", "name": "small"}`.
#[derive(Deserialize, JsonSchema)]
#[serde(tag = "task", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[serde(deny_unknown_fields)]
pub enum Task {
    // The braces make serde refuse unknown fields here too.
    Migrate {},
    CreateOrganization {
        name: String,
        /// With none, no quota applies.
        plan: Option<String>,
        /// With none, it goes to the open cluster that has the most room.
        cluster: Option<Slug>,
    },
    ListOrganizations {},
    RankOrganizations {
        #[serde(default)]
        by: RankBy,
        /// How many to list: 20 unless given.
        limit: Option<u16>,
    },
    DeleteOrganization {
        id: OrganizationId,
    },
    NewKey {
        id: OrganizationId,
    },
    PauseOrganization {
        id: OrganizationId,
    },
    ResumeOrganization {
        id: OrganizationId,
    },
    MoveOrganization {
        id: OrganizationId,
        to: Slug,
    },
    CancelMove {
        id: OrganizationId,
    },
    ListMoves {},
    SetPlan {
        plan: Plan,
    },
    ListPlans {},
    DeletePlan {
        name: String,
    },
    AssignPlan {
        id: OrganizationId,
        plan: Option<String>,
    },
    TopUp {
        id: OrganizationId,
        writes: i64,
        note: Option<String>,
    },
    AddCluster(ClusterOptions),
    ChangeCluster(ClusterOptions),
    ListClusters {},
    PauseCluster {
        name: Slug,
    },
    ResumeCluster {
        name: Slug,
    },
    DrainCluster {
        name: Slug,
        to: Slug,
    },
    CancelDrain {
        name: Slug,
    },
    ResetCluster {
        name: Slug,
    },
    RemoveCluster {
        name: Slug,
        /// Count the indexes that have yet to leave it as lost, so that they are rebuilt elsewhere.
        #[serde(default)]
        force: bool,
    },
    Backlog {},
    ReindexAll {},
    ListOrphans {},
    RemoveOrphans {
        names: Vec<CollectionId>,
    },
}

/// The settings of a cluster that is added or changed. A change keeps those that are left out.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(inline)]
pub struct ClusterOptions {
    pub name: Slug,
    /// Its nodes.
    pub urls: Option<Vec<String>>,
    /// The variable that holds its admin key in every process.
    pub key_env: Option<String>,
    /// Or the ARN of the secret that does.
    pub key_secret: Option<String>,
    /// Whether new organizations may be placed on it. A new cluster is open.
    pub open: Option<bool>,
    /// The memory that it may use, if that is not all of its machine's.
    pub capacity_bytes: Option<i64>,
}

impl Task {
    /// Whether it may give the worker something to do, which should then be woken.
    pub fn leaves_work(&self) -> bool {
        matches!(
            self,
            Self::DeleteOrganization { .. }
                | Self::ResumeOrganization { .. }
                | Self::MoveOrganization { .. }
                | Self::CancelMove { .. }
                | Self::ResumeCluster { .. }
                | Self::DrainCluster { .. }
                | Self::CancelDrain { .. }
                | Self::RemoveCluster { .. }
                | Self::ReindexAll {}
        )
    }
}

/// The result of a task. It may hold a key, so it has no `Debug` and must not be logged.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Answer {
    Migrated {
        applied: Vec<&'static str>,
    },
    OrganizationCreated(NewOrganization),
    Organizations {
        organizations: Vec<Organization>,
    },
    Ranking {
        organizations: Vec<OrganizationLoad>,
    },
    OrganizationDeleted {
        deleted: OrganizationId,
    },
    KeyCreated {
        id: OrganizationId,
        admin_key: String,
    },
    OrganizationPaused {
        id: OrganizationId,
        paused: bool,
    },
    Moves {
        moves: Vec<Move>,
    },
    PlanSet(Plan),
    Plans {
        plans: Vec<Plan>,
    },
    PlanDeleted {
        deleted: String,
    },
    PlanAssigned {
        id: OrganizationId,
        plan: Option<String>,
    },
    ToppedUp(LedgerEntry),
    Cluster(ClusterStatus),
    Clusters {
        clusters: Vec<ClusterStatus>,
    },
    ClusterRemoved {
        removed: Slug,
    },
    Backlog {
        #[serde(flatten)]
        totals: Backlog,
        /// Those that are furthest behind.
        organizations: Vec<OrganizationLoad>,
    },
    ReindexStarted {
        indexes: usize,
    },
    Orphans {
        orphans: Vec<Orphan>,
    },
    OrphansRemoved {
        removed: Vec<Orphan>,
    },
}
