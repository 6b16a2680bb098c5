//! A bulk load goes as two streams, each with half of the ids. Here one of them has nothing to do.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::shop;
use crate::harness::{Fault, World};

/// Writes that go round two ids of the same half.
async fn lopsided_load(world: &World, writes: usize) -> Value {
    let ids = "SELECT n::text FROM generate_series(1, 99) n WHERE hashtext(n::text) & 1 = 0";
    let ids = world.sql.query(ids, &[]).await.unwrap();
    let write = |n: usize| json!({"id": ids[n % 2].get::<_, &str>(0), "title": "Lamp", "price": n});
    world.api.upsert("shop", (0..writes).map(write).collect::<Value>()).await
}

async fn stream(world: &World) {
    // No turn starts in the last two minutes, which is one lease.
    let drained = world.worker.drain(Instant::now() + Duration::from_secs(180)).await.unwrap();
    assert!(!drained.more, "the work never ends");
}

#[tokio::test]
async fn an_idle_stream_does_not_undo_what_the_other_has_learnt() {
    let world = shop(&["--batch-size", "10"]).await;
    let job = lopsided_load(&world, 30).await;
    world.proxy.script(|_| Fault::Status(503));
    world.drain().await;
    world.advance(20).await;

    // The outage is over, and now only halving the batch gets anything through.
    world.proxy.script(|call| match call.is_import() && call.ids().len() > 1 {
        true => Fault::Status(400),
        false => Fault::None,
    });
    stream(&world).await;
    assert_eq!(world.api.job(&job).await["status"], "complete");
    assert_eq!(world.api.get("/v1/indexes/shop").await.json["lastError"], Value::Null);
}

#[tokio::test]
async fn an_idle_stream_does_not_read_the_whole_backlog_in_each_turn() {
    let world = shop(&["--batch-size", "100"]).await;
    let job = lopsided_load(&world, 5_000).await;
    let before = world.rows_read().await;
    stream(&world).await;
    let read = world.rows_read().await - before;
    assert_eq!(world.api.job(&job).await["status"], "complete");
    assert!(read < 120_000, "it read {read} rows");
}
