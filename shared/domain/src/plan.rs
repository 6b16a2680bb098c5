//! Decides what a request's writes do to the stored documents. This is where the last write wins.

use std::{borrow::Cow, collections::HashMap};

use penstock_wire::{DocumentId, FailureCode, WriteError, WriteResult, limits};

use crate::{
    document::{ContentHash, Document},
    format::Format,
    schema::Schema,
    write::{Change, Operation, Write},
};

/// A document's stored state, as the request found it. The default is that of an id never seen.
#[derive(Debug, Clone, Default)]
pub struct Stored {
    /// `None` if the document is deleted.
    pub hash: Option<ContentHash>,
    /// The body is read only if the request patches the document.
    pub body: Option<String>,
    /// The highest source version that has been applied.
    pub version: Option<i64>,
    /// Typesense may not hold this state, because its write is pending or was rejected.
    pub unprojected: bool,
    /// It was found, before its lock was taken, to be just what the request sends and to have no
    /// refused writes. Any that it has now are later ones, so the request does not supersede them.
    pub read_without_lock: bool,
}

/// What a request does: the outcome of each write, and the documents to store.
#[derive(Debug, Default)]
pub struct WritePlan {
    /// One for each write, in order.
    pub writes: Vec<PlannedWrite>,
    /// In the order of their ids.
    pub documents: Vec<PlannedDocument>,
    /// The documents whose earlier refused writes must never be replayed, each up to a source version.
    /// A refused write with a higher version is still the newer one, although it arrived first.
    pub supersedes: Vec<(DocumentId, i64)>,
    /// The number of documents created, less the number deleted.
    pub growth: i64,
    /// The schema with the fields that the documents bring or widen, if there are any.
    pub changed_schema: Option<Schema>,
    /// The documents that the writes which asked for them have stored or deleted, by position.
    pub returned: HashMap<usize, String>,
}

#[derive(Debug)]
pub struct PlannedWrite {
    /// `None` if the write has no usable id.
    pub id: Option<DocumentId>,
    pub outcome: Outcome,
}

#[derive(Debug)]
pub enum Outcome {
    /// The receipt is pending until the worker has sent the document.
    Queued(WriteResult),
    /// No search can miss the write: Typesense already holds the stored state, or the index is asleep.
    Complete(WriteResult),
    Failed {
        errors: Vec<WriteError>,
        /// There is nothing to replay, as when a later write in the same request has taken its place.
        superseded: bool,
        version: Option<i64>,
    },
}

/// A document's new stored state.
#[derive(Debug)]
pub struct PlannedDocument {
    pub id: DocumentId,
    /// `None` if it is deleted.
    pub document: Option<Document>,
    pub version: Option<i64>,
    /// The position of the write that gave it this content. `None` if only the version has moved.
    pub changed_by: Option<usize>,
    /// Nothing is stored under this id yet, not even a delete.
    pub is_new: bool,
}

impl Outcome {
    pub fn result(&self) -> Option<WriteResult> {
        match self {
            Self::Queued(result) | Self::Complete(result) => Some(*result),
            Self::Failed { .. } => None,
        }
    }
}

impl WritePlan {
    /// The position and the document of each write that goes to the outbox.
    pub fn queued(&self) -> impl Iterator<Item = (usize, &DocumentId)> {
        let queued = self
            .writes
            .iter()
            .enumerate()
            .filter(|(_, it)| matches!(it.outcome, Outcome::Queued(_)));
        queued.filter_map(|(position, write)| Some((position, write.id.as_ref()?)))
    }

    /// How many writes count against the quota: those that create or update a document.
    pub fn paid_writes(&self) -> usize {
        let results = self.writes.iter().filter_map(|write| write.outcome.result());
        results
            .filter(|result| matches!(result, WriteResult::Created | WriteResult::Updated))
            .count()
    }

    /// Queues even the writes that change nothing. This is for a collection that may not hold the
    /// stored state, where none of them can be called searchable yet.
    pub fn queue_every_write(&mut self) {
        for write in self.writes.iter_mut().filter(|write| write.id.is_some()) {
            if let Outcome::Complete(result) = write.outcome {
                write.outcome = Outcome::Queued(result);
            }
        }
    }

    /// Completes the writes that change a document. This is for an index that is asleep, where no search
    /// can miss them. One that is queued though it changes nothing has an earlier state to clear up.
    pub fn complete_changes(&mut self) {
        use WriteResult::{Created, Deleted, Updated};
        for write in &mut self.writes {
            if let Outcome::Queued(result @ (Created | Updated | Deleted)) = write.outcome {
                write.outcome = Outcome::Complete(result);
            }
        }
    }

    /// Supersedes every earlier refused write of its documents. This is for a replay, which has taken
    /// all of those, and leaves new ones if they fail again.
    pub fn supersede_all_refused_writes(&mut self) {
        let ids = self.writes.iter().filter_map(|write| write.id.clone());
        self.supersedes = ids.map(|id| (id, i64::MAX)).collect();
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("the documents that this request patches add up to more than 32 MiB; send fewer at a time")]
pub struct TooMuchToPatch;

/// Applies writes, in order, to the `stored` states of their documents.
pub fn plan(
    schema: &Schema,
    writes: Vec<Write>,
    stored: HashMap<DocumentId, Stored>,
) -> Result<WritePlan, TooMuchToPatch> {
    let mut states: HashMap<_, _> = stored.into_iter().map(|(id, s)| (id, State::new(s))).collect();
    let mut plan = WritePlan::default();
    let (mut schema, mut patched_bytes) = (Cow::Borrowed(schema), 0);

    for (position, write) in writes.into_iter().enumerate() {
        let Write { operation, id, version, change, format, returns_document, predates_erasure } =
            write;
        let Some(id) = id else {
            let outcome = match change {
                // It is from before its document's erasure.
                Ok(_) => Outcome::Complete(WriteResult::Stale),
                Err(errors) => {
                    let superseded = errors.iter().any(|error| error.code == FailureCode::Erased);
                    Outcome::Failed { errors, superseded, version }
                }
            };
            plan.writes.push(PlannedWrite { id: None, outcome });
            continue;
        };
        let state = states.entry(id.clone()).or_default();
        if let Ok(Change::Merge(_)) = change {
            patched_bytes += state.now.body.as_ref().map_or(0, String::len);
            if patched_bytes > limits::INFLATED_BYTES {
                return Err(TooMuchToPatch);
            }
        }
        let stale = predates_erasure
            || version.zip(state.now.version).is_some_and(|(sent, stored)| sent < stored);
        let is_deleting = returns_document && operation == Operation::Delete;
        let deleted = state.now.body.as_ref().filter(|_| is_deleting).cloned();
        let result = match (change, check_existence(operation, format, state.now.hash.is_some())) {
            (Ok(_), Err(error)) if operation == Operation::Create => Err(vec![error]),
            (Ok(_), _) if stale => Ok(WriteResult::Stale),
            (Err(errors), Err(_)) if format == Format::Native => Err(errors),
            (_, Err(error)) => Err(vec![error]),
            (change, Ok(())) => change.and_then(|change| {
                let next = state.next_document(&id, change, format, &mut schema)?;
                Ok(state.store(next, version, position))
            }),
        };
        if returns_document && result.is_ok() && !stale {
            let document = deleted.or_else(|| state.now.body.clone());
            plan.returned.extend(document.map(|document| (position, document)));
        }
        // A whole document replaces what came before even when it fails itself. A failed patch
        // does not: it may well apply once the failed write before it has been replayed.
        let replaces = match operation {
            Operation::Upsert => true,
            Operation::Create | Operation::Patch | Operation::PatchOrCreate | Operation::Delete => {
                result.is_ok()
            }
            Operation::Resend => false,
        };
        if replaces && !stale && !state.now.read_without_lock {
            let up_to = version.unwrap_or(i64::MAX);
            state.supersedes = state.supersedes.max(Some(up_to));
            state.refused.retain(|earlier| match &mut plan.writes[*earlier].outcome {
                Outcome::Failed { superseded, version, .. } => {
                    *superseded = *version <= Some(up_to);
                    !*superseded
                }
                _ => false,
            });
        }
        let outcome = match result {
            // Typesense's clients use these refusals to learn whether a document exists.
            Err(errors) if format != Format::Native && is_about_existence(&errors) => {
                Outcome::Failed { errors, superseded: true, version }
            }
            Ok(result) if state.now.unprojected => Outcome::Queued(result),
            Ok(result) => Outcome::Complete(result),
            Err(errors) => {
                state.refused.push(position);
                Outcome::Failed { errors, superseded: false, version }
            }
        };
        plan.writes.push(PlannedWrite { id: Some(id), outcome });
    }

    for (id, state) in states {
        plan.growth += i64::from(state.now.hash.is_some()) - i64::from(state.existed);
        plan.supersedes.extend(state.supersedes.map(|up_to| (id.clone(), up_to)));
        if state.dirty {
            let Stored { hash, body, version, .. } = state.now;
            let document = hash.zip(body).map(|(hash, body)| Document { body, hash });
            plan.documents.push(PlannedDocument {
                id,
                document,
                version,
                changed_by: state.changed_by,
                is_new: !state.has_row,
            });
        }
    }
    // Neighbouring ids share pages of the primary key.
    plan.documents.sort_unstable_by(|a, b| a.id.cmp(&b.id));
    if let Cow::Owned(changed) = schema {
        plan.changed_schema = Some(changed);
    }
    Ok(plan)
}

/// Refuses to create a document that exists, or to patch one that does not.
fn check_existence(operation: Operation, format: Format, exists: bool) -> Result<(), WriteError> {
    let (code, message) = match (operation, exists, format) {
        (Operation::Create, true, Format::Native) => (FailureCode::InvalidId, EXISTS),
        (Operation::Create, true, _) => (FailureCode::DocumentExists, EXISTS),
        (Operation::Patch, false, _) => {
            (FailureCode::DocumentNotFound, "there is no such document to patch")
        }
        _ => return Ok(()),
    };
    Err(WriteError::new(code, message).at("id"))
}

const EXISTS: &str = "a document with this id exists";

fn is_about_existence(errors: &[WriteError]) -> bool {
    let mut codes = errors.iter().map(|error| error.code);
    codes.any(|code| matches!(code, FailureCode::DocumentExists | FailureCode::DocumentNotFound))
}

/// What a valid write makes of its document.
enum Next {
    /// `version` is that in its version field, if the write itself may not have shown that.
    Document {
        document: Document,
        version: Option<i64>,
    },
    Deleted,
    Resent,
}

/// One document's state, part of the way through the request.
#[derive(Default)]
struct State {
    now: Stored,
    has_row: bool,
    existed: bool,
    /// It has to be stored.
    dirty: bool,
    changed_by: Option<usize>,
    supersedes: Option<i64>,
    /// The positions of its failed writes that no later one has superseded.
    refused: Vec<usize>,
}

impl State {
    fn new(now: Stored) -> Self {
        Self { has_row: true, existed: now.hash.is_some(), now, ..Self::default() }
    }

    /// Works out a write's document, and gives the schema the fields that this brings.
    fn next_document(
        &self,
        id: &DocumentId,
        change: Change,
        format: Format,
        schema: &mut Cow<Schema>,
    ) -> Result<Next, Vec<WriteError>> {
        let (valid, version) = match change {
            Change::Delete => return Ok(Next::Deleted),
            Change::Resend => return Ok(Next::Resent),
            Change::Put(valid) => (valid, None),
            Change::Merge(patch) => {
                let body = self.now.body.as_deref().unwrap_or("{}");
                let valid = Document::patched(id, body, patch, schema)?;
                let version = valid.document.source_version(schema);
                (valid, version)
            }
        };
        let mut document = valid.document;
        // An earlier write may have given one of its new fields another type.
        if valid.changes_schema
            && let Err(errors) = document.admit_to(schema)
        {
            document = document.coerced_again(id, schema, format.dirty_values().ok_or(errors)?)?;
            document.admit_to(schema)?;
        }
        Ok(Next::Document { document, version })
    }

    fn store(&mut self, next: Next, version: Option<i64>, position: usize) -> WriteResult {
        let (next, version) = match next {
            Next::Document { document, version: own } => (Some(document), version.max(own)),
            Next::Deleted => (None, version),
            Next::Resent => {
                self.now.unprojected = true;
                return WriteResult::Unchanged;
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
        result
    }
}

#[cfg(test)]
mod tests;
