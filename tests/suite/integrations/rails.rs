//! typesense-rails, over the Ruby client.

use serde_json::{Value, json};

use super::client::{Client, WITH_CONTENT_TYPES, hits};

/// The model's alias is `Shop Item`. The client form-encodes names, so a space becomes `+`.
const ALIAS: &str = "Shop+Item";
const MODEL: &str = "/collections/Shop+Item";

fn items(ids: std::ops::Range<u32>, name: &str) -> Vec<Value> {
    ids.map(|id| json!({"id": id.to_string(), "name": name, "stock": id, "note": null})).collect()
}

/// Creates a collection with the model's synonym, in the form that the server's version has. The new
/// collection also gets the sets that `previous` uses.
async fn create_collection(client: &Client, name: &str, previous: &Value) {
    let schema =
        json!({"name": name.replace('+', " "), "fields": [{"name": ".*", "type": "auto"}]});
    client.post("/collections", &schema).await.expect(201);
    let (collection, words) = (format!("/collections/{name}"), ["sofa", "couch"]);
    if client.major_version().await < 30 {
        let path = format!("{collection}/synonyms/seats");
        client.put(&path, &json!({"synonyms": words})).await.expect(200);
        return;
    }
    let set = format!("{name}_synonyms_index");
    for items in [json!([]), json!([{"id": "seats", "synonyms": words}])] {
        client.put(&format!("/synonym_sets/{set}"), &json!({"items": items})).await.expect(200);
    }
    let mut sets = previous["synonym_sets"].as_array().cloned().unwrap_or_default();
    sets.push(set.replace('+', " ").into());
    client.patch(&collection, &json!({"synonym_sets": sets})).await.expect(200);
}

async fn move_alias(client: &Client, name: &str) {
    let target = json!({"collection_name": name.replace('+', " ")});
    client.put(&format!("/aliases/{ALIAS}"), &target).await.expect(200);
}

async fn replay(client: &Client) {
    let [first, second, third] = [1, 2, 3].map(|n| format!("{ALIAS}_170000000{n}_0a1b2c3d"));
    let by_synonym = "q=couch&query_by=name&page=1&sort_by=stock%3Aasc";

    // The first save makes the collection. With `dirty_values`, a model is sent twice.
    client.get(MODEL).await.expect(404);
    create_collection(client, &first, &Value::Null).await;
    move_alias(client, &first).await;
    for item in items(1..4, "Old sofa") {
        for query in ["dirty_values=coerce_or_reject&action=upsert", "action=upsert"] {
            client.post(&format!("{MODEL}/documents?{query}"), &item).await.expect(201);
        }
    }
    for status in [200, 404] {
        client.delete(&format!("{MODEL}/documents/2")).await.expect(status);
    }
    let found = client.search(ALIAS, by_synonym).await;
    assert_eq!(hits(&found, "id"), ["1", "3"]);
    // The gem builds its pages from these.
    assert_eq!((&found["page"], &found["request_params"]["per_page"]), (&json!(1), &json!(10)));

    // `reindex` loads a new collection, moves the alias and drops the old one, without a pause.
    let previous = client.get(MODEL).await.expect(200);
    assert_eq!(previous["name"], first.replace('+', " "));
    create_collection(client, &second, &previous).await;
    let import = format!("/collections/{second}/documents/import?action=upsert");
    for batch in items(1..601, "New sofa").chunks(250) {
        client.post_lines(&import, batch).await.expect(200);
    }
    move_alias(client, &second).await;
    client.delete(&format!("/collections/{first}")).await.expect(200);
    let meanwhile = client.search_as_visitor(ALIAS, by_synonym).await;
    assert_eq!(hits(&meanwhile, "name"), ["Old sofa", "Old sofa"]);
    assert_eq!(client.search(ALIAS, by_synonym).await["found"], 600);

    // `reindex!` first deletes the records of a batch that fail the model's condition, which may be
    // none of them or all.
    let import = format!("{MODEL}/documents/import?action=upsert");
    for (ids, deleted, batch) in [("", 0, items(1..3, "Stool")), ("3%2C4%2C999", 2, Vec::new())] {
        let answer = client.delete(&format!("{MODEL}/documents?filter_by=id%3A+%5B{ids}%5D")).await;
        assert_eq!(answer.expect(200)["num_deleted"], deleted);
        client.post_lines(&import, &batch).await.expect(200);
    }
    let found = client.search(ALIAS, by_synonym).await;
    assert_eq!((&found["found"], hits(&found, "id")[0]), (&json!(596), "5"));

    // `clear_index!` drops the collection through the alias, and the next save starts again.
    client.delete(MODEL).await.expect(200);
    client.get(MODEL).await.expect(404);
    create_collection(client, &third, &Value::Null).await;
    move_alias(client, &third).await;
    client.post_lines(&import, &items(7..8, "Last sofa")).await.expect(200);
    assert_eq!(hits(&client.search(ALIAS, by_synonym).await, "name"), ["Last sofa"]);
}

#[tokio::test]
async fn rails_saves_and_reindexes_with_a_collections_own_synonyms() {
    let client = Client::new(WITH_CONTENT_TYPES).await;
    replay(&client).await;
    assert_eq!(client.major_version().await, 29);
}

#[tokio::test]
async fn rails_saves_and_reindexes_with_synonym_sets() {
    let client = Client::new(WITH_CONTENT_TYPES).await;
    client.put("/synonym_sets/unused", &json!({"items": []})).await.expect(200);
    assert_eq!(client.major_version().await, 30);
    replay(&client).await;
}
