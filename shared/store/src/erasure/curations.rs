//! Takes erased ids out of an index's curations.

use std::collections::HashSet;

use penstock_wire::{DocumentId, IndexId, JobId};

use crate::{
    catalog::rules::{self, RuleRecord},
    db::{Statement, Transaction},
    error::Result,
};

/// Returns a statement for each curation that pins or hides one of the ids. The caller holds all of the
/// index's document locks.
pub(super) async fn without_ids(
    transaction: &Transaction,
    index: IndexId,
    job: JobId,
    ids: &[&DocumentId],
) -> Result<Vec<Statement>> {
    let ids = HashSet::<_>::from_iter(ids.iter().map(|id| id.as_str()));
    let change = |RuleRecord { kind, id, body, .. }| {
        let mut rule = body?;
        // A curation that is left with no effect is not valid, and is deleted.
        rule.remove_documents(|id| ids.contains(id))
            .then(|| rules::upsert(index, kind, &id, rule.check().is_ok().then_some(&rule), job))
    };
    let all = transaction.run(rules::changed_after(index, 0, None)).await?;
    Ok(all.into_iter().filter_map(change).collect())
}
