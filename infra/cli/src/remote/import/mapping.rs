//! From what a file holds to an index's fields, and from each record to a document.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use anyhow::Result;
use penstock_client::{DocumentId, FailureCode, Field, FieldType, Kind, WriteError};
use penstock_domain::{
    json::{self, Entry},
    schema::Schema,
};
use penstock_wire::{clip, limits};

use super::{
    ids,
    inference::{CellOptions, Inference, Inferred},
    read::Source,
    repeats::VERSION,
    survey::Survey,
    values::{conversion::Conversion, markers, names},
};

/// A record's keys, each with its value as JSON.
pub(super) type Values<'a> = Vec<(&'a str, Cow<'a, str>)>;

/// The fields that are settled before the file is read.
pub(super) struct Declared {
    pub schema: Schema,
    /// Whether no more may be added, as when the index exists.
    pub whole: bool,
}

#[derive(Default)]
pub(super) struct Mapping {
    pub schema: Schema,
    pub notes: Vec<String>,
    /// The declared whole-number fields for which the file may have decimals.
    pub may_have_decimals: Vec<String>,
    /// A JSON value whose key is not here goes as it is.
    conversions: HashMap<String, Conversion>,
    /// The keys whose values are lists in the documents.
    lists: HashSet<String>,
    /// The columns of text that a spreadsheet may have taken for numbers, such as barcodes.
    codes: HashSet<String>,
    is_table: bool,
}

impl Mapping {
    /// `varying` is given when the records that share an id are grouped. Those columns become lists.
    pub(super) fn new(
        source: &Source,
        survey: &Survey,
        declared: &Declared,
        varying: Option<&HashSet<String>>,
        options: &CellOptions,
    ) -> Result<Self> {
        let is_table = source.delimiter().is_some();
        let mut mapping = Self { notes: source.notes(), is_table, ..Self::default() };
        let inference = Inference::new(source, survey, options);
        let (mut fields, mut left_out) = (declared.schema.fields().to_vec(), Vec::new());
        for (name, column) in &survey.columns {
            let held = declared.schema.field(name);
            let varies = varying.is_some_and(|varying| varying.contains(name));
            let is_new = held.is_none() && name != VERSION && name != "id";
            let may_declare = !declared.whole
                && Field::is_declarable(name)
                && fields.len() != limits::SCHEMA_FIELDS;
            if held.map_or(varies, |field| field.field_type.list) {
                mapping.lists.insert(name.clone());
            }
            if is_new && !may_declare {
                left_out.push(name.as_str());
                if !is_table {
                    continue;
                }
            }
            if let Some(field) = held
                && matches!(field.field_type.kind, Kind::Int32 | Kind::Int64)
                && column.may_have_decimals
            {
                mapping.may_have_decimals.push(name.clone());
            }

            // A list that an import made from the rows of a group has one item in each cell, even
            // if that has a comma.
            let cell_type = held.map(|field| {
                let is_grouped = is_table && varying.is_some() && field.inferred;
                FieldType { list: field.field_type.list && !is_grouped, ..field.field_type }
            });
            let conversion = match inference.column(name, column, cell_type)? {
                Inferred::Typed { conversion, remarks } => {
                    mapping.notes.extend(remarks);
                    conversion
                }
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
            if kind == Kind::Object && has_dotted(survey, name) {
                left_out.push(name.as_str());
                continue;
            }
            let mut field = Field::new(name, FieldType { kind, list: list || varies });
            // The next file may well leave out what this one always has.
            (field.optional, field.inferred) = (true, true);
            let is_label = kind == Kind::String && column.suits_facet() && *name != source.id_field;
            field.facet = kind == Kind::Bool || is_label;
            fields.push(field);
        }
        mapping.remark_on_names(source, survey, declared, &left_out);
        mapping.schema = Schema::new(fields)?;
        Ok(mapping)
    }

    fn remark_on_names(
        &mut self,
        source: &Source,
        survey: &Survey,
        declared: &Declared,
        left_out: &[&str],
    ) {
        let mut remark = |what: &str, names: &[&str]| {
            if !names.is_empty() {
                self.notes.push(format!("{what}: {}", clip(&names.join(", "), 300)));
            }
        };
        remark("stored but not searchable, since the index has no such field", left_out);
        if !declared.whole {
            let expected = declared.schema.fields().iter().filter(|field| field.embed.is_none());
            let names = expected.map(|field| field.name.as_str());
            let absent: Vec<_> = names.filter(|name| !survey.columns.contains_key(*name)).collect();
            remark("named by --field, but in no record", &absent);
        }
        if source.id_field != "id" && survey.columns.contains_key(ids::DISPLACED) {
            remark("the records' own id is kept under another name", &[ids::DISPLACED]);
        }
    }

    pub(super) fn convert<'a>(&self, entries: &'a [Entry]) -> Result<Values<'a>, WriteError> {
        let mut values = Vec::with_capacity(entries.len());
        for (key, value) in entries {
            let key = key.as_ref();
            if self.is_table && markers::is_rounded(value) && self.codes.contains(key) {
                let message =
                    format!("a spreadsheet has rounded this to {value}; format it as text there");
                return Err(WriteError::new(FailureCode::InvalidValue, message).at(key));
            }
            let value = match self.conversions.get(key) {
                Some(conversion) if self.is_table => conversion.cell(value).map(Cow::Owned),
                Some(conversion) => Some(conversion.json(value)),
                None => Some(Cow::Borrowed(*value)),
            };
            values.extend(value.map(|value| (key, value)));
        }
        Ok(values)
    }

    pub(super) fn is_list(&self, key: &str) -> bool {
        self.lists.contains(key)
    }

    /// Whether a converted value is a list. One geopoint only looks like it.
    pub(super) fn holds_items(&self, key: &str, value: &str) -> bool {
        let kind = self.conversions.get(key).map(|conversion| conversion.field_type.kind);
        value.strip_prefix('[').is_some_and(|items| {
            kind != Some(Kind::Geopoint) || items.trim_start().starts_with(['[', ']'])
        })
    }
}

pub(super) fn write_document(id: &DocumentId, values: &Values) -> String {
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

/// The server refuses a key such as `brand.name` beside a declared object `brand`.
fn has_dotted(survey: &Survey, name: &str) -> bool {
    survey.columns.keys().any(|key| key.split_once('.').is_some_and(|(head, _)| head == name))
}
