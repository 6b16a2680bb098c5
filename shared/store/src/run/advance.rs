//! Ends a run's turn: what the step decided, the run's new state and the lease, in one transaction.

use std::time::Duration;

use penstock_wire::{DocumentId, IndexId, JobId, WriteError};

use super::{Run, RunState, Stage, build};
use crate::{
    Lease, Release, Result, Store,
    collections::{self, set_audit_held},
    failures,
    gate::lock_documents,
    settle::{give_back, hold},
    statement::{Statement, sql},
    syncs,
};

#[derive(Debug, Default)]
pub struct Advance {
    pub state: RunState,
    pub effect: Option<Effect>,
    /// Before the run's next step. Writes to the index go on meanwhile.
    pub pause: Duration,
    pub release: Release,
    /// Why it failed, if its stage is now `Done`.
    pub error: Option<WriteError>,
}

#[derive(Debug)]
pub enum Effect {
    /// Send these to the live collection again.
    Reproject(Vec<DocumentId>),
    /// Delete those of these that no write has named since the sync opened.
    Prune(Vec<DocumentId>),
    EndSync,
    /// The collection being built goes live.
    Switch,
    /// The reindex ends without a switch. The documents that do not fit are listed on its job.
    Abandon,
    /// The reindex starts over with a new collection.
    BuildAnew,
    /// The audit would remove too much. The index is marked until a later audit goes ahead.
    HoldAudit,
    /// The audit goes ahead, which lifts that mark.
    ClearAudit,
}

impl Store {
    /// Changes nothing, and returns `RunChanged`, if the run was cancelled or restarted meanwhile.
    pub async fn advance(&self, lease: &Lease, run: &Run, advance: &Advance) -> Result<()> {
        let (index, live, job) = (lease.index.id, lease.index.live.id, run.job);
        let mut statements = Vec::new();
        statements.extend(advance.effect.as_ref().map(|_| lock_documents(index)));
        statements.push(hold(lease));
        statements.push(run.hold());
        match (&advance.effect, run.collection) {
            (Some(Effect::Reproject(ids)), _) => statements.extend(reproject(index, job, ids)),
            (Some(Effect::Prune(ids)), _) => statements.push(prune(index, job, ids)),
            (Some(Effect::EndSync), _) => statements.push(syncs::finish(job)),
            (Some(Effect::Switch), Some(built)) => {
                statements.extend(collections::switch(index, built));
            }
            (Some(Effect::Abandon), Some(built)) => statements.extend([
                build::list_misfits(index, job, built),
                collections::retire_building(built),
            ]),
            (Some(Effect::BuildAnew), Some(built)) => {
                statements.extend(collections::build_anew(job, built));
            }
            (Some(Effect::HoldAudit), _) => statements.push(set_audit_held(live, true)),
            (Some(Effect::ClearAudit), _) => statements.push(set_audit_held(live, false)),
            _ => {}
        }
        statements.push(
            sql("UPDATE runs SET state = $2, error = $3, ended_at = CASE WHEN $4 THEN clock() END,
                                 due_at = clock() + $5 * interval '1 second',
                                 last_error = NULL, suspects_loss = false
                 WHERE job_id = $1")
            .bind(job.0)
            .bind(serde_json::to_string(&advance.state)?)
            .bind(advance.error.as_ref().map(serde_json::to_string).transpose()?)
            .bind(advance.state.stage == Stage::Done)
            .bind(advance.pause.as_secs_f64()),
        );
        statements.extend(give_back(index, &advance.release));
        self.atomically(statements).await.map(drop)
    }
}

/// Queues `chosen (id, position)` under job `$2`, whose next position is in `run`.
const QUEUE_CHOSEN: &str = "
    queued AS (
        INSERT INTO outbox (index_id, job_id, lane, position, document_id)
        SELECT $1, $2, 'bulk', position, id FROM chosen
    ), counted AS (
        UPDATE runs SET queued = queued + (SELECT count(*) FROM chosen) WHERE job_id = $2
    )";

fn reproject(index: IndexId, job: JobId, ids: &[DocumentId]) -> [Statement<'_>; 2] {
    let queue = sql(format!(
        "WITH chosen AS (
             SELECT id, run.queued + n - 1 AS position
             FROM runs run, unnest($3) WITH ORDINALITY AS ids (id, n) WHERE run.job_id = $2
         ), {QUEUE_CHOSEN}
         UPDATE tallies SET backlog = backlog + cardinality($3) WHERE index_id = $1"
    ));
    [
        failures::close_reprojections(index, ids),
        queue.bind(index.0).bind(job.0).column(ids, DocumentId::as_str),
    ]
}

fn prune(index: IndexId, job: JobId, ids: &[DocumentId]) -> Statement<'_> {
    sql(format!(
        "WITH chosen AS (
             SELECT ids.id, d.ctid AS place, run.queued + row_number() OVER () - 1 AS position
             FROM runs run JOIN syncs s USING (job_id), unnest($3) AS ids (id),
             LATERAL (SELECT ctid FROM documents
                      WHERE index_id = $1 AND id = ids.id AND body IS NOT NULL LIMIT 1) d
             WHERE run.job_id = $2
               AND (SELECT true FROM sync_ids WHERE sync_id = s.id AND document_id = ids.id) IS NULL
         ), deleted AS (
             UPDATE documents d
             SET body = NULL, hash = NULL, rejected = false, job_id = $2, position = chosen.position,
                 updated_at = clock(),
                 forgettable_at = CASE WHEN source_version IS NULL THEN clock() END
             FROM chosen WHERE d.ctid = chosen.place AND d.index_id = $1 AND d.id = ANY ($3)
         ), closed AS (
             UPDATE failures SET open = false, payload = NULL
             WHERE index_id = $1 AND open AND document_id = ANY (ARRAY(SELECT id FROM chosen))
         ), {QUEUE_CHOSEN}
         UPDATE tallies SET backlog = backlog + n, documents = documents - n
         FROM (SELECT count(*) AS n FROM chosen) total WHERE index_id = $1"
    ))
    .bind(index.0)
    .bind(job.0)
    .column(ids, DocumentId::as_str)
}
