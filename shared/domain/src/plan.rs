//! Decides what a request's writes do to the stored documents. This is where the last write wins.

use std::collections::HashMap;

use penstock_wire::{DocumentId, FailureCode, WriteError, WriteResult, limits};

use crate::{
    document::{ContentHash, Document},
    schema::Schema,
    write::{Change, Operation, Write},
};

/// A document as the request found it. The default is an id never seen.
#[derive(Debug, Default)]
pub struct Stored {
    /// Absent once deleted.
    pub hash: Option<ContentHash>,
    /// Read only for patches.
    pub body: Option<String>,
    pub version: Option<i64>,
    /// Typesense may not hold this state: its write is pending, or failed.
    pub unprojected: bool,
}

#[derive(Debug)]
pub enum Outcome {
    /// The worker has to project the document before the receipt is complete.
    Queued(WriteResult),
    Complete(WriteResult),
    /// `open` is false when a later write in the same request has taken this one's place.
    Failed {
        errors: Vec<WriteError>,
        open: bool,
        version: Option<i64>,
    },
}

impl Outcome {
    pub fn result(&self) -> Option<WriteResult> {
        match self {
            Self::Queued(result) | Self::Complete(result) => Some(*result),
            Self::Failed { .. } => None,
        }
    }
}

/// A document to store.
#[derive(Debug)]
pub struct Row {
    pub id: DocumentId,
    pub document: Option<Document>,
    pub version: Option<i64>,
    /// The position of the write that gave it this content, unless only the version moved.
    pub changed_by: Option<usize>,
    /// The id has no row yet, not even one for a delete.
    pub is_new: bool,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// One for each write, in order.
    pub outcomes: Vec<(Option<DocumentId>, Outcome)>,
    pub rows: Vec<Row>,
    /// Documents whose earlier failures must never be replayed, since newer writes now exist.
    /// Each has a version: a failure above it is still the newer, although it arrived first.
    pub supersedes: Vec<(DocumentId, i64)>,
    /// Documents created, less documents deleted.
    pub growth: i64,
}

impl Plan {
    /// Sends even the writes that change nothing to the worker. It is for a collection that may not
    /// hold the stored state, where none of them can be called searchable yet.
    pub fn queue_every_write(&mut self) {
        for (_, outcome) in &mut self.outcomes {
            if let Outcome::Complete(result) = *outcome {
                *outcome = Outcome::Queued(result);
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the documents that this request patches add up to more than 32 MiB; send fewer at a time")]
pub struct TooMuchToPatch;

pub fn plan(
    schema: &Schema,
    writes: Vec<Write>,
    stored: HashMap<DocumentId, Stored>,
) -> Result<Plan, TooMuchToPatch> {
    let mut states: HashMap<_, _> = stored.into_iter().map(|(id, s)| (id, State::new(s))).collect();
    let mut plan = Plan::default();
    let mut patched_bytes = 0;

    for (position, Write { operation, id, version, change }) in writes.into_iter().enumerate() {
        let Some(id) = id else {
            let errors = change.err().unwrap_or_default();
            plan.outcomes.push((None, Outcome::Failed { errors, open: true, version }));
            continue;
        };
        let state = states.entry(id.clone()).or_default();
        if let Ok(Change::Merge(_)) = change {
            patched_bytes += state.now.body.as_ref().map_or(0, String::len);
            if patched_bytes > limits::INFLATED_BYTES {
                return Err(TooMuchToPatch);
            }
        }
        let stale = version.zip(state.now.version).is_some_and(|(sent, held)| sent < held);
        let result = match change {
            Ok(_) if stale => Ok(WriteResult::Stale),
            Ok(_) if operation == Operation::Create && state.now.hash.is_some() => {
                let message = "a document with this id exists";
                Err(vec![WriteError::new(FailureCode::InvalidId, message).at("id")])
            }
            Ok(Change::Merge(_)) if operation == Operation::Patch && state.now.hash.is_none() => {
                let message = "there is no such document to patch";
                Err(vec![WriteError::new(FailureCode::DocumentNotFound, message).at("id")])
            }
            change => change.and_then(|change| state.apply(&id, change, version, position, schema)),
        };
        // A whole document replaces what came before even when it fails itself. A failed patch
        // does not: it may well apply once the failed write before it has been replayed.
        let replaces = match operation {
            Operation::Upsert => true,
            Operation::Create | Operation::Patch | Operation::PatchOrCreate | Operation::Delete => {
                result.is_ok()
            }
            Operation::Reproject => false,
        };
        if replaces && !stale {
            let up_to = version.unwrap_or(i64::MAX);
            state.supersedes = state.supersedes.max(Some(up_to));
            state.failures.retain(|earlier| match &mut plan.outcomes[*earlier] {
                (_, Outcome::Failed { open, version, .. }) => {
                    *open = *version > Some(up_to);
                    *open
                }
                _ => false,
            });
        }
        let outcome = match result {
            Ok(result) if state.now.unprojected => Outcome::Queued(result),
            Ok(result) => Outcome::Complete(result),
            Err(errors) => {
                state.failures.push(position);
                Outcome::Failed { errors, open: true, version }
            }
        };
        plan.outcomes.push((Some(id), outcome));
    }

    for (id, state) in states {
        plan.growth += i64::from(state.now.hash.is_some()) - i64::from(state.existed);
        plan.supersedes.extend(state.supersedes.map(|up_to| (id.clone(), up_to)));
        if state.dirty {
            let Stored { hash, body, version, .. } = state.now;
            let document = hash.zip(body).map(|(hash, body)| Document { body, hash });
            plan.rows.push(Row {
                id,
                document,
                version,
                changed_by: state.changed_by,
                is_new: !state.has_row,
            });
        }
    }
    // Neighbouring ids share index pages.
    plan.rows.sort_unstable_by(|a, b| a.id.cmp(&b.id));
    Ok(plan)
}

/// One document, part of the way through the request.
#[derive(Default)]
struct State {
    now: Stored,
    has_row: bool,
    existed: bool,
    dirty: bool,
    changed_by: Option<usize>,
    supersedes: Option<i64>,
    failures: Vec<usize>,
}

impl State {
    fn new(now: Stored) -> Self {
        Self { has_row: true, existed: now.hash.is_some(), now, ..Self::default() }
    }

    fn apply(
        &mut self,
        id: &DocumentId,
        change: Change,
        version: Option<i64>,
        position: usize,
        schema: &Schema,
    ) -> Result<WriteResult, Vec<WriteError>> {
        let next = match change {
            Change::Put(document) => Some(document),
            Change::Delete => None,
            Change::Merge(patch) => {
                let body = self.now.body.as_deref().unwrap_or("{}");
                Some(Document::patched(id, body, patch, schema)?)
            }
            Change::Reproject => {
                self.now.unprojected = true;
                return Ok(WriteResult::Unchanged);
            }
        };
        let hash = next.as_ref().map(|document| document.hash);
        let result = match (self.now.hash, hash) {
            (before, after) if before == after => WriteResult::Unchanged,
            (None, _) => WriteResult::Created,
            (_, None) => WriteResult::Deleted,
            _ => WriteResult::Updated,
        };
        if result != WriteResult::Unchanged {
            self.changed_by = Some(position);
            self.now.unprojected = true;
            self.dirty = true;
        }
        if version > self.now.version {
            self.now.version = version;
            self.dirty = true;
        }
        self.now.hash = hash;
        self.now.body = next.map(|document| document.body);
        Ok(result)
    }
}
