//! Finds which row names a table's columns, and what their fields are called.

use std::collections::HashMap;

use anyhow::{Result, bail};
use penstock_wire::Field;

use super::{decode::Malformed, rows::Row};

/// Finds the header among a table's first rows, and gives its position.
pub(crate) fn find(rows: &[Row], id_field: &str) -> Option<usize> {
    let mut widths: Vec<_> = rows.iter().map(Row::filled_width).collect();
    widths.sort_unstable();
    let usual_width = *widths.get(widths.len() * 3 / 4)?;
    // A data frame leaves the column of its row numbers unnamed.
    let named = |row: &Row| row.filled().count() + usize::from(row.cells[0].is_empty());
    let first_full_row =
        rows.iter().position(|row| named(row) >= usual_width).unwrap_or(rows.len() - 1);
    // Titles and export details are narrower than the table. Below the first full row there is only
    // data, where `id` may well be a value.
    let with_id = (0..=first_full_row).rev().filter(|at| column_of(&rows[*at], id_field).is_some());
    with_id
        .max_by_key(|at| named(&rows[*at]))
        .or_else(|| (0..=first_full_row).rev().max_by_key(|at| named(&rows[*at]).min(usual_width)))
}

/// Finds the column with this name, or else one that spells it another way.
pub(crate) fn column_of(header: &Row, name: &str) -> Option<usize> {
    let (cells, wanted) = (|| header.cells.iter(), normalized(name));
    let exact = cells().position(|cell| cell == name);
    exact.or_else(|| cells().position(|cell| !cell.is_empty() && normalized(cell) == wanted))
}

/// Gives a field name to each column, and refuses a header in which two get the same.
pub(crate) fn field_names(header: &Row, declared: &[Field]) -> Result<Vec<String>> {
    let cells = &header.cells[..header.filled_width()];
    // UTF-16 without a byte-order mark is valid UTF-8, with a NUL beside each letter.
    if cells.iter().any(|cell| cell.contains('\0')) {
        bail!("the header on line {} {}", header.line, Malformed("UTF-8"));
    }
    let mut names: Vec<_> =
        (1..).zip(cells).map(|(position, cell)| field_name(cell, position)).collect();
    for field in declared {
        if !names.contains(&field.name)
            && let Some(at) = column_of(header, &field.name)
            && declared.iter().all(|other| other.name != names[at])
        {
            names[at].clone_from(&field.name);
        }
    }
    let mut positions = HashMap::new();
    for (at, name) in names.iter().enumerate() {
        if let Some(first) = positions.insert(name, at) {
            bail!(
                "the header on line {} has {name:?} twice, as columns {} ({:?}) and {} ({:?}): \
                 rename one",
                header.line,
                first + 1,
                cells[first],
                at + 1,
                cells[at],
            );
        }
    }
    Ok(names)
}

/// Makes a name that filters can spell, such as `unit_price` of `Unit Price ($)`.
fn field_name(cell: &str, position: usize) -> String {
    let words = cell.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    let name = words.filter(|word| !matches!(*word, "" | "-")).collect::<Vec<_>>().join("_");
    match name.chars().next() {
        None => format!("column_{position}"),
        Some(first) if first.is_lowercase() && name == cell => name,
        Some(_) => name.to_lowercase(),
    }
}

/// A name in lowercase, without spaces or symbols. A leading `_` stays: `_version` is not `version`.
pub(crate) fn normalized(name: &str) -> String {
    let letters = name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
    name.starts_with('_').then_some('_').into_iter().chain(letters).collect()
}
