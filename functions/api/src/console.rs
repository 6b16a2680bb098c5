//! The console: static files that call the API like any other client.
//!
//! Its links are all relative, so it also works where a gateway serves the API under a prefix.

use axum::{
    http::{Uri, header},
    response::{IntoResponse, Redirect, Response},
};

use crate::problem::{Problem, Result};

/// The page holds an admin key and shows what strangers wrote. With no Trusted Types policy
/// allowed, the browser refuses every way of turning a string into markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'; \
                      trusted-types 'none'";

macro_rules! files {
    ($media_type:literal: $($name:literal),*) => {
        &[$(($name, $media_type, include_str!(concat!("../console/", $name)))),*]
    };
}

const FILES: [&[(&str, &str, &str)]; 3] = [
    files!("image/svg+xml": "icon.svg"),
    files!("text/css; charset=utf-8": "frame.css", "parts.css"),
    files!("text/javascript; charset=utf-8":
        "api.js", "chart.js", "dom.js", "failures.js", "format.js", "frame.js", "index.js",
        "jobs.js", "lookup.js", "main.js", "overview.js", "parts.js", "search.js"),
];

pub(crate) async fn page() -> Response {
    respond("text/html; charset=utf-8", include_str!("../console/index.html"))
}

pub(crate) async fn redirect() -> Redirect {
    Redirect::temporary("../console")
}

pub(crate) async fn file(uri: Uri) -> Result<Response> {
    let wanted = uri.path().rsplit('/').next();
    let found = FILES.into_iter().flatten().find(|(name, ..)| Some(*name) == wanted);
    found.map(|(_, media_type, text)| respond(media_type, text)).ok_or(Problem::not_found("file"))
}

fn respond(media_type: &'static str, text: &'static str) -> Response {
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        // Files of two releases must not meet in one page.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, text).into_response()
}
