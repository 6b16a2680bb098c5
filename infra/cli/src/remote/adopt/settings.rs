//! Copies what belongs to a whole server: presets, stop words and sets of rules. It also names what
//! the source has and Penstock cannot be given.
//!
//! Penstock keeps no history of these settings. So one that differs from the source's is replaced
//! only while they are all as an earlier run has left them, which that run's mark tells.

use anyhow::{Context, Result, anyhow};
use penstock_client::{Error, Index};
use penstock_domain::plural::count;
use serde_json::{Value, json};

use super::{
    adoption::{Adoption, keep_problem},
    history::{History, RuleChanges, digest},
    index::Planned,
    rules::{by_name, is_same},
    source::is_penstocks,
    summary::Summary,
};

/// The route of each kind of setting, and what one is called.
const KINDS: [(&str, &str); 4] = [
    ("synonym_sets", "synonym set"),
    ("curation_sets", "curation set"),
    ("stopwords", "set of stop words"),
    ("presets", "preset"),
];

impl Adoption {
    /// Gives the digest for this run's marks. It is empty if Penstock has a setting that is no copy.
    pub(super) async fn copy_settings(
        &self,
        plans: &[&Planned],
        summary: &mut Summary,
    ) -> Result<String> {
        let before = self.digest_of_settings().await?;
        let mut marks = plans.iter().filter_map(|planned| planned.mark.as_ref());
        let are_as_left = marks.any(|mark| mark.settings == before);
        let mut are_all_copies = true;
        for (route, noun) in KINDS {
            let offered = self.source.list(&[route]).await.unwrap_or_else(|error| {
                summary.problems.push(format!("no {noun} is copied: {error:#}"));
                None
            });
            let offered = by_name(offered.unwrap_or_default());
            let mut present = self.list_in_penstock(&[route]).await?;
            for (name, setting) in
                offered.iter().filter(|(name, _)| self.is_wanted(route, name, plans))
            {
                let copied = match present.remove(name) {
                    Some(own) if is_same(&own, setting) => Ok(()),
                    Some(_) if !are_as_left && !self.arguments.force => {
                        are_all_copies = false;
                        Err(anyhow!("Penstock has another of that name; --force replaces it"))
                    }
                    _ => self.put_setting([route, name], setting, &mut summary.problems).await,
                };
                *summary.settings.entry(route).or_default() += u64::from(copied.is_ok());
                let copied = copied.with_context(|| format!("the {noun} {name:?} is not copied"));
                keep_problem(&mut summary.problems, copied)?;
            }
            for (name, own) in &present {
                are_all_copies &= offered.get(name).is_some_and(|setting| is_same(own, setting));
                if self.arguments.collections.is_empty() {
                    summary.notes.push(only_in_penstock(noun, name));
                }
            }
        }
        if are_as_left || are_all_copies {
            self.digest_of_settings().await
        } else {
            Ok(String::new())
        }
    }

    async fn digest_of_settings(&self) -> Result<String> {
        let mut all = Vec::new();
        for (route, _) in KINDS {
            all.push(self.list_in_penstock(&[route]).await?);
        }
        Ok(digest(&json!(all)))
    }

    /// Any search may name a preset or stop words, but a set of rules serves only some collections.
    fn is_wanted(&self, route: &str, name: &str, plans: &[&Planned]) -> bool {
        let mut used = plans.iter().flat_map(|planned| planned.collection.sets());
        match route.strip_suffix("_sets") {
            None => !(route == "presets" && penstock_typesense::is_mark(name)),
            Some(_) if !self.arguments.collections.is_empty() => {
                used.any(|(key, names)| key == route && names.iter().any(|used| used == name))
            }
            Some(kind) => !name.strip_suffix(&format!("_{kind}s_index")).is_some_and(is_penstocks),
        }
    }

    /// A set that is refused as a whole is put item by item, so that it lacks only those refused.
    async fn put_setting(
        &self,
        path: [&str; 2],
        setting: &Value,
        problems: &mut Vec<String>,
    ) -> Result<()> {
        let items = match (self.routes.put(&path, setting).await, setting["items"].as_array()) {
            (Err(Error::Declined { status: 400 | 413, .. }), Some(items)) => items.clone(),
            (put, _) => return Ok(put.map(drop)?),
        };
        self.routes.put(&path, &json!({"items": []})).await?;
        for (id, item) in by_name(items) {
            let put = self.routes.put(&[path[0], path[1], "items", &id], &item).await;
            let context = format!("the item {id:?} of the set {:?} is not copied", path[1]);
            keep_problem(problems, put.map(drop).context(context))?;
        }
        Ok(())
    }

    /// Names the source's keys and analytics rules, and the copies of collections that it has dropped.
    pub(super) async fn name_what_is_left(
        &self,
        indexes: &[Index],
        summary: &mut Summary,
    ) -> Result<()> {
        // A key that may not list these can still copy everything else.
        let size =
            async |path| self.source.list(path).await.ok().flatten().map_or(0, |all| all.len());
        if let keys @ 1.. = size(&["keys"]).await {
            summary.notes.push(format!(
                "The source's {} cannot be copied, since Typesense shows only the start of each. \
                 Make new ones with `penstock key create`.",
                count(keys, "API key")
            ));
        }
        if !self.arguments.collections.is_empty() {
            return Ok(());
        }
        if let rules @ 1.. = size(&["analytics", "rules"]).await {
            let rules = count(rules, "analytics rule");
            summary
                .problems
                .push(format!("Penstock has no analytics, so it lacks the source's {rules}"));
        }
        for index in indexes {
            if summary.collections.iter().all(|outcome| outcome.name != index.name)
                && let History::Copy(mark) =
                    History::of(&self.client, index, RuleChanges::Ignore).await?
                && mark.source == self.source.digest()
            {
                summary.notes.push(only_in_penstock("collection", &index.name));
            }
        }
        Ok(())
    }
}

pub(super) fn only_in_penstock(noun: &str, name: &str) -> String {
    format!("The source has no {noun} {name:?}. Penstock keeps its own.")
}
