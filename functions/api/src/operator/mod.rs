//! The operator's tasks over HTTP. Each route names a task, whose fields are the path's parameters and the
//! body's, so `penstock-operator` alone says what a task takes and does.

mod request;
mod schema;

use penstock_operator::{Error, Operator as Tasks, Task};
use penstock_store::tenancy::RankBy;

use self::request::TaskFields;
use crate::prelude::*;

/// Declares a route that runs the task with this name. With an example, it takes a body.
macro_rules! route {
    ($method:ident $path:literal, $task:literal, $summary:literal $(, $example:tt)?) => {{
        let handler = async |api: ApiState, fields: TaskFields| run(&api, fields.into_task($task)?).await;
        let mut route = Route::new(Method::$method, concat!("/v1/operator/", $path), Operator, handler);
        route.parameters = |context, operation| schema::add_path_parameters(context, operation, $task, $path);
        $(
            let kind = if Method::$method == Method::DELETE { Optional } else { Required };
            route = route.body_with(kind, |generator| schema::body(generator, $task, $path), || json!($example));
        )?
        route.operation($task, $summary)
    }};
}

#[rustfmt::skip]
pub(crate) fn routes() -> Vec<Route> {
    let mut set_plan = Route::new(Method::PUT, "/v1/operator/plans/{name}", Operator, set_plan)
        .operation("setPlan", "Create a plan, or replace all its limits")
        .body_with(Required, schema::plan, || json!({"documents": 100_000, "sleepAfter": 86_400}));
    set_plan.parameters = |context, operation| schema::add_path_parameters(context, operation, "deletePlan", "{name}");
    vec![
        route!(POST "organizations", "createOrganization", "Create an organization, with its admin key", {"name": "Acme"}),
        route!(GET "organizations", "listOrganizations", "List organizations"),
        Route::new(Method::GET, "/v1/operator/ranking", Operator, rank)
            .operation("rankOrganizations", "List the organizations with the most backlog, lag, failures or usage"),
        route!(DELETE "organizations/{id}", "deleteOrganization", "Delete an organization and all its data"),
        route!(POST "organizations/{id}/keys", "newKey", "Give an organization another admin key"),
        route!(PUT "organizations/{id}/plan", "assignPlan", "Put an organization on a plan, or on none", {"plan": "small"}),
        route!(POST "organizations/{id}/top-ups", "topUp", "Add writes to an organization's wallet", {"writes": 5_000}),
        route!(POST "organizations/{id}/pause", "pauseOrganization", "Have an organization's writes wait"),
        route!(POST "organizations/{id}/resume", "resumeOrganization", "Let an organization's writes go on"),
        route!(POST "organizations/{id}/move", "moveOrganization", "Start to move an organization", {"to": "east"}),
        route!(DELETE "organizations/{id}/move", "cancelMove", "Cancel an organization's move"),
        route!(GET "moves", "listMoves", "List the moves under way, and those of the last day"),
        set_plan,
        route!(GET "plans", "listPlans", "List plans"),
        route!(DELETE "plans/{name}", "deletePlan", "Delete a plan that no organization is on"),
        route!(POST "clusters", "addCluster", "Add a cluster", {"name": "east", "urls": ["https://east.example"], "keyEnv": "EAST_KEY"}),
        route!(GET "clusters", "listClusters", "List clusters, with their health, version and memory"),
        route!(PATCH "clusters/{name}", "changeCluster", "Change a cluster's settings", {"open": false}),
        route!(POST "clusters/{name}/pause", "pauseCluster", "Have all writes to a cluster wait"),
        route!(POST "clusters/{name}/resume", "resumeCluster", "Let the writes to a cluster go on"),
        route!(POST "clusters/{name}/drain", "drainCluster", "Start to move all of a cluster's organizations", {"to": "east"}),
        route!(DELETE "clusters/{name}/drain", "cancelDrain", "Cancel a cluster's drain"),
        route!(POST "clusters/{name}/reset", "resetCluster", "Take whichever Typesense the worker reaches for this cluster"),
        route!(DELETE "clusters/{name}", "removeCluster", "Remove a cluster that has been drained", {"force": false}),
        route!(GET "backlog", "backlog", "Get the backlog, and whose it is"),
        route!(POST "reindex-all", "reindexAll", "Start a rebuild of every index that is awake"),
        route!(GET "orphans", "listOrphans", "List the collections that the database does not know"),
        route!(POST "orphans:remove", "removeOrphans", "Drop some orphans", {"names": []}),
        route!(POST "migrate", "migrate", "Bring the database up to date"),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct RankQuery {
    by: Option<RankBy>,
    /// How many to list: 20 unless given.
    limit: Option<u16>,
}

async fn rank(api: ApiState, Query(RankQuery { by, limit }): Query<RankQuery>) -> Result<Answered> {
    run(&api, Task::RankOrganizations { by: by.unwrap_or_default(), limit }).await
}

async fn set_plan(api: ApiState, fields: TaskFields) -> Result<Answered> {
    run(&api, Task::SetPlan { plan: fields.parse()? }).await
}

/// A task's answer, which is the same JSON that its command prints with `--json`.
type Answered = JsonResponse<serde_json::Map<String, Value>>;

async fn run(api: &Api, task: Task) -> Result<Answered> {
    let store = &api.store.within(api.limits.request_connections.share_of(None));
    let leaves_work = task.leaves_work();
    let answer =
        Tasks { store, clients: &api.clients }.run(task).await.map_err(|error| match error {
            Error::Store(error) => error.into(),
            Error::Invalid(_) | Error::NotAnOrphan(_) => Problem::invalid(error),
            Error::Cluster { .. } => Problem::new(penstock_wire::Refusal::Conflict, error),
        })?;
    if leaves_work {
        api.wake.wake().await;
    }
    JsonResponse::within_size_limit(
        json!(answer).to_string(),
        "use the command, which has no such limit",
    )
}
