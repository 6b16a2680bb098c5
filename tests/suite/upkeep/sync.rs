//! A full sync deletes what was not sent, and nothing else.

use reqwest::Method;
use serde_json::{Value, json};

use super::{finish, found, shop, start, with_price};
use crate::harness::{Reply, World, products};

async fn open(world: &World) -> String {
    let sync = world.api.post("/v1/indexes/shop/syncs", "").await.expect(201);
    sync["syncId"].as_str().unwrap().to_owned()
}

async fn page(world: &World, sync: &str, documents: Value) -> Reply {
    let path = format!("/v1/indexes/shop/documents:batch?sync={sync}");
    world.api.post(&path, json!({"documents": documents})).await
}

async fn commit(world: &World, sync: &str, force: bool) -> Reply {
    world.api.post(&format!("/v1/syncs/{sync}/commit"), json!({"force": force})).await
}

#[tokio::test]
async fn a_sync_that_would_delete_over_a_fifth_is_held_until_forced() {
    let world = shop(500, "200").await;
    let sync = open(&world).await;
    for (sent, would_delete) in [(0, 500), (40, 460), (399, 101)] {
        page(&world, &sync, products(0..sent)).await.expect(202);
        let held = commit(&world, &sync, false).await;
        held.refused(409, "sync_held");
        assert_eq!([&held.json["wouldDelete"], &held.json["documents"]], [would_delete, 500]);
    }
    world.drain().await;
    assert_eq!(found(&world).await, 500);

    let job = finish(&world, &commit(&world, &sync, true).await.expect(202)).await;
    assert_eq!((&job["results"]["deleted"], found(&world).await), (&json!(101), 399));
}

#[tokio::test]
async fn it_deletes_exactly_what_no_one_has_named_since_it_opened() {
    let world = shop(500, "200").await;
    let (api, sync) = (&world.api, open(&world).await);
    let mut sent = products(0..487);
    sent[3]["price"] = 1234.into();
    sent[4]["price"] = "invalid, so the stored one has to stay".into();
    page(&world, &sync, sent).await.expect(202);
    api.patch("shop", json!([{"id": "p487", "price": 1}])).await;
    api.upsert("shop", products(488..489)).await;
    api.upsert("shop", products(600..601)).await;
    let job = commit(&world, &sync, false).await.expect(202);
    // Later still, and before the worker has come to it.
    api.patch("shop", json!([{"id": "p489", "price": 1}])).await;

    let done = finish(&world, &job).await;
    assert_eq!((&done["status"], &done["results"]["deleted"]), (&json!("complete"), &json!(10)));
    assert_eq!(found(&world).await, 491);
    let dear = api.found("shop", json!({"filter_by": "price:>=487"})).await;
    assert_eq!(dear.iter().map(|d| &d["id"]).collect::<Vec<_>>(), ["p003", "p488", "p600"]);
    let index = api.get("/v1/indexes/shop").await.expect(200);
    assert_eq!([&index["documents"], &index["backlog"]], [491, 0]);

    assert_eq!(commit(&world, &sync, false).await.expect(202)["jobId"], job["jobId"]);
    page(&world, &sync, products(0..1)).await.refused(409, "sync_closed");
    world.maintain().await;
    assert_eq!(world.count("sync_ids").await, 0);
}

#[tokio::test]
async fn its_deletes_keep_the_source_version_and_end_older_failures() {
    let world = shop(9, "100").await;
    let api = &world.api;
    api.upsert("shop", json!([{"id": "v", "title": "V", "_version": 5}])).await;
    api.upsert("shop", json!([{"id": "v", "title": "V", "price": 0.5}])).await;
    let sync = open(&world).await;
    page(&world, &sync, products(0..9)).await.expect(202);
    finish(&world, &commit(&world, &sync, false).await.expect(202)).await;

    let late = api.upsert("shop", json!([{"id": "v", "title": "V", "_version": 4}])).await;
    assert_eq!(late["receipts"][0]["result"], "stale");
    assert_eq!(api.get("/v1/indexes/shop/failures").await.json["failures"], json!([]));
}

#[tokio::test]
async fn there_is_one_at_a_time_and_an_abandoned_one_expires() {
    let world = shop(5, "100").await;
    let first = open(&world).await;
    world.advance(3_000).await;
    page(&world, &first, products(0..5)).await.expect(202);
    world.advance(3_000).await;
    let second = world.api.post("/v1/indexes/shop/syncs", "").await;
    second.refused(409, "sync_under_way");
    assert_eq!(second.json["syncId"], first);

    world.advance(601).await;
    commit(&world, &first, true).await.refused(409, "sync_closed");
    let second = open(&world).await;
    page(&world, &first, products(0..1)).await.refused(409, "sync_closed");
    world.api.delete(&format!("/v1/syncs/{second}")).await.expect(204);
    commit(&world, &second, true).await.refused(409, "sync_closed");

    let retried = async || {
        let request = world.api.request(Method::POST, "/v1/indexes/shop/syncs");
        Reply::to(request.header("idempotency-key", "once")).await.expect(201)["syncId"].take()
    };
    assert_eq!(retried().await, retried().await);
    world.api.create_products("other").await;
    let path = format!("/v1/indexes/other/documents:batch?sync={second}");
    world.api.post(&path, json!({"documents": []})).await.refused(404, "not_found");
}

#[tokio::test]
async fn status_shows_a_connector_that_has_gone_silent() {
    let world = shop(0, "100").await;
    let key = world.api.post("/v1/keys", json!({"name": "Shop CMS", "scopes": ["ingest"]})).await;
    let cms = world.api.with_key(key.expect(201)["key"].as_str().unwrap());
    let beat = json!({"version": "2.1", "intervalSeconds": 60});
    cms.post("/v1/indexes/shop/heartbeat", beat).await.expect(204);
    let sync = cms.post("/v1/indexes/shop/syncs", "").await.expect(201);
    let commit = format!("/v1/syncs/{}/commit", sync["syncId"].as_str().unwrap());
    finish(&world, &cms.post(&commit, "").await.expect(202)).await;

    let connector = world.api.get("/v1/indexes/shop").await.json["connectors"][0].take();
    assert_eq!([&connector["name"], &connector["version"]], ["Shop CMS", "2.1"]);
    assert!(connector["lastSyncAt"].is_string() && connector["lastHeartbeatAt"].is_string());
    assert!(world.cli(&["status", "--check"]).await.status.success());

    world.advance(181).await;
    let status = world.cli(&["status", "--check"]).await;
    assert!(!status.status.success());
    assert!(String::from_utf8_lossy(&status.stdout).contains("connector Shop CMS is silent"));
}

#[tokio::test]
async fn a_replay_brings_back_nothing_that_a_sync_left_out() {
    let world = shop(10, "100").await;
    let api = &world.api;
    let decimal = |id: &str| json!([{"id": id, "title": "Lamp", "price": 1.5}]);
    api.remove("shop", json!(["p009"])).await;
    // Never stored, deleted before, and stored with an older value.
    for id in ["never", "p009", "p008"] {
        api.upsert("shop", decimal(id)).await;
    }
    let sync = open(&world).await;
    page(&world, &sync, products(0..8)).await.expect(202);
    page(&world, &sync, decimal("sent")).await.expect(202);
    finish(&world, &commit(&world, &sync, false).await.expect(202)).await;

    finish(&world, &start(&world, "reindex", json!({"fields": with_price("float")})).await).await;
    let replay = start(&world, "failures:replay", json!({})).await;
    finish(&world, &replay).await;
    let replayed: Vec<_> =
        api.receipts(&replay).await.iter().map(|r| r["documentId"].clone()).collect();
    assert_eq!((replayed, found(&world).await), (vec![json!("sent")], 9));
}
