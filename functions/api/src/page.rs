//! Pages of a list. A cursor is opaque to callers and safe in a URL.

use std::{io, str::FromStr};

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use penstock_wire::limits;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::problem::{Problem, Result};

#[derive(Deserialize)]
pub(crate) struct Page {
    cursor: Option<String>,
    limit: Option<usize>,
}

impl Page {
    pub fn limit(&self) -> Result<usize> {
        match self.limit.unwrap_or(limits::PAGE_DEFAULT) {
            limit @ 1..=limits::PAGE_MAX => Ok(limit),
            _ => Err(Problem::invalid(format!("limit must be from 1 to {}", limits::PAGE_MAX))),
        }
    }

    pub fn cursor<T: FromStr>(&self) -> Result<Option<T>> {
        let read = |cursor: &str| {
            let bytes = BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?;
            String::from_utf8(bytes).ok()?.parse().ok()
        };
        let invalid = || Problem::invalid("cursor must be the `next` of an earlier page");
        let cursor = self.cursor.as_deref().filter(|cursor| !cursor.is_empty());
        cursor.map(|cursor| read(cursor).ok_or_else(invalid)).transpose()
    }
}

pub(crate) fn cursor(place: &impl ToString) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(place.to_string())
}

/// As many items as `limit` and Lambda's response allow, at least one, and the first left out.
pub(crate) fn cut<T: Serialize>(
    items: impl IntoIterator<Item = T>,
    limit: usize,
) -> (Vec<T>, Option<T>) {
    let (mut page, mut size) = (Vec::new(), Size(0));
    for item in items {
        let fits = serde_json::to_writer(&mut size, &item).is_ok()
            && size.0 <= limits::RESPONSE_BYTES
            && page.len() < limit;
        if !fits && !page.is_empty() {
            return (page, Some(item));
        }
        page.push(item);
    }
    (page, None)
}

/// The same page, with the cursor that starts the next. `place` says where an item is in its list.
pub(crate) fn with_cursor<T: Serialize, P: ToString>(
    items: impl IntoIterator<Item = T>,
    limit: usize,
    place: fn(T) -> P,
) -> (Vec<T>, Option<String>) {
    let (page, next) = cut(items, limit);
    (page, next.map(|item| cursor(&place(item))))
}

/// An answer that has no cursor is refused, rather than cut, if Lambda could not send it.
pub(crate) fn whole(answer: &Value, advice: &str) -> Result<Response> {
    let text = answer.to_string();
    if text.len() > limits::SEARCH_BYTES {
        return Err(Problem::invalid(format!("the answer is over 4 MiB: {advice}")));
    }
    Ok(([(header::CONTENT_TYPE, "application/json")], text).into_response())
}

struct Size(usize);

impl io::Write for Size {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
