//! Checks declared fields and options. Creating an index never calls Typesense, so every rule that
//! Typesense would apply to a schema is checked here.

use std::collections::HashSet;

use penstock_wire::{
    CollectionSummary, Embed, Field, FieldType, HnswParams, IndexOptions, Kind, VectorDistance,
    limits,
};
use serde_json::Value;

use super::{Lookup, Schema, path, pattern};

/// The languages that Typesense has a stemmer for.
const STEMMED_LANGUAGES: [&str; 28] = [
    "ar", "ca", "da", "de", "el", "en", "es", "eu", "fi", "fr", "ga", "hi", "hu", "hy", "id", "it",
    "lt", "ne", "nl", "no", "pt", "ro", "ru", "sr", "sv", "ta", "tr", "yi",
];
/// Typesense's own length for `truncateLen`.
const USUAL_WORD_LENGTH: u32 = 100;
/// Every request reads the schema, its metadata included.
const MAX_METADATA_BYTES: usize = 16 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum InvalidSchema {
    #[error("field {name:?}: {reason}")]
    Field { name: String, reason: String },
    #[error("{name}: {reason}")]
    Option { name: &'static str, reason: &'static str },
    #[error("an index has at most {} fields", limits::SCHEMA_FIELDS)]
    TooManyFields,
    #[error("an index has at most {} fields with embed", limits::EMBEDDED_FIELDS)]
    TooManyEmbedded,
}

impl Schema {
    /// Checks the fields and options of a whole index.
    pub fn new(fields: Vec<Field>, options: IndexOptions) -> Result<Self, InvalidSchema> {
        Self::partial(fields)?.with_options(options)
    }

    /// Checks some of an index's fields. Their `embed.from` may name fields outside the list.
    pub fn partial(fields: Vec<Field>) -> Result<Self, InvalidSchema> {
        check_fields(fields).map(Self::trusted)
    }

    pub(super) fn with_options(self, options: IndexOptions) -> Result<Self, InvalidSchema> {
        let schema = Self { options, lookup: Lookup::default(), ..self };
        check_whole(&schema)?;
        Ok(schema)
    }
}

/// Refuses a schema from Typesense that relies on something which is not a part of it.
pub fn check_summary(summary: &CollectionSummary) -> Result<(), InvalidSchema> {
    let (name, reason) = if !summary.synonym_sets.is_empty() {
        ("synonym_sets", "leave this out, and put the sets' items under the index's synonyms")
    } else if !summary.curation_sets.is_empty() {
        ("curation_sets", "leave this out, and put the sets' items under the index's curations")
    } else if summary.voice_query_model.is_some() {
        ("voice_query_model", "Penstock has no voice queries")
    } else {
        return Ok(());
    };
    Err(InvalidSchema::Option { name, reason })
}

/// Checks each field by itself, and removes the options that only spell out a default.
fn check_fields(mut fields: Vec<Field>) -> Result<Vec<Field>, InvalidSchema> {
    if fields.len() > limits::SCHEMA_FIELDS {
        return Err(InvalidSchema::TooManyFields);
    }
    let mut names = HashSet::new();
    for field in &mut fields {
        let checked = normalize(field).and_then(|()| check_field(field));
        let invalid = |reason| InvalidSchema::Field { name: field.name.clone(), reason };
        checked.map_err(invalid)?;
        // Typesense lists a field of the type `auto` again, with the type that it has detected.
        if !names.insert((field.name.clone(), field.is_pattern())) {
            return Err(invalid("it is declared twice".to_owned()));
        }
    }
    // Schemas copied from Typesense often list the id, which every document has anyway.
    fields.retain(|field| field.name != "id");
    Ok(fields)
}

/// Checks what the fields and options of a whole index have to agree on.
fn check_whole(schema: &Schema) -> Result<(), InvalidSchema> {
    if schema.embedded().count() > limits::EMBEDDED_FIELDS {
        return Err(InvalidSchema::TooManyEmbedded);
    }
    let declared = |name: &str| schema.field(name).filter(|_| schema.is_declared(name));
    let is_text = |name: &str| declared(name).is_some_and(|f| f.field_type.kind == Kind::String);
    for field in schema.embedded() {
        if let Some(name) = field.embed.from.iter().find(|name| !is_text(name)) {
            let reason = format!("embed.from: {name:?} is not a declared string or string[]");
            return Err(InvalidSchema::Field { name: field.name.to_owned(), reason });
        }
    }
    for field in schema.declared_fields() {
        let is_list = |object: &Field| object.field_type.list && schema.is_declared(&object.name);
        let in_list = schema.objects_around(&field.name).any(is_list);
        if in_list && !field.field_type.list {
            let reason = "a field inside an object[] has to be a list too".to_owned();
            return Err(InvalidSchema::Field { name: field.name.clone(), reason });
        }
    }

    let options = schema.options();
    let can_order = |field: &Field| {
        field.is_sortable()
            && field.index
            && !field.optional
            && field.field_type.kind != Kind::Geopoint
    };
    let sorting = options.default_sorting_field.as_deref().filter(|name| !name.is_empty());
    let metadata = serde_json::to_string(&options.metadata).unwrap_or_default();
    let can_be_version = |name: &str| {
        let is_whole = |it: &Field| it.field_type.kind.is_whole_number() && !it.field_type.list;
        (Field::is_declarable(name) || name == "_version")
            && name != "id"
            && declared(name).is_none_or(is_whole)
    };
    let (name, reason) = if sorting.is_some_and(|name| !declared(name).is_some_and(can_order)) {
        (
            "defaultSortingField",
            "name a declared field that is required and sortable, or \"\" for none",
        )
    } else if !are_symbols(options.token_separators.as_deref().unwrap_or_default()) {
        ("tokenSeparators", SYMBOLS_RULE)
    } else if !are_symbols(options.symbols_to_index.as_deref().unwrap_or_default()) {
        ("symbolsToIndex", SYMBOLS_RULE)
    } else if metadata.len() > MAX_METADATA_BYTES || metadata.contains("\\u0000") {
        ("metadata", "it is up to 16 KiB of JSON, with no NUL")
    } else if !schema.version_field().is_none_or(can_be_version) {
        ("versionField", "name a top-level key that holds a whole number, or \"\" for none")
    } else {
        return Ok(());
    };
    Err(InvalidSchema::Option { name, reason })
}

pub(crate) const SYMBOLS_RULE: &str = "give up to 128 single ASCII characters";

/// Whether Typesense takes these as separators or symbols, each of which is one byte there.
pub(crate) fn are_symbols(characters: &[char]) -> bool {
    characters.len() <= 128 && characters.iter().all(|c| matches!(c, '\u{1}'..='\u{7f}'))
}

pub(crate) fn is_locale(code: &str) -> bool {
    code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_lowercase())
}

/// Gives a field the same form whether or not it lists every default, as Typesense's output does.
fn normalize(field: &mut Field) -> Result<(), String> {
    field.locale.take_if(|locale| locale.is_empty());
    field.num_dim.take_if(|dimensions| *dimensions == 0 && field.vec_dist.is_some());
    field.vec_dist.take_if(|distance| *distance == VectorDistance::Cosine);
    field.hnsw_params.take_if(|parameters| *parameters == HnswParams::default());
    field.truncate_len.take_if(|length| *length == USUAL_WORD_LENGTH);
    field.optional |= field.is_pattern();
    for (option, value) in std::mem::take(field.unknown_options()) {
        let is_unset = value == "" || value == false || value.is_null();
        let reason = match option.as_str() {
            "nested" | "nested_array" | "cascade_delete" => continue,
            "reference" | "async_reference" | "stem_dictionary" if is_unset => continue,
            "reference" | "async_reference" => "Penstock has no joins, so leave `reference` out",
            "stem_dictionary" => "a stemming dictionary is shared by a whole server; use stem",
            _ => return Err(format!("unknown option {option:?}")),
        };
        return Err(reason.to_owned());
    }
    field.embed.as_mut().map_or(Ok(()), normalize_embed)
}

/// Reads the model out of Typesense's `model_config`. The provider's address and key are the
/// deployment's, so those that it gives are dropped.
fn normalize_embed(embed: &mut Embed) -> Result<(), String> {
    let config = embed.unknown_options().shift_remove("model_config").unwrap_or_default();
    if let Some(option) = embed.unknown_options().keys().next() {
        return Err(format!("unknown option {option:?} in embed: use from, model or maxBytes"));
    }
    let is_set = |key| !matches!(&config[key], Value::Null) && config[key] != "";
    if is_set("indexing_prefix") || is_set("query_prefix") {
        return Err("Penstock adds no prefix to the text that it embeds".to_owned());
    }
    if let Some(name) = config["model_name"].as_str().filter(|_| embed.model.is_empty()) {
        let bare = ["ts/", "openai/"].iter().find_map(|provider| name.strip_prefix(provider));
        embed.model = bare.unwrap_or(name).to_owned();
    }
    Ok(())
}

fn check_field(field: &Field) -> Result<(), String> {
    check_name(field)?;
    let FieldType { kind, list } = field.field_type;
    let is_place = matches!(kind, Kind::Geopoint | Kind::Geopolygon);
    let is_vector = field.num_dim.is_some();
    let locale = field.locale.as_deref().unwrap_or("en");
    let reason = if field.name == "id" && (kind != Kind::String || list || field.facet) {
        "the id is always a string, and cannot be a facet"
    } else if is_place && (field.facet || field.sort == Some(false)) {
        "a geopoint or a geopolygon is always sortable and never a facet"
    } else if field.sort == Some(true) && !is_place && (list || kind == Kind::Object) {
        "lists and objects cannot be sorted"
    } else if field.facet && !field.index {
        "a facet has to be indexed"
    } else if !is_locale(locale) {
        "locale is two lowercase letters, such as ja"
    } else if field.stem && kind != Kind::String && !kind.is_open() {
        "stem is for text"
    } else if field.stem && !STEMMED_LANGUAGES.contains(&locale) {
        "Typesense has no stemmer for this locale"
    } else if field.range_index && !kind.is_number() && kind != Kind::Auto {
        "rangeIndex is for numbers"
    } else if !are_symbols(&field.token_separators) || !are_symbols(&field.symbols_to_index) {
        "tokenSeparators and symbolsToIndex take up to 128 single ASCII characters"
    } else if is_vector && (kind != Kind::Float || !list || field.facet) {
        "numDim needs the type float[], and no facet"
    } else if field.num_dim.is_some_and(|n| !(1..=limits::VECTOR_DIMENSIONS).contains(&n)) {
        "numDim must be from 1 to 8192"
    } else if !is_vector && (field.vec_dist.is_some() || field.hnsw_params.is_some()) {
        "vecDist and hnswParams are for a float[] with numDim"
    } else if field
        .hnsw_params
        .is_some_and(|it| !(2..=256).contains(&it.links) || it.ef_construction == 0)
    {
        "hnswParams takes an M from 2 to 256, and an ef_construction from 1"
    } else {
        return field.embed.as_ref().map_or(Ok(()), |embed| check_embed(embed, field));
    };
    Err(reason.to_owned())
}

fn check_name(field: &Field) -> Result<(), String> {
    if !field.is_pattern() {
        let rule = "a name is up to 100 bytes, has none of ,:()[]{}*$`\\&|!\" or outer spaces, and is \
                    not one of Typesense's own; a dot leads into an object";
        return path::is_declared_name(&field.name).then_some(()).ok_or(rule.to_owned());
    }
    if !field.name.contains(".*") {
        let rule = "with this type, a name is up to 100 bytes of letters, digits, _, - and inner \
                    spaces, and is not one of Typesense's own";
        return path::is_field_name(&field.name).then_some(()).ok_or(rule.to_owned());
    }
    if field.name.len() > 100 || field.name.contains('\0') {
        return Err("a pattern is up to 100 bytes, with no NUL".to_owned());
    }
    pattern::compile(field)
        .map(drop)
        .map_err(|error| format!("it is not a regular expression: {error}"))
}

fn check_embed(embed: &Embed, field: &Field) -> Result<(), String> {
    let reason = if field.num_dim.is_none() {
        "embed needs the type float[], and numDim set to the size of the model's vectors"
    } else if field.name.contains('.') || !field.index {
        "a field with embed is indexed, and has a name with no dot"
    } else if !(1..=limits::EMBED_SOURCES).contains(&embed.from.len()) {
        "embed.from takes 1 to 50 fields"
    } else if embed.model.trim().is_empty()
        || embed.model.len() > 200
        || embed.model.contains(char::is_control)
    {
        "embed.model is a name of up to 200 bytes"
    } else if embed.max_bytes.is_some_and(|n| !(16..=limits::EMBED_BYTES).contains(&n)) {
        "embed.maxBytes must be from 16 to 8000"
    } else {
        return Ok(());
    };
    Err(reason.to_owned())
}
