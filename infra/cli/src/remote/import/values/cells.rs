//! What the cells of a column hold, or the JSON strings under one key.

use anyhow::{Result, bail};
use penstock_client::Kind;

use super::{
    markers,
    numbers::{self, Decimal, Precision},
    sighting::Sighting,
};

/// Anything longer is text, and is not looked at.
const MAX_NUMBER_BYTES: usize = 64;

#[derive(Default)]
pub(crate) struct Cells {
    text: Sighting,
    /// Text that is a number beside a unit, such as `12 kg`.
    measures: Sighting,
    /// Text that is `t`, and text that is `f`: PostgreSQL's booleans, if there is nothing else.
    letters: [u64; 2],
    booleans: Sighting,
    /// Such as `N/A`.
    missing: Sighting,
    /// Numbers that are the same with either decimal mark.
    plain: Sighting,
    /// Such as `1,234`.
    ambiguous: Sighting,
    point: Reading,
    comma: Reading,
    /// The first currency beside a number, and where it is.
    currency: Option<(&'static str, Sighting)>,
    other_currency: Sighting,
}

/// What a column's cells are if they are read with one of the decimal marks.
#[derive(Default)]
struct Reading {
    /// Cells that are numbers with this mark alone.
    only: Sighting,
    /// Numbers that are not written as they will be stored.
    respelled: Sighting,
    precision: Precision,
}

impl Reading {
    fn add(&mut self, line: u64, cell: &str, decimal: Decimal) -> Option<String> {
        let number = numbers::read(cell, decimal)?;
        self.precision.add(&number);
        if cell.contains(',') || (decimal == Decimal::Comma && cell.contains('.')) {
            self.respelled.add(line, cell);
        }
        Some(number)
    }
}

impl Cells {
    pub(crate) fn add(&mut self, line: u64, cell: &str) {
        if cell.len() > MAX_NUMBER_BYTES {
            return self.add_text(line, cell);
        }
        let priced = numbers::split_currency(cell);
        let amount = priced.as_ref().map_or(cell, |(_, amount)| amount);
        let point = self.point.add(line, amount, Decimal::Point);
        let comma = self.comma.add(line, amount, Decimal::Comma);
        if let Some((currency, _)) = priced.filter(|_| point.is_some() || comma.is_some()) {
            let (first, seen) = self.currency.get_or_insert((currency, Sighting::default()));
            if *first == currency { seen } else { &mut self.other_currency }.add(line, cell);
        }
        let class = match [point, comma] {
            [Some(point), Some(comma)] if point == comma => &mut self.plain,
            [Some(_), Some(_)] => &mut self.ambiguous,
            [Some(_), None] => &mut self.point.only,
            [None, Some(_)] => &mut self.comma.only,
            [None, None] if is_boolean(cell) => &mut self.booleans,
            [None, None] if markers::is_missing(cell) => &mut self.missing,
            [None, None] if markers::is_error(cell) => return,
            [None, None] => {
                match cell {
                    "t" => self.letters[0] += 1,
                    "f" => self.letters[1] += 1,
                    _ if is_measure(cell) => self.measures.add(line, cell),
                    _ => {}
                }
                &mut self.text
            }
        };
        class.add(line, cell);
    }

    /// A cell that is text whatever it looks like.
    pub(crate) fn add_text(&mut self, line: u64, cell: &str) {
        self.text.add(line, cell);
    }

    /// Whether the column could be numbers, with one decimal mark or the other.
    pub(crate) fn may_be_numbers(&self) -> bool {
        self.text.count + self.booleans.count + self.other_currency.count == 0
    }

    /// Whether no cell has a value of any type.
    pub(crate) fn is_blank(&self) -> bool {
        let classes = [&self.plain, &self.ambiguous, &self.point.only, &self.comma.only];
        self.may_be_numbers() && classes.iter().all(|class| class.count == 0)
    }

    /// A cell with a comma, if every cell can be one number with this mark, or with either.
    pub(crate) fn number_with_comma(&self, decimal: Option<Decimal>) -> Option<&Sighting> {
        let marks = decimal.map_or(vec![Decimal::Point, Decimal::Comma], |mark| vec![mark]);
        marks.into_iter().find_map(|mark| {
            let (reading, other) = self.readings(mark);
            let all_fit = self.may_be_numbers() && other.only.count == 0;
            (all_fit && reading.respelled.example.contains(',')).then_some(&reading.respelled)
        })
    }

    pub(crate) fn has_several_currencies(&self) -> bool {
        self.other_currency.count > 0
    }

    /// The decimal mark that this column's own numbers point to.
    pub(crate) fn evidence(&self) -> Option<Decimal> {
        match self.point.only.count.cmp(&self.comma.only.count) {
            std::cmp::Ordering::Greater => Some(Decimal::Point),
            std::cmp::Ordering::Less => Some(Decimal::Comma),
            std::cmp::Ordering::Equal => None,
        }
    }

    /// The column's decimal mark. `of_file` is the one that other columns agree on, if any, and
    /// `usual` the one that goes with the file's format.
    pub(crate) fn decimal(
        &self,
        name: &str,
        of_file: Option<Decimal>,
        usual: Option<Decimal>,
        declared: bool,
    ) -> Result<Decimal> {
        let in_doubt = match self.evidence() {
            // Where points are usual, `8,10` is as likely to be a list of sizes as a price.
            Some(Decimal::Comma) if usual.is_some() && !declared && self.currency.is_none() => {
                match of_file {
                    Some(Decimal::Point) => return Ok(Decimal::Point),
                    _ => &self.comma.only,
                }
            }
            Some(decimal) => return Ok(decimal),
            None if self.ambiguous.count == 0 => return Ok(Decimal::Point),
            None => match (of_file, usual) {
                (Some(decimal), _) => return Ok(decimal),
                _ if self.point.respelled.count > 0 => &self.point.respelled,
                (None, Some(decimal)) => return Ok(decimal),
                (None, None) => &self.ambiguous,
            },
        };
        bail!(
            "{name} can be read in more than one way, since {in_doubt}: pass --decimal comma if a \
             comma starts a fraction, --decimal point if a point does, or --field '{name}:string' \
             to keep it as text"
        )
    }

    /// The narrowest kind that holds every cell, with a remark if text is a surprise.
    pub(crate) fn infer(&self, name: &str, decimal: Decimal) -> (Kind, Option<String>) {
        let (reading, other) = self.readings(decimal);
        let misfits = &other.only;
        let numbers = self.plain.count + self.ambiguous.count + reading.only.count;
        let odd = [&self.text, misfits, &self.booleans].into_iter().find(|class| class.count > 0);
        let Some(odd) = odd else {
            return match &self.currency {
                _ if numbers == 0 => (Kind::String, None),
                Some((_, first)) if self.has_several_currencies() => {
                    let other = &self.other_currency;
                    (Kind::String, Some(format!("{name} is text, since {first} and {other}")))
                }
                _ => (reading.precision.kind(), None),
            };
        };
        let others = self.text.count + misfits.count;
        let [t, f] = self.letters;
        if numbers == 0 && (others == 0 || (t > 0 && f > 0 && t + f == others)) {
            return (Kind::Bool, None);
        }
        let mostly = |count| count * 2 >= numbers + others + self.booleans.count;
        let remark = if mostly(numbers) {
            Some(format!(
                "{name} is text, since {odd}; --field '{name}:float' makes it a number and fails \
                 such rows"
            ))
        } else if mostly(self.measures.count + numbers) && self.measures.count > 0 {
            Some(format!("{name} is text, since {}; a number has no unit beside it", self.measures))
        } else {
            None
        };
        (Kind::String, remark)
    }

    /// Says how the cells were taken in a field of this kind, wherever that took a choice.
    pub(crate) fn remarks(&self, name: &str, kind: Kind, decimal: Decimal) -> Vec<String> {
        let remark = |Sighting { line, example, .. }: &Sighting, meaning: &str| {
            format!("{name}: {example:?} on line {line} is read as {meaning}")
        };
        let mut remarks = Vec::new();
        if matches!(kind, Kind::Int32 | Kind::Int64 | Kind::Float) {
            let respelled = &self.readings(decimal).0.respelled;
            if let Some(number) = numbers::read(&respelled.example, decimal) {
                remarks.push(remark(respelled, &format!("the number {number}")));
            }
            let only_currency = self.currency.as_ref().filter(|_| !self.has_several_currencies());
            remarks.extend(only_currency.map(|(_, first)| remark(first, "a plain number")));
        }
        if kind != Kind::String && self.missing.count > 0 {
            remarks.push(remark(&self.missing, "no value"));
        }
        remarks
    }

    /// The reading with this mark, and the one with the other.
    fn readings(&self, decimal: Decimal) -> (&Reading, &Reading) {
        match decimal {
            Decimal::Point => (&self.point, &self.comma),
            Decimal::Comma => (&self.comma, &self.point),
        }
    }
}

fn is_measure(cell: &str) -> bool {
    let number = cell.trim_end_matches(|c: char| !c.is_ascii_digit());
    cell.len() <= 20
        && [Decimal::Point, Decimal::Comma]
            .iter()
            .any(|mark| numbers::read(number, *mark).is_some())
}

fn is_boolean(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false")
}
