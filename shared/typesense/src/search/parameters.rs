//! The allow-list of search parameters. Each value is parsed and written again, because Typesense
//! reads an invalid value as `false` or as its default, and ignores parameters newer than itself.
//!
//! These are left out on purpose, since each can bypass a filter: `collection`, `preset`,
//! `pinned_hits`, `x-typesense-api-key`, joins, and a vector query by id.

use penstock_domain::filter;
use serde_json::{Map, Value};

use super::translator::{Purpose, Translator};
use crate::{names, release::Release};

/// How a parameter's value is read.
#[derive(Clone, Copy)]
enum Syntax {
    /// Passed on as it is: it cannot name a field or a document.
    Text,
    Integer,
    Boolean,
    OneOf(&'static [&'static str]),
    DropTokensMode,
    Filter,
    FacetQuery,
    VectorQuery,
    // The rest are lists, separated by commas.
    Integers,
    Booleans,
    Infix,
    Sort,
    IndexedFields,
    /// Any keys of a document, declared or not.
    StoredFields,
}

#[rustfmt::skip]
const PARAMETERS: &[(&str, Syntax)] = {
    use Syntax::*;
    &[
        ("q", Text),
        ("query_by", IndexedFields),
        ("query_by_weights", Integers),
        ("prefix", Booleans),
        ("infix", Infix),
        ("pre_segmented_query", Boolean),
        ("vector_query", VectorQuery),
        ("exhaustive_search", Boolean),
        ("max_candidates", Integer),
        ("search_cutoff_ms", Integer),

        ("num_typos", Integers),
        ("min_len_1typo", Integer),
        ("min_len_2typo", Integer),
        ("typo_tokens_threshold", Integer),
        ("drop_tokens_threshold", Integer),
        ("drop_tokens_mode", DropTokensMode),
        ("split_join_tokens", OneOf(&["off", "fallback", "always", "true", "false"])),
        ("enable_typos_for_numerical_tokens", Boolean),

        ("filter_by", Filter),
        ("sort_by", Sort),
        ("text_match_type", OneOf(&["max_score", "max_weight", "sum_score"])),
        ("prioritize_exact_match", Boolean),
        ("prioritize_token_position", Boolean),
        ("prioritize_num_matching_fields", Boolean),

        ("facet_by", IndexedFields),
        ("facet_query", FacetQuery),
        ("facet_query_num_typos", Integer),
        ("max_facet_values", Integer),
        ("facet_sample_percent", Integer),
        ("facet_sample_threshold", Integer),
        ("group_by", IndexedFields),
        ("group_limit", Integer),
        ("group_missing_values", Boolean),

        ("page", Integer),
        ("per_page", Integer),
        ("offset", Integer),
        ("limit", Integer),
        ("limit_hits", Integer),

        ("include_fields", StoredFields),
        ("exclude_fields", StoredFields),
        ("highlight_fields", IndexedFields),
        ("highlight_full_fields", IndexedFields),
        ("highlight_affix_num_tokens", Integer),
        ("highlight_start_tag", Text),
        ("highlight_end_tag", Text),
        ("snippet_threshold", Integer),
        ("enable_highlight_v1", Boolean),
    ]
};

/// Parameters that are accepted and dropped: a cached response could lack a completed write.
const IGNORED: [&str; 2] = ["use_cache", "cache_ttl"];

/// Every parameter that a search acts on.
pub fn search_parameters() -> impl Iterator<Item = &'static str> {
    PARAMETERS.iter().map(|(name, _)| *name)
}

/// The oldest release that supports this value, or `None` if all do.
fn first_release(parameter: &str, value: &str) -> Option<Release> {
    match (parameter, value) {
        ("offset", "0") | ("drop_tokens_mode", "right_to_left") => None,
        ("offset" | "drop_tokens_mode", _)
        | ("group_missing_values" | "prioritize_num_matching_fields", "false") => {
            Some(Release::V0_25)
        }
        ("include_fields" | "exclude_fields", _) if value.contains('*') => Some(Release::V0_25),
        ("enable_typos_for_numerical_tokens", "false") | ("text_match_type", "sum_score") => {
            Some(Release::V26)
        }
        _ => None,
    }
}

impl<'a> Translator<'a> {
    /// The value to send to Typesense. `None` if it is ignored, or empty, as front ends often send.
    pub fn translate(
        &mut self,
        parameter: &'a str,
        value: &Value,
    ) -> Result<Option<String>, String> {
        self.parameter = parameter;
        let text = as_text(value).ok_or("expected text or a number")?;
        if text.trim().is_empty() || IGNORED.contains(&parameter) {
            return Ok(None);
        }
        let (_, syntax) = (PARAMETERS.iter().find(|(name, _)| *name == parameter))
            .ok_or("Penstock does not allow this parameter")?;
        if !syntax.is_list() && value.as_array().is_some_and(|items| items.len() > 1) {
            return Err("expected one value, and not a list".to_owned());
        }
        let written = self.rewrite(*syntax, &text)?;
        if let Some(release) = first_release(parameter, &written) {
            self.require(release, "this value");
        }
        Ok(Some(written))
    }

    fn rewrite(&mut self, syntax: Syntax, given: &str) -> Result<String, String> {
        let text = given.trim();
        let each = |item: &dyn Fn(&str) -> Result<String, String>| {
            Ok(split_list(text).map(item).collect::<Result<Vec<_>, _>>()?.join(","))
        };
        match syntax {
            Syntax::Text => Ok(given.to_owned()),
            Syntax::Integer => integer(text),
            Syntax::Boolean => boolean(text),
            Syntax::OneOf(choices) => one_of(choices, text),
            Syntax::DropTokensMode => match text.strip_prefix("both_sides:") {
                Some(words) => Ok(format!("both_sides:{}", integer(words)?)),
                None => one_of(&["right_to_left", "left_to_right", "both_sides:3"], text),
            },
            Syntax::Filter => self.filter_text(text, Purpose::Search),
            Syntax::FacetQuery => {
                let (name, words) = text.split_once(':').ok_or("expected field:text")?;
                Ok(format!("{}:{words}", self.field(name)?))
            }
            Syntax::VectorQuery => self.vector_query(text),
            Syntax::Integers => each(&integer),
            Syntax::Booleans => each(&boolean),
            Syntax::Infix => each(&|mode| {
                one_of(&["off"], mode)
                    .map_err(|e| format!("{e}, since no field has an infix index"))
            }),
            Syntax::Sort => self.sort_by(text),
            Syntax::IndexedFields if (self.parameter, text) == ("highlight_fields", "none") => {
                Ok(text.to_owned())
            }
            Syntax::IndexedFields => each(&|name| self.field(name)),
            Syntax::StoredFields => each(&|name| match name.contains(['$', '(', ')']) {
                true => Err(format!("{name:?} is not a field name")),
                false => Ok(names::stored_key(name).into_owned()),
            }),
        }
    }

    pub fn filter_text(&mut self, text: &str, purpose: Purpose) -> Result<String, String> {
        self.filter(&filter::parse(text).map_err(|error| error.to_string())?, purpose)
    }
}

impl Syntax {
    fn is_list(self) -> bool {
        use Syntax::*;
        matches!(self, Integers | Booleans | Infix | Sort | IndexedFields | StoredFields)
    }
}

pub(crate) fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Array(items) => {
            Some(items.iter().map(as_text).collect::<Option<Vec<_>>>()?.join(","))
        }
        Value::Object(_) => None,
    }
}

/// Parses an integer that fits an `int`. Typesense never answers a search with a larger one.
pub(crate) fn integer(text: &str) -> Result<String, String> {
    let number = text.trim().parse::<i32>().ok().filter(|number| *number >= 0);
    let advice = || format!("expected a whole number from 0 to {}", i32::MAX);
    number.map(|number| number.to_string()).ok_or_else(advice)
}

/// Parses a boolean. In a query string, Python writes `True` and PHP writes `1`.
fn boolean(text: &str) -> Result<String, String> {
    match text {
        "1" => Ok("true".to_owned()),
        "0" => Ok("false".to_owned()),
        _ => one_of(&["true", "false"], text),
    }
}

fn one_of(choices: &[&str], text: &str) -> Result<String, String> {
    let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(text));
    choice
        .map(|choice| choice.to_string())
        .ok_or_else(|| format!("expected {}", choices.join(" or ")))
}

/// Splits a list at the commas that are outside parentheses.
pub(crate) fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let outer_comma = move |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    };
    text.split(outer_comma).map(str::trim).filter(|item| !item.is_empty())
}

/// A translated parameter's value, or the empty text if it has none.
pub(super) fn text<'a>(parameters: &'a Map<String, Value>, name: &str) -> &'a str {
    parameters.get(name).and_then(Value::as_str).unwrap_or_default()
}

/// The items of a translated parameter.
pub(super) fn list(parameters: &Map<String, Value>, name: &str) -> Vec<String> {
    split_list(text(parameters, name)).map(String::from).collect()
}

/// Sets a parameter to these items, or removes it if there are none.
pub(super) fn set_list(parameters: &mut Map<String, Value>, name: &str, items: &[String]) {
    match items {
        [] => parameters.remove(name),
        _ => parameters.insert(name.to_owned(), items.join(",").into()),
    };
}
