//! A file's bytes as numbered lines of UTF-8, readable more than once.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, IsTerminal, Read, Seek},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

use super::decode::{Decoded, Malformed};

/// The most of one record that is ever held. A document is 1 MiB at most, before indentation.
pub(super) const RECORD_BYTES: usize = 8 << 20;

const SAMPLE_BYTES: usize = 256 << 10;

pub(super) struct Input {
    file: File,
    encoding: &'static Encoding,
}

impl Input {
    /// What cannot be read twice, such as a pipe, is first copied to a temporary file.
    pub(super) fn open(path: &Path, encoding: Option<&'static Encoding>) -> Result<Self> {
        let file = if path == "-" {
            ensure!(!io::stdin().is_terminal(), "nothing is piped to standard input");
            spool(io::stdin().lock())?
        } else {
            let file = File::open(path)?;
            let kind = file.metadata()?.file_type();
            ensure!(!kind.is_dir(), "it is a directory");
            if kind.is_file() { file } else { spool(file)? }
        };
        Ok(Self { file, encoding: encoding.unwrap_or(UTF_8) })
    }

    /// The start of the text, for telling its format.
    pub(super) fn sample(&self) -> Result<String> {
        let (mut sample, hidden) = (Vec::new(), ProgressBar::hidden());
        ensure!(
            !matches!(
                self.bytes(&hidden)?.fill_buf()?,
                [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..]
            ),
            "it is a workbook or a zip archive: save it as CSV, or unpack it"
        );
        let mut text = self.text(&hidden)?;
        while sample.len() < SAMPLE_BYTES
            && let count @ 1.. = text.peek()?.len()
        {
            text.advance(count, Some(&mut sample));
        }
        // It may end within a character.
        Ok(String::from_utf8_lossy(&sample).into_owned())
    }

    pub(super) fn text(&self, progress: &ProgressBar) -> Result<Text<'_>> {
        Ok(Text::new(Decoded::new(self.bytes(progress)?, self.encoding)))
    }

    fn bytes(&self, progress: &ProgressBar) -> Result<Box<dyn BufRead + '_>> {
        (&self.file).rewind()?;
        progress.set_length(self.file.metadata()?.len());
        progress.set_position(0);
        let mut bytes = BufReader::new(progress.wrap_read(&self.file));
        Ok(match bytes.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(BufReader::new(MultiGzDecoder::new(bytes))),
            _ => Box::new(bytes),
        })
    }
}

fn spool(mut stream: impl Read) -> Result<File> {
    let copy = |mut file| io::copy(&mut stream, &mut file).map(|_| file);
    tempfile::tempfile()
        .and_then(copy)
        .context("cannot copy it to a temporary file; TMPDIR says where those go")
}

pub(super) struct Text<'a> {
    reader: BufReader<Box<dyn Read + 'a>>,
    /// The line of the next byte, from 1.
    pub line: u64,
    after_return: bool,
}

impl<'a> Text<'a> {
    /// A line end is added, so that the last line is like any other.
    pub(super) fn new(bytes: impl Read + 'a) -> Self {
        let bytes: Box<dyn Read> = Box::new(bytes.chain(&b"\n"[..]));
        Self { reader: BufReader::with_capacity(64 << 10, bytes), line: 1, after_return: false }
    }

    /// Some of the bytes ahead, or none at the end.
    pub(super) fn peek(&mut self) -> Result<&[u8]> {
        let line = self.line;
        self.reader.fill_buf().map_err(|error| unreadable(&error, line))
    }

    /// Moves past bytes that were peeked at, and gives them.
    pub(super) fn advance(&mut self, count: usize, into: Option<&mut Vec<u8>>) {
        let bytes = &self.reader.buffer()[..count];
        if bytes.contains(&b'\n') || bytes.contains(&b'\r') {
            for &byte in bytes {
                self.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.after_return));
                self.after_return = byte == b'\r';
            }
        } else if count > 0 {
            self.after_return = false;
        }
        // One buffer's worth past the limit is enough to tell that it was passed.
        if let Some(into) = into.filter(|into| into.len() <= RECORD_BYTES) {
            into.extend_from_slice(bytes);
        }
        self.reader.consume(count);
    }

    /// Moves up to the first byte that `stop` accepts, and gives it.
    pub(super) fn take_until(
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

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.fill_buf()?.read(buffer)?;
        self.advance(count, None);
        Ok(count)
    }
}

/// An error in reading the text, which has come as far as `line`.
pub(super) fn unreadable(error: &io::Error, line: u64) -> anyhow::Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref::<Malformed>()) {
        Some(malformed) => anyhow!("line {line} {malformed}"),
        None => anyhow!("cannot read past line {line}: {error}"),
    }
}
