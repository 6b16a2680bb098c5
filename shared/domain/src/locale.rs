//! Which locales go with which script. Without a locale, Typesense finds no words in a script that
//! has no spaces, and no capitals outside the Latin script.

use unicode_script::{Script, UnicodeScript};

/// The scripts that need a locale, each with that of its most common language first.
const LOCALES: [(Script, &[&str]); 15] = [
    (Script::Han, &["zh", "ja"]),
    (Script::Hiragana, &["ja"]),
    (Script::Katakana, &["ja"]),
    (Script::Hangul, &["ko"]),
    (Script::Thai, &["th"]),
    (Script::Khmer, &["km"]),
    (Script::Lao, &["lo"]),
    (Script::Myanmar, &["my"]),
    (Script::Cyrillic, &["ru", "uk", "be", "bg", "sr", "mk", "kk", "mn"]),
    (Script::Greek, &["el"]),
    (Script::Armenian, &["hy"]),
    (Script::Devanagari, &["hi", "mr", "ne"]),
    (Script::Bengali, &["bn"]),
    (Script::Tamil, &["ta"]),
    (Script::Telugu, &["te"]),
];

/// The locales that suit a letter. `None` if it needs no locale.
pub fn of_letter(letter: char) -> Option<&'static [&'static str]> {
    let script = letter.script();
    LOCALES.iter().find(|(listed, _)| *listed == script).map(|(_, locales)| *locales)
}

/// Whether a field with this locale splits a text well: the locale suits each letter that needs one
/// or, if none does, is not meant for another script.
pub fn suits(locale: Option<&str>, text: &str) -> bool {
    let is_among = |locales: &[&str]| locale.is_some_and(|locale| locales.contains(&locale));
    let mut needs = text.chars().filter_map(of_letter).peekable();
    match needs.peek() {
        Some(_) => needs.all(is_among),
        None => !LOCALES.iter().any(|(_, locales)| is_among(locales)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_locale_suits_the_text_of_its_script_only() {
        for (locale, text) in
            [("uk", "Київ 2024"), ("ja", "東京タワー"), ("zh", "usb 耳机"), ("de", "Café")]
        {
            assert!(suits(Some(locale), text), "{text}");
        }
        for (locale, text) in [("zh", "東京タワー"), ("ru", "Café"), ("el", "Москва")] {
            assert!(!suits(Some(locale), text), "{text}");
        }
        assert!(suits(None, "t-shirt") && !suits(None, "Москва"));
    }
}
