//! The transaction that makes a request's writes durable: lock and read, plan, then store and commit.
//!
//! It takes two round trips, and one more for each further 4 MiB of documents, or if it has to read
//! the allowance for failed writes or store new fields. Most small requests need only [one](super::one_call).

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use penstock_domain::{
    allowance::{ALLOWANCE_SPENT, FreeStorage, Payloads, cut_down},
    plan::{self, Stored, TooMuchToPatch, WritePlan},
    queue::Lane,
    schema::Schema,
    write::{Operation, Submitted, Write},
};
use penstock_wire::{DocumentId, JobId, KeyId, ReceiptId, WriteError};

use super::{
    Ingest,
    apply::{self, PlanTarget},
    dead_letters,
    gate::{self, Gate, NewJob},
    idempotency::Attempt,
    jobs::{self, JobRecord},
    receipts::{self, ReceiptRecord},
    replay,
    stored::NamedDocuments,
    syncs,
};
use crate::{
    catalog::{collections, indexes::IndexRecord},
    db::Transaction,
    erasure::barriers,
    error::{Error, Result},
    tenancy::{
        allowance::{self, Allowance},
        usage::{self, Charged},
    },
    webhooks::events,
};

/// The job that a request of writes is about to make, and the terms on which it is accepted.
pub struct WriteJob<'a> {
    pub job: NewJob<'a>,
    /// The `kind` that the job shows.
    pub kind: &'static str,
    /// When the request's key was checked, by the database's clock.
    pub arrived_at: DateTime<Utc>,
    /// Bounds the organization's pending writes, unless its plan does.
    pub backlog_cap: i64,
    /// The key whose searches are to wait for the writes, since its client expects to see them at once.
    pub awaited_by: Option<KeyId>,
}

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
        charged: Charged,
        /// The documents of the writes that asked for them, by position.
        returned: HashMap<usize, String>,
    },
    /// The request's idempotency key belongs to this earlier job.
    Repeated(JobId),
}

/// A request that holds its locks.
struct LockedRequest<'a> {
    request: &'a WriteJob<'a>,
    gate: Gate,
    submitted: &'a [Submitted<'a>],
    is_replay: bool,
}

impl Ingest {
    /// Stores writes as one job.
    pub async fn accept(&self, request: &WriteJob<'_>, writes: Writes<'_>) -> Result<Acceptance> {
        let (submitted, refused) = match writes {
            Writes::Submitted(submitted) => (submitted, HashMap::new()),
            Writes::Screened(submitted, refused) => (submitted, refused),
            Writes::Replay(only) => return self.replay(request, only).await,
        };
        let job = &request.job;
        let mut writes = parse(&submitted, &refused, &job.index.live.schema);
        if let Some(accepted) = self.try_one_call(request, &writes).await? {
            return Ok(accepted);
        }
        let mut lock_everything = false;
        loop {
            let named = NamedDocuments::by(&writes);
            let all_locks = lock_everything.then(|| gate::lock_all_documents(job.index.id));
            let reads = (all_locks, named.lock_and_read(job.index.id));
            let (transaction, gate, (_, rows)) = match gate::enter_by(&self.db, job, reads).await? {
                Attempt::First(entered) => entered,
                Attempt::Repeated(job) => return Ok(Acceptance::Repeated(JobId(job))),
            };
            let stored = named.states(rows);
            // The ids, and so the locks and the stored states, do not depend on the schema.
            if let Some(schema) = &gate.changed_schema {
                writes.clear();
                writes = parse(&submitted, &refused, schema);
            }
            let locked = LockedRequest { request, gate, submitted: &submitted, is_replay: false };
            match locked.commit(transaction, writes, stored).await {
                // With every lock, no other request can get there first again.
                Err(Error::SchemaChanged) if !lock_everything => lock_everything = true,
                outcome => return outcome,
            }
            writes = parse(&submitted, &refused, &job.index.live.schema);
        }
    }

    /// A replay learns its ids only by reading the dead letters, so it takes all the locks first.
    async fn replay(
        &self,
        request: &WriteJob<'_>,
        only: Option<Vec<String>>,
    ) -> Result<Acceptance> {
        let index = request.job.index.id;
        let (transaction, gate, chosen) =
            match gate::enter(&self.db, &request.job, replay::choose(index, only)).await? {
                Attempt::First(entered) => entered,
                Attempt::Repeated(job) => return Ok(Acceptance::Repeated(JobId(job))),
            };
        let submitted: Vec<_> = chosen.into_iter().map(Submitted::from).collect();
        let locked = LockedRequest { request, gate, submitted: &submitted, is_replay: true };
        let writes = parse(&submitted, &HashMap::new(), locked.schema());
        let named = NamedDocuments::by(&writes);
        let stored = named.states(transaction.run(named.lock_and_read(index)).await?);
        locked.commit(transaction, writes, stored).await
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

impl LockedRequest<'_> {
    fn schema(&self) -> &Schema {
        self.gate.changed_schema.as_ref().unwrap_or(&self.request.job.index.live.schema)
    }

    async fn commit(
        self,
        transaction: Transaction,
        mut writes: Vec<Write<'_>>,
        stored: Result<HashMap<DocumentId, Stored>, TooMuchToPatch>,
    ) -> Result<Acceptance> {
        let WriteJob { job: new_job, kind, backlog_cap, awaited_by, .. } = self.request;
        let job = JobId::generate();
        let hide_key = match self.gate.has_erasures {
            true => barriers::bar_erased(&transaction, job, new_job, &mut writes).await?,
            false => None,
        };
        let planned = stored.and_then(|stored| {
            let sync = self.gate.sync_under_way;
            let noted = sync.map(|sync| syncs::note_ids(sync, new_job, &writes, &stored));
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
        if let Some(schema) = &plan.changed_schema {
            let Gate { live_collection, revision, .. } = self.gate;
            let update = collections::set_schema(live_collection, revision, schema);
            if transaction.run(update).await?.is_none() {
                return transaction.rollback(Err(Error::SchemaChanged)).await;
            }
        }
        if self.gate.collection_in_doubt {
            plan.queue_every_write();
        }
        let needs_charging = plan.queued().next().is_some();
        if self.gate.is_asleep {
            plan.complete_changes();
        }
        if self.is_replay {
            plan.supersede_all_refused_writes();
        }

        let IndexRecord { id: index, organization, .. } = *new_job.index;
        let queued = plan.queued().count();
        let target = PlanTarget {
            index,
            at: self.gate.now,
            first_receipt: ReceiptId { job, position: 0 },
            lane: Lane::for_request(queued),
            has_dead_letters: self.gate.has_dead_letters,
            awaited_by: *awaited_by,
        };
        let refused = dead_letters::refused_writes(&plan, self.submitted, free.payloads);
        let mut statements = Vec::from_iter(noted);
        apply::apply_plan(&transaction, &mut statements, target, &plan, &refused).await?;
        statements.extend(hide_key);
        statements.extend((free.bytes > 0).then(|| allowance::spend(organization, free.bytes)));
        // Deletes alone are never checked, so a tenant that is over its limits can always shrink.
        let only_deletes = self.submitted.iter().all(|write| write.operation == Operation::Delete);
        let (paid, growth) = (plan.paid_writes(), plan.growth);
        let charge = needs_charging.then(|| {
            usage::charge(
                organization,
                index,
                job,
                paid,
                growth,
                queued,
                !only_deletes,
                *backlog_cap,
            )
        });
        let insert_job = jobs::insert_job(job, self.gate.now, new_job, kind, &plan);
        let record = (insert_job, receipts::record_refused_writes(job, &plan));
        let announce = (queued == 0).then(|| events::announce_ended_jobs(index, vec![job]));
        let (_, (), announced, charged) =
            transaction.commit((record, statements, announce, charge)).await?;
        let mut charged = charged.unwrap_or_default();
        charged.needs_wake_up |= announced == Some(true);

        let returned = std::mem::take(&mut plan.returned);
        let receipts = ReceiptRecord::of_plan(job, index, plan);
        let job = JobRecord::accepted(job, index, kind, self.gate.now, &receipts);
        let job = JobRecord { key: new_job.key(), import: new_job.import(), ..job };
        Ok(Acceptance::New { job, receipts, charged, returned })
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
        let allowance =
            transaction.run(allowance::read(self.request.job.index.organization)).await?;
        Ok(match allowance.and_then(Allowance::remaining_bytes) {
            Some(remaining) if wanted.bytes > remaining => {
                let payloads = if self.is_replay { Payloads::Kept } else { Payloads::Dropped };
                cut_down(plan, remaining).map(|cut| FreeStorage { payloads, ..cut })
            }
            _ => Some(wanted),
        })
    }
}
