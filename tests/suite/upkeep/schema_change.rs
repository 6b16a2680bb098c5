//! A reindex with another schema, and the documents that do not fit it.

use serde_json::{Value, json};

use super::{finish, found, shop, start, turn_until, with_price};
use crate::harness::World;

const BIG: i64 = 1 << 40;

async fn failures(world: &World) -> Vec<(String, String)> {
    let page = world.api.get("/v1/indexes/shop/failures").await.expect(200);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let failures = page["failures"].as_array().unwrap().iter();
    failures.map(|f| (text(&f["documentId"]), text(&f["errors"][0]["field"]))).collect()
}

async fn shop_with_a_big_price() -> World {
    let world = shop(5, "100").await;
    world.api.patch("shop", json!([{"id": "p001", "price": BIG}])).await;
    world.drain().await;
    world
}

#[tokio::test]
async fn writes_that_failed_on_decimals_apply_after_a_change_to_float() {
    let world = shop(2, "100").await;
    let api = &world.api;
    api.patch("shop", json!([{"id": "p000", "price": 1.5}, {"id": "p001", "price": 2.5}])).await;
    api.patch("shop", json!([{"id": "p001", "price": 3}])).await;
    finish(&world, &start(&world, "reindex", json!({"fields": with_price("float")})).await).await;

    let replay = finish(&world, &start(&world, "failures:replay", json!({})).await).await;
    assert_eq!((&replay["status"], &replay["counts"]["total"]), (&json!("complete"), &json!(1)));
    let dear = api.found("shop", json!({"filter_by": "price:>1.2"})).await;
    let prices: Vec<_> = dear.iter().map(|document| document["price"].as_f64()).collect();
    assert_eq!(prices, [Some(1.5), Some(3.0)]);
}

#[tokio::test]
async fn a_misfit_blocks_the_switch_until_it_is_mended() {
    let world = shop_with_a_big_price().await;
    let (live, options) = (world.collection("live").await, json!({"fields": with_price("int32")}));
    let job = finish(&world, &start(&world, "reindex", options.clone()).await).await;

    assert_eq!(job["error"]["code"], "documents_do_not_fit");
    assert_eq!((&job["status"], &job["counts"]["failed"]), (&json!("failed"), &json!(1)));
    assert_eq!(world.api.receipts(&job).await[0]["errors"][0]["code"], "out_of_range");
    // The index is healthy, so the misfit belongs to the job alone.
    let index = world.api.get("/v1/indexes/shop").await.expect(200);
    assert_eq!((failures(&world).await, &index["failures"]), (vec![], &json!(0)));
    assert!(world.cli(&["why", "-i", "shop", "p001"]).await.status.success());
    assert_eq!((world.collection("live").await, found(&world).await), (live, 5));

    let job = start(&world, "reindex", options).await;
    turn_until(&world, &job, "compare").await;
    world.api.patch("shop", json!([{"id": "p001", "price": 7}])).await;
    assert_eq!(finish(&world, &job).await["status"], "complete");
    assert_eq!((failures(&world).await, found(&world).await), (vec![], 5));
}

#[tokio::test]
async fn a_misfit_written_after_the_copy_blocks_too_or_leaves_no_older_value() {
    for force in [false, true] {
        let world = shop(5, "100").await;
        let options = json!({"fields": with_price("int32"), "force": force});
        let job = start(&world, "reindex", options).await;
        turn_until(&world, &job, "compare").await;
        let write = world.api.patch("shop", json!([{"id": "p001", "price": BIG}])).await;

        let job = finish(&world, &job).await;
        assert_eq!(world.api.job(&write).await["status"], "complete");
        assert_eq!(job["status"], if force { "complete" } else { "failed" });
        assert_eq!(found(&world).await, if force { 4 } else { 5 });
        assert_eq!(world.api.receipts(&job).await[0]["documentId"], "p001");
        let left_out = force.then(|| ("p001".into(), "price".into()));
        assert_eq!(failures(&world).await, Vec::from_iter(left_out));
    }
}

#[tokio::test]
async fn a_rollback_brings_back_what_a_forced_switch_left_out() {
    let world = shop_with_a_big_price().await;
    let api = &world.api;
    let before = api.get("/v1/indexes/shop").await.expect(200);
    api.post("/v1/indexes/shop/reindex", json!({"rollback": true})).await.expect(400);
    let options = json!({"fields": with_price("int32"), "force": true});
    let job = finish(&world, &start(&world, "reindex", options).await).await;
    assert_eq!((&job["status"], &job["progress"]["misfits"]), (&json!("complete"), &json!(1)));
    assert_eq!(api.get("/v1/indexes/shop/documents/p001").await.json["status"], "failed");

    // What is out of search already neither blocks the next rebuild nor counts as drift.
    let again = finish(&world, &start(&world, "reindex", json!({})).await).await;
    let audit = finish(&world, &start(&world, "audit", json!({})).await).await;
    assert_eq!((&again["status"], &audit["progress"]["missing"]), (&json!("complete"), &json!(0)));
    assert_eq!(audit["counts"]["failed"], 0, "a misfit is not sent again");
    assert_eq!((failures(&world).await.len(), found(&world).await), (1, 4));

    finish(&world, &start(&world, "reindex", json!({"rollback": true})).await).await;
    assert_eq!(api.get("/v1/indexes/shop").await.json["fields"], before["fields"]);
    assert_eq!((failures(&world).await, found(&world).await), (vec![], 5));
    assert_eq!(api.get("/v1/indexes/shop/documents/p001").await.json["status"], "complete");
}

#[tokio::test]
async fn a_dry_run_lists_the_misfits_and_touches_nothing() {
    let world = shop_with_a_big_price().await;
    world.proxy.take_calls();
    let options = json!({"fields": with_price("int32"), "dryRun": true});
    let job = finish(&world, &start(&world, "reindex", options).await).await;
    assert_eq!(world.api.receipts(&job).await[0]["documentId"], "p001");
    assert_eq!((world.proxy.take_calls().len(), failures(&world).await), (0, vec![]));
    assert_eq!(world.api.get("/v1/indexes/shop").await.json["version"], 1);
}

#[tokio::test]
async fn a_write_still_pending_at_the_switch_is_held_to_the_new_schema() {
    let world = shop(2, "100").await;
    let job = start(&world, "reindex", json!({"fields": with_price("int32")})).await;
    turn_until(&world, &job, "switch").await;
    // Writes have a turn, so the next is the reindex's.
    world.api.patch("shop", json!([{"id": "p000", "price": 1}])).await;
    world.worker.turn().await.unwrap();
    let write = world.api.patch("shop", json!([{"id": "p001", "price": BIG + 5}])).await;
    finish(&world, &job).await;

    assert_eq!(world.api.receipts(&write).await[0]["errors"][0]["code"], "out_of_range");
    assert_eq!(world.api.found("shop", json!({"filter_by": "price:=5"})).await.len(), 0);
}
