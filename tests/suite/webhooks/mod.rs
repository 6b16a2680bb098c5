//! Webhooks, against endpoints that the tests serve on loopback.

mod addresses;
mod delivery;
pub mod endpoint;
mod events;

use std::time::{Duration, Instant};

use endpoint::Endpoint;
use serde_json::{Value, json};

use crate::harness::{Caller, Setup, World};

pub const ALLOW_LOOPBACK: &[&str] = &["--webhook-allow", "127.0.0.0/8", "--webhook-timeout", "60"];

/// An empty index `shop`, and an endpoint that is sent these events.
async fn shop(events: &[&str]) -> (World, Endpoint) {
    let world = World::with(Setup { webhook_flags: ALLOW_LOOPBACK, ..Setup::default() }).await;
    world.api.create_products("shop").await;
    world.drain().await;
    let endpoint = Endpoint::subscribe(&world.api, events).await;
    (world, endpoint)
}

/// Does all that is due, deliveries too, as one invocation on Lambda does.
async fn work(world: &World) {
    world.worker.drain(Instant::now() + Duration::from_secs(600)).await.unwrap();
}

async fn add(api: &Caller, url: &str) -> crate::harness::Reply {
    api.post("/v1/webhooks", json!({"url": url, "events": ["job.completed"]})).await
}

async fn deliveries(api: &Caller, webhook: &str) -> Vec<Value> {
    let log = api.get(&format!("/v1/webhooks/{webhook}/deliveries")).await.expect(200);
    log["deliveries"].as_array().unwrap().clone()
}
