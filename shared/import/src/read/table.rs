//! Reads CSV and its relatives: finds the delimiter and the header, and gives each row as a record.

use std::{borrow::Cow, collections::HashSet, iter};

use anyhow::{Result, bail, ensure};
use penstock_wire::{Field, clip};

use super::{
    escapes::Escapes,
    header,
    record::{Record, RecordVisitor, invalid_record},
    rows::{Row, RowReader},
    text::TextReader,
};
use crate::options::Options;

/// How many rows of the sample are used to find the delimiter and the header.
const SAMPLE_ROWS: usize = 200;

/// How a table is laid out, as told from its first rows.
#[derive(Default)]
pub(crate) struct Table {
    pub delimiter: u8,
    /// Remarks for the user on rows that are left out and columns that are renamed.
    pub notes: Vec<String>,
    /// The field name of each column.
    pub names: Vec<String>,
    header: Row,
    id_column: Option<usize>,
    escapes: Escapes,
    /// The most cells that a row may have, allowing for a delimiter at the end of each.
    max_cells: usize,
}

/// The first rows as one possible delimiter cuts them, from the header on.
struct Candidate {
    delimiter: u8,
    rows: Vec<Row>,
    rows_above: usize,
}

impl Candidate {
    fn new(sample: &str, delimiter: u8, options: &Options) -> Option<Self> {
        let text = &mut TextReader::new(sample.as_bytes());
        let mut reader = RowReader::new(text, delimiter);
        // A fault only ends the sample. It is reported when the file itself is read.
        let rows = iter::from_fn(|| reader.next_row().ok()?);
        let mut rows: Vec<_> = rows.take(SAMPLE_ROWS).collect();
        let rows_above = match options.header_line {
            Some(line) => rows.iter().position(|row| row.line == line),
            None => header::find(&rows, &options.id_field),
        }?;
        Some(Self { delimiter, rows: rows.split_off(rows_above), rows_above })
    }

    /// Ranks a delimiter: by whether it finds the id's column, then any second column, then by how
    /// many rows are as wide as the header, and last by that width.
    fn score(&self, id_field: &str) -> impl Ord + use<> {
        let (header, width) = (&self.rows[0], self.rows[0].filled_width());
        let even =
            self.rows.iter().filter(|row| (row.filled_width()..=row.cells.len()).contains(&width));
        (header::column_of(header, id_field).is_some(), width > 1, even.count(), width)
    }
}

impl Table {
    /// Finds the delimiter and the header in the start of a file.
    pub(crate) fn detect(sample: &str, options: &Options, declared: &[Field]) -> Result<Self> {
        // Of candidates with equal scores, the last wins.
        let delimiters = options.delimiter.map_or(b"|\t;,".to_vec(), |given| vec![given]);
        let candidates = delimiters.iter().filter_map(|d| Candidate::new(sample, *d, options));
        let Some(Candidate { delimiter, mut rows, rows_above }) =
            candidates.max_by_key(|candidate| candidate.score(&options.id_field))
        else {
            ensure!(options.header_line.is_none(), "no row starts on the line of --header-line");
            // With the header past every line, the table has no records.
            let header = Row { line: u64::MAX, cells: Vec::new() };
            return Ok(Self { delimiter: b',', header, ..Self::default() });
        };

        let header = rows.remove(0);
        let names = header::field_names(&header, declared)?;
        let id_column = header::column_of(&header, &options.id_field);
        let padded = rows.iter().filter(|row| row.cells.len() == header.cells.len() + 1).count();
        let max_cells = header.cells.len() + usize::from(padded * 2 > rows.len());

        let mut notes = Vec::new();
        if rows_above > 0 {
            notes.push(format!("the header is line {}; what is above is left out", header.line));
        }
        let renamed = header.cells.iter().zip(&names).filter(|(cell, name)| cell != name);
        let renamed: Vec<_> = renamed.map(|(cell, name)| format!("{cell:?} as {name}")).collect();
        if !renamed.is_empty() {
            let renamed = clip(&renamed.join(", "), 300);
            notes.push(format!("columns are read under other names: {renamed}"));
        }
        let escapes = Escapes::detect(&header, &rows, delimiter);
        Ok(Self { delimiter, notes, names, header, id_column, escapes, max_cells })
    }

    /// The field name of the column that holds the ids, if one was found.
    pub(crate) fn id_field(&self) -> Option<&String> {
        self.names.get(self.id_column?)
    }

    pub(crate) fn read(&self, text: &mut TextReader, visit: RecordVisitor) -> Result<()> {
        let mut rows = RowReader::new(text, self.delimiter);
        while let Some(mut row) = rows.next_row()? {
            if row.line > self.header.line
                && !self.is_repeated_header(&row)?
                && !self.is_psql_decoration(&row)
            {
                self.escapes.undo(&mut row);
                visit(row.line, self.record(&row))?;
            }
        }
        Ok(())
    }

    /// Whether a row is the header again, as in files that were joined with `cat`. A header with
    /// other columns is an error, since the rows below it would be read under the wrong names.
    fn is_repeated_header(&self, row: &Row) -> Result<bool> {
        let id_name = self.id_column.map(|column| &self.header.cells[column]);
        if !id_name.is_some_and(|name| row.filled().any(|cell| cell.eq_ignore_ascii_case(name))) {
            return Ok(row.cells == self.header.cells);
        }
        let names = |row: &Row| -> Vec<_> {
            row.cells[..row.filled_width()].iter().map(|cell| header::normalized(cell)).collect()
        };
        let (first, other) = (names(&self.header), names(row));
        let known: HashSet<_> = first.iter().collect();
        let shared = row.filled().filter(|cell| known.contains(&header::normalized(cell))).count();
        if first != other && shared >= 2 && shared * 2 > other.len() {
            let line = row.line;
            bail!("line {line} is a second header with other columns: import each part alone");
        }
        Ok(first == other)
    }

    /// Whether a row is the `---+---` below a header of psql, or the `(2 rows)` at the end.
    fn is_psql_decoration(&self, row: &Row) -> bool {
        let [cell] = &row.cells[..] else { return false };
        let count = cell
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(" rows)").or_else(|| rest.strip_suffix(" row)")));
        let is_rule = cell.len() > 2 && cell.bytes().all(|byte| matches!(byte, b'-' | b'+'));
        self.names.len() > 1 && (is_rule || count.is_some_and(|count| count.parse::<u64>().is_ok()))
    }

    /// Pairs cells with their field names. A row of the wrong width is unusable, since there is no
    /// telling which value belongs to which column.
    fn record<'a>(&'a self, row: &'a Row) -> Record<'a> {
        let (cells, columns) = (row.cells.len(), self.names.len());
        let mismatch = || format!("the header has {columns} cells and this row has {cells}");
        if cells < columns {
            return Err(invalid_record(mismatch()));
        }
        if cells > self.max_cells || row.filled_width() > columns {
            let advice = format!("put a cell with {:?} in quotes", char::from(self.delimiter));
            return Err(invalid_record(format!("{}; {advice}", mismatch())));
        }
        let filled = row.filled().count();
        if is_total(row) && (filled < columns || self.id_column == Some(0)) {
            return Err(invalid_record("this looks like a row of totals, not a record; remove it"));
        }
        if columns > 2 && filled == 1 && row.cells[0].contains(' ') {
            return Err(invalid_record(
                "this looks like a heading or a note, not a record; remove it",
            ));
        }
        let entries = self.names.iter().zip(&row.cells).filter(|(_, cell)| !cell.is_empty());
        Ok(entries.map(|(name, cell)| (Cow::from(name), cell.as_str())).collect())
    }
}

fn is_total(row: &Row) -> bool {
    let mut cells = row.filled();
    let label = cells.next().map_or("", |cell| cell.trim_end_matches(':'));
    ["total", "totals", "subtotal", "grand total"]
        .iter()
        .any(|total| label.eq_ignore_ascii_case(total))
        && cells.all(|cell| !cell.contains(char::is_alphabetic))
}
