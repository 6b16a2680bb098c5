//! JSON files, read a record at a time.

use std::{
    cell::Cell,
    fmt,
    io::{self, Read},
};

use anyhow::{Result, bail};
use penstock_domain::json;
use penstock_wire::{FailureCode, WriteError, clip};
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{
    record::{Record, RecordVisitor, invalid_record},
    text::{MAX_RECORD_BYTES, TextReader, read_error},
};

/// Reads JSON Lines. A bad line fails alone, since the next one is sure to start a record.
pub(crate) fn read_lines(text: &mut TextReader, visit: RecordVisitor) -> Result<()> {
    let mut bytes = Vec::new();
    while text.take_until(None, |byte| !byte.is_ascii_whitespace())?.is_some() {
        let line = text.line;
        bytes.clear();
        text.take_until(Some(&mut bytes), |byte| matches!(byte, b'\n' | b'\r'))?;
        let record = match bytes.len() > MAX_RECORD_BYTES {
            true => Err(WriteError::new(FailureCode::DocumentTooLarge, RECORD_TOO_LARGE)),
            false => parse(str::from_utf8(&bytes)?),
        };
        visit(line, record)?;
    }
    Ok(())
}

/// Reads arrays of records, objects with such an array under `records_key`, or bare records as `jq`
/// prints them. Bad syntax ends the reading, since the next record cannot be found.
pub(crate) fn read_values(
    text: &mut TextReader,
    records_key: Option<&str>,
    visit: RecordVisitor,
) -> Result<()> {
    let first = text.take_until(None, |byte| !byte.is_ascii_whitespace())?;
    let position = Position { line: Cell::new(text.line), bytes_left: Cell::new(usize::MAX) };
    let mut source =
        serde_json::Deserializer::from_reader(TrackedReader { text, position: &position });
    let mut records = RecordSeed { position: &position, visit, visitor_error: None };
    while source.end().is_err() {
        let read = match records_key {
            Some(key) => source.deserialize_map(WrapperVisitor { key, records: &mut records }),
            None if first == Some(b'[') => source.deserialize_seq(ListVisitor(&mut records)),
            None => (&mut records).deserialize(&mut source),
        };
        let Err(error) = read else { continue };
        let line = position.line.get();
        match records.visitor_error {
            Some(error) => return Err(error),
            None if error.is_io() => return Err(read_error(&error.into(), line)),
            None if error.is_data() => bail!("line {line}: {}", without_position(&error)),
            None if error.is_eof() => bail!("the file ends early: {}", without_position(&error)),
            None => bail!("line {line} is not JSON: {}", without_position(&error)),
        }
    }
    Ok(())
}

const RECORD_TOO_LARGE: &str = "the record is over 8 MiB, and a document's limit is 1 MiB; for an object \
                         that holds the list of records, name its key with --records";

fn parse(text: &str) -> Record<'_> {
    json::entries(text).map_err(|error| match error.is_data() {
        true => invalid_record(format!("expected a JSON object, got {}", clip(text, 40))),
        false => invalid_record(format!(
            "not JSON at column {}: {}",
            error.column(),
            without_position(&error)
        )),
    })
}

/// An error's message without serde_json's position, which does not count from the file's start.
fn without_position(error: &serde_json::Error) -> String {
    error.to_string().split(" at line ").next().unwrap_or_default().to_owned()
}

/// The parser's line, and how much more it may read of the present record. The fields are cells
/// because serde_json owns the reader that updates them.
struct Position {
    line: Cell<u64>,
    bytes_left: Cell<usize>,
}

struct TrackedReader<'m, 't> {
    text: &'m mut TextReader<'t>,
    position: &'m Position,
}

impl Read for TrackedReader<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Position { line, bytes_left } = self.position;
        line.set(self.text.line);
        let count = self.text.read(buffer)?;
        bytes_left.set(
            bytes_left
                .get()
                .checked_sub(count)
                .ok_or_else(|| io::Error::other(RECORD_TOO_LARGE))?,
        );
        Ok(count)
    }
}

/// Reads one record as text, and hands it to `visit`.
struct RecordSeed<'m, 'v> {
    position: &'m Position,
    visit: RecordVisitor<'v>,
    /// The error that `visit` returned, which serde's errors cannot carry.
    visitor_error: Option<anyhow::Error>,
}

impl<'de> DeserializeSeed<'de> for &mut RecordSeed<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        let line = self.position.line.get();
        self.position.bytes_left.set(MAX_RECORD_BYTES);
        let record: Box<RawValue> = de::Deserialize::deserialize(source)?;
        self.position.bytes_left.set(usize::MAX);
        self.visitor_error = (self.visit)(line, parse(record.get())).err();
        self.visitor_error.as_ref().map_or(Ok(()), |_| Err(de::Error::custom("stopped")))
    }
}

/// Reads an array of records, one at a time.
struct ListVisitor<'r, 'm, 'v>(&'r mut RecordSeed<'m, 'v>);

impl<'de> DeserializeSeed<'de> for ListVisitor<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        source.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for ListVisitor<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(&mut *self.0)?.is_some() {}
        Ok(())
    }
}

/// Reads an object that has an array of records under `key`, and skips its other keys.
struct WrapperVisitor<'r, 'm, 'v> {
    key: &'r str,
    records: &'r mut RecordSeed<'m, 'v>,
}

impl<'de> Visitor<'de> for WrapperVisitor<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object, since --records is given")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut found = Err(de::Error::custom(format!("the object has no key {:?}", self.key)));
        while let Some(key) = entries.next_key::<String>()? {
            match key == self.key {
                true => found = Ok(entries.next_value_seed(ListVisitor(self.records))?),
                false => drop(entries.next_value::<IgnoredAny>()?),
            }
        }
        found
    }
}
