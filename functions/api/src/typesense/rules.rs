//! A collection's synonyms and overrides, as Typesense has them up to version 29.

use penstock_domain::rule::{Rule, RuleKind};
use penstock_typesense::check_rule;
use penstock_wire::{Curation, Synonym};

use super::{errors, range::Range};
use crate::{
    http::{
        body::from_value_strictly,
        named::{Name, take_id},
    },
    prelude::*,
};

/// The kind of rule that a route is for.
pub(super) type Kind = Extension<RuleKind>;

/// What a path and a list call the rules of a kind.
pub(super) fn plural(kind: RuleKind) -> &'static str {
    match kind {
        RuleKind::Synonym => "synonyms",
        RuleKind::Curation => "overrides",
    }
}

pub(super) async fn list(
    cx: Context,
    index: PathIndex,
    Extension(kind): Kind,
    range: Query<Range>,
) -> Result<Json<Value>> {
    let rules =
        cx.store.catalog.rules_in_range(index.id, kind, range.offset(), range.limit()).await?;
    Ok(Json(json!({plural(kind): Vec::from_iter(rules.iter().map(|rule| show(rule, rule.id())))})))
}

pub(super) async fn get(
    cx: Context,
    index: PathIndex,
    Extension(kind): Kind,
    path: PathId<Name>,
) -> Result<Json<Value>> {
    Ok(Json(show(&cx.store.catalog.rule(index.id, kind, &path.id).await?, &path.id)))
}

pub(super) async fn put(
    Extension(kind): Kind,
    path: PathId<Name>,
    request: WriteRequest,
) -> Result<Json<Value>> {
    let mut body: Value = errors::parse_setting(&request.body)?;
    let rule = read(kind, body.clone(), &path.id, path.id.to_string())?;
    check_rule(&rule, &request.index.live.schema).map_err(Problem::invalid)?;
    change(&request, (kind, &path.id), Some(&rule)).await?;
    body["id"] = (*path.id).into();
    Ok(Json(body))
}

pub(super) async fn delete(
    Extension(kind): Kind,
    path: PathId<Name>,
    request: WriteRequest,
) -> Result<Json<Value>> {
    change(&request, (kind, &path.id), None).await?;
    Ok(Json(json!({"id": *path.id})))
}

async fn change(request: &WriteRequest, key: (RuleKind, &str), body: Option<&Rule>) -> Result<()> {
    let WriteRequest { cx, index, .. } = request;
    let change = cx.store.catalog.change_rule(index, request.idempotency()?, key, body);
    ingest::indexes::change_settings(cx, index.id, change).await.map(drop)
}

/// Reads a rule that its caller knows by `id`, and that is to be stored under `stored_id`.
pub(super) fn read(kind: RuleKind, body: Value, id: &str, stored_id: String) -> Result<Rule> {
    Ok(match kind {
        RuleKind::Synonym => {
            let mut synonym: Synonym = from_value_strictly(body)?;
            take_id(&mut synonym.id, id)?;
            Rule::Synonym(Synonym { id: stored_id, ..synonym })
        }
        RuleKind::Curation => {
            let mut curation: Curation = from_value_strictly(body)?;
            take_id(&mut curation.id, id)?;
            Rule::Curation(Curation { id: stored_id, ..curation }.into())
        }
    })
}

/// A rule under the id that its caller knows, with the defaults that Typesense spells out.
pub(super) fn show(rule: &Rule, id: &str) -> Value {
    let (own, mut shown) = match rule {
        Rule::Synonym(synonym) => (json!(synonym), json!({"root": ""})),
        Rule::Curation(curation) => {
            let mut defaults = json!({
                "excludes": [], "filter_curated_hits": false, "includes": [], "stop_processing": true,
            });
            // Beside `replace_query`, this default would be refused when it is sent back.
            if curation.filter_by.is_empty() || curation.replace_query.is_empty() {
                defaults["remove_matched_tokens"] = (!curation.filter_by.is_empty()).into();
            }
            (json!(curation), defaults)
        }
    };
    for (key, value) in own.as_object().into_iter().flatten() {
        shown[key] = value.clone();
    }
    shown["id"] = id.into();
    shown
}
