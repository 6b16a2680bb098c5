//! How far back an index's history goes, and the index's own term for it.

use chrono::{DateTime, Utc};
use penstock_wire::IndexId;

use super::History;
use crate::{
    db::{One, Pipeline, statements},
    error::Result,
    ingest::gate,
};

statements! {
    pub(super) fn starts_at(index: IndexId) -> One<Option<DateTime<Utc>>> = "SELECT history_starts_at({index})";

    fn lock_start(index: IndexId) = "SELECT FROM indexes i, retention_horizon WHERE i.id = {index} FOR SHARE";

    /// What the old term has let go stays gone, and with a term of 0 so does everything up to now.
    pub(crate) fn set_seconds(index: IndexId, seconds: Option<i64>) = "
        UPDATE indexes SET history_seconds = {seconds},
                           history_from = greatest(history_starts_at(id), clock() - {seconds} * interval '1 second')
        WHERE id = {index}";
}

/// Reads where an index's history starts, and keeps it there until the transaction ends.
pub(super) fn hold_start(index: IndexId) -> impl Pipeline<Output = ((), Option<DateTime<Utc>>)> {
    (lock_start(index), starts_at(index))
}

impl History {
    /// Sets for how long an index keeps earlier states. `None` is for as long as jobs are kept.
    pub async fn set_term(&self, index: IndexId, seconds: Option<i64>) -> Result<()> {
        self.db.transact(vec![gate::lock_all_documents(index), set_seconds(index, seconds)]).await
    }
}
