//! A request that is small and plain enough to try [`one_call`](super::one_call), and which such
//! requests can go in one call together.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use penstock_domain::{document::Document, write::Write};
use penstock_wire::{CollectionId, DocumentId, IndexId, JobId, KeyId, OrganizationId};

use super::accept::{Acceptance, WriteJob};
use crate::db::SharedCalls;

/// The bounds of one call. A call that is declined has sent its documents in vain.
const MOST_WRITES: usize = 100;
const MOST_BYTES: usize = 256 * 1024;

/// The small requests that wait to share a call. One that is declined gets `None`.
pub(crate) type SharedRequests = SharedCalls<Common, SmallRequest, Option<Acceptance>>;

/// What the requests of one call have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Common {
    pub organization: OrganizationId,
    pub index: IndexId,
    /// With `revision`, the schema that the documents have been checked against.
    pub collection: CollectionId,
    pub revision: i32,
    pub kind: &'static str,
    pub are_deletes: bool,
    pub backlog_cap: i64,
    pub awaited_by: Option<KeyId>,
}

/// Upserts or deletes of distinct documents. It owns them, since a shared call may outlive its caller.
pub(crate) struct SmallRequest {
    pub job: JobId,
    pub author: Option<KeyId>,
    /// The idempotency key, and the request's fingerprint.
    pub idempotency: Option<(String, [u8; 32])>,
    pub arrived_at: DateTime<Utc>,
    pub writes: Vec<SmallWrite>,
}

pub(crate) struct SmallWrite {
    pub id: DocumentId,
    pub version: Option<i64>,
    /// `None` for a delete.
    pub content: Option<Document>,
    pub returns_document: bool,
}

impl SmallRequest {
    /// `None` unless the request is of that kind.
    pub fn new(request: &WriteJob, writes: &[Write]) -> Option<Self> {
        if !(1..=MOST_WRITES).contains(&writes.len()) || request.job.import().is_some() {
            return None;
        }
        let writes = writes.iter().map(Write::replacement).collect::<Option<Vec<_>>>()?;
        let deletes = writes.iter().filter(|write| write.content.is_none()).count();
        let bytes: usize = writes.iter().filter_map(|write| Some(write.content?.body.len())).sum();
        let ids: HashSet<_> = writes.iter().map(|write| write.id).collect();
        if bytes > MOST_BYTES || ids.len() < writes.len() || ![0, writes.len()].contains(&deletes) {
            return None;
        }
        let owned = writes.iter().map(|write| SmallWrite {
            id: write.id.clone(),
            version: write.version,
            content: write.content.cloned(),
            returns_document: write.returns_document,
        });
        Some(Self {
            job: JobId::generate(),
            author: request.job.key(),
            idempotency: request.job.idempotency.map(|it| (it.key.to_owned(), it.fingerprint)),
            arrived_at: request.arrived_at,
            writes: owned.collect(),
        })
    }

    fn bytes(&self) -> usize {
        self.writes.iter().filter_map(|write| Some(write.content.as_ref()?.body.len())).sum()
    }
}

/// Splits requests into runs that each fit one call, and repeat no document and no idempotency key.
pub(super) fn split_into_calls(requests: &[SmallRequest]) -> Vec<&[SmallRequest]> {
    let (mut calls, mut start, mut bytes) = (Vec::new(), 0, 0);
    let (mut ids, mut keys) = (HashSet::new(), HashSet::new());
    for (place, request) in requests.iter().enumerate() {
        let key = request.idempotency.as_ref().map(|(key, _)| key);
        if ids.len() + request.writes.len() > MOST_WRITES
            || bytes + request.bytes() > MOST_BYTES
            || request.writes.iter().any(|write| ids.contains(&write.id))
            || key.is_some_and(|key| keys.contains(key))
        {
            calls.push(&requests[start..place]);
            (start, bytes, ids, keys) = (place, 0, HashSet::new(), HashSet::new());
        }
        bytes += request.bytes();
        ids.extend(request.writes.iter().map(|write| &write.id));
        keys.extend(key);
    }
    calls.push(&requests[start..]);
    calls
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn deletes(ids: Range<usize>, key: Option<&str>) -> SmallRequest {
        let delete = |id: usize| SmallWrite {
            id: DocumentId::trusted(id.to_string()),
            version: None,
            content: None,
            returns_document: false,
        };
        SmallRequest {
            job: JobId::generate(),
            author: None,
            idempotency: key.map(|key| (key.to_owned(), [0; 32])),
            arrived_at: DateTime::default(),
            writes: ids.map(delete).collect(),
        }
    }

    #[test]
    fn a_new_call_starts_at_a_repeated_id_or_key_and_at_the_limit() {
        let requests = [
            [deletes(0..1, Some("a")), deletes(1..2, Some("b"))],
            [deletes(1..2, Some("a")), deletes(2..3, None)],
            [deletes(3..4, Some("a")), deletes(4..103, None)],
            [deletes(103..104, None), deletes(104..105, None)],
        ];
        let calls = split_into_calls(requests.as_flattened());
        assert_eq!(Vec::from_iter(calls.iter().map(|call| call.len())), [2; 4]);
    }
}
