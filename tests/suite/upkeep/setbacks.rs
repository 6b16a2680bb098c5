//! A run that keeps failing backs off by itself and gives up, and the index's writes go on.

use reqwest::Method;
use serde_json::{Value, json};

use super::{finish, found, shop, start, with_price};
use crate::harness::{Call, Fault, World, products};

fn refuse(world: &World, status: u16, matches: impl Fn(&Call) -> bool + Send + 'static) {
    world.proxy.script(move |call| if matches(call) { Fault::Status(status) } else { Fault::None });
}

/// Writes a new document each minute until the job ends, and checks that each is searchable with no
/// time passing. Returns the job.
async fn write_until_it_ends(world: &World, job: &Value) -> Value {
    for minute in 0..30 {
        world.drain().await;
        let write = world.api.upsert("shop", products(100 + minute..101 + minute)).await;
        world.drain().await;
        assert_eq!(world.api.job(&write).await["status"], "complete", "in minute {minute}");
        let job = world.api.job(job).await;
        if job["status"] != "pending" {
            return job;
        }
        world.advance(61).await;
    }
    panic!("it never gives up");
}

#[tokio::test]
async fn whichever_call_of_a_run_fails_the_writes_go_on() {
    type Matcher = fn(&Call, &str) -> bool;
    let export: Matcher = |call, _| call.path.contains("/export");
    let search: Matcher = |call, _| call.path.contains("multi_search");
    let create: Matcher = |call, _| call.method == Method::POST && call.path == "/collections";
    let alias: Matcher = |call, _| call.path.starts_with("/aliases");
    let copy: Matcher = |call, live| call.path.contains("/import") && !call.path.contains(live);
    for (kind, status, matches) in [
        ("audit", 403, export),
        ("audit", 500, search),
        ("audit", 401, alias),
        ("reindex", 400, create),
        ("reindex", 400, export),
        ("reindex", 503, copy),
    ] {
        let world = shop(5, "100").await;
        let live = world.collection("live").await;
        refuse(&world, status, move |call| matches(call, &live));
        let job = write_until_it_ends(&world, &start(&world, kind, json!({})).await).await;

        assert_eq!(job["error"]["code"], "retries_exhausted", "{kind} with {status}");
        let message = job["error"]["message"].as_str().unwrap();
        assert!(message.contains(&format!("({status})")), "{message}");
        let index = world.api.get("/v1/indexes/shop").await.expect(200);
        assert_eq!([&index["lastError"], &index["reindexJobId"]], [&Value::Null; 2]);
        assert_eq!(world.count("collections WHERE state = 'building'").await, 0);
    }
}

#[tokio::test]
async fn a_run_that_postgresql_refuses_gives_up_too() {
    let world = shop(5, "100").await;
    let refusal = "ALTER TABLE collections ADD CHECK (version = 1 OR state <> 'live')";
    world.sql.batch_execute(refusal).await.unwrap();
    let job = write_until_it_ends(&world, &start(&world, "reindex", json!({})).await).await;
    assert!(job["error"]["message"].as_str().unwrap().contains("a database error"), "{job}");
}

#[tokio::test]
async fn its_reason_shows_meanwhile_and_it_recovers() {
    let world = shop(5, "100").await;
    refuse(&world, 403, |call| call.path.contains("/export"));
    let job = start(&world, "audit", json!({})).await;
    world.drain().await;
    let index = world.api.get("/v1/indexes/shop").await.expect(200);
    assert!(index["lastError"].as_str().unwrap().starts_with("in the audit: "), "{index}");

    world.proxy.heal();
    assert_eq!(finish(&world, &job).await["status"], "complete");
    assert_eq!(world.api.get("/v1/indexes/shop").await.json["lastError"], Value::Null);
}

#[tokio::test]
async fn an_outage_of_any_length_costs_it_no_attempt() {
    let world = shop(5, "100").await;
    let job = start(&world, "reindex", json!({})).await;
    refuse(&world, 503, |_| true);
    world.pass(3_600, 120).await;
    world.proxy.heal();
    assert_eq!(
        (&finish(&world, &job).await["status"], found(&world).await),
        (&json!("complete"), 5)
    );
}

#[tokio::test]
async fn an_alias_that_cannot_be_moved_hides_no_misfit() {
    let world = shop(5, "100").await;
    world.api.patch("shop", json!([{"id": "p001", "price": 1_i64 << 40}])).await;
    refuse(&world, 403, |call| call.path.starts_with("/aliases"));
    let options = json!({"fields": with_price("int32"), "force": true});
    let job = write_until_it_ends(&world, &start(&world, "reindex", options).await).await;
    assert_eq!(job["error"]["code"], "retries_exhausted");
    assert_eq!(world.api.get("/v1/indexes/shop/documents/p001").await.json["status"], "failed");
}
