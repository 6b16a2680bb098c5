//! Typesense's search routes. As in Typesense, the text in their highlights is not escaped.

use aide::{OperationInput, generate::GenContext, openapi::Operation, operation::ParamLocation};
use axum::{
    Extension,
    extract::FromRequestParts,
    http::{Method, Uri, request::Parts},
};
use penstock_store::OpenIndex;
use penstock_typesense::Highlights;
use penstock_wire::Refusal;
use serde_json::json;

use super::credentials::KEY_NAME;
use crate::{
    auth::permission::Permission::Search,
    http::{
        body::Payload,
        extract::Query,
        problem::{Problem, Result},
        response::JsonResponse,
    },
    openapi::{
        parameters::add_one,
        raw_schemas::{SearchResult, SearchResults, Searches},
    },
    routing::route::{BodyKind, InputCheck, Route, tagged},
    search::{
        multi,
        parameters::{self, Parameters},
        searcher::{SIZE_ADVICE, Searcher},
    },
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
            .body::<Searches>(BodyKind::Required, multi::example),
    ];
    tagged("Search", routes)
}

async fn search(
    mut searcher: Searcher,
    index: Extension<OpenIndex>,
    SearchQuery(parameters): SearchQuery,
) -> Result<JsonResponse<SearchResult>> {
    searcher.highlights = Highlights::Raw;
    JsonResponse::within_size_limit(&searcher.search(&index, &parameters).await?, SIZE_ADVICE)
}

async fn multi_search(
    mut searcher: Searcher,
    uri: Uri,
    body: Payload,
) -> Result<JsonResponse<SearchResults>> {
    searcher.highlights = Highlights::Raw;
    let answer = searcher.multi_search(query_without_key(&uri)?, body.parse()?).await?;
    JsonResponse::within_size_limit(&answer, SIZE_ADVICE)
}

fn query_without_key(uri: &Uri) -> Result<Parameters> {
    let mut pairs: Vec<(String, String)> = Query::parse(uri)?;
    pairs.retain(|(name, _)| !name.eq_ignore_ascii_case(KEY_NAME));
    parameters::from_query(pairs)
}

/// The parameters of a search that is sent as a query.
struct SearchQuery(Parameters);

impl<S: Sync> FromRequestParts<S> for SearchQuery {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        query_without_key(&parts.uri).map(Self)
    }
}

impl OperationInput for SearchQuery {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        for name in penstock_typesense::search_parameters() {
            add_one(context, operation, ParamLocation::Query, name, json!({"type": "string"}));
        }
    }
}
