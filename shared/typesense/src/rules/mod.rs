//! Gives a collection its synonyms and curations, and reads back those that it has.
//!
//! Up to release 29 they belong to the collection. From 30 they are items of sets with server-wide
//! names, which a collection refers to. Each collection then has one set of each kind, named after it.

mod body;

use std::{collections::HashMap, time::Instant};

use penstock_domain::rule::{Rule, RuleKind};
use penstock_wire::CollectionId;
use reqwest::Method;
use serde_json::{Value, json};

pub use self::body::check_rule;
use crate::{Error, Result, Target, Typesense, http::Call, names, release::Release};

/// How a collection's rules of one kind differ from those that it should have.
#[derive(Debug, Default)]
pub struct RuleComparison {
    /// The places, among the expected rules, of those that it lacks or holds with other content.
    pub differing: Vec<usize>,
    /// The ids in Typesense of those that it should not have.
    pub strays: Vec<String>,
}

/// The set of one kind that a collection has from release 30.
struct RuleSet {
    /// The first part of its path, which is also the collection's key that refers to it.
    route: &'static str,
    name: String,
}

impl RuleSet {
    /// These are the names that release 30 gives to what it finds in a collection of an earlier one.
    fn of(collection: CollectionId, kind: RuleKind) -> Self {
        let route = match kind {
            RuleKind::Synonym => "synonym_sets",
            RuleKind::Curation => "curation_sets",
        };
        Self { route, name: format!("{collection}_{kind}s_index") }
    }

    fn is_attached(&self, collection: &Value) -> bool {
        collection[self.route] == json!([self.name])
    }
}

/// The last part of the path of a collection's rules up to release 29, and the key of their list.
fn list_name(kind: RuleKind) -> &'static str {
    match kind {
        RuleKind::Synonym => "synonyms",
        RuleKind::Curation => "overrides",
    }
}

impl Typesense {
    /// Makes a collection ready for `put_rule`.
    pub async fn prepare_for_rules(&self, id: CollectionId, deadline: Instant) -> Result<()> {
        if self.release(deadline).await? < Release::V30 {
            return Ok(());
        }
        let path = ["collections", &id.to_string()];
        let collection: Value = self.get(&path, deadline).await?;
        for set in RuleKind::ALL.map(|kind| RuleSet::of(id, kind)) {
            let set_path = [set.route, &set.name];
            // Putting a set that exists would empty it.
            match self.get::<Value>(&set_path, deadline).await {
                Err(Error::NotFound) => {
                    let call = Call::new(Method::PUT, &set_path).body(r#"{"items":[]}"#);
                    self.send(call, deadline).await?;
                }
                found => drop(found?),
            }
            if !set.is_attached(&collection) {
                let body = json!({set.route: [set.name]}).to_string();
                self.send(Call::new(Method::PATCH, &path).body(body), deadline).await?;
            }
        }
        Ok(())
    }

    /// Gives a collection a rule. Fails with `BadRequest` if the collection or the server cannot take it.
    pub async fn put_rule(&self, target: Target<'_>, rule: &Rule, deadline: Instant) -> Result<()> {
        let release = self.release(deadline).await?;
        let body = body::write(rule, target, release).map_err(Error::BadRequest)?;
        let path = rule_path(target.collection, rule.kind(), &names::stored_id(rule.id()), release);
        let path = Vec::from_iter(path.iter().map(String::as_str));
        self.send(Call::new(Method::PUT, &path).body(body.to_string()), deadline).await.map(drop)
    }

    /// Deletes a rule by the caller's id, if the collection has it.
    pub async fn delete_rule(
        &self,
        collection: CollectionId,
        (kind, id): (RuleKind, &str),
        deadline: Instant,
    ) -> Result<()> {
        self.delete_rule_by_stored_id(collection, (kind, &names::stored_id(id)), deadline).await
    }

    /// Deletes a rule by its id in Typesense.
    pub async fn delete_rule_by_stored_id(
        &self,
        collection: CollectionId,
        (kind, id): (RuleKind, &str),
        deadline: Instant,
    ) -> Result<()> {
        let path = rule_path(collection, kind, id, self.release(deadline).await?);
        self.remove(&Vec::from_iter(path.iter().map(String::as_str)), deadline).await
    }

    /// Compares a collection's rules of one kind with these. One that it cannot take is not expected.
    pub async fn compare_rules(
        &self,
        target: Target<'_>,
        kind: RuleKind,
        expected: &[&Rule],
        deadline: Instant,
    ) -> Result<RuleComparison> {
        let release = self.release(deadline).await?;
        let mut held = self.list_rules(target.collection, kind, deadline).await?;
        let mut differing = Vec::new();
        for (place, rule) in expected.iter().enumerate() {
            let Ok(body) = body::write(rule, target, release) else { continue };
            if !held
                .remove(&names::stored_id(rule.id()))
                .is_some_and(|it| body::is_same(&body, &it))
            {
                differing.push(place);
            }
        }
        Ok(RuleComparison { differing, strays: held.into_keys().collect() })
    }

    /// The rules that a collection holds, as their caller would have written them.
    pub async fn read_rules(
        &self,
        collection: CollectionId,
        deadline: Instant,
    ) -> Result<Vec<Rule>> {
        let mut rules = Vec::new();
        for kind in RuleKind::ALL {
            for (id, held) in self.list_rules(collection, kind, deadline).await? {
                match body::read(kind, &id, held) {
                    Ok(rule) => rules.push(rule),
                    Err(reason) => {
                        tracing::warn!(%collection, id, reason, "a {kind} cannot be read")
                    }
                }
            }
        }
        Ok(rules)
    }

    async fn list_rules(
        &self,
        id: CollectionId,
        kind: RuleKind,
        deadline: Instant,
    ) -> Result<HashMap<String, Value>> {
        let (name, set) = (id.to_string(), RuleSet::of(id, kind));
        let list = if self.release(deadline).await? < Release::V30 {
            self.get::<Value>(&["collections", &name, list_name(kind)], deadline).await?
                [list_name(kind)]
            .take()
        } else if set.is_attached(&self.get(&["collections", &name], deadline).await?) {
            match self.get::<Value>(&[set.route, &set.name], deadline).await {
                Err(Error::NotFound) => json!([]),
                found => found?["items"].take(),
            }
        } else {
            json!([])
        };
        let with_id = |rule: Value| Some((rule["id"].as_str()?.to_owned(), rule));
        Ok(serde_json::from_value::<Vec<Value>>(list)?.into_iter().filter_map(with_id).collect())
    }

    /// Drops the sets of a collection that has been dropped.
    pub(crate) async fn drop_rule_sets(
        &self,
        collection: CollectionId,
        deadline: Instant,
    ) -> Result<()> {
        if self.release(deadline).await? >= Release::V30 {
            for set in RuleKind::ALL.map(|kind| RuleSet::of(collection, kind)) {
                self.remove(&[set.route, &set.name], deadline).await?;
            }
        }
        Ok(())
    }
}

fn rule_path(collection: CollectionId, kind: RuleKind, id: &str, release: Release) -> [String; 4] {
    let (name, set) = (collection.to_string(), RuleSet::of(collection, kind));
    let parts = match release < Release::V30 {
        true => ["collections", &name, list_name(kind), id],
        false => [set.route, &set.name, "items", id],
    };
    parts.map(String::from)
}
