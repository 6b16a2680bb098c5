//! JSON files, read a record at a time.

use std::{
    cell::Cell,
    fmt,
    io::{self, Read},
};

use anyhow::{Result, bail};
use penstock_client::{FailureCode, WriteError};
use penstock_domain::json;
use penstock_wire::clip;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{
    Record, Visit,
    text::{RECORD_BYTES, Text, unreadable},
    unusable,
};

/// A bad line fails alone, since the next one is sure to start a record.
pub(super) fn lines(text: &mut Text, visit: Visit) -> Result<()> {
    let mut bytes = Vec::new();
    while text.take_until(None, |byte| !byte.is_ascii_whitespace())?.is_some() {
        let line = text.line;
        bytes.clear();
        text.take_until(Some(&mut bytes), |byte| matches!(byte, b'\n' | b'\r'))?;
        let record = match bytes.len() > RECORD_BYTES {
            true => Err(WriteError::new(FailureCode::DocumentTooLarge, TOO_LARGE)),
            // Files that were joined with `cat` keep their byte-order marks.
            false => parse(str::from_utf8(&bytes)?.trim_start_matches('\u{feff}')),
        };
        visit(line, record)?;
    }
    Ok(())
}

/// Arrays of records, objects with such an array `under` a key, or bare records as `jq` prints
/// them. Bad syntax ends the reading, because the bounds of what follows cannot be trusted.
pub(super) fn values(text: &mut Text, under: Option<&str>, visit: Visit) -> Result<()> {
    let first = text.take_until(None, |byte| !byte.is_ascii_whitespace())?;
    let meter = Meter { line: Cell::new(text.line), room: Cell::new(usize::MAX) };
    let mut source = serde_json::Deserializer::from_reader(Metered { text, meter: &meter });
    let mut records = Records { meter: &meter, visit, stopped: None };
    while source.end().is_err() {
        let read = match under {
            Some(key) => source.deserialize_map(Under(key, &mut records)),
            None if first == Some(b'[') => source.deserialize_seq(List(&mut records)),
            None => (&mut records).deserialize(&mut source),
        };
        let Err(error) = read else { continue };
        let line = meter.line.get();
        match records.stopped {
            Some(stopped) => return Err(stopped),
            None if error.is_io() => return Err(unreadable(&error.into(), line)),
            None if error.is_data() => bail!("line {line}: {}", reason(&error)),
            None if error.is_eof() => bail!("the file ends early: {}", reason(&error)),
            None => bail!("line {line} is not JSON: {}", reason(&error)),
        }
    }
    Ok(())
}

const TOO_LARGE: &str = "the record is over 8 MiB, and a document's limit is 1 MiB; for an object \
                         that holds the list of records, name its key with --records";

fn parse(text: &str) -> Record<'_> {
    json::entries(text).map_err(|error| match error.is_data() {
        true => unusable(format!("expected a JSON object, got {}", clip(text, 40))),
        false => unusable(format!("not JSON at column {}: {}", error.column(), reason(&error))),
    })
}

/// Without serde_json's position, which does not count from the start of the file.
fn reason(error: &serde_json::Error) -> String {
    error.to_string().split(" at line ").next().unwrap_or_default().to_owned()
}

/// Where the parser is, and how much more it may read of the present record.
struct Meter {
    line: Cell<u64>,
    room: Cell<usize>,
}

struct Metered<'m, 't> {
    text: &'m mut Text<'t>,
    meter: &'m Meter,
}

impl Read for Metered<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Meter { line, room } = self.meter;
        line.set(self.text.line);
        let count = self.text.read(buffer)?;
        room.set(room.get().checked_sub(count).ok_or_else(|| io::Error::other(TOO_LARGE))?);
        Ok(count)
    }
}

struct Records<'m, 'v> {
    meter: &'m Meter,
    visit: Visit<'v>,
    /// Why `visit` wanted no more, which serde's errors cannot carry.
    stopped: Option<anyhow::Error>,
}

impl<'de> DeserializeSeed<'de> for &mut Records<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        let line = self.meter.line.get();
        self.meter.room.set(RECORD_BYTES);
        let record: Box<RawValue> = de::Deserialize::deserialize(source)?;
        self.meter.room.set(usize::MAX);
        self.stopped = (self.visit)(line, parse(record.get())).err();
        self.stopped.as_ref().map_or(Ok(()), |_| Err(de::Error::custom("stopped")))
    }
}

struct List<'r, 'm, 'v>(&'r mut Records<'m, 'v>);

impl<'de> DeserializeSeed<'de> for List<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        source.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for List<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(&mut *self.0)?.is_some() {}
        Ok(())
    }
}

struct Under<'r, 'm, 'v>(&'r str, &'r mut Records<'m, 'v>);

impl<'de> Visitor<'de> for Under<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object, since --records is given")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut found = Err(de::Error::custom(format!("the object has no key {:?}", self.0)));
        while let Some(key) = entries.next_key::<String>()? {
            match key == self.0 {
                true => found = Ok(entries.next_value_seed(List(self.1))?),
                false => drop(entries.next_value::<IgnoredAny>()?),
            }
        }
        found
    }
}
