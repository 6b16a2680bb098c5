//! Airbyte's destination, over the Python client.

use serde_json::{Value, json};

use super::client::{Client, PYTHON, hits};

const IMPORT: &str = "/collections/Orders/documents/import";

fn order(number: u32, status: &str) -> Value {
    json!({"id": format!("o{number}"), "number": number, "status": status, "shipped_at": null})
}

/// Begins a sync that overwrites. The delete's answer is ignored.
async fn recreate(client: &Client) {
    client.delete("/collections/Orders").await;
    let schema = json!({"name": "Orders", "fields": [{"name": ".*", "type": "auto"}]});
    client.post("/collections", &schema).await.expect(201);
}

#[tokio::test]
async fn airbyte_checks_its_connection_overwrites_and_appends() {
    let client = Client::new(PYTHON).await;
    // Each check of the connection uses the same name.
    for _ in 0..2 {
        let schema = json!({"name": "_airbyte", "fields": [{"name": "title", "type": "string"}]});
        client.post("/collections", &schema).await.expect(201);
        let (probe, book) = ("/collections/_airbyte", json!({"id": "1", "title": "Emma"}));
        client.post(&format!("{probe}/documents/?action=create"), &book).await.expect(201);
        assert_eq!(client.get(&format!("{probe}/documents/1")).await.expect(200), book);
        client.delete(probe).await.expect(200);
    }

    client.post_lines(IMPORT, &[order(0, "stale")]).await.expect(404);
    recreate(&client).await;
    client.post_lines(IMPORT, &[order(0, "stale")]).await.expect(200);
    assert_eq!(hits(&client.search("Orders", "q=*").await, "status"), ["stale"]);

    // One batch is twice what a request on `/v1` may hold.
    recreate(&client).await;
    let batch = Vec::from_iter((1..=10_000).map(|number| order(number, "paid")));
    client.post_lines(IMPORT, &batch).await.expect(200);

    // Airbyte reads no line of the answer, so an id that is in use or is a number is lost unnoticed.
    let numbered = json!({"id": 10_002, "number": 10_002, "status": "refunded"});
    let appended = [order(1, "refunded"), numbered, order(10_001, "refunded")];
    let lines = client.import(IMPORT, &appended).await;
    let codes = Vec::from_iter(lines.iter().map(|line| line["code"].as_u64()));
    assert_eq!(codes, [Some(409), Some(400), None]);

    assert_eq!(client.search("Orders", "q=*").await["found"], 10_001);
    assert_eq!(
        hits(&client.search("Orders", "q=refunded&query_by=status").await, "id"),
        ["o10001"]
    );
}
