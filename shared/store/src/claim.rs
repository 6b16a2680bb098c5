//! Claims an index for one turn, and reads its next batch.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use indexmap::IndexMap;
use penstock_domain::document::Document;
use penstock_wire::{DocumentId, JobId, ReceiptId};
use tokio_postgres::Row;
use uuid::Uuid;

use crate::{
    Error, OpenIndex, OutboxRow, Result, Run, Store, Verdict, documents, outbox, statement::sql,
};

/// The sole right to write one index to Typesense, until it expires.
#[derive(Debug)]
pub struct Lease {
    pub index: OpenIndex,
    pub deleted: bool,
    /// Turns in a row that Typesense did not serve.
    pub outages: i32,
    pub row_limit: Option<usize>,
    pub backlog: i64,
    /// A reindex has a collection under way.
    pub building: bool,
    /// The run whose turn this is. Without one, the turn is for a batch of writes.
    pub run: Option<Run>,
    pub(crate) token: Uuid,
}

/// Of an index's ids, by their hash. Batches of different halves can be in flight together.
#[derive(Debug, Clone, Copy)]
pub enum Half {
    Even,
    Odd,
}

#[derive(Debug, Default)]
pub struct Batch {
    pub half: Option<Half>,
    pub rows: Vec<OutboxRow>,
    /// The current state of each row's document, whichever write queued the row.
    pub documents: IndexMap<DocumentId, Current>,
}

/// What `Batch::add` reads of a document.
pub(crate) const CURRENT: &str =
    "body, hash, rejected, job_id AS writer_job, position AS writer_position";

/// Keeps rows until their bodies add up to `$3` bytes.
pub(crate) fn within_bytes(rows: String) -> String {
    format!(
        "SELECT * FROM (
             SELECT *, sum(octet_length(body)) OVER (ROWS UNBOUNDED PRECEDING)
                           - coalesce(octet_length(body), 0) AS bytes_before
             FROM ({rows}) listed
         ) measured
         WHERE coalesce(bytes_before, 0) < $3"
    )
}

impl Batch {
    pub(crate) fn of_documents(rows: &[Row]) -> Self {
        let mut batch = Self::default();
        for row in rows {
            batch.add(row);
        }
        batch
    }

    fn add(&mut self, row: &Row) -> DocumentId {
        let id = DocumentId::trusted(row.get("document_id"));
        let current = self.documents.entry(id.clone()).or_insert_with(|| Current {
            document: (row.get::<_, Option<_>>("body").zip(documents::hash(row)))
                .map(|(body, hash)| Document { body, hash }),
            written_by: (row.get::<_, Option<_>>("writer_job"))
                .map(|job| ReceiptId { job: JobId(job), position: row.get("writer_position") }),
            rejected: row.get::<_, Option<_>>("rejected").unwrap_or(false),
            attempts: 0,
        });
        current.attempts = current.attempts.max(row.get("attempts"));
        id
    }

    /// Those that may still land, if anything was sent with an `unknown` outcome.
    pub(crate) fn unanswered(
        &self,
        verdicts: &HashMap<&DocumentId, Verdict>,
        unknown: bool,
    ) -> Vec<&DocumentId> {
        let may_land = |(id, current): &(&DocumentId, &Current)| match verdicts.get(id) {
            Some(Verdict::Projected | Verdict::Waiting(_)) => false,
            // Given up for the second time. Repairing it yet again would never end.
            Some(Verdict::Rejected(_)) => !current.rejected,
            Some(Verdict::Faulted) | None => true,
        };
        self.documents.iter().filter(|_| unknown).filter(may_land).map(|(id, _)| id).collect()
    }

    /// For the log: the first few jobs that it serves.
    pub fn job_ids(&self) -> String {
        let jobs: BTreeSet<_> = self.rows.iter().filter(|r| !r.repair).map(|r| r.key.job).collect();
        jobs.iter().take(20).map(JobId::to_string).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Debug)]
pub struct Current {
    /// Absent once deleted.
    pub document: Option<Document>,
    /// The write that gave it this state.
    pub(crate) written_by: Option<ReceiptId>,
    pub(crate) rejected: bool,
    /// Earlier attempts at it that have failed.
    pub attempts: i16,
}

impl Store {
    /// Takes the index whose turn it is, by the rules of `claim_due_index` in the migrations.
    pub async fn claim(&self, worker: &str, duration: Duration) -> Result<Option<Lease>> {
        let token = Uuid::now_v7();
        let statement = sql("SELECT * FROM claim_due_index($1, $2, $3, $4)")
            .bind(worker)
            .bind(token)
            .bind(duration.as_secs_f64())
            .bind(outbox::first_repair_pause().as_secs_f64());
        let Some(row) = self.query_row(statement).await? else { return Ok(None) };
        Ok(Some(Lease {
            index: OpenIndex::read(&row)?,
            deleted: row.get("deleted"),
            outages: row.get("outages"),
            row_limit: row.get::<_, Option<i32>>("row_limit").map(|rows| rows as usize),
            backlog: row.get("backlog"),
            building: row.get("building"),
            run: Run::read(&row)?,
            token,
        }))
    }

    /// Due rows, oldest first from each lane in turn, with their documents from the same snapshot.
    /// None if a field has been added since the claim, since Typesense has to hear of it first.
    pub async fn read_batch(
        &self,
        lease: &Lease,
        half: Option<Half>,
        (rows, bytes): (usize, usize),
    ) -> Result<Batch> {
        let statement = sql(within_bytes(format!(
            "SELECT due.*, d.* FROM (
                 SELECT head.* FROM unnest('{{live,bulk,retry,repair}}'::lane[]) AS each_lane, LATERAL (
                     SELECT job_id, position, document_id, queued_at, attempts, passes,
                            lane = 'live' AS live, lane = 'repair' AS repair,
                            row_number() OVER (ORDER BY due_at ROWS UNBOUNDED PRECEDING) AS place
                     FROM (
                         -- Bounded, or a half with nothing due would read all of the other's rows.
                         SELECT * FROM outbox
                         WHERE index_id = $1 AND lane = each_lane AND due_at <= clock()
                           AND (SELECT unapplied = 0 OR health <> 'ready' FROM collections WHERE id = $5)
                         ORDER BY due_at LIMIT 4 * $2
                     ) oldest
                     WHERE $4 IS NULL OR hashtext(document_id) & 1 = $4
                     ORDER BY due_at LIMIT $2
                 ) head
                 ORDER BY place, each_lane LIMIT $2
             ) due
             LEFT JOIN LATERAL (
                 SELECT {CURRENT} FROM documents WHERE index_id = $1 AND id = due.document_id LIMIT 1
             ) d ON true"
        )));
        let statement = statement.bind(lease.index.id.0).bind(rows as i64).bind(bytes as i64);
        let statement = statement.bind(half.map(|half| half as i32)).bind(lease.index.live.id.0);

        let mut batch = Batch { half, ..Batch::default() };
        for row in self.page(statement).await? {
            let id = batch.add(&row);
            batch.rows.push(OutboxRow {
                key: ReceiptId { job: JobId(row.get("job_id")), position: row.get("position") },
                document: id,
                queued_at: row.get("queued_at"),
                attempts: row.get("attempts"),
                passes: row.get("passes"),
                repair: row.get("repair"),
                live: row.get("live"),
            });
        }
        Ok(batch)
    }

    /// Has to succeed before anything is sent, so that whoever takes over knows what to repair.
    pub async fn record_in_flight(
        &self,
        lease: &Lease,
        half: Option<Half>,
        ids: &[&DocumentId],
    ) -> Result<()> {
        let statement = sql("
            UPDATE leases
            SET in_flight = ARRAY(SELECT id FROM unnest(in_flight) id WHERE hashtext(id) & 1 <> $4) || $3
            WHERE index_id = $1 AND token = $2 RETURNING true")
        .bind(lease.index.id.0)
        .bind(lease.token)
        .column(ids, |id| id.as_str())
        .bind(half.map(|half| half as i32));
        self.query_row(statement).await?.map(drop).ok_or(Error::LeaseLost)
    }

    /// How long until an index or a queue of texts that no one holds can be claimed, if any is waiting.
    pub async fn next_due(&self) -> Result<Option<Duration>> {
        let statement = sql("
            SELECT extract(epoch FROM min(greatest(due_at, available_at)) - clock())::float8
            FROM (SELECT due_at, available_at, token FROM tallies JOIN leases USING (index_id)
                  UNION ALL SELECT due_at, available_at, token FROM text_queues) work
            WHERE due_at IS NOT NULL AND (token IS NULL OR available_at <= clock())");
        let seconds = self.query_row(statement).await?.and_then(|row| row.get::<_, Option<f64>>(0));
        Ok(seconds.map(|seconds| Duration::from_secs_f64(seconds.max(0.0))))
    }
}
