//! Search and suggest: one search for each document type, in a single call to Typesense.

mod answer;
mod filters;
mod plan;
mod request;

use axum::{Extension, response::Response};
use penstock_store::{DocumentType, Engine};
use penstock_wire::{Refusal, limits};
use serde_json::{Value, json};

use self::{
    plan::Plan,
    request::{Asked, Errors, Mode},
};
use super::options::Options;
use crate::{
    page::whole,
    problem::{Problem, Result},
    searcher::{Prepared, Searcher},
};

type Only = Option<Extension<DocumentType>>;

pub(super) async fn search(
    searcher: Searcher,
    engine: Extension<Engine>,
    only: Only,
    options: Options,
) -> Result<Response> {
    run(Mode::Search, searcher, &engine, only, &options).await
}

pub(super) async fn suggest(
    searcher: Searcher,
    engine: Extension<Engine>,
    only: Only,
    options: Options,
) -> Result<Response> {
    run(Mode::Suggest, searcher, &engine, only, &options).await
}

async fn run(
    mode: Mode,
    mut searcher: Searcher,
    engine: &Engine,
    only: Only,
    options: &Options,
) -> Result<Response> {
    let mut errors = Errors::default();
    let asked = Asked::read(mode, options, engine, &mut errors)?;
    let open = |kind: &&DocumentType| {
        engine.opens(kind, &searcher.caller)
            && only.as_ref().is_none_or(|only| only.index.id == kind.index.id)
    };
    let types = asked.choose(engine.types.iter().filter(open).collect(), engine, &mut errors);
    if types.len() > limits::SEARCHES {
        let most = limits::SEARCHES;
        return Err(Problem::invalid(format!("name at most {most} types in document_types")));
    }
    let plans: Vec<_> = types.iter().map(|kind| Plan::new(&asked, kind, &mut errors)).collect();
    let mut prepared = Vec::new();
    for plan in &plans {
        prepared.push(match plan.finds_nothing {
            true => Ok(Prepared::Answered(Value::Null)),
            false => {
                searcher.prepare(&plan.kind.index, &plan.parameters, plan.filter.clone()).await
            }
        });
    }
    let outcomes = searcher.run(prepared).await?;

    let (mut records, mut info, mut count) = (json!({}), json!({}), 0);
    for (plan, outcome) in plans.iter().zip(outcomes) {
        let slug = &plan.kind.slug;
        let found = match outcome {
            Err(problem) if problem.refusal == Refusal::InvalidRequest => {
                errors.add("search", format!("{slug}: {}", problem.detail));
                Value::Null
            }
            outcome => outcome?,
        };
        let hits = answer::hits(&searcher.api, plan, &found).await?;
        count += hits.len();
        records[slug] = hits.into();
        info[slug] = answer::info(&asked, plan, &found);
    }
    let answer = json!({"record_count": count, "records": records, "info": info, "errors": errors});
    whole(&answer, "lower per_page, or name the fields that you need in fetch_fields")
}
