//! Writes a layout's lines in order. An envelope line that several records share is written once.

use std::io::{self, Write};

use recordmill_definitions::layout::ControlTotals;

use super::completer::Completer;
use super::encoder::ENVELOPE_LINE;
use crate::frames::FrameKind;
use crate::traits::Document;

/// The saved state: the control totals, and the frames of the open envelope. It is a JSON array.
pub(super) type LayoutDocumentState = (Option<ControlTotals>, Vec<Vec<u8>>);

pub(super) struct LayoutDocument {
    completer: Completer,
    /// The line of field names, until it has been written.
    header: Option<Vec<u8>>,
    /// The frames of the open envelope's lines, outermost first.
    envelope_frames: Vec<Vec<u8>>,
    /// How many envelope lines the present record has had.
    envelope_depth: usize,
}

impl LayoutDocument {
    pub fn new(
        mut completer: Completer,
        header: Option<Vec<u8>>,
        (totals, envelope_frames): LayoutDocumentState,
    ) -> Self {
        if let Some(totals) = totals {
            completer.restore_totals(totals);
        }
        Self { completer, header, envelope_frames, envelope_depth: 0 }
    }

    fn write_header_once(&mut self, out: &mut dyn Write) -> io::Result<()> {
        match self.header.take() {
            Some(header) => self.completer.write_unchanged(&header, out),
            None => Ok(()),
        }
    }
}

impl Document for LayoutDocument {
    fn write_frame(
        &mut self,
        kind: FrameKind,
        frame: &[u8],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Some((node, line)) = frame.split_first_chunk() else { return Ok(()) };
        self.write_header_once(out)?;
        if kind == ENVELOPE_LINE {
            let depth = self.envelope_depth;
            self.envelope_depth += 1;
            if self.envelope_frames.get(depth).is_some_and(|open| open == frame) {
                return Ok(());
            }
            self.envelope_frames.truncate(depth);
            self.envelope_frames.push(frame.into());
        } else {
            self.envelope_depth = 0;
        }
        self.completer.add_made_line(u32::from_le_bytes(*node) as usize, line, out)
    }

    fn save(&mut self, out: &mut dyn Write) -> io::Result<String> {
        self.write_header_once(out)?;
        Ok(serde_json::to_string(&(self.completer.totals(), &self.envelope_frames))?)
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.write_header_once(out)?;
        self.completer.finish(out)
    }
}
