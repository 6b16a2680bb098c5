//! What the cells of a column hold.

use anyhow::{Result, bail};
use penstock_client::Kind;
use penstock_domain::json;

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
    /// Such as `1,234`.
    ambiguous: Sighting,
    point: Reading,
    comma: Reading,
}

/// What a column's cells are if they are read with one of the decimal marks.
#[derive(Default)]
struct Reading {
    /// Cells that are numbers with this mark alone.
    only: Sighting,
    /// Numbers that are not written as they will be stored.
    respelled: Sighting,
    fractional: bool,
}

impl Reading {
    fn add(&mut self, line: u64, cell: &str, decimal: Decimal) -> Option<String> {
        let number = numbers::read(cell, decimal)?;
        self.fractional |= !json::is_integer(&number);
        if cell.contains(',') || (decimal == Decimal::Comma && cell.contains('.')) {
            self.respelled.add(line, cell);
        }
        Some(number)
    }
}

impl Cells {
    pub(super) fn add(&mut self, line: u64, cell: &str) {
        let point = self.point.add(line, cell, Decimal::Point);
        let comma = self.comma.add(line, cell, Decimal::Comma);
        let class = match [point, comma] {
            [Some(point), Some(comma)] if point == comma => &mut self.plain,
            [Some(_), Some(_)] => &mut self.ambiguous,
            [Some(_), None] => &mut self.point.only,
            [None, Some(_)] => &mut self.comma.only,
            [None, None] if is_boolean(cell) => &mut self.booleans,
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
        match self.point.only.count.cmp(&self.comma.only.count) {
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
                _ => &self.comma.only,
            },
            Some(decimal) => return Ok(decimal),
            None if self.ambiguous.count == 0 => return Ok(Decimal::Point),
            None => match of_file {
                Some(decimal) => return Ok(decimal),
                None if self.point.respelled.count > 0 => &self.point.respelled,
                None if delimiter == b';' => &self.ambiguous,
                None => return Ok(Decimal::Point),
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
        let (reading, other) = self.readings(decimal);
        let misfits = &other.only;
        let numbers = self.plain.count + self.ambiguous.count + reading.only.count;
        let odd = [&self.text, misfits, &self.booleans].into_iter().find(|class| class.count > 0);
        let Some(odd) = odd else {
            let kind = if reading.fractional { Kind::Float } else { Kind::Int64 };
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
    pub(super) fn remark_on_marks(&self, name: &str, decimal: Decimal) -> Option<String> {
        let Sighting { line, example, .. } = &self.readings(decimal).0.respelled;
        let number = numbers::read(example, decimal)?;
        Some(format!("{name}: {example:?} on line {line} is read as the number {number}"))
    }

    /// The reading with this mark, and the one with the other.
    fn readings(&self, decimal: Decimal) -> (&Reading, &Reading) {
        match decimal {
            Decimal::Point => (&self.point, &self.comma),
            Decimal::Comma => (&self.comma, &self.point),
        }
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

fn is_boolean(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false")
}
