//! The search routes: Penstock's own, and those that Typesense's clients call.

use std::collections::HashMap;

use axum::{Extension, response::Response};
use penstock_domain::{batch::InvalidBatch, json};
use penstock_store::OpenIndex;
use penstock_typesense::Highlights;
use penstock_wire::limits;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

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

/// Pairs of parameters that say the same thing, so that either overrides both.
const ALTERNATIVES: [[&str; 2]; 3] =
    [["index", "collection"], ["per_page", "limit"], ["page", "offset"]];

pub(crate) async fn by_body(
    mut searcher: Searcher,
    index: Extension<OpenIndex>,
    body: Payload,
) -> Result<Response> {
    let parameters = from_json(&body.parse::<Box<RawValue>>()?)?;
    respond(&searcher.one(&index, &parameters).await?)
}

pub(crate) async fn typesense_search(
    mut searcher: Searcher,
    index: Extension<OpenIndex>,
    query: Pairs,
) -> Result<Response> {
    searcher.highlights = Highlights::Raw;
    respond(&searcher.one(&index, &from_query(query)?).await?)
}

pub(crate) async fn typesense_many(
    mut searcher: Searcher,
    query: Pairs,
    body: Payload,
) -> Result<Response> {
    searcher.highlights = Highlights::Raw;
    many(searcher, query, body).await
}

/// The query's parameters apply to every search, as in Typesense: its `filter_by` holds beside a
/// search's own, and the others override. A search that fails does so inside the 200.
pub(crate) async fn many(mut searcher: Searcher, query: Pairs, body: Payload) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Many {
        searches: Vec<Box<RawValue>>,
        #[serde(default)]
        union: bool,
    }
    let (mut common, Many { searches, union }) = (from_query(query)?, body.parse()?);
    if union {
        return Err(Problem::invalid("union: Penstock does not allow this parameter"));
    }
    if searches.len() > limits::SEARCHES {
        return Err(Problem::invalid(format!("a request takes {} searches", limits::SEARCHES)));
    }
    common.retain(|_, value| value != "");
    searcher.common_filter = common.remove("filter_by");
    let (mut prepared, mut opened) = (Vec::new(), HashMap::new());
    for own in &searches {
        let parameters = overridden(from_json(own)?, &common);
        prepared.push(prepare(&mut searcher, parameters, &mut opened).await);
    }
    let failed =
        |problem: Problem| json!({"code": problem.document().status, "error": problem.detail});
    let results = searcher.run(prepared).await?.into_iter().map(|r| r.unwrap_or_else(failed));
    respond(&json!({"results": results.collect::<Vec<_>>()}))
}

fn overridden(mut own: Parameters, common: &Parameters) -> Parameters {
    for pair in ALTERNATIVES {
        if pair.iter().any(|name| common.contains_key(*name)) {
            own.retain(|name, _| !pair.contains(&name.as_str()));
        }
    }
    own.extend(common.clone());
    own
}

async fn prepare(
    searcher: &mut Searcher,
    mut parameters: Parameters,
    opened: &mut HashMap<String, OpenIndex>,
) -> Result<Prepared> {
    let name = match [parameters.remove("collection"), parameters.remove("index")] {
        [Some(Value::String(name)), None] | [None, Some(Value::String(name))] => name,
        [Some(Value::String(name)), Some(same)] if same == name => name,
        _ => {
            return Err(Problem::invalid(
                "each search names one index, in `index` or `collection`",
            ));
        }
    };
    if !opened.contains_key(&name) {
        opened.insert(name.clone(), auth::open(&searcher.api, &searcher.caller, &name).await?);
    }
    searcher.prepare(&opened[&name], &parameters, None).await
}

fn from_query(Query(pairs): Pairs) -> Result<Parameters> {
    let pairs = pairs.into_iter().filter(|(name, _)| !name.eq_ignore_ascii_case(TYPESENSE_KEY));
    distinct(pairs.map(|(name, value)| Ok((name, value.into()))))
}

fn from_json(object: &RawValue) -> Result<Parameters> {
    let entries = json::entries(object.get()).map_err(InvalidBatch::from)?;
    distinct(entries.into_iter().map(|(name, value)| {
        Ok((name.into_owned(), serde_json::from_str(value).map_err(InvalidBatch::from)?))
    }))
}

/// Refuses a parameter that is given twice, since one of its values would be dropped.
fn distinct(pairs: impl Iterator<Item = Result<(String, Value)>>) -> Result<Parameters> {
    let mut parameters = Parameters::new();
    for pair in pairs {
        let (name, value) = pair?;
        if parameters.insert(name.clone(), value).is_some() {
            return Err(Problem::invalid(format!("{name}: the parameter is given twice")));
        }
    }
    Ok(parameters)
}

fn respond(answer: &Value) -> Result<Response> {
    page::whole(answer, "lower per_page, or name the fields that you need in include_fields")
}
