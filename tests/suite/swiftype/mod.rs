//! Swiftype's Site Search API.

mod access;
mod client;
mod documents;
mod engines;
mod fields;
mod receipts;
mod search;

use serde_json::{Value, json};

use crate::harness::{Caller, Reply, World};

const ENGINES: &str = "/api/v1/engines";
const ENGINE: &str = "/api/v1/engines/library";
const BOOKS: &str = "/api/v1/engines/library/document_types/books";
const DOCUMENTS: &str = "/api/v1/engines/library/document_types/books/documents";

/// A world with the engine `library` and its empty type `books`.
async fn library() -> World {
    let world = World::new().await;
    create_engine(&world.api, "library").await;
    create_type(&world.api, "books").await;
    world
}

async fn create_engine(api: &Caller, name: &str) -> Value {
    api.post(ENGINES, json!({"engine": {"name": name}})).await.expect(200)
}

async fn create_type(api: &Caller, name: &str) -> Value {
    let path = format!("{ENGINE}/document_types.json");
    api.post(&path, json!({"document_type": {"name": name}})).await.expect(200)
}

/// `fields` is like `{"title:string": "Oak"}`.
fn document(id: impl Into<Value>, fields: Value) -> Value {
    let define = |(key, value): (&String, &Value)| {
        let (name, kind) = key.rsplit_once(':').unwrap();
        json!({"name": name, "type": kind, "value": value})
    };
    let fields: Value = fields.as_object().unwrap().iter().map(define).collect();
    json!({"external_id": id.into(), "fields": fields})
}

fn titled(id: &str) -> Value {
    document(id, json!({"title:string": "Oak"}))
}

async fn bulk(api: &Caller, route: &str, documents: impl Into<Value>) -> Reply {
    api.post(&format!("{DOCUMENTS}/{route}.json"), json!({"documents": documents.into()})).await
}

/// For each document, `true` or why not.
async fn store(api: &Caller, documents: impl Into<Value>) -> Value {
    bulk(api, "bulk_create_or_update_verbose", documents).await.expect(200)
}

async fn show(api: &Caller, id: &str) -> Reply {
    api.get(&format!("{DOCUMENTS}/{id}.json")).await
}

/// Checks that this is Swiftype's form of a refusal, and returns its text.
#[track_caller]
fn refused(reply: Reply, status: u16) -> String {
    assert_eq!(reply.header("content-type"), Some("application/json"), "{}", reply.text);
    let body = reply.expect(status);
    assert_eq!(keys(&body), "error");
    body["error"].as_str().unwrap().to_owned()
}

/// In alphabetical order.
fn keys(object: &Value) -> String {
    let mut keys: Vec<_> = object.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys.join(" ")
}

/// One text from each item.
fn column(items: &Value, key: &str) -> String {
    let items = items.as_array().unwrap_or_else(|| panic!("not a list: {items}")).iter();
    items.map(|item| item[key].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}
