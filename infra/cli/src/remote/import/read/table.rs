//! CSV and its relatives: finding the delimiter and the header, then reading rows as records.

use std::{borrow::Cow, collections::HashSet, iter};

use anyhow::{Result, bail, ensure};
use penstock_client::Field;
use penstock_wire::clip;

use super::{
    ReadOptions, Record, Visit,
    escapes::Escapes,
    header,
    rows::{Row, Rows},
    text::Text,
    unusable,
};

pub(super) struct Table {
    pub delimiter: u8,
    pub notes: Vec<String>,
    pub names: Vec<String>,
    header: Row,
    id_column: Option<usize>,
    escapes: Escapes,
    /// Rows may have this many cells, since some programs end each with a delimiter.
    width: usize,
}

/// The first rows as one delimiter cuts them, from the header on.
struct Reading {
    delimiter: u8,
    rows: Vec<Row>,
    rows_above: usize,
}

impl Reading {
    fn new(sample: &str, delimiter: u8, options: &ReadOptions, id_field: &str) -> Option<Self> {
        let text = &mut Text::new(sample.as_bytes());
        let mut reader = Rows::new(text, delimiter);
        // A fault only ends the sample. It is reported when the file itself is read.
        let rows = iter::from_fn(|| reader.next_row().ok()?);
        let mut rows: Vec<_> = rows.take(200).collect();
        let rows_above = match options.header_line {
            Some(line) => rows.iter().position(|row| row.line == line),
            None => header::find(&rows, id_field),
        }?;
        Some(Self { delimiter, rows: rows.split_off(rows_above), rows_above })
    }

    fn fit(&self, id_field: &str) -> impl Ord + use<> {
        let (header, width) = (&self.rows[0], self.rows[0].extent());
        let even = self.rows.iter().filter(|row| (row.extent()..=row.cells.len()).contains(&width));
        (header::column_of(header, id_field).is_some(), width > 1, even.count(), width)
    }
}

impl Table {
    /// Changes `id_field` to the name of the column that it stands for.
    pub(super) fn find(
        sample: &str,
        options: &ReadOptions,
        id_field: &mut String,
        known: &[Field],
    ) -> Result<Self> {
        // Of equals, the last wins.
        let delimiters = options.delimiter.map_or(b"|\t;,".to_vec(), |given| vec![given]);
        let readings =
            delimiters.iter().filter_map(|d| Reading::new(sample, *d, options, id_field));
        let Some(Reading { delimiter, mut rows, rows_above }) =
            readings.max_by_key(|reading| reading.fit(id_field))
        else {
            ensure!(options.header_line.is_none(), "no row starts on the line of --header-line");
            let header = Row { line: u64::MAX, cells: Vec::new() };
            let (notes, names) = (Vec::new(), Vec::new());
            let (id_column, escapes) = (None, Escapes::None);
            return Ok(Self {
                delimiter: b',',
                notes,
                names,
                header,
                id_column,
                escapes,
                width: 0,
            });
        };

        let header = rows.remove(0);
        let names = header::field_names(&header, known)?;
        let id_column = header::column_of(&header, id_field);
        if let Some(column) = id_column {
            id_field.clone_from(&names[column]);
        }
        let padded = rows.iter().filter(|row| row.cells.len() == header.cells.len() + 1).count();
        let width = header.cells.len() + usize::from(padded * 2 > rows.len());

        let mut notes = Vec::new();
        if rows_above > 0 {
            notes.push(format!("the header is line {}; what is above is left out", header.line));
        }
        let renamed = header.cells.iter().zip(&names).filter(|(cell, name)| cell != name);
        let renamed: Vec<_> = renamed.map(|(cell, name)| format!("{cell:?} as {name}")).collect();
        if !renamed.is_empty() {
            notes.push(format!(
                "columns are read under other names: {}",
                clip(&renamed.join(", "), 300)
            ));
        }
        let escapes = Escapes::of(&header, &rows, delimiter);
        Ok(Self { delimiter, notes, names, header, id_column, escapes, width })
    }

    pub(super) fn read(&self, text: &mut Text, visit: Visit) -> Result<()> {
        let mut rows = Rows::new(text, self.delimiter);
        while let Some(mut row) = rows.next_row()? {
            if row.line > self.header.line && !self.is_header(&row)? && !self.is_frame(&row) {
                self.escapes.undo(&mut row);
                visit(row.line, self.record(&row))?;
            }
        }
        Ok(())
    }

    /// Files that were joined with `cat` repeat the header. If its columns differ, the rows below
    /// it would be read under the wrong names.
    fn is_header(&self, row: &Row) -> Result<bool> {
        let id_name = self.id_column.map(|column| &self.header.cells[column]);
        if !id_name.is_some_and(|name| row.filled().any(|cell| cell.eq_ignore_ascii_case(name))) {
            return Ok(row.cells == self.header.cells);
        }
        let names = |row: &Row| {
            Vec::from_iter(row.cells[..row.extent()].iter().map(|cell| header::essence(cell)))
        };
        let (first, other) = (names(&self.header), names(row));
        let known: HashSet<_> = first.iter().collect();
        let shared = row.filled().filter(|cell| known.contains(&header::essence(cell))).count();
        if first != other && shared >= 2 && shared * 2 > other.len() {
            bail!(
                "line {} is a second header with other columns: import each part alone",
                row.line
            );
        }
        Ok(first == other)
    }

    /// What psql prints around a table: `---+---` below the header, and `(2 rows)` at the end.
    fn is_frame(&self, row: &Row) -> bool {
        let [cell] = &row.cells[..] else { return false };
        let count = cell
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(" rows)").or_else(|| rest.strip_suffix(" row)")));
        let is_rule = cell.len() > 2 && cell.bytes().all(|byte| matches!(byte, b'-' | b'+'));
        self.names.len() > 1 && (is_rule || count.is_some_and(|count| count.parse::<u64>().is_ok()))
    }

    /// In a row of another width, there is no telling which value belongs to which column.
    fn record<'a>(&'a self, row: &'a Row) -> Record<'a> {
        let (cells, columns) = (row.cells.len(), self.names.len());
        let mismatch = || format!("the header has {columns} cells and this row has {cells}");
        if cells < columns {
            return Err(unusable(mismatch()));
        }
        if cells > self.width || row.extent() > columns {
            let delimiter = char::from(self.delimiter);
            return Err(unusable(format!(
                "{}; put a cell with {delimiter:?} in quotes",
                mismatch()
            )));
        }
        let filled = row.filled().count();
        if is_total(row) && (filled < columns || self.id_column == Some(0)) {
            return Err(unusable("this looks like a row of totals, not a record; remove it"));
        }
        if columns > 2 && filled == 1 && row.cells[0].contains(' ') {
            return Err(unusable("this looks like a heading or a note, not a record; remove it"));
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
