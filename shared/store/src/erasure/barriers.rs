//! Keeps a request's writes from storing anything about a document that is being erased, or from
//! bringing back one that has been.

use std::collections::HashMap;

use penstock_domain::write::{Erasure, Write};
use penstock_wire::{DocumentId, IndexId, JobId};

use crate::{
    db::{Statement, Transaction, result_row, statements},
    error::Result,
    ingest::gate::NewJob,
};

result_row! {
    struct Barrier { id: DocumentId, erased_version: Option<i64>, is_stored_again: bool }
}

statements! {
    fn find(index: IndexId, ids: Vec<&DocumentId>) -> Vec<Barrier> = "
        SELECT id, erased_version,
               (SELECT body FROM documents d WHERE index_id = {index} AND d.id = named.id) IS NOT NULL AS is_stored_again
        FROM unnest({ids}) AS named (id), erasure_of({index}, id)";

    fn hide_key(job: JobId) = "UPDATE jobs SET idempotency_key = erased_key(idempotency_key) WHERE id = {job}";
}

/// Bars those of a request's writes that an erasure stands in the way of. The caller holds their documents'
/// locks. If the request's idempotency key holds a barred id, this returns a statement to follow the job's insert.
pub(crate) async fn bar_erased(
    transaction: &Transaction,
    id: JobId,
    job: &NewJob<'_>,
    writes: &mut [Write<'_>],
) -> Result<Option<Statement>> {
    let named = writes.iter().filter_map(Write::id).collect();
    let erasure = |Barrier { id, erased_version, is_stored_again }| match erased_version {
        Some(version) => (id, Erasure::Complete { version, is_stored_again }),
        None => (id, Erasure::UnderWay),
    };
    let found = transaction.run(find(job.index.id, named)).await?;
    let erasures = HashMap::<_, _>::from_iter(found.into_iter().map(erasure));
    let bar = |write: &mut Write| write.bar(*erasures.get(write.id()?)?);
    let barred = Vec::from_iter(writes.iter_mut().filter_map(bar));
    let key = job.idempotency.map_or("", |idempotency| idempotency.key);
    Ok(barred.iter().any(|id| key.contains(id.as_str())).then(|| hide_key(id)))
}
