//! The console's files, and the route behind its chart.

use std::fs;

use serde_json::json;

use crate::harness::{Caller, World, products};

#[tokio::test]
async fn every_file_is_served_with_no_key_under_the_policy() {
    let anyone = World::new().await.api.with_key("");
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../functions/api/console");
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let reply = anyone.get(&format!("/console/{}", name.replace("index.html", ""))).await;
        assert!(reply.text == fs::read_to_string(entry.path()).unwrap(), "{name} is not served");
        let policy = reply.header("content-security-policy").unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    }
    anyone.get("/console/..%2FCargo.toml").await.refused(404, "not_found");
}

/// The counts of the periods in which something became searchable, oldest first.
async fn busy(api: &Caller, query: &str) -> Vec<i64> {
    let answer = api.get(&format!("/v1/throughput?{query}")).await.expect(200);
    let points = answer["points"].as_array().unwrap().iter();
    points.map(|point| point["complete"].as_i64().unwrap()).filter(|count| *count > 0).collect()
}

async fn stop_clock_at(world: &World, time: &str) {
    let clock = format!(
        "CREATE OR REPLACE FUNCTION clock() RETURNS timestamptz LANGUAGE sql STABLE
         AS $$ SELECT timestamptz '2100-01-01 {time}Z' $$"
    );
    world.sql.batch_execute(&clock).await.unwrap();
}

#[tokio::test]
async fn throughput_counts_what_became_searchable_and_keeps_an_hour() {
    let world = World::new().await;
    let api = &world.api;
    stop_clock_at(&world, "12:00:01").await;
    api.create_products("products").await;
    api.upsert("products", products(0..5)).await;
    assert_eq!(world.count("throughput").await, 0, "a write request does no counting");
    world.drain().await;
    // Two of these are unchanged, and need no worker.
    api.upsert("products", products(3..7)).await;
    world.drain().await;
    stop_clock_at(&world, "12:05:00").await;
    api.remove("products", json!(["p000"])).await;
    world.drain().await;

    assert_eq!(busy(api, "").await, [7, 1]);
    let minute = api.get("/v1/throughput?minutes=1").await.expect(200);
    assert_eq!(minute["stepSeconds"], 10);
    assert_eq!(minute["points"].as_array().unwrap().len(), 6);
    assert_eq!(
        minute["points"][5],
        json!({"at": "2100-01-01T12:05:00Z", "complete": 1, "failed": 0})
    );

    stop_clock_at(&world, "13:00:09").await;
    assert_eq!(busy(api, "minutes=60").await, [1]);
    api.upsert("products", products(10..13)).await;
    world.drain().await;
    assert_eq!(busy(api, "minutes=60").await, [1, 3]);
    assert_eq!(world.count("throughput").await, 2, "the ring has reused its slot");
    for minutes in ["0", "61", "soon"] {
        api.get(&format!("/v1/throughput?minutes={minutes}")).await.refused(400, "invalid_request");
    }
}

#[tokio::test]
async fn throughput_shows_only_what_the_key_reaches() {
    let world = World::new().await;
    let (api, other) = (&world.api, world.another_tenant().await);
    stop_clock_at(&world, "12:00:00").await;
    for (owner, slug, count) in [(api, "lamps", 2), (api, "desks", 3), (&other, "chairs", 10)] {
        owner.create_products(slug).await;
        owner.upsert(slug, products(0..count)).await;
    }
    world.drain().await;
    assert_eq!(busy(api, "").await, [5]);
    assert_eq!(busy(api, "index=desks").await, [3]);
    api.get("/v1/throughput?index=chairs").await.refused(404, "not_found");

    let key = json!({"name": "lamps", "scopes": ["ingest"], "index": "lamps"});
    let bound = api.with_key(api.post("/v1/keys", key).await.expect(201)["key"].as_str().unwrap());
    assert_eq!(busy(&bound, "").await, [2]);
    bound.get("/v1/throughput?index=desks").await.refused(403, "forbidden");
}
