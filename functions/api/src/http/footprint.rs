//! Estimates the memory that JSON takes once it is parsed, without parsing it.
//!
//! The text's own length says little: `[[[0]]]` takes over a hundred times as much as a tree.

/// A value in a list or an object, with the spare room that those grow by. A document's receipt is as large.
const VALUE_BYTES: usize = 150;
/// The smallest allocation of a list or an object.
const CONTAINER_BYTES: usize = 300;

/// The bytes that JSON, or JSON Lines, takes at most as a tree. The text need not be valid.
pub(crate) fn parsed_bytes(json: &[u8]) -> usize {
    let (mut bytes, mut in_string, mut is_escaped) = (json.len(), false, false);
    for byte in json {
        match (in_string, byte) {
            _ if is_escaped => is_escaped = false,
            // No string has a line end, and a line that is cut short must not hide those after it.
            (_, b'\n') => (in_string, bytes) = (false, bytes + VALUE_BYTES),
            (_, b'"') => in_string = !in_string,
            (true, b'\\') => is_escaped = true,
            (false, b',') => bytes += VALUE_BYTES,
            (false, b'[' | b'{') => bytes += CONTAINER_BYTES,
            _ => {}
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_count_and_the_punctuation_in_strings_does_not() {
        let beyond_text = |json: &str| parsed_bytes(json.as_bytes()) - json.len();
        assert_eq!(beyond_text(r#"{"a":[1,2]}"#), 2 * CONTAINER_BYTES + VALUE_BYTES);
        assert_eq!(beyond_text(r#"["[{,\",\\",0]"#), CONTAINER_BYTES + VALUE_BYTES);
        assert_eq!(beyond_text("\"cut\n{}"), CONTAINER_BYTES + VALUE_BYTES);
    }
}
