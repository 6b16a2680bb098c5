//! The Firestore extension, over the JavaScript client.

use serde_json::{Value, json};

use super::client::{Client, WITH_CONTENT_TYPES, hits};

/// The collection is `users/cafés`. The extension escapes names and ids itself.
const CAFES: &str = "users%2Fcaf%C3%A9s";

/// The extension turns a timestamp into seconds, a place into a pair, and a reference into an object.
fn cafe(id: &str, name: &str) -> Value {
    json!({
        "id": id, "name": name, "opened": 1_700_000_000, "place": [48.86, 2.35],
        "owner": {"path": "users/ada"}, "closed": null,
    })
}

#[tokio::test]
async fn firestore_backfills_and_follows_changes() {
    let client = Client::new(WITH_CONTENT_TYPES).await;
    let documents = format!("/collections/{CAFES}/documents");
    let upsert = format!("{documents}?action=upsert");
    // The extension leaves creating the collection to its user.
    client.post(&upsert, &cafe("early", "Early")).await.expect(404);
    let fields = json!([{"name": "place", "type": "geopoint"}, {"name": ".*", "type": "auto"}]);
    let schema = json!({"name": "users/cafés", "fields": fields, "enable_nested_fields": true});
    client.post("/collections", &schema).await.expect(201);

    let mut backfill = Vec::from_iter((0..1_200).map(|n| cafe(&format!("Xq{n}"), "Corner")));
    backfill[1_100]["place"] = "Paris".into();
    let mut logged = Vec::new();
    for batch in backfill.chunks(1_000) {
        let import = format!("{documents}/import?action=upsert&return_id=true");
        let failed = client.import(&import, batch).await.into_iter();
        logged
            .extend(failed.filter(|line| line["success"] == false).map(|line| line["id"].clone()));
    }
    assert_eq!(logged, ["Xq1100"]);

    for (id, name) in [("Xq7", "Harbour"), ("ada+1@example.com", "Harbour"), ("a b", "Harbour")] {
        client.post(&upsert, &cafe(id, name)).await.expect(201);
    }
    for (id, status) in [("ada%2B1%40example.com", 200), ("a%20b", 200), ("Xq1100", 404)] {
        client.delete(&format!("{documents}/{id}")).await.expect(status);
    }

    assert_eq!(hits(&client.search(CAFES, "q=harbour&query_by=name").await, "id"), ["Xq7"]);
    let nearby = "q=users/ada&query_by=owner.path&filter_by=place:(48.85,2.35,5 km)";
    assert_eq!(client.search(CAFES, nearby).await["found"], 1_199);
}
