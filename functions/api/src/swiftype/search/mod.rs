//! Search and suggest: one search for each document type, sent to Typesense together.

mod answer;
mod filters;
mod request;
mod translate;

use penstock_domain::hidden::HiddenFields;
use penstock_store::catalog::Engine;
use penstock_typesense::Highlights;
use penstock_wire::{Refusal, limits};

use self::{
    request::{Mode, OptionErrors, SearchOptions},
    translate::TypeSearch,
};
use super::{
    options::Options,
    path::{PathEngine, PathType},
};
use crate::{prelude::*, search::searcher::PreparedSearch};

/// The document type in the path, which the routes for a whole engine do not have.
type MaybeType = Option<PathType>;
type Answer = Result<JsonResponse<Value>>;

pub(super) async fn search(
    cx: Context,
    engine: PathEngine,
    only: MaybeType,
    sent: Options,
) -> Answer {
    run(Mode::Search, cx, &engine, only, &sent).await
}

pub(super) async fn suggest(
    cx: Context,
    engine: PathEngine,
    only: MaybeType,
    sent: Options,
) -> Answer {
    run(Mode::Suggest, cx, &engine, only, &sent).await
}

/// As in Swiftype, a mistake in an option is reported under `errors`, inside a 200.
async fn run(mode: Mode, cx: Context, engine: &Engine, only: MaybeType, sent: &Options) -> Answer {
    let mut errors = OptionErrors::default();
    let options = SearchOptions::parse(mode, sent, engine, &mut errors)?;
    let allowed = engine.types.iter().filter(|one| {
        one.is_visible_to(cx.caller.binding)
            && only.as_ref().is_none_or(|only| only.index.id == one.index.id)
    });
    let types = options.select_types(allowed.collect(), engine, &mut errors);
    if types.len() > limits::SEARCHES {
        let most = limits::SEARCHES;
        return Err(Problem::invalid(format!("name at most {most} types in document_types")));
    }
    let hidden = HiddenFields::new(cx.caller.hidden_fields.clone());
    let searches = Vec::from_iter(
        types.iter().map(|one| TypeSearch::new(&options, one, &hidden, &mut errors)),
    );
    let (mut searcher, mut prepared) = (Searcher::new(cx, Highlights::Escaped), Vec::new());
    for TypeSearch { doc_type, parameters, filter, finds_nothing, .. } in &searches {
        prepared.push(match finds_nothing {
            true => Ok(PreparedSearch::Answered(Value::Null.to_string())),
            false => searcher.prepare(&doc_type.index, parameters.clone(), filter.clone()).await,
        });
    }
    let outcomes = searcher.run(prepared).await?;

    let (mut records, mut info, mut count) = (json!({}), json!({}), 0);
    for (search, outcome) in searches.iter().zip(outcomes) {
        let slug = &search.doc_type.slug;
        let found = match outcome {
            Err(problem) if problem.refusal == Refusal::InvalidRequest => {
                errors.add("search", format!("{slug}: {}", problem.detail));
                Value::Null
            }
            outcome => serde_json::from_str(&outcome?)
                .map_err(|_| Problem::internal("a search's answer is not JSON"))?,
        };
        if found["search_cutoff"] == true {
            errors.add("search", format!("{slug}: it ran out of time, so results may be missing"));
        }
        let hits = answer::hits(&searcher.cx, search.doc_type, &found).await?;
        count += hits.len();
        records[slug] = hits.into();
        info[slug] = answer::info(&options, search, &found);
    }
    let answer = json!({"record_count": count, "records": records, "info": info, "errors": errors});
    let advice = "lower per_page, or name the fields that you need in fetch_fields";
    JsonResponse::within_size_limit(answer.to_string(), advice)
}
