//! Stop words and presets belong to one tenant, and give a search nothing that it could not ask for.

use reqwest::Method;
use serde_json::{Value, json};

use super::*;

async fn library() -> World {
    let fields = json!([{"name": "title", "type": "string"}, {"name": "year", "type": "int32"}]);
    let book = |id, title, year| json!({"id": id, "title": title, "year": year});
    shop(
        fields,
        json!([
            book("a", "The Hobbit", 1937),
            book("b", "Hobbit Tales", 1990),
            book("c", "The End", 2000)
        ]),
    )
    .await
}

async fn put(caller: &Caller, path: &str, body: Value) {
    caller.send(Method::PUT, &format!("/v1/{path}"), body).await.expect(200);
}

#[tokio::test]
async fn stop_words_leave_the_query_of_a_search_that_names_them() {
    let world = library().await;
    put(&world.api, "stopwords/common", json!({"stopwords": ["the"], "locale": "en"})).await;
    assert_eq!(found(&world, json!({"q": "The hobbit"})).await, "a");
    let search = json!({"q": "The hobbit", "stopwords": "common"});
    assert_eq!(found(&world, search.clone()).await, "a b");
    assert_eq!(world.api.search("shop", search.clone()).await["request_params"]["q"], "The hobbit");
    assert_eq!(found(&world, json!({"q": "the", "stopwords": "common"})).await, "");
    world.api.delete("/v1/stopwords/common").await.expect(204);
    assert!(refusal(&world.api, search).await.starts_with("stopwords: "));
}

#[tokio::test]
async fn a_preset_gives_defaults_and_its_filter_holds_beside_the_others() {
    let world = library().await;
    let value = json!({"sort_by": "year:desc", "filter_by": "year:<2000", "limit": 1, "collection": "shop"});
    put(&world.api, "presets/old", json!({"value": value})).await;
    assert_eq!(hits(&world.api, json!({"preset": "old"})).await, "b");
    assert_eq!(
        hits(&world.api, json!({"preset": "old", "per_page": 5, "filter_by": "title:the"})).await,
        "a"
    );
    let recent = token(&world.api, json!({"filter_by": "year:>1950"})).await;
    assert_eq!(hits(&recent, json!({"preset": "old", "per_page": 5})).await, "b");

    put(
        &world.api,
        "presets/page",
        json!({"value": {"searches": [{"preset": "old"}, {"collection": "shop"}]}}),
    )
    .await;
    let answer = recent.post("/multi_search?preset=page", "").await.expect(200);
    assert_eq!([0, 1].map(|n| &answer["results"][n]["found"]), [1, 2]);
    let answer = recent
        .post("/multi_search?preset=old", json!({"searches": [{"q": "the"}, {}]}))
        .await
        .expect(200);
    assert_eq!([0, 1].map(|n| &answer["results"][n]["found"]), [0, 1]);

    put(&world.api, "presets/odd", json!({"value": {"x-typesense-api-key": "other"}})).await;
    assert!(refusal(&world.api, json!({"preset": "odd"})).await.contains("does not allow"));
}

#[tokio::test]
async fn another_tenant_has_its_own_under_the_same_names() {
    let world = library().await;
    let other = world.another_tenant().await;
    put(&other, "presets/p", json!({"value": {"q": "end"}})).await;
    put(&other, "stopwords/s", json!({"stopwords": ["hobbit"]})).await;
    for search in [json!({"preset": "p"}), json!({"q": "hobbit", "stopwords": "s"})] {
        assert!(refusal(&world.api, search).await.contains("no such"));
    }
    put(&world.api, "presets/p", json!({"value": {"q": "tales"}})).await;
    assert_eq!(hits(&world.api, json!({"preset": "p"})).await, "b");
    assert_eq!(
        other.get("/v1/presets").await.expect(200)["presets"],
        json!([{"id": "p", "value": {"q": "end"}}])
    );
}
