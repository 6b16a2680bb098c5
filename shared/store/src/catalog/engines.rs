//! Swiftype's engines, each a named group of indexes, and the reads that only its routes need.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use penstock_domain::{key, schema::Schema};
use penstock_wire::{EngineId, IndexId, NewKey, OrganizationId, Scope, Slug, limits};
use serde_json::Value;
use tokio_postgres::Row;

use crate::{
    Binding, Caller, Error, OpenIndex, ReceiptRecord, Result, Store, keys,
    statement::{Statement, sql},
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

#[derive(Debug, Clone)]
pub struct DocumentType {
    pub engine: EngineId,
    pub index: OpenIndex,
    pub slug: String,
    pub name: String,
    pub documents: i64,
    pub created_at: DateTime<Utc>,
}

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

impl Store {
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
        let hash = key::hash(&secret);
        let create = sql("
            INSERT INTO engines (id, organization_id, slug, name, language, key_id, key)
            SELECT $1, organization_id, $2, $3, $4, id, $5 FROM api_keys WHERE hash = $6
            ON CONFLICT DO NOTHING RETURNING true")
        .bind(id.0)
        .bind(slug)
        .bind(name)
        .bind(language)
        .bind(secret.as_str())
        .bind(&hash[..]);
        let key = keys::insert(organization, &new, Binding::Engine(id), &hash);
        let (transaction, replies) = self.begin(vec![key, create]).await?;
        let refusal = match replies.concat().len() {
            0 => Error::NotFound("organization"),
            1 => Error::Invalid(format!("the slug {slug} has already been taken")),
            _ => return transaction.commit(Vec::new()).await.map(|_| id),
        };
        transaction.refuse(refusal).await
    }

    pub async fn engine(&self, organization: OrganizationId, wanted: &EngineRef) -> Result<Engine> {
        let (id, slug, bound) = match wanted {
            EngineRef::Id(id) => (Some(id.0), None, None),
            EngineRef::Slug(slug) => (None, Some(slug.as_str()), None),
            EngineRef::Containing(index) => (None, None, Some(index.0)),
        };
        let which = select(&format!("(id = $2 OR slug = $3 OR {})", holding("$4")));
        let rows = self.query(which.bind(organization.0).bind(id).bind(slug).bind(bound)).await?;
        read(&rows)?.pop().ok_or(Error::NotFound("engine"))
    }

    /// Oldest first.
    pub async fn engines(
        &self,
        caller: &Caller,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<Engine>> {
        let page =
            select(&format!("($2 IS NULL OR {}) ORDER BY id OFFSET $3 LIMIT $4", holding("$2")))
                .bind(caller.organization.0)
                .bind(caller.binding.stored_id())
                .bind(offset as i64)
                .bind(limit as i64);
        read(&self.query(page).await?)
    }

    /// The engine goes last, so that a deletion which is cut short can be asked for again.
    pub async fn delete_engine(&self, engine: &Engine) -> Result<()> {
        const TYPES: &str = "SELECT index_id FROM document_types JOIN indexes i ON i.id = index_id
                             WHERE engine_id = $1 AND i.deleted_at IS NULL";
        loop {
            let step = |statement: String| sql(statement).bind(engine.id.0);
            let mut replies = self
                .atomically(vec![
                    // Whoever creates an index holds this lock too.
                    sql("SELECT FROM organizations WHERE id = $1 FOR NO KEY UPDATE")
                        .bind(engine.organization.0),
                    step("DELETE FROM api_keys WHERE id = (SELECT key_id FROM engines WHERE id = $1)".into()),
                    step(format!("DELETE FROM engines WHERE id = $1 AND NOT EXISTS ({TYPES})")),
                    step(TYPES.into()),
                ])
                .await?;
            let left = replies.pop().unwrap_or_default();
            if left.is_empty() {
                return Ok(());
            }
            for row in left {
                self.delete_index(IndexId(row.get(0))).await?;
            }
        }
    }

    /// Makes its index, with no fields, in the same transaction.
    pub async fn create_document_type(
        &self,
        engine: &Engine,
        index: &Slug,
        slug: &str,
        name: &str,
    ) -> Result<DocumentType> {
        let (id, organization) = (IndexId::generate(), engine.organization);
        let join = sql("INSERT INTO document_types (index_id, engine_id, slug, name)
                        SELECT id, $2, $3, $4 FROM indexes WHERE id = $1");
        let join = join.bind(id.0).bind(engine.id.0).bind(slug).bind(name);
        let made = self
            .create_index_with(id, organization, index, &Schema::default(), None, Some(join))
            .await;
        // First, so that an engine deleted meanwhile is reported as that and not as a broken reference.
        let engine = self.engine(organization, &EngineRef::Id(engine.id)).await?;
        made?;
        let made = engine.types.into_iter().find(|kind| kind.index.id == id);
        made.ok_or(Error::NotFound("document type"))
    }

    /// The engine of each index that these receipts are for, if it has one.
    pub async fn engines_of(
        &self,
        organization: OrganizationId,
        receipts: &[ReceiptRecord],
    ) -> Result<HashMap<IndexId, EngineId>> {
        let find =
            sql("SELECT index_id, engine_id FROM document_types JOIN engines e ON e.id = engine_id
                        WHERE e.organization_id = $1 AND index_id = ANY ($2)");
        let rows = self.query(find.bind(organization.0).column(receipts, |r| r.index.0)).await?;
        Ok(rows.iter().map(|row| (IndexId(row.get(0)), EngineId(row.get(1)))).collect())
    }

    /// Documents in id order, with when each was last written. A page is whole or refused.
    pub async fn numbered_page(
        &self,
        index: IndexId,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<(Value, DateTime<Utc>)>> {
        let page = sql("
            SELECT CASE WHEN sum(octet_length(body)) OVER () <= $4 THEN body END, updated_at
            FROM (SELECT id, body, updated_at FROM documents
                  WHERE index_id = $1 AND body IS NOT NULL ORDER BY id OFFSET $2 LIMIT $3) page
            ORDER BY id")
        .bind(index.0)
        .bind(offset as i64)
        .bind(limit as i64)
        .bind(limits::RESPONSE_BYTES as i64);
        let read = |row: &Row| {
            let too_large =
                || Error::Invalid("the page is over 2.5 MiB: lower per_page".to_owned());
            let body = row.get::<_, Option<&str>>(0).ok_or_else(too_large)?;
            Ok((serde_json::from_str(body)?, row.get(1)))
        };
        self.page(page).await?.iter().map(read).collect()
    }

    pub async fn updated_at(
        &self,
        index: IndexId,
        ids: &[&str],
    ) -> Result<HashMap<String, DateTime<Utc>>> {
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let find = sql(
            "
            SELECT w.id, d.updated_at FROM unnest($2) AS w (id),
            LATERAL (SELECT updated_at FROM documents WHERE index_id = $1 AND id = w.id LIMIT 1) d",
        );
        let rows = self.query(find.bind(index.0).bind(ids.to_vec())).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }
}

fn holding(bound: &'static str) -> String {
    format!("id IN ({bound}, (SELECT engine_id FROM document_types WHERE index_id = {bound}))")
}

/// A row for each type of the engines of the organization `$1` that meet the condition.
fn select<'a>(condition: &str) -> Statement<'a> {
    sql(format!(
        "SELECT e.id AS engine_id, e.organization_id AS owner, e.slug AS engine_slug, e.language,
                e.name AS engine_name, e.created_at AS engine_created_at,
                CASE WHEN e.key_id IS NOT NULL THEN e.key END AS key, types.*
         FROM (SELECT * FROM engines WHERE organization_id = $1 AND {condition}) e
         LEFT JOIN LATERAL (
             SELECT i.*, d.slug AS type_slug, d.name, t.documents
             FROM open_indexes i
             JOIN document_types d ON d.index_id = i.index_id
             JOIN tallies t ON t.index_id = i.index_id
             WHERE d.engine_id = e.id AND i.deleted_at IS NULL
         ) types ON true
         ORDER BY e.id, types.index_id"
    ))
}

fn read(rows: &[Row]) -> Result<Vec<Engine>> {
    let id = |row: &Row| EngineId(row.get("engine_id"));
    let read_type = |row: &Row| {
        Ok(DocumentType {
            engine: id(row),
            index: OpenIndex::read(row)?,
            slug: row.get("type_slug"),
            name: row.get("name"),
            documents: row.get("documents"),
            created_at: row.get("created_at"),
        })
    };
    let read_engine = |rows: &[Row]| {
        let types = rows.iter().filter(|row| row.get::<_, Option<&str>>("type_slug").is_some());
        let row = &rows[0];
        Ok(Engine {
            id: id(row),
            organization: OrganizationId(row.get("owner")),
            slug: row.get("engine_slug"),
            name: row.get("engine_name"),
            language: row.get("language"),
            key: row.get("key"),
            created_at: row.get("engine_created_at"),
            types: types.map(read_type).collect::<Result<_>>()?,
        })
    };
    rows.chunk_by(|a, b| id(a) == id(b)).map(read_engine).collect()
}
