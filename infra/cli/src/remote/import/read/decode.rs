//! A file's bytes as UTF-8. A byte that is invalid in the encoding is an error, and is never replaced.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

/// The error within an `io::Error`, with the encoding's name.
#[derive(Debug, thiserror::Error)]
#[error("is not {0}: name the encoding, as in --encoding windows-1252, or mend the line")]
pub(super) struct Malformed(pub &'static str);

/// Gives all the text before a bad byte, and only then the error, so its line can be told.
pub(super) struct Decoded<R> {
    bytes: R,
    decoder: Decoder,
    text: io::Cursor<Vec<u8>>,
    state: State,
}

enum State {
    Reading,
    Malformed,
    Ended,
}

impl<R: BufRead> Decoded<R> {
    /// A byte-order mark overrides `encoding`.
    pub(super) fn new(bytes: R, encoding: &'static Encoding) -> Self {
        let (decoder, text) = (encoding.new_decoder(), io::Cursor::default());
        Self { bytes, decoder, text, state: State::Reading }
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let bytes = self.bytes.fill_buf()?;
        let (text, last) = (self.text.get_mut(), bytes.is_empty());
        text.resize(32 << 10, 0);
        let (result, read, written) =
            self.decoder.decode_to_utf8_without_replacement(bytes, text, last);
        text.truncate(written);
        self.text.set_position(0);
        self.bytes.consume(read);
        self.state = match result {
            DecoderResult::Malformed(..) => State::Malformed,
            DecoderResult::InputEmpty if last => State::Ended,
            DecoderResult::InputEmpty | DecoderResult::OutputFull => State::Reading,
        };
        Ok(())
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
