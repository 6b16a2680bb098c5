//! Reads a request's body, within its route's limit and the room that its ticket gets for it.

use std::{io::Read, time::Duration};

use aide::OperationInput;
use axum::{
    body::{Body, Bytes, HttpBody},
    extract::{FromRequest, Request},
    http::{HeaderMap, header, request::Parts},
};
use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use http_body_util::BodyExt;
use penstock_domain::request_body::InvalidBody;
use penstock_wire::{Refusal, limits};
use serde::de::DeserializeOwned;

use super::{
    footprint::parsed_bytes,
    problem::{Problem, Result},
};
use crate::admission::{
    limits::{BULK_BYTES, FREE_BYTES},
    ticket::{Demand, Ticket},
};

/// How long a caller has to send its body.
const RECEIVE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the body of a refused request is still read.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);
/// The most memory that a body may take as a tree, which is over half a million values.
const MOST_PARSED_BYTES: usize = 96 * 1024 * 1024;
/// The same for a search, which has it out of its tenant's share.
const MOST_PARSED_SEARCH_BYTES: usize = 16 * 1024 * 1024;

/// A request's whole body, decompressed and without a byte order mark.
pub(crate) struct Payload(pub Bytes);

impl OperationInput for Payload {}

impl<S: Sync> FromRequest<S> for Payload {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let (parts, body) = request.into_parts();
        Self::read(&parts, body).await
    }
}

impl Payload {
    pub async fn read(parts: &Parts, body: Body) -> Result<Self> {
        let ticket = Ticket::of(&parts.extensions)?;
        let body = Self::decode(&ticket, &parts.headers, receive(&ticket, body).await?).await?;
        if ticket.demand.is_search {
            ticket.admit_memory(body.parsed_bytes_within(MOST_PARSED_SEARCH_BYTES)?)?;
        } else if body.0.len() <= BULK_BYTES {
            ticket.admit_memory(parsed_bytes(&body.0))?;
        } else {
            ticket.admit_bulk_write().await?;
        }
        Ok(body)
    }

    /// Undoes the `Content-Encoding` of the bytes that were received. A bulk write waits for its turn
    /// first, and so holds only what was sent meanwhile.
    pub async fn decode(ticket: &Ticket, headers: &HeaderMap, received: Bytes) -> Result<Self> {
        if received.is_empty() || !is_gzip(headers)? {
            return Ok(Self::without_mark(received));
        }
        // Only inflating tells the size, so that is first done as far as it takes no turn.
        let Demand { is_search, body_bytes: limit } = ticket.demand;
        let without_turn = if is_search { limit } else { limit.min(BULK_BYTES) };
        let mut inflated = inflate(&received, without_turn)?;
        if inflated.is_none() && limit > without_turn {
            ticket.admit_bulk_write().await?;
            inflated = inflate(&received, limit)?;
        }
        inflated.map(Self::without_mark).ok_or_else(|| too_large(limit, "once inflated"))
    }

    fn parsed_bytes_within(&self, limit: usize) -> Result<usize> {
        match parsed_bytes(&self.0) {
            bytes if bytes <= limit => Ok(bytes),
            _ => Err(too_large(limit, "once parsed, for it has so many values")),
        }
    }

    /// Windows tools start a file with a byte order mark, which is not valid JSON.
    fn without_mark(bytes: Bytes) -> Self {
        let mark = Encoding::for_bom(&bytes).filter(|(encoding, _)| *encoding == UTF_8);
        Self(bytes.slice(mark.map_or(0, |(_, length)| length)..))
    }

    /// Parses the body as a JSON object. An empty body counts as `{}`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        self.parsed_bytes_within(MOST_PARSED_BYTES)?;
        let text = if self.0.trim_ascii().is_empty() { b"{}" } else { &self.0[..] };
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
pub(crate) async fn receive(ticket: &Ticket, mut body: Body) -> Result<Bytes> {
    let limit = ticket.demand.body_bytes.min(limits::REQUEST_BYTES);
    let received = tokio::time::timeout(RECEIVE_TIMEOUT, receive_up_to(ticket, &mut body, limit));
    received.await.unwrap_or_else(|_| Err(cut_short())).inspect_err(|_| discard(body))
}

async fn receive_up_to(ticket: &Ticket, body: &mut Body, limit: usize) -> Result<Bytes> {
    let stated = body.size_hint().exact().map(|length| length as usize);
    if stated.is_some_and(|length| length > limit) {
        return Err(too_large(limit, "as sent"));
    }
    ticket.expect_body(stated.unwrap_or(0)).await?;
    let mut whole = Vec::new();
    while let Some(piece) = next_piece(ticket, body).await? {
        let length = whole.len() + piece.len();
        if length > limit {
            return Err(too_large(limit, "as sent"));
        }
        // A body that states no length gets room for the largest, once it is more than small.
        if length > FREE_BYTES {
            ticket.expect_body(limit).await?;
        }
        ticket.admit_body(length)?;
        whole.extend_from_slice(&piece);
    }
    Ok(whole.into())
}

/// The next bytes of a body. Their arrival is progress, and so renews the request's deadline.
pub(super) async fn next_piece(ticket: &Ticket, body: &mut Body) -> Result<Option<Bytes>> {
    let frame = body.frame().await.transpose().map_err(|_| cut_short())?;
    ticket.deadline.renew();
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

fn cut_short() -> Problem {
    Problem::invalid("the body did not arrive in full")
}

pub(super) fn is_gzip(headers: &HeaderMap) -> Result<bool> {
    let encoding = headers.get(header::CONTENT_ENCODING);
    match encoding.map(|name| name.as_bytes().to_ascii_lowercase()).as_deref() {
        None | Some(b"identity") => Ok(false),
        Some(b"gzip" | b"x-gzip") => Ok(true),
        Some(_) => Err(Problem::invalid("Content-Encoding must be gzip, or absent")),
    }
}

/// Returns `None`, and inflates no further, once there are more than `limit` bytes.
fn inflate(compressed: &[u8], limit: usize) -> Result<Option<Bytes>> {
    // Gzip's second byte is not valid UTF-8, so a gateway that reads the body as text replaces it.
    if compressed.starts_with("\x1f\u{fffd}".as_bytes()) {
        return Err(Problem::invalid(
            "a gateway read the gzip body as text: send it with \
             `Content-Type: application/octet-stream`, or `application/x-ndjson` for JSON Lines",
        ));
    }
    let mut inflated = Vec::new();
    MultiGzDecoder::new(compressed)
        .take(limit as u64 + 1)
        .read_to_end(&mut inflated)
        .map_err(|error| Problem::invalid(format!("the body is not valid gzip: {error}")))?;
    Ok((inflated.len() <= limit).then(|| inflated.into()))
}

/// Reads and drops the body of a refused request in the background. Many clients read no answer
/// until they have sent everything, and would see a broken pipe in place of the refusal.
pub(crate) fn discard(mut body: Body) {
    let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
    tokio::spawn(tokio::time::timeout(DISCARD_TIMEOUT, drain));
}

fn too_large(limit: usize, how: &str) -> Problem {
    let limit = match limit >> 20 {
        0 => format!("{} KiB", limit >> 10),
        mebibytes => format!("{mebibytes} MiB"),
    };
    Problem::new(Refusal::PayloadTooLarge, format!("the body is over {limit} {how}"))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};
    use serde_json::{Value, json};

    use super::*;

    fn parse(bytes: &[u8]) -> Option<Value> {
        Payload::without_mark(Bytes::copy_from_slice(bytes)).parse().ok()
    }

    #[test]
    fn gzip_is_inflated_up_to_a_limit() {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(b"12345").expect("it writes to memory");
        let gzip = gzip.finish().expect("it writes to memory");
        assert_eq!(inflate(&gzip, 5).ok(), Some(Some("12345".into())));
        assert_eq!(inflate(&gzip, 4).ok(), Some(None));
        assert!(inflate(b"12345", 5).is_err());
    }

    #[test]
    fn gzip_is_the_only_encoding() {
        let is_gzip = |name: &str| {
            let name = name.parse().expect("a header value");
            is_gzip(&HeaderMap::from_iter([(header::CONTENT_ENCODING, name)])).ok()
        };
        assert_eq!(["identity", "GZIP", "br"].map(is_gzip), [Some(false), Some(true), None]);
    }

    #[test]
    fn a_body_is_an_object_or_empty_and_may_have_a_byte_order_mark() {
        for empty in ["", " \n", "\u{feff}"] {
            assert_eq!(parse(empty.as_bytes()), Some(json!({})));
        }
        assert_eq!(parse("\u{feff}{\"a\": 1}".as_bytes()), Some(json!({"a": 1})));
        assert_eq!(parse(b" [1]"), None);
    }
}
