//! A filter, a sort or a parameter means what it says, or is refused. None is passed over.

mod equality;
mod filters;
mod highlights;
mod inputs;
mod layouts;
mod parameters;

use serde_json::{Value, json};

use crate::harness::World;

const SEARCH: &str = "/v1/indexes/shop/search";

/// An index `shop` with these documents, all searchable. Its fields are given as `name:type`.
async fn shop(fields: &[&str], documents: Value) -> World {
    let world = World::new().await;
    let field = |field: &&str| {
        let (name, kind) = field.split_once(':').unwrap();
        json!({"name": name, "type": kind, "optional": true, "facet": kind.starts_with("string")})
    };
    world.api.create_index("shop", fields.iter().map(field).collect()).await;
    store(&world, documents).await;
    world
}

async fn store(world: &World, documents: Value) {
    let job = world.api.upsert("shop", documents).await;
    world.drain().await;
    assert_eq!(world.api.job(&job).await["status"], "complete");
}

/// The ids of an answer's hits, in its order, with spaces between them.
fn hit_ids(answer: &Value) -> String {
    let hits = answer["hits"].as_array().unwrap_or_else(|| panic!("{answer}")).iter();
    hits.map(|hit| hit["document"]["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// The ids that a filter finds, sorted, with spaces between them.
async fn matching(world: &World, filter: &str) -> String {
    let found = world.api.found("shop", json!({"filter_by": filter})).await;
    found.iter().map(|document| document["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// Why a search is refused.
async fn refusal(world: &World, search: Value) -> String {
    let reply = world.api.post(SEARCH, &search).await;
    assert_eq!(reply.status, 400, "{search}: {}", reply.text);
    reply.refused(400, "invalid_request").to_owned()
}
