//! JSON, JSON Lines and plain text. Values are JSON text already, so they are copied.

use std::io::{self, BufRead, Write};

use recordmill_core::JsonKind;
use recordmill_store::Spool;

use crate::error::Refusal;
use crate::frames::{FrameKind, Frames};
use crate::traits::{Document, DocumentStart, Encoder, Writer};
use crate::value::{OutputValue, ValueText};

/// Writes each value on a line of its own. It has no state, so it is its own encoder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum JsonWriter {
    Lines,
    /// The lines are the items of one array.
    Array,
    /// As `Lines`, but strings and stylesheets' results are written without JSON's quoting.
    PlainText,
}

impl Writer for JsonWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(*self)
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        let is_array = *self == Self::Array && !matches!(start, DocumentStart::Single);
        if is_array {
            start.forbid_appending()?;
        }
        let document = match start.saved_state()? {
            Some((is_array, has_value)) => JsonDocument { is_array, has_value },
            None => JsonDocument { is_array, has_value: false },
        };
        Ok(Box::new(document))
    }
}

impl Encoder for JsonWriter {
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal> {
        if *self == Self::PlainText {
            let mut cursor = value.cursor();
            let string_token = cursor.value().filter(|token| token.kind == JsonKind::Text);
            let string = string_token.map(|token| cursor.text(token));
            if let Some(text) = value.markup.or(string) {
                // The document ends the line.
                out.push(FrameKind::VALUE_START, text.strip_suffix(b"\n").unwrap_or(text));
                return Ok(());
            }
        }
        match value.json {
            ValueText::Slice(text) => out.push(FrameKind::VALUE_START, text),
            ValueText::Spooled(spool) => copy_in_pieces(spool, out),
        }
        Ok(())
    }
}

fn copy_in_pieces(spool: &Spool, out: &mut Frames) {
    let mut pieces = spool.pieces();
    let mut kind = FrameKind::VALUE_START;
    while let Ok(piece @ [_, ..]) = pieces.fill_buf() {
        out.push(kind, piece);
        kind = FrameKind::CONTINUATION;
        let len = piece.len();
        pieces.consume(len);
    }
}

/// Puts line ends between the values, and for an array brackets and commas too.
struct JsonDocument {
    is_array: bool,
    /// Whether a value has been written, whose line is still to be ended.
    has_value: bool,
}

impl Document for JsonDocument {
    fn write_frame(
        &mut self,
        kind: FrameKind,
        frame: &[u8],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if kind == FrameKind::VALUE_START {
            let separator: &[u8] = match (self.is_array, self.has_value) {
                (true, false) => b"[\n",
                (true, true) => b",\n",
                (false, false) => b"",
                (false, true) => b"\n",
            };
            self.has_value = true;
            out.write_all(separator)?;
        }
        out.write_all(frame)
    }

    fn flush(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if !self.is_array {
            self.finish(out)?;
            self.has_value = false;
        }
        Ok(())
    }

    fn save(&mut self, out: &mut dyn Write) -> io::Result<String> {
        // A saved file of lines ends with a whole line.
        self.flush(out)?;
        Ok(serde_json::to_string(&(self.is_array, self.has_value))?)
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(match (self.is_array, self.has_value) {
            (true, false) => b"[]\n",
            (true, true) => b"\n]\n",
            (false, false) => b"",
            (false, true) => b"\n",
        })
    }
}
