//! Turns a record's segments into frames.
//!
//! A record may bring its headers and trailers as segments, or leave them to its `envelope` and the
//! profile. So envelopes are opened only when the first segment shows which are missing.
//!
//! From a record's beginning to its end, a frame of [`EdiFrame::Segments`] is open. Every other
//! frame is put in by closing that one, and opening a new one afterwards.

mod envelopes;

use std::sync::Arc;

use recordmill_core::edi::EnvelopeLevel;
use recordmill_core::{Charset, quoted};

use super::charsets::{CharsetFinder, CharsetMask};
use super::data_segment::{
    begin_unusual_segment, completed_segment, is_segment_tag, try_ordinary_segment,
};
use super::decimal_mark::{MarkDemand, MarkUsage, NO_MARKS};
use super::enclosure::{Enclosure, EnclosureCache, PackedFields};
use super::fast_path::RunBuffer;
use super::frame::EdiFrame;
use super::header_defaults::MessageType;
use super::mapped_numbers::{check_numbers, has_numbers};
use super::numbering::Numbering;
use super::payload::{Payload, PayloadPlace, PayloadSlot};
use super::position::position_of;
use super::service::{EnvelopeKind, SyntaxVersion};
use super::settings::{EdiStandard, EdiWriterSettings};
use super::syntax::SegmentSyntax;
use crate::charset::check_charset;
use crate::dates::{ISO_SIGNS, may_hold_date};
use crate::error::Refusal;
use crate::frames::{AmendableFrame, Frames};
use crate::segments::{Fields, OwnedField, SegmentVisitor, refuse_extra_fields};

struct OpenMessage {
    kind: &'static EnvelopeKind,
    /// The segments so far, including the header.
    segment_count: u64,
}

/// The decimal mark of a record's numbers so far, and the frame that announces it.
struct AnnouncedMark {
    usage: MarkUsage,
    frame: AmendableFrame,
}

/// An HL whose HL04 has been filled in, with its text for the case that a level follows under it.
struct ChildlessLevel {
    frame: AmendableFrame,
    text_with_children: Vec<u8>,
}

pub(super) struct EdiEncoder {
    settings: Arc<EdiWriterSettings>,
    enclosures: EnclosureCache,
    charset_finder: CharsetFinder,
    /// A buffer for header frames, which is reused.
    header_frame: Vec<u8>,
    run_buffer: Box<RunBuffer>,
    numbering: Numbering,
    /// The latest level, while its HL04 says that no level stands under it.
    childless_level: Option<ChildlessLevel>,

    // The remaining fields describe the present record.
    message_type: MessageType,
    /// What its `envelope` has for the interchange and the group.
    outer_fields: PackedFields,
    /// What its `envelope` has for the message's header.
    message_fields: PackedFields,
    /// Set once its first segment has come.
    enclosure: Option<Arc<Enclosure>>,
    has_segments: bool,
    /// The outermost envelope that a segment of the record has opened, and none has closed.
    unclosed_level: Option<EnvelopeLevel>,
    message: Option<OpenMessage>,
    /// Absent if no UNA is written.
    decimal_mark: Option<AnnouncedMark>,
    /// A package's UNP. It is held back, since the object before it comes last in the record.
    package_trailer: Vec<u8>,
    /// The sets that can carry the text since the document was last told.
    fitting_charsets: CharsetMask,
}

impl SegmentVisitor for EdiEncoder {
    fn begin_record(
        &mut self,
        record_type: &[u8],
        envelope: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        record_type.clone_into(&mut self.message_type.name);
        self.message_type.version.clear();
        self.message_type.release.clear();
        self.message_type.agency.clear();
        self.outer_fields.clear();
        self.message_fields.clear();
        let message_tag = self.message_kind().header;
        for (key, value) in envelope.iter() {
            if position_of(message_tag, key).is_some() {
                self.message_fields.push(key, value);
            } else {
                self.outer_fields.push(key, value);
            }
        }
        self.enclosure = None;
        self.has_segments = false;
        self.unclosed_level = None;
        self.message = None;
        self.decimal_mark = None;
        self.package_trailer.clear();
        self.fitting_charsets = CharsetMask::ALL;
        out.open(EdiFrame::Segments.kind());
        Ok(())
    }

    #[inline]
    fn segment(
        &mut self,
        depth: usize,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        if !is_segment_tag(tag) {
            return Err(Refusal::shape(format!("{} is no tag of a segment", quoted(tag))));
        }
        if self.settings.is_mapped {
            check_numbers(self.settings.standard, tag, fields)?;
        }
        self.has_segments = true;
        if let Some(kind) = EnvelopeKind::for_tag(self.settings.standard, tag) {
            return self.service_segment(kind, tag, fields, out);
        }
        if self.message.is_none() {
            self.prepare_outside_message(tag, out)?;
        }
        if let Some(message) = &mut self.message {
            message.segment_count += 1;
        }
        if out.is_frame_long() || !self.package_trailer.is_empty() {
            self.close_segments_frame(out)?;
            out.open(EdiFrame::Segments.kind());
        }
        self.note_decimal_mark(tag, fields, out)?;
        self.numbering.note(depth, tag);
        if self.numbering.may_complete(tag) && self.write_completed(depth, tag, fields, out)? {
            return Ok(());
        }

        let Some(enclosure) = &self.enclosure else { return Ok(()) };
        let segment_start = out.bytes.len();
        if !try_ordinary_segment(&enclosure.syntax, tag, fields, &mut out.bytes) {
            out.bytes.truncate(segment_start);
            let enclosure = enclosure.clone();
            self.unusual_segment(&enclosure.syntax, tag, fields, out)?;
        }
        if tag == b"UNP" && self.message_type.name == b"UNO" {
            self.package_trailer = out.bytes.split_off(segment_start.min(out.bytes.len()));
        }
        Ok(())
    }

    #[inline]
    fn take_segments(&mut self, json: &[u8], out: &mut Frames) -> usize {
        let (Some(message), Some(enclosure)) = (&mut self.message, &self.enclosure) else {
            return 0;
        };
        if out.is_frame_long() || !self.package_trailer.is_empty() {
            return 0;
        }
        let standard = self.settings.standard;
        let is_mapped = self.settings.is_mapped;
        let usage = self.decimal_mark.as_ref().map(|announced| announced.usage);
        let forbidden_bytes = |tag: &[u8]| {
            let is_special = EnvelopeKind::for_tag(standard, tag).is_some()
                || matches!(tag, b"BIN" | b"BDS" | b"UNP" | b"HL" | b"CPS" | b"CTT" | b"CNT");
            if is_special || !is_segment_tag(tag) {
                return None;
            }
            if is_mapped && has_numbers(standard, tag) {
                // EDIFACT's numbers need a check only if they have a mark. X12's all take the general path.
                return (standard == EdiStandard::Edifact).then_some(*b".,");
            }
            let marks = usage.map_or(NO_MARKS, |usage| usage.marks_that_matter(tag));
            let may_have_iso_date = is_mapped && marks == NO_MARKS && may_hold_date(tag);
            Some(if may_have_iso_date { ISO_SIGNS } else { marks })
        };
        let line_tag = self.numbering.line_tag;
        let run = self.run_buffer.write(
            json,
            &enclosure.syntax,
            forbidden_bytes,
            line_tag,
            &mut out.bytes,
        );
        self.numbering.lines += run.lines;
        message.segment_count += run.segments;
        run.json_len
    }

    fn end_record(&mut self, extra_fields: &[OwnedField], out: &mut Frames) -> Result<(), Refusal> {
        if !self.has_segments {
            let cause = if self.settings.is_mapped { "the mapping yields" } else { "this is" };
            return Err(Refusal::shape(format!("{cause} a message with no segments")));
        }
        match extra_fields {
            [object] if !self.package_trailer.is_empty() => self.end_package(object, out)?,
            _ => refuse_extra_fields(extra_fields)?,
        }
        self.end_message(None, out)?;
        if let Some(level) = self.unclosed_level {
            self.insert_frame(EdiFrame::Close(level), b"", out)?;
        }
        self.close_segments_frame(out)
    }
}

impl EdiEncoder {
    pub fn new(settings: Arc<EdiWriterSettings>) -> Self {
        Self {
            settings,
            enclosures: EnclosureCache::default(),
            charset_finder: CharsetFinder::default(),
            header_frame: Vec::new(),
            run_buffer: RunBuffer::new(),
            numbering: Numbering::default(),
            childless_level: None,
            message_type: MessageType::default(),
            outer_fields: PackedFields::default(),
            message_fields: PackedFields::default(),
            enclosure: None,
            has_segments: false,
            unclosed_level: None,
            message: None,
            decimal_mark: None,
            package_trailer: Vec::new(),
            fitting_charsets: CharsetMask::ALL,
        }
    }

    fn message_kind(&self) -> &'static EnvelopeKind {
        EnvelopeKind::for_level(self.settings.standard, EnvelopeLevel::Message)
    }

    /// Puts a frame between the segments.
    fn insert_frame(
        &mut self,
        frame: EdiFrame,
        content: &[u8],
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        self.close_segments_frame(out)?;
        if matches!(frame, EdiFrame::Open(_) | EdiFrame::Share(_) | EdiFrame::Close(_)) {
            self.note_characters(content)?;
        }
        out.push(frame.kind(), content);
        out.open(EdiFrame::Segments.kind());
        Ok(())
    }

    fn close_segments_frame(&mut self, out: &mut Frames) -> Result<(), Refusal> {
        out.bytes.append(&mut self.package_trailer);
        self.note_characters(out.content())?;
        out.close();
        if self.fitting_charsets != CharsetMask::ALL {
            out.push(EdiFrame::FittingCharsets.kind(), &self.fitting_charsets.to_frame());
            self.fitting_charsets = CharsetMask::ALL;
        }
        Ok(())
    }

    /// Notes which sets can carry `text`, if a UNB will name one. Otherwise the output's set is
    /// fixed, and text that it cannot carry is refused.
    #[inline]
    fn note_characters(&mut self, text: &[u8]) -> Result<(), Refusal> {
        let Some(enclosure) = &self.enclosure else { return Ok(()) };
        if !self.settings.is_x12() && enclosure.interchange.is_some() {
            let fitting = self.charset_finder.fitting_sets(text, enclosure.repertoire);
            self.fitting_charsets.intersect(fitting);
        } else if self.settings.charset != Charset::Utf8 {
            // The bytes that are no UTF-8 are placeholders.
            for chunk in text.utf8_chunks() {
                check_charset(self.settings.charset, chunk.valid().as_bytes())?;
            }
        }
        Ok(())
    }

    /// Puts a frame for the decimal mark before the record. It is amended once the mark is known.
    fn announce_decimal_mark(
        &mut self,
        enclosure: &Enclosure,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        if self.settings.is_x12() || enclosure.interchange.is_none() {
            return Ok(());
        }
        let demand = match SyntaxVersion::of(enclosure.interchange.as_ref()) {
            SyntaxVersion::Four => MarkDemand::Free,
            SyntaxVersion::One | SyntaxVersion::TwoOrThree => MarkDemand::Hint,
        };
        let usage = MarkUsage { mark: None, demand };
        self.close_segments_frame(out)?;
        let frame = out.push_amendable(EdiFrame::DecimalMarkAhead.kind(), &usage.to_frame());
        self.decimal_mark = Some(AnnouncedMark { usage, frame });
        out.open(EdiFrame::Segments.kind());
        Ok(())
    }

    /// Informs the document if this segment shows something new about the record's decimal mark.
    #[inline]
    fn note_decimal_mark(
        &mut self,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let (Some(announced), Some(enclosure)) = (&mut self.decimal_mark, &self.enclosure) else {
            return Ok(());
        };
        let before = announced.usage;
        announced.usage.add_segment(tag, fields, &enclosure.syntax)?;
        if announced.usage == before {
            return Ok(());
        }
        let content = announced.usage.to_frame();
        if out.amend(announced.frame, &content) {
            return Ok(());
        }
        self.insert_frame(EdiFrame::DecimalMarkLate, &content, out)
    }

    /// Writes a segment with the numbers that it lacks. Returns `false`, and writes nothing, if it lacks none.
    #[inline(never)]
    fn write_completed(
        &mut self,
        depth: usize,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<bool, Refusal> {
        let mut added = self.numbering.complete(depth, tag, fields)?;
        if let Some(parent) = self.childless_level.take()
            && tag == b"HL"
            && self.numbering.follows_parent
            && !out.amend(parent.frame, &parent.text_with_children)
        {
            return Err(Refusal::shape(
                "a level is too large for its HL04 to be filled in; give HL04",
            ));
        }
        if added.is_empty() {
            return Ok(false);
        }
        let Some(enclosure) = self.enclosure.clone() else { return Ok(false) };
        let text = completed_segment(&enclosure.syntax, tag, fields, &added)?;
        let Some(("HL04", child_code)) = added.last_mut() else {
            out.bytes.extend(text);
            return Ok(true);
        };
        *child_code = b"1".into();
        let text_with_children = completed_segment(&enclosure.syntax, tag, fields, &added)?;
        self.close_segments_frame(out)?;
        self.note_characters(&text)?;
        let frame = out.push_amendable(EdiFrame::Segments.kind(), &text);
        out.open(EdiFrame::Segments.kind());
        self.childless_level = Some(ChildlessLevel { frame, text_with_children });
        Ok(true)
    }

    /// Adds a segment that the fast path has declined, with its payload if it has one.
    #[cold]
    fn unusual_segment(
        &mut self,
        syntax: &SegmentSyntax,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        match begin_unusual_segment(self.settings.standard, syntax, tag, fields, &mut out.bytes)? {
            Some(Payload { place: PayloadPlace::Element(_), bytes }) => {
                out.bytes.push(syntax.element());
                self.insert_frame(EdiFrame::Payload, &bytes, out)?;
                syntax.end_segment(&mut out.bytes);
            }
            Some(Payload { place: PayloadPlace::AfterSegment, bytes }) => {
                // A line end would become part of the payload.
                out.bytes.push(syntax.terminator());
                self.insert_frame(EdiFrame::Payload, &bytes, out)?;
            }
            None => syntax.end_segment(&mut out.bytes),
        }
        Ok(())
    }

    /// Adds a package's object, and then the UNP that was held back.
    fn end_package(&mut self, object: &OwnedField, out: &mut Frames) -> Result<(), Refusal> {
        let trailer = std::mem::take(&mut self.package_trailer);
        let Some(payload) = PayloadSlot::EDIFACT.decode(&object.name, &object.value)? else {
            return Err(Refusal::shape("a package has only `data` or `data_base64`"));
        };
        // A line end would become part of the object.
        let line_end = &self.settings.line_end;
        if out.content().ends_with(line_end) {
            out.bytes.truncate(out.bytes.len() - line_end.len());
        }
        self.insert_frame(EdiFrame::Payload, &payload, out)?;
        out.bytes.extend(trailer);
        Ok(())
    }
}
