//! Changing the model is a reindex, which waits for the provider and for nothing else.

use serde_json::{Value, json};

use super::{
    fields, held, index, lamps, load,
    provider::{Answer, vector},
    shop, status,
};
use crate::harness::World;

async fn reindex(world: &World, options: Value) -> Value {
    let job = world.api.post("/v1/indexes/shop/reindex", options).await.expect(202);
    world.pass(6, 2).await;
    job
}

#[tokio::test]
async fn only_a_new_model_makes_calls() {
    let (world, provider) = shop().await;
    load(&world, lamps(0..50)).await;
    provider.take_calls();
    let steps = [
        (json!({}), "small", 0),
        (json!({"fields": fields("wide", 1536), "dryRun": true}), "small", 0),
        (json!({"fields": fields("wide", 1536)}), "wide", 50),
        (json!({"rollback": true}), "small", 0),
    ];
    for (options, model, texts) in steps {
        let job = reindex(&world, options).await;
        assert_eq!(status(&world, &job).await, "complete");
        assert_eq!(provider.take_texts().len(), texts);
        assert_eq!(held(&world, "p7").await, vector(model, "Lamp 7"));
    }
}

#[tokio::test]
async fn a_reindex_waits_for_its_model_while_writes_use_the_old_one() {
    let (world, provider) = shop().await;
    load(&world, lamps(0..50)).await;
    provider.script(|asked| match &*asked.model {
        "next" => Answer::Body(404, json!({})),
        _ => Answer::Vectors,
    });
    let job = reindex(&world, json!({"fields": fields("next", 8), "force": true})).await;
    world.api.remove("shop", json!(["p0"])).await;
    let edit = load(&world, json!([{"id": "p1", "title": "Renamed"}])).await;
    assert_eq!(status(&world, &edit).await, "complete");
    world.pass(3600, 180).await;
    assert_eq!(status(&world, &job).await, "pending");
    assert!(index(&world).await["lastError"].as_str().unwrap().contains("no model \"next\""));

    provider.heal();
    world.pass(20, 5).await;
    assert_eq!(status(&world, &job).await, "complete");
    assert_eq!(held(&world, "p1").await, vector("next", "Renamed"));
    assert_eq!(world.api.found("shop", json!({})).await.len(), 49);
    assert_eq!(index(&world).await["failures"], 0);
}

#[tokio::test]
async fn a_reindex_frees_writes_from_a_model_that_never_answers() {
    let plain = json!([{"name": "title", "type": "string"}]);
    for better in [fields("next", 8), plain] {
        let (world, provider) = shop().await;
        provider.script(|asked| match &*asked.model {
            "small" => Answer::RetryAfter("3000".to_owned()),
            _ => Answer::Vectors,
        });
        let stuck = load(&world, lamps(0..30)).await;
        assert_eq!(status(&world, &stuck).await, "pending");
        reindex(&world, json!({"fields": better})).await;
        assert_eq!(status(&world, &stuck).await, "complete");
        assert_eq!(index(&world).await["lastError"], json!(null));
        assert_eq!(world.count("texts").await, 0);
    }
}

#[tokio::test]
async fn a_text_that_the_new_model_refuses_is_a_misfit() {
    let (world, provider) = shop().await;
    load(&world, lamps(0..5)).await;
    provider.script(|asked| match asked.has("Lamp 3") {
        true => Answer::Body(400, json!({})),
        false => Answer::Vectors,
    });
    let job = reindex(&world, json!({"fields": fields("next", 8)})).await;
    assert_eq!(status(&world, &job).await, "failed");
    let failures = world.api.receipts(&job).await;
    assert_eq!(failures.len(), 1);
    assert_eq!(failures[0]["documentId"], "p3");
    assert_eq!(held(&world, "p3").await, vector("small", "Lamp 3"));
}

#[tokio::test]
async fn a_reindex_switches_though_a_new_text_arrives_before_every_step() {
    let (world, _provider) = shop().await;
    world.api.create_products("busy").await;
    world.api.upsert("busy", lamps(0..5)).await;
    world.drain().await;
    let options = json!({"fields": fields("small", 8)});
    let job = world.api.post("/v1/indexes/busy/reindex", options).await.expect(202);
    let mut written = 5;
    while status(&world, &job).await == "pending" {
        assert!(written < 40, "it never switches");
        world.api.upsert("busy", lamps(written..written + 1)).await;
        written += 1;
        world.advance(1).await;
        world.worker.turn().await.unwrap();
        world.worker.turn().await.unwrap();
        world.worker.embed_turn().await.unwrap();
    }
    world.drain().await;
    let found = world.api.found("busy", json!({"q": "lamp", "query_by": "meaning"})).await;
    assert_eq!(found.len(), written);
}
