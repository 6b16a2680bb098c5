//! The API embeds a query, and searches under the same filters as ever.

use reqwest::Method;
use serde_json::{Value, json};

use super::{
    fields, lamps, load,
    provider::{Answer, vector},
    shop,
};

const SEARCH: &str = "/v1/indexes/shop/search";

fn like(q: &str) -> Value {
    json!({"q": q, "query_by": "meaning"})
}

fn ids(answer: &Value) -> Vec<&str> {
    let hits = answer["hits"].as_array().unwrap().iter();
    hits.map(|hit| hit["document"]["id"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn the_nearest_comes_first_without_its_vector() {
    let (world, provider) = shop().await;
    world.api.upsert("shop", lamps(0..30)).await;
    assert!(provider.take_calls().is_empty(), "a write request called the provider");
    world.drain().await;
    provider.take_calls();

    let answer = world.api.search("shop", like(" Lamp  17")).await;
    assert_eq!(answer["hits"][0]["document"], lamps(17..18)[0]);
    assert!(answer["hits"][0]["vector_distance"].as_f64().unwrap() < 1e-5);
    assert_eq!((ids(&answer).len(), &answer["request_params"]["q"]), (10, &json!(" Lamp  17")));
    assert_eq!(provider.take_texts(), ["Lamp 17"]);

    let mut last = like("Lamp 17");
    last["page"] = 3.into();
    assert_eq!(ids(&world.api.search("shop", last).await).len(), 10);
    let few = json!({"q": "Lamp 4", "vector_query": "meaning:([], k:3)", "per_page": 3});
    assert_eq!(ids(&world.api.search("shop", few).await)[0], "p4");

    provider.take_calls();
    let raw = json!({"vector_query": format!("meaning:({})", vector("small", "Lamp 9"))});
    assert_eq!(ids(&world.api.search("shop", raw).await)[0], "p9");
    for search in [like(""), like("*"), json!({"q": "lamp", "exclude_fields": "price"})] {
        let answer = world.api.search("shop", search).await;
        assert_eq!(answer["found"], 30);
        assert!(!answer.to_string().contains("meaning"), "{answer}");
    }
    assert!(provider.take_calls().is_empty());
}

#[tokio::test]
async fn filters_tokens_and_tenants_bound_the_neighbours() {
    let (world, _provider) = shop().await;
    load(&world, lamps(0..30)).await;
    let mut cheap = like("Lamp 17");
    cheap["filter_by"] = "price:<2".into();
    assert_eq!(world.api.found("shop", cheap).await, lamps(0..2).as_array().unwrap()[..]);

    let key = json!({"name": "site", "scopes": ["search"]});
    let key = world.api.post("/v1/keys", key).await.expect(201);
    let site = world.api.with_key(key["key"].as_str().unwrap());
    for (filter, visible) in [("price:>27", 28..30), ("price:>99", 0..0)] {
        let token = json!({"index": "shop", "filter_by": filter});
        let token = site.post("/v1/tokens", token).await.expect(201);
        let scoped = world.api.with_key(token["token"].as_str().unwrap());
        assert_eq!(Value::from(scoped.found("shop", like("Lamp 17")).await), lamps(visible));
    }

    let stray =
        json!({"id": "stray", "tenantId": "another", "meaning": vector("small", "Lamp 17")});
    let path = format!("/collections/{}/documents", world.collection("live").await);
    world.typesense(Method::POST, &path, stray).await.expect(201);
    assert_eq!(world.api.found("shop", like("Lamp 17")).await.len(), 30);
    let other = world.another_tenant().await;
    other.create_index("shop", fields("small", 8)).await;
    world.drain().await;
    assert_eq!(other.search("shop", like("Lamp 17")).await["found"], 0);
}

#[tokio::test]
async fn a_hybrid_search_ranks_by_words_and_meaning_or_is_refused_before_any_call() {
    let (world, provider) = shop().await;
    let near = vector("small", "kettle");
    let far: Vec<_> = near.as_array().unwrap().iter().map(|n| -n.as_f64().unwrap()).collect();
    let mut close = near.clone();
    close[0] = (near[0].as_f64().unwrap() + 0.25).into();
    let documents = json!([
        {"id": "both", "title": "Copper kettle", "price": 1, "meaning": near},
        {"id": "meaning", "title": "Water boiler", "price": 2, "meaning": close},
        {"id": "words", "title": "Kettle bell", "price": 3, "meaning": far},
        {"id": "neither", "title": "Garden hose", "price": 4, "meaning": far},
    ]);
    load(&world, documents).await;
    let hybrid = |options: &str| {
        json!({
            "q": "kettle", "query_by": "meaning,title", "num_typos": "0,1",
            "vector_query": format!("meaning:([], k:2{options})"),
        })
    };
    if world.typesense_release().await == 24 {
        let reply = world.api.post(SEARCH, hybrid("")).await;
        assert!(reply.refused(400, "invalid_request").contains("0.25"), "{}", reply.text);
        assert!(provider.take_calls().is_empty());
        return;
    }
    let answer = world.api.search("shop", hybrid(", alpha:0.9")).await;
    assert_eq!(ids(&answer), ["both", "meaning", "words"]);
    assert_eq!(provider.take_texts(), ["kettle"]);
    let best = &answer["hits"][0];
    assert_eq!(best["highlights"][0]["snippet"], "Copper <mark>kettle</mark>");
    assert!(answer["hits"][1]["vector_distance"].as_f64().unwrap() < 0.1, "{answer}");
    assert!(best["hybrid_search_info"]["rank_fusion_score"].as_f64().unwrap() > 0.0, "{best}");
    let by_words = world.api.search("shop", hybrid(", alpha:0.1")).await;
    assert_eq!(ids(&by_words), ["both", "words", "meaning"]);

    let token = json!({"index": "shop", "filter_by": "price:[2..3]"});
    let token = world.api.post("/v1/tokens", token).await.expect(201);
    let scoped = world.api.with_key(token["token"].as_str().unwrap());
    let answer = scoped.search("shop", json!({"q": "kettle", "query_by": "title,meaning"})).await;
    assert_eq!(ids(&answer), ["words", "meaning"]);
}

#[tokio::test]
async fn sorting_by_distance_with_an_empty_search_box_shows_everything() {
    let (world, _provider) = shop().await;
    load(&world, lamps(0..3)).await;
    let sorted = |q, order| json!({"q": q, "query_by": "meaning", "sort_by": order});
    let answer = world.api.search("shop", sorted("", "_vector_distance:asc,price:asc")).await;
    assert_eq!(ids(&answer), ["p0", "p1", "p2"]);
    let answer = world.api.search("shop", sorted("Lamp 1", "_vector_distance:asc")).await;
    assert_eq!(ids(&answer)[0], "p1");
    let reply = world.api.post(SEARCH, json!({"sort_by": "_vector_distance:asc"})).await;
    assert!(reply.refused(400, "invalid_request").contains("needs a vector_query"));
    assert_eq!(world.count("runs").await, 0, "an audit was started");

    let reply = world.api.post(SEARCH, sorted("Lamp 1", "price:desc")).await;
    match world.typesense_release().await {
        24 => assert!(reply.refused(400, "invalid_request").contains("0.25")),
        _ => assert_eq!(ids(&reply.expect(200)), ["p2", "p1", "p0"]),
    }
}

#[tokio::test]
async fn without_the_provider_only_searches_by_meaning_fail() {
    let (world, provider) = shop().await;
    load(&world, lamps(0..3)).await;
    provider.always(Answer::RetryAfter("7".to_owned()));
    let reply = world.api.post(SEARCH, like("Lamp 1")).await;
    reply.refused(503, "unavailable");
    assert_eq!(reply.header("retry-after"), Some("7"));

    provider.take_calls();
    let many = json!({"searches": [like("Lamp 1"), {"q": "lamp"}, like("Lamp 1")]});
    let answer = world.api.post("/multi_search?collection=shop", many).await.expect(200);
    let results = &answer["results"];
    assert_eq!([&results[0]["code"], &results[1]["found"], &results[2]["code"]], [503, 3, 503]);
    assert_eq!(provider.take_calls().len(), 1);
}
