//! From what a file holds to an index's fields, and from each record to a document.

use std::collections::HashMap;

use anyhow::Result;
use clap::Args;
use penstock_client::{DocumentId, Field, FieldType, Kind};
use penstock_domain::{
    code::clip,
    json::{self, Entry},
    limits,
    schema::Schema,
};

use super::{
    cells::Cells, conversion::Conversion, ids, numbers::Decimal, read::Source, survey::Survey,
};

#[derive(Args)]
#[command(next_help_heading = "Reading the file")]
pub(super) struct CellOptions {
    /// CSV: the mark before a number's fraction [default: told from the numbers]
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,

    /// CSV: the character between the items of a field that is declared as a list
    #[arg(long, default_value_t = ',', value_name = "CHARACTER")]
    list_separator: char,
}

/// The fields that are settled before the file is read.
pub(super) struct Declared {
    pub schema: Schema,
    /// Whether no more may be added, as when the index exists.
    pub whole: bool,
}

pub(super) struct Mapping {
    pub schema: Schema,
    pub notes: Vec<String>,
    /// Empty for JSON, whose values go as they are.
    conversions: HashMap<String, Conversion>,
    list_separator: char,
}

impl Mapping {
    pub(super) fn new(
        source: &Source,
        survey: &Survey,
        declared: &Declared,
        options: &CellOptions,
    ) -> Result<Self> {
        let mut mapping = Self {
            schema: Schema::default(),
            notes: source.notes(),
            conversions: HashMap::new(),
            list_separator: options.list_separator,
        };
        let of_file = decimal_of_file(source, survey);
        let (mut fields, mut left_out) = (declared.schema.fields().to_vec(), Vec::new());
        for (name, column) in &survey.columns {
            let given = declared.schema.field(name).map(|field| field.field_type);
            let found = match source.delimiter() {
                Some(delimiter) => {
                    let fixed = given.or(fixed_type(source, name));
                    let cells = &column.cells;
                    let numeric = fixed.map_or(cells.may_be_numbers(name), is_number);
                    let decimal = match options.decimal {
                        Some(decimal) => decimal,
                        None if numeric => {
                            cells.decimal(name, delimiter, of_file, fixed.is_some())?
                        }
                        None => cells.evidence().or(of_file).unwrap_or(Decimal::Point),
                    };
                    Ok(Some(mapping.add_column(name, cells, fixed, decimal)))
                }
                None => column.shapes.infer(),
            };
            if given.is_some() || name == "_version" || name == "id" {
                continue;
            }
            let may_declare = !declared.whole
                && Field::is_declarable(name)
                && fields.len() != limits::SCHEMA_FIELDS;
            match found {
                Ok(None) => {}
                _ if !may_declare => left_out.push(name.as_str()),
                Ok(Some(FieldType { kind: Kind::Object, .. })) if has_dotted(survey, name) => {
                    left_out.push(name.as_str());
                }
                Ok(Some(field_type)) => {
                    let mut field = Field::new(name, field_type);
                    // The next file may well leave out what this one always has.
                    field.optional = true;
                    field.facet = field_type.kind == Kind::Bool
                        || (field_type.kind == Kind::String && column.suits_facet());
                    fields.push(field);
                }
                Err(examples) => mapping.notes.push(format!(
                    "{name} is stored but not searchable, since no one type fits it: {examples}; \
                     --field '{name}:TYPE' chooses one and fails the records that differ"
                )),
            }
        }
        mapping.remark_on_names(source, survey, declared, &left_out);
        mapping.schema = Schema::new(fields)?;
        Ok(mapping)
    }

    fn add_column(
        &mut self,
        name: &str,
        cells: &Cells,
        fixed: Option<FieldType>,
        decimal: Decimal,
    ) -> FieldType {
        let field_type = fixed.unwrap_or_else(|| {
            let (kind, remark) = cells.infer(name, decimal);
            self.notes.extend(remark);
            FieldType { kind, list: false }
        });
        if is_number(field_type) {
            self.notes.extend(cells.remark_on_marks(name, decimal));
        }
        self.conversions.insert(name.to_owned(), Conversion { field_type, decimal });
        field_type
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

    pub(super) fn document(&self, id: &DocumentId, entries: &[Entry]) -> String {
        let size: usize = entries.iter().map(|(key, value)| key.len() + value.len() + 6).sum();
        let mut out = String::with_capacity(size + id.as_str().len() + 9);
        out.push('{');
        json::push_key(&mut out, "id");
        json::push_string(&mut out, id.as_str());
        for (key, value) in entries {
            json::push_key(&mut out, key);
            match self.conversions.get(key.as_ref()) {
                Some(conversion) => conversion.push(&mut out, value, self.list_separator),
                None => out.push_str(value),
            }
        }
        out + "}"
    }
}

/// The columns whose type does not depend on their cells.
fn fixed_type(source: &Source, name: &str) -> Option<FieldType> {
    let kind = match name {
        "_version" => Kind::Int64,
        _ if name == source.id_field || name == ids::DISPLACED => Kind::String,
        _ => return None,
    };
    Some(FieldType { kind, list: false })
}

fn is_number(FieldType { kind, list }: FieldType) -> bool {
    !list && matches!(kind, Kind::Int32 | Kind::Int64 | Kind::Float)
}

/// The server refuses a key such as `brand.name` beside a declared object `brand`.
fn has_dotted(survey: &Survey, name: &str) -> bool {
    survey.columns.keys().any(|key| key.split_once('.').is_some_and(|(head, _)| head == name))
}

/// The decimal mark that the columns of numbers agree on.
fn decimal_of_file(source: &Source, survey: &Survey) -> Option<Decimal> {
    let numeric = survey.columns.iter().filter(|(name, column)| {
        fixed_type(source, name).is_none() && column.cells.may_be_numbers(name)
    });
    let marks: Vec<_> = numeric.filter_map(|(_, column)| column.cells.evidence()).collect();
    match (marks.contains(&Decimal::Point), marks.contains(&Decimal::Comma)) {
        (true, false) => Some(Decimal::Point),
        (false, true) => Some(Decimal::Comma),
        (true, true) if source.delimiter() == Some(b',') => Some(Decimal::Point),
        _ => None,
    }
}
