//! `documents:batchUpdate?createMissing=true` patches what exists and creates the rest.

use serde_json::{Value, json};

use super::{shop, titled};
use crate::harness::World;

const ROUTE: &str = "/v1/indexes/shop/documents:batchUpdate";

/// The result of each receipt, or the code of its first error.
async fn patch(world: &World, query: &str, documents: Value) -> Vec<String> {
    let job = world.api.post(&format!("{ROUTE}?{query}"), json!({"documents": documents})).await;
    let outcome = |receipt: &Value| {
        receipt["result"].as_str().or(receipt["errors"][0]["code"].as_str()).unwrap().to_owned()
    };
    job.expect(202)["receipts"].as_array().unwrap().iter().map(outcome).collect()
}

#[tokio::test]
async fn a_patch_creates_its_document_only_on_request() {
    let world = shop(&[]).await;
    world.api.upsert("shop", titled("held", "Held")).await;
    world.api.remove("shop", json!([{"id": "deleted", "_version": 5}])).await;
    let patches = json!([
        {"id": "held", "price": 1},
        {"id": "new", "title": "New", "colour": null},
        {"id": "new", "price": 2},
        {"id": "untitled", "price": 3},
        {"id": "deleted", "title": "Older", "_version": 4},
    ]);
    let outcomes = patch(&world, "createMissing=true", patches).await;
    assert_eq!(outcomes, ["updated", "created", "updated", "missing_field", "stale"]);
    let outcomes = patch(&world, "createMissing=false", titled("other", "Other")).await;
    assert_eq!(outcomes, ["document_not_found"]);
    world.api.post(&format!("{ROUTE}?createMissing=1"), json!({"documents": []})).await.expect(400);

    world.drain().await;
    let expected = json!([
        {"id": "held", "title": "Held", "price": 1},
        {"id": "new", "title": "New", "price": 2},
    ]);
    assert_eq!(world.api.searchable("shop").await, expected);
    assert_eq!(world.api.get("/v1/indexes/shop").await.expect(200)["documents"], 2);
}

#[tokio::test]
async fn racing_patches_create_a_document_once_and_keep_each_others_fields() {
    let world = shop(&[]).await;
    let write = |n: u8| {
        patch(&world, "createMissing=true", json!([{"id": "a", "title": "A", format!("f{n}"): n}]))
    };
    let (a, b, c, d) = tokio::join!(write(1), write(2), write(3), write(4));
    let mut outcomes = [a, b, c, d].concat();
    outcomes.sort();
    assert_eq!(outcomes, ["created", "updated", "updated", "updated"]);
    world.drain().await;
    let expected = json!([{"id": "a", "title": "A", "f1": 1, "f2": 2, "f3": 3, "f4": 4}]);
    assert_eq!(world.api.searchable("shop").await, expected);
}

#[tokio::test]
async fn a_replay_creates_the_document_too() {
    let world = shop(&[]).await;
    let patches = json!([{"id": "a", "title": "A", "price": 0.5}, {"id": "a", "colour": "red"}]);
    let outcomes = patch(&world, "createMissing=true", patches).await;
    assert_eq!(outcomes, ["invalid_type", "missing_field"]);

    let fields = json!([{"name": "title", "type": "string"}, {"name": "price", "type": "float"}]);
    world.api.post("/v1/indexes/shop/reindex", json!({"fields": fields})).await.expect(202);
    world.drain().await;
    world.api.post("/v1/indexes/shop/failures:replay", "").await.expect(202);
    world.drain().await;
    let expected = json!([{"id": "a", "title": "A", "price": 0.5, "colour": "red"}]);
    assert_eq!(world.api.searchable("shop").await, expected);
}
