//! django-typesense, over the Python client.

use serde_json::{Value, json};

use super::client::{Client, PYTHON, hits};

const SONGS: &str = "/collections/songs";

/// The package spells out these options for every field.
fn field(name: &str, kind: &str, sort: bool) -> Value {
    json!({
        "name": name, "type": kind, "sort": sort, "index": true, "optional": false,
        "facet": false, "infix": false, "locale": "", "stem": false,
    })
}

fn song(id: u32, title: &str) -> Value {
    json!({"id": id.to_string(), "title": title, "plays": id, "genre": "folk"})
}

/// The command `updatecollections`. It compares each field that the server shows with its own, and
/// since the server shows more options, it drops and adds every field on every run.
async fn update_collection(client: &Client, fields: &[Value], synonym: (&str, [&str; 2])) {
    if client.get(SONGS).await.status == 404 {
        let schema = json!({
            "name": "songs", "fields": ([fields, &[field("id", "string", true)]].concat()),
            "default_sorting_field": "", "symbols_to_index": [], "token_separators": [],
        });
        client.post("/collections", &schema).await.expect(201);
    }
    let shown = client.get(SONGS).await.expect(200);

    let listed = client.get(&format!("{SONGS}/synonyms/")).await.expect(200);
    for id in listed["synonyms"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()) {
        client.delete(&format!("{SONGS}/synonyms/{id}")).await.expect(200);
    }
    let (id, words) = synonym;
    client.put(&format!("{SONGS}/synonyms/{id}"), &json!({"synonyms": words})).await.expect(200);

    let shown = shown["fields"].as_array().unwrap().iter();
    let drops = shown.map(|field| json!({"name": field["name"], "drop": true}));
    let changes: Value = drops.chain(fields.iter().cloned()).collect();
    client.patch(SONGS, &json!({"fields": changes})).await.expect(200);
}

#[tokio::test]
async fn django_saves_deletes_and_updates_its_collection() {
    let client = Client::new(PYTHON).await;
    let (title, plays) = (field("title", "string", false), field("plays", "int32", true));
    update_collection(&client, &[title.clone(), plays], ("water", ["river", "stream"])).await;

    // A save is a patch, and only after a 404 the whole document.
    let (first, renamed) = (format!("{SONGS}/documents/1"), json!({"title": "Long river"}));
    client.patch(&first, &renamed).await.expect(404);
    client.post(&format!("{SONGS}/documents/?action=upsert"), &song(1, "Road")).await.expect(201);
    client.patch(&first, &renamed).await.expect(200);
    let many = Vec::from_iter((2..6).map(|id| song(id, "River")));
    client.import_all(&format!("{SONGS}/documents/import?action=emplace"), &many).await;
    let deleted = client.delete(&format!("{SONGS}/documents/?filter_by=id%3A+%5B2%2C+3%5D")).await;
    assert_eq!(deleted.expect(200)["num_deleted"], 2);
    let found = client.search("songs", "q=stream&query_by=title&sort_by=plays:desc").await;
    assert_eq!(hits(&found, "id"), ["5", "4", "1"]);

    // The model has lost a field, gained one, and has another synonym.
    let fields = [title, field("genre", "string", false)];
    update_collection(&client, &fields, ("style", ["folk", "traditional"])).await;
    assert_eq!(client.search("songs", "q=stream&query_by=title").await["found"], 0);
    assert_eq!(client.search("songs", "q=traditional&query_by=genre").await["found"], 3);
}
