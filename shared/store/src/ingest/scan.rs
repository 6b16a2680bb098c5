//! Reads the stored documents that a filter selects, in the order of their ids and in flat memory.
//!
//! It takes no lock and is no snapshot: each page has what is stored when it is read.

use std::{collections::BTreeSet, sync::Arc};

use penstock_domain::{document::ContentHash, selector::Selector};
use penstock_wire::{DocumentId, IndexId};

use super::Ingest;
use crate::{
    db::{Database, result_row, statements},
    error::{Error, Result},
    queue::batch::BYTES_BEFORE,
};

/// The size of a page, and about that of a batch.
const ROWS: usize = 2_500;
const BYTES: usize = 4 << 20;
/// A batch ends after this many pages, even if it is empty, so that its reader hears of progress.
const PAGES_A_BATCH: usize = 40;

result_row! {
    pub struct StoredDocument { pub id: DocumentId, pub body: String, pub hash: ContentHash }
}

statements! {
    fn page_after(index: IndexId, after: &str) -> Vec<StoredDocument> = "
        SELECT * FROM (
            SELECT *, {BYTES_BEFORE} AS bytes_before FROM (
                SELECT id, body, hash FROM documents
                WHERE index_id = {index} AND id > {after} AND body IS NOT NULL ORDER BY id LIMIT {ROWS}
            ) page
        ) measured WHERE bytes_before < {BYTES}";

    fn page_among(index: IndexId, ids: Vec<&DocumentId>) -> Vec<StoredDocument> = "
        SELECT * FROM (
            SELECT d.*, {BYTES_BEFORE} AS bytes_before FROM unnest({ids}) AS named, LATERAL (
                SELECT id, body, hash FROM documents
                WHERE index_id = {index} AND id = named AND body IS NOT NULL LIMIT 1
            ) d
        ) measured WHERE bytes_before < {BYTES}";
}

/// One pass over an index.
pub struct Scan {
    db: Database,
    index: IndexId,
    selector: Arc<Selector>,
    rest: Rest,
}

/// The documents that a pass has yet to read.
enum Rest {
    After(String),
    /// Only these can be selected. An empty set ends the pass.
    Among(BTreeSet<DocumentId>),
}

impl Ingest {
    pub fn scan(&self, index: IndexId, selector: Arc<Selector>) -> Scan {
        Scan::new(&self.db, index, selector)
    }
}

impl Scan {
    pub(crate) fn new(db: &Database, index: IndexId, selector: Arc<Selector>) -> Self {
        let rest = selector.candidate_ids().map_or(Rest::After(String::new()), Rest::Among);
        Self { db: db.clone(), index, selector, rest }
    }

    /// The next selected documents, of which there may be none, or `None` once the pass has ended.
    pub async fn next_batch(&mut self) -> Result<Option<Vec<StoredDocument>>> {
        if self.has_ended() {
            return Ok(None);
        }
        let mut batch = Vec::new();
        for _ in 0..PAGES_A_BATCH {
            for document in self.next_page().await? {
                if self.selector.selects(&document.id, &document.body).map_err(Error::invalid)? {
                    batch.push(document);
                }
            }
            if self.has_ended() || is_full(&batch) {
                break;
            }
        }
        Ok(Some(batch))
    }

    fn has_ended(&self) -> bool {
        matches!(&self.rest, Rest::Among(ids) if ids.is_empty())
    }

    async fn next_page(&mut self) -> Result<Vec<StoredDocument>> {
        let statement = match &self.rest {
            Rest::After(after) => page_after(self.index, after),
            Rest::Among(ids) => page_among(self.index, ids.iter().take(ROWS).collect()),
        };
        let page = self.db.transact(statement).await?;
        match (&mut self.rest, page.last().filter(|_| is_full(&page))) {
            (Rest::After(after), Some(last)) => *after = last.id.to_string(),
            (Rest::After(_), None) => self.rest = Rest::Among(BTreeSet::new()),
            (Rest::Among(ids), Some(last)) => ids.retain(|id| *id > last.id),
            (Rest::Among(ids), None) => *ids = std::mem::take(ids).into_iter().skip(ROWS).collect(),
        }
        Ok(page)
    }
}

fn is_full(documents: &[StoredDocument]) -> bool {
    documents.len() >= ROWS || documents.iter().map(|it| it.body.len()).sum::<usize>() >= BYTES
}
