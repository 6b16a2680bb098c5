//! A request's parameters, from its JSON body and from a query such as `filters[books][year][]=1`.

use std::ops::RangeInclusive;

use axum::extract::{FromRequest, Request};
use penstock_wire::clip;
use serde_json::{Map, Value, json};
use url::form_urlencoded;

use super::credentials;
use crate::{
    body::Payload,
    problem::{Problem, Result},
};

/// As in `filters[type][field][values][0]`.
const DEPTH: usize = 5;
const PER_PAGE: RangeInclusive<usize> = 1..=100;

/// Never holds the key. A parameter that is in both the body and the query has to agree.
pub(super) struct Options(pub Map<String, Value>);

impl<S: Sync + Send> FromRequest<S> for Options {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let uri = request.uri().clone();
        let body: Map<_, _> = Payload::from_request(request, state).await?.parse()?;
        let mut query = json!({});
        for (name, value) in form_urlencoded::parse(uri.query().unwrap_or("").as_bytes()) {
            let path: Vec<_> = name.split('[').map(|part| part.trim_end_matches(']')).collect();
            if path.len() > DEPTH || put(&mut query, &path, &value).is_none() {
                let name = clip(&name, 100);
                return Err(Problem::invalid(format!("the query's {name:?} has no clear place")));
            }
        }
        let query = query.as_object().into_iter().flatten().map(|(k, v)| (k.clone(), v.clone()));
        let is_key = |name: &str| credentials::PARAMETERS.contains(&name);
        let mut options = Map::new();
        for (name, value) in query.chain(body).filter(|(name, _)| !is_key(name)) {
            if options.get(&name).is_some_and(|in_query| !agree(in_query, &value)) {
                let name = clip(&name, 100);
                return Err(Problem::invalid(format!("the query and the body differ on {name:?}")));
            }
            options.insert(name, value);
        }
        Ok(Self(options))
    }
}

/// A query has only text, so its `2` is a body's number.
fn agree(in_query: &Value, in_body: &Value) -> bool {
    in_query == in_body || in_query.as_str() == Some(&in_body.to_string())
}

/// A name that is repeated, or ends in `[]` or `[0]`, makes a list.
fn put(slot: &mut Value, path: &[&str], text: &str) -> Option<()> {
    let is_item = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    match path {
        [] if slot.is_null() => *slot = text.into(),
        [name, rest @ ..] if slot.is_object() || !rest.is_empty() || !is_item(name) => {
            if slot.is_null() {
                *slot = json!({});
            }
            put(slot.as_object_mut()?.entry(*name).or_insert(Value::Null), rest, text)?;
        }
        _ => {
            if slot.is_null() || slot.is_string() {
                *slot = list(slot).into();
            }
            slot.as_array_mut()?.push(text.into());
        }
    }
    Some(())
}

/// One value stands for a list of one.
pub(super) fn list(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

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
    /// For a list, which takes no other option: a filter must not be passed over.
    pub fn page(&self, usual_size: usize) -> Result<Page> {
        if let Some(name) = self.0.keys().find(|name| *name != "page" && *name != "per_page") {
            let name = clip(name, 100);
            return Err(Problem::invalid(format!("{name}: a list takes only page and per_page")));
        }
        let number = self.page_number().map_err(Problem::invalid)?;
        Ok(Page { number, size: self.page_size(usual_size).map_err(Problem::invalid)? })
    }

    pub fn page_number(&self) -> Result<usize, String> {
        self.number("page", 1..=1_000_000, 1)
    }

    pub fn page_size(&self, usual: usize) -> Result<usize, String> {
        self.number("per_page", PER_PAGE, usual)
    }

    fn number(
        &self,
        name: &str,
        range: RangeInclusive<usize>,
        usual: usize,
    ) -> Result<usize, String> {
        let number = match self.0.get(name).filter(|value| !value.is_null() && *value != "") {
            None => Some(usual),
            Some(Value::String(text)) => text.parse().ok(),
            Some(value) => value.as_u64().and_then(|number| number.try_into().ok()),
        };
        let (low, high) = (range.start(), range.end());
        let number = number.filter(|number| range.contains(number));
        number.ok_or_else(|| format!("{name} must be a whole number from {low} to {high}"))
    }
}
