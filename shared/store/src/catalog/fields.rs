//! Adds fields to an index's schema: optional ones that a caller declares, and those that the worker
//! finds in stored documents.
//!
//! Stored documents may already have a declared field's key, with any type. A small index is checked
//! for that at once. A large one is not, since that would outlast the request: a value that does not
//! fit is then left unindexed, and the index gets a warning.

use penstock_domain::{
    collection::Collection,
    queue::BatchSize,
    run::{Cursor, RefreshStage, RefreshState, RunState},
    schema::{
        Schema,
        change::{StoredValues, fields_to_refresh},
    },
};
use penstock_wire::{CollectionId, Field, IndexId, JobId};

use super::{
    Catalog,
    collections::{self, COLLECTION},
    indexes::IndexRecord,
};
use crate::{
    db::{Statement, Transaction, statements},
    error::{Error, Result},
    ingest::{
        gate::{self, NewJob},
        idempotency::Attempt,
    },
    queue::{batch, lease::Lease, outbox, schedule},
    runs::start,
};

/// The most that a request checks. The index's writes wait meanwhile.
const CHECKED_AT_ONCE: BatchSize = BatchSize { tasks: 10_000, bytes: 16 << 20 };

statements! {
    /// The live collection, and then any that is being built.
    pub(crate) fn collections_in_use(index: IndexId) -> Vec<Collection> = "
        SELECT {COLLECTION} FROM collections
        WHERE index_id = {index} AND state <> 'retired' ORDER BY state = 'live' DESC";
}

impl Catalog {
    /// Adds fields to an index's schema. Writes are checked against them from now on, and the worker
    /// adds them in Typesense before it sends any more documents.
    pub async fn add_fields(&self, index: &IndexRecord, fields: &[Field]) -> Result<()> {
        if index.live.schema.new_fields(fields)?.is_empty() {
            return Ok(());
        }
        let job = NewJob::for_run(index, None);
        let reads = (collections_in_use(index.id), outbox::count_documents(index.id));
        let Attempt::First((transaction, _, (collections, documents))) =
            gate::enter(&self.db, &job, reads).await?
        else {
            return Ok(());
        };
        let Some((live, building)) = collections.split_first() else {
            return transaction.rollback(Err(Error::NotFound("index"))).await;
        };
        let Extension { added, schema, stored } =
            match extend(&transaction, index.id, live, fields, documents).await {
                Ok(extension) if !extension.added.is_empty() => extension,
                outcome => return transaction.rollback(outcome.map(drop)).await,
            };

        let also_building = building.first().map(|building| {
            let extended = building.schema.extended(&added, stored);
            collections::set_schema(building.id, building.revision, &extended)
        });
        let refresh = start_refresh(&job, fields_to_refresh(&added, stored), documents);
        let schemas = (collections::set_schema(live.id, live.revision, &schema), also_building);
        transaction.commit((refresh, schemas, schedule::request_turn(index.id))).await.map(drop)
    }

    /// Changes a collection's schema for what the worker has seen in stored documents. `change` is
    /// given the schema as it is under the locks, since a request may have changed it too.
    pub async fn change_schema(
        &self,
        lease: &Lease,
        collection: CollectionId,
        change: impl FnOnce(&mut Schema),
    ) -> Result<()> {
        let locks = (gate::lock_all_documents(lease.index.id), lease.lock_or_abort());
        let (transaction, (_, found)) =
            self.db.begin((locks, collections::find(collection))).await?;
        let update = found.and_then(|Collection { id, schema, revision, .. }| {
            let mut changed = schema.clone();
            change(&mut changed);
            (changed != schema).then(|| collections::set_schema(id, revision, &changed))
        });
        transaction.commit(update).await.map(drop)
    }
}

/// Starts the run that writes the records with these new fields again, if there can be any.
pub(super) fn start_refresh(
    job: &NewJob,
    fields: Vec<String>,
    documents: i64,
) -> Option<Statement> {
    (documents > 0 && !fields.is_empty()).then(|| {
        let cursor = Cursor::new(RefreshStage::Refresh, documents);
        let state = RunState::Refresh(RefreshState { cursor, fields });
        start::insert_run(JobId::generate(), job, &state)
    })
}

/// A live collection's schema with fields added.
struct Extension {
    added: Vec<Field>,
    schema: Schema,
    stored: StoredValues,
}

async fn extend(
    transaction: &Transaction,
    index: IndexId,
    live: &Collection,
    fields: &[Field],
    documents: i64,
) -> Result<Extension> {
    let added = live.schema.new_fields(fields)?;
    let BatchSize { tasks, bytes } = CHECKED_AT_ONCE;
    let rows = match documents <= tasks as i64 {
        true => transaction.run(batch::read_slice(index, live.id, "", tasks, bytes)).await?,
        false => Vec::new(),
    };
    if (rows.len() as i64) < documents {
        added.iter().try_for_each(|field| live.schema.check_stands_alone(field))?;
        let stored = StoredValues::Unchecked;
        return Ok(Extension { schema: live.schema.extended(&added, stored), added, stored });
    }

    let stored = StoredValues::Checked;
    let mut schema = live.schema.extended(&added, stored);
    for row in &rows {
        let Some(document) = &row.content else { continue };
        match document.check(&schema) {
            Ok(parsed) => schema.take_in(&parsed.changes),
            // It is out of search already, and the new fields are not the reason.
            Err(_) if document.check(&live.schema).is_err() => {}
            Err(errors) => {
                let (field, reason) =
                    (errors[0].field.as_deref().unwrap_or_default(), &errors[0].message);
                let id = row.document_id.as_str();
                return Err(Error::NeedsReindex(format!(
                    "{field} of the stored document {id:?}: {reason}"
                )));
            }
        }
    }
    Ok(Extension { added, schema, stored })
}
