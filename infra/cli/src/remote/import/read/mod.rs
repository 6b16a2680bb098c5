//! Records from a file in any of the formats, one at a time.

mod decode;
mod escapes;
mod header;
mod json;
mod rows;
mod table;
mod text;

use std::path::Path;

use anyhow::Result;
use clap::{Args, ValueEnum};
use encoding_rs::Encoding;
use indicatif::ProgressBar;
use penstock_client::{FailureCode, Field, WriteError};
use penstock_domain::json::Entry;

use self::{table::Table, text::Input};

/// A record's values, which are cells in a table and JSON text otherwise, or why it is unusable.
pub(super) type Record<'a> = Result<Vec<Entry<'a>>, WriteError>;

/// Takes a record and the line that it starts on.
pub(super) type Visit<'v> = &'v mut dyn FnMut(u64, Record) -> Result<()>;

#[derive(Args)]
#[command(next_help_heading = "Reading the file")]
pub(super) struct ReadOptions {
    /// The format [default: told from the name, or else the content]
    #[arg(long)]
    format: Option<Format>,

    /// The text encoding, such as windows-1252 or shift_jis [default: UTF-8, or as a BOM says]
    #[arg(long, value_parser = encoding)]
    encoding: Option<&'static Encoding>,

    /// CSV: the character between cells [default: whichever of , ; tab | fits]
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter)]
    delimiter: Option<u8>,

    /// CSV: the line with the column names [default: the first that looks like it]
    #[arg(long, value_name = "LINE")]
    header_line: Option<u64>,

    /// JSON: the file is one object, and the records are the list under this key
    #[arg(long, value_name = "KEY")]
    records: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// An array, or objects one after another
    Json,
    /// An object on each line
    #[value(alias = "ndjson")]
    Jsonl,
    /// A table with a header
    #[value(alias = "tsv")]
    Csv,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected a name such as windows-1252, latin1, utf-16le, shift_jis or gbk")
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" | b"\t" => Ok(b'\t'),
        [byte] if byte.is_ascii_punctuation() && *byte != b'"' => Ok(*byte),
        _ => Err("expected one punctuation character, or tab"),
    }
}

enum Layout {
    Json { under: Option<String> },
    Lines,
    Table(Table),
}

pub(super) struct Source {
    input: Input,
    layout: Layout,
    /// The key of the id in a record.
    pub id_field: String,
}

impl Source {
    /// A table's columns take the names of the `known` fields that they resemble.
    pub(super) fn open(
        path: &Path,
        options: &ReadOptions,
        id_field: &str,
        known: &[Field],
    ) -> Result<Self> {
        let input = Input::open(path, options.encoding)?;
        let sample = input.sample()?;
        let under = options.records.clone();
        let format = options.format.or(under.as_ref().map(|_| Format::Json));
        let mut id_field = id_field.to_owned();
        let layout = match format.unwrap_or_else(|| guess_format(path, &sample)) {
            Format::Json => Layout::Json { under },
            Format::Jsonl => Layout::Lines,
            Format::Csv => Layout::Table(Table::find(&sample, options, &mut id_field, known)?),
        };
        Ok(Self { input, layout, id_field })
    }

    /// Reads from the start. An error is a fault that leaves the rest of the file in doubt.
    pub(super) fn read(&self, progress: &ProgressBar, visit: Visit) -> Result<()> {
        let text = &mut self.input.text(progress)?;
        match &self.layout {
            Layout::Json { under } => json::values(text, under.as_deref(), visit),
            Layout::Lines => json::lines(text, visit),
            Layout::Table(table) => table.read(text, visit),
        }
    }

    /// The character between cells, if this is a table.
    pub(super) fn delimiter(&self) -> Option<u8> {
        match &self.layout {
            Layout::Table(table) => Some(table.delimiter),
            _ => None,
        }
    }

    /// The fields that a table's header names, whether or not they have any values.
    pub(super) fn column_names(&self) -> &[String] {
        match &self.layout {
            Layout::Table(table) => &table.names,
            _ => &[],
        }
    }

    /// Whether one of a record's values is JSON's null.
    pub(super) fn is_null(&self, value: &str) -> bool {
        value == "null" && self.delimiter().is_none()
    }

    /// What was passed over or renamed.
    pub(super) fn notes(&self) -> Vec<String> {
        match &self.layout {
            Layout::Table(table) => table.notes.clone(),
            _ => Vec::new(),
        }
    }
}

fn guess_format(path: &Path, sample: &str) -> Format {
    let name = path.to_string_lossy().to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').map(|(_, extension)| extension);
    let first = sample.trim_start().split(['\r', '\n']).next().unwrap_or_default().trim_end();
    let whole_object = first.starts_with('{') && first.ends_with('}');
    match extension {
        Some("csv" | "tsv") => Format::Csv,
        _ if whole_object => Format::Jsonl,
        Some("jsonl" | "ndjson") if first != "{" && !first.starts_with('[') => Format::Jsonl,
        Some("json") => Format::Json,
        _ if first.starts_with(['{', '[']) => Format::Json,
        _ => Format::Csv,
    }
}

fn unusable(message: impl AsRef<str>) -> WriteError {
    WriteError::new(FailureCode::InvalidDocument, message)
}
