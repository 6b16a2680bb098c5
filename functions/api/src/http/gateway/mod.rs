//! Serves the router from the events of API Gateway's HTTP API, of a function URL, or of a local
//! imitation of either.

mod reply;
pub(crate) mod target;

use std::{convert::Infallible, mem};

use axum::{
    Router,
    http::{HeaderMap, HeaderValue},
    response::IntoResponse,
};
use lambda_http::{
    Adapter, Context, LambdaEvent, Request, Service,
    aws_lambda_events::apigw::ApiGatewayV2httpRequest, request::LambdaRequest, service_fn,
};
use serde::Serialize;

use self::target::PathEncoding;
use super::{problem::Problem, request_log::REQUEST_ID};
use crate::admission::deadline::ThroughGateway;

/// A request in version 2.0 of API Gateway's payload format.
pub type Event = ApiGatewayV2httpRequest;

/// Routes one event, and returns the reply to give to Lambda. [`target::uri`] explains
/// `document_paths`.
///
/// `lambda_http` converts the body and the reply, but never sees the path, the query or the host.
/// It would parse them as a browser does, which resolves `..`, turns `\` into `/`, drops all that
/// follows a `#`, and panics on a character that no URL may hold.
pub(crate) async fn handle_event(
    mut router: Router,
    document_paths: &[&str],
    mut event: Event,
    context: Context,
) -> impl Serialize + use<> {
    let encoding = PathEncoding::of(&event);
    let path = event.raw_path.replace("/".to_owned()).unwrap_or_default();
    let query = event.raw_query_string.take().unwrap_or_default();
    let uri =
        target::uri(&event.request_context.http.method, &path, encoding, &query, document_paths)
            .ok();
    let headers = take_headers(&mut event, &context);

    let service = service_fn(move |mut request: Request| {
        let routed = uri.clone().map(|uri| {
            *request.uri_mut() = uri;
            *request.headers_mut() = headers.clone();
            request.extensions_mut().insert(encoding);
            request.extensions_mut().insert(ThroughGateway);
            router.call(request)
        });
        async move {
            let response = match routed {
                Some(routed) => reply::within_limit(routed.await?).await,
                None => Problem::invalid("the URL is too long, or has no path").into_response(),
            };
            Ok::<_, Infallible>(response)
        }
    });
    let event = LambdaEvent::new(LambdaRequest::ApiGatewayV2(event), context);
    let reply = Adapter::from(service).call(event);
    let Ok(reply) = reply.await;
    reply
}

/// Takes the event's headers, and adds those that links and the log need if they are missing.
fn take_headers(event: &mut Event, context: &Context) -> HeaderMap {
    let mut headers = mem::take(&mut event.headers);
    let domain = event.request_context.domain_name.take();
    let defaults = [
        ("host", domain.as_deref()),
        ("x-forwarded-proto", Some("https")),
        (REQUEST_ID, Some(context.request_id.as_str())),
    ];
    for (name, value) in defaults {
        if let Some(value) = value.and_then(|value| HeaderValue::from_str(value).ok()) {
            headers.entry(name).or_insert(value);
        }
    }
    headers
}
