//! Compares a collection with PostgreSQL, a slice at a time, for an audit or before a reindex's switch.
//!
//! The collection does not change while the lease is held, and a document that changes meanwhile is
//! pending, so it is not counted. Each slice starts with a probe, because a node that is replaying
//! its log answers reads with what it has so far, but answers a write only when it has caught up.

use penstock_domain::{
    collection::Collection,
    run::{Cursor, Stage},
};
use penstock_typesense::{SLOT_SPACING, SLOTS, ShortHash};
use penstock_wire::{DocumentId, Findings};

use crate::turn_context::{Turn, TurnResult};

/// Bare ids are small, so a slice of Typesense's ids is as long as this many batches.
const BATCHES_OF_IDS: u64 = 8;

/// One slice of the ids that a collection holds, checked against PostgreSQL.
pub(super) struct TypesenseSlice {
    /// The documents that should not be there.
    pub strays: Vec<DocumentId>,
    /// How many more have an id that Penstock would not have written.
    pub foreign_ids: u64,
    /// How many documents of the whole collection no slice reaches, because they have no slot.
    pub without_slot: u64,
    pub collection_size: u64,
    pub is_last: bool,
}

/// Looks for the next slice of stored documents in a collection, counts the differences, and returns
/// the ids to send again. Returns `None` after the last slice.
pub(super) async fn find_differences<S: Stage>(
    turn: Turn<'_>,
    collection: &Collection,
    cursor: &mut Cursor<S>,
    findings: &mut Findings,
) -> TurnResult<Option<Vec<DocumentId>>> {
    if cursor.at_end {
        return Ok(None);
    }
    turn.probe(collection).await?;
    let (runs, index) = (&turn.store().runs, turn.lease.index.id);
    let slice = runs.expected_after(index, collection.id, &cursor.after, turn.slice_size()).await?;
    if slice.is_empty() {
        return Ok(None);
    }
    let next_after = slice.get(turn.slice_size() - 1).map(|last| &last.id);
    cursor.advance(next_after, slice.iter().filter(|expected| expected.hash.is_some()).count());
    let ids: Vec<_> = slice.iter().map(|expected| &expected.id).collect();
    let found =
        turn.typesense(collection).content_hashes(collection.id, &ids, turn.deadline).await?;

    let (is_live, mut to_send) = (collection.id == turn.live().id, Vec::new());
    for expected in slice.into_iter().filter(|expected| !expected.pending) {
        match found.get(&expected.id) {
            // Skips a rejection that the reindex will report when it ends, and a schema violation
            // that is already listed as a failure.
            _ if expected.rejected && (!is_live || expected.listed_violation) => continue,
            // Any other rejected state is tried again, and gets a new failure if it must.
            Some(_) if expected.rejected && expected.hash.is_none() => findings.stray += 1,
            _ if expected.rejected => {}
            Some(hash) if *hash == expected.hash.map(ShortHash::of) => continue,
            Some(_) => findings.outdated += 1,
            None => findings.missing += 1,
        }
        to_send.push(expected.id);
    }
    Ok(Some(to_send))
}

/// Reads the next slice of a collection's ids, and finds those that PostgreSQL does not have.
pub(super) async fn find_strays<S: Stage>(
    turn: Turn<'_>,
    collection: &Collection,
    cursor: &mut Cursor<S>,
) -> TurnResult<TypesenseSlice> {
    turn.probe(collection).await?;
    let Turn { worker, lease, deadline } = turn;
    let typesense = turn.typesense(collection);
    let counts = typesense.count_documents(collection.id, deadline).await?;
    let most = BATCHES_OF_IDS * turn.slice_size() as u64;
    let is_whole = counts.documents <= most && cursor.slot == 0;
    let width = (most * u64::from(SLOTS) / counts.documents.max(most)) as u32;
    let width = width.max(SLOT_SPACING);
    let slots = cursor.slot..(cursor.slot + width).min(SLOTS);
    let found =
        typesense.export_ids(collection.id, (!is_whole).then_some(slots.clone()), deadline).await?;
    let count = found.len();
    (cursor.slot, cursor.done) = (slots.end, cursor.done + count as i64);

    let ids: Vec<_> = found.into_iter().flatten().collect();
    let expected = worker.store.runs.expected_of(lease.index.id, collection.id, &ids).await?;
    let strays = expected.into_iter().filter(|it| it.hash.is_none() && !it.pending && !it.rejected);
    Ok(TypesenseSlice {
        strays: strays.map(|stray| stray.id).collect(),
        foreign_ids: (count - ids.len()) as u64,
        without_slot: if is_whole { 0 } else { counts.foreign },
        collection_size: counts.documents,
        is_last: slots.end == SLOTS,
    })
}
