//! How Typesense reads a request's path and query, which is more loosely than the router does.

use axum::{
    body::Body,
    extract::{MatchedPath, Request},
    http::Uri,
};
use percent_encoding::percent_encode_byte;
use url::form_urlencoded;

use super::{
    errors,
    routes::{DOCUMENTS, EXPORT},
};
use crate::{http::body, prelude::*};

/// The first segments of Typesense's paths, those that Penstock does not serve included.
const ROOTS: [&str; 19] = [
    "aliases",
    "analytics",
    "collections",
    "config",
    "conversations",
    "curation_sets",
    "debug",
    "keys",
    "limits",
    "metrics.json",
    "multi_search",
    "nl_search_models",
    "operations",
    "presets",
    "stats.json",
    "status",
    "stemming",
    "stopwords",
    "synonym_sets",
];

fn is_typesenses(uri: &Uri) -> bool {
    uri.path().split('/').nth(1).is_some_and(|root| ROOTS.contains(&root))
}

/// Respells a path of Typesense's for the router: a final slash means nothing, and `+` is a space.
pub(crate) async fn normalize(mut request: Request) -> Request {
    let uri = request.uri();
    if !is_typesenses(uri) {
        return request;
    }
    let mut path = uri.path().trim_end_matches('/').replace('+', "%20");
    // These are ids like any other, except to the one method that has a route of that name.
    if let ["", "collections", _, "documents", last] = path.split('/').collect::<Vec<_>>()[..] {
        let is_id = match *request.method() {
            Method::GET => last == "import",
            Method::PATCH | Method::DELETE => matches!(last, "import" | "export" | "search"),
            _ => false,
        };
        if is_id {
            let (start, escaped) =
                (path.len() - last.len(), percent_encode_byte(last.as_bytes()[0]));
            path.replace_range(start..=start, escaped);
        }
    }
    if path != uri.path() {
        path.extend(uri.query().map(|query| format!("?{query}")));
        if let Ok(respelled) = path.try_into() {
            *request.uri_mut() = respelled;
        }
    }
    request
}

/// Answers a request that matches no route, in Typesense's format if its path is one of Typesense's.
pub(crate) async fn unknown_route(uri: Uri, body: Body) -> Response {
    body::discard(body);
    if !is_typesenses(&uri) {
        return Problem::not_found("route").into_response();
    }
    let what = "route: Penstock has no analytics, operations, statistics, models or dictionaries";
    errors::MESSAGE.apply(Problem::not_found(what).into_response())
}

/// Refuses a parameter that would narrow a request or send it elsewhere, on a route that does not read
/// it. Any other unknown one is ignored, as in Typesense.
pub(super) fn refuse_unread_limits(parts: &Parts) -> Result<()> {
    let route = parts.extensions.get::<MatchedPath>().map(MatchedPath::as_str);
    let reads_filter =
        route == Some(EXPORT) || route == Some(DOCUMENTS) && parts.method != Method::POST;
    for (name, _) in form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()) {
        let reason = match &*name {
            "filter_by" if !reads_filter => "this route takes no filter",
            "top_k_by" => "Penstock cannot keep only the top documents; delete by filter instead",
            "collection" | "id" => "the path names the collection and the document",
            _ => continue,
        };
        return Err(Problem::invalid(format!("{name}: {reason}")));
    }
    Ok(())
}
