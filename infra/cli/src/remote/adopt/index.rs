//! Decides whether a collection may be copied to the index of its name, and gives that its schema.

use anyhow::{Result, bail, ensure};
use penstock_client::{Error, Field, Index, Reindex};
use penstock_domain::schema::Schema;
use serde_json::json;

use super::{
    adoption::Adoption,
    aliases::Aliases,
    history::{History, Mark, RuleChanges},
    schema::{KEPT_AS_VECTORS, Translation},
    source::Collection,
    summary::Outcome,
};

/// A collection that may be copied.
pub(super) struct Planned {
    pub collection: Collection,
    pub schema: Translation,
    /// The index that has its name already.
    existing: Option<Index>,
    /// What the last run left on that index, if it is still a copy.
    pub mark: Option<Mark>,
}

impl Collection {
    pub(super) fn rule_changes(&self) -> RuleChanges {
        if self.synonym_sets.is_some() { RuleChanges::Ignore } else { RuleChanges::Count }
    }
}

impl Adoption {
    /// Fails, unless forced, if the copy would overwrite something that the source does not have.
    pub(super) async fn plan(
        &self,
        collection: Collection,
        indexes: &[Index],
        aliases: &Aliases,
    ) -> Result<Planned> {
        let schema = Translation::of(&collection)?;
        let existing = indexes.iter().find(|index| index.name == collection.name).cloned();
        let (mut mark, mut obstacle) = (None, None);
        if let Some(index) = &existing {
            match History::of(&self.client, index, collection.rule_changes()).await? {
                History::Copy(found) if found.source == self.source.digest() => mark = Some(found),
                History::Copy(_) => {
                    obstacle = Some("its index was adopted from another address".to_owned());
                }
                History::Written(job) => {
                    let time = job.created_at.format("%F %T UTC");
                    obstacle = Some(format!(
                        "its index was written to through Penstock, last at {time}, and the source \
                         does not have those writes"
                    ));
                }
                // A run may have stopped between creating it and leaving its mark.
                History::Unknown if index.documents == 0 && has_names(index, &schema.fields) => {}
                History::Unknown => {
                    let reason = "an index has its name, and was not adopted, or too long ago to \
                                  tell what has been written to it since";
                    obstacle = Some(reason.to_owned());
                }
            }
        } else if aliases.contains_key(&collection.name) {
            obstacle = Some("an alias in Penstock has its name".to_owned());
        }
        if let Some(obstacle) = obstacle.filter(|_| !self.arguments.force) {
            bail!("not copied: {obstacle}; --force replaces it with what the source has");
        }
        Ok(Planned { collection, schema, existing, mark })
    }

    /// Creates the index, or follows a change of the source's schema. With no such change, the index
    /// keeps its own, which may have been mended so that more documents fit.
    pub(super) async fn prepare_index(
        &self,
        planned: &Planned,
        outcome: &mut Outcome,
    ) -> Result<Index> {
        let Planned { collection, schema, existing, mark } = planned;
        outcome.problems.extend(schema.problems.iter().cloned());
        let (mut fields, mut refusals) = (schema.fields.clone(), Vec::new());
        let is_current = mark.as_ref().is_some_and(|mark| mark.schema == schema.digest());
        while !is_current && let Err(error) = self.apply_schema(planned, &fields, outcome).await {
            // Only the server knows which models it has, and its refusal names the field.
            let reason = error.to_string();
            let is_named = |field: &&mut Field| {
                field.embed.is_some() && reason.starts_with(&format!("field {:?}:", field.name))
            };
            let Some(field) = fields.iter_mut().find(is_named) else {
                return Err(error.context("not copied"));
            };
            (field.embed, field.optional) = (None, true);
            refusals.push(reason);
        }

        let id = existing.as_ref().map(|index| index.id.to_string());
        let index = self.client.index(id.as_ref().unwrap_or(&collection.name)).await?;
        outcome.index = Some(index.slug.to_string());
        for field in schema.fields.iter().filter(|field| field.embed.is_some()) {
            if !index.fields.iter().any(|own| own.name == field.name && own.embed.is_some()) {
                let start = format!("field {:?}:", field.name);
                let refusal = refusals.iter().find(|reason| reason.starts_with(&start)).cloned();
                let reason =
                    refusal.unwrap_or_else(|| format!("{start} the index lacks its embed"));
                outcome.problems.push(format!("{reason}; {KEPT_AS_VECTORS}"));
            }
        }
        Ok(index)
    }

    async fn apply_schema(
        &self,
        planned: &Planned,
        fields: &[Field],
        outcome: &mut Outcome,
    ) -> Result<()> {
        let options = &planned.schema.options;
        let Some(index) = &planned.existing else {
            let mut body = json!(options);
            (body["name"], body["fields"]) = (json!(planned.collection.name), json!(fields));
            self.routes.post(&["collections"], &body).await?;
            outcome.index_created = true;
            return Ok(());
        };
        let id = index.id.to_string();
        let is_kept = |own: &Field| fields.iter().any(|field| field.is_same_as(own));
        if index.fields.iter().all(is_kept) && Schema::of(index).has_options(options) {
            match self.client.add_fields(&id, fields).await {
                Err(error) if error.code() == Some("needs_reindex") => {}
                added => return Ok(added.map(drop)?),
            }
        }

        // Forced, since a document that no longer fits is about to be replaced or deleted.
        let mut reindex = Reindex::default();
        (reindex.fields, reindex.options, reindex.force) =
            (Some(fields.to_vec()), options.clone(), true);
        let job = loop {
            match self.client.reindex(&id, &reindex).await {
                Err(Error::Refused { problem, .. }) if problem.code == "reindex_running" => {}
                started => break started?,
            }
            self.wait_until_idle(index).await?;
        };
        self.wait_until_idle(index).await?;
        let error = self.client.job(job.job_id).await?.error.map(|error| error.message);
        ensure!(error.is_none(), "its reindex stopped, since {}", error.unwrap_or_default());
        outcome.reindexed = true;
        Ok(())
    }
}

fn has_names(index: &Index, fields: &[Field]) -> bool {
    index.fields.iter().map(|field| &field.name).eq(fields.iter().map(|field| &field.name))
}
