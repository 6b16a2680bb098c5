//! Picks a column's locale from the script of its text.

use std::collections::HashMap;

use penstock_domain::locale;

/// A script has to be in one value out of this many. A few foreign names are no reason to change how
/// all the others are split.
const RAREST_SHARE: usize = 10;

/// How many of a column's values are in each script that needs a locale.
#[derive(Default)]
pub(crate) struct Scripts {
    values: usize,
    by_locale: HashMap<&'static str, usize>,
}

impl Scripts {
    pub(crate) fn add(&mut self, text: &str) {
        self.values += 1;
        if text.is_ascii() {
            return;
        }
        let locales: Vec<_> = text.chars().map(|c| Some(locale::of_letter(c)?[0])).collect();
        // One letter by itself is a symbol, as in μm or Ω.
        let mut found: Vec<_> =
            locales.windows(2).filter_map(|pair| pair[1].and(pair[0])).collect();
        found.sort_unstable();
        found.dedup();
        found.into_iter().for_each(|locale| *self.by_locale.entry(locale).or_default() += 1);
    }

    pub(crate) fn locale(&self) -> Option<&'static str> {
        let count = |locale| self.by_locale.get(locale).copied().unwrap_or(0);
        let (most, locale) =
            self.by_locale.iter().map(|(locale, count)| (*count, *locale)).max()?;
        // Japanese is written in Han characters too, and many of its names have nothing else.
        let is_japanese = locale == "zh" && count("ja") * RAREST_SHARE >= most;
        (most * RAREST_SHARE >= self.values).then_some(if is_japanese { "ja" } else { locale })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locale(values: &[&str]) -> Option<&'static str> {
        let mut scripts = Scripts::default();
        values.iter().for_each(|value| scripts.add(value));
        scripts.locale()
    }

    #[test]
    fn the_script_that_enough_values_are_in_gives_the_locale() {
        assert_eq!(locale(&["无线蓝牙耳机", "Running shoes", "Größe"]), Some("zh"));
        assert_eq!(locale(&["東京", "大阪", "東京タワー"]), Some("ja"));
        assert_eq!(locale(&["Москва"]), Some("ru"));
        assert_eq!(locale(&["5 μm", "10 kΩ", "Café"]), None);
        assert_eq!(locale(&[&["Tokyo"; 10][..], &["東京"]].concat()), None);
    }
}
