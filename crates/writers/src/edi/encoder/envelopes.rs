//! Opens and closes a record's envelopes, with the headers and trailers that it brings or lacks.

use std::sync::Arc;

use recordmill_core::edi::EnvelopeLevel;

use super::{EdiEncoder, OpenMessage};
use crate::edi::data_segment::may_stand_outside_messages;
use crate::edi::enclosure::{Enclosure, complete_header};
use crate::edi::frame::EdiFrame;
use crate::edi::header_text::{push_header_frame, push_trailer};
use crate::edi::position::require_position;
use crate::edi::service::{EnvelopeKind, ServiceValues};
use crate::error::Refusal;
use crate::frames::Frames;
use crate::segments::Fields;

impl EdiEncoder {
    /// Takes a header or trailer that stands among the record's segments.
    #[inline(never)]
    pub(super) fn service_segment(
        &mut self,
        kind: &'static EnvelopeKind,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        for (key, _) in fields.iter() {
            require_position(tag, key)?;
        }
        let values = ServiceValues::from_fields(kind, tag, fields.iter());
        if tag == kind.header {
            self.open_envelope(values, out)
        } else if kind.level == EnvelopeLevel::Message {
            self.end_message(Some(values), out)
        } else {
            self.close_outer_envelope(values, out)
        }
    }

    fn open_envelope(
        &mut self,
        mut header: ServiceValues,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        self.end_message(None, out)?;
        let kind = header.kind;
        match kind.level {
            EnvelopeLevel::Interchange => return self.open_interchange(header, out),
            EnvelopeLevel::Group => {
                header.fill_from_profile(&self.settings);
                if kind.header == b"UNG" {
                    // A UNG names its messages' type. The first UNH is still to come, so the type
                    // is learnt from what the envelope and the profile give for all of them.
                    self.fill_message_header(&mut ServiceValues::empty(self.message_kind()));
                }
                self.unclosed_level.get_or_insert(EnvelopeLevel::Group);
            }
            EnvelopeLevel::Message => {
                self.fill_message_header(&mut header);
                self.message = Some(OpenMessage { kind, segment_count: 1 });
                self.numbering.begin_message(self.settings.standard, header.get(1, 1));
                self.childless_level = None;
            }
        }
        let enclosure = match &self.enclosure {
            Some(enclosure) => enclosure.clone(),
            None => self.open_enclosure(kind.level, out)?,
        };
        complete_header(
            &mut header,
            &self.settings,
            enclosure.interchange.as_ref(),
            &self.message_type,
        )?;
        let mut frame = std::mem::take(&mut self.header_frame);
        frame.clear();
        push_header_frame(header, &self.settings, &enclosure.syntax, &mut frame)?;
        self.insert_frame(EdiFrame::Open(kind.level), &frame, out)?;
        self.header_frame = frame;
        Ok(())
    }

    /// Opens an interchange of the record's own, which no other record shares.
    fn open_interchange(
        &mut self,
        mut header: ServiceValues,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        header.fill_from_profile(&self.settings);
        complete_header(&mut header, &self.settings, None, &self.message_type)?;
        let enclosure = Arc::new(Enclosure::new(&self.settings, Some(header), None)?);
        self.enclosure = Some(enclosure.clone());
        self.unclosed_level = Some(EnvelopeLevel::Interchange);
        let frame = enclosure.interchange_frame.as_deref().unwrap_or_default();
        self.insert_frame(EdiFrame::Open(EnvelopeLevel::Interchange), frame, out)?;
        self.announce_decimal_mark(&enclosure, out)
    }

    /// Takes the trailer of a group or an interchange.
    fn close_outer_envelope(
        &mut self,
        trailer: ServiceValues,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        self.end_message(None, out)?;
        let Some(enclosure) = &self.enclosure else { return Ok(()) };
        let level = trailer.kind.level;
        let mut text = Vec::new();
        push_trailer(trailer, None, &enclosure.syntax, &mut text)?;
        if self.unclosed_level.is_some_and(|unclosed| unclosed >= level) {
            self.unclosed_level = None;
        }
        self.insert_frame(EdiFrame::Close(level), &text, out)
    }

    /// Fills a message's header from the record's envelope and the profile. Notes the message's
    /// type too, for the groups that are still to be opened.
    fn fill_message_header(&mut self, header: &mut ServiceValues) {
        header.fill_from(self.message_fields.iter());
        header.fill_from_profile(&self.settings);
        let is_unh = header.kind.header == b"UNH";
        if self.message_type.name.is_empty() && self.enclosure.is_none() {
            let type_element = if is_unh { 2 } else { 1 };
            self.message_type.name = header.get(type_element, 1).into();
        }
        if is_unh {
            header.get(2, 2).clone_into(&mut self.message_type.version);
            header.get(2, 3).clone_into(&mut self.message_type.release);
            header.get(2, 4).clone_into(&mut self.message_type.agency);
        }
    }

    /// Makes the header of a message that has none.
    fn begin_message(&mut self, out: &mut Frames) -> Result<(), Refusal> {
        let mut header = ServiceValues::empty(self.message_kind());
        header.fill_from(self.message_fields.iter());
        let type_element = if self.settings.is_x12() { 1 } else { 2 };
        header.fill(type_element, 1, &self.message_type.name[..]);
        self.open_envelope(header, out)
    }

    /// Ends the open message, if there is one, with this trailer or a new one.
    pub(super) fn end_message(
        &mut self,
        trailer: Option<ServiceValues>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let Some(message) = self.message.take() else { return Ok(()) };
        self.numbering.end_message()?;
        let Some(enclosure) = &self.enclosure else { return Ok(()) };
        let trailer = trailer.unwrap_or_else(|| ServiceValues::empty(message.kind));
        let mut text = Vec::with_capacity(32);
        push_trailer(trailer, Some(message.segment_count + 1), &enclosure.syntax, &mut text)?;
        self.insert_frame(EdiFrame::Close(EnvelopeLevel::Message), &text, out)
    }

    /// Opens what a segment needs when no message is open. For most, that is a message.
    #[cold]
    pub(super) fn prepare_outside_message(
        &mut self,
        tag: &[u8],
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        // A type that is longer than a tag is a message's, such as AUTACK, which begins with USH.
        let begins_typed_message = self.message_type.name.len() > 3 && self.enclosure.is_none();
        if begins_typed_message || !may_stand_outside_messages(tag) {
            return self.begin_message(out);
        }
        if self.enclosure.is_none() {
            self.open_enclosure(EnvelopeLevel::Message, out)?;
        }
        if tag == b"UNO" {
            self.insert_frame(EdiFrame::Package, b"", out)?;
        }
        Ok(())
    }

    /// Opens the envelopes above `level` that the record's `envelope` calls for, and closes those
    /// that it does not.
    fn open_enclosure(
        &mut self,
        level: EnvelopeLevel,
        out: &mut Frames,
    ) -> Result<Arc<Enclosure>, Refusal> {
        let enclosure =
            self.enclosures.get_or_make(&self.settings, &self.outer_fields, &self.message_type)?;
        self.enclosure = Some(enclosure.clone());
        self.share_or_close(
            EnvelopeLevel::Interchange,
            enclosure.interchange_frame.as_deref(),
            out,
        )?;
        self.announce_decimal_mark(&enclosure, out)?;
        if level == EnvelopeLevel::Message {
            self.share_or_close(EnvelopeLevel::Group, enclosure.group_frame.as_deref(), out)?;
        }
        if enclosure.interchange.is_none() {
            let warning = "neither the record nor write.envelope has an interchange header, so it \
                           is written without one";
            out.warning = Some(warning.into());
        }
        Ok(enclosure)
    }

    fn share_or_close(
        &mut self,
        level: EnvelopeLevel,
        header_frame: Option<&[u8]>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        match header_frame {
            Some(content) => self.insert_frame(EdiFrame::Share(level), content, out),
            None => self.insert_frame(EdiFrame::Close(level), b"", out),
        }
    }
}
