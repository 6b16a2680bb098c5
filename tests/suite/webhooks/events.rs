//! Each event is stored with its cause, and only once.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::{Value, json};

use super::{endpoint::Endpoint, shop, work};
use crate::{
    harness::{Fault, World, products},
    upkeep::finish,
};

const SHOP: &str = "/v1/indexes/shop";

/// The data of the events that come of whatever is due.
async fn announced(world: &World, endpoint: &Endpoint) -> Vec<Value> {
    world.maintain().await;
    work(world).await;
    endpoint.take().into_iter().map(|mut event| event["data"].take()).collect()
}

#[tokio::test]
async fn every_job_is_announced_once_with_the_status_that_it_has() {
    let (world, endpoint) = shop(&["job.completed", "job.failed"]).await;
    let stranger =
        Endpoint::subscribe(&world.another_tenant().await, &["job.completed", "job.failed"]).await;
    let post = async |path: &str, body: Value| {
        world.api.post(&format!("{SHOP}/{path}"), body).await.expect(202)
    };
    let first = world.api.upsert("shop", products(0..4_000)).await;
    assert_eq!(world.count("deliveries").await, 0);
    world.drain().await;
    assert_eq!(world.count("deliveries").await, 1);

    world.api.upsert("shop", products(0..9)).await;
    world.api.upsert("shop", json!([{"id": "untitled"}])).await;
    world.api.upsert("shop", json!([{"id": "untitled"}, {"id": "a", "title": "Lamp"}])).await;
    post("documents:updateByFilter", json!({"filter_by": "price:1", "patch": {"title": 1}})).await;
    post("documents:deleteByFilter", json!({"filter_by": "price:2"})).await;
    let cancelled = post("reindex", json!({})).await;
    world
        .api
        .post(&format!("/v1/jobs/{}/cancel", cancelled["jobId"].as_str().unwrap()), "")
        .await
        .expect(200);
    world
        .api
        .send(Method::PUT, &format!("{SHOP}/synonyms/a"), json!({"synonyms": ["a", "b"]}))
        .await
        .expect(202);
    let misfit = json!({"fields": [{"name": "price", "type": "int64"}], "dryRun": true});
    finish(&world, &post("reindex", misfit).await).await;
    world.api.upsert("shop", json!([{"id": "erased", "title": "Lamp"}])).await;
    finish(&world, &post("documents:erase", json!({"ids": ["erased"]})).await).await;
    let undo =
        world.api.post(&format!("/v1/jobs/{}/undo", first["jobId"].as_str().unwrap()), "").await;
    finish(&world, &undo.expect(202)).await;
    world.api.upsert("shop", products(0..1)).await;
    let jobs = world.api.get(&format!("{SHOP}/jobs")).await.expect(200)["jobs"].take();
    world.api.delete(SHOP).await.expect(204);

    work(&world).await;
    let (events, mut expected) = (endpoint.take(), BTreeMap::new());
    for job in jobs.as_array().unwrap() {
        let job = world.api.job(job).await;
        let event = if job["status"] == "failed" { "job.failed" } else { "job.completed" };
        expected.insert(
            job["jobId"].to_string(),
            json!([event, job["status"], job["kind"], "shop", job["error"]["code"]]),
        );
    }
    let found = events.iter().map(|event| {
        let data = &event["data"];
        (
            data["jobId"].to_string(),
            json!([event["type"], data["status"], data["kind"], data["index"], data["errorCode"]]),
        )
    });
    assert_eq!((events.len(), BTreeMap::from_iter(found)), (13, expected));
    assert_eq!(stranger.calls(), 0);
}

#[tokio::test]
async fn a_chore_and_a_request_that_is_refused_announce_nothing() {
    let (world, endpoint) = shop(&["job.completed", "job.failed", "quota.nearly_spent"]).await;
    assert!(world.cli(&["plan", "set", "small", "--monthly-writes", "10"]).await.status.success());
    world.store.tenancy.assign_plan(world.organization, Some("small")).await.unwrap();
    let too_many = world
        .api
        .post(&format!("{SHOP}/documents:batch"), json!({"documents": products(0..11)}))
        .await;
    too_many.refused(402, "quota_exceeded");
    world.advance(7 * 3_600).await;
    assert_eq!(announced(&world, &endpoint).await, [Value::Null; 0]);
    assert_eq!(world.count("runs WHERE kind = 'audit' AND ended_at IS NOT NULL").await, 1);
}

#[tokio::test]
async fn an_index_is_announced_each_time_it_falls_behind_and_when_it_is_lost() {
    let (world, endpoint) = shop(&["index.behind", "index.lost"]).await;
    for round in 0..2 {
        world.proxy.script(|_| Fault::Status(503));
        world.api.upsert("shop", products(round..round + 1)).await;
        let mut counts = Vec::new();
        for _ in 0..3 {
            world.advance(40).await;
            counts.push(announced(&world, &endpoint).await.len());
        }
        assert_eq!(counts, [0, 1, 0]);
        world.proxy.heal();
        world.pass(60, 20).await;
        world.maintain().await;
    }
    let path = format!("/collections/{}", world.collection("live").await);
    world.typesense(Method::DELETE, &path, "").await.expect(200);
    world.api.upsert("shop", products(5..6)).await;
    work(&world).await;
    let events = endpoint.take();
    assert_eq!(
        (events.len(), [&events[0]["type"], &events[0]["data"]["index"]]),
        (1, [&json!("index.lost"), &json!("shop")])
    );
}

#[tokio::test]
async fn a_held_sync_a_silence_and_a_quota_are_announced_once_for_each_occasion() {
    let (world, endpoint) = shop(&["sync.held", "connector.silent", "quota.nearly_spent"]).await;
    assert!(world.cli(&["plan", "set", "small", "--monthly-writes", "10"]).await.status.success());
    world.store.tenancy.assign_plan(world.organization, Some("small")).await.unwrap();
    for numbers in [0..7, 7..8, 8..9] {
        world.api.upsert("shop", products(numbers)).await;
    }
    assert_eq!(
        announced(&world, &endpoint).await,
        [json!({"quota": "writes", "used": 8, "limit": 10})]
    );

    let sync = world.api.post(&format!("{SHOP}/syncs"), "").await.expect(201);
    for _ in 0..2 {
        world
            .api
            .post(&format!("/v1/syncs/{}/commit", sync["syncId"].as_str().unwrap()), "")
            .await
            .refused(409, "sync_held");
    }
    let held = json!({"syncId": sync["syncId"], "indexId": sync["indexId"], "index": "shop", "wouldDelete": 9, "documents": 9});
    assert_eq!(announced(&world, &endpoint).await, [held]);

    for _ in 0..2 {
        world
            .api
            .post(&format!("{SHOP}/heartbeat"), json!({"intervalSeconds": 60}))
            .await
            .expect(204);
        let mut counts = Vec::new();
        for _ in 0..3 {
            world.advance(100).await;
            counts.push(announced(&world, &endpoint).await.len());
        }
        assert_eq!(counts, [0, 1, 0]);
    }
}
