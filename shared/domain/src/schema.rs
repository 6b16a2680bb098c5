//! An index's declared fields. Creating an index never calls Typesense, so every rule that
//! Typesense would apply to a schema is checked here.

use std::collections::HashSet;

use penstock_wire::{Embed, Field, FieldType, Kind, limits};
use serde::{Deserialize, Serialize};

use crate::embed::Embedded;

#[derive(Debug, thiserror::Error)]
pub enum InvalidSchema {
    #[error("field {name:?}: {reason}")]
    Field { name: String, reason: String },
    #[error("an index has at most {} fields", limits::SCHEMA_FIELDS)]
    TooManyFields,
    #[error("an index has at most {} fields with embed", limits::EMBEDDED_FIELDS)]
    TooManyEmbedded,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema(Vec<Field>);

impl Schema {
    pub fn new(fields: Vec<Field>) -> Result<Self, InvalidSchema> {
        let schema = Self::partial(fields)?;
        if schema.embedded().count() > limits::EMBEDDED_FIELDS {
            return Err(InvalidSchema::TooManyEmbedded);
        }
        let is_text = |name| schema.field(name).is_some_and(|f| f.field_type.kind == Kind::String);
        for field in schema.embedded() {
            if let Some(name) = field.embed.from.iter().find(|name| !is_text(name)) {
                let reason = format!("embed.from: {name:?} is not a declared string or string[]");
                return Err(InvalidSchema::Field { name: field.name.to_owned(), reason });
            }
        }
        Ok(schema)
    }

    /// Checks some of an index's fields. Their `embed.from` may name fields outside the list.
    pub fn partial(mut fields: Vec<Field>) -> Result<Self, InvalidSchema> {
        if fields.len() > limits::SCHEMA_FIELDS {
            return Err(InvalidSchema::TooManyFields);
        }
        let mut names = HashSet::new();
        for field in &fields {
            let invalid = |reason| InvalidSchema::Field { name: field.name.clone(), reason };
            check_field(field).map_err(invalid)?;
            if !names.insert(&field.name) {
                return Err(invalid("it is declared twice".to_owned()));
            }
        }
        // Schemas copied from Typesense often list the id, which every document has anyway.
        fields.retain(|field| field.name != "id");
        Ok(Self(fields))
    }

    /// Wraps an existing index's fields unchecked, as they may have a newer release's options.
    pub fn trusted(fields: Vec<Field>) -> Self {
        Self(fields)
    }

    pub fn fields(&self) -> &[Field] {
        &self.0
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.0.iter().find(|field| field.name == name)
    }

    /// The declared object that a dotted path such as `brand.name` leads into.
    pub fn parent_object(&self, path: &str) -> Option<&Field> {
        let (parent, _) = path.split_once('.')?;
        self.field(parent).filter(|field| field.field_type.kind == Kind::Object)
    }

    pub fn embedded(&self) -> impl Iterator<Item = Embedded<'_>> {
        self.fields().iter().filter_map(|field| {
            let (embed, dimensions) = (field.embed.as_ref()?, field.num_dim? as usize);
            Some(Embedded { name: &field.name, dimensions, embed })
        })
    }

    pub fn embeds(&self) -> bool {
        self.embedded().next().is_some()
    }
}

fn check_field(field: &Field) -> Result<(), String> {
    let FieldType { kind, list } = field.field_type;
    if let Some(option) = field.unknown_option() {
        let known = "facet, sort, optional, numDim or embed";
        return Err(format!("unknown option {option:?}: use {known}"));
    }
    let reason = if !Field::is_declarable(&field.name) {
        "a name is up to 100 bytes of letters, digits, _, - and inner spaces, and is not one \
         of Typesense's own; declare the parent of a nested field as an object"
    } else if field.name == "id" && (kind != Kind::String || list || field.facet) {
        "the id is always a string, and cannot be a facet"
    } else if kind == Kind::Geopoint && (field.facet || field.sort == Some(false)) {
        "a geopoint is always sortable and never a facet"
    } else if field.sort == Some(true) && kind != Kind::Geopoint && (list || kind == Kind::Object) {
        "lists and objects cannot be sorted"
    } else if field.num_dim.is_some() && (kind != Kind::Float || !list || field.facet) {
        "numDim needs the type float[], and no facet"
    } else if field.num_dim.is_some_and(|n| !(1..=limits::VECTOR_DIMENSIONS).contains(&n)) {
        "numDim must be from 1 to 8192"
    } else {
        return field.embed.as_ref().map_or(Ok(()), |embed| check_embed(embed, field));
    };
    Err(reason.to_owned())
}

fn check_embed(embed: &Embed, field: &Field) -> Result<(), String> {
    if let Some(option) = embed.unknown_option() {
        return Err(format!("unknown option {option:?} in embed: use from, model or maxBytes"));
    }
    let reason = if field.num_dim.is_none() {
        "embed needs the type float[], and numDim set to the size of the model's vectors"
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
