//! Finds stored ids that a gateway would confuse with a given one.

use penstock_wire::{DocumentId, IndexId};

use crate::{Result, Store, statement::sql};

/// The ways in which one part of an id may be written. They need not differ.
pub type Spellings = [String; 3];

impl Store {
    /// The id of a stored document other than `id` that consists of one spelling of each of `parts`
    /// in turn, either alone or followed by `suffix`, a `?` and anything at all.
    ///
    /// The spellings multiply, so they are tried a part at a time, and only those beginnings that
    /// some stored id has are extended. Each try is one look into the primary key, whose order
    /// is that of the bytes, with `@` next after `?`.
    pub async fn lookalike_id(
        &self,
        index: IndexId,
        id: &DocumentId,
        parts: &[Spellings],
        suffix: &str,
    ) -> Result<Option<DocumentId>> {
        let statement = sql(r#"
            WITH RECURSIVE beginnings (parts, text) AS (
                SELECT 0, '' COLLATE "C"
                UNION
                SELECT parts + 1, text || spelling
                FROM beginnings,
                     unnest(ARRAY[$4[parts + 1], $5[parts + 1], $6[parts + 1]]) AS spelling
                WHERE parts < cardinality($4)
                  AND (SELECT starts_with(id, text || spelling) FROM documents
                       WHERE index_id = $1 AND id >= text || spelling ORDER BY id LIMIT 1)
            )
            SELECT id FROM beginnings, LATERAL (
                SELECT id FROM documents
                WHERE index_id = $1 AND id = text AND id <> $2 AND body IS NOT NULL
                UNION ALL
                (SELECT id FROM documents
                 WHERE index_id = $1 AND id >= text || $3 || '?' AND id < text || $3 || '@'
                   AND body IS NOT NULL
                 ORDER BY id LIMIT 1)
            ) found
            WHERE parts = cardinality($4) LIMIT 1"#)
        .bind(index.0)
        .bind(id.as_str())
        .bind(suffix)
        .column(parts, |part| part[0].as_str())
        .column(parts, |part| part[1].as_str())
        .column(parts, |part| part[2].as_str());
        Ok(self.page(statement).await?.pop().map(|row| DocumentId::trusted(row.get("id"))))
    }
}
