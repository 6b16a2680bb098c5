//! An index's declared fields.
//!
//! Creating an index never calls Typesense, so every rule that Typesense would apply is applied here.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{embed::Embed, limits};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Kind {
    String,
    Int32,
    Int64,
    Float,
    Bool,
    Geopoint,
    Object,
    /// A type from a server newer than this program. No server takes it back.
    Unknown,
}

impl Kind {
    pub(crate) const ALL: [Self; 7] = [
        Self::String,
        Self::Int32,
        Self::Int64,
        Self::Float,
        Self::Bool,
        Self::Geopoint,
        Self::Object,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Int32 => "int32",
            Self::Int64 => "int64",
            Self::Float => "float",
            Self::Bool => "bool",
            Self::Geopoint => "geopoint",
            Self::Object => "object",
            Self::Unknown => "unknown",
        }
    }
}

/// A type as Typesense spells it: `float`, or `float[]` for a list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FieldType {
    pub kind: Kind,
    pub list: bool,
}

impl From<FieldType> for String {
    fn from(field_type: FieldType) -> Self {
        format!("{}{}", field_type.kind.name(), if field_type.list { "[]" } else { "" })
    }
}

impl TryFrom<String> for FieldType {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (name, list) = text.strip_suffix("[]").map_or((&*text, false), |name| (name, true));
        let kind = Kind::ALL.into_iter().find(|kind| kind.name() == name).ok_or_else(|| {
            let names = Kind::ALL.map(Kind::name).join(", ");
            format!("unknown type {text:?}: use one of {names}, with [] for a list")
        })?;
        Ok(Self { kind, list })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub field_type: FieldType,
    #[serde(default)]
    pub facet: bool,
    /// Unset, numbers, booleans and points are sortable and text is not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sort: Option<bool>,
    #[serde(default)]
    pub optional: bool,
    #[serde(default, alias = "num_dim", skip_serializing_if = "Option::is_none")]
    pub num_dim: Option<u32>,
    /// Has the worker make this vector, for each document that does not bring its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub embed: Option<Embed>,
    /// The type was guessed from data, so whole numbers may be widened when a decimal arrives.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inferred: bool,
    /// Options this version does not know: a server refuses them, and a client passes over them.
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schemars(skip))]
    unknown: serde_json::Map<String, serde_json::Value>,
}

impl Field {
    pub fn new(name: impl Into<String>, field_type: FieldType) -> Self {
        Self {
            name: name.into(),
            field_type,
            facet: false,
            sort: None,
            optional: false,
            num_dim: None,
            embed: None,
            inferred: false,
            unknown: serde_json::Map::new(),
        }
    }

    /// Whether two fields have one name, type and set of options, guessed or not.
    pub fn is_same_as(&self, other: &Self) -> bool {
        *self == Self { inferred: self.inferred, ..other.clone() }
    }

    /// Whether a name can be written in a filter, a sort or a list of fields without quoting.
    pub fn is_declarable(name: &str) -> bool {
        (1..=100).contains(&name.len())
            && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | ' '))
            && name.trim() == name
            && !matches!(
                name,
                "_version" | "_text_match" | "_vector_distance" | "_eval" | "_seq_id"
            )
    }

    fn check(&self) -> Result<(), String> {
        let FieldType { kind, list } = self.field_type;
        if let Some(option) = self.unknown.keys().next() {
            let known = "facet, sort, optional, numDim or embed";
            return Err(format!("unknown option {option:?}: use {known}"));
        }
        let fault = if !Self::is_declarable(&self.name) {
            "a name is up to 100 bytes of letters, digits, _, - and inner spaces, and is not one \
             of Typesense's own; declare the parent of a nested field as an object"
        } else if self.name == "id" && (kind != Kind::String || list || self.facet) {
            "the id is always a string, and cannot be a facet"
        } else if kind == Kind::Geopoint && (self.facet || self.sort == Some(false)) {
            "a geopoint is always sortable and never a facet"
        } else if self.sort == Some(true)
            && kind != Kind::Geopoint
            && (list || kind == Kind::Object)
        {
            "lists and objects cannot be sorted"
        } else if self.num_dim.is_some() && (kind != Kind::Float || !list || self.facet) {
            "numDim needs the type float[], and no facet"
        } else if self.num_dim.is_some_and(|n| !(1..=limits::VECTOR_DIMENSIONS).contains(&n)) {
            "numDim must be from 1 to 8192"
        } else {
            return self.embed.as_ref().map_or(Ok(()), |embed| embed.check(self));
        };
        Err(fault.to_owned())
    }
}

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
        for field in schema.embedded() {
            let invalid = |reason| InvalidSchema::Field { name: field.name.to_owned(), reason };
            field.embed.check_sources(&schema).map_err(invalid)?;
        }
        Ok(schema)
    }

    /// Some of an index's fields, which may refer to others that are not among them.
    pub fn partial(mut fields: Vec<Field>) -> Result<Self, InvalidSchema> {
        if fields.len() > limits::SCHEMA_FIELDS {
            return Err(InvalidSchema::TooManyFields);
        }
        let mut names = HashSet::new();
        for field in &fields {
            let invalid = |reason| InvalidSchema::Field { name: field.name.clone(), reason };
            field.check().map_err(invalid)?;
            if !names.insert(&field.name) {
                return Err(invalid("it is declared twice".to_owned()));
            }
        }
        // Schemas copied from Typesense often list the id, which every document has anyway.
        fields.retain(|field| field.name != "id");
        Ok(Self(fields))
    }

    /// For the fields of an index that exists, which may have options that this version lacks.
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
}
