//! Nothing accepted is lost, reordered or misreported.

mod create_missing;
mod faults;
mod idempotency;
mod late;
mod limits;
mod one_call;
mod order;
mod replay;
mod retention;
mod schema_race;
mod streams;
mod unchanged;
mod values;

use serde_json::{Value, json};

use crate::harness::World;

const BATCH: &str = "/v1/indexes/shop/documents:batch";

/// An empty index `shop`, with its collection made.
async fn shop(worker_flags: &[&str]) -> World {
    let world = World::with_worker_flags(worker_flags).await;
    world.api.create_products("shop").await;
    world.drain().await;
    world.proxy.take_calls();
    world
}

fn titled(id: &str, title: &str) -> Value {
    json!([{"id": id, "title": title}])
}

async fn statuses(world: &World, job: &Value) -> Vec<String> {
    let receipts = world.api.receipts(job).await;
    receipts.iter().map(|receipt| receipt["status"].as_str().unwrap().to_owned()).collect()
}
