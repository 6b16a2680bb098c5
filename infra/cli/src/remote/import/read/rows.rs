//! Rows of cells, each with its line.
//!
//! csv-core accepts any quoting, so that one stray quote would swallow the rows after it in
//! silence. It is fed a cell at a time here, and each cell is compared with its source.

use anyhow::{Result, bail, ensure};
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::text::{RECORD_BYTES, Text};

const MAX_CELLS: usize = 20_000;

pub(super) struct Row {
    pub line: u64,
    /// Without spaces around them, and with `\n` for any line end within.
    pub cells: Vec<String>,
}

impl Row {
    pub(super) fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    /// The number of cells up to the last that is not empty.
    pub(super) fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

pub(super) struct Rows<'t, 'a> {
    text: &'t mut Text<'a>,
    parser: Reader,
    source: Vec<u8>,
    cell: Vec<u8>,
    scratch: Vec<u8>,
}

impl<'t, 'a> Rows<'t, 'a> {
    pub(super) fn new(text: &'t mut Text<'a>, delimiter: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        Self { text, parser, source: Vec::new(), cell: Vec::new(), scratch: vec![0; 16 << 10] }
    }

    /// The next row with anything in it.
    pub(super) fn next_row(&mut self) -> Result<Option<Row>> {
        while self.text.take_until(None, |byte| !matches!(byte, b' ' | b'\r' | b'\n'))?.is_some() {
            let mut row = Row { line: self.text.line, cells: Vec::new() };
            let (mut bytes, mut ended) = (0, false);
            while !ended {
                // A quote opens a cell even after a space, as in `a, "b, c"`.
                self.text.take_until(None, |byte| byte != b' ')?;
                let line = self.text.line;
                ended = self.read_cell(line)?;
                row.cells.push(self.cell_text(line)?);
                bytes += self.source.len();
                ensure!(
                    bytes <= RECORD_BYTES && row.cells.len() <= MAX_CELLS,
                    "the row on line {} is over 8 MiB or 20,000 cells",
                    row.line
                );
            }
            if row.extent() > 0 {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// Whether the cell ends its row.
    fn read_cell(&mut self, line: u64) -> Result<bool> {
        self.source.clear();
        self.cell.clear();
        loop {
            let (result, read, written) =
                self.parser.read_field(self.text.peek()?, &mut self.scratch);
            self.text.advance(read, Some(&mut self.source));
            self.cell.extend_from_slice(&self.scratch[..written]);
            ensure!(
                self.source.len() <= RECORD_BYTES,
                "a cell on line {line} is over 8 MiB: is its closing quote missing?"
            );
            match result {
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
                ReadFieldResult::Field { record_end } => return Ok(record_end),
                ReadFieldResult::End => return Ok(true),
            }
        }
    }

    fn cell_text(&self, line: u64) -> Result<String> {
        let mut cell = str::from_utf8(&self.cell)?;
        if let [source @ .., _separator] = &self.source[..]
            && source.starts_with(b"\"")
        {
            let source = str::from_utf8(source)?.trim_end();
            let quotes = |text: &str| text.matches('"').count();
            if !source.ends_with('"') || quotes(source) != 2 + 2 * quotes(cell) {
                if cell.contains(['\n', '\r']) {
                    bail!(
                        "a quote on line {line} is not closed; one within a cell is written \"\""
                    );
                }
                // The quotes are part of the text, as in `"Big" box`.
                cell = source;
            }
        }
        // Files that were joined with `cat` keep their byte-order marks.
        let cell = cell.trim_start_matches('\u{feff}').trim();
        // Those that guard every cell from a spreadsheet write an empty one like this.
        let cell = if cell == "=\"\"" { "" } else { cell };
        Ok(match cell.contains('\r') {
            true => cell.replace("\r\n", "\n").replace('\r', "\n"),
            false => cell.to_owned(),
        })
    }
}
