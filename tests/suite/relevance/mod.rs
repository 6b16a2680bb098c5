//! Search through Penstock is as good as on Typesense itself, and stays so through any rebuild.

mod catalogue;
mod commands;
mod differential;
mod hidden_fields;
mod instantsearch;
mod options;
mod pins;
mod rule_sets;
mod rules;
mod settings;
mod syntax;
mod types;
mod types_in_any_order;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Caller, World};

const SHOP: &str = "/v1/indexes/shop";
const SEARCH: &str = "/v1/indexes/shop/search";

/// An index `shop` with this schema and these documents, all searchable.
async fn shop(schema: Value, documents: Value) -> World {
    let world = World::new().await;
    create(&world, schema).await;
    store(&world, documents).await;
    world
}

/// Creates `shop` from a list of fields, or from an object with one and with options.
async fn create(world: &World, schema: Value) -> Value {
    let mut body = if schema.is_array() { json!({"fields": schema}) } else { schema };
    body["slug"] = "shop".into();
    world.api.post("/v1/indexes", body).await.expect(201)
}

async fn store(world: &World, documents: Value) {
    let job = world.api.upsert("shop", documents).await;
    let job = finish(world, &job).await;
    assert_eq!(job["status"], "complete", "{:?}", world.api.receipts(&job).await);
}

/// Runs a job to its end, and returns it.
async fn finish(world: &World, job: &Value) -> Value {
    crate::upkeep::finish(world, job).await
}

async fn reindex(world: &World, options: Value) -> Value {
    finish(world, &world.api.post(&format!("{SHOP}/reindex"), options).await.expect(202)).await
}

/// Drops the live collection behind Penstock's back, and lets that be noticed and mended.
async fn lose_collection(world: &World) {
    let path = format!("/collections/{}", world.collection("live").await);
    world.typesense(Method::DELETE, &path, "").await.expect(200);
    assert_eq!(audit(world).await["progress"]["rebuilt"], true);
}

async fn audit(world: &World) -> Value {
    let job = finish(world, &world.api.post(&format!("{SHOP}/audit"), "").await.expect(202)).await;
    assert_eq!(job["status"], "complete", "{job}");
    job
}

/// Puts a synonym or a curation, such as `synonyms/coat`, and returns its job once that has ended.
async fn put_rule(world: &World, path: &str, body: Value) -> Value {
    let job = world.api.send(Method::PUT, &format!("{SHOP}/{path}"), body).await.expect(202);
    finish(world, &job).await
}

async fn index(world: &World) -> Value {
    world.api.get(SHOP).await.expect(200)
}

/// The ids of a search's hits, in their order, with spaces between them.
async fn hits(caller: &Caller, search: Value) -> String {
    let answer = caller.search("shop", search).await;
    let groups = answer["grouped_hits"].as_array().cloned().unwrap_or(vec![answer]);
    let hits = groups.iter().flat_map(|group| group["hits"].as_array().unwrap());
    hits.map(|hit| hit["document"]["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// The ids that a search finds, sorted, with spaces between them.
async fn found(world: &World, search: Value) -> String {
    let found = world.api.found("shop", search).await;
    found.iter().map(|document| document["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

async fn matching(world: &World, filter: &str) -> String {
    found(world, json!({"filter_by": filter})).await
}

/// Why a search is refused.
async fn refusal(caller: &Caller, search: Value) -> String {
    let reply = caller.post(SEARCH, &search).await;
    assert_eq!(reply.status, 400, "{search}: {}", reply.text);
    reply.refused(400, "invalid_request").to_owned()
}

async fn token(caller: &Caller, mut options: Value) -> Caller {
    options["index"] = "shop".into();
    caller.with_key(caller.post("/v1/tokens", options).await.expect(201)["token"].as_str().unwrap())
}
