//! Numbers as people write them in cells. Their digits are moved, never parsed and printed again.

use clap::ValueEnum;

/// The mark before a fraction. The other one may then stand between thousands.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// The cell as a JSON number. What a number would alter, such as `007` or `+44`, is not one.
pub(super) fn read(cell: &str, decimal: Decimal) -> Option<String> {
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

fn split<'a>(text: &'a str, marks: &[char]) -> (&'a str, Option<&'a str>) {
    text.split_once(marks).map_or((text, None), |(before, after)| (before, Some(after)))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
