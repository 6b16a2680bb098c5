//! What the user says about a file. Whatever is left unset is told from the file itself.

use encoding_rs::Encoding;
use penstock_domain::schema::Schema;
use penstock_wire::IndexOptions;
use serde::Serialize;
use strum::{EnumMessage, EnumString, VariantArray};

/// How a file is to be read.
#[derive(Default)]
pub struct Options {
    /// The field that identifies a record.
    pub id_field: String,
    pub format: Option<Format>,
    /// The encoding of a file that has no byte-order mark. If unset, it is UTF-8.
    pub encoding: Option<&'static Encoding>,
    /// The character between a table's cells.
    pub delimiter: Option<u8>,
    /// The line, from 1, that has a table's column names.
    pub header_line: Option<u64>,
    /// For a file that is one JSON object, the key of its list of records.
    pub records_key: Option<String>,
    pub decimal: Option<Decimal>,
    /// The character between the items of a list in one cell.
    pub list_separator: Option<char>,
    pub repeats: Option<Repeats>,
    pub mode: WriteMode,
}

/// The format of a file. Here and below, each variant's comment is also its line in `--help`.
#[derive(Clone, Copy, EnumMessage, EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    /// An array, or objects one after another
    Json,
    /// An object on each line
    #[strum(serialize = "jsonl", serialize = "ndjson")]
    Jsonl,
    /// A table with a header
    #[strum(serialize = "csv", serialize = "tsv")]
    Csv,
}

/// The mark before a number's fraction. The other mark may then stand between thousands.
#[derive(Clone, Copy, PartialEq, EnumMessage, EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// How several records with one id become one document.
#[derive(Clone, Copy, PartialEq, Serialize, EnumMessage, EnumString, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Repeats {
    /// The last one is the document
    Last,
    /// Each field has its last value
    Merge,
    /// A field whose values differ is a list of them, as for a product's variants
    Group,
}

/// What a document of the file does to the stored document with its id.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum WriteMode {
    /// It replaces the stored document whole.
    #[default]
    Upsert,
    /// It is applied as a merge patch, and creates the document if none is stored.
    Merge,
}

/// The fields that are decided before the file is read.
pub struct DeclaredFields {
    pub schema: Schema,
    pub options: IndexOptions,
    /// Whether these are all the fields, as when the index exists. If not, the rest are inferred.
    pub is_complete: bool,
}
