//! Splits a request body into its writes, leaving each as text.

use std::fmt;

use penstock_wire::{clip, limits};
use serde::{
    Deserialize,
    de::{self, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::{
    json,
    write::{Operation, Submitted},
};

/// How many entries of a body's documents are kept at most. One takes several times the memory of a
/// short key and value.
const MOST_KEPT_ENTRIES: usize = 150_000;

#[derive(Debug, thiserror::Error)]
pub enum InvalidBody {
    #[error("{reason} at line {line} column {column}")]
    Syntax { reason: String, line: usize, column: usize },
    #[error("a request takes at most {} documents", limits::REQUEST_DOCUMENTS)]
    TooMany,
}

impl From<serde_json::Error> for InvalidBody {
    fn from(error: serde_json::Error) -> Self {
        let text = error.to_string();
        let reason = text.rsplit_once(" at line ").map_or(&*text, |(reason, _)| reason);
        match reason {
            TOO_MANY => Self::TooMany,
            _ => Self::Syntax {
                reason: clip(reason, 300),
                line: error.line(),
                column: error.column(),
            },
        }
    }
}

/// Splits `{"documents": [...]}`.
pub fn documents(body: &[u8]) -> Result<Vec<&str>, InvalidBody> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with `documents`")]
    struct Body<'a> {
        #[serde(borrow)]
        documents: Items<'a>,
    }
    Ok(serde_json::from_slice::<Body>(body)?.documents.0)
}

/// Splits `{"ids": [...]}`.
pub fn ids(body: &[u8]) -> Result<Vec<&str>, InvalidBody> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with `ids`")]
    struct Body<'a> {
        #[serde(borrow)]
        ids: Items<'a>,
    }
    Ok(serde_json::from_slice::<Body>(body)?.ids.0)
}

/// Splits a bare array.
pub fn items(array: &str) -> Result<Vec<&str>, InvalidBody> {
    Ok(serde_json::from_str::<Items>(array)?.0)
}

/// Splits JSON Lines into writes, skipping blank lines.
pub fn lines(body: &[u8], operation: Operation) -> Result<Vec<Submitted<'_>>, InvalidBody> {
    let writes = match objects_on_lines(body, operation) {
        Some(writes) => writes,
        None => {
            let values = serde_json::Deserializer::from_slice(body).into_iter::<&RawValue>();
            let values = values.take(limits::REQUEST_DOCUMENTS + 1);
            let values = values.map(|value| Ok(Submitted::new(operation, None, value?.get())));
            values.collect::<serde_json::Result<_>>()?
        }
    };
    if writes.len() > limits::REQUEST_DOCUMENTS { Err(InvalidBody::TooMany) } else { Ok(writes) }
}

/// Splits the usual body, in which each line is one object, and keeps the entries that this finds so
/// that no document is parsed twice. `None` for any other body, well-formed or not.
fn objects_on_lines<'a>(body: &'a [u8], operation: Operation) -> Option<Vec<Submitted<'a>>> {
    let lines = str::from_utf8(body).ok()?.split('\n');
    let lines = lines.map(|line| line.trim_matches([' ', '\t', '\r']));
    let lines = lines.filter(|line| !line.is_empty()).take(limits::REQUEST_DOCUMENTS + 1);
    let mut room = MOST_KEPT_ENTRIES;
    lines.map(|line| object_on_line(line, operation, &mut room)).collect()
}

/// `None` unless the line is one object, and there is `room` to keep its entries.
fn object_on_line<'a>(
    line: &'a str,
    operation: Operation,
    room: &mut usize,
) -> Option<Submitted<'a>> {
    let entries = (line.len() <= limits::DOCUMENT_BYTES).then(|| json::entries(line))?.ok()?;
    *room = room.checked_sub(entries.len())?;
    Some(Submitted { entries: Some(entries), ..Submitted::new(operation, None, line) })
}

/// Reads each line as a write of its own, so that one which is not JSON fails alone.
pub fn separate_lines<'a>(
    lines: impl Iterator<Item = &'a [u8]>,
    operation: Operation,
) -> impl Iterator<Item = Result<Submitted<'a>, InvalidBody>> {
    let mut room = MOST_KEPT_ENTRIES;
    lines.map(move |line| {
        let text = str::from_utf8(line.trim_ascii()).ok();
        match text.and_then(|text| object_on_line(text, operation, &mut room)) {
            Some(write) => Ok(write),
            None => Ok(Submitted::new(operation, None, single(line)?)),
        }
    })
}

/// Checks that the body is one JSON value, and returns its text.
pub fn single(body: &[u8]) -> Result<&str, InvalidBody> {
    Ok(serde_json::from_slice::<&RawValue>(body)?.get())
}

const TOO_MANY: &str = "too many items";

/// An array's items as text. Parsing stops at the limit, so millions of tiny items use no memory.
struct Items<'a>(Vec<&'a str>);

impl<'de: 'a, 'a> Deserialize<'de> for Items<'a> {
    fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_seq(Items(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Items<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            if self.0.len() == limits::REQUEST_DOCUMENTS {
                return Err(de::Error::custom(TOO_MANY));
            }
            self.0.push(item.get());
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn json_lines_are_split_as_a_stream_of_values_is(
            body in r#"(\{\}|\{"a": ?\[1,"\\n"\]\}|\{"\\ud800":1\}|\{\n\}|\{|7|\n|\r\n| |\x0c){0,6}"#,
        ) {
            let values = serde_json::Deserializer::from_str(&body).into_iter::<&RawValue>();
            let expected = values.map(|value| Some(value.ok()?.get())).collect::<Option<Vec<_>>>();
            let writes = lines(body.as_bytes(), Operation::Upsert).ok();
            let texts = writes.as_ref().map(|writes| Vec::from_iter(writes.iter().map(|it| &*it.json)));
            prop_assert_eq!(texts, expected);
        }
    }
}
