//! Swiftype's engines. An engine is a named group of indexes, which Swiftype calls document types.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use penstock_domain::{key, schema::Schema};
use penstock_wire::{EngineId, IndexId, KeyId, NewKey, OrganizationId, Scope, Slug};

use super::{
    Catalog, deletion,
    indexes::{self, IndexRecord},
};
use crate::{
    db::{decode_fields, result_row, statements},
    error::{Error, Result},
    tenancy::{access::Caller, binding::Binding, keys},
};

#[derive(Debug, Clone)]
pub struct Engine {
    pub id: EngineId,
    pub organization: OrganizationId,
    pub slug: String,
    pub name: String,
    pub language: Option<String>,
    /// Its public search key, until that is revoked.
    pub key: Option<String>,
    pub created_at: DateTime<Utc>,
    /// Oldest first.
    pub types: Vec<DocumentType>,
}

/// One of an engine's indexes.
#[derive(Debug, Clone)]
pub struct DocumentType {
    pub engine: EngineId,
    pub index: IndexRecord,
    pub slug: String,
    pub name: String,
    pub documents: i64,
    pub created_at: DateTime<Utc>,
}

/// A way to name an engine.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum EngineRef {
    Id(EngineId),
    Slug(String),
    /// The engine that has this index as one of its document types.
    Containing(IndexId),
}

impl Engine {
    /// Whether a key with this binding may use the engine, or at least one of its types.
    pub fn is_visible_to(&self, binding: Binding) -> bool {
        match binding {
            Binding::Unrestricted => true,
            Binding::Index(id) => self.types.iter().any(|one| one.index.id == id),
            Binding::Engine(id) => id == self.id,
        }
    }
}

impl DocumentType {
    /// Whether a key with this binding may use the document type.
    pub fn is_visible_to(&self, binding: Binding) -> bool {
        binding.allows_index(self.index.id) || binding == Binding::Engine(self.engine)
    }
}

result_row! {
    /// An engine with one of its types, or with none if it has none.
    struct EngineRow {
        engine_id: EngineId,
        engine_slug: String,
        engine_name: String,
        engine_created_at: DateTime<Utc>,
        language: Option<String>,
        key: Option<String>,
        document_type: Option<DocumentType>,
    }
}

result_row! {
    struct Membership { index_id: IndexId, engine_id: EngineId }
}

decode_fields!(DocumentType {
    index,
    engine: engine_id,
    slug: type_slug,
    name,
    documents,
    created_at
});

/// The indexes of engines, leaving out deleted ones.
const TYPES: &str = "document_types d JOIN indexes i ON i.id = d.index_id AND i.deleted_at IS NULL";

statements! {
    fn insert(
        id: EngineId, slug: &str, name: &str, language: Option<&str>, key: &str, key_hash: &[u8],
    ) -> Option<()> = "
        INSERT INTO engines (id, organization_id, slug, name, language, key_id, key)
        SELECT {id}, organization_id, {slug}, {name}, {language}, id, {key} FROM api_keys
        WHERE hash = {key_hash} ON CONFLICT DO NOTHING RETURNING id";

    fn insert_type(index: IndexId, engine: EngineId, slug: &str, name: &str) = "
        INSERT INTO document_types (index_id, engine_id, slug, name) VALUES ({index}, {engine}, {slug}, {name})";

    /// The engines that a key with this binding may use, or only the one with `slug`.
    fn list(
        organization: OrganizationId, binding: Binding, slug: Option<&str>, offset: usize, limit: usize,
    ) -> Vec<EngineRow> = "
        SELECT e.id AS engine_id, e.slug AS engine_slug, e.name AS engine_name, e.language,
               e.created_at AS engine_created_at, CASE WHEN e.key_id IS NOT NULL THEN e.key END AS key, types.*
        FROM (SELECT * FROM engines
              WHERE organization_id = {organization} AND ({slug} IS NULL OR slug = {slug})
                AND ({binding} IS NULL
                     OR id IN ({binding}, (SELECT engine_id FROM document_types WHERE index_id = {binding})))
              ORDER BY id OFFSET {offset} LIMIT {limit}) e
        LEFT JOIN LATERAL (
            SELECT i.*, d.slug AS type_slug, d.name, s.documents
            FROM index_records i JOIN document_types d USING (index_id) CROSS JOIN counts_of(i.index_id) s
            WHERE d.engine_id = e.id AND i.deleted_at IS NULL
        ) types ON true
        ORDER BY e.id, types.index_id";

    fn revoke_key(id: EngineId) -> Vec<KeyId> = "DELETE FROM api_keys WHERE id = (SELECT key_id FROM engines WHERE id = {id}) RETURNING id";

    fn delete_if_empty(id: EngineId) =
        "DELETE FROM engines WHERE id = {id} AND NOT EXISTS (SELECT FROM {TYPES} WHERE engine_id = {id})";

    fn indexes_of(id: EngineId) -> Vec<IndexId> = "SELECT index_id FROM {TYPES} WHERE engine_id = {id}";

    fn memberships(organization: OrganizationId, indexes: Vec<IndexId>) -> Vec<Membership> = "
        SELECT index_id, engine_id FROM document_types JOIN engines e ON e.id = engine_id
        WHERE e.organization_id = {organization} AND index_id = ANY ({indexes})";
}

impl Catalog {
    /// Creates an engine with a public search key.
    pub async fn create_engine(
        &self,
        organization: OrganizationId,
        slug: &str,
        name: &str,
        language: Option<&str>,
    ) -> Result<EngineId> {
        let (id, new) =
            (EngineId::generate(), NewKey::new(format!("engine {slug}"), &[Scope::Search]));
        let secret = key::generate(&new.scopes);
        let key = keys::insert(organization, &new, Binding::Engine(id), &secret);
        let engine = insert(id, slug, name, language, &secret, &key::hash(&secret));
        let (transaction, created) = self.db.begin((key, engine)).await?;
        let refusal = match created {
            (None, _) => Error::NotFound("organization"),
            (_, None) => Error::Invalid(format!("the slug {slug} has already been taken")),
            _ => return transaction.commit(Vec::new()).await.map(|()| id),
        };
        transaction.rollback(Err(refusal)).await
    }

    pub async fn engine(&self, organization: OrganizationId, wanted: &EngineRef) -> Result<Engine> {
        let (binding, slug) = match wanted {
            EngineRef::Id(id) => (Binding::Engine(*id), None),
            EngineRef::Slug(slug) => (Binding::Unrestricted, Some(slug.as_str())),
            EngineRef::Containing(index) => (Binding::Index(*index), None),
        };
        let rows = self.db.query(list(organization, binding, slug, 0, 1)).await?;
        group(organization, rows).pop().ok_or(Error::NotFound("engine"))
    }

    /// A page of the engines that the caller may use, oldest first.
    pub async fn engines(
        &self,
        caller: &Caller,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<Engine>> {
        let rows =
            self.db.query(list(caller.organization, caller.binding, None, offset, limit)).await?;
        Ok(group(caller.organization, rows))
    }

    /// Deletes an engine's key, its indexes and then the engine, so that a deletion which is cut
    /// short can be asked for again.
    ///
    /// Returns the keys that this revokes.
    pub async fn delete_engine(&self, engine: &Engine) -> Result<Vec<KeyId>> {
        let mut revoked = Vec::new();
        loop {
            // Whoever adds a document type holds the organization's lock too.
            let lock = indexes::lock_organization(engine.organization);
            let delete = (lock, revoke_key(engine.id), delete_if_empty(engine.id));
            let (((), keys, ()), left) = self.db.transact((delete, indexes_of(engine.id))).await?;
            revoked.extend(keys);
            if left.is_empty() {
                return Ok(revoked);
            }
            for index in left {
                self.db.transact(deletion::mark_deleted(index)).await?;
            }
        }
    }

    /// Adds a document type to an engine, as a new index with no fields.
    pub async fn create_document_type(
        &self,
        engine: &Engine,
        index: &Slug,
        slug: &str,
        name: &str,
    ) -> Result<DocumentType> {
        let (id, organization) = (IndexId::generate(), engine.organization);
        let (transaction, ()) = self.db.begin(Vec::new()).await?;
        let created = match indexes::insert_index(
            transaction,
            id,
            organization,
            &index.clone().into(),
            &Schema::without_fields(),
        )
        .await
        {
            Ok(transaction) => transaction.commit(insert_type(id, engine.id, slug, name)).await,
            Err(refusal) => Err(refusal),
        };
        // This comes first, so that an engine deleted meanwhile is reported as such.
        let engine = self.engine(organization, &EngineRef::Id(engine.id)).await?;
        created?;
        engine
            .types
            .into_iter()
            .find(|one| one.index.id == id)
            .ok_or(Error::NotFound("document type"))
    }

    /// The engine of each of these indexes that has one.
    pub async fn engines_of(
        &self,
        organization: OrganizationId,
        indexes: Vec<IndexId>,
    ) -> Result<HashMap<IndexId, EngineId>> {
        let rows = self.db.query(memberships(organization, indexes)).await?;
        Ok(rows.into_iter().map(|row| (row.index_id, row.engine_id)).collect())
    }
}

/// Gathers each engine's rows, which are next to each other.
fn group(organization: OrganizationId, rows: Vec<EngineRow>) -> Vec<Engine> {
    let mut engines = Vec::<Engine>::new();
    for row in rows {
        match engines.last_mut().filter(|engine| engine.id == row.engine_id) {
            Some(engine) => engine.types.extend(row.document_type),
            None => engines.push(Engine {
                id: row.engine_id,
                organization,
                slug: row.engine_slug,
                name: row.engine_name,
                language: row.language,
                key: row.key,
                created_at: row.engine_created_at,
                types: Vec::from_iter(row.document_type),
            }),
        }
    }
    engines
}
