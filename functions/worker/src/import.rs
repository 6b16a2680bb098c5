//! Makes a batch's calls to Typesense, and tells three kinds of failure apart: a document that
//! Typesense rejects, an error of one document that may pass, and an outage.

use std::{collections::HashMap, time::Instant};

use penstock_domain::{
    collection::{Collection, Health},
    document::ParsedDocument,
    queue::{Batch, BatchReport, Verdict},
};
use penstock_typesense::{Error as TypesenseError, ImportResult, Typesense};
use penstock_wire::DocumentId;

use crate::turn_context::Turn;

/// Those of a batch's documents that are not deleted and fit the collection's schema.
pub(crate) type Contents<'a> = HashMap<&'a DocumentId, ParsedDocument<'a>>;

/// A batch on its way to a collection, with what is known of it so far.
pub(crate) struct Import<'a> {
    turn: Turn<'a>,
    collection: &'a Collection,
    batch: &'a Batch,
    pub report: BatchReport<'a>,
    /// The size of a request that failed as a whole, perhaps because of one document in it.
    pub failed_together: Option<usize>,
    pub outage: Option<TypesenseError>,
}

/// One call to Typesense.
enum Request<'a, 'b> {
    Upsert(Vec<(&'a DocumentId, &'b ParsedDocument<'b>)>),
    Delete(Vec<&'a DocumentId>),
}

impl<'a> Request<'a, '_> {
    fn ids(&self) -> Vec<&'a DocumentId> {
        match self {
            Self::Upsert(documents) => documents.iter().map(|(id, _)| *id).collect(),
            Self::Delete(ids) => ids.clone(),
        }
    }
}

impl<'a> Import<'a> {
    pub fn new(turn: Turn<'a>, collection: &'a Collection, batch: &'a Batch) -> Self {
        Self {
            turn,
            collection,
            batch,
            report: BatchReport::default(),
            failed_together: None,
            outage: None,
        }
    }

    /// Parses the documents, and rejects those that were accepted under another schema and violate this
    /// one. Typesense would take some of them, such as an integer that overflows, and index them wrongly.
    pub fn check_contents(&mut self) -> Contents<'a> {
        let mut contents = Contents::with_capacity(self.batch.documents.len());
        for (id, document) in &self.batch.documents {
            match document.content.as_ref().map(|it| it.check(&self.collection.schema)) {
                Some(Ok(content)) => drop(contents.insert(id, content)),
                Some(Err(errors)) => {
                    drop(self.report.verdicts.insert(id, Verdict::Rejected(errors)))
                }
                None => {}
            }
        }
        contents
    }

    /// Holds back the documents that need a field or a type which a flawed collection cannot be given.
    pub fn hold_for_rebuild(&mut self, contents: &mut Contents<'a>) {
        let Collection { health: Health::Flawed, applied_schema: Some(applied), .. } =
            self.collection
        else {
            return;
        };
        contents.retain(|id, _| {
            let content = self.batch.documents[*id].content.as_ref();
            let fits =
                content.is_some_and(|it| it.check(applied).is_ok_and(|it| it.changes.is_empty()));
            if !fits {
                self.report.verdicts.insert(*id, Verdict::AwaitingRebuild);
            }
            fits
        });
    }

    /// Counts every document that has no verdict as projected.
    pub fn pretend_to_send(&mut self) {
        for id in self.batch.documents.keys() {
            self.report.verdicts.entry(id).or_insert(Verdict::Projected);
        }
    }

    /// Takes the verdicts of the documents that wait for vectors, so that those are sent as they are.
    pub fn take_waiting(&mut self) -> Vec<(&'a DocumentId, Verdict)> {
        self.report.verdicts.extract_if(|_, it| matches!(it, Verdict::Waiting(_))).collect()
    }

    /// Gives such verdicts back to the documents that Typesense has stored.
    pub fn keep_waiting(&mut self, waiting: Vec<(&'a DocumentId, Verdict)>) {
        for (id, verdict) in waiting {
            if let Some(stored @ Verdict::Projected) = self.report.verdicts.get_mut(id) {
                *stored = verdict;
            }
        }
    }

    /// The ids that a call may name: all but those that wait for vectors or for a rebuild.
    pub fn ids_to_record(&self) -> Vec<&'a DocumentId> {
        let waits = |id| {
            matches!(
                self.report.verdicts.get(id),
                Some(Verdict::Waiting(_) | Verdict::AwaitingRebuild)
            )
        };
        self.batch.documents.keys().filter(|id| !waits(*id)).collect()
    }

    /// Sends the documents that have no verdict, and stops at the first request that fails.
    pub async fn send(&mut self, contents: &Contents<'_>) {
        let timeout = self.turn.worker.settings.import_timeout;
        for (earlier, request) in self.requests(contents).into_iter().enumerate() {
            // A request that starts at the last moment would time out, and be blamed for it.
            if earlier > 0 && Instant::now() + timeout / 2 > self.turn.deadline {
                return;
            }
            let started = Instant::now();
            let error = match self.call(&request).await {
                Ok(()) => continue,
                // A load balancer with a shorter timeout may just break the connection.
                Err(TypesenseError::Unanswered(reason)) if started.elapsed() > timeout / 4 => {
                    TypesenseError::TimedOut(reason)
                }
                Err(error) => error,
            };
            return self.find_cause(&request.ids(), error).await;
        }
    }

    /// Deletes the rejected documents from a collection that is being built. An earlier copy may have
    /// left an older state there, which a forced switch would bring back.
    pub async fn delete_rejected(&mut self) {
        let is_rejected =
            |id: &&DocumentId| matches!(self.report.verdicts.get(id), Some(Verdict::Rejected(_)));
        let rejected: Vec<_> = self.batch.documents.keys().filter(is_rejected).collect();
        let (Turn { deadline, .. }, target) = (self.turn, self.turn.target(self.collection));
        let typesense = self.turn.typesense(self.collection);
        for ids in Typesense::split_for_delete(&rejected) {
            if let Err(error) = typesense.delete(target, ids, deadline).await {
                self.report.verdicts.retain(|id, _| !ids.contains(id));
                self.report.unanswered |= error.is_unanswered();
                self.outage = Some(error);
                continue;
            }
            // For a deleted document, that was all that had to be done.
            let deleted = ids.iter().filter(|id| self.batch.documents[**id].content.is_none());
            self.report.verdicts.extend(deleted.map(|id| (*id, Verdict::Projected)));
        }
    }

    pub fn prefix_errors(&mut self, prefix: &str) {
        for verdict in self.report.verdicts.values_mut() {
            let Verdict::Rejected(errors) = verdict else { continue };
            errors.iter_mut().for_each(|error| error.message.insert_str(0, prefix));
        }
    }

    /// A document that has failed before goes last and alone, so that it cannot hold the others up.
    fn requests<'b>(&self, contents: &'b Contents) -> Vec<Request<'a, 'b>>
    where
        'a: 'b,
    {
        let (mut upserts, mut deletes, mut alone) = (Vec::new(), Vec::new(), Vec::new());
        for (id, document) in &self.batch.documents {
            match (contents.get(id), document.attempts) {
                _ if self.report.verdicts.contains_key(id) => {}
                (Some(content), 0) => upserts.push((id, content)),
                (None, 0) => deletes.push(id),
                (Some(content), _) => alone.push(Request::Upsert(vec![(id, content)])),
                (None, _) => alone.push(Request::Delete(vec![id])),
            }
        }
        // Typesense's store takes neighbouring keys faster, by 2% of an import's CPU.
        upserts.sort_unstable_by_key(|(id, _)| *id);
        let upserts = (!upserts.is_empty()).then_some(Request::Upsert(upserts));
        let deletes = Typesense::split_for_delete(&deletes)
            .into_iter()
            .map(|ids| Request::Delete(ids.into()));
        upserts.into_iter().chain(deletes).chain(alone).collect()
    }

    /// Makes one call, and gives a verdict to each document that Typesense answers for.
    async fn call(&mut self, request: &Request<'a, '_>) -> std::result::Result<(), TypesenseError> {
        let (Turn { deadline, .. }, target) = (self.turn, self.turn.target(self.collection));
        let typesense = self.turn.typesense(self.collection);
        let results = match request {
            Request::Upsert(documents) => typesense.upsert(target, documents, deadline).await?,
            Request::Delete(ids) => {
                typesense.delete(target, ids, deadline).await?;
                vec![ImportResult::Stored; ids.len()]
            }
        };
        let mut outcome = Ok(());
        for (id, result) in request.ids().into_iter().zip(results) {
            let verdict = match result {
                ImportResult::Stored => Verdict::Projected,
                ImportResult::Rejected(reason) => Verdict::rejected(&reason),
                ImportResult::ServerError(reason) => {
                    Verdict::faulted(&reason, self.batch.documents[id].attempts)
                }
                ImportResult::Unanswered => {
                    outcome = Err(TypesenseError::Unanswered(
                        "an import drew too few results".to_owned(),
                    ));
                    continue;
                }
            };
            self.report.verdicts.insert(id, verdict);
        }
        outcome
    }

    /// Finds out why a whole request has failed, by sending an empty one. If that fails too, Typesense
    /// is down. If it succeeds, a document is the cause, and is blamed once it fails alone.
    ///
    /// A timeout is an outage either way, since a Typesense that is slow to index still answers an empty
    /// import at once. Batches are halved all the same, so that one slow document holds up no others.
    async fn find_cause(&mut self, ids: &[&'a DocumentId], error: TypesenseError) {
        self.report.unanswered = error.is_unanswered();
        if !(error.is_unanswered() || matches!(error, TypesenseError::BadRequest(_))) {
            self.outage = Some(error);
            return;
        }
        self.outage = self.turn.probe_after_failure(self.collection).await.err();
        match *ids {
            [_, _, ..] => self.failed_together = Some(ids.len()),
            [id] if self.outage.is_none() => {
                let verdict = match &error {
                    TypesenseError::TimedOut(_) => Verdict::TimedOut,
                    TypesenseError::BadRequest(_) => Verdict::rejected(&error.to_string()),
                    _ => Verdict::faulted(&error.to_string(), self.batch.documents[id].attempts),
                };
                self.report.verdicts.insert(id, verdict);
            }
            _ => {}
        }
        if let TypesenseError::TimedOut(_) = error {
            self.outage.get_or_insert(error);
        }
    }
}
