//! What a tenant can spend at the provider, and what it learns of the operator's account.

use serde_json::{Value, json};

use super::{fields, index, lamps, load, provider::Answer, shop, shop_with, status};
use crate::harness::World;

const SEARCH: &str = "/v1/indexes/shop/search";

fn like(index: &str, number: usize) -> Value {
    json!({"index": index, "q": format!("Lamp {number}"), "query_by": "meaning"})
}

async fn results(world: &World, searches: impl Iterator<Item = Value>) -> Vec<Value> {
    let body = json!({"searches": searches.collect::<Value>()});
    let answer = world.api.post("/v1/multi_search", body).await.expect(200);
    answer["results"].as_array().unwrap().clone()
}

async fn embeddings(world: &World) -> Value {
    world.api.get("/v1/usage").await.expect(200)["embeddings"].take()
}

async fn limit_embeddings(world: &World, limit: i64) {
    let plan = json!({"name": "small", "monthlyEmbeddings": limit});
    world.store.tenancy.set_plan(&serde_json::from_value(plan).unwrap()).await.unwrap();
    world.store.tenancy.assign_plan(world.organization, Some("small")).await.unwrap();
}

#[tokio::test]
async fn many_searches_make_one_call_for_each_model_and_each_text_is_counted() {
    let (world, provider) = shop().await;
    world.api.create_index("other", fields("second", 8)).await;
    load(&world, lamps(0..45)).await;
    assert_eq!(embeddings(&world).await, json!({"used": 45, "limit": null}));
    provider.take_calls();

    let searches = (0..45).map(|n| like("shop", n)).chain([0, 1, 1].map(|n| like("other", n)));
    let found = results(&world, searches).await;
    for (n, result) in found[..45].iter().enumerate() {
        assert_eq!(result["hits"][0]["document"]["id"], format!("p{n}"));
    }
    let mut calls: Vec<_> =
        provider.take_calls().into_iter().map(|call| (call.model, call.texts.len())).collect();
    calls.sort();
    assert_eq!(calls, [("second".to_owned(), 2), ("small".to_owned(), 45)]);
    assert_eq!(embeddings(&world).await["used"], 45 + 47);

    provider.script(|asked| match asked.texts.len() > 32 {
        true => Answer::Body(413, json!({"message": "batch size 45 > maximum allowed"})),
        false => Answer::Vectors,
    });
    let found = results(&world, (0..45).map(|n| like("shop", n))).await;
    assert_eq!(found[44]["hits"][0]["document"]["id"], "p44");
    assert_eq!(embeddings(&world).await["used"], 45 + 47 + 45);
}

#[tokio::test]
async fn past_the_plan_writes_wait_and_searches_by_meaning_are_refused() {
    let (world, provider) = shop().await;
    limit_embeddings(&world, 5).await;
    let job = load(&world, lamps(0..8)).await;
    assert_eq!(provider.take_texts().len(), 5);
    assert_eq!(status(&world, &job).await, "pending");
    assert!(index(&world).await["lastError"].as_str().unwrap().contains("the plan's embeddings"));
    let by_meaning = json!({"q": "Lamp 1", "query_by": "meaning"});
    world.api.post(SEARCH, &by_meaning).await.refused(402, "quota_exceeded");
    assert_eq!(world.api.search("shop", json!({"q": "lamp"})).await["found"], 5);
    assert!(provider.take_calls().is_empty());

    limit_embeddings(&world, 9).await;
    world.pass(60, 60).await;
    assert_eq!(status(&world, &job).await, "complete");
    let two = results(&world, (0..2).map(|n| like("shop", n))).await;
    assert_eq!([&two[0]["code"], &two[1]["code"]], [402, 402]);
    world.api.search("shop", by_meaning).await;
    assert_eq!(embeddings(&world).await, json!({"used": 9, "limit": 9}));
}

#[tokio::test]
async fn a_providers_refusal_costs_nothing_and_its_words_reach_no_caller() {
    let (world, provider) = shop().await;
    let budget = json!({"error": {"message": "Budget of org-operator exceeded: 512 of 500 USD"}});
    provider.always(Answer::Body(400, budget));
    let job = load(&world, lamps(0..1)).await;
    let reply = world.api.post(SEARCH, json!({"q": "Lamp", "query_by": "meaning"})).await;
    reply.refused(400, "invalid_request");
    let index = index(&world).await;
    assert!(index["lastError"].is_string());
    let seen = json!([reply.json, index, world.api.receipts(&job).await]).to_string();
    assert!(!seen.contains("org-operator"), "{seen}");
    assert_eq!(embeddings(&world).await["used"], 0);
}

#[tokio::test]
async fn only_the_models_that_the_operator_lists_are_used() {
    let flags = ["--embeddings-timeout", "60", "--embeddings-models", "small, second"];
    let (world, provider) = shop_with(&flags).await;
    world.api.create_index("other", fields("second", 8)).await;
    for (path, body) in [
        ("/v1/indexes", json!({"slug": "dear", "fields": fields("large", 8)})),
        ("/v1/indexes/shop/reindex", json!({"fields": fields("large", 8)})),
    ] {
        let reply = world.api.post(path, body).await;
        assert!(reply.refused(400, "invalid_request").contains("use small or second"));
    }

    // An index from before the list.
    let rename = r#"UPDATE collections SET schema = replace(schema, '"small"', '"large"')"#;
    world.sql.batch_execute(rename).await.unwrap();
    let job = load(&world, lamps(0..1)).await;
    assert_eq!(status(&world, &job).await, "pending");
    let reply = world.api.post(SEARCH, json!({"q": "Lamp", "query_by": "meaning"})).await;
    assert!(reply.refused(400, "invalid_request").contains("does not offer"));
    assert!(provider.take_calls().is_empty());
}
