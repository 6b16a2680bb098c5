//! What the cells of a column hold, and how each becomes JSON.

use anyhow::{Result, bail};
use penstock_client::{FieldType, Kind};
use penstock_domain::json;
use serde::de::IgnoredAny;

use super::{
    numbers::{self, Decimal},
    sighting::Sighting,
};

/// Last words of the names of columns whose digits are labels, even if none here starts with 0.
const CODES: [&str; 14] = [
    "sku", "ean", "ean13", "upc", "gtin", "gtin13", "isbn", "isbn13", "mpn", "barcode", "zip",
    "zipcode", "postcode", "phone",
];

#[derive(Default)]
pub(super) struct Cells {
    text: Sighting,
    /// Text that is a number beside a currency or a unit, such as `$5` or `12 kg`.
    amounts: Sighting,
    booleans: Sighting,
    /// Numbers that are the same with either decimal mark.
    plain: Sighting,
    point: Sighting,
    comma: Sighting,
    /// Such as `1,234`.
    ambiguous: Sighting,
    /// The first number that is not written as it will be stored, by decimal mark.
    respelled: [Sighting; 2],
    fractional: [bool; 2],
}

impl Cells {
    pub(super) fn add(&mut self, line: u64, cell: &str) {
        let readings = [Decimal::Point, Decimal::Comma].map(|mark| numbers::read(cell, mark));
        for (mark, number) in readings.iter().enumerate() {
            let Some(number) = number else { continue };
            self.fractional[mark] |= !json::is_integer(number);
            if cell.contains(if mark == Decimal::Point as usize { &[','][..] } else { &[',', '.'] })
            {
                self.respelled[mark].add(line, cell);
            }
        }
        let class = match &readings {
            [Some(point), Some(comma)] if point == comma => &mut self.plain,
            [Some(_), Some(_)] => &mut self.ambiguous,
            [Some(_), None] => &mut self.point,
            [None, Some(_)] => &mut self.comma,
            [None, None] if boolean(cell).is_some() => &mut self.booleans,
            [None, None] => {
                if is_amount(cell) {
                    self.amounts.add(line, cell);
                }
                &mut self.text
            }
        };
        class.add(line, cell);
    }

    /// Whether a column of this name could be numbers, with one decimal mark or the other.
    pub(super) fn may_be_numbers(&self, name: &str) -> bool {
        !is_code(name) && self.text.count + self.booleans.count == 0
    }

    /// The decimal mark that this column's own numbers point to.
    pub(super) fn evidence(&self) -> Option<Decimal> {
        match self.point.count.cmp(&self.comma.count) {
            std::cmp::Ordering::Greater => Some(Decimal::Point),
            std::cmp::Ordering::Less => Some(Decimal::Comma),
            std::cmp::Ordering::Equal => None,
        }
    }

    /// The column's decimal mark. `of_file` is the one that other columns agree on, if any.
    pub(super) fn decimal(
        &self,
        name: &str,
        delimiter: u8,
        of_file: Option<Decimal>,
        declared: bool,
    ) -> Result<Decimal> {
        let in_doubt = match self.evidence() {
            // Between commas, `8,10` is as likely to be a list of sizes as a price.
            Some(Decimal::Comma) if delimiter == b',' && !declared => match of_file {
                Some(Decimal::Point) => return Ok(Decimal::Point),
                _ => &self.comma,
            },
            Some(decimal) => return Ok(decimal),
            None if self.ambiguous.count == 0 => return Ok(Decimal::Point),
            None => match of_file {
                Some(decimal) => return Ok(decimal),
                None if delimiter != b';' && self.respelled[0].count == 0 => {
                    return Ok(Decimal::Point);
                }
                None if self.respelled[0].count > 0 => &self.respelled[0],
                None => &self.ambiguous,
            },
        };
        bail!(
            "{name} can be read in more than one way, since {in_doubt}: pass --decimal comma if a \
             comma starts a fraction, --decimal point if a point does, or --field '{name}:string' \
             to keep it as text"
        )
    }

    /// The narrowest kind that holds every cell, with a remark if text is a surprise.
    pub(super) fn infer(&self, name: &str, decimal: Decimal) -> (Kind, Option<String>) {
        let (fitting, misfits) = match decimal {
            Decimal::Point => (&self.point, &self.comma),
            Decimal::Comma => (&self.comma, &self.point),
        };
        let numbers = self.plain.count + self.ambiguous.count + fitting.count;
        let odd = [&self.text, misfits, &self.booleans].into_iter().find(|class| class.count > 0);
        let Some(odd) = odd else {
            let kind = if self.fractional[decimal as usize] { Kind::Float } else { Kind::Int64 };
            return (if is_code(name) { Kind::String } else { kind }, None);
        };
        let others = self.text.count + misfits.count;
        if numbers + others == 0 {
            return (Kind::Bool, None);
        }
        let mostly = |count| count * 2 >= numbers + others + self.booleans.count;
        let remark = if is_code(name) {
            None
        } else if mostly(numbers) {
            Some(format!(
                "{name} is text, since {odd}; --field '{name}:float' makes it a number and fails \
                 such rows"
            ))
        } else if mostly(self.amounts.count + numbers) && self.amounts.count > 0 {
            Some(format!("{name} is text, since {}; a number has no unit beside it", self.amounts))
        } else {
            None
        };
        (Kind::String, remark)
    }

    /// Says how the marks in a column of numbers were taken, where that took a choice.
    pub(super) fn reading(&self, name: &str, decimal: Decimal) -> Option<String> {
        let Sighting { line, example, .. } = &self.respelled[decimal as usize];
        let number = numbers::read(example, decimal)?;
        Some(format!("{name}: {example:?} on line {line} is read as the number {number}"))
    }
}

fn is_code(name: &str) -> bool {
    let word = name.rsplit(['_', '-', ' ']).next().unwrap_or(name);
    CODES.iter().any(|code| word.eq_ignore_ascii_case(code))
}

fn is_amount(cell: &str) -> bool {
    let is_unit = |c: char| !c.is_ascii_digit();
    cell.len() <= 20 && {
        let number = cell.trim_start_matches(['$', '€', '£', '¥', ' ']).trim_end_matches(is_unit);
        [Decimal::Point, Decimal::Comma].iter().any(|mark| numbers::read(number, *mark).is_some())
    }
}

fn boolean(cell: &str) -> Option<&'static str> {
    ["true", "false"].into_iter().find(|word| cell.eq_ignore_ascii_case(word))
}

/// How a column's cells are turned into JSON.
#[derive(Clone, Copy)]
pub(super) struct Conversion {
    pub field_type: FieldType,
    pub decimal: Decimal,
}

impl Conversion {
    /// A cell that does not fit goes as text, and the server's answer names it and its field.
    pub(super) fn push(self, out: &mut String, cell: &str, list_separator: char) {
        let FieldType { kind, list } = self.field_type;
        let structured = list || matches!(kind, Kind::Object | Kind::Geopoint);
        if structured
            && cell.starts_with(['[', '{'])
            && serde_json::from_str::<IgnoredAny>(cell).is_ok()
        {
            out.push_str(cell);
        } else if kind == Kind::Geopoint {
            push_list(out, cell.split(','), Kind::Float, Decimal::Point);
        } else if list {
            push_list(out, cell.split(list_separator), kind, self.decimal);
        } else {
            push_one(out, cell, kind, self.decimal);
        }
    }
}

fn push_list<'a>(
    out: &mut String,
    items: impl Iterator<Item = &'a str>,
    kind: Kind,
    mark: Decimal,
) {
    out.push('[');
    for (place, item) in items.map(str::trim).filter(|item| !item.is_empty()).enumerate() {
        out.push_str(if place == 0 { "" } else { "," });
        push_one(out, item, kind, mark);
    }
    out.push(']');
}

fn push_one(out: &mut String, cell: &str, kind: Kind, decimal: Decimal) {
    let value = match kind {
        Kind::Float => numbers::read(cell, decimal),
        // Data frames write whole numbers as `12.0`.
        Kind::Int32 | Kind::Int64 => numbers::read(cell, decimal).map(|number| {
            let whole = number.trim_end_matches('0').strip_suffix('.').map(str::to_owned);
            whole.unwrap_or(number)
        }),
        Kind::Bool => match cell.to_lowercase().as_str() {
            "true" | "yes" | "1" => Some("true".to_owned()),
            "false" | "no" | "0" => Some("false".to_owned()),
            _ => None,
        },
        Kind::String | Kind::Object | Kind::Geopoint | Kind::Unknown => None,
    };
    match value {
        Some(value) => out.push_str(&value),
        None => json::push_string(out, cell),
    }
}
