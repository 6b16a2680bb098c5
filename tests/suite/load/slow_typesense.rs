//! What the worker sends, and what it reports, when Typesense is behind or slow.

use std::time::Duration;

use serde_json::{Value, json};

use super::open_shop;
use crate::harness::{Fault, World, products};

#[tokio::test]
async fn many_writes_to_a_few_large_documents_send_each_once() {
    let world = World::with_shop().await;
    let large =
        |n: usize| json!({"id": n.to_string(), "title": "Lamp", "text": "x".repeat(900_000)});
    for n in 0..6 {
        world.api.upsert("shop", json!([large(n)])).await;
    }
    for round in 0..3 {
        let patch = |n: usize| json!({"id": (n % 6).to_string(), "price": 100 * round + n});
        world.api.patch("shop", Value::from_iter((0..12).map(patch))).await;
    }
    world.drain().await;
    // The fifth document passes a batch's 4 MiB.
    assert_eq!(world.proxy.take_imports(), [&["0", "1", "2", "3", "4"][..], &["5"]]);
    assert_eq!(world.pending_writes("true").await, 0);
    let found = world.api.found("shop", json!({"include_fields": "id,price"})).await;
    assert_eq!(found[5], json!({"id": "5", "price": 211}));
}

#[tokio::test]
async fn imports_that_time_out_while_empty_ones_are_answered_are_an_outage() {
    for fault in [Fault::Delay(Duration::from_millis(1_200)), Fault::Status(504)] {
        let world = World::with_worker_flags(&["--import-timeout", "1"]).await;
        open_shop(&world, &world.api).await;
        world.proxy.script(move |call| if call.is_import() { fault.clone() } else { Fault::None });
        let job = world.api.upsert("shop", products(5..6)).await;
        for _ in 0..12 {
            world.advance(61).await;
            world.worker.turn().await.unwrap();
        }
        assert_eq!(world.api.job(&job).await["status"], "pending");
        let index = world.api.get("/v1/indexes/shop").await.expect(200);
        assert!(index["lastError"].as_str().unwrap().contains("in time"), "{index}");

        world.proxy.heal();
        world.pass(600, 60).await;
        assert_eq!(world.api.job(&job).await["status"], "complete");
        assert_eq!(world.api.get("/v1/indexes/shop").await.json["lastError"], Value::Null);
    }
}

#[tokio::test]
async fn a_document_that_always_times_out_holds_up_no_other() {
    let world = World::with_shop().await;
    world.proxy.script(|call| match call.is_import() && call.ids().contains(&"p002".to_owned()) {
        true => Fault::Status(504),
        false => Fault::None,
    });
    let job = world.api.upsert("shop", products(0..8)).await;
    world.pass(1_200, 20).await;
    let counts = &world.api.job(&job).await["counts"];
    assert_eq!((&counts["complete"], &counts["pending"]), (&json!(7), &json!(1)));

    world.api.remove("shop", json!(["p002"])).await;
    world.pass(120, 60).await;
    assert_eq!(world.api.job(&job).await["status"], "complete");
}

#[tokio::test]
async fn a_reindex_outlasts_imports_that_time_out() {
    let world = World::new().await;
    open_shop(&world, &world.api).await;
    world.proxy.script(|call| if call.is_import() { Fault::Status(504) } else { Fault::None });
    let job = world.api.post("/v1/indexes/shop/reindex", "").await.expect(202);
    world.pass(1_800, 60).await;
    assert_eq!(world.api.job(&job).await["status"], "pending");
    world.proxy.heal();
    world.pass(1_800, 60).await;
    assert_eq!(world.api.job(&job).await["status"], "complete");
    assert_eq!(world.api.searchable("shop").await, products(0..3));
}
