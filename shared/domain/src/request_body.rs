//! Splits a request body into its writes, leaving each as text.

use std::fmt;

use penstock_wire::{clip, limits};
use serde::{
    Deserialize,
    de::{self, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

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

/// Splits JSON Lines, skipping blank lines.
pub fn lines(body: &[u8]) -> Result<Vec<&str>, InvalidBody> {
    let values = serde_json::Deserializer::from_slice(body).into_iter::<&RawValue>();
    let values = values.take(limits::REQUEST_DOCUMENTS + 1).map(|value| value.map(RawValue::get));
    let values = values.collect::<Result<Vec<_>, _>>()?;
    if values.len() > limits::REQUEST_DOCUMENTS { Err(InvalidBody::TooMany) } else { Ok(values) }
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
