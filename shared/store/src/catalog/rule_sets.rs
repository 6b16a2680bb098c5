//! An organization's named sets of synonyms or of curations, as Typesense 30 has them.
//!
//! Each index that uses a set has a copy of its items among its own rules, so the worker knows nothing
//! of sets, and they work on every release of Typesense. A change is stored first, and then copied to
//! one index after another. If that is cut short, sending the same change again completes it.

use penstock_domain::rule::{Rule, RuleKind};
use penstock_wire::{IndexId, JobId, OrganizationId, limits};

use super::{
    Catalog,
    indexes::{IndexRecord, lock_organization},
    rules::NewRule,
};
use crate::{
    db::{One, result_row, statements},
    error::{Error, Result},
};

/// Names one set.
#[derive(Clone, Copy)]
pub struct RuleSet<'a> {
    pub owner: OrganizationId,
    pub kind: RuleKind,
    pub name: &'a str,
}

/// A change to a set. Each rule has the id of its copies.
pub enum SetChange<'a> {
    /// Creates the set if need be, and gives it just these items.
    Replace(&'a [Rule]),
    PutItem(&'a Rule),
    DeleteItem(&'a str),
    Delete,
}

result_row! {
    struct SetSize { sets: usize, items: usize, bytes: usize }
}

/// The columns that name a set in the tables of its items and of its uses.
const SET: &str = "(organization_id, kind, set_name)";

statements! {
    fn insert(owner: OrganizationId, kind: RuleKind, name: &str) =
        "INSERT INTO rule_sets VALUES ({owner}, {kind}, {name}) ON CONFLICT DO NOTHING";

    fn delete(owner: OrganizationId, kind: RuleKind, name: &str) =
        "DELETE FROM rule_sets WHERE (organization_id, kind, name) = ({owner}, {kind}, {name})";

    fn list(owner: OrganizationId, kind: RuleKind, only: Option<&str>) -> Vec<String> = "
        SELECT name FROM rule_sets
        WHERE organization_id = {owner} AND kind = {kind} AND name = coalesce({only}, name)
        ORDER BY name";

    fn has_only_sets(owner: OrganizationId) -> One<bool> = "
        SELECT EXISTS (SELECT FROM rule_sets WHERE organization_id = {owner}) AND NOT EXISTS (
            SELECT FROM indexes JOIN rules ON rules.index_id = indexes.id
            WHERE organization_id = {owner} AND deleted_at IS NULL AND body IS NOT NULL AND NOT is_from_set
        )";

    fn measure(owner: OrganizationId, kind: RuleKind, name: &str) -> One<SetSize> = "
        SELECT (SELECT count(*) FROM rule_sets WHERE organization_id = {owner}) AS sets,
               count(*) AS items, coalesce(sum(octet_length(body)), 0) AS bytes
        FROM rule_set_items WHERE {SET} = ({owner}, {kind}, {name})";

    fn list_items(owner: OrganizationId, kind: RuleKind, name: &str, only: Option<&str>) -> Vec<Rule> = "
        SELECT body FROM rule_set_items WHERE {SET} = ({owner}, {kind}, {name}) AND id = coalesce({only}, id)
        ORDER BY id";

    fn delete_items(owner: OrganizationId, kind: RuleKind, name: &str, only: Option<&str>) =
        "DELETE FROM rule_set_items WHERE {SET} = ({owner}, {kind}, {name}) AND id = coalesce({only}, id)";

    fn insert_items(owner: OrganizationId, name: &str, items: Vec<NewRule>) = "
        INSERT INTO rule_set_items (organization_id, set_name, kind, id, body)
        SELECT {owner}, {name}, * FROM {items}";

    fn users(owner: OrganizationId, kind: RuleKind, name: &str) -> Vec<IndexRecord> = "
        SELECT * FROM index_records WHERE deleted_at IS NULL
          AND index_id IN (SELECT index_id FROM rule_set_uses WHERE {SET} = ({owner}, {kind}, {name}))";

    fn set_uses(index: IndexId, owner: OrganizationId, kind: RuleKind, names: Vec<&String>) = "
        WITH dropped AS (
            DELETE FROM rule_set_uses WHERE index_id = {index} AND kind = {kind} AND set_name <> ALL ({names})
        )
        INSERT INTO rule_set_uses SELECT {index}, organization_id, kind, name FROM rule_sets
        WHERE organization_id = {owner} AND kind = {kind} AND name = ANY ({names})
        FOR KEY SHARE ON CONFLICT DO NOTHING";

    /// Makes an index's copies match the sets that it uses, and returns whether any has changed.
    fn copy_items(index: IndexId, job: JobId) -> One<bool> = "
        WITH wanted AS MATERIALIZED (
            SELECT kind, id, body FROM rule_set_uses JOIN rule_set_items USING {SET} WHERE index_id = {index}
        ), put AS (
            INSERT INTO rules (index_id, kind, id, body, job_id, is_from_set)
            SELECT {index}, kind, id, body, {job}, true FROM wanted
            ON CONFLICT (index_id, kind, id) DO UPDATE
            SET (body, revision, job_id, is_from_set) = (excluded.body, excluded.revision, {job}, true)
            WHERE rules.body IS DISTINCT FROM excluded.body RETURNING true
        ), deleted AS (
            UPDATE rules SET body = NULL, revision = DEFAULT, job_id = {job}
            WHERE index_id = {index} AND is_from_set AND body IS NOT NULL
              AND (kind, id) NOT IN (SELECT kind, id FROM wanted) RETURNING true
        )
        SELECT EXISTS (SELECT FROM put) OR EXISTS (SELECT FROM deleted)";
}

impl Catalog {
    /// The names of an organization's sets of one kind.
    pub async fn rule_sets(&self, owner: OrganizationId, kind: RuleKind) -> Result<Vec<String>> {
        self.db.query(list(owner, kind, None)).await
    }

    /// Whether an organization has sets, and none of its indexes has a rule of its own.
    pub async fn has_only_rule_sets(&self, owner: OrganizationId) -> Result<bool> {
        self.db.query(has_only_sets(owner)).await
    }

    /// A set's items in the order of their ids, or `only` the one with this id.
    pub async fn set_items(&self, set: RuleSet<'_>, only: Option<&str>) -> Result<Vec<Rule>> {
        let RuleSet { owner, kind, name } = set;
        let reads = (list(owner, kind, Some(name)), list_items(owner, kind, name, only));
        let (found, items) = self.db.transact(reads).await?;
        if found.is_empty() { Err(Error::NotFound("set")) } else { Ok(items) }
    }

    /// Changes a set, and returns the indexes that use it.
    pub async fn change_rule_set(
        &self,
        set: RuleSet<'_>,
        change: SetChange<'_>,
    ) -> Result<Vec<IndexId>> {
        let RuleSet { owner, kind, name } = set;
        let (only, items) = match change {
            SetChange::Replace(items) => (None, items),
            SetChange::PutItem(item) => (Some(item.id()), std::slice::from_ref(item)),
            SetChange::DeleteItem(id) => (Some(id), &[][..]),
            SetChange::Delete => (None, &[][..]),
        };
        let creation = matches!(change, SetChange::Replace(_)).then(|| insert(owner, kind, name));
        let first = (lock_organization(owner), creation, list(owner, kind, Some(name)));
        let (transaction, (_, _, found)) = self.db.begin(first).await?;
        if found.is_empty() {
            return transaction.rollback(Err(Error::NotFound("set"))).await;
        }
        let items = items.iter().map(|body| NewRule { kind, id: body.id(), body }).collect();
        let writes = vec![delete_items(owner, kind, name, only), insert_items(owner, name, items)];
        let ((), size) = transaction.run((writes, measure(owner, kind, name))).await?;
        if size.sets > limits::SEARCH_SETTINGS
            || size.items > limits::RULES
            || size.bytes > limits::RULES_BYTES
        {
            let limits = "an organization has at most 1,000 sets, each of 20,000 items and 16 MiB";
            return transaction.rollback(Err(Error::invalid(limits))).await;
        }
        transaction.commit(Vec::new()).await?;

        // Read after the commit, so that an index which is missed here copies the new items itself.
        let users = self.db.query(users(owner, kind, name)).await?;
        for index in &users {
            match self.change_many_rules(index, |job| (None, copy_items(index.id, job))).await {
                Ok(()) | Err(Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        if let SetChange::Delete = change {
            self.db.query(delete(owner, kind, name)).await?;
        }
        Ok(users.into_iter().map(|index| index.id).collect())
    }

    /// Has an index use just these sets of one kind. A name that no set has is passed over.
    pub async fn use_rule_sets(
        &self,
        index: &IndexRecord,
        kind: RuleKind,
        names: &[String],
    ) -> Result<()> {
        let uses = set_uses(index.id, index.organization, kind, names.iter().collect());
        self.change_many_rules(index, |job| (Some(uses), copy_items(index.id, job))).await
    }
}
