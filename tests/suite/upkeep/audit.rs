//! Drift is found and repaired, and a lost collection comes back whole.

use penstock_stack::{Dir, Typesense};
use reqwest::Method;
use serde_json::{Value, json};

use super::{finish, found, shop, start};
use crate::harness::{Fault, Setup, World, eventually, products};

fn findings(job: &Value) -> [&Value; 3] {
    ["missing", "outdated", "stray"].map(|name| &job["progress"][name])
}

/// Leaves one document missing, one outdated and one stray.
async fn drift(world: &World) {
    let path = format!("/collections/{}/documents", world.collection("live").await);
    let held = async |id| world.typesense(Method::GET, &format!("{path}/{id}"), "").await.json;
    let (outdated, stray) = (held("p002").await, held("p003").await);
    world.api.patch("shop", json!([{"id": "p002", "price": 99}])).await;
    world.api.remove("shop", json!(["p003"])).await;
    world.drain().await;
    world.typesense(Method::DELETE, &format!("{path}/p001"), "").await.expect(200);
    for document in [outdated, stray] {
        let reply = world.typesense(Method::POST, &format!("{path}?action=upsert"), document).await;
        assert!(reply.status < 300, "{}", reply.text);
    }
}

async fn assert_mirrored(world: &World) {
    let stored = world.api.get("/v1/indexes/shop/documents?limit=250").await.expect(200);
    assert_eq!(world.api.searchable("shop").await, stored["documents"]);
}

#[tokio::test]
async fn it_repairs_and_reports_each_kind_of_drift() {
    // The small batch size makes it work in slices.
    for batch_size in ["100", "2"] {
        let world = shop(60, batch_size).await;
        drift(&world).await;
        let job = finish(&world, &start(&world, "audit", json!({})).await).await;
        assert_eq!((&job["status"], findings(&job)), (&json!("complete"), [&json!(1); 3]));
        assert_mirrored(&world).await;
    }
}

#[tokio::test]
async fn it_runs_on_a_schedule_and_mends_the_alias() {
    let world = shop(5, "100").await;
    drift(&world).await;
    let alias = world.api.get("/v1/indexes/shop").await.json["alias"].take();
    let alias = format!("/aliases/{}", alias.as_str().unwrap());
    world.typesense(Method::DELETE, &alias, "").await.expect(200);
    world.maintain().await;
    assert_eq!(world.count("runs").await, 0);

    world.advance(6 * 3600).await;
    world.maintain().await;
    let jobs = world.api.get("/v1/indexes/shop/jobs?limit=1").await.expect(200);
    assert_eq!(findings(&finish(&world, &jobs["jobs"][0]).await), [&json!(1); 3]);
    assert_mirrored(&world).await;
    world.typesense(Method::GET, &alias, "").await.expect(200);
}

#[tokio::test]
async fn pending_writes_are_not_drift() {
    let world = shop(20, "2").await;
    let job = start(&world, "audit", json!({})).await;
    world.api.upsert("shop", products(20..60)).await;
    world.api.remove("shop", json!(["p000", "p001", "p017", "p018"])).await;
    assert_eq!(findings(&finish(&world, &job).await), [&json!(0); 3]);
}

#[tokio::test]
async fn what_someone_else_wrote_into_the_collection_goes() {
    for (batch_size, id) in [("100", "by hand.1"), ("100", "plain"), ("2", "plain")] {
        let world = shop(30, batch_size).await;
        let path = format!("/collections/{}/documents", world.collection("live").await);
        let tenant = world.organization.0.simple().to_string();
        let foreign = json!({"id": id, "title": "Foreign", "tenantId": tenant});
        world.typesense(Method::POST, &path, foreign).await.expect(201);
        assert_eq!(found(&world).await, 31);

        let job = finish(&world, &start(&world, "audit", json!({})).await).await;
        assert_eq!((&job["progress"]["stray"], found(&world).await), (&json!(1), 30));
    }
}

#[tokio::test]
async fn a_lost_collection_is_unavailable_until_it_is_whole() {
    for noticed_by in ["a write", "a search", "an audit", "the schedule"] {
        let world = shop(10, "3").await;
        let search = async || world.api.post("/v1/indexes/shop/search", "").await;
        let path = format!("/collections/{}", world.collection("live").await);
        world.typesense(Method::DELETE, &path, "").await.expect(200);
        let mut job = None;
        match noticed_by {
            "a write" => {
                job = Some(world.api.patch("shop", json!([{"id": "p001", "price": 9}])).await)
            }
            "a search" => drop(search().await.refused(503, "unavailable").to_owned()),
            "an audit" => job = Some(start(&world, "audit", json!({})).await),
            _ => world.maintain().await,
        }
        assert!(world.worker.turn().await.unwrap(), "it is not noticed by {noticed_by}");
        while world.worker.turn().await.unwrap() {
            let reply = search().await;
            if reply.status != 200 {
                reply.refused(503, "unavailable");
                if let Some(job) = &job {
                    assert_eq!(world.api.job(job).await["status"], "pending");
                }
            } else {
                assert_eq!(reply.json["found"], 10, "when noticed by {noticed_by}");
            }
        }
        assert_mirrored(&world).await;
        if let Some(job) = &job {
            assert_eq!(finish(&world, job).await["status"], "complete");
        }
    }
}

#[tokio::test]
async fn a_node_that_is_still_loading_is_not_taken_for_drift_or_loss() {
    let world = shop(10, "100").await;
    let job = start(&world, "audit", json!({})).await;
    // First it serves no write. Then its reads miss the collection, though its writes find it.
    world.proxy.take_calls();
    world.proxy.script(|_| Fault::Status(503));
    world.pass(20, 10).await;
    let is_no_read = |path: &str| path.contains("/import") || path.starts_with("/presets");
    assert!(world.proxy.take_calls().iter().all(|call| is_no_read(&call.path)));
    world.proxy.script(|call| match call.path.contains("/import") {
        true => Fault::None,
        false => Fault::Status(404),
    });
    world.pass(20, 10).await;
    world.proxy.heal();

    let job = finish(&world, &job).await;
    assert_eq!((findings(&job), &job["progress"]["rebuilt"]), ([&json!(0); 3], &json!(false)));
    assert_eq!(world.count("collections").await, 1);
}

#[tokio::test]
async fn everything_returns_after_the_data_directory_is_wiped() {
    let engine = Typesense::start(&Dir::temporary().unwrap()).unwrap();
    let world = World::with(Setup { typesense: Some(&engine), ..Setup::default() }).await;
    let tenants = [world.api.clone(), world.another_tenant().await];
    for tenant in &tenants {
        tenant.create_products("shop").await;
        tenant.upsert("shop", products(0..200)).await;
    }
    world.drain().await;
    engine.wipe().unwrap();

    world.start_worker();
    let rebuilt = "collections WHERE state = 'live' AND version = 2";
    eventually("both are rebuilt", async || world.count(rebuilt).await == 2).await;
    for tenant in &tenants {
        assert_eq!(tenant.searchable("shop").await, products(0..200));
    }
}

#[tokio::test]
async fn a_write_that_changes_nothing_is_pending_while_the_collection_is_lost() {
    // From the moment that a search has missed it, and after the worker has confirmed the loss.
    for turns in [0, 1, 2] {
        // Its rebuild takes several turns, since it does not fit in one batch.
        let world = shop(4, "4").await;
        world.api.upsert("shop", json!([{"id": "v", "title": "New", "_version": 9}])).await;
        world.drain().await;
        let path = format!("/collections/{}", world.collection("live").await);
        world.typesense(Method::DELETE, &path, "").await.expect(200);
        world.api.post("/v1/indexes/shop/search", "").await.refused(503, "unavailable");
        for _ in 0..turns {
            world.worker.turn().await.unwrap();
        }
        let stale = json!({"id": "v", "title": "Old", "_version": 1});
        let job = world.api.upsert("shop", json!([products(0..1)[0], stale])).await;
        assert_eq!(job["counts"]["pending"], 2, "after {turns} turns");

        while world.api.job(&job).await["status"] == "pending" {
            world.advance(2).await;
            assert!(world.worker.turn().await.unwrap());
        }
        assert_eq!(found(&world).await, 5);
        world.pass(10, 2).await;
        assert_eq!(world.api.upsert("shop", products(0..1)).await["status"], "complete");
    }
}

#[tokio::test]
async fn a_failure_lasts_as_long_as_the_difference_and_audits_retry_it() {
    for is_delete in [true, false] {
        let world = shop(5, "100").await;
        let failures = async || world.api.get("/v1/indexes/shop").await.json["failures"].take();
        world.proxy.script(|call| match call.is_delete() || call.is_import() {
            true => Fault::Status(400),
            false => Fault::None,
        });
        let write = match is_delete {
            true => world.api.remove("shop", json!(["p001"])).await,
            false => world.api.patch("shop", json!([{"id": "p001", "price": 99}])).await,
        };
        assert_eq!(finish(&world, &write).await["status"], "failed");

        // The chores expire jobs, and start an audit.
        world.advance(8 * 86_400).await;
        world.maintain().await;
        assert_eq!(failures().await, 1);
        let audit = finish(&world, &start(&world, "audit", json!({})).await).await;
        assert_eq!((&audit["counts"]["failed"], failures().await), (&json!(1), json!(1)));
        assert_eq!(audit["progress"]["stray"], i64::from(is_delete));
        let why = world.cli(&["why", "-i", "shop", "p001", "--json"]).await.stdout;
        let verdict = serde_json::from_slice::<Value>(&why).unwrap()["verdict"].take();
        assert_eq!(verdict, if is_delete { "delete_rejected" } else { "rejected" });

        world.proxy.heal();
        finish(&world, &start(&world, "audit", json!({})).await).await;
        assert_eq!(failures().await, 0);
        assert_mirrored(&world).await;
    }
}

#[tokio::test]
async fn a_repair_that_fails_is_listed_once_and_fails_the_command() {
    let world = shop(5, "100").await;
    world.proxy.script(|call| if call.is_delete() { Fault::Status(400) } else { Fault::None });
    // Both writes are pending together, and fail together.
    for _ in 0..2 {
        world.api.remove("shop", json!(["p001"])).await;
    }
    world.drain().await;
    assert_eq!(world.api.get("/v1/indexes/shop").await.json["failures"], 1);

    world.start_worker();
    let ran = world.cli(&["audit", "-i", "shop"]).await;
    assert_eq!(ran.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&ran.stdout).contains("could not repair all"));
}
