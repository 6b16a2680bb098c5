//! Which locales go with which script. Without a locale, Typesense finds no words in a script that
//! has no spaces, and no capitals outside the Latin script.

use unicode_script::{Script, UnicodeScript};

/// The locales that suit a letter, with that of its script's most common language first. There are
/// none for a letter that needs no locale.
pub fn of_letter(letter: char) -> &'static [&'static str] {
    match letter.script() {
        Script::Han => &["zh", "ja"],
        Script::Hiragana | Script::Katakana => &["ja"],
        Script::Hangul => &["ko"],
        Script::Thai => &["th"],
        Script::Khmer => &["km"],
        Script::Lao => &["lo"],
        Script::Myanmar => &["my"],
        Script::Cyrillic => &["ru", "uk", "be", "bg", "sr", "mk", "kk", "mn"],
        Script::Greek => &["el"],
        Script::Armenian => &["hy"],
        Script::Devanagari => &["hi", "mr", "ne"],
        Script::Bengali => &["bn"],
        Script::Tamil => &["ta"],
        Script::Telugu => &["te"],
        _ => &[],
    }
}

/// Whether a text has letters that need a locale, and this one suits them all.
pub fn suits(locale: &str, text: &str) -> bool {
    let mut needs = text.chars().map(of_letter).filter(|locales| !locales.is_empty()).peekable();
    needs.peek().is_some() && needs.all(|locales| locales.contains(&locale))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_locale_suits_the_text_of_its_script_only() {
        assert!(suits("uk", "Київ 2024") && suits("ja", "東京タワー") && suits("zh", "usb 耳机"));
        assert!(!suits("zh", "東京タワー") && !suits("ru", "Café") && !suits("el", "Москва"));
    }
}
