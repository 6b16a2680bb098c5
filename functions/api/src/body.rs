//! Reads a request's body within the limits.

use std::{io::Read, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::{FromRequest, Request},
    http::header,
};
use flate2::read::MultiGzDecoder;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use penstock_domain::batch::InvalidBatch;
use penstock_wire::{Refusal, limits};
use serde::de::DeserializeOwned;

use crate::problem::{Problem, Result};

/// How long a caller has to send its body.
const PATIENCE: Duration = Duration::from_secs(60);
/// A parsed tree takes many times the size of its text, so only batches may be larger.
const PARSED_BYTES: usize = limits::REQUEST_BYTES;

/// The body, inflated.
pub(crate) struct Payload(pub Bytes);

impl<S: Sync> FromRequest<S> for Payload {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let (parts, body) = request.into_parts();
        let sent = receive(body).await?;
        let encoding = parts.headers.get(header::CONTENT_ENCODING);
        let bytes = match encoding.map(|name| name.as_bytes().to_ascii_lowercase()).as_deref() {
            None | Some(b"identity") => sent,
            Some(b"gzip" | b"x-gzip") => inflate(&sent)?,
            Some(_) => return Err(Problem::invalid("Content-Encoding must be gzip, or absent")),
        };
        // Windows tools start a file with a byte order mark.
        Ok(Self(if bytes.starts_with("\u{feff}".as_bytes()) { bytes.slice(3..) } else { bytes }))
    }
}

impl Payload {
    /// No body at all reads as `{}`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let text = match self.0.trim_ascii() {
            [] => b"{}",
            text if text.len() > PARSED_BYTES => return Err(too_large("4 MiB on this route")),
            _ => &self.0[..],
        };
        // Serde would also fill a struct from an array, by position.
        if !text.trim_ascii_start().starts_with(b"{") {
            let reason = "expected a JSON object".to_owned();
            return Err(InvalidBatch::Syntax { reason, line: 1, column: 1 }.into());
        }
        Ok(serde_json::from_slice(text).map_err(InvalidBatch::from)?)
    }
}

pub(crate) async fn receive(mut body: Body) -> Result<Bytes> {
    if body.size_hint().lower() <= limits::REQUEST_BYTES as u64 {
        let whole = Limited::new(&mut body, limits::REQUEST_BYTES).collect();
        match tokio::time::timeout(PATIENCE, whole).await {
            Ok(Ok(whole)) => return Ok(whole.to_bytes()),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {}
            _ => return Err(Problem::invalid("the body did not arrive in full")),
        }
    }
    discard(body);
    Err(too_large("4 MiB as sent"))
}

fn inflate(sent: &[u8]) -> Result<Bytes> {
    // Gzip's second byte is not valid UTF-8, so a gateway that reads the body as text replaces it.
    if sent.starts_with("\x1f\u{fffd}".as_bytes()) {
        return Err(Problem::invalid(
            "a gateway read the gzip body as text: send it with \
             `Content-Type: application/octet-stream`, or `application/x-ndjson` for JSON Lines",
        ));
    }
    let mut inflated = Vec::new();
    MultiGzDecoder::new(sent)
        .take(limits::INFLATED_BYTES as u64 + 1)
        .read_to_end(&mut inflated)
        .map_err(|error| Problem::invalid(format!("the body is not valid gzip: {error}")))?;
    match inflated.len() > limits::INFLATED_BYTES {
        true => Err(too_large("32 MiB once inflated")),
        false => Ok(inflated.into()),
    }
}

/// Many clients read no answer until they have sent everything. Closing on them would show a
/// broken pipe in place of the refusal.
pub(crate) fn discard(mut body: Body) {
    let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
    tokio::spawn(tokio::time::timeout(Duration::from_secs(5), drain));
}

fn too_large(limit: &str) -> Problem {
    Problem::new(Refusal::PayloadTooLarge, format!("the body is over {limit}"))
}
