//! `penstock reindex`, `audit` and `reindex-all`

use serde_json::json;

use super::{found, shop};
use crate::harness::{World, eventually};

async fn run(world: &World, line: &str) -> (bool, String) {
    let output = world.cli(&line.split(' ').collect::<Vec<_>>()).await;
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn a_schema_is_tried_changed_and_rolled_back() {
    let world = shop(5, "100").await;
    world.api.patch("shop", json!([{"id": "p001", "price": 1_i64 << 40}])).await;
    world.start_worker();
    let price = async || world.api.get("/v1/indexes/shop").await.json["fields"][1]["type"].take();

    let (fits, text) = run(&world, "reindex -i shop --field price:int32 --dry-run").await;
    assert!(!fits && text.contains("p001: price: "), "{text}");
    let done = (true, "shop: reindexed 5 documents.\n".to_owned());
    assert_eq!(run(&world, "reindex -i shop --field price:float").await, done);
    assert_eq!(price().await, "float");
    assert_eq!(run(&world, "reindex -i shop --rollback").await, done);
    assert_eq!((price().await, found(&world).await), (json!("int64"), 5));
    let (_, text) = run(&world, "audit -i shop").await;
    assert_eq!(text, "shop: compared 5 documents; repaired 0 missing, 0 outdated and 0 stray.\n");
}

#[tokio::test]
async fn a_tenant_rebuilds_all_its_own_and_the_operator_everyones() {
    let world = shop(5, "100").await;
    world.api.create_products("second").await;
    world.another_tenant().await.create_products("shop").await;
    world.start_worker();

    assert!(run(&world, "reindex --all").await.0);
    assert_eq!(world.count("collections WHERE state = 'live' AND version = 2").await, 2);
    assert_eq!(run(&world, "reindex-all --json").await.1, "{\"indexes\":3}\n");
    let retired = async || world.count("collections WHERE state = 'retired'").await == 5;
    eventually("all three have switched", retired).await;
}
