//! Reads the stored states that [`plan`](penstock_domain::plan::plan) needs, and takes their locks.
//!
//! Most of a catalogue that is sent again is unchanged. Those documents are found before the locks
//! are taken, so that the index's other requests need not wait for it. Such a write does nothing, and
//! counts as made at that moment: one that is accepted a little later wins over it.

use std::collections::HashMap;

use penstock_domain::{
    document::ContentHash,
    plan::{Stored, TooMuchToPatch},
    write::Write,
};
use penstock_wire::{DocumentId, IndexId, limits};

use super::gate::Stripes;
use crate::db::{Statement, result_row, statements};

/// The documents that a request's writes name, each once, in the order of their ids.
pub(crate) struct NamedDocuments<'a>(Vec<Named<'a>>);

struct Named<'a> {
    id: &'a DocumentId,
    needs_body: bool,
    /// The content that the request gives it, if that is the request's only write to it.
    hash: Option<&'a ContentHash>,
    version: Option<i64>,
}

result_row! {
    /// Either the list of unchanged documents, or another's state.
    pub(crate) struct ReadRow { unchanged: Option<Vec<i32>>, stored: Option<StoredRow> }
}

result_row! {
    struct StoredRow {
        id: DocumentId,
        hash: Option<ContentHash>,
        body: Option<String>,
        source_version: Option<i64>,
        unprojected: bool,
        /// The bodies up to this one add up to more than a request may patch.
        over_limit: bool,
    }
}

statements! {
    fn lock_and_read(
        index: IndexId, stripes: Option<Vec<i32>>, ids: Vec<&DocumentId>, hashes: Vec<Option<&[u8]>>,
        versions: Vec<Option<i64>>, with_bodies: Vec<bool>, bytes: usize,
    ) -> Vec<ReadRow> =
        "SELECT * FROM lock_and_read({index}, {stripes}, {ids}, {hashes}, {versions}, {with_bodies}, {bytes})";
}

impl<'a> NamedDocuments<'a> {
    pub fn by(writes: &'a [Write]) -> Self {
        let named = |write: &'a Write| {
            let whole = write.replacement();
            Some(Named {
                id: write.id()?,
                needs_body: write.needs_body(),
                hash: whole.and_then(|whole| Some(&whole.content?.hash)),
                version: whole.and_then(|whole| whole.version),
            })
        };
        let mut documents: Vec<_> = writes.iter().filter_map(named).collect();
        // Neighbouring ids share pages of the primary key.
        documents.sort_unstable_by_key(|document| document.id);
        documents.dedup_by(|repeat, kept| {
            let is_repeat = repeat.id == kept.id;
            if is_repeat {
                (kept.needs_body, kept.hash) = (kept.needs_body || repeat.needs_body, None);
            }
            is_repeat
        });
        Self(documents)
    }

    /// Names documents whose bodies are needed. `ids` are distinct and in order.
    pub fn with_bodies(ids: impl Iterator<Item = &'a DocumentId>) -> Self {
        Self(ids.map(|id| Named { id, needs_body: true, hash: None, version: None }).collect())
    }

    /// Locks the documents and reads their states, each with its body if a write patches it.
    pub fn lock_and_read(&self, index: IndexId) -> Statement<Vec<ReadRow>> {
        let documents = || self.0.iter();
        lock_and_read(
            index,
            Stripes::of(documents().map(|it| it.id)).0,
            documents().map(|it| it.id).collect(),
            documents().map(|it| Some(&it.hash?[..])).collect(),
            documents().map(|it| it.version).collect(),
            documents().map(|it| it.needs_body).collect(),
            limits::INFLATED_BYTES,
        )
    }

    /// Puts together the result of [`Self::lock_and_read`].
    pub fn states(
        &self,
        rows: Vec<ReadRow>,
    ) -> Result<HashMap<DocumentId, Stored>, TooMuchToPatch> {
        let mut states = HashMap::with_capacity(self.0.len());
        for ReadRow { unchanged, stored } in rows {
            for named in unchanged.iter().flatten().filter_map(|place| self.0.get(*place as usize))
            {
                let (hash, version) = (named.hash.copied(), named.version);
                let state = Stored { hash, version, read_without_lock: true, ..Stored::default() };
                states.insert(named.id.clone(), state);
            }
            match stored {
                Some(StoredRow { over_limit: true, .. }) => return Err(TooMuchToPatch),
                Some(StoredRow {
                    id, hash, body, source_version: version, unprojected, ..
                }) => {
                    let state =
                        Stored { hash, body, version, unprojected, read_without_lock: false };
                    states.insert(id, state);
                }
                None => {}
            }
        }
        Ok(states)
    }
}
