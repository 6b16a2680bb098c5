//! Sequin's sink, which has a client of its own.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::client::{Client, WITH_CONTENT_TYPES, hits};

/// The name to which Sequin routes a table's changes.
const TABLE: &str = "sequin.public.products";

fn row(id: u32) -> Value {
    json!({"id": id.to_string(), "name": "Lamp", "price": id, "colour": "grey"})
}

#[tokio::test]
async fn sequin_streams_rows_and_deletes_side_by_side() {
    let client = &Client::new(WITH_CONTENT_TYPES).await;
    let collection = format!("/collections/{TABLE}");
    let import = format!("{collection}/documents/import?action=emplace");
    assert_eq!(client.get("/health").await.expect(200)["ok"], true);
    client.get(&collection).await.expect(404);
    let fields = json!([
        {"name": "name", "type": "string"},
        {"name": "price", "type": "int32"},
        {"name": "colour", "type": "string", "optional": true},
    ]);
    client.post("/collections", &json!({"name": TABLE, "fields": fields})).await.expect(201);
    client.get(&collection).await.expect(200);

    let rows = Vec::from_iter((0..400).map(row));
    join_all(rows.chunks(40).map(|batch| client.import_all(&import, batch))).await;

    // A batch of one row is not an import. A column that has become null is removed.
    let changed = json!({"id": "7", "name": "Lantern", "price": 7, "colour": null});
    client.post(&format!("{collection}/documents?action=emplace"), &changed).await.expect(201);

    // Sequin pairs lines with rows by position, and delivers the rows that failed again.
    let partial = ["8", "400", "9"].map(|id| json!({"id": id, "name": "Lantern"}));
    let lines = client.import(&import, &partial).await;
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line["success"])), [true, false, true]);
    assert!(lines[1]["error"].is_string());

    // Half of these rows were never stored, and a 404 would stop the stream.
    let deletes = (375..425).map(async |id| {
        let path = format!("{collection}/documents/{id}?ignore_not_found=true");
        client.delete(&path).await.expect(200)
    });
    join_all(deletes).await;

    assert_eq!(client.search(TABLE, "q=*").await["found"], 375);
    let lanterns = client.search(TABLE, "q=lantern&query_by=name&sort_by=price:asc").await;
    assert_eq!(hits(&lanterns, "id"), ["7", "8", "9"]);
    assert_eq!(lanterns["hits"][0]["document"], json!({"id": "7", "name": "Lantern", "price": 7}));
    assert_eq!(lanterns["hits"][1]["document"]["colour"], "grey");
}
