//! Holds a body of any size in flat memory: a small one in a buffer, a large one in a temporary file.
//!
//! The file is read and written by blocking calls, in pieces that only reach the page cache.

use std::{
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
    sync::Arc,
};

use axum::{
    body::{Body, Bytes, HttpBody},
    http::HeaderMap,
};
use flate2::bufread::MultiGzDecoder;
use futures_util::stream;
use penstock_wire::limits;
use tempfile::SpooledTempFile;

use super::{
    body,
    problem::{Problem, Result},
};
use crate::admission::ticket::Ticket;

const PIECE_BYTES: usize = 64 * 1024;
/// The most that stays in memory, and the steps in which room in a file is reserved.
const MEMORY_BYTES: usize = limits::REQUEST_BYTES;

/// Bytes that are written first, and then read once from the start.
pub(crate) struct Spool {
    file: BufWriter<SpooledTempFile>,
    length: usize,
    /// How many bytes of file the ticket has reserved for it.
    admitted: usize,
    ticket: Arc<Ticket>,
}

impl Spool {
    pub fn new(ticket: &Arc<Ticket>) -> Self {
        let file = BufWriter::new(SpooledTempFile::new(MEMORY_BYTES));
        Self { file, length: 0, admitted: 0, ticket: ticket.clone() }
    }

    /// Reads a request's whole body, and undoes its `Content-Encoding`. `None` if it has more than
    /// `limit` bytes, as sent or once inflated.
    pub async fn receive(
        ticket: &Arc<Ticket>,
        headers: &HeaderMap,
        mut body: Body,
        limit: usize,
    ) -> Result<Option<Self>> {
        let mut sent = Self::new(ticket);
        let received = async {
            let is_gzip = body::is_gzip(headers)?;
            let stated = body.size_hint().exact().filter(|_| !is_gzip);
            ticket
                .expect_body(stated.map_or(MEMORY_BYTES, |it| MEMORY_BYTES.min(it as usize)))
                .await?;
            while (sent.length as u64).saturating_add(body.size_hint().lower()) <= limit as u64 {
                match body::next_piece(ticket, &mut body).await? {
                    Some(piece) => sent.push(&piece)?,
                    None if is_gzip && !sent.is_empty() => return sent.inflate(limit).await,
                    None => return Ok(Some(sent)),
                }
            }
            Ok(None)
        };
        let received = received.await;
        if !matches!(received, Ok(Some(_))) {
            body::discard(body);
        }
        received
    }

    async fn inflate(self, limit: usize) -> Result<Option<Self>> {
        let mut inflated = Self::new(&self.ticket);
        let mut decoder = MultiGzDecoder::new(self.into_reader()?);
        let mut piece = vec![0; PIECE_BYTES];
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

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        self.length += bytes.len();
        while self.length > self.admitted.max(MEMORY_BYTES) {
            self.ticket.admit_to_file(MEMORY_BYTES)?;
            self.admitted += MEMORY_BYTES;
        }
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
