//! An erased document is nowhere, and nothing brings it back.

use reqwest::Method;
use serde_json::{Value, json};

use super::{
    SHOP, ask_to_erase, ask_to_undo, assert_holds, finish, now, restore, tables_that_hold, text,
    undo, write,
};
use crate::{
    embeddings::{self, provider::vector},
    harness::{Reply, World},
};

/// It is in each of the person's ids and values, and nowhere else.
const TRACE: &str = "zq7x";

/// Asserts that the trace is in no table, and in no document or curation of any of the index's collections.
pub(super) async fn assert_no_trace(world: &World, collections: &[String]) {
    assert_eq!(tables_that_hold(&world.sql, &[TRACE]).await, [""; 0]);
    for (name, part) in
        collections.iter().flat_map(|name| [(name, "documents/export"), (name, "overrides")])
    {
        let held = world.typesense(Method::GET, &format!("/collections/{name}/{part}"), "").await;
        assert!(!held.text.contains(TRACE), "{name} has {}", held.text);
    }
}

async fn post(world: &World, path: &str, body: Value) -> Value {
    world.api.post(&format!("{SHOP}/{path}"), body).await.expect(202)
}

#[tokio::test]
async fn the_ids_and_their_values_are_nowhere_in_the_database_or_in_typesense() {
    let (world, provider) = embeddings::shop().await;
    let ids = ["zq7x-stored", "zq7x deleted/é", "zq7x-refused", "zq7x-waiting"];
    let [stored, deleted, refused, waiting] = ids;
    let person = |id: &str, title: &str| json!({"id": id, "title": format!("{TRACE} {title}"), "_version": 1});
    let keyed = || {
        let request = world.api.request(Method::POST, &format!("{SHOP}/documents:batch"));
        let documents = json!([person(stored, "first"), person(deleted, "gone"), {"id": "other", "title": "Lamp"}]);
        Reply::to(
            request
                .header("idempotency-key", format!("send-{stored}"))
                .json(&json!({"documents": documents})),
        )
    };
    let first = finish(&world, &keyed().await.expect(202)).await;
    let before = now(&world).await;
    let sync = world.api.post(&format!("{SHOP}/syncs"), "").await.expect(201);
    let changed =
        finish(&world, &world.api.upsert("shop", json!([person(stored, "second")])).await).await;
    let removed = world.api.remove("shop", json!([{"id": deleted, "_version": 2}])).await;
    finish(&world, &ask_to_undo(&world, &changed, json!({"dryRun": true})).await.expect(202)).await;
    world
        .api
        .upsert("shop", json!([{"id": refused, "price": format!("{TRACE} is no number")}]))
        .await;
    for (name, pins) in [("one", &[stored][..]), ("two", &[stored, "other"])] {
        let includes =
            Vec::from_iter(pins.iter().zip(1..).map(|(id, at)| json!({"id": id, "position": at})));
        let curation = json!({"rule": {"query": name, "match": "exact"}, "includes": includes});
        world
            .api
            .send(Method::PUT, &format!("{SHOP}/curations/{name}"), curation)
            .await
            .expect(202);
    }
    let mut collections = vec![world.collection("live").await];
    finish(&world, &post(&world, "reindex", json!({})).await).await;
    collections.push(world.collection("live").await);
    provider.go_down();
    let pending = world.api.upsert("shop", json!([person(waiting, "new")])).await;
    world.drain().await;
    let holding = "dead_letters documents failed_receipts history jobs outbox rules runs sync_ids texts vector_uses";
    assert_eq!(tables_that_hold(&world.sql, &[TRACE]).await.join(" "), holding);

    let request = world.api.request(Method::POST, &format!("{SHOP}/documents:erase"));
    let request =
        request.header("idempotency-key", format!("erase-{stored}")).json(&json!({"ids": ids}));
    let job = finish(&world, &Reply::to(request).await.expect(202)).await;
    let erased = json!({
        "documents": 2, "history": 2, "failures": 1, "receipts": 6, "texts": 1, "vectors": 3, "curations": 2,
        "failuresWithoutId": 0,
    });
    assert_eq!([&job["status"], &job["erased"]], [&json!("complete"), &erased]);
    assert_no_trace(&world, &collections).await;
    assert_eq!(
        (world.count("vectors").await, embeddings::held(&world, "other").await),
        (1, vector("small", "Lamp"))
    );
    assert_eq!(world.api.found("shop", json!({"q": "two", "query_by": "title"})).await.len(), 1);
    assert_eq!(world.api.job(&pending).await["status"], "complete");

    provider.heal();
    assert_eq!(keyed().await.expect(202)["jobId"], first["jobId"]);
    post(&world, "failures:replay", json!({})).await;
    for job in [&changed, &removed] {
        undo(&world, job).await;
    }
    restore(&world, &before).await;
    let late =
        world.api.upsert("shop", json!([person(stored, "late"), person(deleted, "late")])).await;
    assert_eq!(late["results"]["stale"], 2);
    ask_to_undo(&world, &job, json!({})).await.refused(409, "not_undoable");
    world.drain().await;
    assert_no_trace(&world, &collections).await;
    let sync = world.api.get(&format!("/v1/syncs/{}", text(&sync["syncId"]))).await.expect(200);
    assert_eq!([&sync["documents"], &sync["wouldDelete"]], [1, 1]);
}

#[tokio::test]
async fn a_write_fails_while_it_runs_and_a_newer_one_is_taken_afterwards() {
    let world = World::with_shop().await;
    let versioned =
        |version| json!([{"id": TRACE, "title": "Lamp", "price": 2, "_version": version}]);
    world.api.upsert("shop", versioned(5)).await;
    let jobs = [ask_to_erase(&world, &[TRACE]).await, ask_to_erase(&world, &[TRACE, TRACE]).await];
    world
        .api
        .get(&format!("{SHOP}/documents/{TRACE}/history"))
        .await
        .refused(404, "document_not_found");
    let during = write(&world, &[(TRACE, 1), ("a", 1)]).await;
    assert_eq!(
        [&during["receipts"][0]["errors"][0]["code"], &during["receipts"][1]["result"]],
        ["erased", "created"]
    );
    let typesense = world.api.as_typesense_client();
    assert_eq!(
        typesense
            .post("/collections/shop/documents", json!({"id": TRACE, "title": "Lamp"}))
            .await
            .status,
        400
    );
    while world.api.job(&jobs[0]).await["status"] == "pending" {
        world.worker.turn().await.unwrap();
    }
    assert_no_trace(&world, &[world.collection("live").await]).await;
    assert_eq!(finish(&world, &jobs[1]).await["status"], "complete");

    assert_eq!(world.api.upsert("shop", versioned(5)).await["results"]["stale"], 1);
    assert_eq!(world.api.upsert("shop", versioned(6)).await["results"]["created"], 1);
    assert_holds(&world, &[("a", 1), (TRACE, 2)]).await;
}

#[tokio::test]
async fn a_failure_with_no_id_is_reported_and_can_be_dismissed() {
    let world = World::with_shop().await;
    let job = world.api.upsert("shop", json!([{"title": TRACE}, {"id": "kept"}])).await;
    assert_eq!(
        finish(&world, &ask_to_erase(&world, &["a"]).await).await["erased"]["failuresWithoutId"],
        1
    );
    let dismiss = json!({"ids": [job["receipts"][0]["id"]]});
    world.api.create_products("other").await;
    for (index, dismissed) in [("other", 0), ("shop", 1), ("shop", 0)] {
        let reply =
            world.api.post(&format!("/v1/indexes/{index}/failures:dismiss"), &dismiss).await;
        assert_eq!(reply.expect(200), json!({"dismissed": dismissed}));
    }
    assert_no_trace(&world, &[]).await;
    assert_eq!(
        [
            &world.api.get(SHOP).await.json["failures"],
            &world.api.job(&job).await["counts"]["failed"]
        ],
        [1, 2]
    );
}

#[tokio::test]
async fn it_takes_the_most_ids_of_the_greatest_length_and_refuses_more() {
    let world = World::with_shop().await;
    let ids = Vec::from_iter(
        (0..5_000).map(|n| format!("{TRACE}{n}{}", "é".repeat(if n < 50 { 250 } else { 0 }))),
    );
    let ids = Vec::from_iter(ids.iter().map(String::as_str));
    write(&world, &Vec::from_iter(ids.iter().map(|id| (*id, 1)))).await;
    write(&world, &[("a", 1)]).await;
    world.drain().await;
    assert_eq!(
        finish(&world, &ask_to_erase(&world, &ids).await).await["results"]["deleted"],
        5_000
    );
    assert_no_trace(&world, &[world.collection("live").await]).await;
    assert_holds(&world, &[("a", 1)]).await;

    let path = format!("{SHOP}/documents:erase");
    world.api.post(&path, json!({"ids": vec!["a"; 5_001]})).await.refused(413, "payload_too_large");
    for body in [json!({"ids": []}), json!({"ids": [""]}), json!({"ids": ["a"], "dryRun": true})] {
        world.api.post(&path, body).await.refused(400, "invalid_request");
    }
}

#[tokio::test]
async fn no_idempotency_key_keeps_the_id_and_each_still_finds_its_job() {
    let world = World::with_shop().await;
    let send = async |verb: &str, key: &str, body: Value| {
        let request =
            world.api.request(Method::POST, &format!("{SHOP}/documents:{verb}")).json(&body);
        Reply::to(request.header("idempotency-key", format!("{key}-{TRACE}"))).await.expect(202)["jobId"].take()
    };
    let page = json!({"documents": [{"id": TRACE, "title": "Lamp", "price": 2, "_version": 5}]});
    send("batch", "before", page.clone()).await;
    send("updateByFilter", "filter", json!({"filter_by": "price:2", "patch": {"price": 3}})).await;
    let job = ask_to_erase(&world, &[TRACE]).await;
    send("batch", "during", page.clone()).await;
    finish(&world, &job).await;
    let late = send("batch", "after", page.clone()).await;
    assert_no_trace(&world, &[world.collection("live").await]).await;
    assert_eq!(send("batch", "after", page).await, late);
}

#[tokio::test]
async fn a_late_write_neither_replaces_a_new_document_nor_has_a_sync_delete_it() {
    let world = World::with_shop().await;
    let old = json!([{"id": "a", "title": TRACE, "price": 5, "_version": 5}]);
    world.api.upsert("shop", &old).await;
    finish(&world, &ask_to_erase(&world, &["a"]).await).await;
    write(&world, &[("a", 1)]).await;

    let sync = world.api.post(&format!("{SHOP}/syncs"), "").await.expect(201);
    let (sync, page) = (text(&sync["syncId"]), json!({"documents": old}));
    let page =
        world.api.post(&format!("{SHOP}/documents:batch?sync={sync}"), page).await.expect(202);
    assert_eq!(
        [&page["receipts"][0]["documentId"], &page["receipts"][0]["result"]],
        ["a", "stale"]
    );
    finish(&world, &world.api.post(&format!("/v1/syncs/{sync}/commit"), "").await.expect(202))
        .await;
    assert_holds(&world, &[("a", 1)]).await;
}
