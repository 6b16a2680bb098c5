//! Reads numbers as people write them in cells. Digits are copied as text, so none is ever rounded.

use penstock_wire::Kind;

use crate::options::Decimal;

/// Gives a cell as a JSON number, unless that would lose something, as with `007` or `+44`.
pub(crate) fn to_json(cell: &str, decimal: Decimal) -> Option<String> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (sign, rest) = cell.strip_prefix(['-', '−']).map_or(("", cell), |rest| ("-", rest));
    if !rest.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let (mantissa, exponent) = rest.split_once(['e', 'E']).unzip();
    let mantissa = mantissa.unwrap_or(rest);
    let (whole, fraction) = mantissa.split_once(mark).unzip();
    let whole = whole.unwrap_or(mantissa);

    let mut number = String::from(sign);
    match whole.chars().find(|c| !c.is_ascii_digit()) {
        _ if whole.is_empty() => number.push('0'),
        _ if whole.starts_with('0') && whole != "0" => return None,
        None => number.push_str(whole),
        Some(separator) => {
            // With plain spaces and no fraction, it is as likely to be a telephone number.
            let between_thousands = [other, '\u{a0}', '\u{202f}', '\'', '’'].contains(&separator)
                || (separator == ' ' && fraction.is_some());
            let fits = |(position, group): (usize, &str)| {
                is_digits(group) && (group.len() == 3 || (position == 0 && group.len() < 3))
            };
            if !between_thousands || !whole.split(separator).enumerate().all(fits) {
                return None;
            }
            number.extend(whole.split(separator));
        }
    }
    if let Some(fraction) = fraction {
        number.extend([".", Some(fraction).filter(|digits| is_digits(digits))?]);
    }
    if let Some(exponent) = exponent {
        // An exponent needs a sign or a fraction before it, since `12E345` may be a part number.
        let digits = exponent.strip_prefix(['+', '-']).or(fraction.and(Some(exponent)))?;
        number.extend(["e", is_digits(digits).then_some(exponent)?]);
    }
    let fits = match (fraction, exponent) {
        (None, None) => number.parse::<i64>().is_ok(),
        _ => number.parse::<f32>().is_ok_and(f32::is_finite),
    };
    fits.then_some(number)
}

/// Turns `12.0` into `12`, since data frames write whole numbers that way.
pub(crate) fn without_zero_fraction(number: &str) -> &str {
    number.trim_end_matches('0').strip_suffix('.').unwrap_or(number)
}

/// The largest whole number that a 32-bit float, which Typesense indexes, tells from the next.
pub(crate) const MAX_EXACT_IN_FLOAT: u32 = 1 << 24;

/// What decides whether a column's numbers are integers or floats.
#[derive(Default, Clone, Copy)]
pub(crate) struct Precision {
    /// Whether any has a fraction that is not zero, or does not fit in 64 bits.
    has_fractions: bool,
    /// Whether any is written like `12.0`.
    has_zero_fractions: bool,
    has_large_integers: bool,
}

impl Precision {
    pub(crate) fn add(&mut self, number: &str) {
        let whole = without_zero_fraction(number);
        self.has_zero_fractions |= whole != number;
        match whole.parse::<i64>() {
            Ok(whole) => {
                self.has_large_integers |= whole.unsigned_abs() > MAX_EXACT_IN_FLOAT.into()
            }
            Err(_) => self.has_fractions = true,
        }
    }

    /// Chooses the type. `24.00` is a price and so a float, while `1700000001.0` is a timestamp,
    /// which a float would not keep exact.
    pub(crate) fn kind(self) -> Kind {
        let is_float = self.has_fractions || (self.has_zero_fractions && !self.has_large_integers);
        if is_float { Kind::Float } else { Kind::Int64 }
    }
}

const CURRENCIES: [&str; 12] =
    ["$", "€", "£", "¥", "₹", "USD", "EUR", "GBP", "JPY", "CAD", "AUD", "CHF"];

pub(crate) struct Price {
    pub currency: &'static str,
    pub amount: String,
}

/// Splits a cell with a currency before or after its amount, such as `-$5` or `5,00 €`.
pub(crate) fn split_currency(cell: &str) -> Option<Price> {
    let (sign, unsigned) = cell.strip_prefix('-').map_or(("", cell), |rest| ("-", rest));
    CURRENCIES.into_iter().find_map(|currency| {
        let amount = unsigned.strip_prefix(currency).or_else(|| unsigned.strip_suffix(currency))?;
        // A currency in letters needs a space, since `CAD120` may be a part number.
        let is_apart = currency.chars().count() == 1 || amount.trim() != amount;
        is_apart.then(|| Price { currency, amount: format!("{sign}{}", amount.trim()) })
    })
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_keeps_its_digits_and_a_code_is_not_a_number() {
        let cases = [
            ("1,234.50", Some("1234.50"), None),
            ("1.234,5", None, Some("1234.5")),
            ("1,234", Some("1234"), Some("1.234")),
            ("−1'000", Some("-1000"), Some("-1000")),
            (".5", Some("0.5"), None),
            ("1.5e3", Some("1.5e3"), None),
        ];
        for (cell, point, comma) in cases {
            assert_eq!(to_json(cell, Decimal::Point).as_deref(), point, "{cell}");
            assert_eq!(to_json(cell, Decimal::Comma).as_deref(), comma, "{cell}");
        }
        for cell in ["007", "+44", "12E345", "555 123 456", "12,34", "1.", "9223372036854775808"] {
            assert_eq!(to_json(cell, Decimal::Point), None, "{cell}");
        }
    }
}
