//! Vectors come from the provider once, and only what needs a new one ever waits for it.

mod faults;
mod keeping;
mod metering;
mod model;
pub mod provider;
mod reindex;
mod schema;
mod search;
mod waiting;

use std::ops::Range;

use provider::{KEY, Provider};
use serde_json::{Value, json};

use crate::harness::{Setup, World};

pub fn fields(model: &str, dimensions: usize) -> Value {
    json!([
        {"name": "title", "type": "string", "optional": true},
        {"name": "tags", "type": "string[]", "optional": true},
        {"name": "price", "type": "int64", "optional": true},
        {"name": "meaning", "type": "float[]", "numDim": dimensions,
         "embed": {"from": ["title", "tags"], "model": model}},
    ])
}

/// An empty index `shop`, embedded by the model `small`.
pub async fn shop() -> (World, Provider) {
    shop_with(&[]).await
}

async fn shop_with(flags: &[&str]) -> (World, Provider) {
    let provider = Provider::start().await;
    let mut all = vec!["--embeddings-url", &provider.url, "--embeddings-api-key", KEY];
    all.extend(if flags.is_empty() { &["--embeddings-timeout", "60"] } else { flags });
    let world = World::with(Setup { embeddings_flags: &all, ..Setup::default() }).await;
    world.api.create_index("shop", fields("small", 8)).await;
    world.drain().await;
    (world, provider)
}

/// Each with a text of its own.
pub fn lamps(numbers: Range<usize>) -> Value {
    numbers
        .map(|n| json!({"id": format!("p{n}"), "title": format!("Lamp {n}"), "price": n}))
        .collect()
}

pub async fn load(world: &World, documents: Value) -> Value {
    let job = world.api.upsert("shop", documents).await;
    world.drain().await;
    job
}

async fn status(world: &World, job: &Value) -> Value {
    world.api.job(job).await["status"].take()
}

async fn index(world: &World) -> Value {
    world.api.get("/v1/indexes/shop").await.expect(200)
}

/// The vector that Typesense holds for a document.
pub async fn held(world: &World, id: &str) -> Value {
    let search = json!({"filter_by": format!("id:={id}"), "include_fields": "id,meaning"});
    let mut found = world.api.found("shop", search).await;
    assert_eq!(found.len(), 1, "{id} is not searchable");
    found[0]["meaning"].take()
}
