//! A pinned document never passes a token's filter, and a curation's filters mean what a search's do.

use serde_json::{Value, json};

use super::*;

async fn two_shops() -> World {
    let fields = json!([
        {"name": "name", "type": "string"},
        {"name": "owner", "type": "string", "facet": true},
        {"name": "brand", "type": "string", "facet": true},
    ]);
    let item =
        |id, name, owner, brand| json!({"id": id, "name": name, "owner": owner, "brand": brand});
    let documents = json!([
        item("mine", "Lamp", "me", "Acme"),
        item("mine,2", "Desk", "me", "C++"),
        item("theirs", "Chair", "them", "C#"),
    ]);
    shop(fields, documents).await
}

fn pins(rule: Value) -> Value {
    json!({
        "rule": rule, "filter_curated_hits": false,
        "includes": [{"id": "theirs", "position": 1}, {"id": "mine,2", "position": 2}],
    })
}

#[tokio::test]
async fn no_pin_passes_a_tokens_filter() {
    let world = two_shops().await;
    put_rule(&world, "curations/a", pins(json!({"query": "lamp", "match": "contains"}))).await;
    put_rule(&world, "curations/b", pins(json!({"query": "*", "match": "exact"}))).await;
    let mut by_brand = pins(json!({"query": "{brand} things", "match": "contains"}));
    by_brand["filter_by"] = "brand:={brand}".into();
    put_rule(&world, "curations/c", by_brand).await;
    assert_eq!(
        hits(&world.api, json!({"q": "lamp", "filter_by": "owner:=me"})).await,
        "theirs mine,2 mine"
    );

    let mine = token(&world.api, json!({"filter_by": "owner:=me"})).await;
    let nobodys = token(&world.api, json!({"filter_by": "owner:=nobody"})).await;
    assert_eq!(hits(&mine, json!({"q": "lamp"})).await, "mine,2 mine");
    for mut search in [
        json!({"q": "lamp", "filter_curated_hits": false}),
        json!({"q": "lamp", "filter_by": "brand:=none"}),
        json!({"q": "lamp", "group_by": "brand"}),
        json!({"q": "lamp", "enable_lazy_filter": true}),
        json!({"q": "acme things"}),
        json!({"q": "*"}),
        json!({"q": "*", "group_by": "owner"}),
        json!({"q": "zebra", "pinned_hits": "theirs:1"}),
    ] {
        search["facet_by"] = "owner".into();
        let answer = mine.search("shop", search.clone()).await.to_string();
        assert!(!answer.contains("them") && !answer.contains("theirs"), "{search}: {answer}");
        assert_eq!(hits(&nobodys, search.clone()).await, "", "{search}");
    }
}

#[tokio::test]
async fn a_searchs_own_pins_take_the_callers_ids_and_pass_no_filter() {
    let world = two_shops().await;
    store(&world, json!([{"id": "a/b:c", "name": "Rug", "owner": "me", "brand": "x"}])).await;
    let search = json!({"q": "lamp", "pinned_hits": "a/b:c:1, theirs:2", "hidden_hits": "mine"});
    assert_eq!(hits(&world.api, search).await, "a/b:c theirs");
    let mut filtered = json!({"q": "lamp", "pinned_hits": "theirs:1", "filter_by": "owner:=me"});
    assert!(refusal(&world.api, filtered.clone()).await.contains("past the filter"));
    filtered["filter_curated_hits"] = true.into();
    assert_eq!(hits(&world.api, filtered).await, "mine");
}

#[tokio::test]
async fn a_curation_can_match_a_filter_add_one_and_take_it_from_the_query() {
    let world = two_shops().await;
    let exact = |query| json!({"query": query, "match": "exact"});
    for (id, curation) in [
        (
            "a",
            json!({"rule": {"filter_by": "brand:=Acme"}, "includes": [{"id": "theirs", "position": 1}]}),
        ),
        ("b", json!({"rule": exact("systems"), "filter_by": "brand:=`C++`"})),
        (
            "c",
            json!({"rule": {"query": "{owner} chair", "match": "contains"}, "filter_by": "owner:={owner}"}),
        ),
        ("d", json!({"rule": exact("Light"), "replace_query": "lamp"})),
        ("e", json!({"rule": exact("desk"), "excludes": [{"id": "mine,2"}]})),
    ] {
        assert_eq!(
            put_rule(&world, &format!("curations/{id}"), curation).await["status"],
            "complete"
        );
    }
    assert_eq!(hits(&world.api, json!({"filter_by": "brand:=Acme"})).await, "theirs mine");
    for (q, expected) in [
        ("systems", "mine,2"),
        ("them chair", "theirs"),
        ("me chair", ""),
        ("light", "mine"),
        ("desk", ""),
    ] {
        assert_eq!(hits(&world.api, json!({"q": q, "query_by": "name"})).await, expected, "{q}");
    }
}
