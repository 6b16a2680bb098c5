//! Adds optional fields to an index, which Typesense can do in place.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use penstock_domain::schema::Schema;
use penstock_wire::{Field, IndexId, JobId, Kind};

use crate::{
    Batch, Collection, Error, NewJob, OpenIndex, Result, RunState, Stage, Store,
    claim::{CURRENT, within_bytes},
    gate::{Entry, call_worker},
    run,
    statement::{Statement, sql},
};

/// Leaves time to answer before API Gateway gives up.
const CHECK_TIME: Duration = Duration::from_secs(15);
/// For what was written during the check. The index's writes wait meanwhile.
const RECHECK_TIME: Duration = Duration::from_secs(5);
/// The most rows, and the most bytes, that are checked at once.
const SLICE: (usize, usize) = (10_000, 4 << 20);

impl Store {
    /// Writes are checked against the fields from now on, and the worker tells Typesense of them
    /// before it sends any more. `Error::NeedsReindex` if one exists in another form.
    pub async fn add_fields(&self, index: &OpenIndex, fields: &[Field]) -> Result<()> {
        let new = additions(&index.live.schema, fields)?;
        if new.is_empty() {
            return Ok(());
        }
        // The long check holds no locks. What is written meanwhile is checked again under them.
        let (new, deadline) = (Schema::trusted(new), Instant::now() + CHECK_TIME);
        let since = self.after_writes_in_progress(index.id).await?;
        let stored = async |after: String| self.read_slice(index.id, &after, SLICE).await;
        check_slices(stored, &new, deadline).await?;

        let job = NewJob::for_run(index, "refresh", None);
        let look = sql("
            SELECT id AS collection_id, fields, health, unapplied, layout,
                   state = 'live' AS live, documents
            FROM collections JOIN tallies USING (index_id)
            WHERE index_id = $1 AND state <> 'retired' ORDER BY live DESC");
        let entry = self.pass_gate(&job, None, look.bind(index.id.0)).await?;
        let Entry::New(transaction, (_, rows)) = entry else { return Ok(()) };
        let written = async |after: String| {
            let statements =
                vec![sql("SELECT walk_in_order()"), written_since(index.id, since, after)];
            let rows = transaction.run(statements).await?.pop();
            Ok(Batch::of_documents(&rows.unwrap_or_default()))
        };
        if let Err(refusal) = check_slices(written, &new, Instant::now() + RECHECK_TIME).await {
            return transaction.refuse(refusal).await;
        }
        let (mut statements, mut added) = (Vec::new(), Vec::new());
        let mut state = RunState::new(Stage::Refresh, 0);
        for row in &rows {
            let Collection { id, schema, .. } = Collection::read(row)?;
            if row.get("live") {
                state.total = row.get("documents");
                added = match additions(&schema, fields) {
                    Ok(added) => added,
                    Err(refusal) => return transaction.refuse(refusal).await,
                };
            }
            // A reindex under way keeps its own form of a field.
            let lacking = added.iter().filter(|field| schema.field(&field.name).is_none());
            let grown: Vec<_> = schema.fields().iter().chain(lacking).collect();
            statements.push(
                sql("UPDATE collections SET fields = $2, unapplied = unapplied + $3 WHERE id = $1")
                    .bind(id.0)
                    .bind(serde_json::to_string(&grown)?)
                    .bind((grown.len() - schema.fields().len()) as i32),
            );
        }
        // Typesense indexes the values that it holds, but filters also need a digest of each string.
        let has_text = |field: &Field| matches!(field.field_type.kind, Kind::String | Kind::Object);
        let texts = added.into_iter().filter(has_text);
        state.fields = texts.map(|field| field.name).collect();
        match state.total > 0 && !state.fields.is_empty() {
            true => statements.extend(run::insert(JobId::generate(), &job, None, &state)?),
            false => statements.push(call_worker(index.id)),
        }
        transaction.commit(statements).await.map(drop)
    }

    /// A moment by which every earlier write has committed, so any other has a later job.
    async fn after_writes_in_progress(&self, index: IndexId) -> Result<DateTime<Utc>> {
        let now = sql("SELECT clock() FROM lock_documents($1, NULL)").bind(index.0);
        let rows = self.atomically(vec![now]).await?.concat();
        rows.first().map(|row| row.get(0)).ok_or(Error::NotFound("index"))
    }
}

/// A slice of the documents that jobs have named since a moment, in the order of their ids.
fn written_since<'a>(index: IndexId, since: DateTime<Utc>, after: String) -> Statement<'a> {
    sql(within_bytes(format!(
        r#"SELECT document_id, 0::smallint AS attempts, d.* FROM (
               SELECT DISTINCT named COLLATE "C" AS document_id FROM jobs, unnest(document_ids) named
               WHERE index_id = $1 AND created_at >= $4 AND named COLLATE "C" > $5
               ORDER BY 1 LIMIT $2
           ) written
           LEFT JOIN LATERAL (
               SELECT {CURRENT} FROM documents WHERE index_id = $1 AND id = document_id LIMIT 1
           ) d ON true"#
    )))
    .bind(index.0)
    .bind(SLICE.0 as i64)
    .bind(SLICE.1 as i64)
    .bind(since)
    .bind(after)
}

/// Checks documents against new fields, since they may have had those keys all along, undeclared
/// and with any type. `read_after` gives the slice that follows an id.
async fn check_slices<Read: Future<Output = Result<Batch>>>(
    read_after: impl Fn(String) -> Read,
    added: &Schema,
    deadline: Instant,
) -> Result<()> {
    let mut after = String::new();
    while Instant::now() < deadline {
        let mut slice = read_after(after).await?.documents;
        for (id, current) in &slice {
            let errors = current.document.as_ref().and_then(|found| found.check(added).err());
            if let Some(error) = errors.iter().flatten().next() {
                let field = error.field.as_deref().unwrap_or_default();
                let (id, reason) = (id.as_str(), &error.message);
                let reason = format!("{field} of the stored document {id:?}: {reason}");
                return Err(Error::NeedsReindex(reason));
            }
        }
        let Some((last, _)) = slice.pop() else { return Ok(()) };
        after = last.to_string();
    }
    Err(Error::NeedsReindex("the index is too large to check in one request".to_owned()))
}

fn additions(schema: &Schema, fields: &[Field]) -> Result<Vec<Field>> {
    let invalid = |error: penstock_domain::schema::InvalidSchema| Error::Invalid(error.to_string());
    let mut added = Vec::new();
    for field in Schema::partial(fields.to_vec()).map_err(invalid)?.fields() {
        let obstacle = match schema.field(&field.name) {
            Some(held) if held.is_same_as(field) => continue,
            Some(_) => "exists with another type or other options",
            None if field.embed.is_some() => "is embedded",
            None if !field.optional => "is not optional",
            None => {
                added.push(field.clone());
                continue;
            }
        };
        return Err(Error::NeedsReindex(format!("the field {:?} {obstacle}", field.name)));
    }
    Schema::new([schema.fields(), &added].concat()).map_err(invalid)?;
    Ok(added)
}
