//! The WordPress plugin Search with Typesense, which has a client of its own.

use serde_json::{Value, json};

use super::client::{Client, Library, WITH_CONTENT_TYPES, hits};

const POSTS: &str = "/collections/post";

fn post(id: u32, title: &str) -> Value {
    json!({
        "id": id.to_string(), "post_title": title, "sort_by_date": 1_700_000_000 + id,
        "post_thumbnail": "", "category": [], "cat_link": [],
    })
}

#[tokio::test]
async fn wordpress_publishes_imports_and_deletes_posts() {
    // It labels JSON Lines as JSON.
    let client =
        Client::new(Library { import_type: Some("application/json"), ..WITH_CONTENT_TYPES }).await;
    for path in ["/health", "/debug", "/collections"] {
        // The plugin takes any answer that has a `code` for an error.
        assert_eq!(client.get(path).await.expect(200).get("code"), None);
    }

    let upsert = format!("{POSTS}/documents?action=upsert");
    let missing = client.post(&upsert, &post(1, "Hello")).await.expect(404);
    assert!(missing["message"].is_string());
    let fields = json!([
        {"name": "id", "type": "string"},
        {"name": "post_title", "type": "string"},
        {"name": "sort_by_date", "type": "int64"},
        {"name": "post_thumbnail", "type": "string", "optional": true, "index": false},
        {"name": "category", "type": "string[]", "optional": true, "facet": true},
        {"name": "cat_link", "type": "string[]", "optional": true, "index": false},
    ]);
    let schema = json!({"name": "post", "fields": fields, "default_sorting_field": "sort_by_date"});
    assert_eq!(client.post("/collections", &schema).await.expect(201)["name"], "post");
    client.post(&upsert, &post(1, "Hello")).await.expect(201);

    let import = format!("{POSTS}/documents/import?action=upsert");
    client.import_all(&import, &[post(2, "Hello again"), post(3, "Hello at last")]).await;
    // The answer to a single line is read as one JSON object, so it must have no `code` either.
    assert_eq!(client.import(&import, &[post(4, "Goodbye")]).await, [json!({"success": true})]);
    client.delete(&format!("{POSTS}/documents/2")).await.expect(200);

    assert_eq!(client.get(POSTS).await.expect(200)["num_documents"], 3);
    let found =
        client.search("post", "q=hello&query_by=post_title&sort_by=sort_by_date:desc").await;
    assert_eq!(hits(&found, "id"), ["3", "1"]);
}
