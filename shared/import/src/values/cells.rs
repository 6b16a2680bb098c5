//! What the cells of a column hold, or the JSON strings under one key.

use anyhow::{Result, bail};
use penstock_wire::{FieldType, Kind};

use super::{
    markers,
    numbers::{self, Precision, Price},
    occurrences::Occurrences,
};
use crate::options::Decimal;

/// The longest cell that may be a number. A longer one is text, and is not examined.
const MAX_NUMBER_BYTES: usize = 64;

/// The cells of one column, counted by what they could be read as.
#[derive(Default)]
pub(crate) struct CellStats {
    text: Occurrences,
    /// The text that is a number beside a unit, such as `12 kg`.
    measures: Occurrences,
    /// How much of the text is `t` and `f`. A column of only those holds PostgreSQL's booleans.
    letter_t: u64,
    letter_f: u64,
    booleans: Occurrences,
    /// Cells that stand for no value, such as `N/A`.
    missing: Occurrences,
    /// Numbers that are the same with either decimal mark.
    plain: Occurrences,
    /// Numbers that differ by the decimal mark, such as `1,234`.
    ambiguous: Occurrences,
    point: MarkStats,
    comma: MarkStats,
    /// The first currency beside a number, and where it is.
    currency: Option<(&'static str, Occurrences)>,
    other_currency: Occurrences,
}

/// What a column's cells are if they are read with one of the decimal marks.
#[derive(Default)]
struct MarkStats {
    /// Cells that are numbers with this mark alone.
    only: Occurrences,
    /// Numbers that are not written as they will be stored.
    respelled: Occurrences,
    precision: Precision,
}

impl MarkStats {
    fn add(&mut self, line: u64, cell: &str, decimal: Decimal) -> Option<String> {
        let number = numbers::to_json(cell, decimal)?;
        self.precision.add(&number);
        if cell.contains(',') || (decimal == Decimal::Comma && cell.contains('.')) {
            self.respelled.add(line, cell);
        }
        Some(number)
    }
}

impl CellStats {
    pub(crate) fn add(&mut self, line: u64, cell: &str) {
        if cell.len() > MAX_NUMBER_BYTES {
            return self.add_text(line, cell);
        }
        let priced = numbers::split_currency(cell);
        let amount = priced.as_ref().map_or(cell, |price| &price.amount);
        let point = self.point.add(line, amount, Decimal::Point);
        let comma = self.comma.add(line, amount, Decimal::Comma);
        if let Some(Price { currency, .. }) = priced.filter(|_| point.is_some() || comma.is_some())
        {
            let (first, seen) = self.currency.get_or_insert((currency, Occurrences::default()));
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
                    "t" => self.letter_t += 1,
                    "f" => self.letter_f += 1,
                    _ if is_measure(cell) => self.measures.add(line, cell),
                    _ => {}
                }
                &mut self.text
            }
        };
        class.add(line, cell);
    }

    /// Counts a cell as text, whatever it looks like.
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
    pub(crate) fn number_with_comma(&self, decimal: Option<Decimal>) -> Option<&Occurrences> {
        let marks = decimal.map_or(vec![Decimal::Point, Decimal::Comma], |mark| vec![mark]);
        marks.into_iter().find_map(|mark| {
            let stats = self.with_mark(mark);
            let all_fit = self.may_be_numbers() && self.needing_other_mark(mark).count == 0;
            (all_fit && stats.respelled.example.contains(',')).then_some(&stats.respelled)
        })
    }

    pub(crate) fn has_several_currencies(&self) -> bool {
        self.other_currency.count > 0
    }

    /// The decimal mark that this column's own numbers point to.
    pub(crate) fn own_decimal_mark(&self) -> Option<Decimal> {
        match self.point.only.count.cmp(&self.comma.only.count) {
            std::cmp::Ordering::Greater => Some(Decimal::Point),
            std::cmp::Ordering::Less => Some(Decimal::Comma),
            std::cmp::Ordering::Equal => None,
        }
    }

    /// Chooses the column's decimal mark, or fails if it is in doubt. `of_file` is the mark that
    /// other columns agree on, and `usual` the one that goes with the file's format.
    pub(crate) fn choose_decimal_mark(
        &self,
        name: &str,
        of_file: Option<Decimal>,
        usual: Option<Decimal>,
        declared: Option<FieldType>,
    ) -> Result<Decimal> {
        let doubtful = match self.own_decimal_mark() {
            // Where points are usual, `8,10` is as likely to be a list of sizes as a price.
            Some(Decimal::Comma)
                if usual.is_some() && declared.is_none() && self.currency.is_none() =>
            {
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
            "{name} can be read in more than one way, since {doubtful}: pass --decimal comma if a \
             comma starts a fraction, --decimal point if a point does, or --field '{name}:string' \
             to keep it as text"
        )
    }

    /// Chooses the narrowest kind that holds every cell, and adds a note if text is a surprise.
    pub(crate) fn infer(&self, name: &str, decimal: Decimal, notes: &mut Vec<String>) -> Kind {
        let (stats, other_mark) = (self.with_mark(decimal), self.needing_other_mark(decimal));
        let numbers = self.plain.count + self.ambiguous.count + stats.only.count;
        let not_number =
            [&self.text, other_mark, &self.booleans].into_iter().find(|class| class.count > 0);
        let Some(not_number) = not_number else {
            return match &self.currency {
                _ if numbers == 0 => Kind::String,
                Some((_, first)) if self.has_several_currencies() => {
                    let other = &self.other_currency;
                    notes.push(format!("{name} is text, since {first} and {other}"));
                    Kind::String
                }
                _ => stats.precision.kind(),
            };
        };
        let others = self.text.count + other_mark.count;
        let (t, f) = (self.letter_t, self.letter_f);
        if numbers == 0 && (others == 0 || (t > 0 && f > 0 && t + f == others)) {
            return Kind::Bool;
        }
        let mostly = |count| count * 2 >= numbers + others + self.booleans.count;
        if mostly(numbers) {
            notes.push(format!(
                "{name} is text, since {not_number}; --field '{name}:float' makes it a number and fails \
                 such rows"
            ));
        } else if mostly(self.measures.count + numbers) && self.measures.count > 0 {
            let measures = &self.measures;
            notes.push(format!("{name} is text, since {measures}; a number has no unit beside it"));
        }
        Kind::String
    }

    /// Gives a note on each choice that was made in reading the cells as this kind.
    pub(crate) fn notes(&self, name: &str, kind: Kind, decimal: Decimal) -> Vec<String> {
        let note = |Occurrences { line, example, .. }: &Occurrences, read_as: &str| {
            format!("{name}: {example:?} on line {line} is read as {read_as}")
        };
        let mut notes = Vec::new();
        if matches!(kind, Kind::Int32 | Kind::Int64 | Kind::Float) {
            let respelled = &self.with_mark(decimal).respelled;
            if let Some(number) = numbers::to_json(&respelled.example, decimal) {
                notes.push(note(respelled, &format!("the number {number}")));
            }
            let only_currency = self.currency.as_ref().filter(|_| !self.has_several_currencies());
            notes.extend(only_currency.map(|(_, first)| note(first, "a plain number")));
        }
        if kind != Kind::String && self.missing.count > 0 {
            notes.push(note(&self.missing, "no value"));
        }
        notes
    }

    fn with_mark(&self, decimal: Decimal) -> &MarkStats {
        if decimal == Decimal::Point { &self.point } else { &self.comma }
    }

    /// The cells that are numbers only with the mark that is not `decimal`.
    fn needing_other_mark(&self, decimal: Decimal) -> &Occurrences {
        if decimal == Decimal::Point { &self.comma.only } else { &self.point.only }
    }
}

fn is_measure(cell: &str) -> bool {
    let number = cell.trim_end_matches(|c: char| !c.is_ascii_digit());
    cell.len() <= 20
        && [Decimal::Point, Decimal::Comma]
            .iter()
            .any(|mark| numbers::to_json(number, *mark).is_some())
}

fn is_boolean(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false")
}
