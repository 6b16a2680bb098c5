//! What an import would do to the stored documents, worked out here by the server's own rules.
//! This is all of a dry run, and it is how a real one finds the fields that it would remove.

use std::{borrow::Cow, collections::HashMap};

use anyhow::Result;
use penstock_client::{DocumentId, WriteError, WriteResult};
use penstock_domain::{
    document::Document as StoredBody,
    plan::{Outcome, Stored, plan},
    schema::Schema,
    write::{Operation, Submitted, Write},
};

use super::{
    documents::{Document, Documents},
    losses::{LostFields, NamedFields},
    report::Failed,
    sorter::{Item, Sorter},
    stored::StoredDocuments,
};

pub(super) struct Preview<'a> {
    pub documents: &'a Documents,
    /// The index's fields as they will be when the documents are sent.
    pub schema: &'a Schema,
    pub operation: Operation,
}

#[derive(Default)]
pub(super) struct Comparison {
    pub lost: LostFields,
    /// The stored documents whose id the file has.
    pub matched: i64,
    /// The records that could not be made into documents.
    pub unusable: u64,
}

/// What would become of one document.
pub(super) type Fate = Result<WriteResult, Failed>;

/// One id's state after the writes so far.
#[derive(Default)]
struct Held {
    body: Option<StoredBody>,
    version: Option<i64>,
}

impl Preview<'_> {
    /// Checks each document by itself, in the order of the file.
    pub(super) fn without_index(&self, mut tell: impl FnMut(Fate) -> Result<()>) -> Result<()> {
        self.documents.each(|document| match document {
            Ok(document) => tell(self.fate(&mut Held::default(), document)?),
            Err(failed) => tell(Err(failed)),
        })
    }

    /// The file is sorted by id, as the index lists its documents, so neither is held in memory.
    pub(super) async fn against(
        &self,
        mut stored: StoredDocuments,
        mut tell: impl FnMut(Fate) -> Result<()>,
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
                tell(Err(failed))
            }
        })?;

        let sorted = sorter.finish()?;
        let mut items = sorted.items()?.peekable();
        while let Some(first) = items.next() {
            let Item { key, line, payload } = first?;
            let id = DocumentId::trusted(key);
            let before = stored.get(&id).await?;
            let mut held = Held::default();
            if let Some(before) = &before {
                // Under no schema, since it may have been accepted under another.
                let _ = held.apply(&Schema::default(), Operation::Upsert, &id, before)?;
                comparison.matched += 1;
            }
            tell(self.fate(&mut held, Document { id: id.clone(), line, json: payload })?)?;
            let same_id = |item: &Result<Item>| item.as_ref().is_ok_and(|i| i.key == id.as_str());
            while let Some(repeat) = items.next_if(same_id) {
                let Item { line, payload, .. } = repeat?;
                tell(self.fate(&mut held, Document { id: id.clone(), line, json: payload })?)?;
            }
            // A patch removes only the fields that it sets to null.
            if let (Some(before), Some(after), Operation::Upsert) =
                (&before, &held.body, self.operation)
            {
                comparison.lost.add(&id, line, before, &after.body, &named);
            }
        }
        Ok(comparison)
    }

    fn fate(&self, held: &mut Held, Document { id, line, json }: Document) -> Result<Fate> {
        let outcome = held.apply(self.schema, self.operation, &id, &json)?;
        Ok(outcome.map_err(|errors| Failed { line, id: Some(id), errors }))
    }
}

impl Held {
    fn apply(
        &mut self,
        schema: &Schema,
        operation: Operation,
        id: &DocumentId,
        json: &str,
    ) -> Result<Result<WriteResult, Vec<WriteError>>> {
        let submitted = Submitted { operation, id: None, json: Cow::Borrowed(json) };
        let stored = Stored {
            hash: self.body.as_ref().map(|held| held.hash),
            body: self.body.as_ref().map(|held| held.body.clone()),
            version: self.version,
            ..Stored::default()
        };
        let writes = vec![Write::read(&submitted, schema)];
        let mut plan = plan(schema, writes, HashMap::from([(id.clone(), stored)]))?;
        if let Some(row) = plan.rows.pop() {
            *self = Self { body: row.document, version: row.version };
        }
        Ok(match plan.outcomes.pop() {
            Some((_, Outcome::Failed { errors, .. })) => Err(errors),
            outcome => Ok(outcome.and_then(|(_, o)| o.result()).unwrap_or(WriteResult::Unknown)),
        })
    }
}
