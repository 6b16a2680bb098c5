//! Sets of synonyms and of curations, as Typesense has them from version 30, and the version that
//! `/debug` reports, by which clients choose between sets and a collection's own rules.

use std::collections::HashSet;

use axum::extract::{FromRequestParts, Path};
use penstock_domain::rule::{Rule, RuleKind, check_id};
use penstock_store::catalog::{IndexSummary, RuleSet, SetChange};
use penstock_wire::limits;

use super::{
    errors,
    range::Range,
    rules::{self, Kind},
};
use crate::{auth::permission::check_reach, http::named::Name, prelude::*};

/// Reports a version of Typesense. Clients copy rules to a new collection in the form that the version
/// has, so it is 30 only if sets hold them all. The older routes list the copies of sets too.
pub(super) async fn debug(cx: Context) -> Result<Json<Value>> {
    let has_only_sets = check_reach(&cx.caller).is_ok()
        && cx.store.catalog.has_only_rule_sets(cx.caller.organization).await?;
    Ok(Json(json!({"state": 1, "version": if has_only_sets { "30.0" } else { "29.0" }})))
}

/// The sets that a request names for a collection. A kind that it leaves out stays as it is.
#[derive(Deserialize)]
pub(super) struct SetNames {
    synonym_sets: Option<Vec<String>>,
    curation_sets: Option<Vec<String>>,
}

impl SetNames {
    pub fn of(IndexSummary { synonym_sets, curation_sets, .. }: &IndexSummary) -> Self {
        Self {
            synonym_sets: Some(synonym_sets.clone()),
            curation_sets: Some(curation_sets.clone()),
        }
    }

    pub fn of_kind(&self, kind: RuleKind) -> Option<&[String]> {
        match kind {
            RuleKind::Synonym => self.synonym_sets.as_deref(),
            RuleKind::Curation => self.curation_sets.as_deref(),
        }
    }

    pub async fn check_exist(&self, cx: &Context) -> Result<()> {
        for kind in RuleKind::ALL {
            let Some(names @ [_, ..]) = self.of_kind(kind) else { continue };
            let known = cx.store.catalog.rule_sets(cx.caller.organization, kind).await?;
            if let Some(name) = names.iter().find(|name| !known.contains(name)) {
                return Err(Problem::not_found(&format!("{kind} set: {name:?}")));
            }
        }
        Ok(())
    }

    pub async fn attach_to(&self, cx: &Context, index: &IndexRecord) -> Result<()> {
        for kind in RuleKind::ALL {
            let Some(names) = self.of_kind(kind) else { continue };
            let attach = cx.store.catalog.use_rule_sets(index, kind, names);
            ingest::indexes::change_settings(cx, index.id, attach).await?;
        }
        Ok(())
    }
}

/// One of the caller's sets, which need not exist.
pub(super) struct Set {
    cx: Context,
    kind: RuleKind,
    name: String,
}

impl OperationInput for Set {}

impl<S: Send + Sync> FromRequestParts<S> for Set {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        #[derive(Deserialize)]
        struct Segments {
            set: Name,
        }
        let path = Path::<Segments>::from_request_parts(parts, state).await;
        let name = path.map_err(|error| Problem::invalid(error.body_text()))?.set.to_string();
        let kind = *parts.extensions.get().ok_or(Problem::internal("the route has no kind"))?;
        let cx = Context::from_request_parts(parts, state).await?;
        check_reach(&cx.caller).map(|()| Self { cx, kind, name })
    }
}

impl Set {
    /// The id that an item's copies have among the rules of each index which uses the set.
    fn stored_id(&self, id: &str) -> String {
        format!("set:{}:{id}", self.name.replace('%', "%25").replace(':', "%3A"))
    }

    fn read_item(&self, body: Value, id: &str) -> Result<Rule> {
        let invalid = |reason: &str| Problem::invalid(format!("the item {id:?}: {reason}"));
        check_id(id).map_err(|reason| invalid(&reason))?;
        if self.stored_id(id).len() > limits::RULE_ID_BYTES {
            return Err(invalid("its id and the set's name are at most 195 bytes together"));
        } else if body.to_string().len() > limits::RULE_BYTES {
            return Err(invalid("it is over 64 KiB"));
        }
        let rule = rules::read(self.kind, body, id, self.stored_id(id));
        let rule = rule.map_err(|problem| invalid(&problem.detail))?;
        rule.check().map_err(|reason| invalid(&reason)).map(|()| rule)
    }

    fn key(&self) -> RuleSet<'_> {
        RuleSet { owner: self.cx.caller.organization, kind: self.kind, name: &self.name }
    }

    /// All of its items, or `only` the one with this id.
    async fn items(&self, only: Option<&str>) -> Result<Vec<Value>> {
        let (only, start) = (only.map(|id| self.stored_id(id)), self.stored_id("").len());
        let items = self.cx.store.catalog.set_items(self.key(), only.as_deref()).await?;
        Ok(items.iter().map(|item| rules::show(item, &item.id()[start..])).collect())
    }

    async fn item(&self, id: &str) -> Result<Json<Value>> {
        self.items(Some(id)).await?.pop().map(Json).ok_or(Problem::not_found("item"))
    }

    async fn show(&self) -> Result<Value> {
        Ok(json!({"items": self.items(None).await?, "name": self.name}))
    }

    async fn change(&self, change: SetChange<'_>) -> Result<()> {
        let change = self.cx.store.catalog.change_rule_set(self.key(), change);
        for index in ingest::indexes::then_wake(&self.cx, change).await? {
            ingest::indexes::await_settings(&self.cx, index).await?;
        }
        Ok(())
    }
}

pub(super) async fn list(cx: Context, Extension(kind): Kind) -> Result<Json<Vec<Value>>> {
    check_reach(&cx.caller)?;
    let mut sets = Vec::new();
    for name in cx.store.catalog.rule_sets(cx.caller.organization, kind).await? {
        sets.push(Set { cx: cx.clone(), kind, name }.show().await?);
    }
    Ok(Json(sets))
}

pub(super) async fn get(set: Set) -> Result<Json<Value>> {
    set.show().await.map(Json)
}

#[derive(Deserialize)]
struct Items {
    items: Vec<Value>,
}

pub(super) async fn put(set: Set, body: Payload) -> Result<Json<Value>> {
    let (Items { items }, mut ids) = (errors::parse(&body)?, HashSet::new());
    let read = |item: Value| match item["id"].as_str().map(str::to_owned) {
        Some(id) if ids.insert(id.clone()) => set.read_item(item, &id),
        _ => Err(Problem::invalid("each item needs an `id` of its own")),
    };
    let items = items.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    set.change(SetChange::Replace(&items)).await?;
    get(set).await
}

pub(super) async fn delete(set: Set) -> Result<Json<Value>> {
    set.change(SetChange::Delete).await.map(|()| Json(json!({"name": set.name})))
}

pub(super) async fn list_items(set: Set, range: Query<Range>) -> Result<Json<Vec<Value>>> {
    let items = set.items(None).await?.into_iter();
    Ok(Json(items.skip(range.offset()).take(range.limit()).collect()))
}

pub(super) async fn get_item(set: Set, path: PathId<Name>) -> Result<Json<Value>> {
    set.item(&path.id).await
}

pub(super) async fn put_item(set: Set, path: PathId<Name>, body: Payload) -> Result<Json<Value>> {
    let item = set.read_item(errors::parse(&body)?, &path.id)?;
    set.change(SetChange::PutItem(&item)).await?;
    set.item(&path.id).await
}

pub(super) async fn delete_item(set: Set, path: PathId<Name>) -> Result<Json<Value>> {
    // Deleted before it is known to exist, so that a retry completes a delete that was cut short.
    let found = set.item(&path.id).await;
    set.change(SetChange::DeleteItem(&set.stored_id(&path.id))).await?;
    found.map(|_| Json(json!({"id": *path.id})))
}
