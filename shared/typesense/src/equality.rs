//! Equality of text that ignores case and accents, and nothing else.
//!
//! Typesense drops symbols before it compares, so `4.5` equals `45` and `C#` equals `C++`. A record
//! therefore carries digests of its strings, and `:=` and `:!=` look those up. Each digest costs
//! Typesense time on import, a string several times what a number does, so there are few:
//!
//! - Plain text in a usual spelling (`red shoe`, `RED SHOE`, `Red Shoe`, `Red shoe`) is found by the
//!   exact digest that tokens need anyway, since a search can try those four.
//! - Other plain text, and long text, adds a number to `_ps_exact`: the digest of its folded form.
//! - A field with a value that Typesense could confuse adds a marker to `_ps_exact`, and the folded
//!   digest of each value to `_ps_symbols`. Those are strings, because 0.24 cannot negate numbers.
//!
//! Changing any of this takes a new `Layout`.

use penstock_domain::fold::fold;

use crate::names::{self, MAX_EXACT_BYTES};

/// Typesense cuts a word at this length, and so cannot tell longer ones apart.
const MAX_WORD_LENGTH: usize = 100;

/// Text that has been through [`fold`].
#[derive(Debug, PartialEq)]
pub(crate) struct Folded(String);

/// The kinds of folded text, each of which is looked up differently.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// Only ASCII letters, digits and spaces, all of which Typesense compares.
    Plain,
    /// Any other short text, the empty one included.
    Symbolic,
    /// Text with so many letters and digits that Typesense never confuses it with short text.
    Long,
}

impl Folded {
    pub fn new(text: &str) -> Self {
        Self(fold(text))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn form(&self) -> Form {
        let mut letters = self.0.chars().filter(|c| c.is_alphanumeric());
        if self.0.len() >= MAX_WORD_LENGTH && letters.nth(MAX_WORD_LENGTH - 1).is_some() {
            Form::Long
        } else if is_plain(&self.0) {
            Form::Plain
        } else {
            Form::Symbolic
        }
    }

    /// The digest of the folded text. The control character keeps it apart from exact digests.
    pub fn digest(&self, field: &str) -> u64 {
        names::digest(&[field, "\u{1}\0", &self.0])
    }

    /// The digests in `_ps_exact` that match this text. Not for `Symbolic` text.
    pub fn variants(&self, field: &str) -> Vec<u64> {
        let spellings = self.usual_spellings().map(String::from_iter);
        let mut digests: Vec<_> =
            spellings.map(|spelling| names::exact(field, &spelling)).collect();
        digests.push(self.digest(field));
        digests.sort_unstable();
        digests.dedup();
        digests
    }

    fn usual_spellings(&self) -> impl Iterator<Item = impl Iterator<Item = char>> {
        let text = self.as_str();
        let capitals: [fn(&str) -> bool; 4] = [
            |_| false,
            |before| before.is_empty(),
            |before| before.is_empty() || before.ends_with(' '),
            |_| true,
        ];
        let spell = move |is_capital: fn(&str) -> bool| {
            let letter = move |(at, c): (usize, char)| match is_capital(&text[..at]) {
                true => c.to_ascii_uppercase(),
                false => c,
            };
            text.char_indices().map(letter)
        };
        capitals.into_iter().filter(|_| text.len() <= MAX_EXACT_BYTES).map(spell)
    }
}

fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b' ')
}

/// The digest in `_ps_exact` which says that `_ps_symbols` has all of this field's short values.
pub(crate) fn marker(field: &str) -> u64 {
    names::digest(&[field, "\u{2}\0"])
}

/// The digests of one record.
#[derive(Debug, Default)]
pub(crate) struct Digests {
    pub exact: Vec<u64>,
    pub symbols: Vec<String>,
}

impl Digests {
    pub fn add_exact(&mut self, field: &str, values: &[impl AsRef<str>]) {
        let short = values.iter().map(AsRef::as_ref).filter(|value| value.len() <= MAX_EXACT_BYTES);
        self.exact.extend(short.map(|value| names::exact(field, value)));
    }

    /// Adds the digests for `:=` and `:!=`. `values` must be all the record's values in this field.
    ///
    /// If Typesense `reduces_words` there, to stems or by a locale's rules, it can confuse any values.
    pub fn add_folded(&mut self, field: &str, values: &[impl AsRef<str>], reduces_words: bool) {
        let (mut short, mut confusable) = (Vec::new(), reduces_words);
        for value in values.iter().map(AsRef::as_ref) {
            let folded = Folded::new(value);
            let form = folded.form();
            let is_usual = || folded.usual_spellings().any(|usual| usual.eq(value.chars()));
            if form != Form::Symbolic && !is_usual() {
                self.exact.push(folded.digest(field));
            }
            if form != Form::Long {
                confusable |= form == Form::Symbolic || !is_plain(value);
                short.push(folded);
            }
        }
        if confusable {
            self.exact.push(marker(field));
            self.symbols.extend(short.iter().map(|folded| folded.digest(field).to_string()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_drops_case_accents_and_extra_spaces() {
        for (one, other) in [
            ("ACME", "acmé"),
            ("acme\u{301}", "Acme"),
            (" Red \t shoe\n", "red shoe"),
            ("Straße", "STRASSE"),
            ("Łódź", "lodz"),
            ("İzmir", "izmir"),
            ("ЁЖ", "ёж"),
            ("ΟΔΟΣ", "οδος"),
        ] {
            assert_eq!(Folded::new(one), Folded::new(other));
        }
    }

    #[test]
    fn the_quick_way_to_fold_gives_what_the_full_one_does() {
        for text in ["", "A", "Red Shoe, 4.5!", "a  b", " a", "a ", "a\tb", "a\u{7f}b"] {
            // The final line break is dropped, and rules out the quick way.
            assert_eq!(Folded::new(text), Folded::new(&format!("{text}\n")), "{text:?}");
        }
    }

    #[test]
    fn folding_keeps_symbols_and_other_letters() {
        let pairs = [("4.5", "45"), ("€5", "eur5"), ("≠", "="), ("мой", "мои"), ("が", "か")];
        for (one, other) in pairs {
            assert_ne!(Folded::new(one), Folded::new(other));
        }
    }

    #[test]
    fn only_unusual_text_adds_digests() {
        let added = |values: &[&str]| {
            let mut digests = Digests::default();
            digests.add_folded("f", values, false);
            (digests.exact.len(), digests.symbols.len())
        };
        assert_eq!(added(&["red shoe", "RED SHOE", "Red Shoe", "Red shoe", "45"]), (0, 0));
        assert_eq!(added(&["iPhone"]), (1, 0));
        assert_eq!(added(&[&"Long, long text. ".repeat(20)]), (1, 0));
        assert_eq!(added(&["4.5", "45"]), (1, 2));
    }
}
