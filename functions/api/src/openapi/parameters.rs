//! Parameters in the path, the query and the headers.

use penstock_wire::limits;
use serde_json::{Value, json};

pub(super) fn component(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

pub(super) fn query(name: &str, schema: Value, description: &str) -> Value {
    json!({"name": name, "in": "query", "description": description, "schema": schema})
}

pub(super) fn required(mut parameter: Value) -> Value {
    parameter["required"] = true.into();
    parameter
}

fn header(name: &str, schema: Value, description: &str) -> Value {
    json!({"name": name, "in": "header", "description": description, "schema": schema})
}

/// An `{id}` is of whatever the segment before it names.
pub(super) fn in_path(path: &str) -> Vec<Value> {
    let segments: Vec<_> = path.split('/').collect();
    let parameter = |pair: &[&str]| {
        let name = pair[1].strip_prefix('{')?.strip_suffix('}')?;
        let schema = match (pair[0], name) {
            (_, "index") => json!({
                "description": "A slug or an id.",
                "type": "string", "pattern": "^[a-z0-9][a-z0-9_-]{0,63}$", "examples": ["sample"],
            }),
            ("documents", _) => component("DocumentId"),
            ("jobs", _) => component("JobId"),
            ("keys", _) => component("KeyId"),
            ("receipts", _) => component("ReceiptId"),
            ("syncs", _) => component("SyncId"),
            _ => panic!("{path}: `in_path` does not know {name}"),
        };
        Some(required(json!({"name": name, "in": "path", "schema": schema})))
    };
    segments.windows(2).filter_map(parameter).collect()
}

pub(super) fn page() -> [Value; 2] {
    let (default, maximum) = (limits::PAGE_DEFAULT, limits::PAGE_MAX);
    let limit = json!({"type": "integer", "minimum": 1, "maximum": maximum, "default": default});
    [
        query("cursor", json!({"type": "string"}), "The `next` of the page before."),
        query("limit", limit, "A page may hold fewer. Only a null `next` marks the end."),
    ]
}

pub(super) fn idempotency_key() -> Value {
    let schema = json!({"type": "string", "pattern": "^[\\t -~]{1,255}$"});
    header("Idempotency-Key", schema, "The same request with the same key takes effect once.")
}

pub(super) fn write() -> [Value; 2] {
    let minimal = "`return=minimal` lists only the failed receipts.";
    [
        header("Prefer", json!({"type": "string", "examples": ["return=minimal"]}), minimal),
        query("sync", component("SyncId"), "The open full sync of which this is a page."),
    ]
}

pub(super) fn search() -> impl Iterator<Item = Value> {
    penstock_typesense::search_parameters()
        .map(|name| json!({"name": name, "in": "query", "schema": {"type": "string"}}))
}
