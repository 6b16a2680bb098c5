//! Turns the kept states of a document into the changes that led to them.
//!
//! Only states that had content are kept. So a delete shows as a state that no other follows at the
//! moment of its replacement, and a creation as one that follows none.

use chrono::{DateTime, Utc};
use penstock_wire::{ChangeAction, DocumentChange, JobId};
use serde_json::value::RawValue;

use super::diff::Diff;

/// One state of a document.
#[derive(Debug, Clone)]
pub struct Version {
    pub body: String,
    pub written_at: DateTime<Utc>,
    pub written_by: Option<JobId>,
    /// `None` for the current state.
    pub replacement: Option<Replacement>,
}

/// The write that ended a state.
#[derive(Debug, Clone, Copy)]
pub struct Replacement {
    pub at: DateTime<Utc>,
    pub by: JobId,
}

/// Consecutive states of one document, newest first.
#[derive(Debug)]
pub struct Timeline {
    pub versions: Vec<Version>,
    /// Whether the last is the oldest that is kept. If not, it only serves the diff of the one after it.
    pub is_whole: bool,
    pub history_from: DateTime<Utc>,
}

impl Timeline {
    /// The changes, newest first. Who made them is left for the caller to fill in.
    pub fn changes(&self) -> serde_json::Result<Vec<DocumentChange>> {
        let (mut changes, mut followed_at) = (Vec::new(), None);
        for (place, version) in self.versions.iter().enumerate() {
            if let Some(end) = version.replacement.filter(|end| Some(end.at) != followed_at) {
                changes.push(change(end.at, Some(end.by), ChangeAction::Deleted));
            }
            followed_at = Some(version.written_at);
            let ends_as_it_starts = |it: &Version| it.replacement.map(|end| end.at) == followed_at;
            let (action, diff) = match self.versions.get(place + 1) {
                Some(earlier) if ends_as_it_starts(earlier) => {
                    (ChangeAction::Updated, Diff::between(&earlier.body, &version.body)?)
                }
                None if !self.is_whole => break,
                None if version.written_at < self.history_from => {
                    (ChangeAction::Written, Diff::default())
                }
                _ => (ChangeAction::Created, Diff::default()),
            };
            changes.push(DocumentChange {
                document: Some(RawValue::from_string(version.body.clone())?),
                diff: diff.fields,
                diff_is_partial: diff.is_partial,
                ..change(version.written_at, version.written_by, action)
            });
        }
        Ok(changes)
    }

    /// The time of the newest change that is left out, if any is.
    pub fn continues_at(&self) -> Option<DateTime<Utc>> {
        self.versions.last().filter(|_| !self.is_whole).map(|oldest| oldest.written_at)
    }
}

fn change(at: DateTime<Utc>, job_id: Option<JobId>, action: ChangeAction) -> DocumentChange {
    DocumentChange {
        at,
        action,
        job_id,
        job_kind: None,
        key_id: None,
        key_name: None,
        document: None,
        diff: Vec::new(),
        diff_is_partial: false,
    }
}

#[cfg(test)]
mod tests {
    use ChangeAction::{Created, Deleted, Updated, Written};

    use super::*;

    fn at(second: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(second, 0).expect("a small number")
    }

    /// Each state is given by the seconds at which it starts and ends.
    fn actions(
        spans: &[(i64, Option<i64>)],
        is_whole: bool,
        from: i64,
    ) -> Vec<(i64, ChangeAction)> {
        let version = |(start, end): &(i64, Option<i64>)| Version {
            body: format!(r#"{{"n":{start}}}"#),
            written_at: at(*start),
            written_by: None,
            replacement: end.map(|end| Replacement { at: at(end), by: JobId::generate() }),
        };
        let versions = spans.iter().map(version).collect();
        let changes = Timeline { versions, is_whole, history_from: at(from) }.changes();
        changes.expect("valid bodies").iter().map(|it| (it.at.timestamp(), it.action)).collect()
    }

    #[test]
    fn a_gap_between_states_is_a_delete_and_a_creation() {
        assert_eq!(
            actions(&[(5, Some(6)), (2, Some(3)), (1, Some(2))], true, 0),
            [(6, Deleted), (5, Created), (3, Deleted), (2, Updated), (1, Created)]
        );
    }

    #[test]
    fn the_oldest_state_is_not_called_a_creation_unless_that_is_known() {
        let spans = [(3, None), (1, Some(3))];
        assert_eq!(actions(&spans, true, 2), [(3, Updated), (1, Written)]);
        assert_eq!(actions(&spans, false, 0), [(3, Updated)]);
    }
}
