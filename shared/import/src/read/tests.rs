//! Whatever way a program saves a table, it is read back as the same records.

use std::io::{BufReader, Read, Write};

use anyhow::Result;
use encoding_rs::{Encoding, SHIFT_JIS, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use penstock_domain::schema::Schema;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::{decode::Decoded, table::Table, text::TextReader};
use crate::{DeclaredFields, Documents, Options, Repeats};

const HEADER: [&str; 3] = ["id", "name", "note"];
/// Pieces of cells, which every tested encoding can write.
const CELL_PARTS: &[&str] = &["a", "7", "x y", "°", "§", ",", ";", "|", "x\ty", "\"", "x\ny"];
/// Pieces of files, chosen so that random ones get past the first checks.
const FILE_PARTS: &[&str] = &[
    "id",
    "a",
    "_version",
    "1",
    "0",
    "-",
    ".",
    "e",
    "é",
    "$",
    " ",
    ",",
    ",",
    ";",
    "\t",
    "\n",
    "\n",
    "\r",
    "\"",
    "'",
    "=",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ":",
    "null",
    "\u{feff}",
    "\0",
    "{\"id\":1,\"a\":",
];

fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn options() -> Options {
    Options { id_field: "id".to_owned(), ..Options::default() }
}

/// One way of saving a table.
#[derive(Debug)]
struct Dialect {
    delimiter: char,
    quotes_every_cell: bool,
    line_end: &'static str,
    ends_last_line: bool,
    has_title: bool,
    has_empty_rows: bool,
    encoding: &'static Encoding,
    has_byte_order_mark: bool,
}

prop_compose! {
    fn dialects()(
        delimiter in select(&[',', ';', '\t', '|']),
        line_end in select(&["\n", "\r\n", "\r"]),
        encoding in select(vec![UTF_8, UTF_16LE, UTF_16BE, WINDOWS_1252, SHIFT_JIS]),
        [quotes_every_cell, ends_last_line, has_title, has_empty_rows, mark] in any::<[bool; 5]>(),
    ) -> Dialect {
        let has_byte_order_mark = mark && encoding.output_encoding() == UTF_8;
        Dialect {
            delimiter, quotes_every_cell, line_end, ends_last_line, has_title, has_empty_rows,
            encoding, has_byte_order_mark,
        }
    }
}

#[derive(Debug, PartialEq)]
struct ReadRecord {
    line: u64,
    /// Each cell that is not empty, as `name=value`.
    cells: Vec<String>,
}

impl Dialect {
    fn line(&self, cells: [&str; 3]) -> String {
        let cell = |cell: &str| match self.quotes_every_cell
            || cell.contains([self.delimiter, '"', '\n'])
        {
            true => format!("\"{}\"", cell.replace('"', "\"\"")),
            false => cell.to_owned(),
        };
        cells.map(cell).join(&self.delimiter.to_string()) + "\n"
    }

    /// Writes the rows under ids of their own, and adds what a reader should find to `expected`.
    fn text(&self, rows: &[[String; 2]], expected: &mut Vec<ReadRecord>) -> String {
        let title = if self.has_title { "Spring catalogue\n" } else { "" };
        let mut text = title.to_owned() + &self.line(HEADER);
        for (number, [name, note]) in rows.iter().enumerate() {
            if self.has_empty_rows {
                text += &format!("\n{}", self.line([""; 3]));
            }
            let row = [&*format!("k{number}"), name, note];
            let filled = HEADER.iter().zip(row).filter(|(_, cell)| !cell.is_empty());
            let cells = filled.map(|(key, cell)| format!("{key}={cell}")).collect();
            expected.push(ReadRecord { line: text.matches('\n').count() as u64 + 1, cells });
            text += &self.line(row);
        }
        if !self.ends_last_line {
            text.pop();
        }
        let mark = if self.has_byte_order_mark { "\u{feff}" } else { "" };
        mark.to_owned() + &text.replace('\n', self.line_end)
    }

    fn encode(&self, text: &str) -> Vec<u8> {
        match self.encoding.name() {
            "UTF-16LE" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            "UTF-16BE" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => self.encoding.encode(text).0.into_owned(),
        }
    }
}

/// Reads a table whose bytes arrive `chunk_bytes` at a time.
fn read_table(
    bytes: &[u8],
    encoding: &'static Encoding,
    chunk_bytes: usize,
) -> Result<Vec<ReadRecord>> {
    let decoded = || Decoded::new(BufReader::with_capacity(chunk_bytes, bytes), encoding);
    let (mut sample, mut records) = (String::new(), Vec::new());
    decoded().read_to_string(&mut sample)?;
    let table = Table::detect(&sample, &options(), &[])?;
    table.read(&mut TextReader::new(decoded()), &mut |line, record| {
        let entries = record.map_err(|error| anyhow::anyhow!("line {line}: {error}"))?;
        let cells = entries.iter().map(|(key, cell)| format!("{key}={cell}")).collect();
        records.push(ReadRecord { line, cells });
        Ok(())
    })?;
    Ok(records)
}

/// Reads a whole file as an import does, and gives the JSON of the documents that it makes.
fn import(bytes: &[u8], options: &Options) -> Result<Vec<String>> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(bytes)?;
    let declared = DeclaredFields {
        schema: Schema::default(),
        options: Default::default(),
        is_complete: false,
    };
    let mut documents = Vec::new();
    Documents::read(file.path(), options, &declared, drop)?.each(|document| {
        documents.extend(document.map(|document| document.json));
        Ok(())
    })?;
    Ok(documents)
}

fn text_of(parts: &'static [&str], most: usize) -> impl Strategy<Value = String> {
    vec(select(parts), 0..=most).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_table_reads_back_the_same_in_any_dialect_and_chunking(
        rows in vec([text_of(CELL_PARTS, 4), text_of(CELL_PARTS, 4)], 1..6),
        dialect in dialects(),
        chunk_bytes in 1..40_usize,
    ) {
        let mut expected = Vec::new();
        let bytes = dialect.encode(&dialect.text(&rows, &mut expected));
        // A mark decides the encoding, so the reader is then told a wrong one.
        let named = if dialect.has_byte_order_mark { WINDOWS_1252 } else { dialect.encoding };
        let read = read_table(&bytes, named, chunk_bytes).map_err(|error| error.to_string());
        prop_assert_eq!(read, Ok(expected));
    }

    #[test]
    fn any_bytes_give_an_error_or_valid_json(
        start in select(&["", "id,a\n1,", "id;a;_version\n1;", "{\"id\":1,\"a\":1}\n", "["]),
        text in text_of(FILE_PARTS, 24),
        noise in prop_oneof![3 => Just(Vec::new()), 1 => vec(any::<u8>(), 1..32)],
        repeats in select(&[0, 1, 2]),
    ) {
        let repeats = [None, Some(Repeats::Merge), Some(Repeats::Group)][repeats];
        let bytes = [start.as_bytes(), text.as_bytes(), &noise].concat();
        for json in import(&bytes, &Options { repeats, ..options() }).unwrap_or_default() {
            prop_assert!(serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok(), "{json}");
        }
    }
}

#[test]
fn files_joined_with_their_byte_order_marks_read_as_one() -> Result<()> {
    let formats = [
        "\"id\",\"a\"\r\n\"N\",\"x\"\r\n",
        "{\"id\":N,\"a\":\"x\"}\n",
        "[{\"id\":N,\"a\":\"x\"}]\n",
    ];
    for format in formats {
        let joined = ["1", "2"].map(|id| format!("\u{feff}{}", format.replace('N', id))).concat();
        let expected = [r#"{"id":"1","a":"x"}"#, r#"{"id":"2","a":"x"}"#];
        assert_eq!(import(joined.as_bytes(), &options())?, expected, "{format}");
    }
    Ok(())
}

#[test]
fn a_zero_width_space_inside_a_value_is_kept_wherever_a_chunk_ends() -> Result<()> {
    for chunk_bytes in 1..12 {
        let text = "id,a\n1,x\u{feff}y\n\u{feff}\"2\",z\n";
        let records = read_table(text.as_bytes(), UTF_8, chunk_bytes)?;
        let cells: Vec<_> = records.into_iter().flat_map(|record| record.cells).collect();
        assert_eq!(cells, ["id=1", "a=x\u{feff}y", "id=2", "a=z"]);
    }
    Ok(())
}

#[test]
fn a_quote_that_is_text_is_kept_and_one_left_open_is_an_error() -> Result<()> {
    let records = read_table(b"id,a\n1,\"Big\" box\n2,15\" pan\n", UTF_8, 8)?;
    assert_eq!([&records[0].cells[1], &records[1].cells[1]], ["a=\"Big\" box", "a=15\" pan"]);
    let error = read_table(b"id,a\n1,x\n2,\"open\n3,y\n", UTF_8, 8).expect_err("the quote is open");
    assert!(error.to_string().starts_with("a quote on line 3 is not closed"), "{error}");
    Ok(())
}
