//! Sends a batch to one collection, and tells the three kinds of failure apart: a document that
//! Typesense rejects, a fault of one document that may pass, and an outage.

use std::{collections::HashMap, time::Instant};

use penstock_domain::{document::Document, schema::Schema};
use penstock_store::{Batch, Current, Lease, Verdict};
use penstock_typesense::{Error, ImportResult, Target, Typesense};
use penstock_wire::DocumentId;

use crate::{Worker, turn::Step, vectors::Filled};

#[derive(Debug, Default)]
pub(crate) struct Projection<'a> {
    /// A document that is not here is sent again later, at no cost in attempts.
    pub verdicts: HashMap<&'a DocumentId, Verdict>,
    /// Something was sent that may still land.
    pub unknown: bool,
    /// The size of a request that failed as a whole, perhaps because of one document in it.
    pub failed_together: Option<usize>,
    pub outage: Option<Error>,
}

enum Request<'a, 'b> {
    Upsert(Vec<(&'a DocumentId, &'b Document)>),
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

/// For what has no verdict yet. A document that has faulted before goes last and alone, so that it
/// cannot hold the others up.
fn requests<'a, 'b>(
    batch: &'a Batch,
    filled: &'b Filled,
    projection: &Projection,
) -> Vec<Request<'a, 'b>>
where
    'a: 'b,
{
    let (mut upserts, mut deletes, mut alone) = (Vec::new(), Vec::new(), Vec::new());
    for (id, current) in &batch.documents {
        match (filled.get(id).or(current.document.as_ref()), current.attempts) {
            _ if projection.verdicts.contains_key(id) => {}
            (Some(document), 0) => upserts.push((id, document)),
            (None, 0) => deletes.push(id),
            (Some(document), _) => alone.push(Request::Upsert(vec![(id, document)])),
            (None, _) => alone.push(Request::Delete(vec![id])),
        }
    }
    // Typesense's store takes neighbouring keys faster: 2% of an import's CPU.
    upserts.sort_unstable_by_key(|(id, _)| *id);
    let deletes = Typesense::split_for_delete(&deletes).into_iter();
    let upserts = (!upserts.is_empty()).then_some(Request::Upsert(upserts));
    (upserts.into_iter())
        .chain(deletes.map(|ids| Request::Delete(ids.into())))
        .chain(alone)
        .collect()
}

impl Worker {
    /// Stops at the first request that fails. A probe may then run a little past `deadline`.
    pub(crate) async fn project<'a>(
        &self,
        lease: &Lease,
        target: Target<'_>,
        batch: &'a Batch,
        deadline: Instant,
    ) -> Step<Projection<'a>> {
        let (typesense, patience) = (&self.typesense, self.settings.import_timeout);
        let mut projection = Projection::of_misfits(batch, target.schema);
        let filled = self.fill(lease, target, batch, &mut projection.verdicts).await?;
        let in_flight = batch.documents.keys().filter(|id| !projection.waits(id));
        self.store.record_in_flight(lease, batch.half, &in_flight.collect::<Vec<_>>()).await?;
        for (sent, request) in requests(batch, &filled, &projection).into_iter().enumerate() {
            // A request started at the last moment would time out, and be blamed for it.
            if sent > 0 && Instant::now() + patience / 2 > deadline {
                break;
            }
            let Err(error) = projection.send(typesense, target, batch, &request, deadline).await
            else {
                continue;
            };
            projection.unknown = matches!(error, Error::Unanswered(_));
            if !matches!(error, Error::Unanswered(_) | Error::Refused(_)) {
                projection.outage = Some(error);
                break;
            }
            // If even a write of nothing fails, no document is to blame.
            projection.outage = typesense.probe(target, Instant::now() + patience / 3).await.err();
            match (&request.ids()[..], error) {
                (ids @ [_, _, ..], _) => projection.failed_together = Some(ids.len()),
                ([id], error) if projection.outage.is_none() => {
                    let verdict = match projection.unknown {
                        true => Verdict::faulted(&error.to_string(), batch.documents[*id].attempts),
                        false => Verdict::rejected(&error.to_string()),
                    };
                    projection.verdicts.insert(id, verdict);
                }
                _ => {}
            }
            break;
        }
        Ok(projection)
    }
}

impl<'a> Projection<'a> {
    /// Rejects what was accepted under another schema and does not fit this one. Typesense would
    /// take some of that, such as an integer that overflows, and index it wrongly.
    pub fn of_misfits(batch: &'a Batch, schema: &Schema) -> Self {
        let misfit = |(id, current): (&'a DocumentId, &Current)| {
            Some((id, Verdict::Rejected(current.document.as_ref()?.check(schema).err()?)))
        };
        Self { verdicts: batch.documents.iter().filter_map(misfit).collect(), ..Self::default() }
    }

    fn waits(&self, id: &DocumentId) -> bool {
        matches!(self.verdicts.get(id), Some(Verdict::Waiting(_)))
    }

    pub fn any_waits(&self) -> bool {
        self.verdicts.values().any(|verdict| matches!(verdict, Verdict::Waiting(_)))
    }

    async fn send(
        &mut self,
        typesense: &Typesense,
        target: Target<'_>,
        batch: &Batch,
        request: &Request<'a, '_>,
        deadline: Instant,
    ) -> Result<(), Error> {
        let lines = match request {
            Request::Upsert(documents) => typesense.upsert(target, documents, deadline).await?,
            Request::Delete(ids) => {
                typesense.delete(target, ids, deadline).await?;
                vec![ImportResult::Stored; ids.len()]
            }
        };
        let mut outcome = Ok(());
        for (id, line) in request.ids().into_iter().zip(lines) {
            let verdict = match line {
                ImportResult::Stored => Verdict::Projected,
                ImportResult::Rejected(reason) => Verdict::rejected(&reason),
                ImportResult::ServerError(reason) => {
                    Verdict::faulted(&reason, batch.documents[id].attempts)
                }
                ImportResult::Unanswered => {
                    outcome = Err(Error::Unanswered("an import drew too few results".to_owned()));
                    continue;
                }
            };
            self.verdicts.insert(id, verdict);
        }
        outcome
    }
}
