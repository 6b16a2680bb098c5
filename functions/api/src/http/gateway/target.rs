//! Rebuilds the path and the query that the caller sent from those in an event.

use axum::http::{Method, Uri, uri::InvalidUri};
use lambda_http::aws_lambda_events::apigw::ApiGatewayV2httpRequest;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

/// The characters to escape in one segment of a decoded path. The exceptions occur in routes, which
/// do not match if they are escaped.
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b':').remove(b'.').remove(b'-').remove(b'_');
const DECODED_PATH: &AsciiSet = &SEGMENT.remove(b'/');
const ENCODED_PATH: &AsciiSet = &DECODED_PATH.remove(b'%').remove(b'+');
/// The characters that clients leave unescaped in a query although a URL may not hold them.
const QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

/// What follows a document's id in the path of its history.
pub(crate) const HISTORY_SUFFIX: &str = "/history";

/// What was done to a request's path before it reached the function.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PathEncoding {
    /// The path is as it was sent, as from function URLs and `cargo lambda watch`.
    AsSent,
    /// It was percent-decoded, as by `sam local` and other imitations of an HTTP API.
    Decoded,
    /// AWS's own HTTP APIs decode it, cut it at the first `?`, and decode what is left again.
    DecodedTwice,
}

impl PathEncoding {
    /// Detects the encoding from what the gateway adds to an event, which a caller cannot remove.
    pub fn of(event: &ApiGatewayV2httpRequest) -> Self {
        let context = &event.request_context;
        let domain = context.domain_name.as_deref().unwrap_or_default();
        // `cargo lambda watch` names no API.
        if domain.contains(".lambda-url.") || context.apiid.is_none() {
            Self::AsSent
        } else if event.headers.contains_key("x-amzn-trace-id") {
            Self::DecodedTwice
        } else {
            Self::Decoded
        }
    }
}

/// Builds a URI from which the router, which decodes each parameter once, gets the event's text.
///
/// Once decoded, a `%2F` in a document's id looks like any other slash. So if the path starts with
/// one of the `document_paths`, all that follows is taken as the id and escaped again. The only
/// exception is the end of the path of a document's history.
pub(super) fn uri(
    method: &Method,
    path: &str,
    encoding: PathEncoding,
    query: &str,
    document_paths: &[&str],
) -> Result<Uri, InvalidUri> {
    let mut target = match encoding {
        PathEncoding::AsSent => utf8_percent_encode(path, ENCODED_PATH).to_string(),
        PathEncoding::Decoded | PathEncoding::DecodedTwice => {
            let id = document_paths.iter().find_map(|route| strip_route(path, route)).unwrap_or("");
            let route = &path[..path.len() - id.len()];
            let has_history = method == Method::GET && route.starts_with("/v1/indexes/");
            let bare_id =
                id.strip_suffix(HISTORY_SUFFIX).filter(|bare| has_history && !bare.is_empty());
            utf8_percent_encode(route, DECODED_PATH)
                .chain(utf8_percent_encode(bare_id.unwrap_or(id), SEGMENT))
                .chain(bare_id.map(|_| HISTORY_SUFFIX))
                .collect()
        }
    };
    if !query.is_empty() {
        target.push('?');
        target.extend(utf8_percent_encode(query, QUERY));
    }
    target.try_into()
}

/// Returns what follows `route/` in a path. A `{parameter}` in the route matches any one segment.
fn strip_route<'a>(path: &'a str, route: &str) -> Option<&'a str> {
    route.split('/').try_fold(path, |rest, expected| {
        let (segment, rest) = rest.split_once('/')?;
        (segment == expected || expected.starts_with('{')).then_some(rest)
    })
}

#[cfg(test)]
mod tests {
    use percent_encoding::percent_decode_str;
    use url::form_urlencoded;

    use super::*;

    const ROUTE: &str = "/v1/indexes/{index}/documents";
    const DOCUMENTS: &str = "/v1/indexes/shop/documents/";

    /// Every text of up to three pieces, from those that mean something in a URL.
    fn awkward_texts() -> Vec<String> {
        let pieces =
            ["", "a", "/", "..", "\\", "%", "%20", "+", " ", "#", "?", ">", "é", "\n", "{"];
        let pairs = pieces.iter().flat_map(|a| pieces.map(|b| format!("{a}{b}")));
        pairs.flat_map(|pair| pieces.map(|c| format!("{pair}{c}"))).collect()
    }

    #[test]
    fn an_id_reaches_the_router_as_one_segment_and_leaves_the_query_alone() {
        for id in awkward_texts() {
            let escaped = utf8_percent_encode(&id, NON_ALPHANUMERIC).to_string();
            for (encoding, in_event) in
                [(PathEncoding::AsSent, &escaped), (PathEncoding::Decoded, &id)]
            {
                let path = format!("{DOCUMENTS}{in_event}");
                let uri = uri(&Method::GET, &path, encoding, "_version=5", &[ROUTE])
                    .expect("a valid URI");
                let segment = uri.path().strip_prefix(DOCUMENTS).expect("the same route");
                assert!(!segment.contains('/'), "{uri}");
                assert_eq!(percent_decode_str(segment).decode_utf8_lossy(), id);
                assert_eq!(uri.query(), Some("_version=5"));
            }
        }
    }

    #[test]
    fn only_a_whole_route_is_stripped() {
        assert_eq!(strip_route("/v1/indexes/documents/documents/a/b", ROUTE), Some("a/b"));
        for other in ["/v1/indexes/a/documents", "/v1/indexes/a/jobs/b", "/v1/indexes/documents/a"]
        {
            assert_eq!(strip_route(other, ROUTE), None, "{other}");
        }
    }

    #[test]
    fn a_query_keeps_its_meaning_whatever_it_leaves_unescaped() {
        let parameters =
            |query: &str| form_urlencoded::parse(query.as_bytes()).into_owned().collect::<Vec<_>>();
        let ascii = (0..128_u8).map(|byte| char::from(byte).to_string());
        for text in awkward_texts().into_iter().chain(ascii) {
            let query = format!("q={text}&page=2");
            let uri = uri(&Method::GET, "/health", PathEncoding::Decoded, &query, &[])
                .expect("a valid URI");
            assert_eq!(parameters(uri.query().unwrap_or_default()), parameters(&query));
        }
    }
}
