//! JSON files, cut into records without being held whole.
//!
//! Only the bounds of each record are found here. serde_json then checks it.

use anyhow::{Result, anyhow, bail, ensure};
use penstock_client::{FailureCode, WriteError};
use penstock_domain::{code::clip, json};
use serde::de::IgnoredAny;

use super::{
    Record, Visit,
    text::{RECORD_BYTES, Text, utf8},
    unusable,
};

/// A bad line fails alone, since the next one is sure to start a record.
pub(super) fn lines(text: &mut Text, visit: Visit) -> Result<()> {
    let mut bytes = Vec::new();
    while next_token(text)?.is_some() {
        let line = text.line;
        bytes.clear();
        text.take_until(Some(&mut bytes), |byte| matches!(byte, b'\n' | b'\r'))?;
        let record = parse(&bytes, line)?.unwrap_or_else(|error| {
            Err(unusable(format!("not JSON at column {}: {}", error.column(), reason(&error))))
        });
        visit(line, record)?;
    }
    Ok(())
}

/// Arrays of records, or bare records as `jq` prints them, one after another.
pub(super) fn values(text: &mut Text, visit: Visit) -> Result<()> {
    while let Some(byte) = next_token(text)? {
        match byte {
            b'[' => sequence(text, b']', &mut |text| record(text, visit))?,
            b'{' => record(text, visit)?,
            b',' => text.take(1, None),
            _ => return Err(unexpected(text, "a JSON object or array")),
        }
    }
    Ok(())
}

/// The list under one key of the file's object.
pub(super) fn list_under(key: &str, text: &mut Text, visit: Visit) -> Result<()> {
    let mut found = false;
    while next_token(text)?.is_some() {
        expect(text, b'{', "a JSON object, since --records is given")?;
        sequence(text, b'}', &mut |text| {
            expect(text, b'"', "a key")?;
            let wanted = serde_json::from_slice::<String>(&value(text)?).is_ok_and(|k| k == key);
            expect(text, b':', "a colon")?;
            text.take(1, None);
            if !wanted {
                return value(text).map(drop);
            }
            found = true;
            expect(text, b'[', "a list of records")?;
            sequence(text, b']', &mut |text| record(text, visit))
        })?;
    }
    ensure!(found, "the file's object has no key {key:?}");
    Ok(())
}

/// The items from the opening bracket ahead to its `close`.
fn sequence(
    text: &mut Text,
    close: u8,
    item: &mut dyn FnMut(&mut Text) -> Result<()>,
) -> Result<()> {
    text.take(1, None);
    while next_token(text)? != Some(close) {
        item(text)?;
        if next_token(text)? != Some(close) {
            expect(text, b',', &format!("a comma or {}", char::from(close)))?;
            text.take(1, None);
        }
    }
    text.take(1, None);
    Ok(())
}

/// Bad syntax ends the reading, because the bounds of what follows cannot be trusted.
fn record(text: &mut Text, visit: Visit) -> Result<()> {
    let line = text.line;
    let bytes = value(text)?;
    match parse(&bytes, line)? {
        Ok(record) => visit(line, record),
        Err(error) => {
            let line = line + error.line().saturating_sub(1) as u64;
            bail!("line {line} is not JSON: {}", reason(&error))
        }
    }
}

/// The text of the next value.
fn value(text: &mut Text) -> Result<Vec<u8>> {
    if next_token(text)?.is_none() {
        return Err(unexpected(text, "a value"));
    }
    let (line, mut bytes) = (text.line, Vec::new());
    let (mut depth, mut quoted, mut escaped) = (0_u64, false, false);
    let end = text.take_until(Some(&mut bytes), |byte| {
        match byte {
            b'\n' | b'\r' if quoted => return true,
            _ if escaped => escaped = false,
            b'\\' if quoted => escaped = true,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth > 0 => depth -= 1,
            b'}' | b']' | b',' | b':' | b' ' | b'\t' | b'\n' | b'\r' => return depth == 0,
            _ => {}
        }
        false
    })?;
    ensure!(!quoted, "line {} is not JSON: a string is not closed", text.line);
    ensure!(end.is_some(), "the file ends inside the value that starts on line {line}");
    Ok(bytes)
}

fn parse(bytes: &[u8], line: u64) -> Result<serde_json::Result<Record<'_>>> {
    if bytes.len() > RECORD_BYTES {
        let message = "the record is over 8 MiB, and a document's limit is 1 MiB";
        return Ok(Ok(Err(WriteError::new(FailureCode::DocumentTooLarge, message))));
    }
    // Files that were joined with `cat` keep their byte-order marks.
    let text = utf8(bytes, line)?.trim_start_matches('\u{feff}');
    Ok(json::entries(text).map(Ok).or_else(|error| {
        serde_json::from_str::<IgnoredAny>(text)?;
        Ok(Err(unusable(match text.starts_with('{') {
            true => format!("a key cannot be read: {}", reason(&error)),
            false => format!("expected a JSON object, got {}", clip(text, 40)),
        })))
    }))
}

/// Without serde_json's position, which counts from the start of the record.
fn reason(error: &serde_json::Error) -> String {
    error.to_string().split(" at line ").next().unwrap_or_default().to_owned()
}

fn next_token(text: &mut Text) -> Result<Option<u8>> {
    text.take_until(None, |byte| !byte.is_ascii_whitespace())
}

fn expect(text: &mut Text, byte: u8, wanted: &str) -> Result<()> {
    if next_token(text)? == Some(byte) { Ok(()) } else { Err(unexpected(text, wanted)) }
}

fn unexpected(text: &mut Text, wanted: &str) -> anyhow::Error {
    let line = text.line;
    match text.peek().map(String::from_utf8_lossy) {
        Ok(ahead) => match ahead.lines().next() {
            Some(ahead) => anyhow!("line {line}: expected {wanted}, got {:?}", clip(ahead, 20)),
            None => anyhow!("the file ends early, where {wanted} should follow"),
        },
        Err(error) => error,
    }
}
