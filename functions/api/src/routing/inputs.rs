//! The middleware that refuses a request which carries an input that its route does not read.
//!
//! Ignoring a filter or a condition would make a request reach further than its sender meant: a
//! list that was to feed a delete would hold everything, or a delete would be unconditional.

use std::sync::{Arc, OnceLock};

use axum::{
    body::Body,
    extract::{Request, State},
    http::{HeaderName, header, request::Parts},
    middleware::Next,
    response::Response,
};
use url::form_urlencoded;

use super::route::{DescribeParameters, InputCheck, Route};
use crate::{
    admission::ticket::Ticket,
    http::{
        body,
        problem::{Problem, Result},
    },
    openapi::parameters,
};

const CONDITIONAL_HEADERS: [HeaderName; 3] =
    [header::IF_MATCH, header::IF_NONE_MATCH, header::IF_UNMODIFIED_SINCE];

/// The query parameters and the body that a route declares.
pub(super) struct DeclaredInputs {
    /// Absent if the handler checks the query itself.
    parameters: Option<DescribeParameters>,
    /// The names of the query parameters. The first request that has a query fills this in.
    query_names: OnceLock<Vec<String>>,
    takes_body: bool,
}

impl DeclaredInputs {
    pub fn of(route: &Route) -> Self {
        let parameters = (route.input_check == InputCheck::Strict).then_some(route.parameters);
        Self { parameters, query_names: OnceLock::new(), takes_body: route.body.is_some() }
    }

    fn check_headers_and_query(&self, parts: &Parts) -> Result<()> {
        let condition =
            CONDITIONAL_HEADERS.into_iter().find(|name| parts.headers.contains_key(name));
        if let Some(name) = condition.filter(|_| !parts.method.is_safe()) {
            let advice = "Penstock has no conditional requests; to order writes, send `_version`";
            return Err(Problem::invalid(format!("{name}: {advice}")));
        }
        let Some((describe, query)) = self.parameters.zip(parts.uri.query()) else { return Ok(()) };
        let known = self.query_names.get_or_init(|| parameters::query_names(describe));
        let mut sent = form_urlencoded::parse(query.as_bytes()).map(|(name, _)| name);
        match sent.find(|name| !known.iter().any(|known| known == name)) {
            None => Ok(()),
            Some(name) if known.is_empty() => {
                Err(Problem::invalid(format!("{name}: this route takes no query parameters")))
            }
            Some(name) => {
                Err(Problem::invalid(format!("{name}: this route takes only {}", known.join(", "))))
            }
        }
    }
}

pub(super) async fn check(
    State(declared): State<Arc<DeclaredInputs>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (parts, mut body) = request.into_parts();
    if let Err(problem) = declared.check_headers_and_query(&parts) {
        body::discard(body);
        return Err(problem);
    }
    if !declared.takes_body {
        let sent =
            body::receive(&*Ticket::of(&parts.extensions)?, std::mem::take(&mut body)).await?;
        // Some clients send an empty object, or a null, with every request.
        if !matches!(sent.trim_ascii(), b"" | b"{}" | b"null") {
            return Err(Problem::invalid("this route takes no body"));
        }
        body = Body::from(sent);
    }
    Ok(next.run(Request::from_parts(parts, body)).await)
}

#[cfg(test)]
mod tests {
    use axum::http::Method;

    use super::*;
    use crate::{
        auth::permission::Permission,
        http::extract::{PathId, Query},
    };

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    #[serde(rename_all = "camelCase")]
    struct Options {
        dry_run: Option<bool>,
    }

    async fn handler(_: PathId<String>, Query(options): Query<Options>) -> String {
        format!("{:?}", options.dry_run)
    }

    fn refusal(check: InputCheck, target: &str) -> Option<String> {
        let route = Route::new(Method::GET, "/{id}", Permission::Admin, handler).input_check(check);
        let (parts, ()) = Request::get(target).body(()).expect("a valid URI").into_parts();
        DeclaredInputs::of(&route).check_headers_and_query(&parts).err().map(|error| error.detail)
    }

    #[test]
    fn a_route_takes_the_query_parameters_of_its_handler_and_no_other() {
        assert_eq!(refusal(InputCheck::Strict, "/a?dryRun=true"), None);
        let refused = refusal(InputCheck::Strict, "/a?dryRun=true&id=b");
        assert_eq!(refused.as_deref(), Some("id: this route takes only dryRun"));
        assert_eq!(refusal(InputCheck::AnyQuery, "/a?id=b"), None);
    }
}
