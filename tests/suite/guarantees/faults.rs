//! A rejection fails one document, a passing fault retries one, and an outage fails none.

use std::sync::Arc;

use penstock_stack::free_port;
use penstock_typesense::Typesense;
use penstock_worker::Worker;
use serde_json::json;

use super::{shop, statuses, titled};
use crate::harness::{Call, Fault, Proxy, products, secret, settings, shared_typesense};

#[tokio::test]
async fn only_the_line_that_failed_is_retried() {
    let world = shop(&[]).await;
    world.proxy.once(Call::is_import, Fault::FailLine("p001".into(), 500));
    let job = world.api.upsert("shop", products(0..3)).await;
    world.worker.turn().await.unwrap();
    assert_eq!(statuses(&world, &job).await, ["complete", "pending", "complete"]);
    world.proxy.take_calls();
    world.pass(2, 2).await;
    assert_eq!(world.proxy.take_imports(), [["p001"]]);
    assert_eq!(world.api.job(&job).await["status"], "complete");
}

#[tokio::test]
async fn only_the_lines_missing_from_an_answer_are_retried() {
    let world = shop(&[]).await;
    world.proxy.once(Call::is_import, Fault::Truncate(2));
    let job = world.api.upsert("shop", products(0..4)).await;
    world.worker.turn().await.unwrap();
    assert_eq!(statuses(&world, &job).await, ["complete", "complete", "pending", "pending"]);
    world.proxy.take_calls();
    world.drain().await;
    assert_eq!(world.proxy.take_imports().concat()[..2], ["p002", "p003"]);
    assert_eq!(world.api.searchable("shop").await, products(0..4));
}

#[tokio::test]
async fn an_outage_longer_than_the_retry_budget_fails_nothing() {
    for status in [503, 429, 422, 401, 502] {
        let world = shop(&[]).await;
        world.proxy.script(move |_| Fault::Status(status));
        let job = world.api.upsert("shop", products(0..3)).await;
        world.pass(1_800, 60).await;
        assert_eq!(statuses(&world, &job).await, ["pending"; 3], "at {status}");
        let index = world.api.get("/v1/indexes/shop").await.expect(200);
        assert!(index["lastError"].as_str().unwrap().contains(&status.to_string()));
        assert!(index["lagSeconds"].as_f64().unwrap() >= 1_800.0);

        world.proxy.heal();
        world.pass(11, 11).await;
        assert_eq!(world.api.job(&job).await["status"], "complete", "after {status}");
    }
}

#[tokio::test]
async fn a_line_that_keeps_failing_is_given_up_and_can_be_replayed() {
    let world = shop(&[]).await;
    world.proxy.script(|call| match call.is_import() {
        true => Fault::FailLine("a".into(), 500),
        false => Fault::None,
    });
    let job = world.api.upsert("shop", titled("a", "A")).await;
    world.pass(660, 60).await;
    assert_eq!(world.api.receipts(&job).await[0]["errors"][0]["code"], "retries_exhausted");
    assert_eq!(world.proxy.take_imports().len(), 10);

    world.proxy.heal();
    let resent = world.api.upsert("shop", titled("a", "A")).await;
    assert_eq!(resent["receipts"][0]["status"], "pending", "unchanged, but not searchable");
    world.drain().await;
    assert_eq!(world.api.searchable("shop").await, titled("a", "A"));
    assert_eq!(world.api.get("/v1/indexes/shop").await.json["failures"], 0);
}

#[tokio::test]
async fn a_document_that_breaks_whole_requests_is_found_by_halving() {
    let world = shop(&[]).await;
    world.proxy.script(|call| match call.is_import() && call.ids().contains(&"p021".to_owned()) {
        true => Fault::Status(400),
        false => Fault::None,
    });
    let job = world.api.upsert("shop", products(0..40)).await;
    world.drain().await;
    let receipts = world.api.receipts(&job).await;
    assert_eq!(receipts[21]["errors"][0]["code"], "rejected");
    assert_eq!(world.api.job(&job).await["counts"]["complete"], 39);
    assert!(world.proxy.take_imports().len() < 30);
}

#[tokio::test]
async fn what_typesense_itself_rejects_fails_at_once() {
    let world = shop(&[]).await;
    let api = &world.api;
    api.create_index("nested", json!([{"name": "maker", "type": "object"}])).await;
    // In an index that an upgrade has yet to rebuild, only Typesense knows a nested field's type.
    world.leave_types_to_typesense().await;
    let documents =
        json!([{"id": "a", "maker": {"size": 1}}, {"id": "b", "maker": {"size": "XL"}}]);
    let job = api.upsert("nested", documents).await;
    world.drain().await;
    assert_eq!(statuses(&world, &job).await, ["complete", "failed"]);
    assert_eq!(api.get("/v1/indexes/nested/documents/b").await.json["status"], "failed");
}

#[tokio::test]
async fn writes_fail_over_to_the_node_that_is_up() {
    let world = shop(&[]).await;
    let lagging = Proxy::start(shared_typesense().url()).await;
    lagging.script(|_| Fault::Status(503));
    let dead = format!("http://127.0.0.1:{}", free_port().unwrap());
    let nodes =
        settings(&["--typesense-url", &format!("{dead},{},{}", lagging.url, world.proxy.url)]);
    let typesense = Typesense::new(secret(shared_typesense().api_key()), &nodes).unwrap();
    let embeddings = penstock_embeddings::Embeddings::new(&settings(&[]), None).unwrap();
    let worker = Worker::new(
        world.store.clone(),
        world.cluster_keys.clients(typesense),
        embeddings,
        penstock_webhooks::Sender::new(&settings(&[])).unwrap(),
        Arc::default(),
        settings(&[]),
    );
    for id in ["a", "b"] {
        let job = world.api.upsert("shop", titled(id, "Title")).await;
        worker.turn().await.unwrap();
        assert_eq!(statuses(&world, &job).await, ["complete"]);
    }
    assert_eq!(lagging.take_calls().len(), 1, "it stays with the node that works");
}
