//! Cuts a table into rows of cells.
//!
//! csv-core accepts any quoting, so that one stray quote would swallow the rows after it in
//! silence. It is fed a cell at a time here, and each cell is compared with the text that it
//! came from.

use anyhow::{Result, bail, ensure};
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::text::{MAX_RECORD_BYTES, TextReader};

const MAX_ROW_CELLS: usize = 20_000;

#[derive(Default)]
pub(crate) struct Row {
    pub line: u64,
    /// The cells, without spaces around them, and with `\n` for any line end within one.
    pub cells: Vec<String>,
}

impl Row {
    pub(crate) fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    /// The number of cells up to the last that is not empty.
    pub(crate) fn filled_width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

pub(crate) struct RowReader<'t, 'a> {
    text: &'t mut TextReader<'a>,
    parser: Reader,
    /// The present cell as the file has it, with its quotes and the separator after it.
    source: Vec<u8>,
    /// The present cell as the parser gives it.
    cell: Vec<u8>,
    scratch: Vec<u8>,
}

impl<'t, 'a> RowReader<'t, 'a> {
    pub(crate) fn new(text: &'t mut TextReader<'a>, delimiter: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        Self { text, parser, source: Vec::new(), cell: Vec::new(), scratch: vec![0; 16 << 10] }
    }

    /// Gives the next row that has anything in it.
    pub(crate) fn next_row(&mut self) -> Result<Option<Row>> {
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
                    bytes <= MAX_RECORD_BYTES && row.cells.len() <= MAX_ROW_CELLS,
                    "the row on line {} is over 8 MiB or 20,000 cells",
                    row.line
                );
            }
            if row.filled_width() > 0 {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// Reads one cell into `source` and `cell`, and says whether it ends its row.
    fn read_cell(&mut self, line: u64) -> Result<bool> {
        self.source.clear();
        self.cell.clear();
        loop {
            let (result, read, written) =
                self.parser.read_field(self.text.peek()?, &mut self.scratch);
            self.text.advance(read, Some(&mut self.source));
            self.cell.extend_from_slice(&self.scratch[..written]);
            ensure!(
                self.source.len() <= MAX_RECORD_BYTES,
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
        // `trim` does not count the zero-width no-break space among spaces.
        let cell = cell.trim_start_matches('\u{feff}').trim();
        // Programs that guard every cell from a spreadsheet write an empty one like this.
        let cell = if cell == "=\"\"" { "" } else { cell };
        Ok(match cell.contains('\r') {
            true => cell.replace("\r\n", "\n").replace('\r', "\n"),
            false => cell.to_owned(),
        })
    }
}
