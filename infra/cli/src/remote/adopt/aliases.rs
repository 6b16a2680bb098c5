//! Copies aliases. They come last, so that none leads to a collection that is not yet searchable.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use penstock_client::Index;
use serde_json::json;

use super::{
    adoption::{Adoption, keep_problem},
    history::{History, RuleChanges},
    rules::{ByName, by_name},
    settings::only_in_penstock,
    source::is_penstocks,
    summary::Summary,
};

/// The name of the collection that each alias leads to.
pub(super) type Aliases = BTreeMap<String, String>;

fn targets(shown: ByName) -> Aliases {
    let with_target = |(name, alias): (_, serde_json::Value)| {
        Some((name, alias["collection_name"].as_str()?.to_owned()))
    };
    shown.into_iter().filter_map(with_target).collect()
}

impl Adoption {
    pub(super) async fn aliases_in_penstock(&self) -> Result<Aliases> {
        let listed = self.list_in_penstock(&["aliases"]).await;
        listed.map(targets).context("adopt needs an admin key of Penstock, and an answer from it")
    }

    /// `present` and `indexes` are what Penstock had before this run.
    pub(super) async fn copy_aliases(
        &self,
        present: &Aliases,
        indexes: &[Index],
        summary: &mut Summary,
    ) -> Result<()> {
        let listed = self.source.list(&["aliases"]).await.context("no alias is copied")?;
        let (wanted, is_whole) =
            (targets(by_name(listed.unwrap_or_default())), self.arguments.collections.is_empty());
        for (name, target) in &wanted {
            let is_ready = match summary.collections.iter().find(|it| it.name == *target) {
                Some(outcome) => outcome.searchable.is_some(),
                None if is_penstocks(target) || !is_whole => continue,
                // It leads nowhere in the source too, unless its collection is newer than this run.
                None => self.source.open(&["collections", target]).await?.is_none(),
            };
            let copy = async {
                let current = present.get(name);
                if current != Some(target) {
                    ensure!(is_ready, "its collection {target:?} has not been copied");
                    if let Some(current) = current.filter(|_| !self.arguments.force) {
                        self.check_is_copy(current, indexes).await?;
                    }
                    self.routes
                        .put(&["aliases", name], &json!({"collection_name": target}))
                        .await?;
                }
                summary.aliases.insert(name.clone(), target.clone());
                Ok(())
            };
            let copied = copy.await.with_context(|| format!("the alias {name:?} is not set"));
            keep_problem(&mut summary.problems, copied)?;
        }
        let extra = present.keys().filter(|name| is_whole && !wanted.contains_key(*name));
        summary.notes.extend(extra.map(|name| only_in_penstock("alias", name)));
        Ok(())
    }

    /// An alias that leads to anything but a copy has been set through Penstock, or serves newer writes.
    async fn check_is_copy(&self, name: &str, indexes: &[Index]) -> Result<()> {
        let history = match indexes.iter().find(|index| index.name == name) {
            Some(index) => History::of(&self.client, index, RuleChanges::Ignore).await?,
            None => History::Unknown,
        };
        ensure!(
            matches!(history, History::Copy(mark) if mark.source == self.source.digest()),
            "in Penstock it leads to {name:?}, which is no plain copy of the source; --force moves it"
        );
        Ok(())
    }
}
