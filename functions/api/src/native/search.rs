//! Penstock's own search routes. They take Typesense's parameters, and escape highlights as HTML.

use axum::http::Uri;
use penstock_typesense::Highlights;
use penstock_wire::Refusal;
use serde_json::value::RawValue;

use crate::{
    openapi::raw_schemas::{SearchResult, SearchResults},
    prelude::*,
    search::{multi, parameters},
};

pub(super) fn routes() -> Vec<Route> {
    let example = || json!({"q": "kettle", "filter_by": "price:<100"});
    vec![
        Route::new(Method::POST, "/v1/indexes/{index}/search", Search, search)
            .searches()
            .operation("search", "Search an index")
            .body::<raw_schemas::Search>(Optional, example)
            .errors(&[Refusal::QuotaExceeded]),
        Route::new(Method::POST, "/v1/multi_search", Search, multi_search)
            .searches()
            .operation("multiSearch", "Run several searches")
            .note(multi::NOTE)
            .input_check(InputCheck::AnyQuery)
            .body::<raw_schemas::Searches>(Required, multi::example),
    ]
}

async fn search(
    cx: Context,
    index: PathIndex,
    body: Payload,
) -> Result<JsonResponse<SearchResult>> {
    let parameters = parameters::from_json(&body.parse::<Box<RawValue>>()?)?;
    Searcher::new(cx, Highlights::Escaped).search(&index, parameters).await
}

async fn multi_search(cx: Context, uri: Uri, body: Payload) -> Result<JsonResponse<SearchResults>> {
    let common = parameters::from_query(Query::parse(&uri)?)?;
    Searcher::new(cx, Highlights::Escaped).multi_search(common, body.parse()?).await
}
