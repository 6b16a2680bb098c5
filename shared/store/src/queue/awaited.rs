//! Read your writes: what a key's search has to wait for, so that it sees what that key has just done.

use chrono::{DateTime, Utc};
use penstock_domain::name::IndexName;
use penstock_wire::{IndexId, KeyId, OrganizationId, Slug};

use super::Queue;
use crate::{
    catalog::indexes::IndexRecord,
    db::{result_row, statements},
    error::Result,
    tenancy::access::Caller,
};

result_row! {
    /// The index that a search reads, and whether it can be read now.
    #[derive(Clone)]
    pub struct SearchTarget {
        pub index: IndexRecord,
        /// The search names an alias, whose index lacks some of what it was given before the move.
        pub is_filling: bool,
        /// The caller's key has just made a change that searches do not see yet, and soon will.
        pub awaits_own_changes: bool,
    }
}

statements! {
    fn find(
        organization: OrganizationId, id: Option<IndexId>, slug: &Slug, name: &IndexName, key: KeyId,
        arrived: DateTime<Utc>,
    ) -> Option<SearchTarget> = "
        SELECT (index).*, is_filling, awaits_own_changes
        FROM find_for_search({organization}, {id}, {slug}, {name}, {key}, {arrived})";

    fn set_changed_by(index: IndexId, key: KeyId) =
        "UPDATE indexes SET changed_by = {key}, changed_at = clock() WHERE id = {index}";
}

impl Queue {
    pub async fn search_target(
        &self,
        caller: &Caller,
        name: &IndexName,
    ) -> Result<Option<SearchTarget>> {
        let Caller { organization, key, checked_at, .. } = *caller;
        self.db.query(find(organization, name.id(), name.slug(), name, key, checked_at)).await
    }

    /// Has this key's searches wait for the change that it has just made to an index's schema or rules.
    pub async fn await_settings(&self, index: IndexId, key: KeyId) -> Result<()> {
        self.db.query(set_changed_by(index, key)).await
    }
}
