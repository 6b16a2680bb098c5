//! A collection and its fields, in the shape in which Typesense shows and takes them.

use penstock_store::catalog::IndexSummary;
use penstock_wire::{Field, Kind, VectorDistance};

use crate::prelude::*;

/// The options that Typesense acts on and Penstock lacks. The check of the schema refuses them.
const REFUSED_OPTIONS: [&str; 3] = ["reference", "async_reference", "stem_dictionary"];

/// Reads a field's definition. As in Typesense, a key that is no option is ignored.
pub(super) fn read_field(definition: Value) -> Result<Field> {
    let name = definition["name"].clone();
    // Typesense passes over whatever is said of the id.
    let definition =
        if name == "id" { json!({"name": name, "type": "string"}) } else { definition };
    let mut field = Field::deserialize(definition)
        .map_err(|error| Problem::invalid(format!("field {name}: {error}")))?;
    field.unknown_options().retain(|option, _| REFUSED_OPTIONS.contains(&option.as_str()));
    field.num_dim.take_if(|dimensions| *dimensions == 0);
    Ok(field)
}

pub(super) fn collection(summary: &IndexSummary) -> Value {
    let (schema, options) = (&summary.index.live.schema, summary.index.live.schema.options());
    let found = schema.found().iter().filter(|field| field.index);
    let mut shown = json!({
        "created_at": summary.created_at.timestamp(),
        "curation_sets": summary.curation_sets,
        "default_sorting_field": options.default_sorting_field.as_deref().unwrap_or_default(),
        "enable_nested_fields": options.enable_nested_fields == Some(true) || schema.nests(),
        "fields": Vec::from_iter(schema.fields().iter().chain(found).map(field)),
        "name": summary.index.name,
        "num_documents": summary.documents,
        "symbols_to_index": options.symbols_to_index.as_deref().unwrap_or_default(),
        "synonym_sets": summary.synonym_sets,
        "token_separators": options.token_separators.as_deref().unwrap_or_default(),
    });
    let metadata = options.metadata.as_ref().filter(|metadata| !metadata.is_empty());
    add_if_set(
        &mut shown,
        [("metadata", json!(metadata)), ("version_field", json!(options.version_field))],
    );
    shown
}

pub(super) fn field(field: &Field) -> Value {
    let mut shown = json!({
        "facet": field.facet,
        "index": field.index,
        "infix": field.infix,
        "locale": field.locale.as_deref().unwrap_or_default(),
        "name": field.name,
        "optional": field.optional || field.is_pattern(),
        "sort": field.is_sortable() || field.field_type.kind == Kind::Geopolygon,
        "stem": field.stem,
        "stem_dictionary": "",
        "store": field.store,
        "type": field.field_type,
    });
    let listed = |characters: &[char]| json!((!characters.is_empty()).then_some(characters));
    let embed = (field.embed.as_ref())
        .map(|embed| json!({"from": embed.from, "model_config": {"model_name": embed.model}}));
    let options = [
        ("range_index", json!(field.range_index.then_some(true))),
        ("token_separators", listed(&field.token_separators)),
        ("symbols_to_index", listed(&field.symbols_to_index)),
        ("truncate_len", json!(field.truncate_len)),
        ("num_dim", json!(field.num_dim)),
        (
            "vec_dist",
            json!(field.num_dim.map(|_| field.vec_dist.unwrap_or(VectorDistance::Cosine))),
        ),
        ("hnsw_params", json!(field.num_dim.map(|_| field.hnsw_params.unwrap_or_default()))),
        ("embed", json!(embed)),
    ];
    add_if_set(&mut shown, options);
    shown
}

fn add_if_set<const N: usize>(object: &mut Value, entries: [(&str, Value); N]) {
    for (key, value) in entries.into_iter().filter(|(_, value)| !value.is_null()) {
        object[key] = value;
    }
}
