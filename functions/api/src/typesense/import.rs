//! Imports of JSON Lines. Clients never split one, so it may be far larger than a request on `/v1`.
//!
//! The whole body is received before any of it is stored, so one that is cut off or too large changes
//! nothing. It is then accepted in parts, each a job of the usual size. Clients read no answer until
//! they have sent everything, so the results are gathered too.

use std::{
    collections::HashMap,
    io::{self, BufRead, Read},
    ops::Range,
};

use axum::{body::Bytes, extract::Request};
use encoding_rs::{Encoding, UTF_8};
use penstock_domain::{
    format::Format,
    request_body::{self, InvalidBody},
    write::{Operation, Submitted},
};
use penstock_store::ingest::{ReceiptRecord, RequestPart};
use penstock_wire::{FailureCode, ImportId, Refusal, WriteError, clip, limits};

use super::{
    documents::{WriteQuery, current_document, in_format},
    errors,
};
use crate::{
    admission::limits::BULK_BYTES,
    http::{
        footprint::parsed_bytes,
        spool::{self, Spool},
    },
    ingest::accept::QuotaWarning,
    prelude::*,
};

pub(super) const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
/// No more of a line than this is read. Any document over 1 MiB fails, but this leaves it its id.
const LINE_BYTES: usize = limits::REQUEST_BYTES;
/// How much of a line that is no JSON its failure keeps.
const KEPT_CHARACTERS: usize = 1_000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct ImportQuery {
    #[serde(default)]
    return_id: bool,
    #[serde(default)]
    return_doc: bool,
    /// It changes no result, and is only checked.
    #[serde(rename = "batch_size")]
    _batch_size: Option<std::num::NonZeroU32>,
}

/// One import, as its parts are accepted.
struct Import {
    /// Its body is the part at hand.
    request: WriteRequest,
    operation: Operation,
    format: Format,
    query: ImportQuery,
    results: Spool,
    lines_done: usize,
    quota_warning: QuotaWarning,
}

pub(super) async fn import(
    cx: Context,
    Extension(index): PathIndex,
    idempotency_key: IdempotencyKey,
    write: Query<WriteQuery>,
    Query(query): Query<ImportQuery>,
    request: Request,
) -> Result<Response> {
    let ((parts, body), mib) = (request.into_parts(), cx.api.settings.limits.max_import_mib);
    let ticket = cx.ticket.clone();
    let body = Spool::receive(&ticket, &parts.headers, body, (mib as usize) << 20).await?;
    let body = body.ok_or_else(|| too_large(mib))?;
    let (length, mut reader) = (body.len(), body.into_reader()?);
    let mark = Encoding::for_bom(reader.fill_buf().map_err(spool::file_error)?);
    reader.consume(mark.filter(|(encoding, _)| *encoding == UTF_8).map_or(0, |(_, length)| length));

    let mut import = Import {
        operation: write.operation()?,
        format: write.format(&index.live.schema)?,
        request: WriteRequest {
            cx,
            index,
            idempotency_key,
            parts,
            body: Payload(Bytes::new()),
            part: None,
        },
        query,
        results: Spool::new(&ticket),
        lines_done: 0,
        quota_warning: None,
    };
    // Several clients ignore the lines of an answer, so a part that is refused fails the request.
    import.accept_parts(&mut reader, length).await.map_err(|mut problem| {
        if let done @ 1.. = import.lines_done {
            problem.detail += &format!("; the first {done} lines have been imported");
        }
        problem
    })?;
    let results = spool::into_body(import.results.into_reader()?);
    Ok((import.quota_warning, [(header::CONTENT_TYPE, PLAIN_TEXT)], results).into_response())
}

fn too_large(mib: u32) -> Problem {
    let detail = format!(
        "the import is over {mib} MiB: lower the client's batch size (`batch_size` in most, \
         `client_batch_size` in dlt, `scout.chunk.searchable` in Laravel), or raise the server's \
         PENSTOCK_MAX_IMPORT_MIB"
    );
    Problem::new(Refusal::PayloadTooLarge, detail)
}

/// The text of as many lines as one job takes, and where each is in it. Empty lines are left out.
fn next_part(reader: &mut impl BufRead) -> io::Result<Option<(Bytes, Vec<Range<usize>>)>> {
    let (mut text, mut lines) = (Vec::new(), Vec::new());
    while lines.len() < limits::REQUEST_DOCUMENTS && text.len() < limits::REQUEST_BYTES {
        let start = text.len();
        match reader.take(LINE_BYTES as u64).read_until(b'\n', &mut text)? {
            0 => break,
            LINE_BYTES if !text.ends_with(b"\n") => drop(reader.skip_until(b'\n')?),
            _ => {}
        }
        let line = &text[start..];
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        match line.strip_suffix(b"\r").unwrap_or(line).len() {
            0 => text.truncate(start),
            length => lines.push(start..start + length),
        }
    }
    Ok((!lines.is_empty()).then(|| (text.into(), lines)))
}

impl Import {
    /// Each part of a bulk import waits for its own turn, so that other writes go on between them.
    async fn accept_parts(&mut self, reader: &mut impl BufRead, length: usize) -> Result<()> {
        let ticket = self.request.cx.ticket.clone();
        while !reader.fill_buf().map_err(spool::file_error)?.is_empty() {
            match length > BULK_BYTES {
                true => ticket.admit_bulk_write().await?,
                false => ticket
                    .admit_memory(parsed_bytes(reader.fill_buf().map_err(spool::file_error)?))?,
            }
            if let Some((text, lines)) = next_part(reader).map_err(spool::file_error)? {
                self.place_part(!reader.fill_buf().map_err(spool::file_error)?.is_empty());
                self.accept_part(text, &lines).await?;
            }
            ticket.end_bulk_write();
            ticket.deadline.renew();
        }
        Ok(())
    }

    /// Says where the next job stands in the request, unless it is the only one.
    fn place_part(&mut self, has_successor: bool) {
        // One deadline covers this part's results, and another the storing of the next.
        let next_within =
            has_successor.then(|| 2 * self.request.cx.api.settings.limits.request_timeout);
        let first = || (ImportId::generate(), RequestPart { started_at: None, next_within });
        self.request.part = match self.request.part {
            Some((import, part)) => Some((import, RequestPart { next_within, ..part })),
            None => has_successor.then(first),
        };
    }

    async fn accept_part(&mut self, text: Bytes, lines: &[Range<usize>]) -> Result<()> {
        if self.lines_done > 0 {
            self.request.reload_index().await?;
            self.request.idempotency_key.advance_to_next_part();
        }
        self.request.body = Payload(text.clone());
        let lines = Vec::from_iter(lines.iter().map(|range| &text[range.clone()]));
        let (mut writes, mut unreadable) = (Vec::with_capacity(lines.len()), HashMap::new());
        let read = request_body::separate_lines(lines.iter().copied(), self.operation);
        for (position, (write, line)) in read.zip(&lines).enumerate() {
            writes.push(match write {
                Ok(write) => in_format(write, self.format, self.query.return_doc),
                Err(error) => {
                    unreadable.insert(position, unreadable_line(line, error));
                    let start = clip(&String::from_utf8_lossy(line), KEPT_CHARACTERS);
                    Submitted::new(self.operation, None, Value::from(start).to_string())
                }
            });
        }

        let mut accepted = self.request.accept_screened(self.operation, writes, unreadable).await?;
        // After a retry with the same idempotency key, the first job is that of the first try.
        if let Some((import, part)) = &mut self.request.part {
            *import = accepted.job.import.unwrap_or(*import);
            part.started_at.get_or_insert(accepted.job.created_at);
        }
        for (position, (receipt, line)) in accepted.receipts.iter().zip(lines).enumerate() {
            let result = self.result(receipt, line, accepted.returned.remove(&position)).await?;
            self.results.push_item("\n", &result)?;
        }
        self.lines_done += accepted.receipts.len();
        self.quota_warning = accepted.quota_warning;
        Ok(())
    }

    /// The line of the answer for one write.
    async fn result(
        &self,
        receipt: &ReceiptRecord,
        line: &[u8],
        stored: Option<String>,
    ) -> Result<String> {
        let (id, ImportQuery { return_id, return_doc, .. }) =
            (receipt.document.as_ref(), &self.query);
        let refusal = errors::of_receipt(receipt, &self.request.index.live.schema);
        let mut result = String::from("{");
        if let Some(Problem { refusal, detail, .. }) = &refusal {
            result += &format!(r#""code":{},"error":{},"#, refusal.status(), json!(detail));
        }
        if *return_doc {
            let document = match stored {
                _ if refusal.is_some() => json!(String::from_utf8_lossy(line)).to_string(),
                Some(stored) => stored,
                None => current_document(&self.request, id).await?,
            };
            result.extend([r#""document":"#, &document, ","]);
        }
        if let Some(id) = id.filter(|_| *return_id) {
            result += &format!(r#""id":{},"#, json!(id));
        }
        Ok(result + if refusal.is_some() { r#""success":false}"# } else { r#""success":true}"# })
    }
}

fn unreadable_line(line: &[u8], error: InvalidBody) -> WriteError {
    match error {
        _ if line.len() > limits::DOCUMENT_BYTES => {
            WriteError::new(FailureCode::DocumentTooLarge, "the line is over the limit of 1 MiB")
        }
        InvalidBody::Syntax { reason, column, .. } => WriteError::new(
            FailureCode::InvalidDocument,
            format!("Bad JSON: {reason} at column {column}"),
        ),
        error => WriteError::new(FailureCode::InvalidDocument, error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths_of_lines(body: &str) -> Vec<Vec<usize>> {
        let mut reader = body.as_bytes();
        let parts = std::iter::from_fn(|| next_part(&mut reader).expect("memory is readable"));
        parts.map(|(_, lines)| lines.iter().map(ExactSizeIterator::len).collect()).collect()
    }

    #[test]
    fn only_empty_lines_are_left_out() {
        assert_eq!(lengths_of_lines("{}\r\n\n\r\n \n{ }"), [[2, 1, 3]]);
        assert!(lengths_of_lines("\n\n").is_empty());
    }

    #[test]
    fn a_part_is_bounded_in_lines_and_in_bytes() {
        let many = lengths_of_lines(&"{}\n".repeat(limits::REQUEST_DOCUMENTS + 1));
        assert_eq!(Vec::from_iter(many.iter().map(Vec::len)), [limits::REQUEST_DOCUMENTS, 1]);
        let long = format!("{}\n{{}}", "x".repeat(3 * LINE_BYTES));
        assert_eq!(lengths_of_lines(&long), [[LINE_BYTES], [2]]);
    }
}
