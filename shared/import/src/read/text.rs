//! A buffered reader of UTF-8 that knows which line it is on, whatever the line ends are.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Result, anyhow};

use super::decode::Malformed;

/// The most of one record that is held in memory: a document of 1 MiB, with room for indentation.
pub(crate) const MAX_RECORD_BYTES: usize = 8 << 20;

pub(crate) struct TextReader<'a> {
    reader: BufReader<Box<dyn Read + 'a>>,
    /// The line of the next byte, from 1.
    pub line: u64,
    after_carriage_return: bool,
}

impl<'a> TextReader<'a> {
    /// Reads `bytes` and then one more line end, so that the last line is like any other.
    pub(crate) fn new(bytes: impl Read + 'a) -> Self {
        let bytes: Box<dyn Read> = Box::new(bytes.chain(&b"\n"[..]));
        Self {
            reader: BufReader::with_capacity(64 << 10, bytes),
            line: 1,
            after_carriage_return: false,
        }
    }

    /// Gives some of the bytes ahead without consuming them. It gives none only at the end.
    pub(crate) fn peek(&mut self) -> Result<&[u8]> {
        let line = self.line;
        self.reader.fill_buf().map_err(|error| read_error(&error, line))
    }

    /// Consumes bytes that `peek` gave, and appends them to `into`.
    pub(crate) fn advance(&mut self, count: usize, into: Option<&mut Vec<u8>>) {
        let bytes = &self.reader.buffer()[..count];
        if bytes.contains(&b'\n') || bytes.contains(&b'\r') {
            for &byte in bytes {
                self.line +=
                    u64::from(byte == b'\r' || (byte == b'\n' && !self.after_carriage_return));
                self.after_carriage_return = byte == b'\r';
            }
        } else if count > 0 {
            self.after_carriage_return = false;
        }
        // One buffer's worth past the limit is enough to tell that it was passed.
        if let Some(into) = into.filter(|into| into.len() <= MAX_RECORD_BYTES) {
            into.extend_from_slice(bytes);
        }
        self.reader.consume(count);
    }

    /// Consumes bytes, appending them to `into`, up to the first that `stop` accepts, and gives it.
    pub(crate) fn take_until(
        &mut self,
        mut into: Option<&mut Vec<u8>>,
        mut stop: impl FnMut(u8) -> bool,
    ) -> Result<Option<u8>> {
        loop {
            let bytes = self.peek()?;
            let found = bytes.iter().position(|byte| stop(*byte));
            let (count, byte) = (found.unwrap_or(bytes.len()), found.map(|at| bytes[at]));
            self.advance(count, into.as_deref_mut());
            if byte.is_some() || count == 0 {
                return Ok(byte);
            }
        }
    }
}

impl Read for TextReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.fill_buf()?.read(buffer)?;
        self.advance(count, None);
        Ok(count)
    }
}

/// Describes an I/O or decoding error that came when the text had been read as far as `line`.
pub(crate) fn read_error(error: &io::Error, line: u64) -> anyhow::Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref::<Malformed>()) {
        Some(malformed) => anyhow!("line {line} {malformed}"),
        None => anyhow!("cannot read past line {line}: {error}"),
    }
}
