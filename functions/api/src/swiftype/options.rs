//! A request's parameters, from its JSON body and from a query such as `filters[books][year][]=1`.

use std::ops::RangeInclusive;

use axum::{
    extract::{FromRequest, Request},
    http::Uri,
};
use penstock_wire::clip;
use serde_json::Map;
use url::form_urlencoded;

use super::{conventions::as_list, credentials::KEY_PARAMETERS};
use crate::prelude::*;

/// The most parts that a name in a query may have, as in `filters[type][field][values][0]`.
const MAX_DEPTH: usize = 5;
const PER_PAGE: RangeInclusive<usize> = 1..=100;

/// All of a request's parameters but its key. One that is in both the body and the query must have
/// the same value in each.
pub(super) struct Options(pub Map<String, Value>);

impl OperationInput for Options {}

impl<S: Sync + Send> FromRequest<S> for Options {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let uri = request.uri().clone();
        Self::new(&uri, &Payload::from_request(request, state).await?)
    }
}

impl Options {
    fn new(uri: &Uri, body: &Payload) -> Result<Self> {
        let body: Map<_, _> = body.parse()?;
        let mut query = json!({});
        for (name, value) in form_urlencoded::parse(uri.query().unwrap_or("").as_bytes()) {
            let path: Vec<_> = name.split('[').map(|part| part.trim_end_matches(']')).collect();
            if path.len() > MAX_DEPTH || insert_at(&mut query, &path, &value).is_none() {
                let name = clip(&name, 100);
                return Err(Problem::invalid(format!("the query's {name:?} has no clear place")));
            }
        }
        let query = query.as_object().into_iter().flatten().map(|(k, v)| (k.clone(), v.clone()));
        let is_key = |name: &str| KEY_PARAMETERS.contains(&name);
        let mut options = Map::new();
        for (name, value) in query.chain(body).filter(|(name, _)| !is_key(name)) {
            if options.get(&name).is_some_and(|in_query| !is_same(in_query, &value)) {
                let name = clip(&name, 100);
                return Err(Problem::invalid(format!("the query and the body differ on {name:?}")));
            }
            options.insert(name, value);
        }
        Ok(Self(options))
    }
}

/// Compares two values. A query has only text, so its `2` equals the number in a body.
fn is_same(in_query: &Value, in_body: &Value) -> bool {
    in_query == in_body || in_query.as_str() == Some(&in_body.to_string())
}

/// Puts a query's value at `path`, or returns `None` if that conflicts with an earlier one. A name
/// that is repeated, or ends in `[]` or `[0]`, makes a list.
fn insert_at(slot: &mut Value, path: &[&str], text: &str) -> Option<()> {
    let is_item = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    match path {
        [] if slot.is_null() => *slot = text.into(),
        [name, rest @ ..] if slot.is_object() || !rest.is_empty() || !is_item(name) => {
            if slot.is_null() {
                *slot = json!({});
            }
            insert_at(slot.as_object_mut()?.entry(*name).or_insert(Value::Null), rest, text)?;
        }
        _ => {
            if slot.is_null() || slot.is_string() {
                *slot = as_list(slot).into();
            }
            slot.as_array_mut()?.push(text.into());
        }
    }
    Some(())
}

/// A page of a list or a search. Numbers start at 1.
#[derive(Clone, Copy)]
pub(super) struct Page {
    pub number: usize,
    pub size: usize,
}

impl Page {
    pub fn offset(self) -> usize {
        (self.number - 1) * self.size
    }
}

impl Options {
    /// Returns the page of a list. Any other option is refused, so that no filter is ignored.
    pub fn page(&self, default_size: usize) -> Result<Page> {
        if let Some(name) = self.0.keys().find(|name| *name != "page" && *name != "per_page") {
            let name = clip(name, 100);
            return Err(Problem::invalid(format!("{name}: a list takes only page and per_page")));
        }
        let number = self.page_number().map_err(Problem::invalid)?;
        Ok(Page { number, size: self.page_size(default_size).map_err(Problem::invalid)? })
    }

    pub fn page_number(&self) -> Result<usize, String> {
        self.number("page", 1..=1_000_000, 1)
    }

    pub fn page_size(&self, default: usize) -> Result<usize, String> {
        self.number("per_page", PER_PAGE, default)
    }

    fn number(
        &self,
        name: &str,
        range: RangeInclusive<usize>,
        default: usize,
    ) -> Result<usize, String> {
        let number = match self.0.get(name).filter(|value| !value.is_null() && *value != "") {
            None => Some(default),
            Some(Value::String(text)) => text.parse().ok(),
            Some(value) => value.as_u64().and_then(|number| number.try_into().ok()),
        };
        let (low, high) = (range.start(), range.end());
        let number = number.filter(|number| range.contains(number));
        number.ok_or_else(|| format!("{name} must be a whole number from {low} to {high}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(query: &str, body: &'static str) -> Option<Value> {
        let uri = format!("/?{query}").parse().expect("a valid URI");
        Options::new(&uri, &Payload(body.into())).ok().map(|options| options.0.into())
    }

    #[test]
    fn brackets_nest_and_the_key_is_left_out() {
        let options = parse("f[a][y][]=1&f[a][y][]=2&q=x&auth_token=k", r#"{"engine_key": "k"}"#);
        assert_eq!(options, Some(json!({"f": {"a": {"y": ["1", "2"]}}, "q": "x"})));
        assert_eq!(parse("f=1&f[a]=2", ""), None);
    }

    #[test]
    fn the_query_and_the_body_must_agree() {
        assert_eq!(parse("page=2", r#"{"page": 2}"#), Some(json!({"page": 2})));
        assert_eq!(parse("page=3", r#"{"page": 2}"#), None);
    }
}
