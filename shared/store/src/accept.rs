//! The transaction that makes a request durable: lock and read, plan, then write and commit.
//! It takes two round trips, and one more for each further 4 MiB of documents or for the
//! allowance that failed writes draw on.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use penstock_domain::{
    allowance::ALLOWANCE_SPENT,
    plan::{self, Outcome, Stored},
    schema::Schema,
    write::{Operation, Submitted, Write},
};
use penstock_wire::{DocumentId, IndexId, JobId, ReceiptId, WriteError, limits};
use sha2::{Digest, Sha256};
use tokio_postgres::Row;

use crate::{
    Error, JobRecord, NewJob, ReceiptRecord, Result, Store, allowance, documents, failures,
    gate::{Entry, Gate},
    jobs,
    outbox::Lane,
    session::Transaction,
    statement::{Statement, sliced, sql},
    syncs, usage,
};

pub enum Writes<'a> {
    Submitted(Vec<Submitted<'a>>),
    /// The same, with a reason for each position that has been found wrong already.
    Screened(Vec<Submitted<'a>>, HashMap<usize, WriteError>),
    /// The index's open failures, or those with these receipt or document ids.
    Replay(Option<Vec<String>>),
}

#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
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
        let (submitted, refused) = match writes {
            Writes::Submitted(submitted) => (submitted, HashMap::new()),
            Writes::Screened(submitted, refused) => (submitted, refused),
            Writes::Replay(only) => return self.replay(job, only).await,
        };
        let mut writes = read(&submitted, &refused, &job.index.live.schema);
        let stored = read_stored(job.index.id, &writes);
        match self.pass_gate(job, Some(stripes(&writes)), stored).await? {
            Entry::New(transaction, (gate, stored)) => {
                // The ids, and so the locks and the stored rows, do not depend on the schema.
                if let Some(schema) = &gate.changed_schema {
                    writes.clear();
                    writes = read(&submitted, &refused, schema);
                }
                record(transaction, job, &gate, &submitted, writes, stored).await
            }
            Entry::Repeated(job) => Ok(Acceptance::Repeated(job)),
        }
    }

    /// Its ids are known only once the failures have been read, so it takes all the locks.
    async fn replay(&self, job: &NewJob<'_>, only: Option<Vec<String>>) -> Result<Acceptance> {
        match self.pass_gate(job, None, failures::to_replay(job.index.id, only)).await? {
            Entry::New(transaction, (gate, failed)) => {
                let submitted: Vec<_> =
                    failed.into_iter().map(|row| failures::resubmit(&row)).collect();
                let writes = read(&submitted, &HashMap::new(), gate.schema(job));
                let stored = transaction.run(vec![read_stored(job.index.id, &writes)]).await?;
                let stored = stored.into_iter().flatten().collect();
                record(transaction, job, &gate, &submitted, writes, stored).await
            }
            Entry::Repeated(job) => Ok(Acceptance::Repeated(job)),
        }
    }
}

fn read<'a>(
    submitted: &'a [Submitted],
    refused: &HashMap<usize, WriteError>,
    schema: &Schema,
) -> Vec<Write<'a>> {
    let one = |(position, write)| match refused.get(&position) {
        Some(error) => Write::refused(write, error.clone()),
        None => Write::read(write, schema),
    };
    submitted.iter().enumerate().map(one).collect()
}

async fn record(
    transaction: Transaction,
    job: &NewJob<'_>,
    gate: &Gate,
    submitted: &[Submitted<'_>],
    writes: Vec<Write<'_>>,
    stored: Vec<Row>,
) -> Result<Acceptance> {
    let planned = parse_stored(stored).and_then(|stored| {
        let noted = gate.sync.map(|id| syncs::note(id, job.sync.is_some(), &writes, &stored));
        Ok((plan::plan(gate.schema(job), writes, stored)?, noted))
    });
    let (mut plan, noted) = match planned {
        Ok(planned) => planned,
        Err(refusal) => return transaction.refuse(refusal).await,
    };
    let (id, index) = (JobId::generate(), job.index.id);
    let is_replay = job.kind == "replay";
    let Some(free) = allowance::fit(&transaction, job, &mut plan, submitted, is_replay).await?
    else {
        return transaction.refuse(Error::QuotaExceeded(ALLOWANCE_SPENT.to_owned())).await;
    };
    if gate.collection_in_doubt {
        plan.queue_every_write();
    }
    let queued: Vec<_> = (0..)
        .zip(&plan.outcomes)
        .filter(|(_, (_, outcome))| matches!(outcome, Outcome::Queued(_)))
        .filter_map(|(position, (document, _))| Some((position, document.as_ref()?)))
        .collect();

    let mut statements = vec![jobs::insert(id, job, &plan.outcomes)];
    let size = |row: &plan::Row| row.document.as_ref().map_or(0, |document| document.body.len());
    statements.extend(sliced(&plan.rows, size, |rows| Ok(documents::store(index, id, rows)))?);
    statements.extend(noted);
    if gate.has_failures {
        // A replay that fails again leaves new failures, so it closes all that it took.
        let replayed = submitted.iter().filter(|_| is_replay);
        let replayed = replayed.filter_map(|write| Some((write.id.as_ref()?, i64::MAX)));
        let ids = plan.supersedes.iter().map(|(id, up_to)| (id, *up_to)).chain(replayed);
        statements.push(failures::close(index, &ids.collect::<Vec<_>>()));
    }
    statements.extend(failures::insert_refused(
        index,
        id,
        submitted,
        &plan.outcomes,
        free.payloads,
    )?);
    if !queued.is_empty() {
        statements.extend(enqueue(index, id, &queued, plan.growth));
    }
    statements.extend(allowance::spend(job, free));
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

/// LIMIT 1 forces one probe an id. As a join, the plan turns quadratic on an index that is newer
/// than the table's statistics.
fn read_stored<'a>(index: IndexId, writes: &[Write]) -> Statement<'a> {
    // In order, since neighbouring ids share index pages.
    let mut wanted = BTreeMap::<&DocumentId, bool>::new();
    for write in writes {
        if let Some(id) = write.id() {
            *wanted.entry(id).or_default() |= write.needs_body();
        }
    }
    let fits = match wanted.values().any(|patched| *patched) {
        true => "coalesce(sum(octet_length(d.body)) OVER (ROWS UNBOUNDED PRECEDING), 0) <= $4",
        false => "true",
    };
    sql(format!(
        "SELECT w.id, d.hash, d.source_version,
                d.rejected OR (SELECT true FROM outbox o
                               WHERE o.job_id = d.job_id AND o.position = d.position) IS NOT NULL
                    AS unprojected,
                {fits} AS fits, CASE WHEN {fits} THEN d.body END AS body
         FROM unnest($2, $3) AS w (id, patched),
         LATERAL (
             SELECT hash, source_version, rejected, job_id, position,
                    CASE WHEN w.patched THEN body END AS body
             FROM documents WHERE index_id = $1 AND id = w.id LIMIT 1
         ) d"
    ))
    .bind(index.0)
    .column(wanted.keys(), |id| id.to_string())
    .column(wanted.values(), |patched| *patched)
    .bind(limits::INFLATED_BYTES as i64)
}

fn parse_stored(rows: Vec<Row>) -> Result<HashMap<DocumentId, Stored>> {
    let parse = |row: Row| {
        if !row.get::<_, bool>("fits") {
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
             SELECT $1, $2, (SELECT $3::lane), * FROM unnest($4, $5)")
        .bind(index.0)
        .bind(job.0)
        .bind(Lane::for_request(queued.len()).name())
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
