//! What free writes store is bounded by the plan, and deleting what exists is never blocked.

use serde_json::{Value, json};

use super::quota::{on_plan, write};
use crate::harness::{Reply, World, products};

fn unknown_ids(numbers: std::ops::Range<usize>) -> Vec<Value> {
    numbers.map(|n| json!({"id": format!("unknown-{n}"), "_version": 1})).collect()
}

async fn delete(world: &World, ids: Vec<Value>) -> Reply {
    world.api.post("/v1/indexes/shop/documents:batchDelete", json!({"ids": ids})).await
}

#[tokio::test]
async fn versioned_deletes_of_unknown_ids_stop_at_the_allowance() {
    let world = on_plan(&["--monthly-writes", "0"]).await;
    assert!(
        delete(&world, unknown_ids(0..5_000))
            .await
            .refused(402, "quota_exceeded")
            .contains("allowance")
    );
    let mut statuses = Vec::new();
    for round in 0..4 {
        statuses.push(delete(&world, unknown_ids(100 * round..100 * round + 100)).await.status);
    }
    assert_eq!((statuses, world.count("documents").await), (vec![202, 202, 402, 402], 200));

    world.advance(32 * 86_400).await;
    delete(&world, unknown_ids(200..300)).await.expect(202);
}

#[tokio::test]
async fn invalid_documents_lose_their_payloads_and_then_are_refused() {
    let world = on_plan(&["--monthly-writes", "0"]).await;
    let invalid = |n: usize, bytes| json!({"id": n, "title": 5, "text": "x".repeat(bytes)});
    let large = write(&world, "shop", (0..3).map(|n| invalid(n, 1_000_000)).collect()).await;
    assert_eq!(large.expect(202)["receipts"][0]["errors"][0]["code"], "invalid_type");
    write(&world, "shop", json!([invalid(3, 10)])).await.expect(202);
    let listed = world.api.get("/v1/indexes/shop/failures").await.expect(200);
    let replayable: Vec<_> =
        listed["failures"].as_array().unwrap().iter().map(|f| &f["replayable"]).collect();
    assert_eq!(replayable, [false, false, false, true]);

    let many = (10..1_010).map(|n| invalid(n, 10)).collect();
    write(&world, "shop", many).await.refused(402, "quota_exceeded");
    assert_eq!(world.count("dead_letters").await, 4);
}

#[tokio::test]
async fn what_exists_is_deleted_whatever_else_the_request_holds() {
    let world = on_plan(&["--monthly-writes", "2"]).await;
    write(&world, "shop", products(0..2)).await.expect(202);
    let mut ids = unknown_ids(0..1_000);
    ids.push(json!({"id": "p000", "_version": 1}));
    let job = delete(&world, ids).await.expect(202);
    assert_eq!([&job["results"]["deleted"], &job["counts"]["failed"]], [1, 1_000]);
    assert_eq!(job["receipts"][0]["errors"][0]["code"], "quota_exceeded");

    // The allowance is spent by now.
    delete(&world, vec![json!({"id": "p001", "_version": 1}), json!("absent")]).await.expect(202);
    world.drain().await;
    assert_eq!(
        (world.api.searchable("shop").await, world.count("documents").await),
        (json!([]), 2)
    );
}

#[tokio::test]
async fn it_grows_with_the_plan_and_a_replay_keeps_its_payloads() {
    let world = on_plan(&["--monthly-writes", "2000"]).await;
    delete(&world, unknown_ids(0..5_000)).await.expect(202);
    let invalid = json!([{"id": "a", "title": 5, "text": "x".repeat(500_000)}]);
    write(&world, "shop", invalid).await.expect(202);
    for _ in 0..3 {
        world.api.post("/v1/indexes/shop/failures:replay", "").await.expect(202);
    }
    let listed = world.api.get("/v1/indexes/shop/failures").await.expect(200);
    assert_eq!(listed["failures"][0]["replayable"], true);
}
