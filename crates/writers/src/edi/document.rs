//! Keeps the envelopes: numbers them, counts what they hold, and writes their trailers.
//!
//! An EDIFACT interchange begins by declaring its character set and decimal mark, which depend on
//! all its messages. So it is held back until both are certain, it ends, or the document is saved.
//! After that its header is committed, and a message that does not suit it is an error.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::sync::Arc;

use recordmill_core::edi::EnvelopeLevel::{self, Group, Interchange, Message};
use recordmill_core::{Charset, quoted};
use recordmill_definitions::edi::DeclaredCharset;
use recordmill_store::Spool;
use serde::{Deserialize, Serialize};

use super::charsets::CharsetMask;
use super::decimal_mark::{MARK_OFFSET_IN_UNA, MarkDemand, MarkUsage, mark_name};
use super::frame::{EdiFrame, HeaderFrame, placeholder};
use super::sent::{NumberedHeader, SentMessage, SentTracker};
use super::settings::{EdiStandard, EdiWriterSettings};
use crate::charset::check_charset;
use crate::error::DocumentError;
use crate::frames::{FrameKind, each_frame, push_frame};
use crate::traits::Document;

/// How many bytes of a held interchange are gathered before they move to its spool.
const BUFFER_LEN: usize = 64 << 10;
const MAX_X12_CONTROL_NUMBER: u64 = 999_999_999;

/// An interchange or group whose trailer is still to be written.
#[derive(Default, Serialize, Deserialize)]
struct UnclosedEnvelope {
    /// The [`HeaderFrame`] that opened it.
    #[serde(rename = "head")]
    header_frame: Vec<u8>,
    #[serde(rename = "reference")]
    control_number: Vec<u8>,
    groups: u64,
    /// The messages that stand directly in it.
    messages: u64,
    /// For each counter, the numbers that it has given to groups of this interchange.
    #[serde(default)]
    group_numbers: BTreeMap<String, RangeInclusive<u64>>,
}

impl UnclosedEnvelope {
    fn numbered_header(&self) -> NumberedHeader<'_> {
        NumberedHeader { frame: &self.header_frame, control_number: &self.control_number }
    }
}

/// What a saved document needs to go on. The serialised names must stay as they are.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct EdiDocumentState {
    /// The interchange and the group, indexed by their levels.
    open: [Option<UnclosedEnvelope>; 2],
    /// UNB01 of the open interchange, as it is written.
    #[serde(rename = "identifier")]
    syntax_identifier: Vec<u8>,
    /// The messages that stand in no envelope.
    bare_messages: u64,
    /// The decimal mark of the open interchange, once a number has shown it.
    #[serde(default)]
    decimal_mark: Option<u8>,
}

impl EdiDocumentState {
    fn interchange(&self) -> Option<&UnclosedEnvelope> {
        self.open[Interchange as usize].as_ref()
    }

    fn interchange_mut(&mut self) -> Option<&mut UnclosedEnvelope> {
        self.open[Interchange as usize].as_mut()
    }

    /// Whether the envelope that `header_frame` would open is open already.
    fn is_open(&self, level: EnvelopeLevel, header_frame: &[u8]) -> bool {
        matches!(self.open.get(level as usize), Some(Some(open)) if open.header_frame == header_frame)
    }

    /// Counts a message in the innermost open envelope, and returns its number there.
    fn count_message(&mut self) -> u64 {
        let count = match &mut self.open {
            [_, Some(innermost)] | [Some(innermost), None] => &mut innermost.messages,
            [None, None] => &mut self.bare_messages,
        };
        *count += 1;
        *count
    }

    /// The last letter of UNB01, if that names a set that not all text fits.
    fn limited_charset(&self) -> Option<u8> {
        match self.syntax_identifier[..] {
            [b'U', b'N', b'O', letter @ (b'A'..=b'L' | b'X')] => Some(letter),
            _ => None,
        }
    }
}

pub(super) struct EdiDocument {
    settings: Arc<EdiWriterSettings>,
    state: EdiDocumentState,
    /// The control number of the latest message.
    message_number: Vec<u8>,
    /// What follows the open interchange's header, as frames, until that header is committed.
    held: Option<Spool>,
    /// Segments that are still to go to `held`, as one frame.
    held_buffer: Vec<u8>,
    /// The sets that can carry all of the open interchange.
    fitting_charsets: CharsetMask,
    /// Whether the held interchange has a number that needs its decimal mark.
    is_mark_bound: bool,
    sent: Option<SentTracker>,
}

impl Document for EdiDocument {
    fn write_frame(
        &mut self,
        kind: FrameKind,
        content: &[u8],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Some(frame) = EdiFrame::from_kind(kind) else { return Ok(()) };
        match frame {
            EdiFrame::Segments if content.is_empty() => Ok(()),
            EdiFrame::Segments => {
                if let Some(sent) = &mut self.sent {
                    sent.take_segments(content);
                }
                self.write_text(content, out)
            }
            EdiFrame::Payload => self.write_payload(content, out),
            EdiFrame::FittingCharsets => self.narrow_charsets(CharsetMask::from_frame(content)),
            EdiFrame::DecimalMarkAhead | EdiFrame::DecimalMarkLate => {
                self.adopt_decimal_mark(frame, MarkUsage::from_frame(content), out)
            }
            EdiFrame::Package => {
                self.state.count_message();
                Ok(())
            }
            EdiFrame::Share(level) if self.state.is_open(level, content) => Ok(()),
            EdiFrame::Share(level) | EdiFrame::Open(level) => self.open(level, content, out),
            EdiFrame::Close(Interchange) => self.close_interchange(content, out),
            EdiFrame::Close(Group) => self.close_group(content, out),
            EdiFrame::Close(Message) => self.close_message(content, out),
        }
    }

    fn list_sent(&mut self, key_fields: &BTreeMap<String, String>) {
        self.sent = Some(SentTracker::new(self.settings.is_x12(), key_fields.clone()));
    }

    fn take_sent(&mut self) -> Vec<SentMessage> {
        self.sent.as_mut().map(|sent| std::mem::take(&mut sent.finished)).unwrap_or_default()
    }

    fn save(&mut self, out: &mut dyn Write) -> io::Result<String> {
        self.commit_header(out)?;
        Ok(serde_json::to_string(&self.state)?)
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.close_interchange(b"", out)
    }
}

impl EdiDocument {
    pub fn new(settings: Arc<EdiWriterSettings>, state: EdiDocumentState) -> Self {
        Self {
            settings,
            state,
            message_number: Vec::new(),
            held: None,
            held_buffer: Vec::new(),
            fitting_charsets: CharsetMask::ALL,
            is_mark_bound: false,
            sent: None,
        }
    }

    /// The set that text is written in at present.
    fn charset(&self) -> Charset {
        match DeclaredCharset::by_identifier(&self.state.syntax_identifier) {
            DeclaredCharset::Set(charset) => charset,
            DeclaredCharset::Ascii => Charset::Utf8,
            DeclaredCharset::Nothing => self.settings.charset,
        }
    }

    /// Writes UTF-8 text, or holds it back with its interchange.
    #[inline]
    fn write_text(&mut self, text: &[u8], out: &mut dyn Write) -> io::Result<()> {
        if self.held.is_none() {
            let charset = self.charset();
            let is_declared = self.state.limited_charset().is_some();
            if is_declared && check_charset(charset, text).is_err() {
                return Err(DocumentError::CharsetCommitted.into());
            }
            return charset.write_encoded(text, out);
        }
        self.held_buffer.extend_from_slice(text);
        if self.held_buffer.len() >= BUFFER_LEN {
            self.spool_held_buffer();
        }
        Ok(())
    }

    fn write_payload(&mut self, payload: &[u8], out: &mut dyn Write) -> io::Result<()> {
        self.spool_held_buffer();
        let Some(held) = &mut self.held else { return out.write_all(payload) };
        push_frame(held, EdiFrame::Payload.kind(), payload);
        Ok(())
    }

    fn spool_held_buffer(&mut self) {
        if let Some(held) = &mut self.held {
            push_frame(held, EdiFrame::Segments.kind(), &self.held_buffer);
        }
        self.held_buffer.clear();
    }

    /// Writes a header or trailer with its placeholders filled in.
    fn write_service_segment(
        &mut self,
        text: &[u8],
        control_number: &[u8],
        count: u64,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        // Each piece is plain text, or a run of one placeholder.
        for piece in text.chunk_by(|&a, &b| a == b || a.max(b) < placeholder::LOWEST) {
            match piece[0] {
                placeholder::CONTROL_NUMBER => self.write_text(control_number, out)?,
                placeholder::COUNT => {
                    let digits = format!("{count:0width$}", width = piece.len());
                    self.write_text(digits.as_bytes(), out)?;
                }
                placeholder::SYNTAX_IDENTIFIER => {
                    self.write_text(&self.state.syntax_identifier.clone(), out)?;
                }
                _ => self.write_text(piece, out)?,
            }
        }
        Ok(())
    }

    /// Writes the held interchange so far, under a header whose set and decimal mark suit it.
    fn commit_header(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.spool_held_buffer();
        let Some(held) = self.held.take() else { return Ok(()) };
        let Some(interchange) = self.state.interchange() else { return Ok(()) };
        let mut header = HeaderFrame::parse(&interchange.header_frame).text.to_vec();
        let control_number = interchange.control_number.clone();
        if let Some(letter) = self.state.limited_charset() {
            self.state.syntax_identifier[3] = self.fitting_charsets.choose(letter);
        }
        if let Some(mark) = self.state.decimal_mark
            && let Some(declared_mark) = header.get_mut(MARK_OFFSET_IN_UNA)
        {
            *declared_mark = mark;
        }
        self.write_service_segment(&header, &control_number, 0, out)?;
        let charset = self.charset();
        each_frame(held.pieces(), |kind, content| {
            if kind == EdiFrame::Payload.kind() {
                out.write_all(content)
            } else {
                charset.write_encoded(content, out)
            }
        })
    }

    /// Takes in which sets can carry the latest text. Fails if the committed set is not among them.
    fn narrow_charsets(&mut self, fitting: CharsetMask) -> io::Result<()> {
        self.fitting_charsets.intersect(fitting);
        if self.held.is_none()
            && let Some(letter) = self.state.limited_charset()
            && !self.fitting_charsets.contains(letter)
        {
            return Err(DocumentError::CharsetCommitted.into());
        }
        Ok(())
    }

    /// Lets the UNA follow a record's numbers. If it no longer can, the record gets a new
    /// interchange, provided that it has not begun and that a counter numbers the interchanges.
    fn adopt_decimal_mark(
        &mut self,
        frame: EdiFrame,
        usage: MarkUsage,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Some(interchange) = self.state.interchange() else { return Ok(()) };
        let is_mark_fixed = self.held.is_none() || self.is_mark_bound;
        if is_mark_fixed {
            let MarkUsage { mark: Some(mark), demand: MarkDemand::Binding } = usage else {
                return Ok(());
            };
            let header = HeaderFrame::parse(&interchange.header_frame);
            let default_mark = header.text.get(MARK_OFFSET_IN_UNA).copied();
            if self.state.decimal_mark.or(default_mark) == Some(mark) {
                return Ok(());
            }
            if frame == EdiFrame::DecimalMarkLate || !header.control_number.is_empty() {
                let error = DocumentError::DecimalMarkCommitted {
                    mark_name: mark_name(mark),
                    quoted_reference: quoted(&interchange.control_number),
                };
                return Err(error.into());
            }
            let header_frame = interchange.header_frame.clone();
            self.open_interchange(&header_frame, out)?;
        }
        self.is_mark_bound = usage.demand == MarkDemand::Binding;
        if self.is_mark_bound || self.state.decimal_mark.is_none() {
            self.state.decimal_mark = usage.mark;
        }
        // If neither the mark nor the set can change any more, nothing need be held back.
        if usage.demand != MarkDemand::Hint && self.state.limited_charset().is_none() {
            self.commit_header(out)?;
        }
        Ok(())
    }

    fn open(
        &mut self,
        level: EnvelopeLevel,
        header_frame: &[u8],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        match level {
            Interchange => self.open_interchange(header_frame, out),
            Group => self.open_group(header_frame, out),
            Message => self.open_message(header_frame, out),
        }
    }

    fn open_interchange(&mut self, header_frame: &[u8], out: &mut dyn Write) -> io::Result<()> {
        self.close_interchange(b"", out)?;
        let header = HeaderFrame::parse(header_frame);
        let interchange = self.number_envelope(Interchange, header_frame)?;
        self.state.syntax_identifier = header.syntax_identifier.into();
        self.state.decimal_mark = None;
        self.fitting_charsets = CharsetMask::ALL;
        self.is_mark_bound = false;
        match self.settings.standard {
            EdiStandard::Edifact => self.held = Some(Spool::new(&self.settings.space)),
            EdiStandard::X12 => {
                self.write_service_segment(header.text, &interchange.control_number, 0, out)?
            }
        }
        self.state.open[Interchange as usize] = Some(interchange);
        Ok(())
    }

    fn open_group(&mut self, header_frame: &[u8], out: &mut dyn Write) -> io::Result<()> {
        self.close_group(b"", out)?;
        if let Some(interchange) = self.state.interchange_mut() {
            interchange.groups += 1;
        }
        let group = self.number_envelope(Group, header_frame)?;
        self.write_service_segment(
            HeaderFrame::parse(header_frame).text,
            &group.control_number,
            0,
            out,
        )?;
        self.state.open[Group as usize] = Some(group);
        Ok(())
    }

    fn open_message(&mut self, header_frame: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let header = HeaderFrame::parse(header_frame);
        let number_in_envelope = self.state.count_message();
        // The buffer is taken and put back, so that each message reuses it.
        let mut control_number = std::mem::take(&mut self.message_number);
        header.control_number.clone_into(&mut control_number);
        if needs_number(&header) {
            self.format_control_number(Message, number_in_envelope, &mut control_number)?;
        }
        self.write_service_segment(header.text, &control_number, 0, out)?;
        // A message outside any interchange cannot be acknowledged.
        if let (Some(sent), [Some(interchange), group]) = (&mut self.sent, &self.state.open) {
            let group = group.as_ref().map(UnclosedEnvelope::numbered_header);
            let message = NumberedHeader { frame: header_frame, control_number: &control_number };
            sent.open_message(interchange.numbered_header(), group, message);
        }
        self.message_number = control_number;
        Ok(())
    }

    /// Makes the record of an interchange or group, with its given control number or a new one.
    fn number_envelope(
        &mut self,
        level: EnvelopeLevel,
        header_frame: &[u8],
    ) -> io::Result<UnclosedEnvelope> {
        let header = HeaderFrame::parse(header_frame);
        let mut control_number = header.control_number.to_vec();
        if needs_number(&header) {
            let number = self.draw_number(&String::from_utf8_lossy(header.counter_name))?;
            self.format_control_number(level, number, &mut control_number)?;
        }
        Ok(UnclosedEnvelope {
            header_frame: header_frame.into(),
            control_number,
            ..UnclosedEnvelope::default()
        })
    }

    /// Draws a control number. The groups of one interchange may have different counters, and must
    /// not share a number, so those that another counter has given there are passed over.
    fn draw_number(&mut self, counter: &str) -> io::Result<u64> {
        let mut number = self.settings.counters.next(counter)?;
        let Some(interchange) = self.state.interchange_mut() else { return Ok(number) };
        let used = &mut interchange.group_numbers;
        while used.values().any(|numbers| numbers.contains(&number)) {
            number = self.settings.counters.next(counter)?;
        }
        let first = used.get(counter).map_or(number, |numbers| *numbers.start());
        used.insert(counter.into(), first..=number);
        Ok(number)
    }

    fn format_control_number(
        &self,
        level: EnvelopeLevel,
        number: u64,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        if self.settings.is_x12() && number > MAX_X12_CONTROL_NUMBER {
            let element = match level {
                Interchange => "ISA13",
                Group => "GS06",
                Message => "ST02",
            };
            return Err(DocumentError::ControlNumbersUsedUp { element }.into());
        }
        let width = match (self.settings.standard, level) {
            (EdiStandard::X12, Interchange) => 9,
            (EdiStandard::X12, Message) => 4,
            (EdiStandard::X12, Group) | (EdiStandard::Edifact, _) => 1,
        };
        write!(out, "{number:0width$}")
    }

    /// Closes the group and the interchange, as far as they are open.
    fn close_interchange(&mut self, trailer: &[u8], out: &mut dyn Write) -> io::Result<()> {
        self.close_group(b"", out)?;
        self.commit_header(out)?;
        let Some(interchange) = self.state.open[Interchange as usize].take() else { return Ok(()) };
        // UNZ counts messages if there are no groups. IEA always counts groups.
        let counts_groups = interchange.groups > 0 || self.settings.is_x12();
        let count = if counts_groups { interchange.groups } else { interchange.messages };
        self.write_trailer(&interchange, trailer, count, out)?;
        self.state.syntax_identifier.clear();
        Ok(())
    }

    fn close_group(&mut self, trailer: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let Some(group) = self.state.open[Group as usize].take() else { return Ok(()) };
        self.write_trailer(&group, trailer, group.messages, out)
    }

    /// Writes `trailer`, or the envelope's default one if that is empty.
    fn write_trailer(
        &mut self,
        envelope: &UnclosedEnvelope,
        trailer: &[u8],
        count: u64,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let default_trailer = HeaderFrame::parse(&envelope.header_frame).default_trailer;
        let trailer = if trailer.is_empty() { default_trailer } else { trailer };
        self.write_service_segment(trailer, &envelope.control_number, count, out)
    }

    /// Writes a message's trailer, in which the encoder has put the count already.
    fn close_message(&mut self, trailer: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let control_number = std::mem::take(&mut self.message_number);
        self.write_service_segment(trailer, &control_number, 0, out)?;
        if let Some(sent) = &mut self.sent {
            sent.close_message();
        }
        self.message_number = control_number;
        Ok(())
    }
}

/// Whether a header has a place for a control number, but came without one.
fn needs_number(header: &HeaderFrame<'_>) -> bool {
    header.control_number.is_empty() && header.text.contains(&placeholder::CONTROL_NUMBER)
}
