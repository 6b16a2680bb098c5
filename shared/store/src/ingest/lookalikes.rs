//! Finds a stored id that a gateway, by decoding or tidying a path, could confuse with a given one.

use penstock_wire::{DocumentId, IndexId};

use super::Ingest;
use crate::{db::statements, error::Result};

/// The ways in which one part of an id may have been written. They need not differ.
pub type Spellings = [String; 3];

statements! {
    /// The spellings multiply, so they are tried a part at a time, and only the beginnings that
    /// some stored id has are extended. Each try is one probe of the primary key, which is in byte
    /// order, where `@` comes next after `?`.
    fn find(
        index: IndexId, id: &DocumentId, suffix: &str, first: Vec<&str>, second: Vec<&str>, third: Vec<&str>,
    ) -> Option<DocumentId> = r#"
        WITH RECURSIVE beginnings (parts, text) AS (
            SELECT 0, '' COLLATE "C"
            UNION
            SELECT parts + 1, text || spelling
            FROM beginnings,
                 unnest(ARRAY[{first}[parts + 1], {second}[parts + 1], {third}[parts + 1]]) AS spelling
            WHERE parts < cardinality({first})
              AND (SELECT starts_with(id, text || spelling) FROM documents
                   WHERE index_id = {index} AND id >= text || spelling ORDER BY id LIMIT 1)
        )
        SELECT id FROM beginnings, LATERAL (
            SELECT id FROM documents
            WHERE index_id = {index} AND id = text AND id <> {id} AND body IS NOT NULL
            UNION ALL
            (SELECT id FROM documents
             WHERE index_id = {index} AND id >= text || {suffix} || '?' AND id < text || {suffix} || '@'
               AND body IS NOT NULL
             ORDER BY id LIMIT 1)
        ) found
        WHERE parts = cardinality({first}) LIMIT 1"#;
}

impl Ingest {
    /// The id of a stored document other than `id` that consists of one spelling of each of `parts`
    /// in turn, either alone or followed by `suffix`, a `?` and anything at all.
    pub async fn lookalike_id(
        &self,
        index: IndexId,
        id: &DocumentId,
        parts: &[Spellings],
        suffix: &str,
    ) -> Result<Option<DocumentId>> {
        let spelling = |which: usize| parts.iter().map(|part| part[which].as_str()).collect();
        self.db.transact(find(index, id, suffix, spelling(0), spelling(1), spelling(2))).await
    }
}
