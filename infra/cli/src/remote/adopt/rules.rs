//! Copies a collection's synonyms and curations: its own up to release 29, and from 30 the names of
//! the sets that it uses.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{
    adoption::{Adoption, keep_problem},
    source::{Collection, items},
    summary::Outcome,
};

/// The items of a list, by their ids or names.
pub(super) type ByName = BTreeMap<String, Value>;

impl Adoption {
    pub(super) async fn copy_rules(
        &self,
        collection: &Collection,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let Outcome { synonyms, curations, problems, .. } = outcome;
        for (route, noun, copied) in
            [("synonyms", "synonym", synonyms), ("overrides", "curation", curations)]
        {
            let path = ["collections", &collection.name, route];
            let Some(wanted) = self.source.list(&path).await? else { continue };
            let (mut wanted, mut present) = (by_name(wanted), self.list_in_penstock(&path).await?);
            if collection.synonym_sets.is_some() {
                // Penstock lists the items of a collection's sets too, which come and go with those.
                for rules in [&mut wanted, &mut present] {
                    rules.retain(|id, _| !id.starts_with("set:"));
                }
            }
            for (id, rule) in wanted {
                if !present.remove(&id).is_some_and(|own| is_same(&own, &rule)) {
                    let put = self.routes.put(&[&path[..], &[&id]].concat(), &rule).await;
                    if let Err(error) =
                        put.with_context(|| format!("the {noun} {id:?} is not copied"))
                    {
                        keep_problem(problems, Err(error))?;
                        continue;
                    }
                }
                *copied += 1;
            }
            for id in present.keys() {
                self.routes.delete(&[&path[..], &[id]].concat()).await?;
            }
        }

        for (key, names) in collection.sets() {
            let path = ["collections", &collection.name];
            if self.routes.get(&path).await?[key] != json!(names) {
                let attached = self.routes.patch(&path, &json!({key: names})).await;
                keep_problem(
                    problems,
                    attached.map(drop).context(format!("its {key} are not set")),
                )?;
            }
        }
        Ok(())
    }

    pub(super) async fn list_in_penstock(&self, path: &[&str]) -> Result<ByName> {
        Ok(by_name(items(self.routes.get(path).await?, path)?))
    }
}

impl Collection {
    /// The sets that it uses, under the key that is also their route. None before release 30.
    pub(super) fn sets(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        let both = [("synonym_sets", &self.synonym_sets), ("curation_sets", &self.curation_sets)];
        both.into_iter().filter_map(|(key, names)| Some((key, names.as_deref()?)))
    }
}

pub(super) fn by_name(items: Vec<Value>) -> ByName {
    let name =
        |item: &Value| item["id"].as_str().or(item["name"].as_str()).unwrap_or_default().to_owned();
    items.into_iter().map(|item| (name(&item), item)).collect()
}

/// Whether two rules or settings differ only in empty values, which one side may leave out, and in
/// the order of a set's items.
pub(super) fn is_same(a: &Value, b: &Value) -> bool {
    let (Some(left), Some(right)) = (a.as_object(), b.as_object()) else { return a == b };
    let is_empty = |value: &Value| [json!(null), json!(""), json!([]), json!({})].contains(value);
    left.keys().chain(right.keys()).all(|key| match (&a[key], &b[key]) {
        (Value::Array(a), Value::Array(b)) if key == "items" => {
            let (a, b) = (by_name(a.clone()), by_name(b.clone()));
            a.len() == b.len() && a.values().zip(b.values()).all(|(a, b)| is_same(a, b))
        }
        (a, b) => is_empty(a) && is_empty(b) || a == b,
    })
}
