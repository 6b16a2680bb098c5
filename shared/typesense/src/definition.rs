//! Writes a schema as Typesense takes it. Typesense is given no pattern, and is told of every field
//! inside an object, so that it has no type to detect.

use penstock_domain::{layout::Layout, schema::Schema};
use penstock_wire::{Field, Kind};
use serde_json::{Value, json};

use crate::{Target, names, release::Release};

/// The body of the request that creates a collection.
pub(crate) fn collection(target: Target, release: Release) -> Value {
    let (schema, options) = (target.schema, target.schema.options());
    let mut fields = fields(schema, release);
    fields.extend([
        json!({"name": names::TENANT, "type": "string"}),
        json!({"name": names::EXACT, "type": "int64[]", "optional": true}),
        json!({"name": names::SLOT, "type": "int32", "optional": true, "sort": false}),
    ]);
    if target.layout == Layout::FoldedDigests {
        fields.push(json!({"name": names::SYMBOLS, "type": "string[]", "optional": true}));
    }
    json!({
        "name": target.collection,
        "fields": fields,
        "enable_nested_fields": schema.nests(),
        "default_sorting_field": names::stored_key(options.default_sorting_field.as_deref().unwrap_or("")),
        "token_separators": options.token_separators.as_deref().unwrap_or_default(),
        "symbols_to_index": options.symbols_to_index.as_deref().unwrap_or_default(),
    })
}

/// The definitions of the caller's fields. One that is not indexed needs none, except inside an object.
pub(crate) fn fields(schema: &Schema, release: Release) -> Vec<Value> {
    let is_needed = |field: &&Field| {
        (field.index || schema.is_inside_indexed_object(&field.name))
            && (field.field_type.kind != Kind::Geopolygon || release >= Release::V28)
    };
    schema.concrete_fields().filter(is_needed).map(|it| field(it, release)).collect()
}

fn field(field: &Field, release: Release) -> Value {
    // Typesense takes `[]` inside an object, or for an object, for a missing field. Penstock checks those.
    let may_look_missing =
        field.field_type.kind == Kind::Object || field.field_type.list && field.name.contains('.');
    let mut definition = json!({
        "name": names::stored_key(&field.name),
        "type": field.field_type,
        "facet": field.facet,
        "optional": field.optional || field.embed.is_some() || !field.index || may_look_missing,
    });
    let options = [
        ("sort", json!(field.sort)),
        ("index", json!((!field.index).then_some(false))),
        ("locale", json!(field.locale)),
        ("infix", json!(field.infix.then_some(true))),
        ("num_dim", json!(field.num_dim)),
        ("vec_dist", json!(field.vec_dist)),
    ];
    let newer = newer_options(field).filter(|option| option.release <= release);
    for (name, value) in options.into_iter().chain(newer.map(|option| (option.name, option.value)))
    {
        if !value.is_null() {
            definition[name] = value;
        }
    }
    definition
}

/// An option of a field that older releases would silently ignore.
struct NewerOption {
    name: &'static str,
    value: Value,
    release: Release,
}

fn newer_options(field: &Field) -> impl Iterator<Item = NewerOption> {
    let listed = |characters: &[char]| json!((!characters.is_empty()).then_some(characters));
    let is_polygon = field.field_type.kind == Kind::Geopolygon;
    let options = [
        ("stem", json!(field.stem.then_some(true)), Release::V27),
        ("range_index", json!(field.range_index.then_some(true)), Release::V27),
        ("hnsw_params", json!(field.hnsw_params), Release::V27),
        ("token_separators", listed(&field.token_separators), Release::V28),
        ("symbols_to_index", listed(&field.symbols_to_index), Release::V28),
        ("type", json!(is_polygon.then_some(field.field_type)), Release::V28),
        ("truncate_len", json!(field.truncate_len), Release::V30),
    ];
    let set = options.into_iter().filter(|(_, value, _)| !value.is_null());
    set.map(|(name, value, release)| NewerOption { name, value, release })
}

/// Whether what is written for this schema depends on the server's release.
pub(crate) fn depends_on_release(schema: &Schema) -> bool {
    schema.fields().iter().any(|field| newer_options(field).next().is_some())
}

/// A warning for each declared option that this release lacks.
pub(crate) fn warnings(schema: &Schema, release: Release) -> Vec<String> {
    let warnings = schema.fields().iter().flat_map(|field| {
        let lacking = newer_options(field).filter(|option| option.release > release);
        lacking.map(|NewerOption { name, value, release: needed }| {
            format!(
                "the field {:?} has {name}: {value}, which is not in effect: that needs Typesense \
                 {needed} or later, and this is {release}; reindex after an upgrade",
                field.name
            )
        })
    });
    warnings.collect()
}
