//! Bodies that the handlers read or pass on as raw JSON, and so have no type to derive from.

use std::borrow::Cow;

use penstock_wire::limits;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::parameters::component;

macro_rules! bodies {
    ($($name:ident($generator:pat) => $schema:tt)*) => {$(
        pub(super) struct $name;

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

bodies! {
    Health(_) => {"type": "object", "properties": {"ok": {"const": true}}, "required": ["ok"]}
    DocumentWrite(_) => {
        "description": "A document, or a JSON merge patch of one. It needs an `id` unless the \
                        path has it. One that is not valid fails its own receipt, inside the 202.",
        "type": "object",
        "properties": {"id": {"type": ["string", "integer"]}, "_version": version()},
        "additionalProperties": true,
    }
    Batch(generator) => {
        "type": "object",
        "properties": {"documents": list(generator.subschema_for::<DocumentWrite>().into())},
        "required": ["documents"],
        "additionalProperties": false,
    }
    Deletions(_) => {
        "type": "object",
        "properties": {"ids": list(json!({"anyOf": [
            {"type": ["string", "integer"]},
            {
                "type": "object",
                "properties": {"id": {"type": ["string", "integer"]}, "_version": version()},
                "required": ["id"],
            },
        ]}))},
        "required": ["ids"],
        "additionalProperties": false,
    }
    ReceiptIds(_) => {
        "type": "object",
        "properties": {"ids": list(json!({"type": "string"}))},
        "required": ["ids"],
        "additionalProperties": false,
    }
    Replay(_) => {
        "type": "object",
        "properties": {"ids": {
            "description": "Ids of failures or of documents. Without them, the oldest failures.",
            "type": ["array", "null"],
            "items": {"type": "string"},
            "maxItems": limits::REQUEST_DOCUMENTS,
        }},
        "additionalProperties": false,
    }
    Search(_) => {
        "description": "Typesense's search parameters. A list is joined with commas.",
        "type": "object",
        "properties": search_parameters(&[]),
    }
    Searches(_) => {
        "type": "object",
        "properties": {
            "searches": {
                "type": "array",
                "maxItems": limits::SEARCHES,
                "items": {
                    "description": "Names its index in `index` or `collection`.",
                    "type": "object",
                    "properties": search_parameters(&["index", "collection"]),
                },
            },
            "union": {"const": false},
        },
        "required": ["searches"],
        "additionalProperties": false,
    }
    SearchResult(_) => {
        "description": "Typesense's answer, with the caller's own ids and field names.",
        "type": "object",
        "properties": {
            "found": {"type": "integer"},
            "out_of": {"type": "integer"},
            "page": {"type": "integer"},
            "search_time_ms": {"type": "integer"},
            "hits": {"type": "array", "items": {
                "type": "object",
                "properties": {"document": any_object(), "highlight": any_object()},
                "additionalProperties": true,
            }},
            "grouped_hits": {"type": "array", "items": any_object()},
            "facet_counts": {"type": "array", "items": any_object()},
        },
        "required": ["found"],
        "additionalProperties": true,
    }
    SearchResults(_) => {
        "type": "object",
        "properties": {"results": {"type": "array", "items": {"anyOf": [
            component("SearchResult"),
            {
                "description": "A search that failed.",
                "type": "object",
                "properties": {"code": {"type": "integer"}, "error": {"type": "string"}},
                "required": ["code", "error"],
            },
        ]}}},
        "required": ["results"],
    }
}

fn any_object() -> Value {
    json!({"type": "object", "additionalProperties": true})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items, "maxItems": limits::REQUEST_DOCUMENTS})
}

fn version() -> Value {
    let description = "The source's version. A write with a lower one than is stored is `stale`.";
    json!({"description": description, "type": ["integer", "null"], "format": "int64"})
}

fn search_parameters(more: &[&'static str]) -> Map<String, Value> {
    let value = json!({"type": ["string", "number", "boolean", "array", "null"]});
    let names = more.iter().copied().chain(penstock_typesense::search_parameters());
    names.map(|name| (name.to_owned(), value.clone())).collect()
}
