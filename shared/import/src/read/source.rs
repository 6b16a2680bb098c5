//! A file of any supported format, as records that can be read any number of times.

use std::path::Path;

use anyhow::Result;
use penstock_wire::Field;

use super::{input::InputFile, json, record::RecordVisitor, table::Table};
use crate::options::{Format, Options};

enum Parser {
    Json { records_key: Option<String> },
    Lines,
    Table(Table),
}

/// An open file, with its format worked out.
pub(crate) struct Source {
    pub input: InputFile,
    parser: Parser,
    /// The key that holds a record's id. In a table it is the field name of the id's column.
    pub id_field: String,
}

impl Source {
    /// Opens a file, or standard input for `-`. A table's columns take the names of the `declared`
    /// fields that they resemble.
    pub(crate) fn open(path: &Path, options: &Options, declared: &[Field]) -> Result<Self> {
        let input = InputFile::open(path, options.encoding)?;
        let sample = input.sample()?;
        let format = options.format.or(options.records_key.as_ref().map(|_| Format::Json));
        let parser = match format.unwrap_or_else(|| guess_format(path, &sample)) {
            Format::Json => Parser::Json { records_key: options.records_key.clone() },
            Format::Jsonl => Parser::Lines,
            Format::Csv => Parser::Table(Table::detect(&sample, options, declared)?),
        };
        let id_field = match &parser {
            Parser::Table(table) => table.id_field().unwrap_or(&options.id_field),
            _ => &options.id_field,
        };
        Ok(Self { id_field: id_field.clone(), input, parser })
    }

    /// Visits every record from the start. It fails on a fault that leaves the rest of the file in
    /// doubt, such as an unclosed quote.
    pub(crate) fn read(&self, visit: RecordVisitor) -> Result<()> {
        let text = &mut self.input.text()?;
        match &self.parser {
            Parser::Json { records_key } => json::read_values(text, records_key.as_deref(), visit),
            Parser::Lines => json::read_lines(text, visit),
            Parser::Table(table) => table.read(text, visit),
        }
    }

    /// How the file's columns are laid out, if it is a table.
    pub(crate) fn table(&self) -> Option<&Table> {
        if let Parser::Table(table) = &self.parser { Some(table) } else { None }
    }

    pub(crate) fn is_table(&self) -> bool {
        self.table().is_some()
    }

    /// Whether one of a record's values is JSON's null.
    pub(crate) fn is_null(&self, value: &str) -> bool {
        value == "null" && !self.is_table()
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
