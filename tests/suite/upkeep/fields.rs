//! Adding an optional field needs no rebuild.

use reqwest::Method;
use serde_json::{Value, json};

use super::{finish, found, shop, start, turn_until};
use crate::harness::{Reply, World};

async fn add(world: &World, field: Value) -> Reply {
    world.api.send(Method::PATCH, "/v1/indexes/shop", json!({"fields": [field]})).await
}

fn optional(name: &str, kind: &str) -> Value {
    json!({"name": name, "type": kind, "optional": true})
}

#[tokio::test]
async fn old_and_new_values_of_an_added_field_are_found() {
    let world = shop(3, "100").await;
    let api = &world.api;
    let stored = json!([
        {"id": "a", "title": "A", "brand": "acme"}, {"id": "n", "title": "N", "brand": null},
    ]);
    api.upsert("shop", stored).await;
    world.drain().await;
    let live = world.collection("live").await;

    add(&world, optional("brand", "string")).await.expect(200);
    add(&world, optional("brand", "string")).await.expect(200);
    assert_eq!(api.found("shop", json!({"q": "lamp"})).await.len(), 3, "searches go on meanwhile");
    let job = api.upsert("shop", json!([{"id": "b", "title": "B", "brand": "acme"}])).await;
    let misfit = api.upsert("shop", json!([{"id": "c", "title": "C", "brand": 5}])).await;
    finish(&world, &job).await;

    assert_eq!(misfit["receipts"][0]["errors"][0]["field"], "brand");
    assert_eq!(api.found("shop", json!({"q": "acme"})).await.len(), 2);
    let token = api.post("/v1/tokens", json!({"index": "shop", "filter_by": "brand:=acme"})).await;
    let shopper = api.with_key(token.expect(201)["token"].as_str().unwrap());
    assert_eq!(shopper.found("shop", json!({})).await.len(), 2);
    assert_eq!(world.collection("live").await, live);
}

#[tokio::test]
async fn any_other_change_is_refused_with_its_reason() {
    let world = shop(1, "100").await;
    world.api.upsert("shop", json!([{"id": "a", "title": "A", "size": "XL"}])).await;
    for (field, reason) in [
        (optional("price", "float"), "another type"),
        (json!({"name": "weight", "type": "float"}), "not optional"),
        (optional("size", "int32"), r#"size of the stored document "a""#),
    ] {
        let reply = add(&world, field).await;
        assert!(reply.refused(409, "needs_reindex").contains(reason), "{}", reply.text);
    }
}

#[tokio::test]
async fn a_field_that_typesense_cannot_add_in_place_arrives_by_a_rebuild() {
    let world = shop(2, "100").await;
    add(&world, optional("maker", "object")).await.expect(200);
    world.api.upsert("shop", json!([{"id": "a", "title": "A", "maker": {"name": "acme"}}])).await;
    while world.worker.turn().await.unwrap() {
        assert!(found(&world).await >= 2);
    }
    assert_eq!(world.api.found("shop", json!({"filter_by": "maker.name:=acme"})).await.len(), 1);
}

#[tokio::test]
async fn a_field_added_during_a_reindex_outlives_the_switch() {
    let world = shop(2, "100").await;
    let job = start(&world, "reindex", json!({})).await;
    turn_until(&world, &job, "compare").await;
    add(&world, optional("stock", "int32")).await.expect(200);
    world.api.patch("shop", json!([{"id": "p000", "stock": 4}])).await;
    finish(&world, &job).await;
    assert_eq!(world.api.found("shop", json!({"filter_by": "stock:>3"})).await.len(), 1);
}
