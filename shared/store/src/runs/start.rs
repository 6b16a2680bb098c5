//! Starts runs. Each start holds all of the index's document locks, so starts never race.
//!
//! A refresh starts in the transaction that adds its fields, in `catalog/fields.rs`, the run of a
//! rule in `catalog/rules.rs`, and that of writes by filter in `ingest/by_filter.rs`. Moves, sleep and
//! waking start in files of their own here, undos and restores in `history`, and erasures in `erasure`.

use chrono::{DateTime, Utc};
use penstock_domain::{
    collection::Collection,
    run::{
        AuditStage, AuditState, Cursor, Purpose, ReindexStage, ReindexState, Run, RunState,
        SyncStage, SyncState, sync_deletes_too_much,
    },
    schema::Schema,
};
use penstock_wire::{
    Audit, ClusterId, CollectionId, Commit, FailureCode, Findings, FullSync, ImportId, IndexId,
    IndexOptions, JobId, KeyId, MoveId, OrganizationId, Reindex, SyncId, WriteError,
};

use super::{Runs, ending, reindex};
use crate::{
    catalog::indexes::IndexRecord,
    db::{Statement, result_row, statements},
    error::{Error, Result},
    ingest::{
        dead_letters,
        gate::{self, Author, NewJob},
        idempotency::{self, Attempt, Idempotency},
        syncs,
    },
    queue::{outbox, schedule},
    webhooks::events,
};

/// Whether anyone is waiting for a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// It takes turns with the writes of all indexes.
    Awaited,
    /// It gives way to them, as a periodic audit does.
    Chore,
}

impl Urgency {
    /// Goes after the statement that stores the run.
    pub(super) fn request_turn(self, index: IndexId, run: JobId) -> Statement {
        match self {
            Self::Awaited => schedule::request_turn(index),
            Self::Chore => schedule::request_turn_for_chore(index, run),
        }
    }
}

result_row! {
    struct Schemas { schema: Schema, previous_schema: Option<Schema> }
}

statements! {
    #[expect(clippy::too_many_arguments, reason = "one for each column")]
    fn insert(
        id: JobId, organization: OrganizationId, index: IndexId, kind: &str, state: &RunState,
        key: Option<&str>, fingerprint: Option<&[u8]>, part_of: Option<MoveId>,
        author: Option<KeyId>, import: Option<ImportId>, needs_history_from: Option<DateTime<Utc>>,
    ) = "
        WITH job AS (
            INSERT INTO jobs (id, organization_id, index_id, kind, idempotency_key, fingerprint, document_ids, results,
                              key_id, import_id, import_started_at)
            VALUES ({id}, {organization}, {index}, {kind}, {key}, {fingerprint}, '{{}}', '{{}}',
                    {author}, {import}, import_started_at({index}, {import}, clock()))
        )
        INSERT INTO runs (job_id, index_id, kind, state, move_id, needs_history_from)
        VALUES ({id}, {index}, {kind}, {state}, {part_of}, {needs_history_from})";

    pub(crate) fn unfinished(index: IndexId) -> Vec<Run> =
        "SELECT * FROM runs WHERE index_id = {index} AND ended_at IS NULL";

    fn schemas(index: IndexId) -> Option<Schemas> = "
        SELECT c.schema, i.previous_schema FROM indexes i JOIN collections c ON c.index_id = i.id
        WHERE i.id = {index} AND c.state = 'live'";

    /// A step that ends the run takes no document lock, so the run may have ended since it was read.
    pub(super) fn restart(job: JobId, state: &RunState) = "
        UPDATE runs SET state = {state}, revision = revision + 1, attempts = 0, due_at = clock(),
                        ended_at = NULL, error = NULL, is_chore = false
        WHERE job_id = {job}";

    fn set_audited_at(index: IndexId) = "UPDATE indexes SET audited_at = clock() WHERE id = {index}";

    /// Returns a row if that changes anything.
    fn set_suspects_loss(index: IndexId, is_awaited: bool) -> Option<()> = "
        WITH changed AS (
            UPDATE runs SET suspects_loss = true, is_chore = is_chore AND NOT {is_awaited}
            WHERE index_id = {index} AND kind = 'audit' AND ended_at IS NULL
              AND (NOT suspects_loss OR is_chore AND {is_awaited})
            RETURNING is_chore
        )
        SELECT CASE WHEN NOT is_chore THEN request_turn({index}, clock()) END FROM changed LIMIT 1";
}

/// Stores a new run with its job. The caller then requests a turn for the index.
pub(crate) fn insert_run(id: JobId, job: &NewJob, state: &RunState) -> Statement {
    let (key, fingerprint) =
        job.idempotency.as_ref().map(|it| (it.key, &it.fingerprint[..])).unzip();
    insert(
        id,
        job.index.organization,
        job.index.id,
        state.kind(),
        state,
        key,
        fingerprint,
        state.move_id(),
        job.key(),
        job.import(),
        state.as_revert().map(|revert| revert.since),
    )
}

/// A collection that a run is about to build.
pub(super) struct Build {
    pub schema: Schema,
    pub documents: i64,
    pub purpose: Purpose,
    /// The cluster that a move takes the index to.
    pub target: Option<ClusterId>,
    pub force: bool,
    pub dry_run: bool,
}

impl Build {
    /// A build with the live collection's own schema.
    pub fn like(live: &Collection, documents: i64, purpose: Purpose) -> Result<Self> {
        let schema =
            live.schema.for_reindex(None, IndexOptions::default()).map_err(Error::invalid)?;
        Ok(Self { schema, documents, purpose, target: None, force: false, dry_run: false })
    }

    /// Returns the run's job, and the statements that store it and its collection.
    pub fn start(self, job: &NewJob, urgency: Urgency) -> (JobId, Vec<Statement>) {
        let Self { schema, documents, purpose, target, force, dry_run } = self;
        let (id, index, collection) = (JobId::generate(), job.index.id, CollectionId::generate());
        let state = RunState::Reindex(ReindexState {
            cursor: Cursor::new(ReindexStage::first(&schema), documents),
            collection,
            force,
            dry_run,
            findings: Findings::default(),
            restarts: 0,
            purpose,
        });
        let insert = reindex::insert_collection(index, collection, &schema, target);
        (id, vec![insert, insert_run(id, job, &state), urgency.request_turn(index, id)])
    }
}

/// What a new reindex does if the index is being built for a move.
#[derive(PartialEq)]
enum DuringMove {
    /// The move gives way, and copies the index again afterwards. A tenant need not wait for the operator.
    GoFirst,
    LeaveIt,
}

impl Runs {
    /// Starts a reindex. An index has one at a time, until that one has switched.
    pub async fn start_reindex(
        &self,
        index: &IndexRecord,
        idempotency: Option<Idempotency<'_>>,
        options: Reindex,
        urgency: Urgency,
    ) -> Result<JobId> {
        let during_move = match urgency {
            Urgency::Awaited => DuringMove::GoFirst,
            Urgency::Chore => DuringMove::LeaveIt,
        };
        self.start_build(index, idempotency, options, urgency, during_move).await
    }

    async fn start_build(
        &self,
        index: &IndexRecord,
        idempotency: Option<Idempotency<'_>>,
        mut options: Reindex,
        urgency: Urgency,
        during_move: DuringMove,
    ) -> Result<JobId> {
        if options.rollback
            && (options.fields.is_some() || options.options != IndexOptions::default())
        {
            return Err(Error::invalid("give either fields and options, or rollback, not both"));
        }
        let job = NewJob::for_run(index, idempotency);
        let reads = (unfinished(index.id), schemas(index.id), outbox::count_documents(index.id));
        let (transaction, _, (runs, schemas, documents)) =
            match gate::enter(&self.db, &job, reads).await? {
                Attempt::First(entered) => entered,
                Attempt::Repeated(job) => return Ok(JobId(job)),
            };
        let giving_way = match runs.iter().find(|run| run.state.building().is_some()) {
            None => None,
            Some(run) if run.state.move_id().is_some() && during_move == DuringMove::GoFirst => {
                let error = WriteError::new(FailureCode::Cancelled, "it gave way to a reindex");
                Some(ending::fail_run(index.id, run, &error))
            }
            Some(run) => return transaction.rollback(Err(Error::ReindexRunning(run.job))).await,
        };
        // The stored versions belong to the index, and so the version field outlasts a rollback.
        let own = schemas.as_ref().and_then(|it| it.schema.options().version_field.clone());
        let own = own.unwrap_or_default();
        let given = options.options.version_field.replace(own.clone());
        let schema = match schemas {
            _ if given.is_some_and(|given| given != own) => Err(Error::invalid(
                "versionField is changed by a PATCH of the index, with no reindex",
            )),
            Some(Schemas { schema, .. }) if !options.rollback => {
                schema.for_reindex(options.fields, options.options).map_err(Error::invalid)
            }
            // The types that were found then may not suit today's documents.
            Some(Schemas { previous_schema: Some(previous), .. }) => (previous
                .with_found(Vec::new()))
            .for_reindex(None, options.options)
            .map_err(Error::invalid),
            _ => Err(Error::invalid("the index has had no other schema to roll back to")),
        };
        let schema = match schema {
            Ok(schema) => schema,
            Err(refusal) => return transaction.rollback(Err(refusal)).await,
        };

        let Reindex { force, dry_run, .. } = options;
        let build =
            Build { schema, documents, purpose: Purpose::Reindex, target: None, force, dry_run };
        let (id, start) = build.start(&job, urgency);
        transaction.commit((giving_way, start)).await.map(|_| id)
    }

    /// Starts a forced reindex with the index's own schema, unless a reindex is under way already.
    pub async fn start_rebuild(&self, index: &IndexRecord, urgency: Urgency) -> Result<JobId> {
        let mut options = Reindex::default();
        options.force = true;
        match self.start_build(index, None, options, urgency, DuringMove::LeaveIt).await {
            Err(Error::ReindexRunning(job)) => Ok(job),
            started => started,
        }
    }

    /// Starts an audit. One that is under way starts over instead, since it may have passed the
    /// documents that the caller is worried about. A chore leaves it as it is.
    pub async fn start_audit(
        &self,
        index: &IndexRecord,
        idempotency: Option<Idempotency<'_>>,
        options: Audit,
        urgency: Urgency,
    ) -> Result<JobId> {
        let job = NewJob::for_run(index, idempotency);
        let reads = (unfinished(index.id), outbox::count_documents(index.id));
        let (transaction, _, (runs, documents)) = match gate::enter(&self.db, &job, reads).await? {
            Attempt::First(entered) => entered,
            Attempt::Repeated(job) => return Ok(JobId(job)),
        };
        let running = running_audit(&runs);
        if let (Some((id, _)), Urgency::Chore) = (running, urgency) {
            return transaction.rollback(Ok(id)).await;
        }
        let state = RunState::Audit(AuditState {
            cursor: Cursor::new(AuditStage::Survey, documents),
            force: options.force || running.is_some_and(|(_, audit)| audit.force),
            findings: running.map(|(_, audit)| audit.findings).unwrap_or_default(),
            audited: Some(index.live.id),
            surveyed_strays: 0,
        });
        let id = running.map_or_else(JobId::generate, |(job, _)| job);
        let (save, key) = match running {
            Some(_) => {
                (restart(id, &state), idempotency::record(index.organization, idempotency, id.0))
            }
            None => (insert_run(id, &job, &state), None),
        };
        let next_turn = urgency.request_turn(index.id, id);
        transaction.commit((set_audited_at(index.id), save, key, next_turn)).await?;
        Ok(id)
    }

    /// Starts an audit as a chore, unless one is under way or the index has been deleted.
    pub(crate) async fn ensure_audit(&self, index: &IndexRecord) -> Result<()> {
        if running_audit(&self.db.query(unfinished(index.id)).await?).is_some() {
            return Ok(());
        }
        match self.start_audit(index, None, Audit::default(), Urgency::Chore).await {
            Err(Error::NotFound(_)) => Ok(()),
            started => started.map(drop),
        }
    }

    /// Has an audit find out whether a collection that a read has missed is really lost. Until it
    /// has, no write to the index is complete without the worker.
    ///
    /// An audit that is awaited brings the rebuild forward too. Returns false if all this was known.
    pub async fn suspect_collection_lost(
        &self,
        index: &IndexRecord,
        urgency: Urgency,
    ) -> Result<bool> {
        self.ensure_audit(index).await?;
        Ok(self.db.query(set_suspects_loss(index.id, urgency == Urgency::Awaited)).await?.is_some())
    }

    /// Commits a sync, which starts the run that deletes what it left out. A second commit gives the
    /// first one's job.
    pub async fn commit_sync(
        &self,
        key: KeyId,
        index: &IndexRecord,
        idempotency: Option<Idempotency<'_>>,
        sync: SyncId,
        options: Commit,
    ) -> Result<JobId> {
        let job =
            NewJob::by(Author { import: Some(sync.into()), ..key.into() }, index, idempotency);
        let (transaction, _, found) = match gate::enter(&self.db, &job, syncs::lock(sync)).await? {
            Attempt::First(entered) => entered,
            Attempt::Repeated(job) => return Ok(JobId(job)),
        };
        let refusal = match found {
            None => Error::NotFound("sync"),
            Some(FullSync { job_id: Some(id), .. }) => {
                transaction
                    .commit(idempotency::record(index.organization, idempotency, id.0))
                    .await?;
                return Ok(id);
            }
            Some(FullSync { open: false, .. }) => Error::SyncClosed,
            Some(FullSync { would_delete, documents, .. })
                if !options.force && sync_deletes_too_much(would_delete, documents) =>
            {
                transaction
                    .commit(events::announce_held_sync(index.id, sync, would_delete, documents))
                    .await?;
                return Err(Error::SyncHeld { would_delete, documents });
            }
            Some(FullSync { would_delete, .. }) => {
                let (id, cursor) = (JobId::generate(), Cursor::new(SyncStage::Prune, would_delete));
                let statements = vec![
                    syncs::set_job(sync, id),
                    dead_letters::delete_left_out_of_sync(index.id, sync),
                    insert_run(id, &job, &RunState::Sync(SyncState { cursor })),
                    schedule::request_turn(index.id),
                ];
                return transaction.commit(statements).await.map(|()| id);
            }
        };
        transaction.rollback(Err(refusal)).await
    }
}

fn running_audit(runs: &[Run]) -> Option<(JobId, &AuditState)> {
    runs.iter().find_map(|run| match &run.state {
        RunState::Audit(audit) => Some((run.job, audit)),
        _ => None,
    })
}
