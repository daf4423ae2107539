//! Lists the messages of an input, before any profile reads them.
//!
//! The scan uses no schema and no record rule, so a message looks the same to it in every job.

use std::io;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use recordmill_core::Format;
use recordmill_engine::read::{InputPosition, RecordEntry, RecordPlace};
use recordmill_engine::record::RecordText;
use recordmill_engine::transform::CompiledProfile;
use recordmill_engine::{Error, Input, Profile, Reader, Report};
use recordmill_parsers::Purpose;
use recordmill_settings::{self as settings, Settings};

use crate::content::{MessageContent, MessageParts, read_start};
use crate::envelope::{Envelope, for_each_member};

/// A message, or a whole document that has none.
pub struct ScannedMessage<'a> {
    /// It is the very same `Rc` for as long as nothing in it changes.
    pub envelope: &'a Rc<Envelope>,
    pub position: InputPosition,
    /// A whole document has no end.
    pub place: RecordPlace,
    /// Counts the interchanges and IDocs of the input from 1. It is 0 for a whole document.
    pub interchange: u64,
    /// ST02 or UNH01.
    pub reference: &'a str,
    /// Absent for a whole document, and for a message that cannot be read at all.
    pub record: Option<(RecordText<'a>, MessageContent)>,
}

pub struct MessageScanner {
    compiled: Arc<CompiledProfile>,
}

impl MessageScanner {
    /// Of the settings, only those count that say how bytes become segments.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let settings::Input { format, encoding, delimiter, delimiters, .. } = settings.input;
        let format = format.filter(|format| format.has_messages());
        let mut profile = Profile::new();
        profile.settings.input =
            settings::Input { format, encoding, delimiter, delimiters, ..Default::default() };
        profile.settings.limits = settings.limits.clone();
        profile.settings.records.first_only = settings.records.first_only;
        profile.options.purpose = Purpose::Screen;
        profile.options.is_routed = true;
        Ok(Self { compiled: Arc::new(CompiledProfile::new(&profile, &[])?) })
    }

    pub fn scan<E: From<Error>>(
        &self,
        inputs: Vec<Input>,
        mut visit: impl FnMut(&ScannedMessage<'_>) -> Result<(), E>,
    ) -> Result<Report, E> {
        let mut reader = Reader::from_compiled(inputs, &self.compiled);
        let mut latest = LatestMessage::default();
        let mut buffer = Vec::new();
        while let Some(entry) = reader.stream().next_entry()? {
            let content = latest
                .advance(&entry, &mut buffer)
                .map_err(|cause| Error::swap(cause, &self.compiled.space))?;
            let is_document = is_document(&entry);
            let end = if is_document { u64::MAX } else { entry.place.end };
            visit(&ScannedMessage {
                envelope: &latest.envelope,
                position: InputPosition { file: entry.input.file_number, byte: entry.place.start },
                place: RecordPlace { end, ..entry.place },
                interchange: if is_document { 0 } else { latest.interchange },
                reference: &latest.reference,
                record: entry.text.ok().zip(content),
            })?;
        }
        Ok(reader.report())
    }
}

fn is_document(entry: &RecordEntry<'_>) -> bool {
    matches!(entry.text, Ok(RecordText::Slice(b"null")))
}

/// What is known of the latest message. Most of it holds for the next one too.
#[derive(Default)]
struct LatestMessage {
    envelope: Rc<Envelope>,
    /// The text that `envelope` was read from.
    envelope_text: Vec<u8>,
    /// The values of the message's header, apart from its reference.
    header_values: Vec<u8>,
    /// Those of the message before. The two buffers are swapped, to spare an allocation.
    previous_header_values: Vec<u8>,
    reference: String,
    interchange: u64,
    /// The interchange's file, and its number there.
    interchange_place: Option<(u64, u64)>,
}

impl LatestMessage {
    fn advance(
        &mut self,
        entry: &RecordEntry<'_>,
        buffer: &mut Vec<u8>,
    ) -> io::Result<Option<MessageContent>> {
        let input = entry.input;
        let is_idoc = input.format == Some(Format::Idoc);
        let number = if is_idoc { entry.place.number } else { entry.context.interchanges };
        let place = Some((input.file_number, number));
        if self.interchange_place != place {
            self.interchange_place = place;
            self.interchange += 1;
            self.envelope = Rc::new(Envelope::of_document(input.format, &input.name));
            self.envelope_text.clear();
        }
        self.reference.clear();

        // A message that cannot be read is taken to be like the one before it.
        let Ok(text) = entry.text else { return Ok(None) };
        let (start, unread) = read_start(text, buffer)?;
        let Some(parts) = MessageParts::of(start, !is_idoc) else { return Ok(None) };
        let has_same_header = self.read_header(parts.header);
        if !has_same_header || parts.envelope != self.envelope_text {
            let mut envelope = Envelope::of_document(input.format, &input.name);
            envelope.read_members(parts.envelope);
            envelope.read_members(parts.header);
            self.envelope = Rc::new(envelope);
            parts.envelope.clone_into(&mut self.envelope_text);
        }
        parts.content(unread).map(Some)
    }

    /// Takes the reference, and returns whether all else is as in the header before.
    fn read_header(&mut self, header: &[u8]) -> bool {
        mem::swap(&mut self.header_values, &mut self.previous_header_values);
        let values = &mut self.header_values;
        values.clear();
        for_each_member(header, |key, value| {
            if matches!(key, b"ST02" | b"UNH01" | b"UIH02") {
                self.reference += String::from_utf8_lossy(value).trim();
            } else {
                values.extend_from_slice(value);
                values.push(0);
            }
        });
        self.header_values == self.previous_header_values
    }
}
