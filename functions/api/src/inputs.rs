//! Refuses a request that carries something which its route would not read.
//!
//! A filter or a condition that is passed over makes a request reach further than its sender meant:
//! a list that was to feed a delete has everything, or a delete is unconditional.

use axum::{
    body::Body,
    extract::{Request, State},
    http::{HeaderName, header, request::Parts},
    middleware::Next,
    response::Response,
};
use url::form_urlencoded;

use crate::{
    body,
    problem::{Problem, Result},
};

const CONDITIONS: [HeaderName; 3] =
    [header::IF_MATCH, header::IF_NONE_MATCH, header::IF_UNMODIFIED_SINCE];

/// What a route reads of a request, beside its path.
#[derive(Clone, Copy)]
pub(crate) struct Inputs {
    /// The names of its query parameters. Absent if the handler checks them, as a search's does.
    pub query: Option<&'static [&'static str]>,
    pub body: bool,
}

pub(crate) async fn check(
    State(inputs): State<Inputs>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (parts, mut body) = request.into_parts();
    if let Err(problem) = check_head(inputs, &parts) {
        body::discard(body);
        return Err(problem);
    }
    if !inputs.body {
        let sent = body::receive(body).await?;
        // Some clients send an empty object, or a null, with every request.
        if !matches!(sent.trim_ascii(), b"" | b"{}" | b"null") {
            return Err(Problem::invalid("this route takes no body"));
        }
        body = Body::from(sent);
    }
    Ok(next.run(Request::from_parts(parts, body)).await)
}

fn check_head(inputs: Inputs, parts: &Parts) -> Result<()> {
    let condition = CONDITIONS.into_iter().find(|name| parts.headers.contains_key(name));
    if let Some(name) = condition.filter(|_| !parts.method.is_safe()) {
        let advice = "Penstock has no conditional requests; to order writes, send `_version`";
        return Err(Problem::invalid(format!("{name}: {advice}")));
    }
    let Some(known) = inputs.query else { return Ok(()) };
    let mut given = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
    match given.find(|(name, _)| !known.contains(&name.as_ref())) {
        None => Ok(()),
        Some((name, _)) if known.is_empty() => {
            Err(Problem::invalid(format!("{name}: this route takes no query parameters")))
        }
        Some((name, _)) => {
            Err(Problem::invalid(format!("{name}: this route takes only {}", known.join(", "))))
        }
    }
}
