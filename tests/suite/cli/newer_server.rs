//! The client's types read real answers to which a later server has added something.

use penstock_client::{FailureCode, Index, Job, Key, Kind, Receipt, Scope, WriteResult};
use serde_json::{Value, from_value, json};

use crate::harness::World;

/// Gives every object in an answer one more field.
fn grown(mut answer: Value) -> Value {
    match &mut answer {
        Value::Array(items) => items.iter_mut().for_each(|item| *item = grown(item.take())),
        Value::Object(fields) => {
            fields.values_mut().for_each(|value| *value = grown(value.take()));
            fields.insert("later".to_owned(), json!(1));
        }
        _ => {}
    }
    answer
}

#[tokio::test]
async fn a_later_servers_fields_and_values_are_read() {
    let world = World::new().await;
    let mut index = grown(world.api.create_products("shop").await);
    index["fields"][1]["type"] = "decimal[]".into();
    let index: Index = from_value(index).unwrap();
    let types: Vec<_> =
        index.fields.iter().map(|f| (f.field_type.kind, f.field_type.list)).collect();
    assert_eq!(types, [(Kind::String, false), (Kind::Unknown, true), (Kind::String, false)]);
    assert_eq!(json!(index.fields[0])["later"], 1);
    let sent_back =
        world.api.post("/v1/indexes/shop/reindex", json!({"fields": index.fields})).await;
    assert!(sent_back.refused(400, "invalid_request").contains("unknown type"));

    let mut accepted = grown(world.api.upsert("shop", json!([{"id": "untitled"}])).await);
    assert_eq!(from_value::<Job>(accepted.clone()).unwrap().counts.failed, 1);
    let mut receipt = accepted["receipts"][0].take();
    receipt["result"] = "merged".into();
    receipt["errors"][0]["code"] = "later".into();
    let receipt: Receipt = from_value(receipt).unwrap();
    assert_eq!(receipt.result, Some(WriteResult::Unknown));
    assert_eq!(receipt.errors[0].code, FailureCode::Unknown);

    let mut key = grown(world.api.get("/v1/keys").await.expect(200))["keys"][0].take();
    key["scopes"] = json!(["billing", "search"]);
    assert_eq!(from_value::<Key>(key).unwrap().scopes, [Scope::Search]);
    let asked = world.api.post("/v1/keys", json!({"name": "a", "scopes": ["billing"]})).await;
    assert!(asked.refused(400, "invalid_request").contains("billing"));
}
