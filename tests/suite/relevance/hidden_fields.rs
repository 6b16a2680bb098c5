//! A hidden field cannot be read through hits, highlights, facets, filters, sorts or groups.

use reqwest::Method;
use serde_json::{Value, json};

use super::*;
use crate::harness::Reply;

const HIDDEN: [&str; 5] = ["cost", "supplier", "maker.tax", "parts.code", "raw*"];

/// Every hidden value has `secret` in it, or is 777 or 888.
async fn shop_with_secrets() -> World {
    let fields = json!([
        {"name": "name", "type": "string", "facet": true},
        {"name": "supplier", "type": "string", "facet": true, "sort": true},
        {"name": "cost", "type": "int32", "facet": true},
        {"name": "maker", "type": "object", "facet": true},
        {"name": "parts", "type": "object[]", "facet": true},
    ]);
    let item = |id, cost| {
        json!({
            "id": id, "name": "Lamp", "supplier": "secret lamp works", "cost": cost, "raw_notes": "secret",
            "maker": {"name": "Lamp makers", "tax": "secret lamp"}, "parts": [{"name": "lamp", "code": "secret"}],
        })
    };
    shop(
        json!({"fields": fields, "defaultSortingField": "cost"}),
        json!([item("a", 888), item("b", 777)]),
    )
    .await
}

async fn key_hiding(world: &World, hidden: &[&str]) -> Caller {
    let new = json!({"name": "Storefront", "scopes": ["search"], "hiddenFields": hidden});
    let key = world.api.post("/v1/keys", new).await.expect(201);
    assert_eq!(key["hiddenFields"], json!(hidden));
    world.api.with_key(key["key"].as_str().unwrap())
}

#[tokio::test]
async fn no_search_of_a_key_or_a_token_shows_one() {
    let world = shop_with_secrets().await;
    let key = key_hiding(&world, &HIDDEN).await;
    let half = key_hiding(&world, &HIDDEN[..2]).await;
    let callers = [
        token(&world.api, json!({"hiddenFields": HIDDEN})).await,
        token(&key, json!({"filter_by": "name:=Lamp"})).await,
        token(&half, json!({"exclude_fields": HIDDEN[2..]})).await,
        key,
    ];
    for caller in &callers {
        let shown = json!({"id": "a", "name": "Lamp", "maker": {"name": "Lamp makers"}, "parts": [{"name": "lamp"}]});
        assert_eq!(caller.searchable("shop").await[0], shown);
        // The default order would tell which costs more.
        assert_eq!(
            [hits(&world.api, json!({})).await, hits(caller, json!({})).await],
            ["a b", "b a"]
        );
        assert_eq!(hits(caller, json!({"q": "lamp"})).await, "b a");
        for search in [
            json!({"q": "lamp", "query_by": "*", "highlight_fields": "*", "highlight_full_fields": "*"}),
            json!({"q": "lamp", "query_by": "maker,parts", "highlight_fields": "maker,maker.tax,supplier"}),
            json!({"q": "lamp", "query_by": "maker.name", "include_fields": "maker,maker.tax,cost,raw_notes"}),
            json!({"include_fields": "*", "facet_by": "*", "group_by": "name"}),
            json!({"exclude_fields": "name", "facet_by": "maker.*,parts.*"}),
        ] {
            let mut answer = caller.search("shop", search.clone()).await;
            assert!(answer["found"].as_u64() > Some(0), "{search}");
            answer["search_time_ms"].take();
            let text = answer.to_string();
            assert!(
                !["secret", ":777", ":888", "\"777", "cost"].iter().any(|it| text.contains(it)),
                "{search}: {text}"
            );
        }
        for query_by in ["", "*", "maker", "parts", "maker.*"] {
            assert_eq!(
                hits(caller, json!({"q": "secret", "query_by": query_by})).await,
                "",
                "{query_by}"
            );
        }
        for search in [
            json!({"q": "secret", "query_by": "supplier"}),
            json!({"q": "secret", "query_by": "name, maker.tax"}),
            json!({"filter_by": "name:lamp && cost:>800"}),
            json!({"filter_by": "cost:>800", "validate_field_names": false}),
            json!({"filter_by": "parts.code:secret"}),
            json!({"sort_by": "cost:asc"}),
            json!({"sort_by": "_eval(cost:>800):desc"}),
            json!({"facet_by": "cost(high:[800, 900])"}),
            json!({"facet_by": "name(sort_by:cost:asc)"}),
            json!({"facet_by": "*", "facet_query": "supplier:sec"}),
            json!({"facet_by": "maker.name", "facet_return_parent": "maker.name"}),
            json!({"group_by": "supplier"}),
            json!({"group_by": "maker"}),
            json!({"group_by": "name,parts"}),
        ] {
            assert!(refusal(caller, search.clone()).await.contains("hides"), "{search}");
        }
        let body = json!({"searches": [{"collection": "shop"}]});
        assert!(caller.post("/multi_search?filter_by=cost:777", body).await.text.contains("hides"));
    }
}

#[tokio::test]
async fn a_token_may_filter_on_what_it_hides_but_not_on_what_its_key_does() {
    let world = shop_with_secrets().await;
    let cheap =
        token(&world.api, json!({"filter_by": "cost:<800", "hiddenFields": ["cost"]})).await;
    assert_eq!(hits(&cheap, json!({})).await, "b");

    let key = key_hiding(&world, &[]).await;
    let signed = token(&key, json!({"filter_by": "cost:<800"})).await;
    world
        .sql
        .batch_execute("UPDATE api_keys SET hidden_fields = '{cost}' WHERE name = 'Storefront'")
        .await
        .unwrap();
    // Whoever holds a key can sign such a token without asking.
    signed.post(SEARCH, "").await.refused(401, "unauthorized");
    let asked = key.post("/v1/tokens", json!({"index": "shop", "filter_by": "cost:<800"})).await;
    assert!(asked.refused(400, "invalid_request").contains("hides"));

    for new in [
        json!({"scopes": ["search", "ingest"], "hiddenFields": ["cost"]}),
        json!({"scopes": ["search"], "hiddenFields": ["a,b"]}),
    ] {
        let mut new = new;
        new["name"] = "k".into();
        assert!(
            world
                .api
                .post("/v1/keys", new)
                .await
                .refused(400, "invalid_request")
                .contains("hiddenFields")
        );
    }
    world.api.post("/v1/tokens", json!({"index": "shop"})).await.refused(400, "invalid_request");
}

#[tokio::test]
async fn a_token_that_would_not_fit_in_a_header_is_not_made() {
    let world = shop_with_secrets().await;
    let names = Vec::from_iter((0..40).map(|n| format!("field_{n:044}")));
    assert_eq!(names.concat().len(), 2_000);
    let largest = token(&world.api, json!({"hiddenFields": names})).await;
    assert_eq!(hits(&largest, json!({})).await, "a b");

    let larger = json!({"index": "shop", "hiddenFields": names, "filter_by": "cost:<800"});
    let reply = world.api.post("/v1/tokens", larger).await;
    assert!(reply.refused(400, "invalid_request").contains("over 2000 bytes"));
}

#[tokio::test]
async fn swiftypes_routes_hide_them_too() {
    let world = World::new().await;
    let post = async |caller: &Caller, path: &str, mut body: Value| {
        body["auth_token"] = caller.key.clone().into();
        Reply::to(caller.request(Method::POST, &format!("/api/v1/engines{path}")).json(&body)).await
    };
    post(&world.api, "", json!({"engine": {"name": "site"}})).await.expect(200);
    post(&world.api, "/site/document_types", json!({"document_type": {"name": "pages"}}))
        .await
        .expect(200);
    let fields = json!([{"name": "title", "type": "string", "value": "Lamp"}, {"name": "note", "type": "string", "value": "secret"}]);
    let document = json!({"document": {"external_id": "a", "fields": fields}});
    post(&world.api, "/site/document_types/pages/documents", document).await.expect(200);
    world.drain().await;

    let key = key_hiding(&world, &["note"]).await;
    for (search, count) in [
        (json!({"q": "lamp"}), 1),
        (json!({"q": "secrets"}), 0),
        (json!({"q": "", "filters": {"pages": {"note": "secret"}}}), 0),
        (json!({"q": "", "facets": {"pages": ["note"]}}), 0),
        (json!({"q": "", "sort_field": {"pages": "note"}}), 0),
    ] {
        let reply = post(&key, "/site/search", search.clone()).await;
        assert!(
            reply.json["record_count"] == count && !reply.text.contains("secret\""),
            "{search}: {}",
            reply.text
        );
    }
    assert!(!key.search("site_pages", json!({})).await.to_string().contains("secret"));
}

#[tokio::test]
async fn neither_a_dotted_sibling_nor_a_symbol_nor_a_tie_shows_one() {
    let fields = json!([
        {"name": "title", "type": "string"},
        {"name": "name", "type": "string", "facet": true},
        {"name": "name.internal", "type": "string", "facet": true},
        {"name": "cost", "type": "int32"},
        {"name": "v", "type": "float[]", "numDim": 2},
    ]);
    let item = |id, cost| json!({"id": id, "title": "Lamp", "name": "n", "name.internal": "secret", "cost": cost, "v": [0.5, 0.5]});
    let schema = json!({"fields": fields, "defaultSortingField": "cost", "tokenSeparators": ["(", ")", ",", ":"]});
    let world = shop(schema, json!([item("a", 9), item("b", 1)])).await;
    let key = key_hiding(&world, &["name.internal", "cost"]).await;
    assert_eq!(hits(&key, json!({"q": "secret"})).await, "");
    for search in [json!({"group_by": "name"}), json!({"q": "secret", "query_by": "name"})] {
        assert!(refusal(&key, search).await.contains("hides"));
    }

    let tie = json!({"vector_query": "v:([0.5, 0.5])"});
    if world.typesense_release().await < 27 {
        return assert!(refusal(&key, tie).await.contains("hides"));
    }
    assert_eq!(hits(&key, tie).await, "b a");
    let smuggled = "_eval([(title:`zz):1,(cost:9):5,(title:zz`):1]):desc";
    assert_eq!(hits(&key, json!({"sort_by": smuggled})).await, "b a");
    let narrowed = json!({"filter_by": "title:l*", "max_filter_by_candidates": 1});
    assert!(refusal(&key, narrowed).await.contains("hides"));
}
