//! Typesense's own routes for collections, documents, aliases, rules and keys.

pub mod access;
mod aliases;
mod alteration;
mod by_filter;
mod differences;
mod differential;
mod documents;
mod filters;
mod import;
pub(crate) mod keys;
mod own_writes;
mod random_calls;
mod rules;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Caller, Reply, World};

const SHOP: &str = "/collections/shop";
const DOCUMENTS: &str = "/collections/shop/documents";

fn escape(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// A world with the empty collection `shop`, and a client of its Typesense routes.
async fn world_with_shop() -> (World, Caller) {
    let world = World::new().await;
    let client = world.api.as_typesense_client();
    create_products(&client, "shop").await;
    (world, client)
}

/// Creates a collection with a required `title`, and an optional `price` and `colour`.
async fn create_products(client: &Caller, name: &str) -> Value {
    let fields = json!([
        {"name": "title", "type": "string"},
        {"name": "price", "type": "int64", "optional": true},
        {"name": "colour", "type": "string", "optional": true, "facet": true},
    ]);
    client.post("/collections", json!({"name": name, "fields": fields})).await.expect(201)
}

/// A name that no other test uses in the Typesense that they share.
fn unique_name(start: &str) -> String {
    format!("{start}{}", rand::random::<u64>())
}

fn json_lines(documents: &Value) -> String {
    Vec::from_iter(documents.as_array().unwrap().iter().map(Value::to_string)).join("\n")
}

/// The lines of an import's or an export's answer.
#[track_caller]
fn lines(reply: &Reply) -> Vec<Value> {
    assert_eq!(reply.status, 200, "{}", reply.text);
    let lines = reply.text.split('\n').filter(|_| !reply.text.is_empty());
    lines.map(|line| serde_json::from_str(line).expect(&reply.text)).collect()
}

/// Upserts documents, all of which have to succeed.
async fn load(client: &Caller, collection: &str, documents: Value) {
    let path = format!("/collections/{}/documents/import?action=upsert", escape(collection));
    let results = lines(&client.post(&path, json_lines(&documents)).await);
    assert_eq!(results, vec![json!({"success": true}); documents.as_array().unwrap().len()]);
}

async fn search(client: &Caller, collection: &str, query: &str) -> Reply {
    let query = if query.contains("q=") { query.to_owned() } else { format!("q=*&{query}") };
    client.get(&format!("/collections/{}/documents/search?{query}", escape(collection))).await
}

/// The sorted ids of up to 250 hits.
async fn found(client: &Caller, collection: &str, query: &str) -> Vec<String> {
    let answer = search(client, collection, &format!("per_page=250&{query}")).await.expect(200);
    sorted_ids(answer["hits"].as_array().unwrap().iter().map(|hit| &hit["document"]))
}

fn sorted_ids<'a>(documents: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let mut ids = Vec::from_iter(documents.into_iter().map(|it| it["id"].as_str().unwrap().into()));
    ids.sort();
    ids
}

async fn stored_ids(client: &Caller) -> Vec<String> {
    sorted_ids(&lines(&client.get(&format!("{DOCUMENTS}/export")).await))
}

async fn point_alias(client: &Caller, alias: &str, collection: &str) -> Value {
    let target = json!({"collection_name": collection});
    client.send(Method::PUT, &format!("/aliases/{}", escape(alias)), target).await.expect(200)
}

/// A client with a new key that has these rights.
async fn new_key(admin: &Caller, actions: &[&str], collections: &[&str]) -> Caller {
    let key = json!({"description": "test", "actions": actions, "collections": collections});
    admin.with_key(admin.post("/keys", key).await.expect(201)["value"].as_str().unwrap())
}

/// Checks that this is an error just as Typesense gives one, and returns its message.
#[track_caller]
fn message(reply: &Reply, status: u16) -> &str {
    assert_eq!(reply.status, status, "{}", reply.text);
    assert_eq!(reply.header("content-type"), Some("application/json"));
    assert_eq!(reply.json.as_object().unwrap().len(), 1, "{}", reply.text);
    reply.json["message"].as_str().unwrap()
}
