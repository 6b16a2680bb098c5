//! A rebuild loses no write and shows no gap.

use reqwest::Method;
use serde_json::json;

use super::{finish, found, shop, start, turn_until};
use crate::harness::{Call, Fault, Gate, World, products};

async fn alias_target(world: &World) -> String {
    let index = world.api.get("/v1/indexes/shop").await.expect(200);
    let path = format!("/aliases/{}", index["alias"].as_str().unwrap());
    let alias = world.typesense(Method::GET, &path, "").await.expect(200);
    alias["collection_name"].as_str().unwrap().to_owned()
}

async fn exists(world: &World, collection: &str) -> bool {
    world.typesense(Method::GET, &format!("/collections/{collection}"), "").await.status == 200
}

#[tokio::test]
async fn writes_after_the_copy_reach_the_new_version() {
    let world = shop(0, "100").await;
    let api = &world.api;
    api.upsert("shop", json!([{"id": "a", "title": "Old"}, {"id": "b", "title": "B"}])).await;
    world.drain().await;
    let (old, job) = (world.collection("live").await, start(&world, "reindex", json!({})).await);
    turn_until(&world, &job, "compare").await;

    let wanted = json!([{"id": "a", "title": "New"}, {"id": "c", "title": "C"}]);
    api.upsert("shop", &wanted).await;
    api.remove("shop", json!(["b"])).await;
    let job = finish(&world, &job).await;

    assert_eq!((&job["status"], &job["progress"]["stage"]), (&json!("complete"), &json!("done")));
    let new = world.collection("live").await;
    assert_ne!(new, old);
    assert_eq!(api.searchable("shop").await, wanted);
    assert_eq!(alias_target(&world).await, new);

    world.maintain().await;
    assert!(exists(&world, &old).await, "a search may still be on its way to it");
    world.advance(61).await;
    world.maintain().await;
    assert!(!exists(&world, &old).await);
    assert_eq!(world.count("collections").await, 1);
}

#[tokio::test]
async fn a_write_before_any_turn_of_it_is_never_lost() {
    let world = shop(7, "4").await;
    let job = start(&world, "reindex", json!({})).await;
    let mut expected = products(0..7);
    for turn in 0.. {
        let changed = turn % 7;
        expected[changed]["price"] = (100 + turn).into();
        let write = world.api.upsert("shop", json!([expected[changed]])).await;
        while world.api.job(&write).await["status"] == "pending" {
            assert!(world.worker.turn().await.unwrap());
        }
        assert_eq!(world.api.searchable("shop").await, expected, "at turn {turn}");
        if world.api.job(&job).await["status"] == "complete" {
            break;
        }
        assert!(turn < 40, "steady writes keep it from ending");
    }
    assert_eq!(world.api.get("/v1/indexes/shop").await.json["version"], 2);
}

/// The worker dies at each of its calls to Typesense in turn, with that call landing all the same.
#[tokio::test]
async fn it_survives_the_death_of_its_worker_at_any_step() {
    let world = shop(5, "3").await;
    for fatal in 0.. {
        let job = start(&world, "reindex", json!({})).await;
        let (gate, mut calls) = (Gate::default(), 0);
        let held = gate.clone();
        world.proxy.script(move |_| {
            calls += 1;
            if calls == fatal + 1 { Fault::Hold(held.clone()) } else { Fault::None }
        });
        tokio::select! {
            () = gate.reached() => {}
            () = world.drain() => {
                assert!(fatal > 10, "only {fatal} calls were tried");
                return;
            }
        }
        gate.open().await;
        assert_eq!(world.api.searchable("shop").await, products(0..5), "after call {fatal}");

        world.advance(121).await;
        while world.worker.turn().await.unwrap() {
            assert_eq!(found(&world).await, 5, "after call {fatal}");
        }
        assert_eq!(world.api.job(&job).await["status"], "complete");
        assert_eq!(world.api.searchable("shop").await, products(0..5));
        assert_eq!(alias_target(&world).await, world.collection("live").await);
        world.sql.batch_execute("DELETE FROM repairs").await.unwrap();
    }
}

#[tokio::test]
async fn it_verifies_before_it_switches() {
    let world = shop(6, "100").await;
    let job = start(&world, "reindex", json!({})).await;
    turn_until(&world, &job, "compare").await;
    let path = format!("/collections/{}/documents", world.collection("building").await);
    world.typesense(Method::DELETE, &format!("{path}/p002"), "").await.expect(200);
    let mut stray = world.typesense(Method::GET, &format!("{path}/p003"), "").await.expect(200);
    stray["id"] = "stray".into();
    world.typesense(Method::POST, &path, stray).await.expect(201);

    let progress = &finish(&world, &job).await["progress"];
    assert_eq!((&progress["missing"], &progress["stray"]), (&json!(1), &json!(1)));
    assert_eq!(world.api.searchable("shop").await, products(0..6));
}

#[tokio::test]
async fn faults_in_the_copy_are_made_good() {
    let world = shop(9, "4").await;
    let faults = [Fault::Truncate(1), Fault::FailLine("p005".into(), 500), Fault::Status(503)];
    let mut faults = faults.into_iter();
    world.proxy.script(move |call| match Call::is_import(call) {
        true => faults.next().unwrap_or(Fault::None),
        false => Fault::None,
    });
    let job = finish(&world, &start(&world, "reindex", json!({})).await).await;
    assert_eq!(job["status"], "complete");
    assert_eq!(world.api.searchable("shop").await, products(0..9));
}

#[tokio::test]
async fn it_starts_over_if_its_new_collection_vanishes() {
    let world = shop(9, "4").await;
    let job = start(&world, "reindex", json!({})).await;
    turn_until(&world, &job, "switch").await;
    let path = format!("/collections/{}", world.collection("building").await);
    world.typesense(Method::DELETE, &path, "").await.expect(200);

    assert_eq!(finish(&world, &job).await["status"], "complete");
    assert_eq!(world.api.searchable("shop").await, products(0..9));
}

#[tokio::test]
async fn it_can_be_cancelled_in_mid_turn_and_leaves_nothing() {
    let world = shop(9, "4").await;
    let (live, job) = (world.collection("live").await, start(&world, "reindex", json!({})).await);
    let second = world.api.post("/v1/indexes/shop/reindex", "").await;
    second.refused(409, "reindex_running");
    assert_eq!(second.json["jobId"], job["jobId"]);
    let (built, gate) = (world.collection("building").await, Gate::default());
    world.proxy.once(Call::is_import, Fault::Hold(gate.clone()));
    let cancel = format!("{}/cancel", job["links"]["self"].as_str().unwrap());
    tokio::join!(world.drain(), async {
        gate.reached().await;
        world.api.post(&cancel, "").await.expect(200);
        gate.open().await;
    });

    let job = world.api.job(&job).await;
    assert_eq!((&job["status"], &job["error"]["code"]), (&json!("failed"), &json!("cancelled")));
    let write = world.api.upsert("shop", products(9..10)).await;
    world.drain().await;
    assert_eq!(world.api.job(&write).await["status"], "complete");
    let cancel_write = format!("{}/cancel", write["links"]["self"].as_str().unwrap());
    world.api.post(&cancel_write, "").await.refused(409, "not_cancellable");
    world.advance(61).await;
    world.maintain().await;
    assert!(!exists(&world, &built).await);
    assert_eq!((world.collection("live").await, found(&world).await), (live, 10));
}

#[tokio::test]
async fn a_slug_made_anew_shares_nothing_with_its_past() {
    let world = shop(9, "4").await;
    let job = start(&world, "reindex", json!({})).await;
    turn_until(&world, &job, "compare").await;
    let old = [world.collection("live").await, world.collection("building").await];
    world.api.delete("/v1/indexes/shop").await.expect(204);
    world.api.create_products("shop").await;
    assert_eq!(found(&world).await, 0);
    world.api.upsert("shop", products(20..22)).await;
    world.drain().await;

    assert_eq!(world.api.job(&job).await["error"]["code"], "index_deleted");
    assert_eq!(world.api.searchable("shop").await, products(20..22));
    assert_eq!(alias_target(&world).await, world.collection("live").await);
    assert!(!exists(&world, &old[0]).await && !exists(&world, &old[1]).await);
}
