//! Reads and writes the plain values of parameters: numbers, booleans, choices and lists.

use serde_json::{Map, Value};

pub(super) fn as_text(value: &Value) -> Option<String> {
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
pub(super) fn integer(text: &str) -> Result<String, String> {
    let number = text.trim().parse::<i32>().ok().filter(|number| *number >= 0);
    let advice = || format!("expected a whole number from 0 to {}", i32::MAX);
    number.map(|number| number.to_string()).ok_or_else(advice)
}

/// Parses a boolean. In a query string, Python writes `True` and PHP writes `1`.
pub(super) fn boolean(text: &str) -> Result<String, String> {
    match text {
        "1" => Ok("true".to_owned()),
        "0" => Ok("false".to_owned()),
        _ => one_of(&["true", "false"], text),
    }
}

pub(super) fn one_of(choices: &[&str], text: &str) -> Result<String, String> {
    let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(text));
    choice
        .map(|choice| choice.to_string())
        .ok_or_else(|| format!("expected {}", choices.join(" or ")))
}

/// Splits a list at the commas that are outside parentheses, brackets and backticks.
pub(super) fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quoted, mut escaped) = (0_i32, false, false);
    let outer_comma = move |c| {
        let is_escaped = std::mem::replace(&mut escaped, false);
        match c {
            _ if is_escaped => {}
            '\\' if quoted => escaped = true,
            '`' if depth > 0 => quoted = !quoted,
            '(' | '[' if !quoted => depth += 1,
            ')' | ']' if !quoted => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0
    };
    text.split(outer_comma).map(str::trim).filter(|item| !item.is_empty())
}

/// Splits `name(arguments)` into its parts. `None` if a parenthesis is not closed at the end.
pub(super) fn split_call(text: &str) -> Option<(&str, Option<&str>)> {
    match text.trim().split_once('(') {
        Some((name, rest)) => Some((name.trim(), Some(rest.strip_suffix(')')?.trim()))),
        None => Some((text.trim(), None)),
    }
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
