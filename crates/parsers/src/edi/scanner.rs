//! Cuts EDI into segments and other text without checking it, for tools that rewrite its bytes.
//!
//! It takes delimiters from the same headers as the framer. In text that the framer passes over,
//! it also takes an X12 group or message, since a person may want to look at that.

use recordmill_core::edi::{Delimiter, EdiDelimiters, EnvelopeLevel};
use recordmill_core::{Span, Window};
use recordmill_definitions::edi::{ByteClass, SegmentRole, Standard, Syntax};
use recordmill_settings::Delimiters as DelimiterSettings;

use super::declaration::{self, MAX_HEADER_LEN};
use super::recognise::{UnwrappedStart, find_header, starts_with_header};
use crate::BYTE_ORDER_MARK;

/// A longer stated length is taken to be wrong.
const MAX_PAYLOAD_LEN: usize = 64 << 20;

/// Only white space stands between two pieces.
pub enum EdiPiece<'a> {
    Segment(ScannedSegment<'a>),
    /// A UNA.
    Advice(Span),
    /// The raw bytes of a package.
    Object(Span),
    /// Text outside any interchange.
    Text(Span),
}

pub struct ScannedSegment<'a> {
    /// Without the terminator, and without any payload.
    pub span: Span,
    /// The first value, which may be no tag at all.
    pub tag: &'a [u8],
    pub role: SegmentRole,
    pub syntax: &'a Syntax,
    /// The raw bytes of a BIN or BDS.
    pub payload: Option<Span>,
}

/// The object of a package, which follows after so many more segments.
#[derive(Clone, Copy)]
struct AwaitedObject {
    segments: usize,
    len: usize,
}

pub struct EdiScanner {
    standard: &'static Standard,
    profile_delimiters: DelimiterSettings,
    syntax: Syntax,
    una_delimiters: Option<EdiDelimiters>,
    has_segments: bool,
    awaits_header: bool,
    /// The level of the header that has ended the wait.
    outermost: EnvelopeLevel,
    object: Option<AwaitedObject>,
    tag: Vec<u8>,
}

impl EdiScanner {
    pub fn new(standard: &'static Standard, profile_delimiters: DelimiterSettings) -> Self {
        Self {
            standard,
            profile_delimiters,
            syntax: Syntax::new(EdiDelimiters::EDIFACT),
            una_delimiters: None,
            has_segments: false,
            awaits_header: true,
            outermost: EnvelopeLevel::Interchange,
            object: None,
            tag: Vec::new(),
        }
    }

    /// Visits the pieces at the start of the window, and returns how many bytes it has passed.
    pub fn scan(&mut self, window: Window<'_>, visit: &mut impl FnMut(EdiPiece<'_>)) -> usize {
        let text = window.bytes;
        // A header that begins before the limit is whole.
        let limit =
            if window.last { text.len() } else { text.len().saturating_sub(MAX_HEADER_LEN) };
        let mut next_header = 0;
        let mut at = 0;
        while at < limit {
            if next_header <= at {
                let found = find_header(self.standard, &text[at + 1..]);
                next_header = found.map_or(text.len(), |offset| at + 1 + offset);
            }
            let bounds = Bounds { window, limit, next_header };
            let Some(next) = self.scan_piece(&bounds, at, visit) else { break };
            at = next;
        }
        at
    }

    /// Returns where the next piece may begin, or nothing if more input is needed.
    #[inline]
    fn scan_piece(
        &mut self,
        bounds: &Bounds<'_>,
        at: usize,
        visit: &mut impl FnMut(EdiPiece<'_>),
    ) -> Option<usize> {
        let text = bounds.window.bytes;
        if let Some(AwaitedObject { segments: 0, len }) = self.object {
            if at + len + 2 >= bounds.limit && !bounds.window.last {
                return None;
            }
            self.object = None;
            if let Some(object) = find_object(text, at, len) {
                visit(EdiPiece::Object(object.clone()));
                return Some(object.end);
            }
        }
        let rest = &text[at..];
        if self.syntax.is_blank(rest[0]) || self.awaits_header && rest[0] <= b' ' {
            return Some(at + 1);
        }
        let may_begin_interchange =
            matches!(rest, [b'U', b'N' | b'I', b'A' | b'B', ..] | [b'I', b'S', b'A', ..]);
        if !self.awaits_header && !may_begin_interchange {
            return self.scan_segment(bounds, at, visit);
        }
        if rest.starts_with(BYTE_ORDER_MARK) {
            return Some(at + BYTE_ORDER_MARK.len());
        }
        match self.scan_header(text, at, visit) {
            HeaderOutcome::Passed(next) => Some(next),
            HeaderOutcome::SegmentFollows => self.scan_segment(bounds, at, visit),
            HeaderOutcome::OtherText => {
                self.awaits_header = true;
                let end = self.text_end(bounds, at);
                visit(EdiPiece::Text(at..end));
                Some(end)
            }
        }
    }

    /// Takes the delimiters of the header at `at`, if one stands there.
    #[cold]
    fn scan_header(
        &mut self,
        text: &[u8],
        at: usize,
        visit: &mut impl FnMut(EdiPiece<'_>),
    ) -> HeaderOutcome {
        let head = &text[at..text.len().min(at + MAX_HEADER_LEN)];
        let unwrapped = UnwrappedStart::new(head);
        let (tag, separator) = unwrapped.tag().unwrap_or((b"", Delimiter::byte(0)));
        let role = (self.standard.role)(tag);
        let keeps_delimiters = self.has_segments && separator == self.syntax.delimiters.element;
        if !starts_with_header(self.standard, head) {
            let is_segment = !self.awaits_header || keeps_delimiters && role != SegmentRole::Body;
            return if is_segment {
                HeaderOutcome::SegmentFollows
            } else {
                HeaderOutcome::OtherText
            };
        }
        let SegmentRole::Header(header) = role else {
            let Ok(una) = declaration::parse_una(head) else { return HeaderOutcome::OtherText };
            self.una_delimiters = Some(una.delimiters);
            self.has_segments = false;
            self.awaits_header = true;
            visit(EdiPiece::Advice(at..at + una.len));
            return HeaderOutcome::Passed(at + una.len);
        };

        if tag == b"ISA" {
            let Ok(isa) = declaration::parse_isa(head) else { return HeaderOutcome::OtherText };
            self.begin_segments(isa.delimiters, header.level);
            // Two of an ISA's values are delimiters, which must be read as text.
            let plain = EdiDelimiters { component: None, repetition: None, ..isa.delimiters };
            let syntax = &Syntax::new(plain);
            let span = at..at + isa.len;
            visit(EdiPiece::Segment(ScannedSegment { span, tag, role, syntax, payload: None }));
            return HeaderOutcome::Passed(at + isa.len_with_terminator);
        }
        let delimiters = if keeps_delimiters && header.level != EnvelopeLevel::Interchange {
            self.syntax.delimiters
        } else if self.standard.is_x12() {
            declaration::infer_x12(head, separator, &self.profile_delimiters)
        } else {
            self.edifact_delimiters(head, separator, header.level)
        };
        if delimiters.element != separator || delimiters.validate().is_err() {
            return HeaderOutcome::OtherText;
        }
        self.begin_segments(delimiters, header.level);
        HeaderOutcome::SegmentFollows
    }

    fn edifact_delimiters(
        &self,
        head: &[u8],
        separator: Delimiter,
        level: EnvelopeLevel,
    ) -> EdiDelimiters {
        let declared = self.una_delimiters.filter(|declared| declared.element == separator);
        let mut delimiters = declared
            .unwrap_or_else(|| declaration::edifact_defaults(separator, &self.profile_delimiters));
        if let Some(line_break) = declaration::line_break_terminator(head, delimiters) {
            delimiters.terminator = line_break;
        }
        let mut version = Vec::new();
        Syntax::new(delimiters).value(head, 1, 2, &mut version);
        if level != EnvelopeLevel::Interchange || !matches!(version[..], [b'4'..=b'9', ..]) {
            delimiters.repetition =
                declaration::named_delimiter(self.profile_delimiters.repetition);
        }
        delimiters
    }

    fn begin_segments(&mut self, delimiters: EdiDelimiters, outermost: EnvelopeLevel) {
        self.syntax = Syntax::new(delimiters);
        self.outermost = outermost;
        self.has_segments = true;
        self.awaits_header = false;
    }

    /// Where the text at `at`, which is no EDI, ends: before a header, or after a word at the limit.
    fn text_end(&self, bounds: &Bounds<'_>, at: usize) -> usize {
        let text = bounds.window.bytes;
        let begins_piece = |&start: &usize| {
            let rest = &text[start..];
            let follows_word =
                text[start - 1].is_ascii_alphanumeric() || !text[start - 1].is_ascii();
            let may_be_header = rest.starts_with(b"GS") || rest.starts_with(b"ST");
            !follows_word
                && (start >= bounds.limit
                    || may_be_header && starts_with_header(self.standard, rest))
        };
        (at + 1..bounds.next_header).find(begins_piece).unwrap_or(bounds.next_header)
    }

    #[inline]
    fn scan_segment(
        &mut self,
        bounds: &Bounds<'_>,
        at: usize,
        visit: &mut impl FnMut(EdiPiece<'_>),
    ) -> Option<usize> {
        let text = bounds.window.bytes;
        let syntax = &self.syntax;
        let terminator_len = syntax.delimiters.terminator.byte_len();
        let (mut end, mut next) = match syntax.segment_end(&text[..bounds.next_header], at) {
            Some(end) => (end, end + terminator_len),
            None => (bounds.next_header, bounds.next_header),
        };
        if end >= bounds.limit && !bounds.window.last {
            return None;
        }
        let segment = &text[at..end];
        let plain_len =
            segment.iter().take_while(|&&byte| syntax.class(byte) == ByteClass::Text).count();
        let tag = match segment.get(plain_len) {
            Some(&byte) if !syntax.class(byte).ends_value() => {
                syntax.read_value(segment, 0, &mut self.tag);
                &self.tag
            }
            _ => &segment[..plain_len],
        };
        let tag = tag.trim_ascii();
        let role = (self.standard.role)(tag);

        let mut payload = None;
        if let Some(object) = &mut self.object {
            object.segments -= 1;
        }
        match role {
            SegmentRole::Binary(element) => {
                if let Some(first) = syntax.element_span(text, at..end, element) {
                    let stated_len = number_in(syntax, segment, element - 1, 1).unwrap_or(0);
                    let stated_end = first.start + stated_len;
                    if stated_end >= bounds.limit && !bounds.window.last {
                        return None;
                    }
                    let after = syntax.skip_breaks(text, stated_end.min(text.len()));
                    if syntax.delimiters.terminator.is_prefix_of(&text[after..]) {
                        (end, next) = (stated_end, after + terminator_len);
                    }
                    payload = Some(first.start..end);
                    end = first.start;
                }
            }
            SegmentRole::Package => {
                let segments = number_in(syntax, segment, 4, 2).unwrap_or(0);
                self.object =
                    number_in(syntax, segment, 4, 1).map(|len| AwaitedObject { segments, len });
            }
            SegmentRole::Trailer(trailer) if trailer.level <= self.outermost => {
                self.awaits_header = true;
                self.una_delimiters.take_if(|_| trailer.level == EnvelopeLevel::Interchange);
            }
            _ => {}
        }
        visit(EdiPiece::Segment(ScannedSegment { span: at..end, tag, role, syntax, payload }));
        Some(next)
    }
}

/// How far a piece can reach.
struct Bounds<'a> {
    window: Window<'a>,
    /// No piece begins here or later.
    limit: usize,
    /// A certain header ends whatever stands before it.
    next_header: usize,
}

enum HeaderOutcome {
    /// It has been visited, and ends here.
    Passed(usize),
    SegmentFollows,
    OtherText,
}

fn number_in(syntax: &Syntax, segment: &[u8], element: usize, component: usize) -> Option<usize> {
    let mut value = Vec::new();
    syntax.value(segment, element, component, &mut value);
    let number = str::from_utf8(&value).ok()?.trim().parse().ok()?;
    (number <= MAX_PAYLOAD_LEN).then_some(number)
}

/// The object begins at `at` or on the next line, and a UNP follows it.
fn find_object(text: &[u8], at: usize, len: usize) -> Option<Span> {
    let line_break_len = match text[at..] {
        [b'\r', b'\n', ..] => 2,
        [b'\n', ..] => 1,
        _ => 0,
    };
    let is_before_unp = |object: &Span| {
        text.get(object.end..).is_some_and(|rest| rest.trim_ascii_start().starts_with(b"UNP"))
    };
    [at + line_break_len, at].map(|start| start..start + len).into_iter().find(is_before_unp)
}
