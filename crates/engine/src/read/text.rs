//! Turns a stream in any character set into UTF-8.
//!
//! If the set is not known, the choice is put off until the first byte beyond ASCII, which may
//! stand anywhere in the input.

use std::io::{self, Cursor, Read};
use std::mem;

use encoding_rs::{Decoder, DecoderResult};
use recordmill_core::{Charset, Code, CodePage, scan};

use super::document::{ByteStream, InputDocument};
use super::stretch::PlainText;

/// Stands in for malformed input. It is no UTF-8, so the fault is found with the record that it is in.
const MALFORMED: u8 = 0xFF;

/// How many bytes of input are decoded at a time.
const PIECE_LEN: usize = 64 << 10;

/// The room that a decoder needs for its next character, and a [`MALFORMED`].
const SPARE_LEN: usize = 16;

/// The stream in UTF-8, with the byte 0xFF in place of what is malformed.
pub fn to_utf8(stream: Box<dyn Read + Send>, charset: Charset) -> impl Read {
    Utf8Reader::with_charset(stream, charset)
}

enum Transcoding {
    PassThrough,
    /// All text so far is ASCII. A declared set holds unless the text turns out to be UTF-8.
    Undecided {
        declared: Option<Charset>,
    },
    Latin1,
    CodePage(&'static CodePage),
    Decoder(Box<Decoder>),
    Ended,
}

pub(super) struct Utf8Reader {
    stream: ByteStream,
    transcoding: Transcoding,
    /// The set that the stream is read in. It is UTF-8 while that is undecided.
    pub charset: Charset,
    /// A doubt about the set that was chosen, until the cutter takes it.
    pub warning: Option<(Code, String)>,
    /// Whether Windows-1252 is only a guess, against which nothing has spoken yet.
    is_unconfirmed: bool,
    encoded: Vec<u8>,
    decoded: Cursor<Vec<u8>>,
}

impl Utf8Reader {
    pub fn with_charset(stream: ByteStream, charset: Charset) -> Self {
        let mut reader = Self::detecting(stream, None);
        reader.set_charset(charset);
        reader
    }

    pub fn detecting(stream: ByteStream, declared: Option<Charset>) -> Self {
        Self {
            stream,
            transcoding: Transcoding::Undecided { declared },
            charset: Charset::Utf8,
            warning: None,
            is_unconfirmed: false,
            encoded: Vec::new(),
            decoded: Cursor::default(),
        }
    }

    /// Whether a bookmark can be set here. An offset in the input must follow from the decoded
    /// text, and no warning may be waiting, since that would be lost.
    pub fn can_resume(&self) -> bool {
        let has_exact_offsets = self.charset == Charset::Utf8
            || self.charset.is_single_byte()
            || self.charset.is_utf16();
        has_exact_offsets && self.warning.is_none()
    }

    /// Returns `None` if forks cannot read the input: it needs transcoding, or a warning is waiting.
    pub fn plain_text(&self) -> Option<PlainText> {
        match self.transcoding {
            Transcoding::PassThrough if self.warning.is_none() => Some(PlainText::Utf8),
            Transcoding::Undecided { .. } => Some(PlainText::Ascii),
            _ => None,
        }
    }

    /// The character set, once that is decided.
    pub fn decided_charset(&self) -> Option<Charset> {
        match self.transcoding {
            Transcoding::Undecided { .. } => None,
            _ => Some(self.charset),
        }
    }

    /// Goes on with another stream, and the set that had been decided at its start.
    pub fn resume(&mut self, stream: ByteStream, charset: Option<Charset>) {
        self.stream = stream;
        if let Some(charset) = charset {
            self.set_charset(charset);
        }
    }

    fn set_charset(&mut self, charset: Charset) {
        self.charset = charset;
        self.transcoding = match charset {
            Charset::Utf8 => Transcoding::PassThrough,
            Charset::Latin1 => Transcoding::Latin1,
            Charset::Page(page) => Transcoding::CodePage(page),
            Charset::Other(encoding) => {
                Transcoding::Decoder(Box::new(encoding.new_decoder_without_bom_handling()))
            }
        };
    }

    /// Chooses the character set. `read_ahead` begins with the first byte beyond ASCII, and is put
    /// back in front of the stream.
    fn detect_charset(&mut self, read_ahead: &[u8], declared: Option<Charset>) {
        let rest = mem::replace(&mut self.stream, Box::new(io::empty()));
        let stream = Cursor::new(read_ahead.to_vec()).chain(rest);
        let evidence = InputDocument::peek(Box::new(stream), Charset::SAMPLE_LEN);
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
                self.is_unconfirmed = charset == Charset::WINDOWS_1252 && doubt.is_none();
                self.warning = doubt.map(|message| (Code::EncodingGuessed, message));
                charset
            }
        };
        self.stream = evidence.into_stream(0);
        self.set_charset(charset);
    }

    /// Refills `decoded` from the next piece of the stream.
    fn decode_piece(&mut self) -> io::Result<()> {
        self.encoded.resize(PIECE_LEN, 0);
        let len = self.stream.read(&mut self.encoded)?;
        let encoded = &self.encoded[..len];
        if self.is_unconfirmed && has_utf8_letter(encoded) {
            self.is_unconfirmed = false;
            let message = "the text is read as windows-1252, but a later part of it is UTF-8, \
                as in files that were joined; the accents of that part are garbled";
            self.warning = Some((Code::EncodingGuessed, message.into()));
        }

        self.decoded.set_position(0);
        let out = self.decoded.get_mut();
        out.resize(4 * len + SPARE_LEN, 0);
        let written = if let Transcoding::Decoder(decoder) = &mut self.transcoding {
            decode_with(decoder, encoded, out)
        } else if let Transcoding::CodePage(page) = self.transcoding {
            decode_code_page(page, encoded, out)
        } else {
            encoding_rs::mem::convert_latin1_to_utf8(encoded, out)
        };
        out.truncate(written);
        if len == 0 {
            self.transcoding = Transcoding::Ended;
        }
        Ok(())
    }
}

/// Whether the text has a Latin letter as UTF-8 spells it. Windows-1252 shows that as `Ã` and a sign.
/// `à` is left out, since a word may well end in `Ã` before a no-break space.
fn has_utf8_letter(text: &[u8]) -> bool {
    memchr::memchr_iter(0xC3, text).any(|at| matches!(text.get(at + 1), Some(0x9F | 0xA1..=0xBF)))
}

/// Returns the number of bytes written, for which `out` grows as needed. Empty input ends the text.
fn decode_with(decoder: &mut Decoder, mut encoded: &[u8], out: &mut Vec<u8>) -> usize {
    let is_last = encoded.is_empty();
    let mut written = 0;
    loop {
        let (result, read, decoded_len) =
            decoder.decode_to_utf8_without_replacement(encoded, &mut out[written..], is_last);
        encoded = &encoded[read..];
        written += decoded_len;
        out.resize(out.len().max(written + SPARE_LEN), 0);
        match result {
            DecoderResult::InputEmpty => return written,
            DecoderResult::OutputFull => out.resize(2 * out.len(), 0),
            DecoderResult::Malformed(..) => {
                out[written] = MALFORMED;
                written += 1;
            }
        }
    }
}

/// Returns the number of bytes written. `out` must have four for each byte of `encoded`.
fn decode_code_page(page: &'static CodePage, encoded: &[u8], out: &mut [u8]) -> usize {
    let table = page.table();
    let mut written = 0;
    for &byte in encoded {
        written += table[usize::from(byte)].encode_utf8(&mut out[written..]).len();
    }
    written
}

impl Read for Utf8Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.decoded.read(buffer)?;
            if len > 0 {
                return Ok(len);
            }
            match self.transcoding {
                Transcoding::Ended => return Ok(0),
                Transcoding::PassThrough => return self.stream.read(buffer),
                Transcoding::Undecided { declared } => {
                    let len = self.stream.read(buffer)?;
                    let ascii_len = scan::ascii_len(&buffer[..len]);
                    if ascii_len < len {
                        self.detect_charset(&buffer[ascii_len..len], declared);
                    }
                    if ascii_len > 0 || len == 0 {
                        return Ok(ascii_len);
                    }
                }
                Transcoding::Latin1 | Transcoding::CodePage(_) | Transcoding::Decoder(_) => {
                    self.decode_piece()?;
                }
            }
        }
    }
}
