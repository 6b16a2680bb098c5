//! Reads a request's body within the limits on its size and time.

use std::{io::Read, time::Duration};

use aide::OperationInput;
use axum::{
    body::{Body, Bytes, HttpBody},
    extract::{FromRequest, Request},
    http::{HeaderMap, header},
};
use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use penstock_domain::request_body::InvalidBody;
use penstock_wire::{Refusal, limits};
use serde::de::DeserializeOwned;

use super::problem::{Problem, Result};

/// How long a caller has to send its body.
pub(super) const RECEIVE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the body of a refused request is still read.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);
/// The most that is parsed into a tree, which takes many times the memory of its text. Batches of
/// documents stay text, and may be larger.
const MAX_PARSED_BYTES: usize = limits::REQUEST_BYTES;

/// A request's whole body, decompressed and without a byte order mark.
pub(crate) struct Payload(pub Bytes);

impl OperationInput for Payload {}

impl<S: Sync> FromRequest<S> for Payload {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let (parts, body) = request.into_parts();
        Self::decode(&parts.headers, receive(body).await?)
    }
}

impl Payload {
    /// Undoes the `Content-Encoding` of the bytes that were received.
    pub fn decode(headers: &HeaderMap, received: Bytes) -> Result<Self> {
        let bytes = match !received.is_empty() && is_gzip(headers)? {
            true => inflate(&received)?,
            false => received,
        };
        // Windows tools start a file with a byte order mark, which is not valid JSON.
        let mark = Encoding::for_bom(&bytes).filter(|(encoding, _)| *encoding == UTF_8);
        Ok(Self(bytes.slice(mark.map_or(0, |(_, length)| length)..)))
    }

    /// Parses the body as a JSON object. An empty body counts as `{}`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let text = match self.0.trim_ascii() {
            [] => b"{}",
            text if text.len() > MAX_PARSED_BYTES => return Err(too_large("4 MiB on this route")),
            _ => &self.0[..],
        };
        // Serde would also fill a struct from an array, by position.
        if !text.trim_ascii_start().starts_with(b"{") {
            let reason = "expected a JSON object".to_owned();
            return Err(InvalidBody::Syntax { reason, line: 1, column: 1 }.into());
        }
        Ok(serde_json::from_slice(text).map_err(InvalidBody::from)?)
    }
}

/// Parses the body of a synonym, a curation, stop words or a preset. The client reads these types
/// too and must allow for new keys, so unknown ones are refused here and not by the types.
pub(crate) fn parse_strictly<T: DeserializeOwned>(body: &Payload) -> Result<T> {
    if body.0.len() > limits::RULE_BYTES {
        return Err(too_large("64 KiB on this route"));
    }
    from_value_strictly(body.parse()?)
}

/// Like [`parse_strictly`], for a body or a part of one that has been read as JSON already.
pub(crate) fn from_value_strictly<T: DeserializeOwned>(value: serde_json::Value) -> Result<T> {
    let mut unknown = Vec::new();
    let note = |path: serde_ignored::Path| unknown.push(path.to_string());
    let parsed = serde_ignored::deserialize(value, note);
    match unknown.first() {
        Some(key) => Err(Problem::invalid(format!("unknown field `{key}`"))),
        None => parsed.map_err(Problem::invalid),
    }
}

/// Reads a body as it was sent, which may be compressed.
pub(crate) async fn receive(mut body: Body) -> Result<Bytes> {
    if body.size_hint().lower() <= limits::REQUEST_BYTES as u64 {
        let whole = Limited::new(&mut body, limits::REQUEST_BYTES).collect();
        match tokio::time::timeout(RECEIVE_TIMEOUT, whole).await {
            Ok(Ok(whole)) => return Ok(whole.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {}
            _ => return Err(Problem::invalid("the body did not arrive in full")),
        }
    }
    discard(body);
    Err(too_large("4 MiB as sent"))
}

pub(super) fn is_gzip(headers: &HeaderMap) -> Result<bool> {
    let encoding = headers.get(header::CONTENT_ENCODING);
    match encoding.map(|name| name.as_bytes().to_ascii_lowercase()).as_deref() {
        None | Some(b"identity") => Ok(false),
        Some(b"gzip" | b"x-gzip") => Ok(true),
        Some(_) => Err(Problem::invalid("Content-Encoding must be gzip, or absent")),
    }
}

fn inflate(compressed: &[u8]) -> Result<Bytes> {
    // Gzip's second byte is not valid UTF-8, so a gateway that reads the body as text replaces it.
    if compressed.starts_with("\x1f\u{fffd}".as_bytes()) {
        return Err(Problem::invalid(
            "a gateway read the gzip body as text: send it with \
             `Content-Type: application/octet-stream`, or `application/x-ndjson` for JSON Lines",
        ));
    }
    let mut inflated = Vec::new();
    MultiGzDecoder::new(compressed)
        .take(limits::INFLATED_BYTES as u64 + 1)
        .read_to_end(&mut inflated)
        .map_err(|error| Problem::invalid(format!("the body is not valid gzip: {error}")))?;
    match inflated.len() > limits::INFLATED_BYTES {
        true => Err(too_large("32 MiB once inflated")),
        false => Ok(inflated.into()),
    }
}

/// Reads and drops the body of a refused request in the background. Many clients read no answer
/// until they have sent everything, and would see a broken pipe in place of the refusal.
pub(crate) fn discard(mut body: Body) {
    let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
    tokio::spawn(tokio::time::timeout(DISCARD_TIMEOUT, drain));
}

fn too_large(limit: &str) -> Problem {
    Problem::new(Refusal::PayloadTooLarge, format!("the body is over {limit}"))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};
    use serde_json::{Value, json};

    use super::*;

    fn parse(encoding: &str, bytes: &[u8]) -> Result<Value> {
        let encoding = encoding.parse().expect("a header value");
        let headers = HeaderMap::from_iter([(header::CONTENT_ENCODING, encoding)]);
        Payload::decode(&headers, Bytes::copy_from_slice(bytes))?.parse()
    }

    #[test]
    fn a_byte_order_mark_is_dropped_with_or_without_gzip() {
        let text = "\u{feff}{\"a\": 1}".as_bytes();
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(text).expect("it writes to memory");
        let gzip = gzip.finish().expect("it writes to memory");
        assert_eq!(parse("identity", text).ok(), Some(json!({"a": 1})));
        assert_eq!(parse("GZIP", &gzip).ok(), Some(json!({"a": 1})));
        assert!(parse("gzip", text).is_err() && parse("br", text).is_err());
    }

    #[test]
    fn a_body_is_an_object_or_empty() {
        for empty in ["", " \n", "\u{feff}"] {
            assert_eq!(parse("identity", empty.as_bytes()).ok(), Some(json!({})));
        }
        assert_eq!(parse("gzip", b"").ok(), Some(json!({})));
        assert!(parse("identity", b" [1]").is_err());
    }
}
