//! Pagination of lists. A cursor is an item's sort key, encoded to be opaque and safe in a URL.

use std::str::FromStr;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use penstock_wire::limits;
use serde::Serialize;

use crate::prelude::*;

/// The query parameters of a list.
#[derive(Deserialize, JsonSchema)]
pub(super) struct PageQuery {
    /// The `next` of the page before.
    cursor: Option<String>,
    /// A page may hold fewer. Only a null `next` marks the end.
    #[schemars(range(min = 1, max = limits::PAGE_MAX), extend("default" = limits::PAGE_DEFAULT))]
    limit: Option<usize>,
}

impl PageQuery {
    pub fn limit(&self) -> Result<usize> {
        match self.limit.unwrap_or(limits::PAGE_DEFAULT) {
            limit @ 1..=limits::PAGE_MAX => Ok(limit),
            _ => Err(Problem::invalid(format!("limit must be from 1 to {}", limits::PAGE_MAX))),
        }
    }

    /// Decodes the cursor, which is absent or empty for the first page.
    pub fn cursor<T: FromStr>(&self) -> Result<Option<T>> {
        let decode = |cursor: &str| {
            let bytes = BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?;
            String::from_utf8(bytes).ok()?.parse().ok()
        };
        let invalid = || Problem::invalid("cursor must be the `next` of an earlier page");
        let cursor = self.cursor.as_deref().filter(|cursor| !cursor.is_empty());
        cursor.map(|cursor| decode(cursor).ok_or_else(invalid)).transpose()
    }
}

pub(super) fn encode_cursor(key: &impl ToString) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(key.to_string())
}

pub(super) struct Page<T> {
    pub items: Vec<T>,
    /// The item that the next page starts with.
    pub next: Option<T>,
}

impl<T> Page<T> {
    /// Returns the cursor of the next page, made from the sort `key` of its first item.
    pub fn cursor<K: ToString>(&self, key: fn(&T) -> K) -> Option<String> {
        self.next.as_ref().map(|item| encode_cursor(&key(item)))
    }
}

/// Takes as many items as `limit` and the size of a response allow, and always at least one.
/// Callers fetch `limit + 1` items, so that this can tell whether another page follows.
pub(super) fn take<T: Serialize>(all: impl IntoIterator<Item = T>, limit: usize) -> Page<T> {
    let (mut items, mut json) = (Vec::new(), Vec::new());
    for item in all {
        let fits = serde_json::to_writer(&mut json, &item).is_ok()
            && json.len() <= limits::RESPONSE_BYTES
            && items.len() < limit;
        if !fits && !items.is_empty() {
            return Page { items, next: Some(item) };
        }
        items.push(item);
    }
    Page { items, next: None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_ends_at_its_limit_with_a_cursor_for_the_next_item() -> Result<()> {
        let page = take(["a", "b", "c/?"], 2);
        assert_eq!(page.items, ["a", "b"]);
        let query = PageQuery { cursor: page.cursor(|item| *item), limit: None };
        assert_eq!(query.cursor::<String>()?.as_deref(), Some("c/?"));
        assert_eq!(take(["a", "b"], 2).next, None);
        Ok(())
    }

    #[test]
    fn a_page_ends_at_the_size_limit_but_is_never_empty() {
        let huge = "x".repeat(limits::RESPONSE_BYTES);
        assert_eq!(take(["a", &huge], 9).items.len(), 1);
        assert_eq!(take([&huge, "a"], 9).next, Some("a"));
    }
}
