//! Penstock's own search routes. They take Typesense's parameters, and escape highlights as HTML.

use axum::{
    Extension,
    http::{Method, Uri},
};
use penstock_store::OpenIndex;
use penstock_wire::Refusal;
use serde_json::{json, value::RawValue};

use crate::{
    auth::permission::Permission,
    http::{body::Payload, extract::Query, problem::Result, response::JsonResponse},
    openapi::raw_schemas::{Search, SearchResult, SearchResults, Searches},
    routing::route::{BodyKind::*, InputCheck, Route, tagged},
    search::{
        multi, parameters,
        searcher::{SIZE_ADVICE, Searcher},
    },
};

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::new(Method::POST, "/v1/indexes/{index}/search", Permission::Search, search)
            .operation("search", "Search an index")
            .body::<Search>(Optional, || json!({"q": "kettle", "filter_by": "price:<100"}))
            .errors(&[Refusal::QuotaExceeded]),
        Route::new(Method::POST, "/v1/multi_search", Permission::Search, multi_search)
            .operation("multiSearch", "Run several searches")
            .note(multi::NOTE)
            .input_check(InputCheck::AnyQuery)
            .body::<Searches>(Required, multi::example),
    ];
    tagged("Search", routes)
}

async fn search(
    searcher: Searcher,
    index: Extension<OpenIndex>,
    body: Payload,
) -> Result<JsonResponse<SearchResult>> {
    let parameters = parameters::from_json(&body.parse::<Box<RawValue>>()?)?;
    JsonResponse::within_size_limit(&searcher.search(&index, &parameters).await?, SIZE_ADVICE)
}

async fn multi_search(
    searcher: Searcher,
    uri: Uri,
    body: Payload,
) -> Result<JsonResponse<SearchResults>> {
    let common = parameters::from_query(Query::parse(&uri)?)?;
    let answer = searcher.multi_search(common, body.parse()?).await?;
    JsonResponse::within_size_limit(&answer, SIZE_ADVICE)
}
