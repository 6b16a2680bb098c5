//! Typesense's search routes. As in Typesense, the text in their highlights is not escaped.

use axum::http::Uri;
use penstock_typesense::Highlights;
use penstock_wire::Refusal;

use crate::{
    openapi::raw_schemas::{SearchResult, SearchResults},
    prelude::*,
    search::{multi, parameters},
};

pub(super) fn routes() -> Vec<Route> {
    let routes = [
        Route::new(Method::GET, "/collections/{index}/documents/search", Search, search)
            .operation("typesenseSearch", "Search as Typesense's clients do")
            .input_check(InputCheck::AnyQuery)
            .errors(&[Refusal::QuotaExceeded]),
        Route::new(Method::POST, "/multi_search", Search, multi_search)
            .operation("typesenseMultiSearch", "Run several as Typesense's clients do")
            .note(multi::NOTE)
            .input_check(InputCheck::AnyQuery)
            .body::<raw_schemas::Searches>(Required, multi::example),
    ];
    routes.map(|route| route.searches().tag("Search")).into()
}

async fn search(
    cx: Context,
    index: PathIndex,
    query: Query<SearchQuery>,
) -> Result<JsonResponse<SearchResult>> {
    let Query(SearchQuery(pairs)) = query;
    Searcher::new(cx, Highlights::Raw).search(&index, parameters::from_query(pairs)?).await
}

async fn multi_search(cx: Context, uri: Uri, body: Payload) -> Result<JsonResponse<SearchResults>> {
    let common = parameters::from_query(Query::parse(&uri)?)?;
    Searcher::new(cx, Highlights::Raw).multi_search(common, body.parse()?).await
}

/// The parameters of a search that is sent as a query, in the order given.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
struct SearchQuery(#[schemars(schema_with = "raw_schemas::search_query")] Vec<(String, String)>);
