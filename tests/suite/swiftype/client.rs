//! Swiftype's own Python client, unchanged.

use crate::harness::{World, python};

#[tokio::test]
async fn the_python_client_needs_only_a_host_and_a_key() {
    let world = World::new().await;
    world.start_worker();
    let (url, key) = (world.api.url.clone(), world.api.key.clone());
    let run = move || {
        let mut client = python(&["elastic-site-search==2.1.1"]);
        client.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/clients/site_search.py"));
        client.env("PENSTOCK_URL", url).env("PENSTOCK_API_KEY", key).output().unwrap()
    };
    let output = tokio::task::spawn_blocking(run).await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(output.stdout, b"ok\n");
}
