//! Accepts a small request by one call to PostgreSQL, which holds no lock across the network.
//!
//! It is for upserts and deletes that each change their document. For those
//! [`plan`](penstock_domain::plan::plan) has nothing to decide: the document is replaced and queued.
//! The call declines any other request, which then takes the two round trips of `accept`.

use std::{collections::HashSet, time::Duration};

use chrono::{DateTime, Utc};
use penstock_domain::{
    queue::Lane,
    write::{Replacement, Write},
};
use penstock_wire::{CollectionId, DocumentId, IndexId, JobId, OrganizationId, ReceiptId, Status};

use super::{
    accept::{Acceptance, WriteJob},
    gate::Stripes,
    jobs::JobRecord,
    receipts::{ReceiptRecord, decode_result},
};
use crate::{
    catalog::indexes::IndexRecord,
    db::{Database, result_row, statements},
    error::Result,
    tenancy::usage::Charged,
};

/// A call that is declined has sent its documents in vain, so only small requests try one.
const MOST_WRITES: usize = 100;
const MOST_BYTES: usize = 256 * 1024;

/// How long after its key was checked a request may still get its locks this way. The call commits
/// by itself, even if it was delayed until its caller had given up. A 503 asks for a pause as long as
/// this, so such a call cannot land over the write that its caller makes next.
const TIME_TO_LOCK: Duration = Duration::from_secs(2);

result_row! {
    struct AcceptedRow { created_at: DateTime<Utc>, results: Vec<i16>, charged: Charged }
}

statements! {
    #[expect(clippy::too_many_arguments, reason = "one for each of the function's")]
    fn accept_in_one_call(
        job: JobId, organization: OrganizationId, index: IndexId, collection: CollectionId, fields: usize,
        kind: &str, key: Option<&str>, fingerprint: Option<&[u8]>, not_after: DateTime<Utc>,
        backlog_cap: i64, lane: Lane, stripes: Option<Vec<i32>>, ids: Vec<&DocumentId>,
        versions: Vec<Option<i64>>, hashes: Vec<Option<&[u8]>>, bodies: Vec<Option<&str>>,
    ) -> Option<AcceptedRow> = "
        SELECT * FROM accept_in_one_call(
            {job}, {organization}, {index}, {collection}, {fields}, {kind}, {key}, {fingerprint},
            {not_after}, {backlog_cap}, {lane}, {stripes}, {ids}, {versions}, {hashes}, {bodies})";
}

/// Returns `None`, having changed nothing, unless the request is one for this path.
pub(super) async fn try_accept(
    db: &Database,
    request: &WriteJob<'_>,
    writes: &[Write<'_>],
) -> Result<Option<Acceptance>> {
    let Some(writes) = few_replacements(writes).filter(|_| request.job.sync.is_none()) else {
        return Ok(None);
    };
    let (IndexRecord { id: index, organization, live, .. }, job) =
        (request.job.index, JobId::generate());
    let (key, fingerprint) = request.job.key_and_fingerprint();
    let call = accept_in_one_call(
        job,
        *organization,
        *index,
        live.id,
        live.schema.fields().len(),
        request.kind,
        key,
        fingerprint,
        request.arrived_at + TIME_TO_LOCK,
        request.backlog_cap,
        Lane::for_request(writes.len()),
        Stripes::of(writes.iter().map(|write| write.id)).0,
        writes.iter().map(|write| write.id).collect(),
        writes.iter().map(|write| write.version).collect(),
        writes.iter().map(|write| Some(&write.content?.hash[..])).collect(),
        writes.iter().map(|write| Some(write.content?.body.as_str())).collect(),
    );
    let Some(AcceptedRow { created_at, results, charged }) = db.query(call).await? else {
        return Ok(None);
    };
    let receipt = |(position, (write, result)): (i32, (&Replacement, i16))| ReceiptRecord {
        id: ReceiptId { job, position },
        index: *index,
        document: Some(write.id.clone()),
        status: Status::Pending,
        result: decode_result(result),
        errors: Vec::new(),
    };
    let receipts: Vec<_> = (0..).zip(writes.iter().zip(results)).map(receipt).collect();
    let job = JobRecord::accepted(job, *index, request.kind, created_at, &receipts);
    Ok(Some(Acceptance::New { job, receipts, charged }))
}

/// The writes as replacements, if they are few and small, and each is of a different document.
fn few_replacements<'a>(writes: &'a [Write]) -> Option<Vec<Replacement<'a>>> {
    if !(1..=MOST_WRITES).contains(&writes.len()) {
        return None;
    }
    let writes = writes.iter().map(Write::replacement).collect::<Option<Vec<_>>>()?;
    let bytes: usize = writes.iter().filter_map(|write| Some(write.content?.body.len())).sum();
    let ids: HashSet<_> = writes.iter().map(|write| write.id).collect();
    (bytes <= MOST_BYTES && ids.len() == writes.len()).then_some(writes)
}
