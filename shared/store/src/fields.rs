//! Adds optional fields to an index, which Typesense can do in place.

use std::time::{Duration, Instant};

use penstock_domain::{
    ids::{IndexId, JobId},
    schema::{Field, Kind, Schema},
};

use crate::{
    Collection, Error, NewJob, OpenIndex, Result, RunState, Stage, Store,
    gate::{Entry, call_worker},
    run,
    statement::sql,
};

/// Leaves time to answer before API Gateway gives up.
const CHECK_TIME: Duration = Duration::from_secs(15);

impl Store {
    /// Writes are checked against the fields from now on, and the worker tells Typesense of them
    /// before it sends any more. `Error::NeedsReindex` if one exists in another form.
    pub async fn add_fields(&self, index: &OpenIndex, fields: &[Field]) -> Result<()> {
        let new = additions(&index.live.schema, fields)?;
        if new.is_empty() {
            return Ok(());
        }
        self.check_stored(index.id, &Schema::trusted(new)).await?;

        let job = NewJob::for_run(index, "refresh", None);
        let look = sql("
            SELECT id AS collection_id, fields, health, unapplied, state = 'live' AS live, documents
            FROM collections JOIN tallies USING (index_id)
            WHERE index_id = $1 AND state <> 'retired' ORDER BY live DESC");
        let entry = self.pass_gate(&job, None, look.bind(index.id.0)).await?;
        let Entry::New(transaction, (_, rows)) = entry else { return Ok(()) };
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
        // Typesense indexes the values that it holds, but tokens also need a digest of each string.
        let texts = added.into_iter().filter(|field| field.field_type.kind == Kind::String);
        state.fields = texts.map(|field| field.name).collect();
        match state.total > 0 && !state.fields.is_empty() {
            true => statements.extend(run::insert(JobId::generate(), &job, None, &state)?),
            false => statements.push(call_worker(index.id)),
        }
        transaction.commit(statements).await.map(drop)
    }

    /// Documents may have had these keys all along, undeclared and with any type.
    async fn check_stored(&self, index: IndexId, added: &Schema) -> Result<()> {
        let (started, mut after) = (Instant::now(), String::new());
        while started.elapsed() < CHECK_TIME {
            let mut slice = self.read_slice(index, &after, (10_000, 4 << 20)).await?.documents;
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
}

fn additions(schema: &Schema, fields: &[Field]) -> Result<Vec<Field>> {
    let invalid = |error: penstock_domain::schema::InvalidSchema| Error::Invalid(error.to_string());
    let mut added = Vec::new();
    for field in Schema::partial(fields.to_vec()).map_err(invalid)?.fields() {
        let obstacle = match schema.field(&field.name) {
            Some(held) if held == field => continue,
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
