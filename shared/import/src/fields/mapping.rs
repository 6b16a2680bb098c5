//! The fields that a file gives an index, and how each of its records becomes a document.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use anyhow::Result;
use penstock_domain::{
    json::{self, Entry},
    schema::{Schema, path},
};
use penstock_wire::{DocumentId, FailureCode, Field, FieldType, Kind, WriteError, clip, limits};

use super::{
    inference::{Inference, Inferred},
    profile::FileProfile,
};
use crate::{
    ids::identify::ORIGINAL_ID_KEY,
    options::{DeclaredFields, Options},
    read::{record::VERSION_KEY, source::Source},
    values::{conversion::Conversion, markers, names},
};

/// A record's keys, each with its value as JSON.
pub(crate) type Values<'a> = Vec<(&'a str, Cow<'a, str>)>;

/// The fields of the index, and the conversion of each column's values.
#[derive(Default)]
pub(crate) struct Mapping {
    pub schema: Schema,
    pub notes: Vec<String>,
    /// The declared whole-number fields for which the file may have decimals.
    pub may_have_decimals: Vec<String>,
    /// The conversion for each key. A JSON value whose key has none is sent as it is.
    conversions: HashMap<String, Conversion>,
    /// The keys whose values are lists in the documents.
    lists: HashSet<String>,
    /// The columns of text that a spreadsheet may have taken for numbers, such as barcodes.
    codes: HashSet<String>,
    /// The keys whose decimals fail their records here, since the index would widen its field for them.
    pub whole_numbers_only: HashSet<String>,
    is_table: bool,
}

impl Mapping {
    /// Infers the fields that are not declared. `varying` is given when the records that share an
    /// id are grouped, and names the columns that then become lists.
    pub(crate) fn new(
        source: &Source,
        profile: &FileProfile,
        declared: &DeclaredFields,
        varying: Option<&HashSet<String>>,
        options: &Options,
    ) -> Result<Self> {
        let is_table = source.is_table();
        let notes = source.table().map(|table| table.notes.clone()).unwrap_or_default();
        let mut mapping = Self { notes, is_table, ..Self::default() };
        let inference = Inference::new(source, profile, options);
        let (mut fields, mut undeclared) = (declared.schema.fields().to_vec(), Vec::new());
        for (name, column) in &profile.columns {
            let declared_field = declared.schema.field(name);
            let varies = varying.is_some_and(|varying| varying.contains(name));
            let is_new = declared_field.is_none() && name != VERSION_KEY && name != "id";
            let may_declare = !declared.is_complete
                && is_declarable(profile, name)
                && fields.len() != limits::SCHEMA_FIELDS;
            if declared_field.map_or(varies, |field| field.field_type.list) {
                mapping.lists.insert(name.clone());
            }
            if is_new && !may_declare {
                let has_pattern = declared.schema.patterns_matching(name).next().is_some();
                undeclared.extend((!has_pattern).then_some(name.as_str()));
                if !is_table {
                    continue;
                }
            }
            if let Some(field) = declared_field
                && matches!(field.field_type.kind, Kind::Int32 | Kind::Int64)
                && column.may_have_decimals
            {
                mapping.may_have_decimals.push(name.clone());
            }

            // A list that an import made from the rows of a group has one item in each cell, even
            // if that has a comma.
            let cell_type = declared_field.map(|field| {
                let is_grouped = is_table && varying.is_some() && field.inferred;
                FieldType { list: field.field_type.list && !is_grouped, ..field.field_type }
            });
            let conversion = match inference.column(name, column, cell_type, &mut mapping.notes)? {
                Inferred::Typed(conversion) => conversion,
                Inferred::Empty => continue,
                Inferred::Mixed(examples) => {
                    mapping.notes.push(format!(
                        "{name} is stored but not searchable, since no one type fits it: \
                         {examples}; --field '{name}:TYPE' chooses one and fails the records that \
                         differ"
                    ));
                    continue;
                }
            };
            mapping.conversions.insert(name.clone(), conversion);
            let FieldType { kind, list } = conversion.field_type;
            if is_table && kind == Kind::String && names::is_code(name) {
                mapping.codes.insert(name.clone());
            }
            if !is_new || !may_declare {
                continue;
            }
            if kind == Kind::Object && has_dotted_children(profile, name) {
                undeclared.push(name.as_str());
                continue;
            }
            let mut field = Field::new(name, FieldType { kind, list: list || varies });
            // The next file may well leave out what this one always has.
            (field.optional, field.inferred) = (true, true);
            let is_label = kind == Kind::String && column.suits_facet() && *name != source.id_field;
            field.facet = kind == Kind::Bool || is_label;
            if let (Kind::String | Kind::Object, Some(locale)) = (kind, column.scripts.locale()) {
                field.locale = Some(locale.to_owned());
                mapping.notes.push(format!(
                    "{name} gets the locale {locale} for its script, so that its words are found; \
                     --field '{name}:{}:locale=CODE' chooses another",
                    field.field_type
                ));
            }
            // Typesense orders by a field only if every document has it.
            if declared.options.default_sorting_field.as_ref() == Some(name) {
                (field.optional, field.sort) = (false, Some(true));
            }
            fields.push(field);
        }
        mapping.add_notes_on_names(source, profile, declared, &undeclared);
        mapping.schema = match declared.schema.found() {
            [] => Schema::new(fields, declared.options.clone())?,
            _ => declared.schema.clone(),
        };
        Ok(mapping)
    }

    fn add_notes_on_names(
        &mut self,
        source: &Source,
        profile: &FileProfile,
        declared: &DeclaredFields,
        undeclared: &[&str],
    ) {
        let mut note = |what: &str, names: &[&str]| {
            if !names.is_empty() {
                self.notes.push(format!("{what}: {}", clip(&names.join(", "), 300)));
            }
        };
        note("stored but not searchable, since the index has no such field", undeclared);
        if !declared.is_complete {
            let expected = declared.schema.fields().iter().filter(|field| {
                field.embed.is_none() && !field.is_pattern() && !field.name.contains('.')
            });
            let names = expected.map(|field| field.name.as_str());
            let absent: Vec<_> =
                names.filter(|name| !profile.columns.contains_key(*name)).collect();
            note("named by --field, but in no record", &absent);
        }
        if source.id_field != "id" && profile.columns.contains_key(ORIGINAL_ID_KEY) {
            note("the records' own id is kept under another name", &[ORIGINAL_ID_KEY]);
        }
    }

    /// Converts each value of a record to JSON, and leaves out cells that stand for no value.
    pub(crate) fn convert<'a>(&self, entries: &'a [Entry]) -> Result<Values<'a>, WriteError> {
        let mut values = Vec::with_capacity(entries.len());
        for (key, value) in entries {
            let key = key.as_ref();
            if self.is_table && markers::is_rounded(value) && self.codes.contains(key) {
                let message =
                    format!("a spreadsheet has rounded this to {value}; format it as text there");
                return Err(WriteError::new(FailureCode::InvalidValue, message).at(key));
            }
            let value = match self.conversions.get(key) {
                Some(conversion) if self.is_table => conversion.convert_cell(value).map(Cow::Owned),
                Some(conversion) => Some(conversion.convert_json(value)),
                None => Some(Cow::Borrowed(*value)),
            };
            if let Some(value) = value.as_ref().filter(|it| it.contains(['.', 'e', 'E']))
                && self.whole_numbers_only.contains(key)
            {
                let message = format!("expected int64, got {}", clip(value, 40));
                return Err(WriteError::new(FailureCode::InvalidType, message).at(key));
            }
            values.extend(value.map(|value| (key, value)));
        }
        Ok(values)
    }

    pub(crate) fn is_list(&self, key: &str) -> bool {
        self.lists.contains(key)
    }

    /// Whether a converted value is a list. A single geopoint is an array, and is not one.
    pub(crate) fn holds_items(&self, key: &str, value: &str) -> bool {
        let kind = self.conversions.get(key).map(|conversion| conversion.field_type.kind);
        value.strip_prefix('[').is_some_and(|items| {
            kind != Some(Kind::Geopoint) || items.trim_start().starts_with(['[', ']'])
        })
    }
}

pub(crate) fn write_document(id: &DocumentId, values: &Values) -> String {
    let size: usize = values.iter().map(|(key, value)| key.len() + value.len() + 4).sum();
    let mut out = String::with_capacity(size + id.as_str().len() + 9);
    out.push('{');
    json::push_key(&mut out, "id");
    json::push_string(&mut out, id.as_str());
    for (key, value) in values {
        json::push_key(&mut out, key);
        out.push_str(value);
    }
    out + "}"
}

/// Whether a column can be a field. A dotted one cannot if it may also lead into another column.
fn is_declarable(profile: &FileProfile, name: &str) -> bool {
    path::is_field_name(name)
        && path::is_nameable(name)
        && !path::parents(name).any(|parent| profile.columns.contains_key(parent))
}

/// Whether the file has a key such as `brand.name`, which rules out an object field `brand`.
fn has_dotted_children(profile: &FileProfile, name: &str) -> bool {
    profile.columns.keys().any(|key| key.split_once('.').is_some_and(|(head, _)| head == name))
}
