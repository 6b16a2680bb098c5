//! What a command prints and exits with. Results go to standard output, and notes to standard error.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use penstock_client::WriteError;
use serde::Serialize;

#[derive(Args)]
pub(crate) struct OutputOptions {
    /// Print JSON
    #[arg(long, global = true, display_order = 99)]
    pub json: bool,
}

/// The program that was reading standard output has stopped, as `head` does.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub(crate) struct StdoutClosed;

/// Writes text exactly as it is.
pub(crate) fn raw(text: &str) -> Result<()> {
    io::stdout().write_all(text.as_bytes()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => StdoutClosed.into(),
        _ => anyhow::Error::new(error).context("cannot write to standard output"),
    })
}

pub(crate) fn json(value: &impl Serialize) -> Result<()> {
    raw(&(serde_json::to_string_pretty(value)? + "\n"))
}

pub(crate) fn line(text: impl Display) -> Result<()> {
    raw(&(printable(text) + "\n"))
}

pub(crate) fn note(text: impl Display) {
    // A note that cannot be shown is no reason to stop.
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(printable)).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count().min(60)).max().unwrap_or(0)
    });
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        line(cells.collect::<String>().trim_end())
    })
}

pub(crate) fn headed_table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    table([header.map(String::from)].into_iter().chain(rows))
}

/// Escapes control characters. Documents are other people's text, and a terminal would obey them.
pub(crate) fn printable(text: impl Display) -> String {
    let mut out = String::new();
    for c in text.to_string().chars() {
        if c.is_control() { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out
}

/// Lists a failed write's errors on one line.
pub(crate) fn reasons(errors: &[WriteError]) -> String {
    errors.iter().map(WriteError::to_string).collect::<Vec<_>>().join("; ")
}

pub(crate) fn note_retry(error: &penstock_client::Error, pause: Duration) {
    note(format_args!("{error}; trying again in {:.1} s", pause.as_secs_f64()));
}

/// Makes a progress bar, which is drawn only on a terminal and is cleared when it is dropped.
pub(crate) fn progress_bar(template: &str) -> Result<ProgressBar> {
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(template)?);
    Ok(bar.with_finish(ProgressFinish::AndClear))
}

pub(crate) fn success_if(condition: bool) -> ExitCode {
    if condition { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
