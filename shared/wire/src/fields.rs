//! The declared fields of an index. The rules for a valid declaration are in `penstock-domain`.

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::{Map, Value};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

/// The type of a field's value, or of each item if the field is a list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Kind {
    String,
    Int32,
    Int64,
    Float,
    Bool,
    Geopoint,
    Object,
    /// A type from a server newer than this program. A schema that is sent with it is refused.
    Unknown,
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Every kind that a schema may declare.
    pub(crate) fn known() -> impl Iterator<Item = Self> {
        Self::iter().filter(|kind| *kind != Self::Unknown)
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
        let kind = Kind::known().find(|kind| kind.name() == name).ok_or_else(|| {
            let names = Kind::known().map(Kind::name).collect::<Vec<_>>().join(", ");
            format!("unknown type {text:?}: use one of {names}, with [] for a list")
        })?;
        Ok(Self { kind, list })
    }
}

/// A key of an index's documents that is checked on each write, and can be searched.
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
    /// Whether searches can sort by it. If unset, they can by numbers, booleans and points.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sort: Option<bool>,
    #[serde(default)]
    pub optional: bool,
    #[serde(default, alias = "num_dim", skip_serializing_if = "Option::is_none")]
    pub num_dim: Option<u32>,
    /// How the worker makes this vector, for each document that does not bring its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub embed: Option<Embed>,
    /// Whether the type was guessed from data. If so, an import may widen whole numbers to floats.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inferred: bool,
    /// Options that this version does not know. A server refuses them, and a client keeps them.
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schemars(skip))]
    unknown: Map<String, Value>,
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
            unknown: Map::new(),
        }
    }

    /// Whether two fields have the same name, type and options, whether inferred or not.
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

    /// The name of an option that this version does not know, if the field has any.
    pub fn unknown_option(&self) -> Option<&str> {
        self.unknown.keys().next().map(String::as_str)
    }
}

/// How a vector field is made from a document's text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Embed {
    /// The declared text fields, in the order in which they are joined.
    pub from: Vec<String>,
    /// The model, as the deployment's provider names it.
    pub model: String,
    /// Where the text is cut, for a model that refuses long ones: 8,000 unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<u32>,
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schemars(skip))]
    unknown: Map<String, Value>,
}

impl Embed {
    pub fn new(from: Vec<String>, model: impl Into<String>) -> Self {
        Self { from, model: model.into(), max_bytes: None, unknown: Map::new() }
    }

    /// The name of an option that this version does not know, if there is any.
    pub fn unknown_option(&self) -> Option<&str> {
        self.unknown.keys().next().map(String::as_str)
    }
}

/// Reads an answer's fields, giving a type that only a newer server knows as [`Kind::Unknown`].
pub(crate) fn deserialize_with_unknown_types<'de, D: Deserializer<'de>>(
    source: D,
) -> Result<Vec<Field>, D::Error> {
    #[derive(Deserialize)]
    struct RawField {
        r#type: String,
        #[serde(flatten)]
        rest: Map<String, Value>,
    }

    let read = |RawField { r#type, mut rest }| {
        let unknown = FieldType { kind: Kind::Unknown, list: r#type.ends_with("[]") };
        // `Field` refuses an unknown type, so any known one stands in while the rest is read.
        rest.insert("type".to_owned(), Kind::String.name().into());
        let mut field = Field::deserialize(rest).map_err(D::Error::custom)?;
        field.field_type = r#type.try_into().unwrap_or(unknown);
        Ok(field)
    };
    Vec::deserialize(source)?.into_iter().map(read).collect()
}
