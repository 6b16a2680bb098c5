//! Counts as they are written in messages for people.

/// Writes a number with commas between its thousands, such as `1,994`. A negative one gives `0`.
pub fn number(number: impl TryInto<u64>) -> String {
    let mut digits = number.try_into().unwrap_or(0).to_string();
    for position in (1..=digits.len().saturating_sub(3)).rev().step_by(3) {
        digits.insert(position, ',');
    }
    digits
}

/// Writes a count with its noun, such as `1 record` or `1,994 records`.
pub fn count(count: impl TryInto<u64>, noun: &str) -> String {
    let count = number(count);
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_separated_and_only_one_is_singular() {
        let numbers = [-1, 999, 1_000, 123_456, 1_234_567].map(number);
        assert_eq!(numbers, ["0", "999", "1,000", "123,456", "1,234,567"]);
        assert_eq!([0, 1, 2].map(|n| count(n, "row")), ["0 rows", "1 row", "2 rows"]);
    }
}
