//! Decides each column's type, and how its values are read, from what the survey found.

use anyhow::{Result, bail};
use clap::Args;
use penstock_client::{FieldType, Kind};

use super::{
    ids,
    read::Source,
    repeats::VERSION,
    survey::{Column, Survey},
    values::{conversion::Conversion, lists::Separator, names, numbers::Decimal},
};

#[derive(Args)]
#[command(next_help_heading = "Reading the file")]
pub(super) struct CellOptions {
    /// The mark before the fraction of a number in text [default: told from the numbers]
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,

    /// CSV: the character between the items of a field that is declared as a list [default: ,]
    #[arg(long, value_name = "CHARACTER", value_parser = Separator::parse)]
    list_separator: Option<Separator>,
}

pub(super) struct Inference<'a> {
    source: &'a Source,
    options: &'a CellOptions,
    /// The decimal mark that the columns of numbers agree on.
    decimal_of_file: Option<Decimal>,
}

pub(super) enum Inferred {
    Typed {
        conversion: Conversion,
        remarks: Vec<String>,
    },
    /// It holds only nulls and empty lists.
    Empty,
    /// No one type holds its values, as these examples show.
    Mixed(String),
}

impl<'a> Inference<'a> {
    pub(super) fn new(source: &'a Source, survey: &Survey, options: &'a CellOptions) -> Self {
        let mut inference = Self { source, options, decimal_of_file: None };
        let numeric = survey.columns.iter().filter(|(name, column)| {
            !inference.holds_labels(name) && *name != VERSION && column.cells.may_be_numbers()
        });
        let marks: Vec<_> = numeric.filter_map(|(_, column)| column.cells.evidence()).collect();
        inference.decimal_of_file =
            match (marks.contains(&Decimal::Point), marks.contains(&Decimal::Comma)) {
                (true, false) => Some(Decimal::Point),
                (false, true) => Some(Decimal::Comma),
                (true, true) => inference.usual_decimal(),
                (false, false) => None,
            };
        inference
    }

    /// `declared` is the type that each of its values must have, if that is settled.
    pub(super) fn column(
        &self,
        name: &str,
        column: &Column,
        declared: Option<FieldType>,
    ) -> Result<Inferred> {
        let declared = declared.or((name == VERSION).then_some(single(Kind::Int64)));
        let cells = &column.cells;
        let numeric = match declared {
            Some(field_type) => is_number(field_type),
            None => !self.holds_labels(name) && cells.may_be_numbers(),
        };
        let decimal = match self.options.decimal {
            Some(decimal) => decimal,
            None if numeric => cells.decimal(
                name,
                self.decimal_of_file,
                self.usual_decimal(),
                declared.is_some(),
            )?,
            None => cells.evidence().or(self.decimal_of_file).unwrap_or(Decimal::Point),
        };

        let mut remarks = Vec::new();
        let field_type = match declared {
            Some(field_type) => field_type,
            None => {
                let (kind, remark) = match self.holds_labels(name) {
                    true => (Kind::String, None),
                    false => cells.infer(name, decimal),
                };
                remarks.extend(remark);
                match self
                    .source
                    .delimiter()
                    .map_or_else(|| of_json(column, kind), |_| Ok(Some(single(kind))))
                {
                    Ok(Some(field_type)) => field_type,
                    Ok(None) => return Ok(Inferred::Empty),
                    Err(examples) => return Ok(Inferred::Mixed(examples)),
                }
            }
        };
        let is_json = self.source.delimiter().is_none();
        if is_json && declared.is_none() && column.strings.count > 0 && is_number(field_type) {
            remarks.push(format!(
                "{name} has numbers in strings, which are stored as numbers; --field \
                 '{name}:string' keeps them as text"
            ));
        }
        if !field_type.list {
            remarks.extend(cells.remarks(name, field_type.kind, decimal));
        }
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
        Ok(Inferred::Typed { conversion, remarks })
    }

    /// Whether the column's text stays text, whatever it looks like.
    fn holds_labels(&self, name: &str) -> bool {
        // JSON could have had a number there, so whoever wrote an id as a string meant it.
        let is_json = self.source.delimiter().is_none();
        name == self.source.id_field
            || name == ids::DISPLACED
            || names::is_code(name)
            || (is_json && names::is_reference(name))
    }

    /// Where commas separate values, they seldom start fractions too.
    fn usual_decimal(&self) -> Option<Decimal> {
        matches!(self.source.delimiter(), None | Some(b',')).then_some(Decimal::Point)
    }

    fn list_separator(&self, name: &str, column: &Column, kind: Kind) -> Result<char> {
        if let Some(Separator(given)) = self.options.list_separator {
            return Ok(given);
        }
        if let Some((separator, example)) = column.other_separator() {
            bail!(
                "the list {name} has no commas, and {example}: pass --list-separator {separator} \
                 if that separates its items, or --list-separator , if it does not"
            );
        }
        let decimal = self.options.decimal.or(self.usual_decimal());
        if is_number(single(kind))
            && self.source.delimiter().is_some()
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
fn of_json(column: &Column, of_strings: Kind) -> Result<Option<FieldType>, String> {
    let Column { strings, shapes, cells, .. } = column;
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
