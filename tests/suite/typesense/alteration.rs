//! Altering a collection, which may take a rebuild that its client knows nothing of.

use reqwest::Method;
use serde_json::{Value, json};

use super::{SHOP, found, load, message, new_key, search, world_with_shop};
use crate::harness::{Caller, Reply, World, products};

async fn alter(client: &Caller, fields: Value) -> Reply {
    client.send(Method::PATCH, SHOP, json!({"fields": fields})).await
}

#[tokio::test]
async fn the_next_write_follows_the_new_schema_and_searches_never_fail() {
    let (world, client) = world_with_shop().await;
    load(&client, "shop", products(0..5)).await;
    world.drain().await;
    let changes = json!([
        {"name": "title", "drop": true},
        {"name": "price", "drop": true},
        {"name": "price", "type": "float", "facet": true},
    ]);
    alter(&client, changes).await.expect(200);
    load(&client, "shop", json!([{"id": "new", "price": 2.5}])).await;
    // A second alteration, while the rebuild for the first is under way.
    while world.count("collections WHERE state = 'building' AND health = 'ready'").await == 0 {
        assert!(world.worker.turn().await.unwrap());
    }
    let infix = json!({"name": "colour", "type": "string", "optional": true, "infix": true});
    alter(&client, json!([{"name": "colour", "drop": true}, infix])).await.expect(200);
    load(&client, "shop", json!([{"id": "red", "price": 1, "colour": "darkred"}])).await;

    let visitor = new_key(&client, &["documents:search"], &["*"]).await;
    while world.worker.turn().await.unwrap() {
        assert!(found(&visitor, "shop", "").await.len() >= 5);
    }
    world.pass(3, 1).await;
    assert_eq!(found(&visitor, "shop", "filter_by=price:[2.1..2.9]&facet_by=price").await, ["new"]);
    assert_eq!(found(&visitor, "shop", "q=kre&query_by=colour&infix=always").await, ["red"]);
    assert_eq!(search(&visitor, "shop", "q=lamp&query_by=title").await.status, 400);
    let index = world.api.get("/v1/indexes/shop").await.expect(200);
    assert_eq!([&index["documents"], &index["backlog"], &index["failures"]], [7, 0, 0]);
}

#[tokio::test]
async fn a_new_field_finds_the_values_that_were_stored_before_it() {
    let (world, client) = world_with_shop().await;
    load(&client, "shop", json!([{"id": "a", "title": "Lamp", "size": "4.5"}, {"id": "b", "title": "Lamp", "size": "45"}])).await;
    world.drain().await;
    alter(&client, json!([{"name": "size", "type": "string"}])).await.expect(200);
    client.send(Method::PATCH, SHOP, json!({"metadata": {"owner": "me"}})).await.expect(200);
    world.pass(3, 1).await;
    assert_eq!(found(&client, "shop", "filter_by=size:=4.5").await, ["a"]);
    assert_eq!(client.get(SHOP).await.expect(200)["metadata"], json!({"owner": "me"}));
    assert_eq!(world.api.get("/v1/indexes/shop").await.expect(200)["version"], 1);
}

#[tokio::test]
async fn an_alteration_that_cannot_hold_changes_nothing() {
    let (world, client) = world_with_shop().await;
    load(&client, "shop", products(0..3_000)).await;
    load(&client, "shop", json!([{"id": "z", "title": "Lamp", "size": "large"}])).await;
    let before = client.get(SHOP).await.expect(200);
    for (fields, cause) in [
        (json!([{"name": "size", "type": "int32", "optional": true}]), "\"z\""),
        (json!([{"name": "weight", "type": "int32"}]), "required"),
        (json!([{"name": "price", "type": "float"}]), "already part"),
        (json!([{"name": "colour", "drop": true}, {"name": "weight", "drop": true}]), "not part"),
        (json!([{"name": "spec", "type": "object", "optional": true}]), "enable_nested_fields"),
        (json!([{"name": "maker", "type": "string", "reference": "makers.id"}]), "joins"),
    ] {
        let reply = alter(&client, fields).await;
        assert!(message(&reply, 400).contains(cause), "{}", reply.text);
    }
    for body in [json!({}), json!({"token_separators": ["-"]})] {
        message(&client.send(Method::PATCH, SHOP, body).await, 400);
    }
    let other_schema = json!({"fields": [{"name": "title", "type": "string"}]});
    world.api.post("/v1/indexes/shop/reindex", other_schema).await.expect(202);
    message(&alter(&client, json!([{"name": "colour", "drop": true}])).await, 422);
    assert_eq!(client.get(SHOP).await.expect(200), before);
}

#[tokio::test]
async fn a_type_that_was_detected_wrongly_is_mended_by_dropping_and_adding_it() {
    let world = World::new().await;
    let client = world.api.as_typesense_client();
    let schema = json!({"name": "shop", "fields": [{"name": ".*", "type": "auto"}]});
    client.post("/collections", schema).await.expect(201);
    load(&client, "shop", json!([{"id": "1", "zip": 10115, "size": "5"}, {"id": "2"}])).await;
    world.drain().await;
    let [drop_zip, drop_size] = ["zip", "size"].map(|name| json!({"name": name, "drop": true}));
    assert!(message(&alter(&client, json!([drop_zip])).await, 400).contains("found again"));

    let zip = json!({"name": "zip", "type": "string", "optional": true});
    let size = json!({"name": "size", "type": "int32", "optional": true});
    alter(&client, json!([drop_zip, zip, drop_size, size])).await.expect(200);
    load(&client, "shop", json!([{"id": "3", "zip": "SW1A", "size": 3}])).await;
    world.drain().await;
    let stored = client.get(&format!("{SHOP}/documents/1")).await.expect(200);
    assert_eq!(stored, json!({"id": "1", "zip": "10115", "size": 5}));
    assert_eq!(found(&client, "shop", "filter_by=zip:=[10115,SW1A]").await, ["1", "3"]);
    assert_eq!(found(&client, "shop", "filter_by=size:[4..9]").await, ["1"]);
    let index = world.api.get("/v1/indexes/shop").await.expect(200);
    assert_eq!((&index["warnings"], &index["failures"]), (&json!([]), &json!(0)));

    let number = json!({"name": "zip", "type": "int32", "optional": true});
    assert!(message(&alter(&client, json!([drop_zip, number])).await, 400).contains(r#""3""#));
}
