//! Laravel Scout, over the PHP client.

use serde_json::{Value, json};

use super::client::{Client, PHP, hits};

const USERS: &str = "/collections/users";
/// What Scout adds to every search.
const SEARCH_DEFAULTS: &str = "query_by=name&per_page=250&page=1&highlight_start_tag=%3Cmark%3E\
    &highlight_end_tag=%3C%2Fmark%3E&snippet_threshold=30&exhaustive_search=false&use_cache=false\
    &cache_ttl=60&prioritize_exact_match=true&enable_overrides=true&highlight_affix_num_tokens=4";

fn schema() -> Value {
    let fields = json!([
        {"name": "id", "type": "string"},
        {"name": "name", "type": "string"},
        {"name": "created_at", "type": "int64"},
        {"name": "__soft_deleted", "type": "int32", "optional": true},
    ]);
    json!({"name": "users", "fields": fields, "default_sorting_field": "created_at"})
}

fn user(id: u32, name: &str) -> Value {
    json!({"id": id.to_string(), "name": name, "created_at": 1_700_000_000 + id, "__soft_deleted": 0})
}

/// Scout does this before every write.
async fn create_if_missing(client: &Client) {
    if client.get(USERS).await.status != 200 {
        client.post("/collections", &schema()).await.expect(201);
    }
}

/// Scout gives up silently if it cannot read the document first.
async fn delete(client: &Client, id: u32) {
    create_if_missing(client).await;
    let path = format!("{USERS}/documents/{id}");
    if client.get(&path).await.status == 200 {
        client.delete(&path).await.expect(200);
    }
}

async fn search(client: &Client, query: &str) -> Value {
    client.search("users", &format!("{query}&{SEARCH_DEFAULTS}")).await
}

/// Releases of Scout differ in the action that they import with.
#[tokio::test]
async fn scout_saves_deletes_searches_and_flushes() {
    let client = Client::new(PHP).await;
    for action in ["upsert", "emplace"] {
        let import = format!("{USERS}/documents/import?action={action}");
        client.get(&format!("{USERS}/documents/search?q=ada&{SEARCH_DEFAULTS}")).await.expect(404);
        create_if_missing(&client).await;
        // A second queue worker has also found the collection missing.
        client.post("/collections", &schema()).await.expect(409);
        assert_eq!(search(&client, "q=ada&filter_by=").await["found"], 0);

        let users = [user(1, "Ada Byron"), user(2, "Ada Yonath"), user(3, "Ada Palmer")];
        client.import_all(&import, &users).await;
        let mut trashed = user(4, "Ada Limon");
        trashed["__soft_deleted"] = 1.into();
        client.import_all(&import, &[user(1, "Ada Lovelace"), trashed]).await;
        // The first of these has yet to reach Typesense, and the second was never saved.
        delete(&client, 2).await;
        delete(&client, 9).await;

        let failed = &client.import(&import, &[json!({"id": "5", "name": "Ada"})]).await[0];
        assert_eq!((&failed["success"], &failed["code"]), (&json!(false), &json!(400)));
        assert!(failed["error"].as_str().unwrap().contains("created_at"), "{failed}");

        let found = search(&client, "q=ada&filter_by=__soft_deleted%3A%3D0").await;
        assert_eq!(hits(&found, "name"), ["Ada Palmer", "Ada Lovelace"]);
        let where_in = "q=&filter_by=id%3A%3D%5B1%2C+2%2C+4%5D&sort_by=created_at%3Aasc";
        assert_eq!(hits(&search(&client, where_in).await, "id"), ["1", "4"]);
        client.delete(USERS).await.expect(200);
    }
}
