//! Results go to standard output, and remarks to standard error.

use std::{
    fmt::Display,
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use indicatif::HumanCount;
use penstock_client::WriteError;
use serde::Serialize;

/// Whoever was reading standard output has stopped.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub(crate) struct Closed;

/// Writes text exactly as it is.
pub(crate) fn raw(text: &str) -> Result<()> {
    io::stdout().write_all(text.as_bytes()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Closed.into(),
        _ => anyhow::Error::new(error).context("cannot write to standard output"),
    })
}

pub(super) fn json(value: &impl Serialize) -> Result<()> {
    raw(&(serde_json::to_string_pretty(value)? + "\n"))
}

pub(super) fn line(text: impl Display) -> Result<()> {
    raw(&(printable(text) + "\n"))
}

pub(super) fn note(text: impl Display) {
    // A remark that cannot be shown is no reason to stop.
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub(super) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(printable)).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count().min(60)).max().unwrap_or(0)
    });
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        line(cells.collect::<String>().trim_end())
    })
}

pub(super) fn headed_table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    table([header.map(String::from)].into_iter().chain(rows))
}

/// Documents are other people's text, and a terminal would obey the control characters in them.
pub(super) fn printable(text: impl Display) -> String {
    let mut out = String::new();
    for c in text.to_string().chars() {
        if c.is_control() { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out
}

pub(super) fn number(count: impl TryInto<u64>) -> String {
    HumanCount(count.try_into().unwrap_or(0)).to_string()
}

/// `1 record`, `1,994 records`
pub(crate) fn count(count: impl TryInto<u64>, noun: &str) -> String {
    let count = number(count);
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// A status or code as the API spells it.
pub(super) fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

pub(super) fn reasons(errors: &[WriteError]) -> String {
    let reason = |WriteError { code, field, message }: &WriteError| match field {
        Some(field) => format!("{field}: {message} ({})", word(code)),
        None => format!("{message} ({})", word(code)),
    };
    errors.iter().map(reason).collect::<Vec<_>>().join("; ")
}

pub(super) fn retrying(error: &penstock_client::Error, pause: Duration) -> String {
    format!("{error}; trying again in {:.1} s", pause.as_secs_f64())
}
