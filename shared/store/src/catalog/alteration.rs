//! Alters an index's schema as Typesense does: fields are dropped, added or changed, and the very
//! next write is checked against the result.

use penstock_domain::{
    document::Document,
    schema::{
        Schema,
        alteration::Alteration,
        change::{StoredValues, fields_to_refresh},
    },
    selector::Selector,
};
use penstock_wire::Field;

use super::{
    Catalog, collections,
    fields::{collections_in_use, start_refresh},
    indexes::IndexRecord,
};
use crate::{
    error::{Error, Result},
    ingest::{
        gate::{self, NewJob},
        idempotency::Attempt,
        scan::{Scan, StoredDocument},
    },
    queue::{outbox, schedule},
    runs::start,
};

/// How an index's stored documents fit its altered schema.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoredFit {
    AsTheyAre,
    /// Some values have to be converted, and are not indexed until then.
    OnceConverted,
}

impl Catalog {
    /// Refuses an alteration that a stored document does not fit, which takes a pass over them all.
    pub async fn alter_schema(
        &self,
        index: &IndexRecord,
        alteration: &Alteration,
    ) -> Result<StoredFit> {
        let old = &index.live.schema;
        let altered = old.altered(alteration).map_err(Error::invalid)?;
        let drops_found_field = old.found().iter().any(|it| alteration.dropped.contains(&it.name));
        let fit = match drops_found_field || !new_fields(old, &altered).is_empty() {
            true => self.check_stored_documents(index, altered, alteration).await?,
            false => StoredFit::AsTheyAre,
        };

        let job = NewJob::for_run(index, None);
        let reads = (
            collections_in_use(index.id),
            start::unfinished(index.id),
            outbox::count_documents(index.id),
        );
        let Attempt::First((transaction, _, (in_use, runs, documents))) =
            gate::enter(&self.db, &job, reads).await?
        else {
            return Ok(fit);
        };
        let changes = || {
            let (live, building) = in_use.split_first().ok_or(Error::NotFound("index"))?;
            let alter = |schema: &Schema| schema.altered(alteration).map_err(Error::invalid);
            let schema = alter(&live.schema)?;
            let reindex = runs.iter().find(|run| run.state.building().is_some());
            let also_building = match building.first().zip(reindex) {
                // The reindex is to another schema, in which these changes may mean something else.
                Some((building, reindex))
                    if building.schema.fields() != live.schema.fields()
                        && schema.fields() != live.schema.fields() =>
                {
                    return Err(Error::ReindexRunning(reindex.job));
                }
                Some((building, _)) => {
                    let altered = alter(&building.schema)?;
                    Some(collections::set_schema(building.id, building.revision, &altered))
                }
                None => None,
            };
            let stale =
                fields_to_refresh(&new_fields(&live.schema, &schema), StoredValues::Checked);
            let refresh = start_refresh(&job, stale, documents)
                .filter(|_| schema.can_be_reached_in_place(&live.schema));
            Ok((refresh, collections::set_schema(live.id, live.revision, &schema), also_building))
        };
        match changes() {
            Ok(changes) => {
                transaction.commit((changes, schedule::request_turn(index.id))).await.map(|_| fit)
            }
            Err(refusal) => transaction.rollback(Err(refusal)).await,
        }
    }

    /// It takes no lock, so that the index's writes go on meanwhile.
    async fn check_stored_documents(
        &self,
        index: &IndexRecord,
        mut altered: Schema,
        Alteration { dropped, added, .. }: &Alteration,
    ) -> Result<StoredFit> {
        let (old, mut fit) = (&index.live.schema, StoredFit::AsTheyAre);
        let is_dropped_for_nothing = |found: &&Field| {
            dropped.contains(&found.name) && old.found().iter().any(|it| it.name == found.name)
        };
        let mut scan = Scan::new(&self.db, index.id, Selector::EVERYTHING.into());
        while let Some(batch) = scan.next_batch().await? {
            for StoredDocument { id, body, hash } in batch {
                let document = Document { body, hash };
                let reason = match document.check(&altered) {
                    Ok(parsed) => {
                        if let Some(Field { name, .. }) =
                            parsed.changes.iter().find(is_dropped_for_nothing)
                        {
                            return Err(Error::Invalid(format!(
                                "{name:?} would be found again in the stored document {:?}; drop it and \
                                 add it in one request, with another type or with `index: false`",
                                id.as_str()
                            )));
                        }
                        altered.take_in(&parsed.changes);
                        let is_added = |name: &&String| added.iter().any(|it| it.name == **name);
                        let misfit = parsed.misfits.iter().map(|it| &it.field).find(is_added);
                        misfit.map(|name| format!("{name}: the value has another type"))
                    }
                    // It is out of search already, and the alteration is not the reason.
                    Err(_) if document.check(old).is_err() => None,
                    Err(errors) => errors.first().map(ToString::to_string),
                };
                match reason {
                    None => {}
                    Some(_) if document.can_be_converted(&id, &altered) => {
                        fit = StoredFit::OnceConverted
                    }
                    Some(reason) => {
                        return Err(Error::Invalid(format!(
                            "the stored document {:?} does not fit the new schema: {reason}",
                            id.as_str()
                        )));
                    }
                }
            }
        }
        Ok(fit)
    }
}

fn new_fields(old: &Schema, altered: &Schema) -> Vec<Field> {
    altered.fields().iter().filter(|field| !old.fields().contains(field)).cloned().collect()
}
