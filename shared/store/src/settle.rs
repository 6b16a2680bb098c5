//! Gives each row that was read its outcome, and in the end gives the lease back.

use std::{collections::HashMap, time::Duration};

use penstock_domain::{
    retry::{self, REPAIR_PAUSES},
    write::Operation,
};
use penstock_wire::{DocumentId, FailureCode, IndexId, WriteError};

use crate::{
    Batch, Lease, OutboxRow, Result, Store, Text,
    failures::{self, NewFailure},
    gate::lock_documents,
    outbox::{self, Lane},
    statement::{Statement, sql},
    throughput, vectors,
};

/// A repair has no receipt to keep pending, so it stays in its lane and looks again.
const REPAIR_WAITS: Duration = Duration::from_secs(30);

/// What became of one document. A document with no verdict keeps its rows as they were.
#[derive(Debug, Clone)]
pub enum Verdict {
    Projected,
    /// Typesense will never take it.
    Rejected(Vec<WriteError>),
    /// A fault of its own that may pass. It costs an attempt.
    Faulted,
    /// It was not sent, since these texts have no vectors yet. That costs no attempt.
    Waiting(Vec<Text>),
}

impl Verdict {
    pub fn rejected(reason: &str) -> Self {
        Self::Rejected(vec![WriteError::new(FailureCode::Rejected, reason)])
    }

    /// Final once the document has used up its attempts.
    pub fn faulted(reason: &str, earlier_attempts: i16) -> Self {
        if earlier_attempts + 1 < retry::MAX_ATTEMPTS {
            return Self::Faulted;
        }
        let message = format!("gave up after {} attempts: {reason}", retry::MAX_ATTEMPTS);
        Self::Rejected(vec![WriteError::new(FailureCode::RetriesExhausted, message)])
    }
}

/// How the lease is left.
#[derive(Debug, Default)]
pub struct Release {
    pub pause: Duration,
    pub outages: i32,
    pub row_limit: Option<usize>,
    pub error: Option<String>,
}

/// Receipts that a turn has decided.
#[derive(Debug, Default)]
pub struct Settled {
    pub projected: usize,
    pub failed: usize,
    /// Another index, or a run of this one, is waiting for a turn.
    pub others_wait: bool,
}

enum Fate {
    Done,
    Again { lane: Lane, after: Duration, attempts: i16, passes: i16 },
    Failed(Vec<WriteError>),
}

fn fate(row: &OutboxRow, verdict: &Verdict) -> Fate {
    let (attempts, passes) = (row.attempts + 1, row.passes + 1);
    match verdict {
        Verdict::Projected => match REPAIR_PAUSES.get(passes as usize).filter(|_| row.repair) {
            Some(&after) => Fate::Again { lane: Lane::Repair, after, attempts: 0, passes },
            None => Fate::Done,
        },
        Verdict::Rejected(errors) => Fate::Failed(errors.clone()),
        Verdict::Faulted => Fate::Again {
            lane: if row.repair { Lane::Repair } else { Lane::Retry },
            after: retry::row_backoff(attempts),
            attempts,
            passes: row.passes,
        },
        Verdict::Waiting(_) => Fate::Again {
            lane: if row.repair { Lane::Repair } else { Lane::Waiting },
            after: REPAIR_WAITS,
            attempts: row.attempts,
            passes: row.passes,
        },
    }
}

impl Store {
    /// Changes nothing, and returns `LeaseLost`, unless the lease is still ours. It touches exactly
    /// the rows that were read, so a write that arrived meanwhile is projected again. With
    /// `unknown`, something was sent and not answered, so it may still land.
    pub async fn settle(
        &self,
        lease: &Lease,
        batch: &Batch,
        verdicts: &HashMap<&DocumentId, Verdict>,
        unknown: bool,
    ) -> Result<Settled> {
        let index = lease.index.id;
        let fates: Vec<_> = (batch.rows.iter())
            .filter_map(|row| Some((row, fate(row, verdicts.get(&row.document)?))))
            .collect();
        let count = |wanted: fn(&Fate) -> bool| {
            fates.iter().filter(|(row, fate)| !row.repair && wanted(fate)).count()
        };
        let mut settled = Settled {
            others_wait: false,
            projected: count(|fate| matches!(fate, Fate::Done)),
            failed: count(|fate| matches!(fate, Fate::Failed(_))),
        };
        let marks = marks(batch, &fates, verdicts);
        let unanswered = batch.unanswered(verdicts, unknown);

        let mut statements = Vec::new();
        statements.extend((!marks.is_empty()).then(|| lock_documents(index)));
        statements.push(hold(lease));
        statements.extend((!fates.is_empty()).then(|| remove(&fates)));
        statements.extend(requeue(index, &fates));
        statements.extend(record_failures(index, &fates)?);
        statements.extend((!marks.is_empty()).then(|| mark(index, batch, &marks)));
        let sent = verdicts.iter().filter(|(_, verdict)| !matches!(verdict, Verdict::Waiting(_)));
        statements.extend(lease.building.then(|| Self::revisits(index, sent.map(|(id, _)| *id))));
        statements.extend(vectors::after_batch(lease, batch, verdicts));
        statements.extend(outbox::queue_repairs(index, &unanswered));
        statements.extend(throughput::record(index, &settled));
        statements.push(count_off(index, settled.projected + settled.failed));
        let last = self.atomically(statements).await?.pop().and_then(|mut rows| rows.pop());
        settled.others_wait = last.is_some_and(|row| row.get(0));
        Ok(settled)
    }

    pub async fn give_back(&self, lease: &Lease, release: Release) -> Result<()> {
        let statements = [hold(lease)].into_iter().chain(give_back(lease.index.id, &release));
        self.atomically(statements.collect()).await.map(drop)
    }

    /// For a worker that sent these ids and then found its lease gone.
    pub async fn queue_repairs(&self, index: IndexId, ids: &[&DocumentId]) -> Result<()> {
        let statements = [lock_lease(index)].into_iter().chain(outbox::queue_repairs(index, ids));
        self.atomically(statements.collect()).await.map(drop)
    }
}

/// Whoever holds the lease, this waits for them to finish settling.
pub(crate) fn lock_lease<'a>(index: IndexId) -> Statement<'a> {
    sql("SELECT FROM leases WHERE index_id = $1 FOR UPDATE").bind(index.0)
}

pub(crate) fn hold<'a>(lease: &Lease) -> Statement<'a> {
    sql("SELECT hold_lease($1, $2)").bind(lease.index.id.0).bind(lease.token)
}

/// Finds each row by its key. A join would trust statistics, and a queue's are always out of date.
fn remove<'a>(fates: &[(&OutboxRow, Fate)]) -> Statement<'a> {
    sql("DELETE FROM outbox WHERE ctid = ANY (ARRAY(
             SELECT (SELECT ctid FROM outbox WHERE job_id = r.job AND position = r.place)
             FROM unnest($1, $2) AS r (job, place)))")
    .column(fates, |(row, _)| row.key.job.0)
    .column(fates, |(row, _)| row.key.position)
}

fn requeue<'a>(index: IndexId, fates: &[(&'a OutboxRow, Fate)]) -> Option<Statement<'a>> {
    let again = fates.iter().filter_map(|(row, fate)| match *fate {
        Fate::Again { lane, after, attempts, passes } => {
            Some((*row, lane, after, attempts, passes))
        }
        _ => None,
    });
    let again: Vec<_> = again.collect();
    (!again.is_empty()).then(|| {
        sql("INSERT INTO outbox
                 (index_id, due_at, job_id, position, document_id, queued_at, lane, attempts, passes)
             SELECT $1, CASE WHEN lane = 'waiting' THEN queued
                             ELSE clock() + pause * interval '1 second' END,
                    job, place, id, queued, lane::lane, tries, passes
             FROM unnest($2, $3, $4, $5, $6, $7, $8, $9)
                 AS r (job, place, id, queued, lane, pause, tries, passes)
             ON CONFLICT (index_id, document_id) WHERE lane = 'repair' DO NOTHING")
        .bind(index.0)
        .column(&again, |(row, ..)| row.key.job.0)
        .column(&again, |(row, ..)| row.key.position)
        .column(&again, |(row, ..)| row.document.as_str())
        .column(&again, |(row, ..)| row.queued_at)
        .column(&again, |(_, lane, ..)| lane.name())
        .column(&again, |(_, _, after, ..)| after.as_secs_f64())
        .column(&again, |(.., attempts, _)| *attempts)
        .column(&again, |(.., passes)| *passes)
    })
}

fn record_failures<'a>(
    index: IndexId,
    fates: &'a [(&OutboxRow, Fate)],
) -> Result<Vec<Statement<'a>>> {
    let failed = fates.iter().filter_map(|(row, fate)| match fate {
        Fate::Failed(errors) if !row.repair => Some(NewFailure {
            receipt: row.key,
            document: Some(&row.document),
            errors,
            open: true,
            version: None,
            replay: Some(Operation::Reproject),
            payload: None,
        }),
        _ => None,
    });
    failures::insert(index, &failed.collect::<Vec<_>>())
}

/// Documents that are now rejected (true), or were and have now gone through (false).
fn marks<'a>(
    batch: &'a Batch,
    fates: &[(&'a OutboxRow, Fate)],
    verdicts: &HashMap<&DocumentId, Verdict>,
) -> Vec<(&'a DocumentId, bool)> {
    let failed = fates.iter().filter(|(_, fate)| matches!(fate, Fate::Failed(_)));
    let mended = batch.documents.iter().filter(|(id, current)| {
        current.rejected && matches!(verdicts.get(id), Some(Verdict::Projected))
    });
    failed.map(|(row, _)| (&row.document, true)).chain(mended.map(|(id, _)| (id, false))).collect()
}

/// Marks only the state that was sent. Where that state has gone through, or a newer one has taken
/// its place, there is nothing left to replay. A state that has failed twice is listed once.
fn mark<'a>(index: IndexId, batch: &Batch, marks: &[(&'a DocumentId, bool)]) -> Statement<'a> {
    let writer = |id| batch.documents.get(id).and_then(|current| current.written_by);
    sql("
        WITH marked AS (
            UPDATE documents d SET rejected = m.rejected
            FROM unnest($2, $3, $4, $5) AS m (id, rejected, job, place)
            WHERE d.index_id = $1 AND d.id = ANY ($2) AND d.id = m.id
              AND d.job_id = m.job AND d.position = m.place
            RETURNING d.id, d.rejected
        )
        UPDATE failures f SET open = false
        WHERE index_id = $1 AND document_id = ANY ($2) AND open AND operation = 'reproject'
          AND (document_id NOT IN (SELECT id FROM marked WHERE rejected) OR (
              SELECT true FROM failures
              WHERE index_id = $1 AND document_id = f.document_id AND open AND operation = 'reproject'
                AND (job_id, position) > (f.job_id, f.position) LIMIT 1))")
    .bind(index.0)
    .column(marks, |(id, _)| id.as_str())
    .column(marks, |(_, rejected)| *rejected)
    .column(marks, |(id, _)| writer(*id).map(|write| write.job.0))
    .column(marks, |(id, _)| writer(*id).map(|write| write.position))
}

fn count_off<'a>(index: IndexId, decided: usize) -> Statement<'a> {
    sql("UPDATE tallies SET backlog = backlog - $2 WHERE index_id = $1 RETURNING others_wait($1)")
        .bind(index.0)
        .bind(decided as i64)
}

/// The tally is locked by one statement and its due time worked out by the next, whose snapshot
/// therefore holds the rows of every writer that has touched the tally.
pub(crate) fn give_back(index: IndexId, release: &Release) -> [Statement<'_>; 3] {
    [
        sql("UPDATE leases
             SET token = NULL, locked_by = NULL, in_flight = '{}', outages = $3, row_limit = $4,
                 last_error = CASE WHEN $3 > 0 THEN coalesce($5, last_error) END,
                 available_at = clock() + $2 * interval '1 second'
             WHERE index_id = $1")
        .bind(index.0)
        .bind(release.pause.as_secs_f64())
        .bind(release.outages)
        .bind(release.row_limit.map(|rows| rows as i32))
        .bind(release.error.as_deref()),
        sql("SELECT FROM tallies WHERE index_id = $1 FOR NO KEY UPDATE").bind(index.0),
        sql("UPDATE tallies SET due_at = least(
                 (SELECT min((SELECT due_at FROM outbox
                              WHERE index_id = $1 AND lane = each_lane ORDER BY due_at LIMIT 1))
                  FROM unnest('{live,bulk,retry,repair}'::lane[]) AS each_lane),
                 (SELECT deleted_at FROM indexes WHERE id = $1),
                 (SELECT min(due_at) FROM runs WHERE index_id = $1 AND ended_at IS NULL),
                 (SELECT clock() FROM collections WHERE index_id = $1 AND state = 'live'
                    AND CASE WHEN health IN ('new', 'ready') THEN health = 'new' OR unapplied > 0
                             ELSE NOT EXISTS (SELECT FROM collections
                                              WHERE index_id = $1 AND state = 'building') END))
             WHERE index_id = $1")
        .bind(index.0),
    ]
}
