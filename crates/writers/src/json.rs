//! JSON, JSON Lines and plain text.

use std::io::{self, BufRead, Write};

use recordmill_core::JsonKind;
use recordmill_settings::Form;

use crate::{Document, DocumentStart, Encoder, Frames, OutputValue, Refusal, ValueText, Writer};

/// It begins a value.
pub const FIRST: u8 = 0;
const MORE: u8 = 1;

#[derive(Clone)]
pub struct Lines(pub Form);

impl Writer for Lines {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.clone())
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        let is_array = self.0 == Form::Json && !matches!(start, DocumentStart::Single);
        if is_array {
            start.refuse_after()?;
        }
        let (is_array, begun) = start.saved()?.unwrap_or((is_array, false));
        Ok(Box::new(List { is_array, begun }))
    }
}

impl Encoder for Lines {
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal> {
        if self.0 == Form::Text {
            let mut pull = value.pull();
            let string = pull
                .value()
                .filter(|token| token.kind == JsonKind::Text)
                .map(|token| pull.text(token));
            if let Some(text) = value.markup.or(string) {
                out.frame(FIRST, text.strip_suffix(b"\n").unwrap_or(text));
                return Ok(());
            }
        }
        match value.json {
            ValueText::Slice(text) => out.frame(FIRST, text),
            ValueText::Spooled(spool) => {
                let (mut pieces, mut kind) = (spool.pieces(), FIRST);
                while let Ok(piece @ [_, ..]) = pieces.fill_buf() {
                    out.frame(std::mem::replace(&mut kind, MORE), piece);
                    let len = piece.len();
                    pieces.consume(len);
                }
            }
        }
        Ok(())
    }
}

struct List {
    is_array: bool,
    begun: bool,
}

impl Document for List {
    fn take(&mut self, kind: u8, frame: &[u8], out: &mut dyn Write) -> io::Result<()> {
        if kind == FIRST {
            out.write_all(match (self.is_array, std::mem::replace(&mut self.begun, true)) {
                (true, false) => b"[\n",
                (true, true) => b",\n",
                (false, false) => b"",
                (false, true) => b"\n",
            })?;
        }
        out.write_all(frame)
    }

    fn save(&mut self, out: &mut dyn Write) -> io::Result<String> {
        if !self.is_array {
            self.finish(out)?;
            self.begun = false;
        }
        Ok(serde_json::to_string(&(self.is_array, self.begun))?)
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(match (self.is_array, self.begun) {
            (true, false) => b"[]\n",
            (true, true) => b"\n]\n",
            (false, false) => b"",
            (false, true) => b"\n",
        })
    }
}
