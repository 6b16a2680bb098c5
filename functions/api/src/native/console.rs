//! Static files: the OpenAPI description, and the console, which calls the API like any client.
//!
//! The console's links are all relative, so it also works under a gateway's path prefix.

use axum::{http::Uri, response::Redirect};

use crate::prelude::*;

/// The console holds an admin key and shows text that anyone may have written. With no Trusted
/// Types policy allowed, the browser refuses every way of turning a string into markup or script.
const CONTENT_SECURITY_POLICY: &str = "\
    default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

struct File {
    name: &'static str,
    media_type: &'static str,
    text: &'static str,
}

/// Embeds files of one media type from the `console` folder.
macro_rules! embed {
    ($media_type:literal: $($name:literal),*) => {&[$(File {
        name: $name,
        media_type: $media_type,
        text: include_str!(concat!("../../console/", $name)),
    }),*]};
}

const FILES: [&[File]; 3] = [
    embed!("image/svg+xml": "icon.svg"),
    embed!("text/css; charset=utf-8": "frame.css", "parts.css"),
    embed!("text/javascript; charset=utf-8":
        "api.js", "chart.js", "dom.js", "editor.js", "facets.js", "failures.js", "fields.js",
        "format.js", "frame.js", "history.js", "index.js", "jobs.js", "lookup.js", "main.js",
        "operator.js", "overview.js", "parts.js", "pinning.js", "pins.js", "revert.js", "rules.js",
        "search.js", "synonyms.js", "webhooks.js"),
];

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/openapi.json", Public, openapi),
        Route::new(Method::GET, "/console", Public, page),
        Route::new(Method::GET, "/console/", Public, async || Redirect::temporary("../console")),
        Route::new(Method::GET, "/console/{file}", Public, file),
    ]
}

async fn openapi() -> Response {
    let headers =
        [(header::CONTENT_TYPE, "application/json"), (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")];
    (headers, include_str!("../../../../docs/openapi.json")).into_response()
}

async fn page() -> Response {
    respond("text/html; charset=utf-8", include_str!("../../console/index.html"))
}

async fn file(uri: Uri) -> Result<Response> {
    let name = uri.path().rsplit('/').next();
    let found = FILES.into_iter().flatten().find(|file| Some(file.name) == name);
    found.map(|file| respond(file.media_type, file.text)).ok_or(Problem::not_found("file"))
}

fn respond(media_type: &'static str, text: &'static str) -> Response {
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        // A cached file of an older release must not run beside the files of a newer one.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, text).into_response()
}
