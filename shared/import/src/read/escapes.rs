//! Backslash escapes that some programs write in a table's cells. Elsewhere a backslash is itself.

use super::rows::Row;

/// How PostgreSQL's and MySQL's dumps write a missing value.
const NULL: &str = r"\N";
/// How Magento writes a missing value.
const MAGENTO_EMPTY: &str = "__EMPTY__VALUE__";

/// Which program's escapes a table has.
#[derive(Default)]
pub(crate) enum Escapes {
    #[default]
    None,
    /// WooCommerce writes a line break as `\n` in these columns, which are its descriptions.
    WooCommerce(Vec<usize>),
    /// The tab-separated text format of `COPY` and of `INTO OUTFILE`, known by its nulls.
    Dump,
}

impl Escapes {
    pub(crate) fn detect(header: &Row, first_rows: &[Row], delimiter: u8) -> Self {
        let column_of = |name: &str| header.cells.iter().position(|cell| cell == name);
        let has_null = |row: &Row| row.cells.iter().any(|cell| cell == NULL);
        let woocommerce_columns = ["Regular price", "Is featured?", "Visibility in catalog"];
        if woocommerce_columns.into_iter().any(|name| column_of(name).is_some()) {
            let descriptions = ["Description", "Short description"];
            Self::WooCommerce(descriptions.into_iter().filter_map(column_of).collect())
        } else if delimiter == b'\t' && first_rows.iter().any(has_null) {
            Self::Dump
        } else {
            Self::None
        }
    }

    pub(crate) fn undo(&self, row: &mut Row) {
        for (column, cell) in row.cells.iter_mut().enumerate() {
            match self {
                _ if cell == NULL || cell == MAGENTO_EMPTY => cell.clear(),
                Self::WooCommerce(descriptions) if descriptions.contains(&column) => {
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
