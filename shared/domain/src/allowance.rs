//! The monthly allowance for what free writes store.
//!
//! Two kinds of write cost nothing and still take room: one that fails is kept with its payload, and
//! a versioned delete of an id that was never stored leaves a tombstone. Without a bound, a tenant
//! on any plan could fill the database with them.

use std::collections::HashSet;

use penstock_wire::{DocumentId, FailureCode, WriteError, limits};

use crate::{
    plan::{Outcome, PlannedDocument, PlannedWrite, WritePlan},
    write::Submitted,
};

/// The allowance of a plan that has no writes at all.
const BASE_BYTES: i64 = 64 * 1024;
const BYTES_PER_PAID_WRITE: i64 = 1024;
/// About what a failure or a tombstone takes in PostgreSQL, beside its id and payload.
const ROW_BYTES: usize = 256;

pub const ALLOWANCE_SPENT: &str = "the plan's monthly allowance for failed writes, and for \
    versioned deletes of ids that were never stored, has too little left";

/// The month's allowance in bytes, for a tenant that has paid for this many writes.
pub fn monthly_bytes(paid_writes: i64) -> i64 {
    paid_writes.saturating_mul(BYTES_PER_PAID_WRITE).saturating_add(BASE_BYTES)
}

/// Whether a request's failures are stored with their payloads, which a replay needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Payloads {
    Kept,
    Dropped,
}

/// What a request takes from the allowance.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FreeStorage {
    pub bytes: i64,
    pub payloads: Payloads,
}

impl FreeStorage {
    /// What the request takes if all of it is kept. `submitted` gives the payloads that count.
    pub fn of(plan: &WritePlan, submitted: &[Submitted]) -> Self {
        let row = |id: Option<&DocumentId>| ROW_BYTES + id.map_or(0, |id| id.as_str().len());
        let tombstones = plan.documents.iter().filter(|row| is_new_tombstone(row));
        let mut bytes: usize = tombstones.map(|tombstone| row(Some(&tombstone.id))).sum();
        for (position, PlannedWrite { id, outcome }) in plan.writes.iter().enumerate() {
            if let Outcome::Failed { errors, superseded, .. } = outcome {
                let payload =
                    submitted.get(position).filter(|_| !superseded).and_then(replay_payload);
                bytes += row(id.as_ref()) + payload.map_or(0, str::len);
                // The first error is part of a row's usual size.
                bytes += errors.iter().skip(1).map(|error| error.message.len()).sum::<usize>();
            }
        }
        Self { bytes: bytes as i64, payloads: Payloads::Kept }
    }
}

/// The text that a failure of this write keeps for its replay. An oversized write keeps none.
pub fn replay_payload<'a>(write: &'a Submitted) -> Option<&'a str> {
    Some(&*write.json).filter(|json| json.len() <= limits::DOCUMENT_BYTES)
}

/// Cuts down a request that takes more than the `remaining` bytes: first its failures lose their
/// payloads, and then its new tombstones fail. Returns `None` if it must be refused as a whole.
/// A request that changes a document is never refused for this.
pub fn cut_down(plan: &mut WritePlan, remaining: i64) -> Option<FreeStorage> {
    let bare = |plan: &WritePlan| FreeStorage {
        payloads: Payloads::Dropped,
        ..FreeStorage::of(plan, &[])
    };
    if bare(plan).bytes > remaining {
        if !plan.documents.iter().any(|row| row.changed_by.is_some()) {
            return None;
        }
        fail_new_tombstones(plan);
    }
    Some(bare(plan))
}

fn is_new_tombstone(row: &PlannedDocument) -> bool {
    row.is_new && row.changed_by.is_none()
}

fn fail_new_tombstones(plan: &mut WritePlan) {
    let refused: HashSet<_> =
        plan.documents.extract_if(.., |row| is_new_tombstone(row)).map(|row| row.id).collect();
    for PlannedWrite { id, outcome } in &mut plan.writes {
        if outcome.result().is_some() && id.as_ref().is_some_and(|id| refused.contains(id)) {
            let error = WriteError::new(FailureCode::QuotaExceeded, ALLOWANCE_SPENT).at("_version");
            *outcome = Outcome::Failed { errors: vec![error], superseded: false, version: None };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::{
        plan::{Stored, plan},
        schema::Schema,
        write::{Operation, Write},
    };

    fn deletes(items: &[&'static str]) -> Vec<Submitted<'static>> {
        let delete = |json: &&'static str| Submitted::new(Operation::Delete, None, *json);
        items.iter().map(delete).collect()
    }

    /// Against an index that holds only the document `held`.
    fn planned(submitted: &[Submitted]) -> WritePlan {
        let schema = Schema::default();
        let writes = submitted.iter().map(|write| Write::read(write, &schema)).collect();
        let held = Stored { hash: Some([1; 16]), ..Stored::default() };
        let stored = HashMap::from([(DocumentId::trusted("held".to_owned()), held)]);
        plan(&schema, writes, stored).expect("nothing is patched")
    }

    #[test]
    fn only_failures_and_new_tombstones_draw_on_it() {
        let free = deletes(&[r#"{"id":"held","_version":1}"#, r#""unknown""#]);
        assert_eq!(FreeStorage::of(&planned(&free), &free).bytes, 0);
        let counted = deletes(&[r#"{"id":"new","_version":1}"#, "true"]);
        assert_eq!(FreeStorage::of(&planned(&counted), &counted).bytes, (256 + 3) + (256 + 4));
    }

    #[test]
    fn payloads_go_first_and_a_request_that_changes_nothing_is_refused() {
        let submitted = deletes(&[r#"{"id":"new","_version":1}"#, "true"]);
        let mut plan = planned(&submitted);
        let bare = FreeStorage { bytes: 515, payloads: Payloads::Dropped };
        assert_eq!((cut_down(&mut plan, 515), plan.documents.len()), (Some(bare), 1));
        assert_eq!(cut_down(&mut plan, 514), None);
    }

    #[test]
    fn a_delete_of_what_exists_passes_with_nothing_left() {
        let mut plan = planned(&deletes(&[r#"{"id":"new","_version":1}"#, r#""held""#]));
        assert!(cut_down(&mut plan, 0).is_some());
        let stored: Vec<_> = plan.documents.iter().map(|row| row.id.as_str()).collect();
        let succeeded: Vec<_> =
            plan.writes.iter().map(|it| it.outcome.result().is_some()).collect();
        assert_eq!((stored, succeeded), (vec!["held"], vec![false, true]));
    }
}
