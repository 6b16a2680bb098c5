//! The file itself, which may be gzipped or piped, and can be read more than once.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, IsTerminal, Read, Seek},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;

use super::{decode::Decoded, text::TextReader};

/// How much of a file's start is used to tell its format, its delimiter and its header.
const SAMPLE_BYTES: usize = 256 << 10;

/// How far one pass over a file has come. Each pass starts again from zero.
#[derive(Clone, Copy)]
pub struct Progress {
    pub bytes_read: u64,
    pub file_bytes: u64,
}

pub(crate) struct InputFile {
    file: File,
    encoding: &'static Encoding,
    pub on_progress: Option<Box<dyn Fn(Progress) + Send>>,
}

impl InputFile {
    /// Opens a file. A pipe cannot be read twice, so it is copied to a temporary file.
    pub(crate) fn open(path: &Path, encoding: Option<&'static Encoding>) -> Result<Self> {
        let file = if path == "-" {
            ensure!(!io::stdin().is_terminal(), "nothing is piped to standard input");
            copy_to_temporary_file(io::stdin().lock())?
        } else {
            let file = File::open(path)?;
            let kind = file.metadata()?.file_type();
            ensure!(!kind.is_dir(), "it is a directory");
            if kind.is_file() { file } else { copy_to_temporary_file(file)? }
        };
        Ok(Self { file, encoding: encoding.unwrap_or(UTF_8), on_progress: None })
    }

    /// Gives the start of the text.
    pub(crate) fn sample(&self) -> Result<String> {
        ensure!(
            !matches!(
                self.bytes()?.fill_buf()?,
                [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..]
            ),
            "it is a workbook or a zip archive: save it as CSV, or unpack it"
        );
        let (mut text, mut sample) = (self.text()?, Vec::new());
        while sample.len() < SAMPLE_BYTES
            && let count @ 1.. = text.peek()?.len()
        {
            text.advance(count, Some(&mut sample));
        }
        // The sample may end in the middle of a character.
        Ok(String::from_utf8_lossy(&sample).into_owned())
    }

    pub(crate) fn text(&self) -> Result<TextReader<'_>> {
        Ok(TextReader::new(Decoded::new(self.bytes()?, self.encoding)))
    }

    fn bytes(&self) -> Result<Box<dyn BufRead + '_>> {
        (&self.file).rewind()?;
        let progress = Progress { bytes_read: 0, file_bytes: self.file.metadata()?.len() };
        let mut bytes = BufReader::new(ProgressReader { input: self, progress });
        Ok(match bytes.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(BufReader::new(MultiGzDecoder::new(bytes))),
            _ => Box::new(bytes),
        })
    }
}

fn copy_to_temporary_file(mut stream: impl Read) -> Result<File> {
    let copy = |mut file| io::copy(&mut stream, &mut file).map(|_| file);
    tempfile::tempfile()
        .and_then(copy)
        .context("cannot copy it to a temporary file; TMPDIR says where those go")
}

/// Reads the file, and reports each step to its `on_progress`.
struct ProgressReader<'a> {
    input: &'a InputFile,
    progress: Progress,
}

impl Read for ProgressReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (&self.input.file).read(buffer)?;
        self.progress.bytes_read += count as u64;
        self.input.on_progress.iter().for_each(|report| report(self.progress));
        Ok(count)
    }
}
