//! PostgreSQL is the truth: any index can be rebuilt from it, and drift heals.

mod audit;
mod commands;
mod faults;
mod fields;
mod reindex;
mod restore;
mod schema_change;
mod setbacks;
mod sync;

use serde_json::{Value, json};

use crate::harness::{World, products};

/// An index `shop` of searchable products, behind a worker with small batches.
async fn shop(documents: usize, batch_size: &str) -> World {
    let world = World::with_worker_flags(&["--batch-size", batch_size]).await;
    world.api.create_products("shop").await;
    world.api.upsert("shop", products(0..documents)).await;
    world.drain().await;
    world
}

async fn start(world: &World, what: &str, options: Value) -> Value {
    world.api.post(&format!("/v1/indexes/shop/{what}"), options).await.expect(202)
}

/// Runs a job to its end, and returns it.
pub async fn finish(world: &World, job: &Value) -> Value {
    for _ in 0..100 {
        world.drain().await;
        let job = world.api.job(job).await;
        if job["status"] != "pending" {
            return job;
        }
        world.advance(2).await;
    }
    panic!("it never ends: {}", world.api.job(job).await);
}

async fn turn_until(world: &World, job: &Value, stage: &str) {
    while world.api.job(job).await["progress"]["stage"] != stage {
        assert!(world.worker.turn().await.unwrap(), "it never reaches {stage}");
    }
}

async fn found(world: &World) -> u64 {
    world.api.search("shop", json!({})).await["found"].as_u64().unwrap()
}

fn with_price(kind: &str) -> Value {
    json!([{"name": "title", "type": "string"}, {"name": "price", "type": kind, "optional": true}])
}
