//! The parts of Typesense's search syntax that the differential test cannot compare: those where
//! Penstock does more, and those that it refuses.

use serde_json::{Value, json};

use super::*;

async fn small_shop() -> World {
    let fields = json!([
        {"name": "title", "type": "string"},
        {"name": "title_de", "type": "string", "optional": true},
        {"name": "brand", "type": "string", "facet": true},
        {"name": "n", "type": "int32", "facet": true},
        {"name": "at", "type": "geopoint"},
    ]);
    let documents = json!([
        {"id": "a/1", "title": "Lamp", "brand": "4.5", "n": 1, "at": [48.85, 2.35], "extra": {"kept": true}},
        {"id": "b", "title": "Desk", "title_de": "Lampe", "brand": "Acme", "n": 2, "at": [51.5, 0]},
    ]);
    shop(fields, documents).await
}

fn keys(object: &Value) -> Vec<&str> {
    let mut keys: Vec<_> = object.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys
}

#[tokio::test]
async fn wildcards_stand_for_the_callers_fields_on_every_release() {
    let world = small_shop().await;
    assert_eq!(
        hits(
            &world.api,
            json!({"q": "lamp", "query_by": "title*,brand", "query_by_weights": "2,1"})
        )
        .await,
        "a/1 b"
    );
    let tenant = world.organization.0.simple().to_string();
    for q in [&tenant, "1", "2", "3", "5", "6", "7", "8", "9"] {
        assert_eq!(found(&world, json!({"q": q, "query_by": "*"})).await, "", "{q}");
    }
    let facets = world.api.search("shop", json!({"facet_by": "*"})).await["facet_counts"].take();
    assert_eq!(
        Vec::from_iter(facets.as_array().unwrap().iter().map(|it| &it["field_name"])),
        ["brand", "n"]
    );
    for (search, expected) in [
        (json!({"include_fields": "t*,i*"}), &["id", "title"][..]),
        (json!({"include_fields": "id,extra"}), &["extra", "id"]),
        (json!({"exclude_fields": "t*,a*,extra"}), &["brand", "id", "n"]),
    ] {
        assert_eq!(keys(&world.api.found("shop", search).await[0]), expected);
    }
    assert_eq!(
        world.api.search("shop", json!({"include_fields": "z*"})).await["hits"][0]["document"],
        json!({})
    );
}

#[tokio::test]
async fn what_clients_send_by_themselves_is_taken() {
    let world = small_shop().await;
    let search = json!({
        "q": "lamp", "query_by": "title", "enable_overrides": true, "highlight_full_fields": "title,absent",
        "highlight_fields": "absent,title", "facet_return_parent": "brand", "facet_by": "brand",
        "group_max_candidates": 50, "max_filter_by_candidates": 10, "hidden_hits": "b", "curation_tags": "a",
        "validate_field_names": true, "enable_analytics": false, "conversation": false, "enable_synonyms": true,
        "facet_strategy": "exhaustive", "enable_lazy_filter": false,
    });
    let answer = world.api.search("shop", search).await;
    assert_eq!(answer["hits"][0]["highlight"]["title"]["value"], "<mark>Lamp</mark>");
    assert!(
        !answer.to_string().contains("_ps_") && !answer.to_string().contains("tenantId"),
        "{answer}"
    );
}

#[tokio::test]
async fn unknown_fields_are_passed_over_only_on_request_and_a_filter_on_one_matches_nothing() {
    let world = small_shop().await;
    for (mut search, expected) in [
        (json!({"q": "desk", "query_by": "absent,title", "num_typos": "0,1"}), "b"),
        (json!({"q": "desk", "query_by": "absent"}), ""),
        (json!({"filter_by": "absent:=x || n:1"}), "a/1"),
        (json!({"facet_by": "absent", "sort_by": "absent:asc,n:desc"}), "b a/1"),
    ] {
        assert!(refusal(&world.api, search.clone()).await.contains("absent"));
        search["validate_field_names"] = false.into();
        assert_eq!(hits(&world.api, search).await, expected);
    }
}

#[tokio::test]
async fn an_area_is_taken_in_either_spelling_on_every_release() {
    let world = small_shop().await;
    assert_eq!(
        matching(&world, "at:([48.8, 2.3], radius: 10 km, exact_filter_radius: 5 km)").await,
        "a/1"
    );
    assert_eq!(
        matching(
            &world,
            "at:[([48.8, 2.3], radius: 10km), ([51, -1, 52, -1, 52, 1, 51, 1])] && n:>0"
        )
        .await,
        "a/1 b"
    );
}

#[tokio::test]
async fn a_random_order_is_taken_where_the_server_has_one() {
    let (world, search) = (small_shop().await, json!({"sort_by": "_rand(42):desc"}));
    match world.typesense_release().await {
        28.. => assert_eq!(found(&world, search).await, "a/1 b"),
        _ => assert!(refusal(&world.api, search).await.contains("Typesense 28")),
    }
}

#[tokio::test]
async fn a_union_keeps_each_searchs_filter_and_names() {
    let world = small_shop().await;
    let search = |q| json!({"collection": "shop", "q": q, "query_by": "title"});
    let nothing = json!({"collection": "shop", "q": "x", "query_by": "absent", "validate_field_names": false});
    let body = json!({"union": true, "searches": [nothing, search("desk"), search("lamp")]});
    let first = token(&world.api, json!({"filter_by": "n:1", "hiddenFields": ["brand"]})).await;
    let reply = first.post("/multi_search", &body).await;
    if world.typesense_release().await < 28 {
        return assert!(reply.expect(400)["message"].as_str().unwrap().contains("Typesense 28"));
    }
    assert!(
        !["col_", "_ps_", "tenantId", "brand"].iter().any(|it| reply.text.contains(it)),
        "{}",
        reply.text
    );
    let (answer, hit) = (&reply.json, &reply.json["hits"][0]);
    assert_eq!([&answer["found"], &answer["out_of"], &hit["search_index"]], [1, 1, 2]);
    assert_eq!([&hit["collection"], &hit["document"]["id"]], ["shop", "a/1"]);
    let page = world.api.post("/multi_search?per_page=1&page=2", &body).await.expect(200);
    assert_eq!((&page["found"], page["hits"].as_array().unwrap().len()), (&json!(2), 1));
}

#[tokio::test]
async fn a_searchs_clauses_and_its_tokens_are_counted_together() {
    let world = small_shop().await;
    let chain = |clauses| vec!["n:>0"; clauses].join(" && ");
    let narrow = token(&world.api, json!({"filter_by": chain(10)})).await;
    // 0.24 counts parentheses too.
    let spare = if world.typesense_release().await == 24 { 2 } else { 0 };
    assert_eq!(narrow.search("shop", json!({"filter_by": chain(40 - spare)})).await["found"], 2);
    assert!(
        refusal(&narrow, json!({"filter_by": chain(41)}))
            .await
            .contains("41 clauses and its token 10")
    );
    assert_eq!(world.api.search("shop", json!({"filter_by": chain(50 - spare)})).await["found"], 2);
}

#[tokio::test]
async fn what_stays_refused_says_why() {
    let world = small_shop().await;
    let narrow = token(&world.api, json!({"filter_by": "n:1"})).await;
    for (search, reason) in [
        (json!({"filter_by": "$other(n:1)"}), "no joins"),
        (json!({"sort_by": "$other(n:asc):asc"}), "no joins"),
        (json!({"sort_by": "$other(n:asc)"}), "no joins"),
        (json!({"include_fields": "$other(*)"}), "no joins"),
        (json!({"facet_by": "$other(brand)"}), "no joins"),
        (json!({"filter_by": "parts.{a:1 && b:2}"}), "never answers"),
        (json!({"conversation": true}), "whole server"),
        (json!({"nl_query": true}), "language model"),
        (json!({"synonym_sets": "theirs"}), "its own synonyms"),
        (json!({"query_by": vec!["*"; 400]}), "over 1500 fields"),
        (json!({"exclude_fields": "[,tenantId,]"}), "not a field name"),
        (json!({"facet_by": "title"}), "not declared as a facet"),
        (json!({"facet_by": "brand(a:[1,2])"}), "numbers"),
    ] {
        let refused = refusal(&narrow, search.clone()).await;
        assert!(refused.contains(reason), "{search}: {refused}");
    }
}
