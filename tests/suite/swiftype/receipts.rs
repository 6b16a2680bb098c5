//! Asynchronous indexing, against the shapes that Swiftype's Ruby client has on record.

use reqwest::Method;
use serde_json::json;

use super::*;

const RECEIPTS: &str = "/api/v1/document_receipts";

async fn submit(api: &Caller, documents: impl Into<Value>) -> Value {
    bulk(api, "async_bulk_create_or_update", documents).await.expect(202)
}

async fn follow(api: &Caller, link: &Value) -> Value {
    assert!(link.as_str().unwrap().starts_with(&api.url), "{link} is not absolute");
    api.get(link.as_str().unwrap()).await.expect(200)
}

#[tokio::test]
async fn a_receipt_has_exactly_the_recorded_keys_at_each_stage_and_its_links_resolve() {
    let world = library().await;
    let (api, odd_id) = (&world.api, "../a b?c#d%2F.json");
    let no_value = json!({"external_id": "bad", "fields": [{"name": "title", "type": "string"}]});
    let accepted = submit(api, [titled(odd_id), no_value]).await;
    assert_eq!(keys(&accepted), "batch_link document_receipts");
    let (good, bad) = (&accepted["document_receipts"][0], &accepted["document_receipts"][1]);
    for receipt in [good, bad] {
        assert_eq!(keys(receipt), "errors external_id id link status");
    }
    assert_eq!(column(&accepted["document_receipts"], "status"), "pending failed");
    assert_eq!((&good["errors"], &bad["external_id"]), (&json!([]), &json!("bad")));
    assert_eq!(bad["errors"], json!(["Missing required parameter: value"]));

    let pending = json!({"id": good["id"], "status": "pending"});
    let failed = json!({"id": bad["id"], "status": "failed", "errors": bad["errors"]});
    let both = json!([pending, failed]);
    let ids = column(&both, "id");
    assert_eq!(follow(api, &good["link"]).await, pending);
    assert_eq!(follow(api, &accepted["batch_link"]).await, both);
    assert_eq!(api.post(RECEIPTS, json!({"ids": [good["id"], bad["id"]]})).await.json, both);
    for between in [",", "&ids[]=", "&ids="] {
        let path = format!("{RECEIPTS}?ids={}", ids.replace(' ', between));
        assert_eq!(api.get(&path).await.json, both, "{path}");
    }

    world.drain().await;
    let complete = follow(api, &good["link"]).await;
    assert_eq!(
        (keys(&complete).as_str(), &complete["status"]),
        ("id link status", &json!("complete"))
    );
    assert_eq!(follow(api, &complete["link"]).await["external_id"], odd_id);
    let found = api.get(&format!("{BOOKS}/search?q=oak")).await.expect(200);
    assert_eq!(column(&found["records"]["books"], "external_id"), odd_id);
}

#[tokio::test]
async fn a_document_of_any_shape_gets_a_failed_receipt_inside_the_202() {
    let world = library().await;
    let cases = [
        (json!(null), "expected an object"),
        (json!(["a", []]), "expected an object"),
        (json!({"fields": []}), "Missing required parameter: external_id"),
        (json!({"external_id": ""}), "the id is empty"),
        (json!({"external_id": 1.5}), "a string or an integer"),
        (json!({"external_id": "a", "fields": {"title": "Oak"}}), "must be an array"),
        (json!({"external_id": "a", "fields": [5]}), "Missing required parameter: name"),
        (json!({"external_id": "a", "fields": [{"name": "n", "value": 1}]}), "parameter: type"),
        (document("a", json!({"\0:string": "x"})), "letters, digits"),
    ];
    let sent = cases.iter().map(|(sent, _)| sent.clone()).chain([titled("good")]);
    let accepted = submit(&world.api, sent.collect::<Value>()).await;
    let polled = follow(&world.api, &accepted["batch_link"]).await;
    for (n, (sent, cause)) in cases.iter().enumerate() {
        assert!(polled[n]["errors"][0].as_str().unwrap().contains(cause), "{sent}: {}", polled[n]);
        assert_eq!(accepted["document_receipts"][n]["errors"], polled[n]["errors"]);
    }
    assert_eq!(polled[cases.len()]["status"], "pending");
}

#[tokio::test]
async fn the_batch_link_is_short_and_whole_for_a_batch_of_any_size() {
    let world = library().await;
    for size in [0, 100, 5000] {
        let documents: Value = (0..size).map(|n| json!({"external_id": n})).collect();
        let accepted = submit(&world.api, documents).await;
        assert!(accepted["batch_link"].as_str().unwrap().len() < 8000);
        let polled = follow(&world.api, &accepted["batch_link"]).await;
        assert_eq!(polled.as_array().unwrap().len(), size);
        assert_eq!(column(&polled, "id"), column(&accepted["document_receipts"], "id"));
    }
}

#[tokio::test]
async fn an_unknown_receipt_is_named_and_never_left_out() {
    let world = library().await;
    let accepted = submit(&world.api, [titled("a")]).await;
    let id = accepted["document_receipts"][0]["id"].as_str().unwrap();
    for unknown in ["nonsense".to_owned(), format!("{id}9")] {
        let asked = world.api.post(RECEIPTS, json!({"ids": [unknown, id]})).await;
        assert!(refused(asked, 404).contains(&unknown));
    }
    assert!(refused(world.api.post(RECEIPTS, "{}").await, 400).contains("ids"));
}

#[tokio::test]
async fn an_idempotency_key_gives_the_same_receipts_again() {
    let world = library().await;
    let path = format!("{DOCUMENTS}/async_bulk_create_or_update");
    let send = async || {
        let request = world.api.request(Method::POST, &path).header("idempotency-key", "once");
        Reply::to(request.json(&json!({"documents": [titled("a"), 5]}))).await.expect(202)
    };
    assert_eq!(send().await, send().await);
}
