//! Runs and writes take turns at an index, and neither undoes what the other has learnt of a fault.

use reqwest::Method;
use serde_json::json;

use super::{shop, start};
use crate::harness::{Fault, World, products};

/// Any import that holds this document is refused as a whole.
fn poison(world: &World, id: &'static str) {
    world.proxy.script(move |call| match call.is_import() && call.ids().contains(&id.to_owned()) {
        true => Fault::Status(400),
        false => Fault::None,
    });
}

async fn empty_the_collection(world: &World) {
    let live = world.collection("live").await;
    let all = format!("/collections/{live}/documents?filter_by=_ps_slot:%3E%3D0");
    world.typesense(Method::DELETE, &all, "").await.expect(200);
}

#[tokio::test]
async fn halving_finds_its_culprit_while_a_run_waits() {
    let world = shop(16, "100").await;
    empty_the_collection(&world).await;
    poison(&world, "p000");
    let audit = start(&world, "audit", json!({})).await;
    for _ in 0..60 {
        // As if each import were slow, so that the audit is always due.
        world.advance(2).await;
        world.worker.turn().await.unwrap();
    }
    let counts = json!({"total": 16, "pending": 0, "complete": 15, "failed": 1});
    assert_eq!(world.api.job(&audit).await["counts"], counts);
}

#[tokio::test]
async fn halving_finds_its_culprit_in_a_reindex_under_steady_writes() {
    let world = shop(16, "100").await;
    poison(&world, "p000");
    let reindex = start(&world, "reindex", json!({})).await;
    for round in 10..50 {
        world.api.upsert("shop", products(3 * round..3 * round + 3)).await;
        world.worker.turn().await.unwrap();
        world.worker.turn().await.unwrap();
    }
    assert_eq!(world.api.job(&reindex).await["error"]["code"], "documents_do_not_fit");
}

#[tokio::test]
async fn a_run_that_waits_hides_no_outage() {
    let world = shop(3, "100").await;
    let sync = world.api.post("/v1/indexes/shop/syncs", "").await.expect(201);
    let commit = format!("/v1/syncs/{}/commit", sync["syncId"].as_str().unwrap());
    world.proxy.script(|_| Fault::Status(503));
    let job = world.api.post(&commit, json!({"force": true})).await.expect(202);
    for _ in 0..12 {
        world.advance(11).await;
        world.worker.turn().await.unwrap();
    }
    assert_eq!(world.api.job(&job).await["progress"]["stage"], "wait");
    assert_eq!(world.count("leases WHERE outages > 3").await, 1, "the backoff grows");
    for _ in 0..2 {
        world.advance(11).await;
        world.worker.turn().await.unwrap();
        assert!(world.api.get("/v1/indexes/shop").await.json["lastError"].is_string());
    }
}

#[tokio::test]
async fn two_runs_at_once_still_leave_the_writes_their_turn() {
    let world = shop(20, "1").await;
    start(&world, "reindex", json!({})).await;
    start(&world, "audit", json!({})).await;
    for price in 100..104 {
        let write = world.api.patch("shop", json!([{"id": "p000", "price": price}])).await;
        for _ in 0..3 {
            world.worker.turn().await.unwrap();
        }
        assert_eq!(world.api.job(&write).await["status"], "complete");
    }
    assert_eq!(world.count("runs WHERE ended_at IS NULL").await, 2);
}

#[tokio::test]
async fn every_run_ends_under_a_steady_stream_of_rising_ids() {
    let world = shop(5, "4").await;
    let mut written = 5;
    let mut write_until_no_run_is_left = async || {
        assert_eq!(world.count("runs WHERE ended_at IS NULL").await, 1);
        while world.count("runs WHERE ended_at IS NULL").await > 0 {
            assert!(written < 200, "a run never ends");
            world.api.upsert("shop", products(written..written + 1)).await;
            written += 1;
            world.advance(2).await;
            world.worker.turn().await.unwrap();
            world.worker.turn().await.unwrap();
        }
        assert_eq!(world.count("runs WHERE error IS NOT NULL").await, 0);
    };
    start(&world, "reindex", json!({})).await;
    write_until_no_run_is_left().await;
    start(&world, "audit", json!({})).await;
    write_until_no_run_is_left().await;
    let maker = json!({"fields": [{"name": "maker", "type": "string", "optional": true}]});
    world.api.send(Method::PATCH, "/v1/indexes/shop", maker).await.expect(200);
    write_until_no_run_is_left().await;
    let sync = world.api.post("/v1/indexes/shop/syncs", "").await.expect(201);
    let commit = format!("/v1/syncs/{}/commit", sync["syncId"].as_str().unwrap());
    world.api.post(&commit, json!({"force": true})).await.expect(202);
    write_until_no_run_is_left().await;
}
