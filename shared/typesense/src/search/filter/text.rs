//! Clauses on text: by words, by prefix, by the whole value, and byte for byte.

use penstock_domain::filter::{Clause, Operator, Value};
use penstock_wire::Field;

use super::syntax::{Written, join, list};
use crate::{
    equality::{self, Folded, Form},
    names::{self, EXACT, SYMBOLS},
    release::Release,
    search::{
        fields::stored_name,
        translator::{Purpose, Translator},
    },
};

pub(super) const TOKEN_SYNTAX_ERROR: &str =
    "a token compares whole values; put one with * or quotation marks in backticks";

/// A value without its quotation marks or final `*`.
struct Term<'a> {
    text: &'a str,
    form: TermForm,
}

#[derive(Clone, Copy, PartialEq)]
enum TermForm {
    Plain,
    /// It ended in `*`.
    Prefix,
    /// Several words in quotation marks, which have to follow one another.
    Phrase,
}

impl<'a> Term<'a> {
    fn parse(value: &'a Value, operator: Operator) -> Result<Self, &'static str> {
        let by_words = matches!(operator, Operator::Match | Operator::NotMatch);
        value.refuse_misplaced_operator()?;
        if let Some(text) = value.in_quotation_marks() {
            let is_phrase = by_words && value.text.starts_with('"') && text.trim().contains(' ');
            return Ok(Self {
                text,
                form: if is_phrase { TermForm::Phrase } else { TermForm::Plain },
            });
        }
        let stem = value.text.strip_suffix('*').filter(|stem| !stem.is_empty());
        Ok(match stem.filter(|_| by_words || !value.quoted) {
            Some(text) => Self { text, form: TermForm::Prefix },
            None => Self { text: &value.text, form: TermForm::Plain },
        })
    }

    /// Quotes the term for Typesense's own comparison. That drops each symbol which is not one of the
    /// field's `kept_symbols`, so removing those changes no result, and leaves less that could be syntax.
    fn words(&self, kept_symbols: &KeptSymbols) -> Written {
        let (is_phrase, mut kept) = (self.form == TermForm::Phrase, String::new());
        for character in self.text.chars() {
            let is_syntax = matches!(character, '`' | '\\')
                || is_phrase
                || kept_symbols.is_in_sort && matches!(character, '(' | ')');
            match character {
                _ if !character.is_ascii_punctuation() && character != '\0' => kept.push(character),
                _ if kept_symbols.symbols.contains(&character) && is_syntax => {
                    return Err("Typesense cannot quote a symbol that this index keeps; use :=");
                }
                _ if kept_symbols.symbols.contains(&character) => kept.push(character),
                _ if kept_symbols.separators.contains(&character) => {
                    kept.push(if is_syntax || character == '*' { ' ' } else { character });
                }
                _ => {}
            }
        }
        if !kept
            .chars()
            .any(|c| c.is_alphanumeric() || !c.is_ascii() || kept_symbols.symbols.contains(&c))
        {
            return Err("a value needs a letter or a digit");
        }
        match self.form {
            TermForm::Phrase => Ok(format!("\"{kept}\"")),
            TermForm::Prefix => Ok(format!("`{kept}*`")),
            TermForm::Plain if kept.trim_end().ends_with('*') => {
                Err("Typesense would take the final * for a prefix; use :=")
            }
            TermForm::Plain => Ok(format!("`{kept}`")),
        }
    }
}

/// The symbols that Typesense may not drop from a field's text, by the field's options or the index's.
struct KeptSymbols {
    separators: Vec<char>,
    symbols: Vec<char>,
    /// In `sort_by`, Typesense counts parentheses even between backticks.
    is_in_sort: bool,
}

impl Translator<'_> {
    pub(super) fn text_clause(&mut self, clause: &Clause, declared: &Field) -> Written {
        let (Clause { field, operator, values }, name) = (clause, &stored_name(declared));
        let sign = match operator {
            Operator::Equal => "=",
            Operator::NotEqual => "!=",
            Operator::NotMatch => "!",
            Operator::Match | Operator::Within => "",
        };
        if *operator == Operator::NotMatch {
            self.require(Release::V27, "the operator :!");
        }
        // Typesense replaces a placeholder after this, so its own comparison has to do.
        let (placeholders, values): (Vec<_>, Vec<_>) =
            values.iter().partition(|value| self.placeholders.contains(&value.text));
        let terms = values.iter().map(|value| Term::parse(value, *operator));
        let terms = terms.collect::<Result<Vec<_>, _>>()?;
        if terms.iter().any(|term| term.form == TermForm::Prefix) {
            self.require(Release::V27, "a prefix, which is a value that ends in *,");
            self.has_prefix = true;
        }
        let has_phrase = terms.iter().any(|term| term.form == TermForm::Phrase);
        if has_phrase && (values.len() > 1 || operator.negates()) {
            return Err("a phrase cannot be negated or be in a list; join clauses by || instead");
        } else if has_phrase {
            self.require(Release::V30, "a phrase in a filter, and not in q,");
        }

        let is_equality = matches!(operator, Operator::Equal | Operator::NotEqual);
        let by_digest = is_equality && self.has_folded_digests(field);
        let (whole, others): (Vec<_>, Vec<_>) =
            terms.iter().partition(|term| by_digest && term.form == TermForm::Plain);
        let whole: Vec<_> = whole.iter().map(|term| Folded::new(term.text)).collect();
        let mut parts = match operator {
            Operator::NotEqual => self.equal_to_none(field, name, &whole),
            _ => equal_to_any(field, &whole),
        };
        let options = self.schema.options();
        let both = |own: &[char], of_index: &Option<Vec<char>>| {
            [own, of_index.as_deref().unwrap_or_default()].concat()
        };
        let kept_symbols = KeptSymbols {
            separators: both(&declared.token_separators, &options.token_separators),
            symbols: both(&declared.symbols_to_index, &options.symbols_to_index),
            is_in_sort: self.parameter == "sort_by",
        };
        let others =
            others.into_iter().map(|term| term.words(&kept_symbols)).collect::<Result<_, _>>()?;
        parts.extend(list_clause(name, sign, others));
        parts.extend(placeholders.iter().map(|value| format!("{name}:{sign}{}", value.text)));
        Ok(join(parts, if operator.negates() { "&&" } else { "||" }))
    }

    /// The conditions for `:!=`, all of which have to hold.
    fn equal_to_none(&mut self, field: &str, name: &str, values: &[Folded]) -> Vec<String> {
        let (long, short): (Vec<_>, Vec<_>) =
            values.iter().partition(|value| value.form() == Form::Long);
        if !long.is_empty() {
            self.require(Release::V0_25, "!= on text of 100 letters or more");
        }
        // A record without the marker is tested by Typesense's own comparison, which is right for
        // it. A record with the marker is tested by its digests.
        let plain = short.iter().filter(|value| value.form() == Form::Plain);
        let unmarked =
            list_clause(name, "!=", plain.map(|value| format!("`{}`", value.as_str())).collect());
        let marked = format!("{EXACT}:[{}]", equality::marker(field));
        let parts = [
            unmarked.map(|unmarked| join(vec![unmarked, marked], "||")),
            list_clause(SYMBOLS, "!=", short.iter().map(|value| value.digest(field)).collect()),
            list_clause(EXACT, "!=", long.iter().flat_map(|value| value.variants(field)).collect()),
        ];
        parts.into_iter().flatten().collect()
    }
}

/// The conditions for `:=`, one of which has to hold.
fn equal_to_any(field: &str, values: &[Folded]) -> Vec<String> {
    let (symbolic, others): (Vec<_>, Vec<_>) =
        values.iter().partition(|value| value.form() == Form::Symbolic);
    let parts = [
        list_clause(EXACT, "", others.iter().flat_map(|value| value.variants(field)).collect()),
        list_clause(SYMBOLS, "", symbolic.iter().map(|value| value.digest(field)).collect()),
    ];
    parts.into_iter().flatten().collect()
}

/// A clause with a list of values, unless there are none.
fn list_clause(name: &str, sign: &str, values: Vec<impl ToString>) -> Option<String> {
    let values: Vec<_> = values.iter().map(ToString::to_string).collect();
    (!values.is_empty()).then(|| format!("{name}:{sign}[{}]", values.join(",")))
}

/// Writes a clause of a token's filter as a look-up of digests, which compares byte for byte.
pub(super) fn exact_clause(clause: &Clause, purpose: Purpose) -> Written {
    let digest = |value: &Value| {
        let is_new = purpose == Purpose::NewRestriction;
        if is_new && Term::parse(value, Operator::Equal)?.text != value.text {
            return Err(TOKEN_SYNTAX_ERROR);
        }
        match value.text.len() <= names::MAX_EXACT_BYTES {
            true => Ok(names::exact(&clause.field, &value.text).to_string()),
            false => Err("a token compares text of up to 100 bytes"),
        }
    };
    Ok(format!("{EXACT}:[{}]", list(&clause.values, digest)?))
}
