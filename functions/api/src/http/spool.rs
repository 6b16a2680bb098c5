//! Holds a body of any size in flat memory: a small one in a buffer, a large one in a temporary file.
//!
//! The file is read and written by blocking calls, in pieces that only reach the page cache.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use axum::{
    body::{Body, Bytes, HttpBody},
    http::HeaderMap,
};
use flate2::bufread::MultiGzDecoder;
use futures_util::stream;
use http_body_util::BodyExt;
use penstock_wire::limits;
use tempfile::SpooledTempFile;

use super::{
    body::{self, RECEIVE_TIMEOUT},
    problem::{Problem, Result},
};

const PIECE_BYTES: usize = 64 * 1024;

/// Bytes that are written first, and then read once from the start.
pub(crate) struct Spool {
    file: BufWriter<SpooledTempFile>,
    length: u64,
}

impl Spool {
    pub fn new() -> Self {
        let file = SpooledTempFile::new(limits::REQUEST_BYTES);
        Self { file: BufWriter::with_capacity(PIECE_BYTES, file), length: 0 }
    }

    /// Reads a request's whole body, and undoes its `Content-Encoding`. `None` if it has more than
    /// `limit` bytes, as sent or once inflated.
    pub async fn receive(headers: &HeaderMap, mut body: Body, limit: u64) -> Result<Option<Self>> {
        let mut sent = Self::new();
        while sent.length + body.size_hint().lower() <= limit {
            match tokio::time::timeout(RECEIVE_TIMEOUT, body.frame()).await {
                Ok(Some(Ok(frame))) => sent.push(&frame.into_data().unwrap_or_default())?,
                Ok(None) if !sent.is_empty() && body::is_gzip(headers)? => {
                    return sent.inflate(limit).await;
                }
                Ok(None) => return Ok(Some(sent)),
                _ => return Err(Problem::invalid("the body did not arrive in full")),
            }
        }
        body::discard(body);
        Ok(None)
    }

    async fn inflate(self, limit: u64) -> Result<Option<Self>> {
        let mut decoder = MultiGzDecoder::new(self.into_reader()?);
        let (mut inflated, mut piece) = (Self::new(), vec![0; PIECE_BYTES]);
        while inflated.length <= limit {
            let invalid = |error| Problem::invalid(format!("the body is not valid gzip: {error}"));
            match decoder.read(&mut piece).map_err(invalid)? {
                0 => return Ok(Some(inflated)),
                length => inflated.push(&piece[..length])?,
            }
            tokio::task::yield_now().await;
        }
        Ok(None)
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        self.length += bytes.len() as u64;
        self.file.write_all(bytes).map_err(file_error)
    }

    /// Appends an item of a list, after the `separator` unless it is the first.
    pub fn push_item(&mut self, separator: &str, item: &str) -> Result<()> {
        self.push(if self.is_empty() { b"" } else { separator.as_bytes() })?;
        self.push(item.as_bytes())
    }

    pub fn into_reader(self) -> Result<BufReader<SpooledTempFile>> {
        let mut file = self.file.into_inner().map_err(|error| file_error(error.into_error()))?;
        file.rewind().map_err(file_error)?;
        Ok(BufReader::with_capacity(PIECE_BYTES, file))
    }
}

/// A response's body that is read a piece at a time.
pub(crate) fn into_body(mut reader: impl BufRead + Send + 'static) -> Body {
    let mut next_piece = move || {
        let piece = Bytes::copy_from_slice(reader.fill_buf()?);
        reader.consume(piece.len());
        io::Result::Ok(Some(piece).filter(|piece| !piece.is_empty()))
    };
    Body::from_stream(stream::iter(std::iter::from_fn(move || next_piece().transpose())))
}

pub(crate) fn file_error(error: io::Error) -> Problem {
    tracing::error!(%error, "a temporary file cannot be used");
    Problem::unavailable("the server has no room for a temporary file")
}
