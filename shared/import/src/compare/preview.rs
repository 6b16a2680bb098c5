//! Predicts what an import would do to the stored documents, by the server's own rules. This is
//! all of a dry run, and it is how a real import finds the fields that it would remove.

use std::collections::HashMap;

use anyhow::Result;
use penstock_domain::{
    document::Document as StoredBody,
    plan::{Outcome, Stored, plan},
    schema::Schema,
    write::{Operation, Submitted, Write},
};
use penstock_wire::{DocumentId, WriteError, WriteResult};

use super::losses::{LostFields, NamedFields};
use crate::{
    documents::{Document, Documents, FailedRecord},
    ids::sorter::{Item, Sorter},
    options::WriteMode,
};

/// An import that is only simulated.
pub struct Preview<'a> {
    pub documents: &'a Documents,
    /// The index's fields as they will be when the documents are sent.
    pub schema: &'a Schema,
}

/// What a file comes to as a whole, beside an index.
#[derive(Default)]
pub struct Comparison {
    pub lost: LostFields,
    /// How many stored documents have an id that the file has.
    pub matched: i64,
    /// How many records could not be made into documents.
    pub unusable: u64,
}

/// What would become of one document.
pub type Prediction = Result<WriteResult, FailedRecord>;

/// What would be stored under one id after the writes so far.
#[derive(Default)]
struct SimulatedDocument {
    body: Option<StoredBody>,
    version: Option<i64>,
}

impl Preview<'_> {
    /// Checks each document by itself, in the order of the file.
    pub fn without_index(&self, mut report: impl FnMut(Prediction) -> Result<()>) -> Result<()> {
        self.documents.each(|document| match document {
            Ok(document) => report(self.predict(&mut SimulatedDocument::default(), document)?),
            Err(failed) => report(Err(failed)),
        })
    }

    /// Checks each document against the stored one, which `fetch_stored` gives as JSON with its
    /// `_version`. Ids are asked for in ascending order, so that an index can be paged through.
    pub async fn against_index(
        &self,
        mut fetch_stored: impl AsyncFnMut(&DocumentId) -> Result<Option<String>>,
        mut report: impl FnMut(Prediction) -> Result<()>,
    ) -> Result<Comparison> {
        let (mut sorter, mut named) = (Sorter::default(), NamedFields::new(&self.documents.source));
        let mut comparison = Comparison::default();
        self.documents.each(|document| match document {
            Ok(Document { id, line, json }) => {
                named.add(&json);
                sorter.add(id.as_str(), line, json)
            }
            Err(failed) => {
                comparison.unusable += 1;
                report(Err(failed))
            }
        })?;

        let sorted = sorter.finish()?;
        let mut items = sorted.items()?.peekable();
        while let Some(first) = items.next() {
            let Item { key, line, payload } = first?;
            let id = DocumentId::trusted(key);
            let before = fetch_stored(&id).await?;
            let mut state = SimulatedDocument::default();
            if let Some(before) = &before {
                // The stored document is not checked, since it may predate the schema.
                let _ = state.apply(&Schema::default(), Operation::Upsert, &id, before)?;
                comparison.matched += 1;
            }
            report(self.predict(&mut state, Document { id: id.clone(), line, json: payload })?)?;
            let same_id = |item: &Result<Item>| item.as_ref().is_ok_and(|i| i.key == id.as_str());
            while let Some(repeat) = items.next_if(same_id) {
                let Item { line, payload, .. } = repeat?;
                report(
                    self.predict(&mut state, Document { id: id.clone(), line, json: payload })?,
                )?;
            }
            // A patch removes only the fields that it sets to null.
            if let (Some(before), Some(after), WriteMode::Upsert) =
                (&before, &state.body, self.documents.mode)
            {
                comparison.lost.add(&id, line, before, &after.body, &named);
            }
        }
        Ok(comparison)
    }

    fn predict(
        &self,
        state: &mut SimulatedDocument,
        Document { id, line, json }: Document,
    ) -> Result<Prediction> {
        let operation = match self.documents.mode {
            WriteMode::Upsert => Operation::Upsert,
            WriteMode::Merge => Operation::PatchOrCreate,
        };
        let outcome = state.apply(self.schema, operation, &id, &json)?;
        Ok(outcome.map_err(|errors| FailedRecord { line, id: Some(id), errors }))
    }
}

impl SimulatedDocument {
    fn apply(
        &mut self,
        schema: &Schema,
        operation: Operation,
        id: &DocumentId,
        json: &str,
    ) -> Result<Result<WriteResult, Vec<WriteError>>> {
        let submitted = Submitted::new(operation, None, json);
        let stored = Stored {
            hash: self.body.as_ref().map(|state| state.hash),
            body: self.body.as_ref().map(|state| state.body.clone()),
            version: self.version,
            ..Stored::default()
        };
        let writes = vec![Write::read(&submitted, schema)];
        let mut plan = plan(schema, writes, HashMap::from([(id.clone(), stored)]))?;
        if let Some(row) = plan.documents.pop() {
            *self = Self { body: row.document, version: row.version };
        }
        Ok(match plan.writes.pop().map(|write| write.outcome) {
            Some(Outcome::Failed { errors, .. }) => Err(errors),
            outcome => Ok(outcome.and_then(|it| it.result()).unwrap_or(WriteResult::Unknown)),
        })
    }
}
