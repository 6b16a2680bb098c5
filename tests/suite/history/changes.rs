//! What history keeps, and how it is shown.

use reqwest::Method;
use serde_json::{Value, json};

use super::{SHOP, keep_history, text, write};
use crate::{harness::World, hosting::front::Front};

async fn history(world: &World, id: &str) -> Value {
    world.api.get(&format!("{SHOP}/documents/{id}/history")).await.expect(200)
}

fn actions(page: &Value) -> Vec<&str> {
    page["changes"].as_array().unwrap().iter().map(|change| text(&change["action"])).collect()
}

#[tokio::test]
async fn it_says_who_changed_what_and_when() {
    let world = World::with_shop().await;
    let key =
        world.api.post("/v1/keys", json!({"name": "Feed", "scopes": ["ingest"]})).await.expect(201);
    let feed = world.api.with_key(text(&key["key"]));
    write(&world, &[("a", 1)]).await;
    let patched = feed.patch("shop", json!([{"id": "a", "price": 2, "colour": "red"}])).await;
    feed.remove("shop", json!(["a"])).await;
    write(&world, &[("a", 3)]).await;

    let page = history(&world, "a").await;
    assert_eq!(actions(&page), ["created", "deleted", "updated", "created"]);
    let expected = json!({
        "at": patched["createdAt"], "action": "updated", "jobId": patched["jobId"], "jobKind": "patch",
        "keyId": key["id"], "keyName": "Feed", "diffIsPartial": false,
        "document": {"id": "a", "title": "Lamp", "price": 2, "colour": "red"},
        "diff": [{"field": "price", "before": "1", "after": "2"}, {"field": "colour", "before": null, "after": "\"red\""}],
    });
    assert_eq!(page["changes"][2], expected);
    assert_eq!(
        [&page["changes"][1]["keyName"], &page["changes"][1]["document"]],
        [&json!("Feed"), &Value::Null]
    );
    world.api.get(&format!("{SHOP}/documents/b/history")).await.refused(404, "document_not_found");
}

#[tokio::test]
async fn pages_of_any_size_give_the_same_changes() {
    let world = World::with_shop().await;
    for price in 0..12 {
        match price % 4 {
            3 => world.api.remove("shop", json!(["a"])).await,
            _ => write(&world, &[("a", price)]).await,
        };
    }
    let all = history(&world, "a").await["changes"].take();
    assert_eq!(all.as_array().unwrap().len(), 12);
    for limit in 1..6 {
        let (mut changes, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let mut page = world
                .api
                .get(&format!("{SHOP}/documents:history?id=a&limit={limit}&cursor={from}"))
                .await
                .expect(200);
            changes.append(page["changes"].as_array_mut().unwrap());
            cursor = page["next"].as_str().map(str::to_owned);
        }
        assert_eq!(json!(changes), all, "pages of {limit}");
    }
}

#[tokio::test]
async fn a_page_of_large_documents_fits_a_response_and_moves_on() {
    let world = World::with_shop().await;
    for letter in ["a", "b", "c", "d", "e"] {
        world
            .api
            .upsert("shop", json!([{"id": "a", "title": "Lamp", "text": letter.repeat(1_000_000)}]))
            .await;
    }
    let (mut changes, mut cursor) = (0, Some(String::new()));
    while let Some(from) = cursor {
        let reply = world.api.get(&format!("{SHOP}/documents:history?id=a&cursor={from}")).await;
        assert!(reply.text.len() < penstock_wire::limits::RESPONSE_BYTES);
        changes += actions(&reply.json).len();
        cursor = reply.json["next"].as_str().map(str::to_owned);
    }
    assert_eq!(changes, 5);
}

#[tokio::test]
async fn only_an_update_or_a_delete_keeps_anything() {
    let world = World::with_shop().await;
    for version in [1, 1, 2] {
        world.api.upsert("shop", json!([{"id": "a", "title": "Lamp", "_version": version}])).await;
    }
    world.api.remove("shop", json!([{"id": "never", "_version": 1}])).await;
    assert_eq!([world.count("history").await, world.count("history_sizes").await], [0, 0]);
    world.api.remove("shop", json!(["a"])).await;
    write(&world, &[("a", 1)]).await;
    assert_eq!(world.count("history").await, 1);
}

#[tokio::test]
async fn an_index_can_keep_none() {
    let world = World::new().await;
    let index = json!({"slug": "shop", "fields": [], "historySeconds": 0});
    assert_eq!(world.api.post("/v1/indexes", index).await.expect(201)["historySeconds"], 0);
    write(&world, &[("a", 1)]).await;
    write(&world, &[("a", 2)]).await;
    assert_eq!(world.count("history").await, 0);

    keep_history(&world, json!(-1)).await.refused(400, "invalid_request");
    assert_eq!(keep_history(&world, Value::Null).await.expect(200)["historySeconds"], Value::Null);
    write(&world, &[("a", 3)]).await;
    assert_eq!(actions(&history(&world, "a").await), ["updated", "written"]);
    let untouched = world.api.send(Method::PATCH, SHOP, json!({"fields": []})).await.expect(200);
    assert_eq!(untouched["historySeconds"], Value::Null);
}

#[tokio::test]
async fn behind_a_gateway_a_stored_id_that_ends_like_the_route_still_names_its_document() {
    let world = World::with_shop().await;
    write(&world, &[("a/b", 1), ("c", 1), ("c/history", 2)]).await;
    for front in [Front::DecodingOnce, Front::DecodingTwice, Front::FunctionUrl] {
        let get = async |id| {
            front
                .send(&world, "GET", &format!("{SHOP}/documents/{id}"), Value::Null)
                .await
                .expect(200)
        };
        assert_eq!(actions(&get("a%2Fb/history?limit=5").await), ["created"]);
        assert_eq!(get("c%2Fhistory").await["document"]["price"], 2);
    }
}
