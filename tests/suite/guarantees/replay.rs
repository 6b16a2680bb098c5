//! A replay never brings back an older value.

use serde_json::{Value, json};

use super::{shop, titled};
use crate::harness::{Call, Fault, World};

async fn open_failures(world: &World) -> Vec<Value> {
    let page = world.api.get("/v1/indexes/shop/failures").await.expect(200);
    page["failures"].as_array().unwrap().iter().map(|f| f["documentId"].clone()).collect()
}

#[tokio::test]
async fn only_failures_that_nothing_has_replaced_are_replayed() {
    let world = shop(&[]).await;
    let api = &world.api;
    let mut jobs = Vec::new();
    for id in ["kept", "rewritten", "deleted"] {
        world.proxy.once(Call::is_import, Fault::FailLine(id.into(), 400));
        jobs.push(api.upsert("shop", titled(id, "Failed")).await);
        world.drain().await;
    }
    assert_eq!(open_failures(&world).await, ["kept", "rewritten", "deleted"]);
    api.upsert("shop", titled("rewritten", "Newer")).await;
    api.remove("shop", json!(["deleted"])).await;
    assert_eq!(open_failures(&world).await, ["kept"]);

    let named = json!({"ids": [jobs[1]["receipts"][0]["id"], "deleted"]});
    let none = api.post("/v1/indexes/shop/failures:replay", named).await.expect(202);
    assert_eq!(none["counts"]["total"], 0);
    api.post("/v1/indexes/shop/failures:replay", "").await.expect(202);
    world.drain().await;
    let expected =
        json!([{"id": "kept", "title": "Failed"}, {"id": "rewritten", "title": "Newer"}]);
    assert_eq!(api.searchable("shop").await, expected);
    assert_eq!(open_failures(&world).await.len(), 0);
    assert_eq!(api.job(&jobs[0]).await["status"], "failed", "a receipt never changes its mind");
}

#[tokio::test]
async fn a_write_that_fails_again_stays_listed_once() {
    let world = shop(&[]).await;
    world.proxy.once(Call::is_import, Fault::FailLine("a".into(), 400));
    world.api.upsert("shop", titled("a", "A")).await;
    world.api.patch("shop", json!([{"id": "a", "price": 0.5}])).await;
    world.drain().await;
    for _ in 0..2 {
        world.api.post("/v1/indexes/shop/failures:replay", "").await.expect(202);
        world.drain().await;
        assert_eq!(open_failures(&world).await, ["a"]);
    }
    assert_eq!(world.api.searchable("shop").await, titled("a", "A"));
}

#[tokio::test]
async fn a_lower_version_that_arrives_later_does_not_replace_a_failure() {
    let world = shop(&[]).await;
    let api = &world.api;
    let at = |id, version, price: Value| json!({"id": id, "_version": version, "price": price, "title": "T"});
    let first = ["valid", "invalid", "equal", "together"].map(|id| at(id, 9, json!(9.5)));
    api.upsert("shop", json!([&first[..], &[at("together", 8, json!(8))]].concat())).await;
    let later = [at("valid", 8, json!(8)), at("invalid", 8, json!(8.5)), at("equal", 9, json!(1))];
    api.upsert("shop", json!(later)).await;
    assert_eq!(open_failures(&world).await, ["valid", "invalid", "together", "invalid"]);

    let fields = json!([{"name": "title", "type": "string"}, {"name": "price", "type": "float"}]);
    api.post("/v1/indexes/shop/reindex", json!({"fields": fields})).await.expect(202);
    world.drain().await;
    api.post("/v1/indexes/shop/failures:replay", "").await.expect(202);
    world.drain().await;
    let found = api.found("shop", json!({})).await;
    let prices: Vec<_> = found.iter().map(|document| document["price"].as_f64().unwrap()).collect();
    assert_eq!(prices, [1.0, 9.5, 9.5, 9.5]);
    assert_eq!(open_failures(&world).await.len(), 0);
}
