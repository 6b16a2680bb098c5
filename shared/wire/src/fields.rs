//! The declared fields of an index. The rules for a valid declaration are in `penstock-domain`.

use std::{fmt, ops::Not};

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
    /// An area, as the latitude and longitude of each corner in turn.
    Geopolygon,
    /// Whatever type the first value has.
    Auto,
    /// `string` or `string[]`, whichever the first value is.
    #[strum(serialize = "string*")]
    StringOrList,
    /// A type from a server newer than this program. A schema that is sent with it is refused.
    Unknown,
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_whole_number(self) -> bool {
        matches!(self, Self::Int32 | Self::Int64)
    }

    pub fn is_number(self) -> bool {
        self.is_whole_number() || self == Self::Float
    }

    /// Whether it leaves the type to a field's first value.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Auto | Self::StringOrList)
    }
}

/// A type as Typesense spells it: `float`, or `float[]` for a list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FieldType {
    pub kind: Kind,
    pub list: bool,
}

impl FieldType {
    /// Every type that a schema may declare.
    pub(crate) fn known() -> impl Iterator<Item = Self> {
        let kinds = Kind::iter().filter(|kind| *kind != Kind::Unknown);
        let types = kinds.flat_map(|kind| [false, true].map(|list| Self { kind, list }));
        types.filter(|it| !(it.list && (it.kind.is_open() || it.kind == Kind::Geopolygon)))
    }
}

impl fmt::Display for FieldType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.kind.name(), if self.list { "[]" } else { "" })
    }
}

impl From<FieldType> for String {
    fn from(field_type: FieldType) -> Self {
        field_type.to_string()
    }
}

impl TryFrom<String> for FieldType {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (name, list) = text.strip_suffix("[]").map_or((&*text, false), |name| (name, true));
        Self::known().find(|it| it.list == list && it.kind.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::known().map(String::from).collect();
            format!("unknown type {text:?}: use one of {}", names.join(", "))
        })
    }
}

/// A key of an index's documents that is checked on each write, and can be searched.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Field {
    /// A key, a dotted path such as `maker.name`, or a regular expression that contains `.*`.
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
    /// With `false`, its values are checked and stored, and no search can name it.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub index: bool,
    /// With `false`, it can be searched and is left out of hits.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub store: bool,
    /// The language of its text, as two letters such as `ja`. It decides how words are split.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locale: Option<String>,
    /// Whether a search can match inside its words.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub infix: bool,
    /// Whether its words are matched by their stems.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub stem: bool,
    /// Whether it gets an index that makes filters on ranges quicker.
    #[serde(default, alias = "range_index", skip_serializing_if = "Not::not")]
    pub range_index: bool,
    /// The characters that split its words, in place of the index's.
    #[serde(default, alias = "token_separators", skip_serializing_if = "Vec::is_empty")]
    pub token_separators: Vec<char>,
    /// The symbols that count as letters in its words, in place of the index's.
    #[serde(default, alias = "symbols_to_index", skip_serializing_if = "Vec::is_empty")]
    pub symbols_to_index: Vec<char>,
    /// The length at which its words are cut: 100 unless given.
    #[serde(default, alias = "truncate_len", skip_serializing_if = "Option::is_none")]
    pub truncate_len: Option<u32>,
    #[serde(default, alias = "num_dim", skip_serializing_if = "Option::is_none")]
    pub num_dim: Option<u32>,
    /// How the distance between its vectors is measured: `cosine` unless given.
    #[serde(default, alias = "vec_dist", skip_serializing_if = "Option::is_none")]
    pub vec_dist: Option<VectorDistance>,
    #[serde(default, alias = "hnsw_params", skip_serializing_if = "Option::is_none")]
    pub hnsw_params: Option<HnswParams>,
    /// How the worker makes this vector, for each document that does not bring its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub embed: Option<Embed>,
    /// Whether the type was found in data. If so, whole numbers widen to floats when a decimal arrives.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub inferred: bool,
    /// Options that this version does not know. A server refuses them, and a client keeps them.
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schemars(skip))]
    unknown: Map<String, Value>,
}

fn yes() -> bool {
    true
}

fn is_true(flag: &bool) -> bool {
    *flag
}

impl Field {
    pub fn new(name: impl Into<String>, field_type: FieldType) -> Self {
        Self {
            name: name.into(),
            field_type,
            facet: false,
            sort: None,
            optional: false,
            index: true,
            store: true,
            locale: None,
            infix: false,
            stem: false,
            range_index: false,
            token_separators: Vec::new(),
            symbols_to_index: Vec::new(),
            truncate_len: None,
            num_dim: None,
            vec_dist: None,
            hnsw_params: None,
            embed: None,
            inferred: false,
            unknown: Map::new(),
        }
    }

    /// Whether two fields have the same name, type and options, whether inferred or not.
    pub fn is_same_as(&self, other: &Self) -> bool {
        // On a list, `sort: false` marks a Swiftype enum or date. Elsewhere it may spell out a default.
        let sorts_alike = !self.field_type.list && self.is_sortable() == other.is_sortable();
        let sort = if sorts_alike { self.sort } else { other.sort };
        *self == Self { inferred: self.inferred, sort, ..other.clone() }
    }

    /// Whether it stands for the fields that documents will bring, and is not one itself.
    pub fn is_pattern(&self) -> bool {
        self.field_type.kind.is_open() || self.name.contains(".*")
    }

    /// Whether it is an object, or a list of them, whose contents can be searched.
    pub fn is_indexed_object(&self) -> bool {
        self.index && self.field_type.kind == Kind::Object
    }

    /// Whether it has a type that a search can sort by, and is set up for that.
    pub fn is_sortable(&self) -> bool {
        let FieldType { kind, list } = self.field_type;
        let by_default =
            kind == Kind::Geopoint || !list && (kind.is_number() || kind == Kind::Bool);
        self.sort.unwrap_or(by_default)
    }

    /// Whether a name can be written in a filter, a sort or a list of fields without quoting.
    pub fn is_declarable(name: &str) -> bool {
        (1..=100).contains(&name.len())
            && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | ' '))
            && name.trim() == name
            && !Self::is_reserved(name)
    }

    /// Whether a name means something else in a write or in `sort_by`.
    pub fn is_reserved(name: &str) -> bool {
        RESERVED_NAMES.contains(&name)
    }

    /// The options that this version does not know.
    pub fn unknown_options(&mut self) -> &mut Map<String, Value> {
        &mut self.unknown
    }
}

const RESERVED_NAMES: [&str; 8] = [
    "_version",
    "_text_match",
    "_vector_distance",
    "_vector_query",
    "_eval",
    "_rand",
    "_group_found",
    "_seq_id",
];

/// A measure of how far apart two vectors are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum VectorDistance {
    Cosine,
    /// The inner product.
    Ip,
}

/// How the graph of a vector field's nearest neighbours is built.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct HnswParams {
    /// How many neighbours each vector is linked to.
    #[serde(rename = "M")]
    pub links: u16,
    /// How many candidates are looked at for each vector that is added.
    pub ef_construction: u16,
}

impl Default for HnswParams {
    fn default() -> Self {
        Self { links: 16, ef_construction: 200 }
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
    /// The model, as the deployment's provider names it. `model_config.model_name` is taken too.
    #[serde(default)]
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

    /// The options that this version does not know.
    pub fn unknown_options(&mut self) -> &mut Map<String, Value> {
        &mut self.unknown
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
