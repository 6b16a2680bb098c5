//! A file's bytes as numbered lines of UTF-8, readable more than once.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, IsTerminal, Read, Seek},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use indicatif::ProgressBar;

/// The most of one record that is ever held. A document is 1 MiB at most, before indentation.
pub(super) const RECORD_BYTES: usize = 8 << 20;

pub(super) const NAME_THE_ENCODING: &str =
    "is not UTF-8: name the encoding, as in --encoding windows-1252";

pub(super) struct Input {
    file: File,
    encoding: Option<&'static Encoding>,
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
        Ok(Self { file, encoding: encoding.filter(|encoding| *encoding != UTF_8) })
    }

    /// The start of the text, for telling its format.
    pub(super) fn sample(&self) -> Result<String> {
        let mut sample = Vec::new();
        self.decoded(&ProgressBar::hidden())?.take(256 << 10).read_to_end(&mut sample)?;
        ensure!(
            !sample.starts_with(b"PK\x03\x04") && !sample.starts_with(b"\xd0\xcf\x11\xe0"),
            "it is a workbook or a zip archive: save it as CSV, or unpack it"
        );
        Ok(String::from_utf8_lossy(&sample).into_owned())
    }

    pub(super) fn text(&self, progress: &ProgressBar) -> Result<Text<'_>> {
        Ok(Text::new(self.decoded(progress)?))
    }

    fn decoded(&self, progress: &ProgressBar) -> Result<impl Read + use<'_>> {
        (&self.file).rewind()?;
        progress.set_length(self.file.metadata()?.len());
        progress.set_position(0);
        let mut bytes = BufReader::new(progress.wrap_read(&self.file));
        let bytes: Box<dyn Read> = match bytes.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(bytes)),
            _ => Box::new(bytes),
        };
        // UTF-8 passes through unrepaired, so that a bad byte can be reported with its line.
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(self.encoding).bom_override(true).strip_bom(true).utf8_passthru(true);
        Ok(decoder.build(bytes))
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
        self.reader.fill_buf().with_context(|| format!("cannot read past line {line}"))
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

/// `bytes` start on `line`.
pub(super) fn utf8(bytes: &[u8], line: u64) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| {
        let before = bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n');
        let line = line + before.count() as u64;
        anyhow!("line {line} {NAME_THE_ENCODING}")
    })
}
