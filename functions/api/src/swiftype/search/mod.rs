//! Search and suggest: one search for each document type, in a single call to Typesense.

mod answer;
mod filters;
mod request;
mod translate;

use axum::Extension;
use penstock_store::{DocumentType, Engine};
use penstock_wire::{Refusal, limits};
use serde_json::{Value, json};

use self::{
    request::{Mode, OptionErrors, SearchOptions},
    translate::TypeSearch,
};
use super::options::Options;
use crate::{
    http::{
        problem::{Problem, Result},
        response::JsonResponse,
    },
    search::searcher::{PreparedSearch, Searcher},
};

/// The document type in the path, on the routes that search only one.
type TypeInPath = Option<Extension<DocumentType>>;

pub(super) async fn search(
    searcher: Searcher,
    engine: Extension<Engine>,
    in_path: TypeInPath,
    options: Options,
) -> Result<JsonResponse<Value>> {
    run(Mode::Search, searcher, &engine, in_path, &options).await
}

pub(super) async fn suggest(
    searcher: Searcher,
    engine: Extension<Engine>,
    in_path: TypeInPath,
    options: Options,
) -> Result<JsonResponse<Value>> {
    run(Mode::Suggest, searcher, &engine, in_path, &options).await
}

/// As in Swiftype, a mistake in an option is reported under `errors`, inside a 200.
async fn run(
    mode: Mode,
    mut searcher: Searcher,
    engine: &Engine,
    in_path: TypeInPath,
    options: &Options,
) -> Result<JsonResponse<Value>> {
    let mut errors = OptionErrors::default();
    let options = SearchOptions::parse(mode, options, engine, &mut errors)?;
    let allowed = engine.types.iter().filter(|one| {
        one.is_visible_to(searcher.caller.binding)
            && in_path.as_ref().is_none_or(|only| only.index.id == one.index.id)
    });
    let types = options.select_types(allowed.collect(), engine, &mut errors);
    if types.len() > limits::SEARCHES {
        let most = limits::SEARCHES;
        return Err(Problem::invalid(format!("name at most {most} types in document_types")));
    }
    let searches =
        Vec::from_iter(types.iter().map(|one| TypeSearch::new(&options, one, &mut errors)));
    let mut prepared = Vec::new();
    for TypeSearch { document_type, parameters, filter, finds_nothing, .. } in &searches {
        prepared.push(match finds_nothing {
            true => Ok(PreparedSearch::Answered(Value::Null)),
            false => searcher.prepare(&document_type.index, parameters, filter.clone()).await,
        });
    }
    let outcomes = searcher.run(prepared).await?;

    let (mut records, mut info, mut count) = (json!({}), json!({}), 0);
    for (search, outcome) in searches.iter().zip(outcomes) {
        let slug = &search.document_type.slug;
        let found = match outcome {
            Err(problem) if problem.refusal == Refusal::InvalidRequest => {
                errors.add("search", format!("{slug}: {}", problem.detail));
                Value::Null
            }
            outcome => outcome?,
        };
        let hits = answer::hits(&searcher.api, search.document_type, &found).await?;
        count += hits.len();
        records[slug] = hits.into();
        info[slug] = answer::info(&options, search, &found);
    }
    let answer = json!({"record_count": count, "records": records, "info": info, "errors": errors});
    let advice = "lower per_page, or name the fields that you need in fetch_fields";
    JsonResponse::within_size_limit(&answer, advice)
}
