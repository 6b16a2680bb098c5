//! An index's synonyms and curations. Each change draws a new revision, and each collection records
//! the revision up to which it has been given them. So a new collection is given them all.

use penstock_domain::{
    rule::{Rule, RuleKind},
    run::{RuleStage, RuleState, RunState},
};
use penstock_wire::{CollectionId, IndexId, JobId, limits};

use super::{
    Catalog,
    indexes::IndexRecord,
    warnings::{self, Warning},
};
use crate::{
    db::{One, Statement, input_row, result_row, statements},
    error::{Error, Result},
    ingest::{
        gate::{self, NewJob},
        idempotency::{Attempt, Idempotency},
    },
    queue::{lease::Lease, schedule},
    runs::start,
};

result_row! {
    /// The last change to a rule.
    #[derive(Debug)]
    pub struct RuleRecord {
        pub kind: RuleKind,
        pub id: String,
        /// `None` if it has been deleted.
        pub body: Option<Rule>,
        pub revision: i64,
        job_id: Option<JobId>,
    }
}

/// A change that a collection has been given.
pub struct AppliedRule {
    pub record: RuleRecord,
    /// Why the collection does not have the rule, if it could not take it.
    pub refusal: Option<String>,
}

result_row! {
    /// The number and size of an index's rules apart from one, and whether that one exists.
    struct OtherRules { rules: usize, bytes: usize, exists: bool }
}

result_row! {
    struct RulesSize { rules: usize, bytes: usize }
}

const TOO_MANY_RULES: &str = "an index has at most 20,000 synonyms and curations, of 16 MiB in all";

input_row! {
    struct RuleKey<'a> { kind: RuleKind, id: &'a str }
}

input_row! {
    pub(super) struct NewRule<'a> { kind: RuleKind, id: &'a str, body: &'a Rule }
}

statements! {
    /// The index's rules other than one, and whether it has that one.
    fn measure_others(index: IndexId, kind: RuleKind, id: &str) -> One<OtherRules> = "
        SELECT count(*) FILTER (WHERE NOT is_it) AS rules, coalesce(bool_or(is_it), false) AS exists,
               coalesce(sum(octet_length(body)) FILTER (WHERE NOT is_it), 0) AS bytes
        FROM (SELECT body, kind = {kind} AND id = {id} AS is_it FROM rules
              WHERE index_id = {index} AND body IS NOT NULL) r";

    pub(crate) fn upsert(index: IndexId, kind: RuleKind, id: &str, body: Option<&Rule>, job: JobId) = "
        INSERT INTO rules (index_id, kind, id, body, job_id) VALUES ({index}, {kind}, {id}, {body}, {job})
        ON CONFLICT (index_id, kind, id)
        DO UPDATE SET body = excluded.body, revision = excluded.revision, job_id = excluded.job_id";

    fn insert_missing(index: IndexId, new: Vec<NewRule>) =
        "INSERT INTO rules (index_id, kind, id, body) SELECT {index}, * FROM {new} ON CONFLICT DO NOTHING";

    fn draw_revisions(index: IndexId, keys: Vec<RuleKey>) = "
        UPDATE rules SET revision = DEFAULT FROM {keys}
        WHERE index_id = {index} AND rules.kind = keys.kind AND rules.id = keys.id";

    fn find(index: IndexId, kind: RuleKind, id: &str) -> Option<Rule> =
        "SELECT body FROM rules WHERE index_id = {index} AND kind = {kind} AND id = {id} AND body IS NOT NULL";

    fn list(index: IndexId, kind: RuleKind, from: &str, limit: usize) -> Vec<Rule> = "
        SELECT body FROM rules WHERE index_id = {index} AND kind = {kind} AND id >= {from} AND body IS NOT NULL
        ORDER BY id LIMIT {limit}";

    fn list_range(index: IndexId, kind: RuleKind, offset: usize, limit: usize) -> Vec<Rule> = "
        SELECT body FROM rules WHERE index_id = {index} AND kind = {kind} AND body IS NOT NULL
        ORDER BY id OFFSET {offset} LIMIT {limit}";

    /// Returns whether there were any.
    fn copy_own(source: IndexId, index: IndexId, job: JobId) -> One<bool> = "
        WITH copied AS (
            INSERT INTO rules (index_id, kind, id, body, job_id)
            SELECT {index}, kind, id, body, {job} FROM rules
            WHERE index_id = {source} AND body IS NOT NULL AND NOT is_from_set
            ON CONFLICT DO NOTHING RETURNING true
        )
        SELECT EXISTS (SELECT FROM copied)";

    fn measure(index: IndexId) -> One<RulesSize> = "
        SELECT count(*) AS rules, coalesce(sum(octet_length(body)), 0) AS bytes FROM rules
        WHERE index_id = {index} AND body IS NOT NULL";

    pub(crate) fn changed_after(index: IndexId, revision: i64, limit: Option<usize>) -> Vec<RuleRecord> = "
        SELECT * FROM rules WHERE index_id = {index} AND revision > {revision} ORDER BY revision LIMIT {limit}";

    fn set_applied(collection: CollectionId, revision: i64) =
        "UPDATE collections SET rules_revision = {revision} WHERE id = {collection}";

    /// Skips a row that a request is changing, since that holds locks which this may not wait for.
    fn forget_deleted(index: IndexId) = "
        DELETE FROM rules WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM rules WHERE index_id = {index} AND body IS NULL AND revision <= (
                SELECT min(rules_revision) FROM collections WHERE index_id = {index} AND state <> 'retired')
            FOR UPDATE SKIP LOCKED))";
}

impl Catalog {
    /// Stores a rule, or deletes it if there is no `body`. Its job ends once searches see the change.
    pub async fn change_rule(
        &self,
        index: &IndexRecord,
        idempotency: Option<Idempotency<'_>>,
        (kind, id): (RuleKind, &str),
        body: Option<&Rule>,
    ) -> Result<JobId> {
        let size = serde_json::to_string(&body)?.len();
        let job = NewJob::for_run(index, idempotency);
        let (transaction, _, others) =
            match gate::enter(&self.db, &job, measure_others(index.id, kind, id)).await? {
                Attempt::First(entered) => entered,
                Attempt::Repeated(job) => return Ok(JobId(job)),
            };
        let is_full = others.rules >= limits::RULES || others.bytes + size > limits::RULES_BYTES;
        let refusal = match body {
            None if !others.exists => Error::NotFound(kind.into()),
            Some(_) if is_full => Error::invalid(TOO_MANY_RULES),
            _ => {
                let (run, state) =
                    (JobId::generate(), RunState::Rule(RuleState::at(RuleStage::Apply)));
                let statements = vec![
                    upsert(index.id, kind, id, body, run),
                    start::insert_run(run, &job, &state),
                    schedule::request_turn(index.id),
                ];
                return transaction.commit(statements).await.map(|()| run);
            }
        };
        transaction.rollback(Err(refusal)).await
    }

    /// Gives a new index the rules of another, apart from those that come from a set.
    pub async fn copy_rules(&self, source: IndexId, index: &IndexRecord) -> Result<()> {
        self.change_many_rules(index, |job| (None, copy_own(source, index.id, job))).await
    }

    /// Runs statements that change any number of rules as one job. The last says whether any changed.
    pub(super) async fn change_many_rules(
        &self,
        index: &IndexRecord,
        change: impl FnOnce(JobId) -> (Option<Statement>, Statement<One<bool>>),
    ) -> Result<()> {
        let (job, run) = (NewJob::for_run(index, None), JobId::generate());
        let Attempt::First((transaction, _, ((_, has_changed), size))) =
            gate::enter(&self.db, &job, (change(run), measure(index.id))).await?
        else {
            return Ok(());
        };
        if size.rules > limits::RULES || size.bytes > limits::RULES_BYTES {
            return transaction.rollback(Err(Error::invalid(TOO_MANY_RULES))).await;
        }
        let state = RunState::Rule(RuleState::at(RuleStage::Apply));
        let start = || (start::insert_run(run, &job, &state), schedule::request_turn(index.id));
        transaction.commit(has_changed.then(start)).await.map(drop)
    }

    /// A range of an index's rules of one kind, by their position in the order of their ids.
    pub async fn rules_in_range(
        &self,
        index: IndexId,
        kind: RuleKind,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<Rule>> {
        self.db.query(list_range(index, kind, offset, limit)).await
    }

    pub async fn rule(&self, index: IndexId, kind: RuleKind, id: &str) -> Result<Rule> {
        self.db.query(find(index, kind, id)).await?.ok_or(Error::NotFound(kind.into()))
    }

    /// A page of an index's rules of one kind, in the order of their ids.
    pub async fn rules(
        &self,
        index: IndexId,
        kind: RuleKind,
        from: &str,
        limit: usize,
    ) -> Result<Vec<Rule>> {
        self.db.query(list(index, kind, from, limit)).await
    }

    /// The changes to an index's rules that follow a revision, oldest first.
    pub async fn rule_changes(
        &self,
        index: IndexId,
        after: i64,
        limit: Option<usize>,
    ) -> Result<Vec<RuleRecord>> {
        self.db.query(changed_after(index, after, limit)).await
    }

    /// Records that a collection has been given these changes, which are the next that it lacked.
    pub async fn mark_rules_applied(
        &self,
        lease: &Lease,
        collection: CollectionId,
        applied: &[AppliedRule],
    ) -> Result<()> {
        let Some(last) = applied.last() else { return Ok(()) };
        let subjects =
            Vec::from_iter(applied.iter().map(|it| it.record.kind.describe(&it.record.id)));
        let refusals = applied.iter().zip(&subjects).filter_map(|(rule, subject)| {
            Some(Warning { subject, message: rule.refusal.as_deref()?, job_id: rule.record.job_id })
        });
        let statements = vec![
            lease.lock_or_abort(),
            set_applied(collection, last.record.revision),
            warnings::delete(collection, subjects.iter().collect()),
            warnings::upsert(collection, refusals.collect()),
            forget_deleted(lease.index.id),
        ];
        self.db.transact(statements).await
    }

    /// Has these rules sent to the index's collections again.
    pub async fn resend_rules(&self, lease: &Lease, rules: &[&RuleRecord]) -> Result<()> {
        let keys = rules.iter().map(|rule| RuleKey { kind: rule.kind, id: &rule.id }).collect();
        let locks = [gate::lock_all_documents(lease.index.id), lease.lock_or_abort()];
        self.db.transact((Vec::from(locks), draw_revisions(lease.index.id, keys))).await.map(drop)
    }

    /// Stores those of these rules whose ids the index does not know.
    pub async fn adopt_rules(&self, lease: &Lease, rules: &[Rule]) -> Result<()> {
        let new = rules.iter().map(|body| NewRule { kind: body.kind(), id: body.id(), body });
        let locks = [gate::lock_all_documents(lease.index.id), lease.lock_or_abort()];
        self.db
            .transact((Vec::from(locks), insert_missing(lease.index.id, new.collect())))
            .await
            .map(drop)
    }
}
