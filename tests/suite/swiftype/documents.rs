//! The document routes. No worker runs here unless a test says so: all comes from PostgreSQL.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use super::*;

async fn update(api: &Caller, id: &str, fields: Value) -> Reply {
    let path = format!("{DOCUMENTS}/{id}/update_fields.json");
    api.send(Method::PUT, &path, json!({"fields": fields})).await
}

#[tokio::test]
async fn a_document_is_created_merged_replaced_and_destroyed_with_no_call_to_typesense() {
    let world = library().await;
    let api = &world.api;
    let oak = json!({"document": document(7, json!({"title:string": "Oak", "pages:integer": 12}))});
    let created = api.post(DOCUMENTS, &oak).await.expect(200);
    let expected = "_id document_type_id engine_id external_id id pages title updated_at";
    assert_eq!((keys(&created).as_str(), &created["external_id"]), (expected, &json!("7")));
    assert_eq!(created["updated_at"].as_str().unwrap().len(), "2020-01-02T03:04:05Z".len());
    assert_eq!(show(api, "7").await.expect(200), created);
    assert!(refused(api.post(DOCUMENTS, &oak).await, 400).contains("exists"));

    let merged = update(api, "7", json!({"pages": 13})).await.expect(200);
    assert_eq!((&merged["title"], &merged["pages"]), (&json!("Oak"), &json!(13)));
    assert!(refused(update(api, "7", json!({"colour": "red"})).await, 400).contains("colour"));
    refused(update(api, "8", json!({"pages": 1})).await, 404);
    assert_eq!(update(api, "7", json!({"title": null})).await.expect(200).get("title"), None);

    let path = format!("{DOCUMENTS}/create_or_update");
    let replaced = api.post(&path, json!({"document": titled("7")})).await.expect(200);
    assert_eq!((&replaced["title"], replaced.get("pages")), (&json!("Oak"), None));

    for _ in 0..2 {
        api.delete(&format!("{DOCUMENTS}/7")).await.expect(204);
    }
    refused(show(api, "7").await, 404);
    assert!(world.proxy.take_calls().is_empty());
}

#[tokio::test]
async fn the_bulk_routes_answer_for_each_document_in_order() {
    let world = library().await;
    let api = &world.api;
    let sent = [titled("a"), json!({"fields": []}), titled("b"), titled("a")];
    assert_eq!(
        bulk(api, "bulk_create", sent.clone()).await.json,
        json!([true, false, true, false])
    );
    assert_eq!(
        bulk(api, "bulk_create_or_update", sent).await.json,
        json!([true, false, true, true])
    );

    let no_value = json!({"external_id": "c", "fields": [{"name": "title", "type": "string"}]});
    let reason = "Invalid field definition: title: Missing required parameter: value";
    assert_eq!(store(api, [no_value, titled("d")]).await, json!([reason, true]));

    let patches = json!({"documents": [
        {"external_id": "a", "fields": {"title": "Elm"}},
        {"external_id": "absent", "fields": {"title": "Elm"}},
        {"external_id": "b", "fields": {"unknown": 1}},
    ]});
    let updated = api.send(Method::PUT, &format!("{DOCUMENTS}/bulk_update"), patches).await;
    assert_eq!(updated.expect(200), json!([true, false, false]));
    let destroyed = bulk(api, "bulk_destroy", json!(["b", "absent", {"id": "a"}])).await;
    assert_eq!(destroyed.expect(200), json!([true, false, false]));

    assert_eq!(column(&api.get(DOCUMENTS).await.expect(200), "title"), "Elm Oak");
    for (page, ids) in [(1, "a"), (2, "d"), (3, "")] {
        let listed = api.get(&format!("{DOCUMENTS}.json?per_page=1&page={page}")).await;
        assert_eq!(column(&listed.expect(200), "external_id"), ids);
    }
}

#[tokio::test]
async fn of_many_creates_at_once_exactly_one_succeeds() {
    let world = library().await;
    let create = |n| bulk(&world.api, "bulk_create", [document("a", json!({"n:integer": n}))]);
    let replies = join_all((0..8).map(create)).await;
    let winners: Vec<_> = (0..8).filter(|n| replies[*n].json == json!([true])).collect();
    assert_eq!(json!(winners), json!([show(&world.api, "a").await.expect(200)["n"]]));
}

#[tokio::test]
async fn an_id_may_hold_dots_and_slashes_that_clients_do_not_escape() {
    let world = library().await;
    let api = &world.api;
    for id in ["a.b", "a.json", "https://example.com/a/b", "x/update_fields", "é 1"] {
        store(api, [titled(id)]).await;
        assert_eq!(show(api, id).await.expect(200)["external_id"], id);
        assert_eq!(update(api, id, json!({"title": id})).await.expect(200)["title"], id);
        api.delete(&format!("{DOCUMENTS}/{id}.json")).await.expect(204);
    }
    assert_eq!(api.get(DOCUMENTS).await.expect(200), json!([]));
}

#[tokio::test]
async fn a_body_that_cannot_be_used_is_refused_whole() {
    let world = library().await;
    let path = format!("{DOCUMENTS}/bulk_create");
    for (body, status, cause) in [
        ("{}".to_owned(), 400, "Missing required parameter: documents"),
        ("[]".to_owned(), 400, "JSON object"),
        (r#"{"documents": {}}"#.to_owned(), 400, "array"),
        (r#"{"documents": [}"#.to_owned(), 400, "line 1 column 16"),
        (json!({"documents": vec![0; 5001]}).to_string(), 413, "5000"),
    ] {
        let error = refused(world.api.post(&path, body).await, status);
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(world.count("jobs").await, 0);
}

#[tokio::test]
async fn a_refused_document_replaces_nothing_even_when_failures_are_replayed() {
    let world = library().await;
    let api = &world.api;
    store(api, [titled("a"), document("a", json!({"title:integer": 1}))]).await;
    let failures = api.get("/v1/indexes/library_books/failures").await.expect(200);
    assert_eq!(failures["failures"][0]["replayable"], false);
    api.post("/v1/indexes/library_books/failures:replay", "{}").await.expect(202);
    assert_eq!(show(api, "a").await.expect(200)["title"], "Oak");
}
