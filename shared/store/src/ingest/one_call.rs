//! Accepts small requests by one call to PostgreSQL, which holds no lock across the network. Those
//! that reach a process together, for the same index, share the call.
//!
//! It is for upserts and deletes that each change their document. For those
//! [`plan`](penstock_domain::plan::plan) has nothing to decide: the document is replaced and queued.
//! The call declines any other request, which then takes the two round trips of `accept`.

use std::{collections::HashMap, time::Duration};

use chrono::{DateTime, Utc};
use futures_util::future::join_all;
use penstock_domain::{queue::Lane, write::Write};
use penstock_wire::{
    CollectionId, DocumentId, IndexId, JobId, KeyId, OrganizationId, ReceiptId, Status,
};

use super::{
    Ingest,
    accept::{Acceptance, WriteJob},
    gate::Stripes,
    jobs::JobRecord,
    receipts::{ReceiptRecord, decode_result},
    small_request::{Common, SmallRequest, SmallWrite, split_into_calls},
};
use crate::{
    db::{Database, One, Statement, result_row, statements},
    error::{Error, Result},
    tenancy::usage::Charged,
};

/// How long after its key was checked a request may still get its locks this way. The call commits
/// by itself, even if it was delayed until its caller had given up. A 503 asks for a pause as long as
/// this, so such a call cannot land over the write that its caller makes next.
const TIME_TO_LOCK: Duration = Duration::from_secs(2);

result_row! {
    struct CallRow { declined: Option<Vec<JobId>>, stored: Option<StoredRow> }
}

result_row! {
    struct StoredRow { results: Vec<i16>, created_at: DateTime<Utc>, charged: Charged }
}

statements! {
    #[expect(clippy::too_many_arguments, reason = "one for each of the function's")]
    fn accept_in_one_call(
        organization: OrganizationId, index: IndexId, collection: CollectionId, revision: i32, kind: &str,
        are_deletes: bool, not_after: Option<DateTime<Utc>>, backlog_cap: i64, awaited_by: Option<KeyId>,
        stripes: Option<Vec<i32>>, authors: Vec<Option<KeyId>>,
        jobs: Vec<JobId>, keys: Vec<Option<&str>>, fingerprints: Vec<Option<&[u8]>>, sizes: Vec<i32>,
        lanes: Vec<Lane>, writers: Vec<JobId>, places: Vec<i32>, ids: Vec<&DocumentId>,
        versions: Vec<Option<i64>>, hashes: Vec<Option<&[u8]>>, bodies: Vec<Option<&str>>,
    ) -> One<CallRow> = "
        SELECT * FROM accept_in_one_call(
            {organization}, {index}, {collection}, {revision}, {kind}, {are_deletes}, {not_after}, {backlog_cap},
            {awaited_by}, {stripes}, {authors}, {jobs}, {keys}, {fingerprints}, {sizes}, {lanes},
            {writers}, {places}, {ids}, {versions}, {hashes}, {bodies})";
}

impl Ingest {
    /// Returns `None`, having changed nothing, unless the request is one for this path.
    pub(super) async fn try_one_call(
        &self,
        request: &WriteJob<'_>,
        writes: &[Write<'_>],
    ) -> Result<Option<Acceptance>> {
        let Some(small) = SmallRequest::new(request, writes) else { return Ok(None) };
        let (index, db) = (request.job.index, self.db.clone());
        let common = Common {
            organization: index.organization,
            index: index.id,
            collection: index.live.id,
            revision: index.live.revision,
            kind: request.kind,
            are_deletes: small.writes.iter().all(|write| write.content.is_none()),
            backlog_cap: request.backlog_cap,
            awaited_by: request.awaited_by,
        };
        let call = async move |requests: Vec<SmallRequest>| {
            let calls = split_into_calls(&requests).into_iter();
            let calls = calls.map(|together| common.accept(&db, together.iter().collect()));
            let mut outcomes: HashMap<_, _> = join_all(calls).await.into_iter().flatten().collect();
            requests.iter().map(|request| outcomes.remove(&request.job).transpose()).collect()
        };
        self.small_requests.join(common, small, call).await
    }
}

impl Common {
    /// Returns the outcome of each request that is not declined. They share an outage, but none is
    /// refused for another's sake.
    async fn accept(
        self,
        db: &Database,
        mut requests: Vec<&SmallRequest>,
    ) -> Vec<(JobId, Result<Acceptance>)> {
        while !requests.is_empty() {
            match db.query(self.statement(&requests)).await {
                Ok(CallRow { stored: Some(stored), .. }) => {
                    return self.accepted(&requests, stored);
                }
                Ok(CallRow { declined: Some(declined), .. }) => {
                    requests.retain(|request| !declined.contains(&request.job));
                }
                // Some of them may still fit, which each finds out on the longer path.
                Err(Error::QuotaExceeded(_) | Error::BacklogFull(_)) if requests.len() > 1 => break,
                Ok(_) => break,
                Err(error) => {
                    return requests.iter().map(|it| (it.job, Err(error.clone()))).collect();
                }
            }
        }
        Vec::new()
    }

    fn statement(self, requests: &[&SmallRequest]) -> Statement<One<CallRow>> {
        let each = || requests.iter();
        let writes = || each().flat_map(|request| &request.writes);
        accept_in_one_call(
            self.organization,
            self.index,
            self.collection,
            self.revision,
            self.kind,
            self.are_deletes,
            each().map(|request| request.arrived_at + TIME_TO_LOCK).min(),
            self.backlog_cap,
            self.awaited_by,
            Stripes::of(writes().map(|write| &write.id)).0,
            each().map(|request| request.author).collect(),
            each().map(|request| request.job).collect(),
            each().map(|request| Some(request.idempotency.as_ref()?.0.as_str())).collect(),
            each().map(|request| Some(&request.idempotency.as_ref()?.1[..])).collect(),
            each().map(|request| request.writes.len() as i32).collect(),
            each().map(|request| Lane::for_request(request.writes.len())).collect(),
            each().flat_map(|request| request.writes.iter().map(|_| request.job)).collect(),
            each().flat_map(|request| 0..request.writes.len() as i32).collect(),
            writes().map(|write| &write.id).collect(),
            writes().map(|write| write.version).collect(),
            writes().map(|write| Some(&write.content.as_ref()?.hash[..])).collect(),
            writes().map(|write| Some(write.content.as_ref()?.body.as_str())).collect(),
        )
    }

    fn accepted(
        self,
        requests: &[&SmallRequest],
        StoredRow { results, created_at, charged }: StoredRow,
    ) -> Vec<(JobId, Result<Acceptance>)> {
        let mut results = results.into_iter();
        let accept = |&&SmallRequest { job: id, author, ref writes, .. }: &&SmallRequest| {
            let receipt = |(position, write): (i32, &SmallWrite)| ReceiptRecord {
                id: ReceiptId { job: id, position },
                index: self.index,
                document: Some(write.id.clone()),
                status: Status::Pending,
                result: results.next().and_then(decode_result),
                errors: Vec::new(),
            };
            let receipts: Vec<_> = (0..).zip(writes).map(receipt).collect();
            let job = JobRecord::accepted(id, self.index, self.kind, created_at, &receipts);
            let job = JobRecord { key: author, ..job };
            let asking = writes.iter().enumerate().filter(|(_, write)| write.returns_document);
            let returned = asking
                .filter_map(|(position, write)| Some((position, write.content.clone()?.body)))
                .collect();
            (id, Ok(Acceptance::New { job, receipts, charged: charged.clone(), returned }))
        };
        requests.iter().map(accept).collect()
    }
}
