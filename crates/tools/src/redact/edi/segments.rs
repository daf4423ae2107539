//! Redacts EDI piece by piece.

use foldhash::HashMap;
use recordmill_core::Span;
use recordmill_core::edi::EnvelopeLevel;
use recordmill_definitions::edi::{ByteClass, ElementPosition, SegmentRole, Syntax, is_tag};
use recordmill_parsers::EdiPiece;

use super::elements::{ElementId, KnownElements, Structure, USUAL_CODE_LEN, element_id};
use super::totals::{AmountSegment, MessageTotals};
use super::values::{SegmentValues, parse_amount};
use crate::redact::amounts::Progress;
use crate::redact::kept::KeptKind;
use crate::redact::redactor::Redactor;
use crate::redact::replace::escapes::{Escape, change_unescaped};
use crate::redact::windows::TextWindow;
use crate::redact::written_number::WrittenNumber;

/// These tags stay in text that cannot be parsed, since they show what is lost there.
const SERVICE_TAGS: [&str; 12] =
    ["UNA", "UNB", "UNE", "UNG", "UNH", "UNT", "UNZ", "GE", "GS", "IEA", "ISA", "SE"];
const MAX_VERSION_LEN: usize = 12;
const MAX_CACHED: usize = 50_000;

pub struct EdiRedaction<'a> {
    known: &'a KnownElements,
    message: Option<MessageTotals>,
    /// Whether the latest value was replaced, and ended with a letter.
    follows_text: bool,
    /// The reference of the latest header at each level, and its replacement.
    references: [(Vec<u8>, Vec<u8>); 3],
    /// The replacements under a schema's restrictions, which take many tries.
    restricted: HashMap<(ElementId, Vec<u8>), Vec<u8>>,
}

impl<'a> EdiRedaction<'a> {
    pub fn new(known: &'a KnownElements) -> Self {
        Self {
            known,
            message: None,
            follows_text: false,
            references: Default::default(),
            restricted: HashMap::default(),
        }
    }

    pub fn take(
        &mut self,
        piece: EdiPiece<'_>,
        window: TextWindow<'_>,
        out: &mut [u8],
        redactor: &mut Redactor,
    ) {
        match piece {
            EdiPiece::Segment(segment) => {
                let values = SegmentValues { text: window.bytes, segment: &segment };
                let amounts = self.take_amounts(values, window, redactor);
                self.redact_segment(values, &amounts, out, redactor);
                redactor.redact_payload(&mut out[segment.payload.unwrap_or_default()]);
            }
            EdiPiece::Advice(_) => redactor.kept.note(KeptKind::Tag, "UNA"),
            EdiPiece::Object(span) => redactor.redact_payload(&mut out[span]),
            EdiPiece::Text(span) => {
                redact_other_text(&window.bytes[span.clone()], &mut out[span], redactor)
            }
        }
    }

    pub fn end_message(&mut self, redactor: &mut Redactor) {
        if let Some(message) = self.message.take() {
            message.finish();
            redactor.settle_amounts(Progress::Complete);
        }
    }

    /// Hands the segment's amounts to the redactor, and returns where they stand.
    fn take_amounts(
        &mut self,
        values: SegmentValues<'_>,
        window: TextWindow<'_>,
        redactor: &mut Redactor,
    ) -> Vec<Span> {
        let mut spans = Vec::new();
        if let SegmentRole::Header(header) = values.segment.role {
            self.end_message(redactor);
            self.message = (header.level == EnvelopeLevel::Message)
                .then(|| MessageTotals::new(values, header));
        } else if let Some(message) = &mut self.message {
            let make_amount = &mut |position, span: Span, decimals| {
                let parse = |text: &[u8]| parse_amount(text, decimals);
                let number = WrittenNumber::new(
                    window.offset_of(span.start),
                    &window.bytes[span.clone()],
                    parse,
                )?;
                spans.push(span);
                Some(redactor.add_amount(values.segment.tag, &values.key(position), number))
            };
            message.take(&mut AmountSegment { values, make_amount });
        }
        spans
    }

    fn redact_segment(
        &mut self,
        values: SegmentValues<'_>,
        amounts: &[Span],
        out: &mut [u8],
        redactor: &mut Redactor,
    ) {
        let segment = values.segment;
        let has_tag = self.starts_with_tag(values);
        if has_tag {
            redactor.kept.note(KeptKind::Tag, segment.tag);
        }
        if redactor.keeps(segment.tag) {
            return;
        }
        for (position, span) in values.spans().skip(usize::from(has_tag)) {
            if span.is_empty() || amounts.contains(&span) {
                continue;
            }
            change_unescaped(
                &mut out[span],
                |text| find_escape(segment.syntax, text),
                |text| {
                    if has_tag {
                        let original = text.to_vec();
                        self.redact_value(values, position, text, redactor);
                        self.match_reference(segment.role, position, &original, text);
                    } else {
                        redactor.replacer.replace(text);
                    }
                },
            );
        }
        let original = &values.text[segment.span.clone()];
        let redacted = &out[segment.span.clone()];
        self.follows_text = last_word(original) != last_word(redacted);
    }

    /// Whether the first value is really a tag.
    ///
    /// A terminator inside a text, as in `O'DAY+` or `DR~KIM~`, makes a tag of the next word.
    fn starts_with_tag(&self, values: SegmentValues<'_>) -> bool {
        let segment = values.segment;
        let tag = segment.tag;
        if self.known.has_tag(tag) {
            return true;
        }
        let is_terminator = |&byte: &u8| segment.syntax.class(byte) == ByteClass::Terminator;
        let follows_terminator = values.text[..segment.span.start].last().is_none_or(is_terminator);
        let is_word = tag.iter().all(u8::is_ascii_alphabetic) && !tag.starts_with(b"ZZ");
        let may_be_name = self.follows_text && follows_terminator && is_word;
        let is_well_formed = is_tag(tag) && tag[0].is_ascii_uppercase();
        is_well_formed && !may_be_name
    }

    /// Gives a trailer the same replacement of the control reference as its header.
    ///
    /// A trailer that is cut off has only the start of the reference, so it gets only that of the
    /// replacement.
    fn match_reference(
        &mut self,
        role: SegmentRole,
        position: ElementPosition,
        original: &[u8],
        text: &mut [u8],
    ) {
        let is_at = |element| position == ElementPosition { element, ..ElementPosition::default() };
        match role {
            SegmentRole::Header(header) if is_at(header.reference) => {
                self.references[header.level as usize] =
                    (original.trim_ascii().into(), text.trim_ascii().into());
            }
            SegmentRole::Trailer(trailer) if is_at(trailer.reference) => {
                let (reference, replacement) = &self.references[trailer.level as usize];
                if reference.starts_with(original) {
                    text.copy_from_slice(&replacement[..text.len()]);
                }
            }
            _ => {}
        }
    }

    fn redact_value(
        &mut self,
        values: SegmentValues<'_>,
        position: ElementPosition,
        text: &mut [u8],
        redactor: &mut Redactor,
    ) {
        let key = values.key(position);
        let id = element_id(values.segment.tag, position);
        let original = text.to_vec();
        match self.known.structure.get(&id) {
            Some(&Structure::Code { max_len }) => redactor.redact_code(&key, text, max_len),
            Some(Structure::Letters) if text.iter().all(u8::is_ascii_alphabetic) => {
                redactor.redact_code(&key, text, USUAL_CODE_LEN)
            }
            Some(Structure::Count) => redactor.redact_count(&key, text),
            Some(Structure::Version) if text.starts_with(b"00") => {
                redactor.redact_code(&key, text, MAX_VERSION_LEN)
            }
            None if key == "CNT01_2" && values.code(1) == b"2" => redactor.redact_count(&key, text),
            Some(Structure::Letters | Structure::Version) | None => {
                redactor.redact_value(&key, text)
            }
        }

        let Some(restrictions) = self.known.restrictions.get(&id).filter(|_| *text != original)
        else {
            return;
        };
        if self.restricted.len() >= MAX_CACHED {
            self.restricted.clear();
        }
        let replacement = self.restricted.entry((id, original.clone())).or_insert_with(|| {
            let mut replacement = original.clone();
            let fits =
                |other: &[u8]| restrictions.outcomes(other).eq(restrictions.outcomes(&original));
            let has_fitting = redactor.replacer.replace_until(&mut replacement, fits);
            // No other code of the schema can stand for it, so it is a qualifier.
            if !has_fitting && restrictions.lists(&original) {
                redactor.kept.note_code(&key, &original);
                return original.clone();
            }
            replacement
        });
        text.copy_from_slice(replacement);
    }
}

/// The letters that end the text.
fn last_word(text: &[u8]) -> &[u8] {
    let len = text.iter().rev().take_while(|byte| byte.is_ascii_alphabetic()).count();
    &text[text.len() - len..]
}

fn find_escape(syntax: &Syntax, text: &[u8]) -> Option<Escape> {
    matches!(syntax.class(text[0]), ByteClass::Break | ByteClass::Release)
        .then_some(Escape::Fixed(1))
}

fn redact_other_text(original: &[u8], out: &mut [u8], redactor: &mut Redactor) {
    redactor.replacer.replace_words(out);
    let mut at = 0;
    for word in original.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()) {
        if SERVICE_TAGS.iter().any(|tag| tag.as_bytes() == word) {
            out[at..at + word.len()].copy_from_slice(word);
        }
        at += word.len() + 1;
    }
}
