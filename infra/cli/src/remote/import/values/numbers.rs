//! Numbers as people write them in cells. Their digits are moved, never parsed and printed again.

use clap::ValueEnum;
use penstock_client::Kind;

/// The mark before a fraction. The other one may then stand between thousands.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// The cell as a JSON number. What a number would alter, such as `007` or `+44`, is not one.
pub(crate) fn read(cell: &str, decimal: Decimal) -> Option<String> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (sign, rest) = cell.strip_prefix(['-', '−']).map_or(("", cell), |rest| ("-", rest));
    if !rest.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let (mantissa, exponent) = split(rest, &['e', 'E']);
    let (whole, fraction) = split(mantissa, &[mark]);

    let mut number = String::from(sign);
    match whole.chars().find(|c| !c.is_ascii_digit()) {
        _ if whole.is_empty() => number.push('0'),
        _ if whole.starts_with('0') && whole != "0" => return None,
        None => number.push_str(whole),
        Some(gap) => {
            // With plain spaces and no fraction, it is as likely to be a telephone number.
            let between_thousands = [other, '\u{a0}', '\u{202f}', '\'', '’'].contains(&gap)
                || (gap == ' ' && fraction.is_some());
            let fits = |(place, group): (usize, &str)| {
                is_digits(group) && (group.len() == 3 || (place == 0 && group.len() < 3))
            };
            if !between_thousands || !whole.split(gap).enumerate().all(fits) {
                return None;
            }
            number.extend(whole.split(gap));
        }
    }
    if let Some(fraction) = fraction {
        number.extend([".", Some(fraction).filter(|digits| is_digits(digits))?]);
    }
    if let Some(exponent) = exponent {
        // `12E345` is a part number or a colour.
        let digits = exponent.strip_prefix(['+', '-']).or(fraction.and(Some(exponent)))?;
        number.extend(["e", is_digits(digits).then_some(exponent)?]);
    }
    let fits = match (fraction, exponent) {
        (None, None) => number.parse::<i64>().is_ok(),
        _ => number.parse::<f32>().is_ok_and(f32::is_finite),
    };
    fits.then_some(number)
}

/// Data frames write whole numbers as `12.0`.
pub(crate) fn without_zero_fraction(number: &str) -> &str {
    number.trim_end_matches('0').strip_suffix('.').unwrap_or(number)
}

/// Up to here, a 32-bit float, which is what Typesense indexes, tells each whole number from the next.
pub(crate) const EXACT_IN_FLOAT: u32 = 1 << 24;

/// Which type a column's numbers need.
#[derive(Default, Clone, Copy)]
pub(crate) struct Precision {
    /// Some have a fraction that is not zero, or do not fit in 64 bits.
    has_fractions: bool,
    /// Some are written like `12.0`.
    has_zero_fractions: bool,
    has_large: bool,
}

impl Precision {
    pub(crate) fn add(&mut self, number: &str) {
        let whole = without_zero_fraction(number);
        self.has_zero_fractions |= whole != number;
        match whole.parse::<i64>() {
            Ok(whole) => self.has_large |= whole.unsigned_abs() > EXACT_IN_FLOAT.into(),
            Err(_) => self.has_fractions = true,
        }
    }

    /// `24.00` is a price. `1700000001.0` is a timestamp, which a float would not keep exact.
    pub(crate) fn kind(self) -> Kind {
        let is_float = self.has_fractions || (self.has_zero_fractions && !self.has_large);
        if is_float { Kind::Float } else { Kind::Int64 }
    }
}

const CURRENCIES: [&str; 12] =
    ["$", "€", "£", "¥", "₹", "USD", "EUR", "GBP", "JPY", "CAD", "AUD", "CHF"];

/// The currency before or after an amount, as in `-$5` or `5,00 €`, and the rest of the cell.
pub(crate) fn split_currency(cell: &str) -> Option<(&'static str, String)> {
    let (sign, unsigned) = cell.strip_prefix('-').map_or(("", cell), |rest| ("-", rest));
    CURRENCIES.into_iter().find_map(|currency| {
        let amount = unsigned.strip_prefix(currency).or_else(|| unsigned.strip_suffix(currency))?;
        // `CAD120` is a part number.
        let is_apart = currency.chars().count() == 1 || amount.trim() != amount;
        is_apart.then(|| (currency, format!("{sign}{}", amount.trim())))
    })
}

fn split<'a>(text: &'a str, marks: &[char]) -> (&'a str, Option<&'a str>) {
    text.split_once(marks).map_or((text, None), |(before, after)| (before, Some(after)))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
