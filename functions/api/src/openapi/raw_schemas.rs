//! Marker types that give a schema to the bodies which are handled as raw JSON: documents and
//! searches. Neither has a Rust type to derive one from.

use std::borrow::Cow;

use penstock_wire::limits;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

macro_rules! raw_schemas {
    ($($name:ident($generator:pat) => $schema:tt)*) => {$(
        pub(crate) struct $name;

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

raw_schemas! {
    DocumentWrite(_) => {
        "description": "A document, or a JSON merge patch of one. It needs an `id` unless the \
                        path has it. One that is not valid fails its own receipt, inside the 202.",
        "type": "object",
        "properties": {"id": {"type": ["string", "integer"]}, "_version": version()},
        "additionalProperties": true,
    }
    Batch(generator) => {
        "type": "object",
        "properties": {"documents": batch_of(generator.subschema_for::<DocumentWrite>().into())},
        "required": ["documents"],
        "additionalProperties": false,
    }
    Deletions(_) => {
        "type": "object",
        "properties": {"ids": batch_of(json!({"anyOf": [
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
            "union": {"type": "boolean"},
            "remove_duplicates": {"type": "boolean"},
        },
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
    SearchResults(generator) => {
        "type": "object",
        "properties": {"results": {"type": "array", "items": {"anyOf": [
            generator.subschema_for::<SearchResult>(),
            {
                "description": "A search that failed.",
                "type": "object",
                "properties": {"code": {"type": "integer"}, "error": {"type": "string"}},
                "required": ["code", "error"],
            },
        ]}}},
        "description": "`results`, or for a union the keys of one search's answer.",
        "additionalProperties": true,
    }
}

/// The search parameters as a query holds them, which is as text.
pub(crate) fn search_query(_: &mut SchemaGenerator) -> Schema {
    let text = |name| (name, json!({"type": "string"}));
    let properties = Value::from_iter(penstock_typesense::search_parameters().map(text));
    json_schema!({"properties": properties})
}

fn any_object() -> Value {
    json!({"type": "object", "additionalProperties": true})
}

fn batch_of(items: Value) -> Value {
    json!({"type": "array", "items": items, "maxItems": limits::REQUEST_DOCUMENTS})
}

fn version() -> Value {
    let description = "The source's version. A write with a lower one than is stored is `stale`.";
    json!({"description": description, "type": ["integer", "null"], "format": "int64"})
}

fn search_parameters(extra: &[&'static str]) -> Map<String, Value> {
    let value = json!({"type": ["string", "number", "boolean", "array", "null"]});
    let names = extra.iter().copied().chain(penstock_typesense::search_parameters());
    names.map(|name| (name.to_owned(), value.clone())).collect()
}
