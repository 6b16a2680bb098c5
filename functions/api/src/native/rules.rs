//! An index's synonyms and curations. A change is stored at once, and its job ends when searches see it.

use penstock_domain::rule::{Rule, RuleKind};
use penstock_typesense::check_rule;
use penstock_wire::{Curation, Curations, Synonym, Synonyms, limits};

use super::{
    accepted::{JobAccepted, job_started},
    page::{self, PageQuery},
};
use crate::{
    http::{
        body::parse_strictly,
        named::{Name, take_id},
    },
    prelude::*,
};

pub(super) fn routes() -> Vec<Route> {
    let (synonyms, curations) = ("/v1/indexes/{index}/synonyms", "/v1/indexes/{index}/curations");
    let (synonym, curation) = (&format!("{synonyms}/{{id}}"), &format!("{curations}/{{id}}"));
    let pin = || json!({"rule": {"query": "kettle", "match": "exact"}, "includes": [{"id": "a", "position": 1}]});
    vec![
        Route::new(Method::GET, synonyms, Admin, list_synonyms)
            .operation("listSynonyms", "List synonyms"),
        Route::new(Method::GET, synonym, Admin, get_synonym)
            .operation("getSynonym", "Get a synonym"),
        Route::new(Method::PUT, synonym, Admin, put_synonym)
            .body_limit(limits::RULE_BYTES)
            .operation("putSynonym", "Create or replace a synonym")
            .body::<Synonym>(Required, || json!({"synonyms": ["sofa", "couch"]})),
        Route::new(Method::DELETE, synonym, Admin, delete_synonym)
            .operation("deleteSynonym", "Delete a synonym"),
        Route::new(Method::GET, curations, Admin, list_curations)
            .operation("listCurations", "List curations"),
        Route::new(Method::GET, curation, Admin, get_curation)
            .operation("getCuration", "Get a curation"),
        Route::new(Method::PUT, curation, Admin, put_curation)
            .body_limit(limits::RULE_BYTES)
            .operation("putCuration", "Create or replace a curation")
            .body::<Curation>(Required, pin),
        Route::new(Method::DELETE, curation, Admin, delete_curation)
            .operation("deleteCuration", "Delete a curation"),
    ]
}

async fn list_synonyms(
    cx: Context,
    index: PathIndex,
    query: Query<PageQuery>,
) -> Result<Json<Synonyms>> {
    let (rules, next) = list(&cx, &index, RuleKind::Synonym, &query).await?;
    Ok(Json(Synonyms {
        synonyms: rules.into_iter().filter_map(Rule::into_synonym).collect(),
        next,
    }))
}

async fn list_curations(
    cx: Context,
    index: PathIndex,
    query: Query<PageQuery>,
) -> Result<Json<Curations>> {
    let (rules, next) = list(&cx, &index, RuleKind::Curation, &query).await?;
    Ok(Json(Curations {
        curations: rules.into_iter().filter_map(Rule::into_curation).collect(),
        next,
    }))
}

/// Returns a page of rules, and the cursor of the next.
async fn list(
    cx: &Context,
    index: &IndexRecord,
    kind: RuleKind,
    query: &PageQuery,
) -> Result<(Vec<Rule>, Option<String>)> {
    let (from, limit) = (query.cursor::<Name>()?.unwrap_or_default(), query.limit()?);
    let page = page::take(cx.store.catalog.rules(index.id, kind, &from, limit + 1).await?, limit);
    let next = page.cursor(|rule| rule.id().to_owned());
    Ok((page.items, next))
}

async fn get_synonym(cx: Context, index: PathIndex, path: PathId<Name>) -> Result<Json<Synonym>> {
    let rule = cx.store.catalog.rule(index.id, RuleKind::Synonym, &path.id).await?;
    rule.into_synonym().map(Json).ok_or(Problem::not_found("synonym"))
}

async fn get_curation(cx: Context, index: PathIndex, path: PathId<Name>) -> Result<Json<Curation>> {
    let rule = cx.store.catalog.rule(index.id, RuleKind::Curation, &path.id).await?;
    rule.into_curation().map(Json).ok_or(Problem::not_found("curation"))
}

async fn put_synonym(
    base: BaseUrl,
    path: PathId<Name>,
    request: WriteRequest,
) -> Result<JobAccepted> {
    let mut synonym: Synonym = parse_strictly(&request.body)?;
    take_id(&mut synonym.id, &path.id)?;
    put(&base, &request, &Rule::Synonym(synonym)).await
}

async fn put_curation(
    base: BaseUrl,
    path: PathId<Name>,
    request: WriteRequest,
) -> Result<JobAccepted> {
    let mut curation: Curation = parse_strictly(&request.body)?;
    take_id(&mut curation.id, &path.id)?;
    put(&base, &request, &Rule::Curation(curation.into())).await
}

async fn put(base: &BaseUrl, request: &WriteRequest, rule: &Rule) -> Result<JobAccepted> {
    check_rule(rule, &request.index.live.schema).map_err(Problem::invalid)?;
    change(base, request, (rule.kind(), rule.id()), Some(rule)).await
}

async fn delete_synonym(
    base: BaseUrl,
    path: PathId<Name>,
    request: WriteRequest,
) -> Result<JobAccepted> {
    change(&base, &request, (RuleKind::Synonym, &path.id), None).await
}

async fn delete_curation(
    base: BaseUrl,
    path: PathId<Name>,
    request: WriteRequest,
) -> Result<JobAccepted> {
    change(&base, &request, (RuleKind::Curation, &path.id), None).await
}

async fn change(
    base: &BaseUrl,
    request: &WriteRequest,
    key: (RuleKind, &str),
    body: Option<&Rule>,
) -> Result<JobAccepted> {
    let WriteRequest { cx, index, .. } = request;
    let change = cx.store.catalog.change_rule(index, request.idempotency()?, key, body);
    Ok(job_started(base, ingest::indexes::start_job(cx, change).await?))
}
