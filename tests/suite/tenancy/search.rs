//! The read path: what Typesense offers, and none of its ways around a filter.

use serde_json::{Value, json};

use super::{ids, new_key, new_token};
use crate::harness::{World, python};

async fn shop() -> World {
    let world = World::with_shop().await;
    let documents = json!([
        {"id": "a/1", "title": "Copper kettle", "price": 60, "colour": "red"},
        {"id": "b", "title": "Steel kettle", "price": 40, "colour": "grey"},
        {"id": "c", "title": "Iron pan", "price": 50, "colour": "grey"},
    ]);
    world.api.upsert("shop", documents).await;
    world.drain().await;
    world
}

#[tokio::test]
async fn it_facets_sorts_groups_and_highlights_with_none_of_our_fields() {
    let world = shop().await;
    let search = json!({"q": "kettle", "facet_by": "colour", "sort_by": "price:desc"});
    let answer = world.api.search("shop", search).await;
    assert_eq!(answer["hits"][0]["document"]["id"], "a/1");
    assert_eq!(answer["hits"][1]["highlights"][0]["snippet"], "Steel <mark>kettle</mark>");
    assert_eq!(answer["facet_counts"][0]["counts"].as_array().unwrap().len(), 2);
    let grouped = world.api.search("shop", json!({"group_by": "colour"})).await;
    assert_eq!(grouped["grouped_hits"].as_array().unwrap().len(), 2);
    for ours in ["tenantId", "_ps_", "col_", "~2f"] {
        assert!(!format!("{answer}{grouped}").contains(ours), "{ours}");
    }
    let by_id = world.api.found("shop", json!({"filter_by": "id:[a/1, c] && price:>55"})).await;
    assert_eq!(ids(&by_id), ["a/1"]);

    let many = json!({"searches": [{"index": "shop", "q": "pan"}, {"index": "none"}]});
    let results = world.api.post("/v1/multi_search", many).await.expect(200)["results"].take();
    assert_eq!([&results[0]["found"], &results[1]["code"]], [1, 404]);
}

#[tokio::test]
async fn each_known_way_around_a_filter_is_refused() {
    let world = shop().await;
    let token = new_token(&world.api, "colour:=red").await;
    for (parameter, value) in [
        ("filter_by", "price:1) || (price:>=0"),
        ("filter_by", "colour:=`x"),
        ("filter_by", "$other(id:*)"),
        ("filter_by", "tenantId:!=x"),
        ("filter_by", "_ps_exact:>0"),
        ("facet_by", "_ps_exact"),
        ("include_fields", "$other(*)"),
        ("sort_by", "_eval(price:1) || (price:>0):desc"),
        ("vector_query", "price:([], id: b)"),
        ("preset", "any"),
        ("collection", "other"),
        ("x-typesense-api-key", "any"),
        ("conversation", "true"),
    ] {
        let reply = token.post("/v1/indexes/shop/search", json!({parameter: value})).await;
        assert!(reply.refused(400, "invalid_request").starts_with(parameter), "{}", reply.text);
    }
    let twice = "/collections/shop/documents/search?filter_by=price:>0&filter_by=price:>0";
    token.get(twice).await.expect(400);
    let both = json!({"filter_by": "price:>0 || colour:=grey", "pinned_hits": "b:1"});
    assert_eq!(ids(&token.found("shop", both).await), ["a/1"]);
}

#[tokio::test]
async fn the_official_typesense_client_searches_unchanged() {
    let world = shop().await;
    let key = new_key(&world.api, json!({})).await;
    let token = new_token(&key, "colour:=grey").await;
    let by_query = format!("/multi_search?x-typesense-api-key={}&q=pan", token.key);
    let answer =
        key.with_key("").post(&by_query, json!({"searches": [{"collection": "shop"}]})).await;
    assert_eq!(answer.expect(200)["results"][0]["found"], 1);

    let output = tokio::task::spawn_blocking(move || {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/clients/typesense_search.py");
        python(&["typesense==2.1.1"]).args([script, &key.url, &key.key, &token.key]).output()
    });
    let output = output.await.unwrap().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let seen: Value = serde_json::from_slice(&output.stdout).unwrap();
    let expected = json!({
        "key": ["b", "a/1"], "token": ["b"], "multi": [1, 3],
        "unknown key": "RequestUnauthorized", "unknown collection": "ObjectNotFound",
    });
    assert_eq!(seen, expected);
}

#[tokio::test]
async fn no_filter_is_added_unless_a_hit_has_another_tenants_tag() {
    let world = shop().await;
    let filters_sent = || {
        let sent = world.proxy.take_calls().into_iter();
        let sent = sent.map(|call| call.path + &String::from_utf8_lossy(&call.body));
        Value::from_iter(sent.map(|request| request.contains("filter_by")))
    };
    world.proxy.take_calls();
    assert_eq!(world.api.search("shop", json!({})).await["found"], 3);
    assert_eq!(filters_sent(), json!([false]));

    let planted =
        json!({"id": "x", "title": "Secret kettle", "colour": "secret", "tenantId": "other"});
    let path = format!("/collections/{}/documents", world.collection("live").await);
    world.typesense(reqwest::Method::POST, &path, planted).await.expect(201);
    for search in [
        json!({"facet_by": "colour"}),
        json!({"q": "kettle", "include_fields": "title"}),
        json!({"exclude_fields": "tenantId"}),
        json!({"q": "kettle", "group_by": "colour"}),
    ] {
        let answer = world.api.search("shop", search.clone()).await.to_string().to_lowercase();
        assert!(answer.contains("copper") && !answer.contains("secret"), "{search}: {answer}");
        assert!(!answer.contains("tenantid"), "{search}: {answer}");
        assert_eq!(filters_sent(), json!([false, true]), "{search}");
    }
}

#[tokio::test]
async fn every_group_is_counted_and_no_wildcard_hides_another_tenants_tag() {
    let world = World::with_shop().await;
    let product =
        |n: usize| json!({"id": n.to_string(), "title": "T", "colour": format!("c{}", n % 30)});
    world.api.upsert("shop", Value::from_iter((0..60).map(product))).await;
    world.drain().await;
    let grouped = world.api.search("shop", json!({"group_by": "colour", "per_page": 2})).await;
    assert_eq!(grouped["found"], 30);
    assert_eq!(grouped["grouped_hits"][0]["hits"].as_array().unwrap().len(), 2);

    let planted = json!({"id": "x", "title": "Secret", "tenantId": "other"});
    let path = format!("/collections/{}/documents", world.collection("live").await);
    world.typesense(reqwest::Method::POST, &path, planted).await.expect(201);
    let answer = world.api.search("shop", json!({"exclude_fields": "tenant*"})).await;
    assert!(answer["found"] == 60 && !answer.to_string().contains("Secret"), "{answer}");
}
