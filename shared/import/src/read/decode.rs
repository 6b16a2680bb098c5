//! Decodes a file to UTF-8. A byte that is invalid in its encoding is an error, and is never replaced.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A byte that is invalid in the named encoding. It travels inside an `io::Error`.
#[derive(Debug, thiserror::Error)]
#[error("is not {0}: name the encoding, as in --encoding windows-1252, or mend the line")]
pub(crate) struct Malformed(pub &'static str);

/// A reader of decoded text. It gives all the text before an invalid byte and only then the error,
/// so that the error can name its line.
pub(crate) struct Decoded<R> {
    bytes: R,
    decoder: Decoder,
    text: io::Cursor<String>,
    state: State,
    at_line_start: bool,
}

enum State {
    Reading,
    Malformed,
    Ended,
}

impl<R: BufRead> Decoded<R> {
    /// A byte-order mark overrides `encoding`.
    pub(crate) fn new(bytes: R, encoding: &'static Encoding) -> Self {
        let (decoder, text) = (encoding.new_decoder(), io::Cursor::default());
        Self { bytes, decoder, text, state: State::Reading, at_line_start: true }
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let bytes = self.bytes.fill_buf()?;
        let (mut text, last) = (String::with_capacity(16 << 10), bytes.is_empty());
        let (result, read) =
            self.decoder.decode_to_string_without_replacement(bytes, &mut text, last);
        self.bytes.consume(read);
        self.drop_marks_of_joined_files(&mut text);
        self.text = io::Cursor::new(text);
        self.state = match result {
            DecoderResult::Malformed(..) => State::Malformed,
            DecoderResult::InputEmpty if last => State::Ended,
            DecoderResult::InputEmpty | DecoderResult::OutputFull => State::Reading,
        };
        Ok(())
    }

    /// The decoder removes the mark that starts a file. Files that were joined with `cat` have more,
    /// each at the start of a line.
    fn drop_marks_of_joined_files(&mut self, text: &mut String) {
        if text.contains(BYTE_ORDER_MARK) {
            text.retain(|c| {
                let is_mark = self.at_line_start && c == BYTE_ORDER_MARK;
                self.at_line_start = is_mark || matches!(c, '\n' | '\r');
                !is_mark
            });
        } else if !text.is_empty() {
            self.at_line_start = text.ends_with(['\n', '\r']);
        }
    }
}

impl<R: BufRead> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty() {
            match self.state {
                State::Reading => self.decode_more()?,
                State::Malformed => {
                    return Err(io::Error::other(Malformed(self.decoder.encoding().name())));
                }
                State::Ended => break,
            }
        }
        self.text.read(buffer)
    }
}
