//! An index as Typesense's routes show it, which is far cheaper to read than its status.

use chrono::{DateTime, Utc};
use penstock_wire::{IndexId, OrganizationId};

use super::{Catalog, indexes::IndexRecord};
use crate::{
    db::{result_row, statements},
    error::{Error, Result},
    tenancy::{access::Caller, binding::Binding},
};

result_row! {
    pub struct IndexSummary {
        pub index: IndexRecord,
        pub created_at: DateTime<Utc>,
        pub documents: i64,
        pub synonym_sets: Vec<String>,
        pub curation_sets: Vec<String>,
    }
}

/// Every index that has not been deleted, as an [`IndexSummary`].
const SUMMARIES: &str = "
    SELECT i.*, s.documents,
           ARRAY(SELECT set_name FROM rule_set_uses
                 WHERE index_id = i.index_id AND kind = 'synonym' ORDER BY 1) AS synonym_sets,
           ARRAY(SELECT set_name FROM rule_set_uses
                 WHERE index_id = i.index_id AND kind = 'curation' ORDER BY 1) AS curation_sets
    FROM index_records i, counts_of(i.index_id) s WHERE i.deleted_at IS NULL";

statements! {
    fn find(index: IndexId) -> Option<IndexSummary> = "{SUMMARIES} AND i.index_id = {index}";

    fn list(organization: OrganizationId, binding: Binding) -> Vec<IndexSummary> = "
        {SUMMARIES} AND i.organization_id = {organization} AND i.index_id = coalesce({binding}, i.index_id)
        ORDER BY i.created_at DESC";
}

impl Catalog {
    pub async fn summary(&self, index: IndexId) -> Result<IndexSummary> {
        self.db.query(find(index)).await?.ok_or(Error::NotFound("index"))
    }

    /// The indexes that the caller may use, newest first.
    pub async fn summaries(&self, caller: &Caller) -> Result<Vec<IndexSummary>> {
        let mut summaries = self.db.query(list(caller.organization, caller.binding)).await?;
        summaries.retain(|summary| caller.may_name(&summary.index.name));
        Ok(summaries)
    }
}
