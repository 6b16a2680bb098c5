//! Declaring an embedded field.

use reqwest::Method;
use serde_json::json;

use super::{fields, index, lamps, load, shop, status};
use crate::harness::{World, products};

#[tokio::test]
async fn a_bad_declaration_is_refused_with_its_cause() {
    let (world, _provider) = shop().await;
    assert_eq!(index(&world).await["fields"][3]["embed"], fields("small", 8)[3]["embed"]);
    let faults = [
        ("numDim", json!(null), "numDim"),
        ("type", json!("float"), "float[]"),
        ("embed", json!({"from": [], "model": "m"}), "1 to 50"),
        ("embed", json!({"from": ["titel"], "model": "m"}), "\"titel\" is not a declared string"),
        ("embed", json!({"from": ["price"], "model": "m"}), "\"price\" is not a declared string"),
        ("embed", json!({"from": ["title"], "model": "a\u{0}"}), "embed.model"),
        ("embed", json!({"from": ["title"]}), "model"),
        ("embed", json!({"from": ["title"], "model": "m", "maxBytes": 9000}), "maxBytes"),
        ("embed", json!({"from": ["title"], "model": "m", "url": "x"}), "unknown option \"url\""),
    ];
    for (option, value, cause) in faults {
        let mut fields = fields("small", 8);
        fields[3][option] = value;
        let reply = world.api.post("/v1/indexes", json!({"slug": "bad", "fields": fields})).await;
        assert!(reply.refused(400, "invalid_request").contains(cause), "{}", reply.text);
    }
}

#[tokio::test]
async fn adding_an_embedded_field_or_changing_its_model_needs_a_reindex() {
    let (world, _provider) = shop().await;
    world.api.create_products("plain").await;
    let mut field = fields("next", 8)[3].take();
    field["optional"] = true.into();
    for path in ["/v1/indexes/plain", "/v1/indexes/shop"] {
        let reply = world.api.send(Method::PATCH, path, json!({"fields": [field]})).await;
        reply.refused(409, "needs_reindex");
    }
}

#[tokio::test]
async fn a_deployment_with_no_provider_says_so() {
    let world = World::with_shop().await;
    let create = json!({"slug": "new", "fields": fields("small", 8)});
    let change = json!({"fields": fields("small", 8)});
    for (path, body) in [("/v1/indexes", create), ("/v1/indexes/shop/reindex", change)] {
        let reply = world.api.post(path, body).await;
        assert!(reply.refused(400, "invalid_request").contains("EMBEDDINGS_URL"));
    }

    // As if the setting had been taken away after the index was made.
    let declared = json!({"fields": fields("small", 8)}).to_string();
    world.sql.execute("UPDATE collections SET schema = $1", &[&declared]).await.unwrap();
    let job = load(&world, lamps(0..1)).await;
    assert_eq!(status(&world, &job).await, "pending");
    assert!(index(&world).await["lastError"].as_str().unwrap().contains("EMBEDDINGS_URL"));
    let search = json!({"q": "lamp", "query_by": "meaning"});
    let reply = world.api.post("/v1/indexes/shop/search", search).await;
    assert!(reply.refused(400, "invalid_request").contains("EMBEDDINGS_URL"));
}

#[tokio::test]
async fn an_index_with_no_embedded_field_touches_none_of_their_tables() {
    let world = World::with_shop().await;
    world.sql.batch_execute("DROP TABLE vectors, vector_uses, texts, text_queues").await.unwrap();
    let job = world.api.upsert("shop", products(0..30)).await;
    let reindex = world.api.post("/v1/indexes/shop/reindex", "{}").await.expect(202);
    for _ in 0..2 {
        while world.worker.turn().await.unwrap() {}
        world.advance(2).await;
    }
    assert_eq!(status(&world, &job).await, "complete");
    assert_eq!(status(&world, &reindex).await, "complete");
}
