//! Typesense's `$operations`, which adds to a stored document's whole numbers.
//!
//! The sum is worked out under the document's lock and stored, so no retry of the worker's repeats it.

use std::collections::BTreeMap;

use penstock_wire::{FailureCode, WriteError};
use serde::Deserialize;

use crate::json::{self, Entry};

pub(crate) const OPERATIONS: &str = "$operations";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Operations {
    #[serde(default)]
    increment: BTreeMap<String, i64>,
}

/// The new value of each key that a write increments. One that is not stored counts as zero.
pub(crate) fn sums(write: &[Entry], stored: &str) -> Result<Vec<(String, String)>, WriteError> {
    let Some(operations) = json::value_of(write, OPERATIONS) else { return Ok(Vec::new()) };
    let Operations { increment } = serde_json::from_str(operations).map_err(|_| {
        let message = r#"expected {"increment": {"key": a whole number}}"#;
        WriteError::new(FailureCode::InvalidValue, message).at(OPERATIONS)
    })?;
    let stored = BTreeMap::from_iter(json::entries(stored).map_err(json::invalid_escape)?);
    let add = |(key, amount): (String, i64)| {
        let error = |code, message| WriteError::new(code, message).at(&key);
        let value = stored.get(key.as_str()).copied().filter(|value| *value != "null");
        let value: i64 = value.unwrap_or("0").parse().map_err(|_| {
            error(FailureCode::InvalidValue, "only a whole number can be incremented")
        })?;
        let sum = value.checked_add(amount);
        let sum = sum.ok_or_else(|| error(FailureCode::OutOfRange, "the sum is past 64 bits"))?;
        Ok((key, sum.to_string()))
    };
    increment.into_iter().map(add).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sums_of(operations: &str) -> Result<Vec<(String, String)>, FailureCode> {
        let stored = r#"{"id":"1","likes":5,"price":1.5,"most":9223372036854775807}"#;
        sums(&[(OPERATIONS.into(), operations)], stored).map_err(|error| error.code)
    }

    #[test]
    fn an_increment_adds_to_the_stored_number_or_to_zero() {
        let expected = [("likes", "3"), ("views", "1")].map(|(k, v)| (k.to_owned(), v.to_owned()));
        assert_eq!(sums_of(r#"{"increment":{"likes":-2,"views":1}}"#), Ok(expected.into()));
    }

    #[test]
    fn an_operation_that_cannot_be_applied_is_refused() {
        for operations in [
            r#"{"increment":{"price":1}}"#,
            r#"{"increment":{"id":1}}"#,
            r#"{"increment":{"likes":0.5}}"#,
            r#"{"multiply":{"likes":2}}"#,
        ] {
            assert_eq!(sums_of(operations), Err(FailureCode::InvalidValue), "{operations}");
        }
        assert_eq!(sums_of(r#"{"increment":{"most":1}}"#), Err(FailureCode::OutOfRange));
    }
}
