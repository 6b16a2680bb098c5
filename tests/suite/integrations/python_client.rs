//! Typesense's own Python client, unchanged.

use crate::harness::{World, python, succeed};

#[tokio::test]
async fn typesenses_python_client_needs_only_a_host_and_a_key() {
    let world = World::new().await;
    world.start_worker();
    let api = world.api.clone();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/clients/typesense_writes.py");
    let run = move || succeed(python(&["typesense==2.1.1"]).args([script, &api.url, &api.key]));
    tokio::task::spawn_blocking(run).await.unwrap();
}
