//! The search routes: Penstock's own, and those that Typesense's clients call.

use std::collections::HashMap;

use axum::{Extension, response::Response};
use penstock_domain::limits;
use penstock_store::OpenIndex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    auth,
    body::Payload,
    dialect::TYPESENSE_KEY,
    extract::Query,
    page,
    problem::{Problem, Result},
    searcher::{Parameters, Prepared, Searcher},
};

type Pairs = Query<Vec<(String, String)>>;

pub(crate) async fn by_body(
    searcher: Searcher,
    index: Extension<OpenIndex>,
    body: Payload,
) -> Result<Response> {
    respond(&searcher.one(&index, &body.parse()?).await?)
}

pub(crate) async fn by_query(
    searcher: Searcher,
    index: Extension<OpenIndex>,
    query: Pairs,
) -> Result<Response> {
    respond(&searcher.one(&index, &parameters(query)?).await?)
}

/// The query's parameters apply to every search. A search that fails does so inside the 200.
pub(crate) async fn many(searcher: Searcher, query: Pairs, body: Payload) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Many {
        searches: Vec<Parameters>,
        #[serde(default)]
        union: bool,
    }
    let (common, Many { searches, union }) = (parameters(query)?, body.parse()?);
    if union {
        return Err(Problem::invalid("union: Penstock does not allow this parameter"));
    }
    if searches.len() > limits::SEARCHES {
        return Err(Problem::invalid(format!("a request takes {} searches", limits::SEARCHES)));
    }
    let (mut prepared, mut opened) = (Vec::new(), HashMap::new());
    for own in searches {
        let parameters = common.clone().into_iter().chain(own).collect();
        prepared.push(prepare(&searcher, parameters, &mut opened).await);
    }
    let failed =
        |problem: Problem| json!({"code": problem.document().status, "error": problem.detail});
    let results = searcher.run(prepared).await?.into_iter().map(|r| r.unwrap_or_else(failed));
    respond(&json!({"results": results.collect::<Vec<_>>()}))
}

async fn prepare(
    searcher: &Searcher,
    mut parameters: Parameters,
    opened: &mut HashMap<String, OpenIndex>,
) -> Result<Prepared> {
    let Some(Value::String(name)) = parameters.remove("collection").or(parameters.remove("index"))
    else {
        return Err(Problem::invalid("each search names its index in `index` or `collection`"));
    };
    if !opened.contains_key(&name) {
        opened.insert(name.clone(), auth::open(&searcher.api, &searcher.caller, &name).await?);
    }
    searcher.prepare(&opened[&name], &parameters)
}

fn parameters(Query(pairs): Pairs) -> Result<Parameters> {
    let mut parameters = Parameters::new();
    for (name, value) in pairs {
        if !name.eq_ignore_ascii_case(TYPESENSE_KEY)
            && parameters.insert(name.clone(), value.into()).is_some()
        {
            return Err(Problem::invalid(format!("{name}: the parameter is given twice")));
        }
    }
    Ok(parameters)
}

fn respond(answer: &Value) -> Result<Response> {
    page::whole(answer, "lower per_page, or name the fields that you need in include_fields")
}
