//! Decides each column's type, and how its values are read, from the file's profile.

use anyhow::{Result, bail};
use penstock_wire::{FieldType, Kind};

use super::profile::{ColumnProfile, FileProfile};
use crate::{
    ids::identify::ORIGINAL_ID_KEY,
    options::{Decimal, Options},
    read::{record::VERSION_KEY, source::Source},
    values::{conversion::Conversion, names},
};

pub(crate) struct Inference<'a> {
    source: &'a Source,
    options: &'a Options,
    /// The decimal mark that the columns of numbers agree on.
    decimal_of_file: Option<Decimal>,
}

/// What was decided about one column.
pub(crate) enum Inferred {
    Typed(Conversion),
    /// The column holds only nulls and empty lists.
    Empty,
    /// No one type holds its values, as these examples show.
    Mixed(String),
}

impl<'a> Inference<'a> {
    pub(crate) fn new(source: &'a Source, profile: &FileProfile, options: &'a Options) -> Self {
        let mut inference = Self { source, options, decimal_of_file: None };
        let numeric = profile.columns.iter().filter(|(name, column)| {
            !inference.is_always_text(name) && *name != VERSION_KEY && column.cells.may_be_numbers()
        });
        let marks: Vec<_> =
            numeric.filter_map(|(_, column)| column.cells.own_decimal_mark()).collect();
        inference.decimal_of_file =
            match (marks.contains(&Decimal::Point), marks.contains(&Decimal::Comma)) {
                (true, false) => Some(Decimal::Point),
                (false, true) => Some(Decimal::Comma),
                (true, true) => inference.usual_decimal(),
                (false, false) => None,
            };
        inference
    }

    /// Decides how a column is read, and adds notes on what may surprise. `declared` is the type
    /// that each of its values must have, if that is already decided.
    pub(crate) fn column(
        &self,
        name: &str,
        column: &ColumnProfile,
        declared: Option<FieldType>,
        notes: &mut Vec<String>,
    ) -> Result<Inferred> {
        let declared = declared.or((name == VERSION_KEY).then_some(single(Kind::Int64)));
        let cells = &column.cells;
        let numeric = match declared {
            Some(field_type) => is_number(field_type),
            None => !self.is_always_text(name) && cells.may_be_numbers(),
        };
        let decimal = match self.options.decimal {
            Some(decimal) => decimal,
            None if numeric => cells.choose_decimal_mark(
                name,
                self.decimal_of_file,
                self.usual_decimal(),
                declared,
            )?,
            None => cells.own_decimal_mark().or(self.decimal_of_file).unwrap_or(Decimal::Point),
        };

        let (is_json, mut column_notes) = (!self.source.is_table(), Vec::new());
        let field_type = match declared {
            Some(field_type) => field_type,
            None => {
                let kind = match self.is_always_text(name) {
                    true => Kind::String,
                    false => cells.infer(name, decimal, &mut column_notes),
                };
                match if is_json { json_type(column, kind) } else { Ok(Some(single(kind))) } {
                    Ok(Some(field_type)) => field_type,
                    Ok(None) => return Ok(Inferred::Empty),
                    Err(examples) => return Ok(Inferred::Mixed(examples)),
                }
            }
        };
        if is_json && declared.is_none() && column.strings.count > 0 && is_number(field_type) {
            column_notes.push(format!(
                "{name} has numbers in strings, which are stored as numbers; --field \
                 '{name}:string' keeps them as text"
            ));
        }
        if !field_type.list {
            column_notes.extend(cells.notes(name, field_type.kind, decimal));
        }
        notes.extend(column_notes);
        let conversion = Conversion {
            field_type,
            decimal,
            drops_currency: !field_type.list && !cells.has_several_currencies(),
            list_separator: if field_type.list {
                self.list_separator(name, column, field_type.kind)?
            } else {
                ','
            },
        };
        Ok(Inferred::Typed(conversion))
    }

    /// Whether the column's text stays text, whatever it looks like.
    fn is_always_text(&self, name: &str) -> bool {
        // JSON could have had a number there, so whoever wrote an id as a string meant it.
        let is_json = !self.source.is_table();
        name == self.source.id_field
            || name == ORIGINAL_ID_KEY
            || names::is_code(name)
            || (is_json && names::is_reference(name))
    }

    /// The decimal mark that goes with the format: a point, in JSON and comma-separated tables.
    fn usual_decimal(&self) -> Option<Decimal> {
        self.source.table().is_none_or(|table| table.delimiter == b',').then_some(Decimal::Point)
    }

    fn list_separator(&self, name: &str, column: &ColumnProfile, kind: Kind) -> Result<char> {
        if let Some(given) = self.options.list_separator {
            return Ok(given);
        }
        if let Some(separator) = column.other_separator() {
            let (separator, example) = (separator.escape_debug(), &column.with_other_separator);
            bail!(
                "the list {name} has no commas, and {example}: pass --list-separator '{separator}' \
                 if that separates its items, or --list-separator , if it does not"
            );
        }
        let decimal = self.options.decimal.or(self.usual_decimal());
        if is_number(single(kind))
            && self.source.is_table()
            && let Some(example) = column.cells.number_with_comma(decimal)
        {
            bail!(
                "{example}, which may be one number or two in the list {name}: pass \
                 --list-separator , for two, or --list-separator '|' for one"
            );
        }
        Ok(',')
    }
}

/// The type that holds a key's JSON values, whose strings alone would be of the kind `of_strings`.
fn json_type(column: &ColumnProfile, of_strings: Kind) -> Result<Option<FieldType>, String> {
    let ColumnProfile { strings, shapes, cells, .. } = column;
    let of_others = shapes.infer();
    if strings.count == 0 {
        return of_others;
    }
    let of_strings = single(of_strings);
    match of_others? {
        None if shapes.first.count == 0 => Ok(Some(of_strings)),
        Some(other) if other == of_strings => Ok(Some(other)),
        Some(other) if is_number(other) && is_number(of_strings) => Ok(Some(single(Kind::Float))),
        Some(other) if cells.is_blank() && !matches!(other.kind, Kind::String | Kind::Object) => {
            Ok(Some(other))
        }
        _ => Err(format!("{} and {strings}", shapes.first)),
    }
}

fn single(kind: Kind) -> FieldType {
    FieldType { kind, list: false }
}

fn is_number(FieldType { kind, list }: FieldType) -> bool {
    !list && matches!(kind, Kind::Int32 | Kind::Int64 | Kind::Float)
}
