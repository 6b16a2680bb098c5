//! Which row names a table's columns, and what their fields are called.

use std::collections::HashMap;

use anyhow::{Result, bail};
use penstock_client::Field;

use super::{decode::Malformed, rows::Row};

/// The header's place among a table's first rows.
pub(super) fn find(rows: &[Row], id_field: &str) -> Option<usize> {
    let mut extents: Vec<_> = rows.iter().map(Row::extent).collect();
    extents.sort_unstable();
    let usual = *extents.get(extents.len() * 3 / 4)?;
    // A data frame leaves the column of its row numbers unnamed.
    let named = |row: &Row| row.filled().count() + usize::from(row.cells[0].is_empty());
    let full = rows.iter().position(|row| named(row) >= usual).unwrap_or(rows.len() - 1);
    // Titles and export details are narrower than the table. Below the first full row there is only
    // data, where `id` may well be a value.
    let with_id = (0..=full).rev().filter(|at| column_of(&rows[*at], id_field).is_some());
    with_id
        .max_by_key(|at| named(&rows[*at]))
        .or_else(|| (0..=full).rev().max_by_key(|at| named(&rows[*at]).min(usual)))
}

pub(super) fn column_of(header: &Row, name: &str) -> Option<usize> {
    let (cells, essential) = (|| header.cells.iter(), essence(name));
    let exact = cells().position(|cell| cell == name);
    exact.or_else(|| cells().position(|cell| !cell.is_empty() && essence(cell) == essential))
}

pub(super) fn field_names(header: &Row, known: &[Field]) -> Result<Vec<String>> {
    let cells = &header.cells[..header.extent()];
    if cells.iter().any(|cell| cell.contains('\0')) {
        bail!("the header on line {} {}", header.line, Malformed("UTF-8"));
    }
    let mut names: Vec<_> = (1..).zip(cells).map(|(place, cell)| field_name(cell, place)).collect();
    for field in known {
        if !names.contains(&field.name)
            && let Some(at) = column_of(header, &field.name)
            && known.iter().all(|other| other.name != names[at])
        {
            names[at].clone_from(&field.name);
        }
    }
    let mut places = HashMap::new();
    for (at, name) in names.iter().enumerate() {
        if let Some(first) = places.insert(name, at) {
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

/// `Unit Price ($)` gives `unit_price`, which a filter can spell. `unitPrice` is left alone.
fn field_name(cell: &str, place: usize) -> String {
    let words = cell.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    let name = words.filter(|word| !matches!(*word, "" | "-")).collect::<Vec<_>>().join("_");
    match name.chars().next() {
        None => format!("column_{place}"),
        Some(first) if first.is_lowercase() && name == cell => name,
        Some(_) => name.to_lowercase(),
    }
}

/// What two spellings of a name share. `_version` is not `version`.
pub(super) fn essence(name: &str) -> (bool, String) {
    let letters = name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
    (name.starts_with('_'), letters.collect())
}
