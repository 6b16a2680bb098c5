//! The form in which a filter's `:=` compares text.
//!
//! Records in Typesense hold digests of it, so changing it takes a new `Layout`.

use unicode_normalization::UnicodeNormalization;

/// Text in lower case, with no accents on Latin letters and with single spaces between words.
pub fn fold(text: &str) -> String {
    // Most text needs only its capitals changed, which is many times quicker.
    let is_printable = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if is_printable && text.trim_ascii().len() == text.len() && !text.contains("  ") {
        return text.to_ascii_lowercase();
    }
    let mut folded = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        folded.extend((!folded.is_empty()).then_some(' '));
        match word.is_ascii() {
            true => folded.push_str(word),
            false => word.nfd().flat_map(char::to_lowercase).for_each(|c| push(&mut folded, c)),
        }
    }
    folded.make_ascii_lowercase();
    folded
}

/// Appends one decomposed, lowercase character.
fn push(folded: &mut String, character: char) {
    let after_latin = folded.ends_with(|c: char| c.is_ascii_alphabetic());
    match character {
        // Only Latin accents are dropped: elsewhere a mark often makes another letter, such as й.
        '\u{300}'..='\u{36f}' if after_latin => {}
        // Unicode gives these no decomposition, and Typesense takes them for ASCII letters.
        'ß' => folded.push_str("ss"),
        'æ' => folded.push_str("ae"),
        'œ' => folded.push_str("oe"),
        'þ' => folded.push_str("th"),
        'ø' => folded.push('o'),
        'ł' => folded.push('l'),
        'đ' | 'ð' => folded.push('d'),
        'ħ' => folded.push('h'),
        'ı' => folded.push('i'),
        'ς' => folded.push('σ'),
        other => folded.push(other),
    }
}
