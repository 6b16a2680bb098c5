//! The transaction that makes a request durable: lock and read, plan, then write and commit.
//! It takes two round trips whatever the size of the request.

use std::collections::{BTreeSet, HashMap};

use penstock_domain::{
    ids::{DocumentId, IndexId, JobId, ReceiptId},
    limits,
    plan::{self, Outcome, Plan, Stored},
    write::{Operation, Submitted, Write},
};
use sha2::{Digest, Sha256};
use tokio_postgres::Row;

use crate::{
    Error, JobRecord, OpenIndex, ReceiptRecord, Result, Store, documents, failures, jobs,
    outbox::Lane,
    session::Transaction,
    statement::{Statement, sql},
    usage,
};

pub struct NewJob<'a> {
    pub index: &'a OpenIndex,
    pub kind: &'static str,
    pub idempotency: Option<Idempotency<'a>>,
    /// Unless the organization's plan has its own.
    pub backlog_cap: i64,
}

pub struct Idempotency<'a> {
    pub key: &'a str,
    /// A hash of everything that makes the request what it is.
    pub fingerprint: [u8; 32],
}

pub enum Writes<'a> {
    Submitted(Vec<Submitted<'a>>),
    /// The index's open failures, or those with these receipt or document ids.
    Replay(Option<Vec<String>>),
}

pub enum Acceptance {
    New {
        job: JobRecord,
        receipts: Vec<ReceiptRecord>,
        quota_warning: Option<String>,
    },
    /// The idempotency key belongs to this earlier job.
    Repeated(JobId),
}

impl Store {
    pub async fn accept(&self, job: &NewJob<'_>, writes: Writes<'_>) -> Result<Acceptance> {
        let index = job.index;
        let read = |submitted: &[Submitted]| -> Vec<Write> {
            submitted.iter().map(|write| Write::read(write, &index.live.schema)).collect()
        };
        let (transaction, gate, submitted, writes, stored) = match writes {
            Writes::Submitted(submitted) => {
                let writes = read(&submitted);
                let lock = lock_documents(index.id, Some(stripes(&writes)));
                let first = vec![lock_key(job), lock, gate(job), read_stored(index.id, &writes)];
                let (transaction, mut replies) = self.begin(first).await?;
                let (stored, gate) = (replies.pop(), replies.pop());
                (transaction, gate, submitted, writes, stored)
            }
            Writes::Replay(only) => {
                let open = failures::to_replay(index.id, only);
                let first = vec![lock_key(job), lock_documents(index.id, None), gate(job), open];
                let (transaction, mut replies) = self.begin(first).await?;
                let submitted: Vec<_> =
                    replies.pop().iter().flatten().map(failures::resubmit).collect();
                let writes = read(&submitted);
                let stored = transaction.run(vec![read_stored(index.id, &writes)]).await?.pop();
                (transaction, replies.pop(), submitted, writes, stored)
            }
        };

        let Some(gate) = gate.and_then(|mut rows| rows.pop()) else {
            return transaction.refuse(Error::NotFound("index")).await;
        };
        if let Some(earlier) = gate.get("earlier_job") {
            if !gate.get::<_, bool>("same_request") {
                return transaction.refuse(Error::IdempotencyConflict).await;
            }
            transaction.commit(Vec::new()).await?;
            return Ok(Acceptance::Repeated(JobId(earlier)));
        }
        let planned = parse_stored(stored.unwrap_or_default())
            .and_then(|stored| Ok(plan::plan(&index.live.schema, writes, stored)?));
        match planned {
            Ok(plan) => record(transaction, job, &submitted, plan, gate.get("has_failures")).await,
            Err(refusal) => transaction.refuse(refusal).await,
        }
    }
}

async fn record(
    transaction: Transaction,
    job: &NewJob<'_>,
    submitted: &[Submitted<'_>],
    plan: Plan,
    has_failures: bool,
) -> Result<Acceptance> {
    let (id, index) = (JobId::generate(), job.index.id);
    let queued: Vec<_> = (0..)
        .zip(&plan.outcomes)
        .filter(|(_, (_, outcome))| matches!(outcome, Outcome::Queued(_)))
        .filter_map(|(position, (document, _))| Some((position, document.as_ref()?)))
        .collect();

    let mut statements = vec![jobs::insert(id, job, &plan.outcomes)];
    if !plan.rows.is_empty() {
        statements.push(documents::store(index, id, &plan.rows));
    }
    if has_failures {
        // A replay that fails again leaves new failures, so it closes all that it took.
        let replayed = submitted.iter().filter(|_| job.kind == "replay");
        let ids = plan.supersedes.iter().chain(replayed.filter_map(|write| write.id.as_ref()));
        statements.push(failures::close(index, ids));
    }
    statements.extend(failures::insert_refused(index, id, submitted, &plan.outcomes)?);
    if !queued.is_empty() {
        statements.extend(enqueue(index, id, &queued, plan.growth));
    }
    // A tenant that is over its limits can always shrink.
    let charged = !queued.is_empty() && submitted.iter().any(|w| w.operation != Operation::Delete);
    statements.extend(charged.then(|| usage::charge(id, job, &plan, queued.len())));
    let replies = transaction.commit(statements).await?;

    let quota_warning = replies.last().filter(|_| charged).and_then(|rows| rows.first()?.get(0));
    let created_at = replies.first().and_then(|rows| rows.first()).map(|row| row.get(0));
    let receipts: Vec<_> = (0..)
        .zip(plan.outcomes)
        .map(|(position, (document, outcome))| {
            ReceiptRecord::new(ReceiptId { job: id, position }, index, document, outcome)
        })
        .collect();
    let job = JobRecord::new(id, job, created_at.unwrap_or_default(), &receipts);
    Ok(Acceptance::New { job, receipts, quota_warning })
}

/// Makes a twin of this request wait until this one has committed. Without a key it does nothing.
fn lock_key<'a>(job: &NewJob<'a>) -> Statement<'a> {
    sql("SELECT pg_advisory_xact_lock(uuid_hash($1), hashtext($2))")
        .bind(job.index.organization.0)
        .bind(job.idempotency.as_ref().map(|idempotency| idempotency.key))
}

pub(crate) fn lock_documents<'a>(index: IndexId, stripes: Option<Vec<i32>>) -> Statement<'a> {
    sql("SELECT lock_documents($1, $2)").bind(index.0).bind(stripes)
}

/// Versions that run side by side have to agree on an id's stripe, so this may never change.
fn stripes(writes: &[Write]) -> Vec<i32> {
    let mut stripes = BTreeSet::new();
    for id in writes.iter().filter_map(Write::id) {
        stripes.insert(i32::from(Sha256::digest(id.as_str())[0] % 16));
        if stripes.len() == 16 {
            break;
        }
    }
    // Even a request with no usable id has to wait for a deletion of the index.
    if stripes.is_empty() { vec![0] } else { stripes.into_iter().collect() }
}

/// No row if the index has been deleted meanwhile.
fn gate<'a>(job: &'a NewJob) -> Statement<'a> {
    sql("
        SELECT j.id AS earlier_job, j.fingerprint = $3 AS same_request,
               EXISTS (SELECT FROM failures WHERE index_id = $1 AND open) AS has_failures
        FROM indexes i
        LEFT JOIN jobs j ON j.organization_id = i.organization_id AND j.idempotency_key = $2
        WHERE i.id = $1 AND i.deleted_at IS NULL")
    .bind(job.index.id.0)
    .bind(job.idempotency.as_ref().map(|idempotency| idempotency.key))
    .bind(job.idempotency.as_ref().map(|idempotency| &idempotency.fingerprint[..]))
}

/// LIMIT 1 forces one probe an id. As a join, the plan turns quadratic on an index that is newer
/// than the table's statistics.
fn read_stored<'a>(index: IndexId, writes: &[Write]) -> Statement<'a> {
    let mut wanted = HashMap::<&DocumentId, bool>::with_capacity(writes.len());
    for write in writes {
        if let Some(id) = write.id() {
            *wanted.entry(id).or_default() |= write.needs_body();
        }
    }
    sql("
        SELECT w.id, d.hash, d.source_version,
               d.rejected OR (SELECT true FROM outbox o
                              WHERE o.job_id = d.job_id AND o.position = d.position) IS NOT NULL
                   AS unprojected,
               sum(octet_length(d.body)) OVER so_far > $4 AS too_much,
               CASE WHEN sum(octet_length(d.body)) OVER so_far <= $4 THEN d.body END AS body
        FROM unnest($2, $3) AS w (id, patched),
        LATERAL (
            SELECT hash, source_version, rejected, job_id, position,
                   CASE WHEN w.patched THEN body END AS body
            FROM documents WHERE index_id = $1 AND id = w.id LIMIT 1
        ) d
        WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)")
    .bind(index.0)
    .column(wanted.keys(), |id| id.to_string())
    .column(wanted.values(), |patched| *patched)
    .bind(limits::INFLATED_BYTES as i64)
}

fn parse_stored(rows: Vec<Row>) -> Result<HashMap<DocumentId, Stored>> {
    let parse = |row: Row| {
        if row.get::<_, Option<bool>>("too_much") == Some(true) {
            return Err(plan::TooMuchToPatch.into());
        }
        let stored = Stored {
            hash: documents::hash(&row),
            body: row.get("body"),
            version: row.get("source_version"),
            unprojected: row.get("unprojected"),
        };
        Ok((DocumentId::trusted(row.get("id")), stored))
    };
    rows.into_iter().map(parse).collect()
}

fn enqueue<'a>(
    index: IndexId,
    job: JobId,
    queued: &'a [(i32, &DocumentId)],
    growth: i64,
) -> [Statement<'a>; 2] {
    [
        sql("INSERT INTO outbox (index_id, job_id, lane, position, document_id)
             SELECT $1, $2, $3, * FROM unnest($4, $5)")
        .bind(index.0)
        .bind(job.0)
        .bind(Lane::for_request(queued.len()) as i16)
        .column(queued, |(position, _)| *position)
        .column(queued, |(_, id)| id.as_str()),
        sql("UPDATE tallies
             SET documents = documents + $2, backlog = backlog + $3, due_at = least(due_at, clock())
             WHERE index_id = $1")
        .bind(index.0)
        .bind(growth)
        .bind(queued.len() as i64),
    ]
}
