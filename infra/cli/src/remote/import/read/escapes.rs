//! Backslash escapes that some programs write in a table's cells. Elsewhere a backslash is itself.

use super::rows::Row;

/// No value, as PostgreSQL's and MySQL's dumps write it.
const NULL: &str = r"\N";
/// No value, as Magento writes it.
const MAGENTO_EMPTY: &str = "__EMPTY__VALUE__";

pub(super) enum Escapes {
    None,
    /// WooCommerce writes a line break as `\n` in these columns, which are its descriptions.
    WooCommerce(Vec<usize>),
    /// The tab-separated text format of `COPY` and of `INTO OUTFILE`, known by its nulls.
    Dump,
}

impl Escapes {
    pub(super) fn of(header: &Row, first_rows: &[Row], delimiter: u8) -> Self {
        let place = |name: &str| header.cells.iter().position(|cell| cell == name);
        let has_null = |row: &Row| row.cells.iter().any(|cell| cell == NULL);
        let own_columns = ["Regular price", "Is featured?", "Visibility in catalog"];
        if own_columns.into_iter().any(|name| place(name).is_some()) {
            let descriptions = ["Description", "Short description"];
            Self::WooCommerce(descriptions.into_iter().filter_map(place).collect())
        } else if delimiter == b'\t' && first_rows.iter().any(has_null) {
            Self::Dump
        } else {
            Self::None
        }
    }

    pub(super) fn undo(&self, row: &mut Row) {
        for (place, cell) in row.cells.iter_mut().enumerate() {
            match self {
                _ if cell == NULL || cell == MAGENTO_EMPTY => cell.clear(),
                Self::WooCommerce(descriptions) if descriptions.contains(&place) => {
                    // `\\n` stands for a backslash and an n. Other backslashes are not doubled.
                    let parts = cell.split(r"\\n").map(|part| part.replace(r"\n", "\n"));
                    *cell = parts.collect::<Vec<_>>().join(r"\n");
                }
                Self::Dump if cell.contains('\\') => {
                    let parts = cell.split(r"\\").map(|part| {
                        part.replace(r"\n", "\n").replace(r"\t", "\t").replace(r"\r", "\r")
                    });
                    *cell = parts.collect::<Vec<_>>().join(r"\");
                }
                _ => {}
            }
        }
    }
}
