//! An index's versions in Typesense: the live one, one being built, and those waiting to be dropped.

use penstock_domain::{layout::Layout, schema::Schema};
use penstock_wire::{CollectionId, IndexId, JobId};
use serde::Deserialize;
use tokio_postgres::Row;

use crate::{
    Error, Lease, OpenIndex, Result, Store,
    gate::call_worker,
    settle::hold,
    statement::{Statement, sql},
};

/// Outlasts any search that has just read the old name, and any import that is still on its way.
const DROP_AT: &str = "clock() + interval '60 seconds'";

#[derive(Debug, Clone)]
pub struct Collection {
    pub id: CollectionId,
    pub schema: Schema,
    pub health: Health,
    /// How many fields at the end of the schema Typesense has yet to be told of.
    pub unapplied: usize,
    pub layout: Layout,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// The worker has yet to make it.
    New,
    Ready,
    /// It serves, but only a rebuild can put it right.
    Flawed,
    /// Typesense no longer has it.
    Lost,
}

impl Collection {
    pub(crate) fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            id: CollectionId(row.get("collection_id")),
            schema: serde_json::from_str(row.get("fields"))?,
            health: serde_json::from_value(row.get::<_, &str>("health").into())?,
            unapplied: row.get::<_, i32>("unapplied") as usize,
            layout: Layout::from_number(row.get("layout"))
                .ok_or_else(|| Error::Incompatible("a collection has an unknown layout".into()))?,
        })
    }

    /// The fields that a search can name.
    pub fn searchable(&self) -> Schema {
        let fields = self.schema.fields();
        let unapplied = if self.health == Health::New { 0 } else { self.unapplied };
        Schema::trusted(fields[..fields.len().saturating_sub(unapplied)].to_vec())
    }
}

impl Store {
    pub async fn building(&self, id: CollectionId) -> Result<Option<Collection>> {
        let statement = sql("SELECT id AS collection_id, fields, health, unapplied, layout
                             FROM collections WHERE id = $1 AND state = 'building'");
        self.query_row(statement.bind(id.0)).await?.as_ref().map(Collection::read).transpose()
    }

    /// Typesense has the collection as it was read. More fields may have been added since.
    pub async fn mark_ready(&self, lease: &Lease, collection: &Collection) -> Result<()> {
        let mark = sql("UPDATE collections SET health = 'ready', unapplied = unapplied - $2
                        WHERE id = $1");
        let mark = mark.bind(collection.id.0).bind(collection.unapplied as i32);
        self.atomically(vec![hold(lease), mark]).await.map(drop)
    }

    /// Has the live collection rebuilt. If it is `lost`, searches and writes wait for that.
    pub async fn condemn(&self, index: &OpenIndex, lost: bool) -> Result<()> {
        let mark = sql("UPDATE collections SET health = CASE WHEN $2 THEN 'lost' ELSE 'flawed' END
                        WHERE id = $1 AND health <> 'lost'");
        let statements = vec![mark.bind(index.live.id.0).bind(lost), call_worker(index.id)];
        self.atomically(statements).await.map(drop)
    }

    /// Some collections whose grace has run out, with their indexes.
    pub async fn droppable(&self) -> Result<Vec<(OpenIndex, CollectionId)>> {
        let statement = sql("SELECT i.*, old.id AS old_id
                             FROM open_indexes i JOIN collections old USING (index_id)
                             WHERE old.drop_at <= clock() LIMIT 20");
        let read = |row: &Row| Ok((OpenIndex::read(row)?, CollectionId(row.get("old_id"))));
        self.query(statement).await?.iter().map(read).collect()
    }

    pub async fn forget_collection(&self, id: CollectionId) -> Result<()> {
        self.query(sql("DELETE FROM collections WHERE id = $1").bind(id.0)).await.map(drop)
    }

    /// Those of these collections that belong to no index.
    pub async fn unknown_collections(&self, ids: &[CollectionId]) -> Result<Vec<CollectionId>> {
        let statement = sql("SELECT unnest($1) EXCEPT SELECT id FROM collections");
        let rows = self.query(statement.column(ids, |id| id.0)).await?;
        Ok(rows.iter().map(|row| CollectionId(row.get(0))).collect())
    }

    /// A random few of the indexes whose collections are thought to be there.
    pub async fn sample_indexes(&self, count: usize) -> Result<Vec<OpenIndex>> {
        let statement = sql("
            SELECT * FROM open_indexes i
            WHERE deleted_at IS NULL AND health = 'ready' AND NOT EXISTS (
                SELECT FROM runs WHERE index_id = i.index_id AND kind = 'audit' AND ended_at IS NULL)
            ORDER BY random() LIMIT $1");
        self.query(statement.bind(count as i64)).await?.iter().map(OpenIndex::read).collect()
    }
}

pub(crate) fn switch<'a>(index: IndexId, built: CollectionId) -> [Statement<'a>; 2] {
    let retire = sql(format!(
        "WITH old AS (
             UPDATE collections SET state = 'retired', drop_at = {DROP_AT}
             WHERE index_id = $1 AND state = 'live' RETURNING fields
         )
         UPDATE indexes SET previous_fields = old.fields FROM old
         WHERE id = $1 AND old.fields <> (SELECT fields FROM collections WHERE id = $2)"
    ));
    [
        retire.bind(index.0).bind(built.0),
        // The reindex has just compared it with PostgreSQL, as an audit would.
        sql("UPDATE collections SET state = 'live', passed_survey = true WHERE id = $1")
            .bind(built.0),
    ]
}

/// Leaves a collection alone that has gone live.
pub(crate) fn retire_building<'a>(built: CollectionId) -> Statement<'a> {
    sql(format!(
        "UPDATE collections SET state = 'retired', drop_at = {DROP_AT}
         WHERE id = $1 AND state = 'building'"
    ))
    .bind(built.0)
}

/// Records how an audit's survey of the live collection came out.
pub(crate) fn set_audit_held<'a>(live: CollectionId, held: bool) -> Statement<'a> {
    sql("UPDATE collections SET audit_held = $2, passed_survey = NOT $2 WHERE id = $1")
        .bind(live.0)
        .bind(held)
}

/// Gives a reindex a new, empty collection in place of one that it cannot go on with.
pub(crate) fn build_anew<'a>(job: JobId, old: CollectionId) -> [Statement<'a>; 2] {
    let renew = sql("
        WITH new AS (
            INSERT INTO collections (id, index_id, version, state, fields)
            SELECT $3, index_id, version + 1, 'building', fields FROM collections WHERE id = $2
        )
        UPDATE runs SET collection_id = $3 WHERE job_id = $1");
    [retire_building(old), renew.bind(job.0).bind(old.0).bind(CollectionId::generate().0)]
}
