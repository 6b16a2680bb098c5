//! The command line of `penstock import`.

use std::{path::PathBuf, str::FromStr, time::Duration};

use clap::{
    Args,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};
use encoding_rs::Encoding;
use penstock_import::{Decimal, Format, Options, Repeats, WriteMode};
use strum::{EnumMessage, ParseError, VariantArray};

use super::replace::ReplaceOptions;
use crate::remote::fields::FieldOptions;

#[derive(Args)]
pub(crate) struct Arguments {
    /// JSON, JSON Lines, CSV or TSV, gzipped or not; - for standard input
    pub(super) file: PathBuf,

    /// The index, which is created if it does not exist
    #[arg(long, short, value_name = "SLUG", required_unless_present = "dry_run")]
    pub(super) index: Option<String>,

    /// The field that identifies a record
    #[arg(long, default_value = "id", value_name = "NAME")]
    id_field: String,

    #[command(flatten)]
    pub(super) fields: FieldOptions,

    /// Change only the fields that the file has, and create the documents that are missing
    #[arg(long)]
    merge: bool,

    /// What to make of records with one id [default: last, unless that would lose a field]
    #[arg(long, value_name = "HOW", value_parser = one_of::<Repeats>())]
    pub(super) repeats: Option<Repeats>,

    /// Check every record and say what would change. Without --index, it needs no server
    #[arg(long)]
    pub(super) dry_run: bool,

    /// End once everything is accepted, before it is searchable
    #[arg(long)]
    pub(super) no_wait: bool,

    /// Stop waiting when a batch takes this long to become searchable
    #[arg(long, default_value_t = 300, value_name = "SECONDS")]
    timeout: u32,

    /// Write every failure to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub(super) failures: Option<PathBuf>,

    #[command(flatten)]
    pub(super) replace: ReplaceOptions,

    #[command(flatten)]
    read: ReadOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Reading the file")]
struct ReadOptions {
    /// The format [default: told from the name, or else the content]
    #[arg(long, value_parser = one_of::<Format>())]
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

    /// The mark before the fraction of a number in text [default: told from the numbers]
    #[arg(long, value_name = "MARK", value_parser = one_of::<Decimal>())]
    decimal: Option<Decimal>,

    /// CSV: the character between the items of a field that is declared as a list [default: ,]
    #[arg(long, value_name = "CHARACTER", value_parser = list_separator)]
    list_separator: Option<char>,
}

impl Arguments {
    pub(super) fn file_options(&self) -> Options {
        Options {
            id_field: self.id_field.clone(),
            format: self.read.format,
            encoding: self.read.encoding,
            delimiter: self.read.delimiter,
            header_line: self.read.header_line,
            records_key: self.read.records.clone(),
            decimal: self.read.decimal,
            list_separator: self.read.list_separator,
            repeats: self.repeats,
            mode: if self.merge { WriteMode::Merge } else { WriteMode::Upsert },
        }
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }
}

/// Parses an enum by its strum names, and gives `--help` the doc comment of each variant.
fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + EnumMessage + FromStr<Err = ParseError> + Clone + Send + Sync,
{
    let values = T::VARIANTS.iter().filter_map(|variant| {
        let (name, aliases) = variant.get_serializations().split_first()?;
        Some(PossibleValue::new(name).aliases(aliases).help(variant.get_documentation()))
    });
    PossibleValuesParser::new(values).try_map(|name| name.parse::<T>())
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

fn list_separator(text: &str) -> Result<char, &'static str> {
    text.replace("\\n", "\n").parse().map_err(|_| "expected one character, or \\n")
}
