//! Per document, the last accepted write wins, or the highest version.

use futures_util::future::join_all;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::{Value, json};

use super::{shop, statuses, titled};
use crate::harness::{Call, Fault, Gate, Served};

fn versioned(id: &str, version: i64) -> Value {
    json!({"id": id, "title": format!("v{version}"), "_version": version})
}

#[tokio::test]
async fn a_lower_version_is_stale() {
    let world = shop(&[]).await;
    world.api.upsert("shop", json!([versioned("a", 8)])).await;
    let late = world.api.upsert("shop", json!([versioned("a", 7)])).await;
    let receipt = &late["receipts"][0];
    assert_eq!([&receipt["result"], &receipt["status"]], ["stale", "pending"], "8 is not in yet");
    world.drain().await;
    assert_eq!(world.api.searchable("shop").await, titled("a", "v8"));
    assert_eq!(statuses(&world, &late).await, ["complete"]);
}

#[tokio::test]
async fn unchanged_content_is_skipped_but_moves_the_version() {
    let world = shop(&[]).await;
    let api = &world.api;
    api.upsert("shop", r#"[{"id": "a", "title": "v1", "price": 2, "_version": 1}]"#).await;
    world.drain().await;
    world.proxy.take_calls();

    let same = api.upsert("shop", r#"[{"_version":9,"price":2,"title":"v\u0031","id":"a"}]"#).await;
    let receipt = &same["receipts"][0];
    assert_eq!([&receipt["result"], &receipt["status"]], ["unchanged", "complete"]);
    let between = api.upsert("shop", json!([versioned("a", 5)])).await;
    assert_eq!(between["receipts"][0]["result"], "stale");
    world.drain().await;
    assert_eq!(world.proxy.take_calls().len(), 0);

    api.upsert("shop", titled("a", "No version")).await;
    assert_eq!(api.get("/v1/indexes/shop/documents/a").await.json["version"], 9);
}

#[tokio::test]
async fn a_versioned_delete_outlasts_a_restart_and_retention() {
    let world = shop(&["--retention", "10"]).await;
    world.api.upsert("shop", json!([versioned("seen", 1)])).await;
    let deletes = json!([{"id": "seen", "_version": 5}, {"id": "never", "_version": 5}]);
    world.api.remove("shop", deletes).await;
    world.drain().await;
    world.advance(400 * 86_400).await;
    world.maintain().await;

    let restarted =
        Served::start(world.command(&["serve", "--role", "api", "--log-level", "warn"])).await;
    let api = crate::harness::Caller::new(&restarted.url, &world.api.key);
    let late = api.upsert("shop", json!([versioned("seen", 4), versioned("never", 4)])).await;
    assert_eq!(late["results"]["stale"], 2);
    world.drain().await;
    assert_eq!(api.searchable("shop").await, json!([]));
}

#[tokio::test]
async fn a_retried_write_does_not_undo_the_next() {
    let world = shop(&[]).await;
    world.proxy.once(Call::is_import, Fault::FailLine("a".into(), 500));
    let first = world.api.upsert("shop", titled("a", "First")).await;
    world.worker.turn().await.unwrap();
    assert_eq!(statuses(&world, &first).await, ["pending"]);
    world.api.upsert("shop", titled("a", "Second")).await;
    world.pass(10, 5).await;
    assert_eq!(world.api.searchable("shop").await, titled("a", "Second"));
    assert_eq!(statuses(&world, &first).await, ["complete"]);
}

#[tokio::test]
async fn a_write_during_its_documents_import_is_projected_too() {
    let (world, gate) = (shop(&[]).await, Gate::default());
    world.proxy.once(Call::is_import, Fault::Hold(gate.clone()));
    let first = world.api.upsert("shop", titled("a", "First")).await;
    let (_, second) = tokio::join!(world.worker.turn(), async {
        gate.reached().await;
        let second = world.api.upsert("shop", titled("a", "Second")).await;
        gate.open().await;
        second
    });
    assert_eq!(statuses(&world, &first).await, ["complete"]);
    assert_eq!(statuses(&world, &second).await, ["pending"]);
    world.drain().await;
    assert_eq!(world.api.searchable("shop").await, titled("a", "Second"));
}

#[tokio::test]
async fn patches_build_on_writes_that_are_still_pending() {
    let world = shop(&[]).await;
    let api = &world.api;
    api.upsert("shop", json!([{"id": "a", "title": "A", "more": {"x": 1, "y": 2}}])).await;
    api.patch("shop", json!([{"id": "a", "price": 5}])).await;
    api.patch("shop", json!([{"id": "a", "colour": "red", "more": {"x": null}}])).await;
    world.drain().await;
    let whole = json!([{"id": "a", "title": "A", "price": 5, "colour": "red", "more": {"y": 2}}]);
    assert_eq!(api.searchable("shop").await, whole);

    api.patch("shop", json!([{"id": "a", "colour": null}])).await;
    world.drain().await;
    assert_eq!(api.found("shop", json!({"filter_by": "colour:=red"})).await.len(), 0);
    assert_eq!(api.searchable("shop").await[0].get("colour"), None);
    let absent = api.patch("shop", json!([{"id": "b", "price": 1}])).await;
    assert_eq!(absent["receipts"][0]["errors"][0]["code"], "document_not_found");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn racing_writers_of_new_ids_agree_on_the_winner() {
    let world = shop(&[]).await;
    world.start_worker();
    let mut random = StdRng::seed_from_u64(7);
    for round in 0..5 {
        let mut versions: Vec<_> = (1..=12).collect();
        versions.shuffle(&mut random);
        let jobs = join_all(versions.into_iter().map(|version| {
            let mut documents: Vec<_> =
                (0..40).map(|n| versioned(&format!("{round}-{n}"), version)).collect();
            if version % 2 == 0 {
                documents.reverse();
            }
            world.api.upsert("shop", Value::from(documents))
        }))
        .await;
        let created: i64 = jobs.iter().map(|job| job["results"]["created"].as_i64().unwrap()).sum();
        assert_eq!(created, 40);
        for job in jobs {
            let path = format!("{}?wait=20", job["links"]["self"].as_str().unwrap());
            assert_eq!(world.api.get(&path).await.json["status"], "complete");
        }
    }
    let found = world.api.found("shop", json!({})).await;
    assert_eq!(found.iter().filter(|document| document["title"] == "v12").count(), 200);
    assert_eq!(world.api.get("/v1/indexes/shop").await.json["documents"], 200);
}

#[tokio::test]
async fn racing_patches_lose_no_field() {
    let world = shop(&[]).await;
    world.api.upsert("shop", titled("a", "A")).await;
    let patch = |n| world.api.patch("shop", json!([{"id": "a", format!("field{n}"): n}]));
    join_all((0..30).map(patch)).await;
    world.drain().await;
    assert_eq!(world.api.searchable("shop").await[0].as_object().unwrap().len(), 32);
}
