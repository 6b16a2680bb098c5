//! A request's parameters, from its JSON body and from a query such as `filters[books][year][]=1`.

use std::ops::RangeInclusive;

use axum::extract::{FromRequest, Request};
use penstock_domain::code::clip;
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

/// Never holds the key. Where the body and the query both give a parameter, the body's stands.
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
        Ok(Self(query.chain(body).filter(|(name, _)| !is_key(name)).collect()))
    }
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
    /// For a list.
    pub fn page(&self, usual_size: usize) -> Result<Page> {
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
