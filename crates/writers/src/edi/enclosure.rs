//! Works out the interchange and the group that a record stands in, from its `envelope`.

use std::sync::Arc;

use recordmill_core::edi::EnvelopeLevel;
use recordmill_core::quoted;

use super::charsets::AsciiRepertoire;
use super::frame::PART_SEPARATOR;
use super::header_checks::check_header;
use super::header_defaults::{MessageType, fill_defaults};
use super::header_text::push_header_frame;
use super::position::position_of;
use super::service::{EnvelopeKind, ServiceValues, isa_has_repetitions};
use super::settings::{EdiStandard, EdiWriterSettings};
use super::syntax::SegmentSyntax;
use crate::error::Refusal;

/// Keys and values of a record's `envelope`, in one buffer that is cheap to reuse and compare.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct PackedFields(Vec<u8>);

impl PackedFields {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        for text in [key, value] {
            self.0.extend_from_slice(text);
            self.0.push(PART_SEPARATOR);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut parts = self.0.split(|&byte| byte == PART_SEPARATOR);
        std::iter::from_fn(move || Some((parts.next()?, parts.next()?)))
    }
}

/// The interchange and the group round a record, either of which may be absent.
pub(super) struct Enclosure {
    pub syntax: SegmentSyntax,
    /// The interchange's header, from which the headers inside it are completed.
    pub interchange: Option<ServiceValues>,
    /// The contents of the frames that open the two envelopes.
    pub interchange_frame: Option<Vec<u8>>,
    pub group_frame: Option<Vec<u8>>,
    pub repertoire: AsciiRepertoire,
}

impl Enclosure {
    /// The headers must be complete.
    pub fn new(
        settings: &EdiWriterSettings,
        interchange: Option<ServiceValues>,
        group: Option<ServiceValues>,
    ) -> Result<Self, Refusal> {
        let syntax = syntax_of(settings, interchange.as_ref())?;
        let syntax_identifier = interchange.as_ref().map(|header| header.get(1, 1));
        let repertoire = match syntax_identifier {
            Some(b"UNOA" | b"UNOB") if settings.has_strict_repertoires => AsciiRepertoire::Strict,
            _ => AsciiRepertoire::Lenient,
        };
        let frame_of = |header| {
            let mut frame = Vec::new();
            push_header_frame(header, settings, &syntax, &mut frame).map(|()| frame)
        };
        let interchange_frame = interchange.clone().map(frame_of).transpose()?;
        let group_frame = group.map(frame_of).transpose()?;
        Ok(Self { syntax, interchange, interchange_frame, group_frame, repertoire })
    }

    /// Makes the headers from the record's `envelope`, the profile and the defaults.
    fn from_envelope(
        settings: &EdiWriterSettings,
        envelope: &PackedFields,
        message: &MessageType,
    ) -> Result<Self, Refusal> {
        let kinds = || EnvelopeKind::above_messages(settings.standard);
        for (key, _) in envelope.iter() {
            if kinds().all(|kind| position_of(kind.header, key).is_none()) {
                let key = quoted(key);
                return Err(Refusal::shape(format!(
                    "the envelope's key {key} is no element of a header"
                )));
            }
        }
        let mut interchange = None;
        let mut group = None;
        for kind in kinds() {
            let mut header = ServiceValues::from_fields(kind, kind.header, envelope.iter());
            header.fill_from_profile(settings);
            // An X12 message in an interchange needs a group, unless the record shows it had none.
            let is_needed = settings.is_x12()
                && kind.level == EnvelopeLevel::Group
                && interchange.is_some()
                && !message.name.is_empty()
                && message.name != b"TA1";
            if header.is_empty() && !is_needed {
                continue;
            }
            complete_header(&mut header, settings, interchange.as_ref(), message)?;
            if kind.level == EnvelopeLevel::Interchange {
                interchange = Some(header);
            } else {
                group = Some(header);
            }
        }
        Self::new(settings, interchange, group)
    }
}

/// Remembers the latest enclosure, since most records have that of the record before them.
#[derive(Default)]
pub(super) struct EnclosureCache {
    envelope: PackedFields,
    message: MessageType,
    enclosure: Option<Arc<Enclosure>>,
}

impl EnclosureCache {
    pub fn get_or_make(
        &mut self,
        settings: &EdiWriterSettings,
        envelope: &PackedFields,
        message: &MessageType,
    ) -> Result<Arc<Enclosure>, Refusal> {
        if let Some(enclosure) = &self.enclosure
            && self.message == *message
            && self.envelope == *envelope
        {
            return Ok(enclosure.clone());
        }
        let enclosure = Arc::new(Enclosure::from_envelope(settings, envelope, message)?);
        *self = Self {
            envelope: envelope.clone(),
            message: message.clone(),
            enclosure: Some(enclosure.clone()),
        };
        Ok(enclosure)
    }
}

/// Fills in a header's defaults, and refuses it if it is then unfit to be sent.
pub(super) fn complete_header(
    header: &mut ServiceValues,
    settings: &EdiWriterSettings,
    interchange: Option<&ServiceValues>,
    message: &MessageType,
) -> Result<(), Refusal> {
    fill_defaults(header, settings, interchange, message);
    check_header(header, settings, interchange)
}

/// The delimiters of the interchange that has this header, or of segments outside any.
fn syntax_of(
    settings: &EdiWriterSettings,
    interchange: Option<&ServiceValues>,
) -> Result<SegmentSyntax, Refusal> {
    // Without a header, there are repetitions only if the profile names their separator.
    let bare_repetition = settings.delimiters.repetition.map(|_| b'*');
    match (settings.standard, interchange) {
        (EdiStandard::Edifact, None) => SegmentSyntax::new(settings, Some(b':'), bare_repetition),
        (EdiStandard::X12, None) => SegmentSyntax::new(settings, None, bare_repetition),
        (EdiStandard::Edifact, Some(unb)) => {
            let has_repetitions = unb.get(1, 2) >= &b"4"[..];
            SegmentSyntax::new(settings, Some(b':'), has_repetitions.then_some(b'*'))
        }
        (EdiStandard::X12, Some(isa)) => {
            let separator_in = |element| match *isa.get(element, 1) {
                [byte] if !byte.is_ascii_alphanumeric() && byte != b' ' => Some(byte),
                _ => None,
            };
            let component = separator_in(16).unwrap_or(b'>');
            let repetition = match separator_in(11) {
                Some(byte) if byte != component && isa_has_repetitions(isa) => Some(byte),
                _ => None,
            };
            SegmentSyntax::new(settings, Some(component), repetition)
        }
    }
}
