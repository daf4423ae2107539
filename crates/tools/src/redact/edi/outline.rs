//! The depth of each segment, by its envelopes and by the loops that most messages have.
//!
//! It needs no schema. A wrong guess only makes shrinking take more tries.

use recordmill_core::edi::EnvelopeLevel;
use recordmill_definitions::edi::SegmentRole;
use recordmill_definitions::schema::pack_tag;

use super::values::SegmentValues;
use crate::redact::file_type::PartStart;

/// Levels that name ever new parents go no deeper than this.
const MAX_DEPTH: usize = 32;

#[derive(PartialEq, Eq)]
enum OpenPart {
    Envelope(EnvelopeLevel),
    /// A loop, by its packed tag.
    Loop(u32),
    /// An HL or a CPS, by its number.
    Level(Vec<u8>),
}

#[derive(Default)]
pub struct EdiOutline {
    open: Vec<OpenPart>,
}

impl EdiOutline {
    /// A part that is no segment.
    pub fn other_part(&self, at: u64) -> PartStart {
        PartStart { at, depth: self.open.len(), is_removable: true }
    }

    #[inline]
    pub fn segment(&mut self, values: SegmentValues<'_>, at: u64) -> PartStart {
        let opened = match values.segment.role {
            SegmentRole::Header(header) => {
                self.close_from(
                    |part| !matches!(part, OpenPart::Envelope(level) if *level < header.level),
                );
                Some(OpenPart::Envelope(header.level))
            }
            SegmentRole::Trailer(trailer)
                if self.open.contains(&OpenPart::Envelope(trailer.level)) =>
            {
                self.close_from(|part| *part == OpenPart::Envelope(trailer.level));
                return PartStart { at, depth: self.open.len() + 1, is_removable: false };
            }
            _ => self.enter_body(values),
        };
        let part = self.other_part(at);
        if self.open.len() < MAX_DEPTH {
            self.open.extend(opened);
        }
        part
    }

    /// Closes the loops that the segment ends, and returns the one that it opens.
    #[inline]
    fn enter_body(&mut self, values: SegmentValues<'_>) -> Option<OpenPart> {
        let is_loop = |part: &OpenPart| !matches!(part, OpenPart::Envelope(_));
        match values.segment.tag {
            b"HL" | b"CPS" => {
                let is_parent =
                    |part: &OpenPart| matches!(part, OpenPart::Level(id) if id == values.code(2));
                match self.open.iter().position(is_parent) {
                    Some(parent) => self.open.truncate(parent + 1),
                    None => self.close_from(is_loop),
                }
                Some(OpenPart::Level(values.code(1).into()))
            }
            tag @ (b"AK2" | b"CLM" | b"CLP" | b"CNI" | b"ENT" | b"EQD" | b"GID" | b"HD"
            | b"INS" | b"IT1" | b"LIN" | b"LX" | b"PO1" | b"POC" | b"RMR" | b"SEQ"
            | b"SVC" | b"UCM") => {
                let opened = OpenPart::Loop(pack_tag(tag));
                self.close_from(|part| *part == opened);
                Some(opened)
            }
            b"AK9" | b"CNT" | b"CTT" | b"PLB" | b"TDS" | b"UNS" => {
                self.close_from(is_loop);
                None
            }
            _ => None,
        }
    }

    /// Closes the outermost part that passes the test, with all inside it.
    fn close_from(&mut self, test: impl Fn(&OpenPart) -> bool) {
        self.open.truncate(self.open.iter().position(test).unwrap_or(self.open.len()));
    }
}
