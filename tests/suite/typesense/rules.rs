//! Synonyms and curations in the form of version 30, clones, presets and stop words.

use reqwest::Method;
use serde_json::{Value, json};

use super::{SHOP, found, load, message, new_key, sorted_ids, world_with_shop};
use crate::harness::{Caller, products};

async fn put(client: &Caller, path: &str, body: Value) -> Value {
    client.send(Method::PUT, path, body).await.expect(200)
}

async fn finds(client: &Caller, collection: &str, word: &str) -> usize {
    found(client, collection, &format!("q={word}&query_by=title")).await.len()
}

#[tokio::test]
async fn a_set_is_in_effect_in_each_collection_that_names_it() {
    let (world, client) = world_with_shop().await;
    assert_eq!(client.get("/debug").await.expect(200), json!({"state": 1, "version": "29.0"}));
    let attach = async |sets: Value| client.send(Method::PATCH, SHOP, sets).await;
    message(&attach(json!({"synonym_sets": ["a:b"]})).await, 404);
    let light = json!({"id": "1", "root": "", "synonyms": ["lamp", "light"]});
    let set = put(&client, "/synonym_sets/a:b", json!({"items": [light]})).await;
    assert_eq!(set, json!({"name": "a:b", "items": [light]}));
    let hide = json!({"id": "1", "rule": {"query": "lamp", "match": "exact"}, "excludes": [{"id": "p000"}]});
    put(&client, "/curation_sets/a:b", json!({"items": [hide]})).await;
    assert_eq!(client.get("/debug").await.expect(200)["version"], "30.0");
    assert_eq!(client.get("/synonym_sets").await.expect(200), json!([set]));

    attach(json!({"synonym_sets": ["a:b"], "curation_sets": ["a:b"]})).await.expect(200);
    put(&client, &format!("{SHOP}/synonyms/1"), json!({"synonyms": ["lamp", "torch"]})).await;
    let clone =
        client.post("/collections?src_name=shop", json!({"name": "Copy"})).await.expect(201);
    assert_eq!(clone["synonym_sets"], json!(["a:b"]));
    for name in ["shop", "Copy"] {
        load(&client, name, products(0..2)).await;
    }
    let counts = async |name| {
        world.drain().await;
        let mut counts = Vec::new();
        for word in ["lamp", "light", "torch", "beacon"] {
            counts.push(finds(&client, name, word).await);
        }
        counts
    };
    assert_eq!([counts("shop").await, counts("Copy").await], [[1, 2, 2, 0]; 2]);
    let listed = client.get(&format!("{SHOP}/synonyms")).await.expect(200);
    assert_eq!(sorted_ids(listed["synonyms"].as_array().unwrap()), ["1", "set:a%3Ab:1"]);

    put(&client, "/synonym_sets/a:b/items/2", json!({"synonyms": ["lamp", "beacon"]})).await;
    client.delete("/synonym_sets/a:b/items/1").await.expect(200);
    message(&client.get("/synonym_sets/a:b/items/1").await, 404);
    attach(json!({"curation_sets": []})).await.expect(200);
    world.api.post("/v1/indexes/shop/reindex", "").await.expect(202);
    assert_eq!([counts("shop").await, counts("Copy").await], [[2, 0, 2, 2], [1, 0, 2, 2]]);

    assert_eq!(client.delete("/synonym_sets/a:b").await.expect(200), json!({"name": "a:b"}));
    assert_eq!(counts("Copy").await, [1, 0, 2, 0]);
    assert_eq!(client.get(SHOP).await.expect(200)["synonym_sets"], json!([]));
    for items in [
        json!([light, light]),
        json!([{"synonyms": ["a", "b"]}]),
        json!([{"id": "1", "synonyms": []}]),
    ] {
        message(&client.send(Method::PUT, "/synonym_sets/bad", json!({"items": items})).await, 400);
    }
}

#[tokio::test]
async fn presets_and_stop_words_have_typesenses_shapes() {
    let (world, client) = world_with_shop().await;
    load(&client, "shop", products(0..2)).await;
    world.drain().await;
    let preset = json!({"name": "site", "value": {"query_by": "title", "stopwords": "common", "drop_tokens_threshold": 0}});
    let words = json!({"id": "common", "stopwords": ["the"], "locale": "en"});
    assert_eq!(put(&client, "/presets/site", json!({"value": preset["value"]})).await, preset);
    assert_eq!(
        put(&client, "/stopwords/common", json!({"stopwords": ["the"], "locale": "en"})).await,
        words
    );
    assert_eq!(found(&client, "shop", "q=the+lamp&preset=site").await.len(), 2);
    assert_eq!(client.get("/presets").await.expect(200), json!({"presets": [preset]}));
    assert_eq!(client.get("/stopwords").await.expect(200), json!({"stopwords": [words]}));
    assert_eq!(client.get("/stopwords/common").await.expect(200), json!({"stopwords": words}));
    assert_eq!(client.delete("/presets/site").await.expect(200), preset);
    assert_eq!(client.delete("/stopwords/common").await.expect(200), json!({"id": "common"}));
    message(&client.get("/presets/site").await, 404);
    assert_eq!(message(&client.send(Method::PUT, "/presets/site", "{").await, 400), "Bad JSON.");
}

#[tokio::test]
async fn a_key_for_some_collections_cannot_reach_others_through_a_set() {
    let (_world, client) = world_with_shop().await;
    put(&client, "/synonym_sets/all", json!({"items": []})).await;
    let confined = new_key(&client, &["*"], &["other"]).await;
    message(&confined.get("/synonym_sets").await, 401);
    for method in [Method::GET, Method::DELETE] {
        message(&confined.send(method, "/synonym_sets/all", "").await, 401);
    }
    message(&confined.send(Method::PUT, "/synonym_sets/all", json!({"items": []})).await, 401);
    assert_eq!(confined.get("/debug").await.expect(200)["version"], "29.0");
}
