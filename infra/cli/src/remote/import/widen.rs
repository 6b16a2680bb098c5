//! Changes a whole-number field to `float` when a later file has a decimal for it.
//!
//! Numbers are not floats from the start, since Typesense indexes those in 32 bits and would
//! confuse large ones. Only a type that an import guessed is widened, never one that was declared.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, bail};
use penstock_client::{Client, Field, Index, Kind, Reindex};
use penstock_domain::json;
use serde_json::value::RawValue;

use super::{
    documents::Documents,
    stored::UNREADABLE,
    values::{numbers::EXACT_IN_FLOAT, sighting::Sighting},
};
use crate::remote::upkeep;

#[derive(Default)]
pub(super) struct Widening {
    /// The fields to widen.
    pub names: Vec<String>,
    /// Why others that have decimals are not.
    pub notes: Vec<String>,
}

#[derive(Default)]
struct Numbers {
    decimals: Sighting,
    /// A whole number that a float would not keep exact.
    large: Option<String>,
}

impl Widening {
    pub(super) async fn find(
        client: &Client,
        index: &Index,
        documents: &Documents,
    ) -> Result<Self> {
        let mapping = &documents.mapping;
        let candidates = mapping.may_have_decimals.iter().map(|name| (&**name, Numbers::default()));
        let mut candidates: BTreeMap<_, _> = candidates.collect();
        if !candidates.is_empty() {
            documents.each(|document| {
                if let Ok(document) = document {
                    observe(&mut candidates, document.line, &document.json);
                }
                Ok(())
            })?;
        }
        let mut widening = Self::default();
        candidates.retain(|name, numbers| {
            let inferred = mapping.schema.field(name).is_some_and(|field| field.inferred);
            if numbers.decimals.count > 0 && !inferred {
                widening.decline(index, name, numbers, "it was declared so");
            }
            numbers.decimals.count > 0 && inferred
        });

        let mut pages = client.documents::<Box<RawValue>>(&index.id.to_string())?;
        while candidates.values().any(|numbers| numbers.large.is_none())
            && let Some(page) = pages.next_page().await.context(UNREADABLE)?
        {
            page.iter().for_each(|stored| observe(&mut candidates, 0, stored.get()));
        }
        for (name, numbers) in &candidates {
            match &numbers.large {
                Some(large) => {
                    let reason =
                        format!("searches on a float could not tell {large} from the next");
                    widening.decline(index, name, numbers, &reason);
                }
                None => widening.names.push((*name).to_owned()),
            }
        }
        Ok(widening)
    }

    fn decline(&mut self, index: &Index, name: &str, numbers: &Numbers, reason: &str) {
        self.notes.push(format!(
            "{name} takes only whole numbers, since {reason}, but {}; {}",
            numbers.decimals,
            advice(index, name)
        ));
    }

    pub(super) fn widened(&self, mut fields: Vec<Field>) -> Vec<Field> {
        for field in &mut fields {
            if field.field_type.kind == Kind::Int64 && self.names.contains(&field.name) {
                field.field_type.kind = Kind::Float;
            }
        }
        fields
    }

    /// Reindexes, and waits for that, since writes are checked against the old type until it ends.
    /// With a key that may not, it widens nothing, and the records with decimals fail by themselves.
    pub(super) async fn apply(
        &mut self,
        client: &Client,
        index: &Index,
        timeout: Duration,
    ) -> Result<()> {
        if self.names.is_empty() {
            return Ok(());
        }
        let names = self.names.join(", ");
        let Ok(ending) = tokio::time::timeout(timeout, self.reindex(client, index)).await else {
            bail!(
                "nothing was sent, since the reindex that makes {names} a float is still under \
                 way; run the import again once `penstock status` shows that it has ended"
            );
        };
        match ending {
            Err(error) if code(&error) == Some("forbidden") => {
                self.notes.extend(self.names.drain(..).map(|name| {
                    let advice = advice(index, &name);
                    format!(
                        "{name} takes only whole numbers, and this key may not widen it; {advice}"
                    )
                }));
                Ok(())
            }
            ending => ending.with_context(|| format!("cannot make {names} a float")),
        }
    }

    async fn reindex(&self, client: &Client, index: &Index) -> Result<()> {
        let (id, slug) = (index.id.to_string(), index.slug.as_str());
        loop {
            // Another reindex may be under way, such as that of an import that was stopped.
            let now = client.index(&id).await?;
            let fields = self.widened(now.fields.clone());
            if fields == now.fields {
                return Ok(());
            }
            if let Some(other) = now.reindex_job_id {
                upkeep::follow(client, slug, client.job(other).await?).await?;
                continue;
            }
            let mut options = Reindex::default();
            options.fields = Some(fields);
            let job = match client.reindex(&id, &options).await {
                Err(error) if error.code() == Some("reindex_running") => continue,
                started => upkeep::follow(client, slug, started?).await?,
            };
            return match job.error {
                Some(error) => bail!("the reindex {} stopped, since {}", job.job_id, error.message),
                None => Ok(()),
            };
        }
    }
}

fn observe(candidates: &mut BTreeMap<&str, Numbers>, line: u64, document: &str) {
    for (key, value) in json::entries(document).unwrap_or_default() {
        let Some(numbers) = candidates.get_mut(key.as_ref()) else { continue };
        for item in json::items(value).unwrap_or_else(|_| vec![value]) {
            let Ok(number) = item.parse::<f64>() else { continue };
            if !json::is_integer(item) {
                numbers.decimals.add(line, item);
            }
            if number.fract() == 0.0 && number.abs() > f64::from(EXACT_IN_FLOAT) {
                numbers.large.get_or_insert_with(|| item.to_owned());
            }
        }
    }
}

fn advice(index: &Index, name: &str) -> String {
    let is_list = index.fields.iter().any(|field| field.name == name && field.field_type.list);
    let (slug, list) = (&index.slug, if is_list { "[]" } else { "" });
    format!("`penstock reindex -i {slug} --field '{name}:float{list}'` lets decimals in")
}

fn code(error: &anyhow::Error) -> Option<&str> {
    error.downcast_ref::<penstock_client::Error>()?.code()
}
