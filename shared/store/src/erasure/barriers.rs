//! Keeps a request's writes from storing anything about a document that is being erased, or from
//! bringing back one that has been.

use std::collections::HashMap;

use penstock_domain::write::{Erasure, Write};
use penstock_wire::{DocumentId, IndexId};

use crate::{
    db::{Transaction, result_row, statements},
    error::Result,
};

result_row! {
    struct Barrier { id: DocumentId, erased_version: Option<i64> }
}

statements! {
    fn find(index: IndexId, ids: Vec<&DocumentId>) -> Vec<Barrier> =
        "SELECT * FROM unnest({ids}) AS id, erasure_of({index}, id)";
}

/// Bars those of the writes that an erasure stands in the way of. The caller holds their documents' locks.
pub(crate) async fn bar_erased(
    transaction: &Transaction,
    index: IndexId,
    writes: &mut [Write<'_>],
) -> Result<()> {
    let found = transaction.run(find(index, writes.iter().filter_map(Write::id).collect())).await?;
    let erasure =
        |it: Barrier| (it.id, it.erased_version.map_or(Erasure::UnderWay, Erasure::UpToVersion));
    let erasures = HashMap::<_, _>::from_iter(found.into_iter().map(erasure));
    for write in writes {
        if let Some(erasure) = write.id().and_then(|id| erasures.get(id)) {
            write.bar(*erasure);
        }
    }
    Ok(())
}
