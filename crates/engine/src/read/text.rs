//! Turns a stream into UTF-8.

use std::io::{self, Cursor, Read};

use encoding_rs::{DecoderResult, Encoding};
use recordmill_core::{Charset, Code, CodePage};

use super::container::{Document, Stream};

/// Stands for what is malformed, so that the fault is found with the record that it is in.
const MALFORMED: u8 = 0xFF;
const PIECE: usize = 64 << 10;

enum Mode {
    AsItIs,
    /// All so far is ASCII. A set that is declared holds unless the text turns out to be UTF-8.
    Undecided(Option<Charset>),
    Latin1,
    Page(&'static CodePage),
    Decoding(Box<encoding_rs::Decoder>),
    Ended,
}

pub struct Text {
    stream: Stream,
    mode: Mode,
    pub charset: Charset,
    /// What there is to say about the set that was decided on.
    pub warning: Option<(Code, String)>,
    raw: Vec<u8>,
    decoded: Cursor<Vec<u8>>,
}

impl Text {
    pub fn known(stream: Stream, charset: Charset) -> Self {
        let mut text = Self::undecided(stream, None);
        text.decide(charset);
        text
    }

    pub fn undecided(stream: Stream, declared: Option<Charset>) -> Self {
        let mode = Mode::Undecided(declared);
        Self {
            stream,
            mode,
            charset: Charset::Utf8,
            warning: None,
            raw: Vec::new(),
            decoded: Cursor::default(),
        }
    }

    /// The set, once that is decided. Gives nothing where places cannot be found again.
    pub fn save(&self) -> Option<Option<Charset>> {
        let is_simple = self.charset == Charset::Utf8
            || self.charset.is_single_byte()
            || self.charset.is_utf16();
        (is_simple && self.warning.is_none())
            .then_some((!matches!(self.mode, Mode::Undecided(_))).then_some(self.charset))
    }

    pub fn restore(&mut self, stream: Stream, charset: Option<Charset>) {
        self.stream = stream;
        charset.into_iter().for_each(|charset| self.decide(charset));
    }

    fn decide(&mut self, charset: Charset) {
        self.charset = charset;
        self.mode = match charset {
            Charset::Utf8 => Mode::AsItIs,
            Charset::Latin1 => Mode::Latin1,
            Charset::Page(page) => Mode::Page(page),
            Charset::Other(encoding) => {
                Mode::Decoding(Box::new(encoding.new_decoder_without_bom_handling()))
            }
        };
    }

    /// Decides by `start`, which has been read and begins with the first byte beyond ASCII.
    fn weigh(&mut self, start: &[u8], declared: Option<Charset>) {
        let rest = std::mem::replace(&mut self.stream, Box::new(io::empty()));
        let evidence =
            Document::peek(Box::new(Cursor::new(start.to_vec()).chain(rest)), Charset::EVIDENCE);
        let charset = match declared {
            Some(declared) if Charset::proves_utf8(&evidence.head) => {
                let message =
                    format!("the file declares {}, but the text is read as UTF-8", declared.name());
                self.warning = Some((Code::EncodingMismatch, message));
                Charset::Utf8
            }
            Some(declared) => declared,
            None => {
                let (charset, doubt) = Charset::guess(&evidence.head);
                self.warning = doubt.map(|message| (Code::EncodingGuessed, message));
                charset
            }
        };
        self.stream = evidence.into_stream(0);
        self.decide(charset);
    }

    fn decode_piece(&mut self) -> io::Result<()> {
        self.raw.resize(PIECE, 0);
        let len = self.stream.read(&mut self.raw)?;
        let (mut raw, mut written) = (&self.raw[..len], 0);
        self.decoded.set_position(0);
        let out = self.decoded.get_mut();
        out.resize(4 * len + 16, 0);
        if let Mode::Decoding(decoder) = &mut self.mode {
            loop {
                let (result, read, more) =
                    decoder.decode_to_utf8_without_replacement(raw, &mut out[written..], len == 0);
                (raw, written) = (&raw[read..], written + more);
                out.resize(out.len().max(written + 16), 0);
                match result {
                    DecoderResult::InputEmpty => break,
                    DecoderResult::OutputFull => out.resize(2 * out.len(), 0),
                    DecoderResult::Malformed(..) => {
                        (out[written], written) = (MALFORMED, written + 1)
                    }
                }
            }
        } else if let Mode::Page(page) = self.mode {
            let table = page.table();
            raw.iter().for_each(|&byte| {
                written += table[usize::from(byte)].encode_utf8(&mut out[written..]).len()
            });
        } else {
            written = encoding_rs::mem::convert_latin1_to_utf8(raw, out);
        }
        out.truncate(written);
        if len == 0 {
            self.mode = Mode::Ended;
        }
        Ok(())
    }
}

impl Read for Text {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match (self.decoded.read(buffer)?, &self.mode) {
                (len @ 1.., _) | (len, Mode::Ended) => return Ok(len),
                (_, Mode::AsItIs) => return self.stream.read(buffer),
                (_, &Mode::Undecided(declared)) => {
                    let len = self.stream.read(buffer)?;
                    let ascii = Encoding::ascii_valid_up_to(&buffer[..len]);
                    if ascii < len {
                        self.weigh(&buffer[ascii..len], declared);
                    }
                    if ascii > 0 || len == 0 {
                        return Ok(ascii);
                    }
                }
                _ => self.decode_piece()?,
            }
        }
    }
}
