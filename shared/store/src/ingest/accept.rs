//! The transaction that makes a request's writes durable: lock and read, plan, then store and commit.
//!
//! It takes two round trips, and one more for each further 4 MiB of documents, or if it has to read
//! the allowance for failed writes.

use std::collections::HashMap;

use penstock_domain::{
    allowance::{ALLOWANCE_SPENT, FreeStorage, Payloads, cut_down},
    plan::{self, WritePlan},
    queue::Lane,
    schema::Schema,
    write::{Operation, Submitted, Write},
};
use penstock_wire::{JobId, ReceiptId, WriteError};

use super::{
    Ingest,
    apply::{self, PlanTarget, StoredRow},
    dead_letters,
    gate::{self, Gate, NewJob, Stripes},
    idempotency::Attempt,
    jobs::{self, JobRecord},
    receipts::{self, ReceiptRecord},
    replay, syncs,
};
use crate::{
    catalog::indexes::IndexRecord,
    db::Transaction,
    error::{Error, Result},
    tenancy::{
        allowance::{self, Allowance},
        usage,
    },
};

/// What a request asks to be written.
pub enum Writes<'a> {
    Submitted(Vec<Submitted<'a>>),
    /// Submitted writes, with an error for each position that the caller has already refused.
    Screened(Vec<Submitted<'a>>, HashMap<usize, WriteError>),
    /// The index's failures, or only those with these receipt ids or document ids.
    Replay(Option<Vec<String>>),
}

#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub enum Acceptance {
    New {
        job: JobRecord,
        receipts: Vec<ReceiptRecord>,
        quota_warning: Option<String>,
    },
    /// The request's idempotency key belongs to this earlier job.
    Repeated(JobId),
}

/// A request that holds its locks.
struct Request<'a> {
    job: &'a NewJob<'a>,
    kind: &'static str,
    backlog_cap: i64,
    gate: Gate,
    submitted: &'a [Submitted<'a>],
    is_replay: bool,
}

impl Ingest {
    /// Stores writes as one job of the given `kind`. `backlog_cap` bounds the organization's pending
    /// writes unless its plan does.
    pub async fn accept(
        &self,
        job: &NewJob<'_>,
        kind: &'static str,
        writes: Writes<'_>,
        backlog_cap: i64,
    ) -> Result<Acceptance> {
        let (submitted, refused) = match writes {
            Writes::Submitted(submitted) => (submitted, HashMap::new()),
            Writes::Screened(submitted, refused) => (submitted, refused),
            Writes::Replay(only) => return self.replay(job, kind, only, backlog_cap).await,
        };
        let mut writes = parse(&submitted, &refused, &job.index.live.schema);
        let stripes = Stripes::of(writes.iter().filter_map(Write::id));
        let stored = apply::read_stored(job.index.id, &writes);
        let (transaction, gate, stored) = match gate::enter(&self.db, job, stripes, stored).await? {
            Attempt::First(entered) => entered,
            Attempt::Repeated(job) => return Ok(Acceptance::Repeated(JobId(job))),
        };
        // The ids, and so the locks and the stored states, do not depend on the schema.
        if let Some(schema) = &gate.changed_schema {
            writes.clear();
            writes = parse(&submitted, &refused, schema);
        }
        let request =
            Request { job, kind, backlog_cap, gate, submitted: &submitted, is_replay: false };
        request.commit(transaction, writes, stored).await
    }

    /// A replay learns its ids only by reading the dead letters, so it takes all the locks first.
    async fn replay(
        &self,
        job: &NewJob<'_>,
        kind: &'static str,
        only: Option<Vec<String>>,
        backlog_cap: i64,
    ) -> Result<Acceptance> {
        let chosen = replay::choose(job.index.id, only);
        let (transaction, gate, chosen) =
            match gate::enter(&self.db, job, Stripes::All, chosen).await? {
                Attempt::First(entered) => entered,
                Attempt::Repeated(job) => return Ok(Acceptance::Repeated(JobId(job))),
            };
        let submitted: Vec<_> = chosen.into_iter().map(Submitted::from).collect();
        let request =
            Request { job, kind, backlog_cap, gate, submitted: &submitted, is_replay: true };
        let writes = parse(&submitted, &HashMap::new(), request.schema());
        let stored = transaction.run(apply::read_stored(job.index.id, &writes)).await?;
        request.commit(transaction, writes, stored).await
    }
}

fn parse<'a>(
    submitted: &'a [Submitted],
    refused: &HashMap<usize, WriteError>,
    schema: &Schema,
) -> Vec<Write<'a>> {
    let parse_one = |(position, write)| match refused.get(&position) {
        Some(error) => Write::refused(write, error.clone()),
        None => Write::read(write, schema),
    };
    submitted.iter().enumerate().map(parse_one).collect()
}

impl Request<'_> {
    fn schema(&self) -> &Schema {
        self.gate.changed_schema.as_ref().unwrap_or(&self.job.index.live.schema)
    }

    async fn commit(
        self,
        transaction: Transaction,
        writes: Vec<Write<'_>>,
        stored: Vec<StoredRow>,
    ) -> Result<Acceptance> {
        let planned = apply::by_id(stored).and_then(|stored| {
            let sync = self.gate.sync_under_way;
            let noted = sync.map(|sync| syncs::note_ids(sync, self.job, &writes, &stored));
            Ok((plan::plan(self.schema(), writes, stored)?, noted))
        });
        let (mut plan, noted) = match planned {
            Ok(planned) => planned,
            Err(refusal) => return transaction.rollback(Err(refusal.into())).await,
        };
        let Some(free) = self.fit_to_allowance(&transaction, &mut plan).await? else {
            return transaction
                .rollback(Err(Error::QuotaExceeded(ALLOWANCE_SPENT.to_owned())))
                .await;
        };
        if self.gate.collection_in_doubt {
            plan.queue_every_write();
        }
        if self.is_replay {
            plan.supersede_all_refused_writes();
        }

        let IndexRecord { id: index, organization, .. } = *self.job.index;
        let (job, queued) = (JobId::generate(), plan.queued().count());
        let target = PlanTarget {
            index,
            first_receipt: ReceiptId { job, position: 0 },
            lane: Lane::for_request(queued),
            has_dead_letters: self.gate.has_dead_letters,
        };
        let refused = dead_letters::refused_writes(&plan, self.submitted, free.payloads);
        let mut statements = Vec::from_iter(noted);
        apply::apply_plan(&transaction, &mut statements, target, &plan, &refused).await?;
        statements.extend((free.bytes > 0).then(|| allowance::spend(organization, free.bytes)));
        // Deletes alone are never checked, so a tenant that is over its limits can always shrink.
        let only_deletes = self.submitted.iter().all(|write| write.operation == Operation::Delete);
        let charge = (queued > 0 && !only_deletes).then(|| {
            usage::charge(
                organization,
                job,
                plan.paid_writes(),
                plan.growth,
                queued,
                self.backlog_cap,
            )
        });
        let insert_job = jobs::insert_job(job, self.job, self.kind, &plan);
        let last = (insert_job, receipts::record_refused_writes(job, &plan), statements, charge);
        let (created_at, _, _, quota_warning) = transaction.commit(last).await?;

        let receipts = ReceiptRecord::of_plan(job, index, plan);
        let job = JobRecord::accepted(job, index, self.kind, created_at, &receipts);
        Ok(Acceptance::New { job, receipts, quota_warning: quota_warning.flatten() })
    }

    /// Cuts the plan down to what is left of the allowance for free writes, and returns what it
    /// takes from that. `None` if the whole request has to be refused.
    async fn fit_to_allowance(
        &self,
        transaction: &Transaction,
        plan: &mut WritePlan,
    ) -> Result<Option<FreeStorage>> {
        // A replay that fails again only moves payloads that are stored already, so they are free.
        let wanted = FreeStorage::of(plan, if self.is_replay { &[] } else { self.submitted });
        if wanted.bytes == 0 {
            return Ok(Some(wanted));
        }
        let allowance = transaction.run(allowance::read(self.job.index.organization)).await?;
        Ok(match allowance.and_then(Allowance::remaining_bytes) {
            Some(remaining) if wanted.bytes > remaining => {
                let payloads = if self.is_replay { Payloads::Kept } else { Payloads::Dropped };
                cut_down(plan, remaining).map(|cut| FreeStorage { payloads, ..cut })
            }
            _ => Some(wanted),
        })
    }
}
