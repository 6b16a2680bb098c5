//! The tasks and their answers. Their JSON is the interface that docs/operations.md lists.

use penstock_runtime::metrics::Backlog;
use penstock_store::tenancy::{NewOrganization, Organization, Plan};
use penstock_wire::{CollectionId, LedgerEntry, OrganizationId};
use serde::{Deserialize, Serialize};

use crate::orphans::Orphan;

/// One thing that an operator asks for, such as `{"task": "deletePlan", "name": "small"}`.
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

/// The result of a task. It may hold a key, so it has no `Debug` and must not be logged.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Answer {
    Migrated { applied: Vec<&'static str> },
    OrganizationCreated(NewOrganization),
    Organizations { organizations: Vec<Organization> },
    OrganizationDeleted { deleted: OrganizationId },
    KeyCreated { id: OrganizationId, admin_key: String },
    PlanSet(Plan),
    Plans { plans: Vec<Plan> },
    PlanDeleted { deleted: String },
    PlanAssigned { id: OrganizationId, plan: Option<String> },
    ToppedUp(LedgerEntry),
    Backlog(Backlog),
    ReindexStarted { indexes: usize },
    Orphans { orphans: Vec<Orphan> },
    OrphansRemoved { removed: Vec<Orphan> },
}
