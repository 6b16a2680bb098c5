//! The allow-list of search parameters, each read and written anew.
//!
//! Left out on purpose, since each reaches past a filter: `collection`, `preset`, `pinned_hits`,
//! `x-typesense-api-key`, joins, and a vector query by id.

use penstock_domain::{filter, schema::Schema};
use serde_json::{Value, json};

use crate::{
    filter::{Matching, indexed_field, write},
    names,
};

/// Passed on as they are: none of them can name a field or a document.
const PLAIN: &[&str] = &[
    "q",
    "prefix",
    "infix",
    "text_match_type",
    "prioritize_exact_match",
    "prioritize_token_position",
    "pre_segmented_query",
    "highlight_start_tag",
    "highlight_end_tag",
    "enable_highlight_v1",
    "split_join_tokens",
    "exhaustive_search",
    "group_missing_values",
    "prioritize_num_matching_fields",
    "drop_tokens_mode",
    "enable_typos_for_numerical_tokens",
];

/// Read by `whole`.
const WHOLE: &[&str] = &[
    "page",
    "per_page",
    "offset",
    "limit",
    "max_facet_values",
    "facet_query_num_typos",
    "group_limit",
    "highlight_affix_num_tokens",
    "snippet_threshold",
    "min_len_1typo",
    "min_len_2typo",
    "typo_tokens_threshold",
    "drop_tokens_threshold",
    "max_candidates",
    "search_cutoff_ms",
    "limit_hits",
    "facet_sample_percent",
    "facet_sample_threshold",
];

/// Taken and dropped. A cached answer could lack a write whose receipt is complete.
const IGNORED: [&str; 2] = ["use_cache", "cache_ttl"];

/// Read by `rewrite`.
const REWRITTEN: &[&str] = &[
    "query_by",
    "query_by_weights",
    "num_typos",
    "filter_by",
    "sort_by",
    "facet_by",
    "facet_query",
    "group_by",
    "include_fields",
    "exclude_fields",
    "highlight_fields",
    "highlight_full_fields",
    "vector_query",
];

/// Every parameter that a search acts on.
pub fn search_parameters() -> impl Iterator<Item = &'static str> {
    PLAIN.iter().chain(REWRITTEN).chain(WHOLE).copied()
}

fn as_text(value: &Value) -> Option<String> {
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

/// The value as Typesense gets it. Nothing for an empty one, which front ends send freely.
pub(crate) fn translate(
    parameter: &str,
    value: &Value,
    schema: &Schema,
) -> Result<Option<String>, String> {
    let text = as_text(value).ok_or("expected text or a number")?;
    if text.trim().is_empty() || IGNORED.contains(&parameter) {
        Ok(None)
    } else if PLAIN.contains(&parameter) {
        Ok(Some(text))
    } else if WHOLE.contains(&parameter) {
        whole(&text).map(Some)
    } else {
        rewrite(parameter, text.trim(), schema).map(Some)
    }
}

/// Typesense never answers a search with a number that passes its own check and then does not
/// fit an `int`.
fn whole(text: &str) -> Result<String, String> {
    let number = text.trim().parse::<i32>().ok().filter(|number| *number >= 0);
    let advice = || format!("expected a whole number from 0 to {}", i32::MAX);
    number.map(|number| number.to_string()).ok_or_else(advice)
}

fn rewrite(parameter: &str, text: &str, schema: &Schema) -> Result<String, String> {
    let field = |name: &str| {
        indexed_field(schema, name.trim())
            .ok_or_else(|| format!("the index does not declare the field {:?}", name.trim()))
    };
    let list = |item: &dyn Fn(&str) -> Result<String, String>| {
        let items = split_list(text).into_iter().map(str::trim).filter(|item| !item.is_empty());
        items.map(item).collect::<Result<Vec<_>, _>>().map(|items| items.join(","))
    };
    match parameter {
        "filter_by" => loose_filter(text, schema),
        "query_by_weights" | "num_typos" => list(&whole),
        "highlight_fields" if text == "none" => Ok(text.to_owned()),
        "query_by" | "facet_by" | "group_by" | "highlight_fields" | "highlight_full_fields" => {
            list(&field)
        }
        "include_fields" | "exclude_fields" => list(&|name| match name.contains(['$', '(', ')']) {
            true => Err(format!("{name:?} is not a field name")),
            false => Ok(names::stored_key(name).into_owned()),
        }),
        "facet_query" => {
            let (name, words) = text.split_once(':').ok_or("expected field:text")?;
            Ok(format!("{}:{words}", field(name)?))
        }
        "sort_by" => list(&|item| sort_key(item, schema, &field)),
        "vector_query" => {
            let (name, query) = text.split_once(':').ok_or("expected field:([numbers], k:10)")?;
            Ok(format!("{}:{}", field(name)?, vector(query)?))
        }
        _ => Err("Penstock does not allow this parameter".to_owned()),
    }
}

fn loose_filter(text: &str, schema: &Schema) -> Result<String, String> {
    write(&filter::parse(text).map_err(|error| error.to_string())?, schema, Matching::Loose)
}

/// Splits at the commas outside parentheses. Each part is checked afterwards.
fn split_list(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let outer_comma = |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    };
    text.split(outer_comma).collect()
}

fn sort_key(
    item: &str,
    schema: &Schema,
    field: &dyn Fn(&str) -> Result<String, String>,
) -> Result<String, String> {
    let malformed = || format!("expected field:asc or field:desc, got {item:?}");
    let (key, order) = item.rsplit_once(':').ok_or_else(malformed)?;
    let order = order.trim().to_lowercase();
    let (name, arguments) = match key.trim().split_once('(') {
        Some((name, rest)) => (name.trim(), Some(rest.strip_suffix(')').ok_or_else(malformed)?)),
        None => (key.trim(), None),
    };
    let harmless = |c: char| c.is_ascii_alphanumeric() || " .,:_-".contains(c);
    let arguments = match arguments {
        _ if order != "asc" && order != "desc" => return Err(malformed()),
        Some(filter) if name == "_eval" => format!("({})", loose_filter(filter, schema)?),
        Some(options) if options.chars().all(harmless) => format!("({options})"),
        Some(_) => return Err(malformed()),
        None => String::new(),
    };
    let name = match name {
        "_text_match" | "_vector_distance" | "_eval" => name.to_owned(),
        _ => field(name)?,
    };
    Ok(format!("{name}{arguments}:{order}"))
}

/// `([0.1, 0.2], k: 10)`
fn vector(query: &str) -> Result<String, String> {
    let malformed = || "expected field:([numbers], k:10)".to_owned();
    let inner = query.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let inner = inner.ok_or_else(malformed)?;
    let (numbers, options) = inner.split_at(inner.find(']').ok_or_else(malformed)? + 1);
    let numbers: Vec<f64> = serde_json::from_str(numbers).map_err(|_| malformed())?;
    let mut written = format!("({}", json!(numbers));
    for option in options.split(',').filter(|option| !option.trim().is_empty()) {
        let (name, value) = option.split_once(':').ok_or_else(malformed)?;
        let name = name.trim();
        let value = match name {
            "k" | "flat_search_cutoff" | "ef" => {
                whole(value).map_err(|e| format!("{name}: {e}"))?
            }
            "distance_threshold" | "alpha" => {
                let number = value.trim().parse::<f32>().ok();
                number.filter(|n| n.is_normal() || *n == 0.0).ok_or_else(malformed)?.to_string()
            }
            _ => return Err(format!("Penstock does not allow the option {name:?}")),
        };
        written += &format!(", {name}:{value}");
    }
    Ok(written + ")")
}
