//! Conditions such as `title:red shoe`, which ask for words in any order.
//!
//! Typesense's rules for splitting and folding words are fixed for ASCII. Beyond that they depend on
//! the libraries that it was built with, so only words that fold to ASCII can be asked for, and a
//! stored word with a character whose fate is not known leaves the answer open.

use std::borrow::Cow;

use penstock_wire::Field;
use unicode_script::{Script, UnicodeScript};

use super::logic::{all, any};
use crate::{fold::fold, schema::Schema};

/// Typesense cuts a word at this length, unless its field says otherwise.
const MAX_WORD_BYTES: usize = 100;
/// Stands in a word for a character that Typesense may drop, keep, or spell in ASCII letters.
const UNCERTAIN: char = char::REPLACEMENT_CHARACTER;
/// The most letters that such a character is spelled with, as in `EUR`.
const LONGEST_SPELLING: usize = 3;

/// What Typesense does with an accented letter. That depends on its build, so both are tried.
#[derive(Debug, Clone, Copy)]
enum Accents {
    Removed,
    DroppedWithLetter,
}

/// Lists of words, all of one of which a field has to have.
#[derive(Debug)]
pub(super) struct Words {
    /// The lists under each way of reading accents.
    readings: Vec<(Accents, Vec<Vec<String>>)>,
    separators: Vec<char>,
    symbols: Vec<char>,
}

impl Words {
    pub fn new(texts: &[&str], field: &Field, schema: &Schema) -> Result<Self, &'static str> {
        let has_own_rules = field.stem
            || field.locale.is_some()
            || field.truncate_len.is_some()
            || !field.token_separators.is_empty()
            || !field.symbols_to_index.is_empty();
        if has_own_rules {
            return Err(
                "only Typesense can split this field's words; compare whole values with :=",
            );
        }
        let mut words = Self {
            readings: Vec::new(),
            separators: schema.options().token_separators.clone().unwrap_or_default(),
            symbols: schema.options().symbols_to_index.clone().unwrap_or_default(),
        };
        for accents in [Accents::Removed, Accents::DroppedWithLetter] {
            let lists = Vec::from_iter(texts.iter().map(|text| words.split(text, accents)));
            let is_plain = |word: &String| word.is_ascii() && word.len() < MAX_WORD_BYTES;
            if !lists.iter().all(|list| !list.is_empty() && list.iter().all(is_plain)) {
                return Err("only Typesense can match these words; compare whole values with :=");
            }
            words.readings.push((accents, lists));
        }
        Ok(words)
    }

    /// Whether a field with these texts matches, or `None` if that is not known.
    pub fn are_in(&self, texts: &[Cow<str>]) -> Option<bool> {
        let outcomes = self.readings.iter().map(|(accents, lists)| {
            let stored = Vec::from_iter(texts.iter().flat_map(|text| self.split(text, *accents)));
            let is_stored = |wanted: &String| any(stored.iter().map(|word| is_same(word, wanted)));
            any(lists.iter().map(|words| all(words.iter().map(is_stored))))
        });
        outcomes.reduce(|one, other| one.filter(|_| one == other)).flatten()
    }

    fn split(&self, text: &str, accents: Accents) -> Vec<String> {
        let is_kept = |c: char| c.is_ascii_alphanumeric() || self.symbols.contains(&c);
        let splits =
            |c: char| !is_kept(c) && (c == ' ' || c == '\n' || self.separators.contains(&c));
        let spell = |word: &str| {
            let mut spelled = String::new();
            for character in word.chars() {
                match character {
                    _ if is_kept(character) => spelled.push(character.to_ascii_lowercase()),
                    _ if character.is_ascii() => {}
                    _ => push_beyond_ascii(&mut spelled, character, accents),
                }
            }
            spelled
        };
        text.split(splits).map(spell).filter(|word| !word.is_empty()).collect()
    }
}

fn push_beyond_ascii(word: &mut String, character: char, accents: Accents) {
    let folded = fold(character.encode_utf8(&mut [0; 4]));
    match character {
        '\u{c0}'..='\u{17e}' if folded.is_ascii() => match accents {
            Accents::Removed => word.push_str(&folded),
            Accents::DroppedWithLetter => {}
        },
        // Dashes and quotation marks are dropped, as their ASCII forms are.
        '–' | '—' | '‘' | '’' | '“' | '”' => {}
        // These have no ASCII spelling. A build that drops accented letters drops them too.
        _ if character >= '\u{1f300}' || is_of_another_script(character) => match accents {
            Accents::Removed => word.push(character),
            Accents::DroppedWithLetter => {}
        },
        _ => word.push(UNCERTAIN),
    }
}

fn is_of_another_script(character: char) -> bool {
    !matches!(character.script(), Script::Latin | Script::Common | Script::Inherited)
}

/// Whether a stored word is the ASCII word that is `wanted`, or `None` if it may be.
fn is_same(stored: &str, wanted: &str) -> Option<bool> {
    let Some(((start, _), (_, end))) =
        stored.split_once(UNCERTAIN).zip(stored.rsplit_once(UNCERTAIN))
    else {
        return Some(stored == wanted);
    };
    let longest = stored.chars().map(|c| if c == UNCERTAIN { LONGEST_SPELLING } else { 1 }).sum();
    let may_be = wanted.len() <= longest && wanted.starts_with(start) && wanted.ends_with(end);
    if may_be { None } else { Some(false) }
}
