//! While the provider is down, only writes that need a new vector wait.

use std::time::{Duration, Instant};

use penstock_wire::DocumentId;
use serde_json::json;

use super::{
    fields, held, index, lamps, load,
    provider::{Answer, vector},
    shop, status,
};
use crate::harness::{eventually, products};

#[tokio::test]
async fn thousands_wait_at_no_cost_while_everything_else_goes_on() {
    let (world, provider) = shop().await;
    load(&world, lamps(0..3)).await;
    world.api.create_products("plain").await;
    provider.go_down();
    let waiting = world.api.upsert("shop", lamps(3..3003)).await;
    let others = [
        world.api.patch("shop", json!([{"id": "p0", "price": 99}])).await,
        world.api.remove("shop", json!(["p1"])).await,
        world.api.upsert("shop", json!([{"id": "no-text"}])).await,
        world.api.upsert("plain", products(0..30)).await,
    ];
    world.drain().await;
    for job in &others {
        assert_eq!(status(&world, job).await, "complete");
    }

    provider.take_calls();
    world.pass(7200, 240).await;
    assert!(provider.take_calls().len() <= 30 * 4, "it calls more than once a backoff");
    assert!(!world.worker.turn().await.unwrap() && !world.worker.embed_turn().await.unwrap());
    assert_eq!(world.api.job(&waiting).await["counts"]["pending"], 3000);
    assert_eq!(world.count("outbox WHERE attempts > 0").await, 0);
    let behind = index(&world).await;
    assert!(behind["lagSeconds"].as_f64().unwrap() >= 7200.0, "{behind}");
    assert!(behind["lastError"].as_str().unwrap().contains("embeddings provider is unavailable"));

    provider.heal();
    world.pass(10, 10).await;
    assert_eq!(status(&world, &waiting).await, "complete");
    assert_eq!(provider.take_texts().len(), 3000);
    let level = index(&world).await;
    assert_eq!((&level["backlog"], &level["lastError"]), (&json!(0), &json!(null)));
}

#[tokio::test]
async fn a_later_write_that_needs_no_vector_completes_the_one_that_waits() {
    let (world, provider) = shop().await;
    load(&world, lamps(0..2)).await;
    provider.go_down();
    let renamed = (0..3).map(|n| json!({"id": format!("p{n}"), "title": format!("Draft {n}")}));
    let waiting = load(&world, renamed.collect()).await;
    assert_eq!(held(&world, "p0").await, vector("small", "Lamp 0"));

    world.api.remove("shop", json!(["p0"])).await;
    load(&world, json!([{"id": "p1", "title": "Lamp 1"}, {"id": "p2", "title": "Final"}])).await;
    let receipts = world.api.receipts(&waiting).await;
    let statuses: Vec<_> = receipts.iter().map(|receipt| &receipt["status"]).collect();
    assert_eq!(statuses, ["complete", "complete", "pending"]);

    provider.take_calls();
    provider.heal();
    world.pass(10, 10).await;
    assert_eq!(provider.take_texts(), ["Final"]);
    assert_eq!(status(&world, &waiting).await, "complete");
    assert_eq!(held(&world, "p2").await, vector("small", "Final"));
}

#[tokio::test]
async fn an_edit_passes_a_load_on_the_way_to_the_provider() {
    let (world, _provider) = shop().await;
    world.api.upsert("shop", lamps(0..600)).await;
    world.worker.turn().await.unwrap();
    let edit = world.api.upsert("shop", lamps(600..601)).await;
    world.worker.turn().await.unwrap();
    world.worker.embed_turn().await.unwrap();
    world.worker.turn().await.unwrap();
    assert_eq!(status(&world, &edit).await, "complete");
    assert!(index(&world).await["backlog"].as_u64().unwrap() > 400);
}

#[tokio::test]
async fn a_provider_that_hangs_holds_no_index_and_no_loop() {
    for as_lambda in [false, true] {
        let (world, provider) = shop().await;
        load(&world, lamps(0..1)).await;
        provider.always(Answer::Hang);
        let waiting = world.api.upsert("shop", lamps(1..9)).await;
        for slug in ["a", "b", "c", "d"] {
            world.api.create_index(slug, fields("small", 8)).await;
            world.api.upsert(slug, lamps(1..2)).await;
        }
        let worker = world.worker.clone();
        if as_lambda {
            tokio::spawn(
                async move { worker.drain(Instant::now() + Duration::from_secs(600)).await },
            );
        } else {
            world.start_worker();
        }
        let calling = async || world.count("text_queues WHERE token IS NOT NULL").await > 0;
        eventually("a call hangs", calling).await;

        let price = world.api.patch("shop", json!([{"id": "p0", "price": 7}])).await;
        eventually("the price is in", async || status(&world, &price).await == "complete").await;
        assert_eq!(world.count("text_queues WHERE outages > 0").await, 0, "a call ended first");
        assert_eq!(status(&world, &waiting).await, "pending");
    }
}

#[tokio::test]
async fn one_drain_takes_a_write_through_the_provider() {
    let (world, _provider) = shop().await;
    let job = world.api.upsert("shop", lamps(0..300)).await;
    let drained = world.worker.drain(Instant::now() + Duration::from_secs(600)).await.unwrap();
    assert!(!drained.more);
    assert_eq!(status(&world, &job).await, "complete");
    assert_eq!(world.store.queue.next_due().await.unwrap(), None);
}

#[tokio::test]
async fn a_dead_workers_texts_are_taken_over() {
    let (world, _provider) = shop().await;
    let job = world.api.upsert("shop", lamps(0..3)).await;
    world.worker.turn().await.unwrap();
    world.store.vectors.claim_texts(None, Duration::from_secs(500)).await.unwrap().unwrap();
    world.drain().await;
    assert_eq!(status(&world, &job).await, "pending");
    world.pass(501, 501).await;
    assert_eq!(status(&world, &job).await, "complete");
}

#[tokio::test]
async fn a_document_waits_for_all_its_vectors_and_deleting_its_index_fails_it() {
    let (world, provider) = shop().await;
    let mut two = fields("small", 8);
    let second = json!({"name": "other", "type": "float[]", "numDim": 8,
                        "embed": {"from": ["title"], "model": "slow"}});
    two.as_array_mut().unwrap().push(second);
    world.api.create_index("two", two).await;
    let whole = world.api.upsert("two", lamps(0..1)).await;
    world.drain().await;
    assert_eq!(status(&world, &whole).await, "complete");
    let found = world.api.found("two", json!({"include_fields": "meaning,other"})).await;
    assert_eq!(
        found,
        [json!({"meaning": vector("small", "Lamp 0"), "other": vector("slow", "Lamp 0")})]
    );

    provider.script(|asked| match &*asked.model {
        "slow" => Answer::Body(503, json!({})),
        _ => Answer::Vectors,
    });
    let half = world.api.upsert("two", lamps(1..2)).await;
    world.pass(20, 10).await;
    assert_eq!(status(&world, &half).await, "pending");
    world.api.delete("/v1/indexes/two").await.expect(204);
    assert_eq!(world.api.receipts(&half).await[0]["errors"][0]["code"], "index_deleted");
}

#[tokio::test]
async fn a_repair_of_a_waiting_document_waits_too_and_spends_no_pass() {
    let (world, provider) = shop().await;
    load(&world, lamps(0..1)).await;
    provider.go_down();
    let job = load(&world, json!([{"id": "p0", "title": "Renamed"}])).await;
    let shop = serde_json::from_value(index(&world).await["id"].take()).unwrap();
    world
        .store
        .queue
        .repair_after_lost_lease(shop, vec![&DocumentId::trusted("p0".to_owned())])
        .await
        .unwrap();
    world.pass(1200, 120).await;
    assert_eq!(world.count("repairs WHERE passes = 0 AND attempts = 0").await, 1);
    assert_eq!(held(&world, "p0").await, vector("small", "Lamp 0"));

    provider.heal();
    world.pass(4200, 600).await;
    assert_eq!(status(&world, &job).await, "complete");
    assert_eq!(held(&world, "p0").await, vector("small", "Renamed"));
    assert_eq!(world.count("repairs").await, 0);
}
