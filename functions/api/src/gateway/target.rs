//! Rebuilds the path and the query that the caller sent from those in an event.

use axum::http::{Uri, uri::InvalidUri};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Event;

/// Escaped in a segment of a decoded path. Routes hold the exceptions, and match only unescaped.
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b':').remove(b'.').remove(b'-').remove(b'_');
const DECODED_PATH: &AsciiSet = &SEGMENT.remove(b'/');
const ENCODED_PATH: &AsciiSet = &DECODED_PATH.remove(b'%');
/// What clients leave raw in a query although a URL may not hold it. Escaping keeps its meaning.
const QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

/// What was done to a request's path before it reached the function.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum PathEncoding {
    /// Nothing: function URLs and `cargo lambda watch` pass it on as it was sent.
    AsSent,
    /// It was percent-decoded, as by `sam local` and other imitations of an HTTP API.
    Decoded,
    /// AWS's own HTTP APIs decode it, cut it at the first `?`, and decode what is left again.
    DecodedTwice,
}

impl PathEncoding {
    /// Tells by what the sender adds to an event, which a caller cannot remove.
    pub fn of(event: &Event) -> Self {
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

/// A URI in which the router, which decodes each parameter once, finds the event's text.
pub(super) fn uri(path: &str, encoding: PathEncoding, query: &str) -> Result<Uri, InvalidUri> {
    let mut target = match encoding {
        PathEncoding::AsSent => utf8_percent_encode(path, ENCODED_PATH).to_string(),
        PathEncoding::Decoded | PathEncoding::DecodedTwice => {
            let (route, id) = split_document_id(path);
            utf8_percent_encode(route, DECODED_PATH)
                .chain(utf8_percent_encode(id, SEGMENT))
                .collect()
        }
    };
    if !query.is_empty() {
        target.push('?');
        target.extend(utf8_percent_encode(query, QUERY));
    }
    target.try_into()
}

/// Splits off the id that ends a document's path, or nothing. Once decoded, a `%2F` looks like any
/// other slash, so the id is all that follows `documents/`. Swiftype's routes see to that themselves.
fn split_document_id(path: &str) -> (&str, &str) {
    match path.splitn(6, '/').collect::<Vec<_>>()[..] {
        ["", "v1", "indexes", _, "documents", id] => path.split_at(path.len() - id.len()),
        _ => (path, ""),
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::percent_decode_str;
    use url::form_urlencoded;

    use super::*;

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
                let uri = uri(&path, encoding, "_version=5").expect("a valid URI");
                let segment = uri.path().strip_prefix(DOCUMENTS).expect("the same route");
                assert!(!segment.contains('/'), "{uri}");
                assert_eq!(percent_decode_str(segment).decode_utf8_lossy(), id);
                assert_eq!(uri.query(), Some("_version=5"));
            }
        }
    }

    #[test]
    fn a_query_keeps_its_meaning_whatever_it_leaves_unescaped() {
        let parameters =
            |query: &str| form_urlencoded::parse(query.as_bytes()).into_owned().collect::<Vec<_>>();
        let ascii = (0..128_u8).map(|byte| char::from(byte).to_string());
        for text in awkward_texts().into_iter().chain(ascii) {
            let query = format!("q={text}&page=2");
            let uri = uri("/health", PathEncoding::Decoded, &query).expect("a valid URI");
            assert_eq!(parameters(uri.query().unwrap_or_default()), parameters(&query));
        }
    }
}
