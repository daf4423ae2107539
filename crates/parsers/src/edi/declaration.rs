//! Where delimiters come from: the UNA, the ISA, the standard's defaults, or the profile.
//!
//! A header may be wrapped at any byte, so line breaks inside one are skipped.

use recordmill_core::Span;
use recordmill_core::edi::{Delimiter, DelimiterError, EdiDelimiters};
use recordmill_core::quoted;
use recordmill_definitions::edi::{ISA_WIDTHS, Syntax, is_line_break};
use recordmill_settings::{Character, Delimiters as DelimiterSettings};

/// No valid UNA, UNB or ISA is longer, however it is wrapped.
pub const MAX_HEADER_LEN: usize = 600;

/// The indexes of ISA11, ISA12 and ISA16.
const ISA_REPETITION: usize = 10;
const ISA_VERSION: usize = 11;
const ISA_COMPONENT: usize = 15;
/// From this version on, ISA11 is the repetition separator.
const FIRST_REPEATING_VERSION: u32 = 402;

/// Why a header cannot be read. Each text follows "this ISA cannot be read:" or the like.
#[derive(Debug, thiserror::Error)]
pub enum HeaderError {
    #[error("it breaks off")]
    CutOff,
    #[error("it breaks off, and another header follows")]
    Interrupted,
    #[error("it has fewer than 16 elements")]
    TooFewElements,
    #[error("no terminator {} ends it", quoted(terminator.text()))]
    Unterminated { terminator: Delimiter },
    #[error("{} follows the tag, but the element separator is {}", quoted(found.text()), quoted(expected.text()))]
    WrongSeparator { found: Delimiter, expected: Delimiter },
    #[error(transparent)]
    Delimiters(#[from] DelimiterError),
}

/// Reads the characters of a header, without the line breaks between them.
struct HeaderCursor<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> HeaderCursor<'a> {
    /// A cursor after the three letters that `text` starts with.
    fn after_tag(text: &'a [u8]) -> Result<Self, HeaderError> {
        let mut cursor = Self { text, at: 0 };
        for _ in 0..3 {
            cursor.next()?;
        }
        Ok(cursor)
    }

    fn next(&mut self) -> Result<Delimiter, HeaderError> {
        self.at += self.text[self.at..].iter().take_while(|&&byte| is_line_break(byte)).count();
        let next = Delimiter::first_of(&self.text[self.at..]).ok_or(HeaderError::CutOff)?;
        self.at += next.byte_len();
        Ok(next)
    }

    /// Reads the terminator. A line break is that, unless it only wraps the line before a symbol.
    fn terminator(&mut self) -> Result<Delimiter, HeaderError> {
        let rest = &self.text[self.at..];
        let gap_len = rest.iter().take_while(|byte| b" \r\n".contains(byte)).count();
        let (gap, after_gap) = rest.split_at(gap_len);
        let symbol_follows = Delimiter::first_of(after_gap).is_some_and(Delimiter::is_symbol);
        let only_wraps = symbol_follows && !gap.contains(&b' ');
        if !gap.iter().copied().any(is_line_break) || only_wraps {
            return self.next();
        }
        self.at += gap_len;
        Ok(Delimiter::byte(if gap.contains(&b'\n') { b'\n' } else { b'\r' }))
    }
}

/// A UNA.
pub struct ServiceStringAdvice {
    pub delimiters: EdiDelimiters,
    /// Its length in bytes.
    pub len: usize,
    /// Whether it has only five characters, because the blank before the terminator was lost.
    pub is_short: bool,
}

pub fn parse_una(text: &[u8]) -> Result<ServiceStringAdvice, HeaderError> {
    let mut cursor = HeaderCursor::after_tag(text)?;
    let component = cursor.next()?;
    let element = cursor.next()?;
    let _decimal_mark = cursor.next()?;
    let release = cursor.next()?;
    let fifth = cursor.next()?;

    let rest = &text[cursor.at..];
    let tag_follows = rest.trim_ascii_start().starts_with(b"U");
    // A line break here may be the terminator itself.
    let line_ends = rest.first().is_some_and(|&byte| is_line_break(byte));
    let is_short = tag_follows && fifth.is_symbol() && (!line_ends || fifth.first_byte() == b'\'');
    let terminator = if is_short { fifth } else { cursor.terminator()? };

    let unless_blank = |delimiter: Delimiter| (delimiter.first_byte() != b' ').then_some(delimiter);
    let delimiters = EdiDelimiters {
        element,
        terminator,
        component: Some(component),
        repetition: None,
        release: unless_blank(release),
    };
    delimiters.validate()?;
    // Before version 4 the fifth place is reserved, and senders fill it with anything.
    let delimiters = with_repetition_if_valid(delimiters, unless_blank(fifth));
    Ok(ServiceStringAdvice { delimiters, len: cursor.at, is_short })
}

pub struct IsaHeader {
    pub delimiters: EdiDelimiters,
    pub elements: Vec<Vec<u8>>,
    /// Where each element stands in the header.
    pub spans: Vec<Span>,
    pub len: usize,
    pub len_with_terminator: usize,
}

/// Reads an ISA by its element separators, and not by its fixed widths, which senders get wrong.
pub fn parse_isa(text: &[u8]) -> Result<IsaHeader, HeaderError> {
    let mut cursor = HeaderCursor::after_tag(text)?;
    let element = cursor.next()?;
    let mut elements = vec![Vec::new(); ISA_WIDTHS.len()];
    let mut spans = Vec::with_capacity(ISA_WIDTHS.len());
    for value in &mut elements[..ISA_COMPONENT] {
        let start = cursor.at;
        loop {
            let next = cursor.next().map_err(|_| HeaderError::TooFewElements)?;
            if next == element {
                break;
            }
            value.extend_from_slice(next.as_bytes());
        }
        spans.push(start..cursor.at - element.byte_len());
    }
    let component = cursor.next()?;
    spans.push(cursor.at - component.byte_len()..cursor.at);
    elements[ISA_COMPONENT] = component.as_bytes().into();
    let len = cursor.at;
    let terminator = cursor.terminator()?;
    let mut delimiters = EdiDelimiters {
        element,
        terminator,
        component: Some(component),
        repetition: None,
        release: None,
    };
    delimiters.validate()?;

    let version =
        str::from_utf8(&elements[ISA_VERSION]).ok().and_then(|text| text.trim().parse().ok());
    if version.is_some_and(|version: u32| version >= FIRST_REPEATING_VERSION) {
        let value = &elements[ISA_REPETITION];
        let repetition = Delimiter::first_of(value).filter(|first| first.byte_len() == value.len());
        delimiters = with_repetition_if_valid(delimiters, repetition);
    }
    Ok(IsaHeader { delimiters, elements, spans, len, len_with_terminator: cursor.at })
}

/// The delimiters of an EDIFACT header that has no UNA. `separator` follows its tag.
pub fn edifact_defaults(separator: Delimiter, profile: &DelimiterSettings) -> EdiDelimiters {
    let defaults = if separator == EdiDelimiters::INFORMATION_SEPARATORS.element {
        EdiDelimiters::INFORMATION_SEPARATORS
    } else {
        EdiDelimiters::EDIFACT
    };
    with_profile(defaults, profile)
}

/// The delimiters of an X12 group or message that has no ISA. Nothing shows a component
/// separator, so values stay whole unless the profile names one.
pub fn infer_x12(text: &[u8], element: Delimiter, profile: &DelimiterSettings) -> EdiDelimiters {
    let is_in_header = |byte: &u8| {
        byte.is_ascii_alphanumeric()
            || b" -_./@".contains(byte)
            || element.as_bytes().contains(byte)
    };
    let header_end = text.iter().take_while(|byte| is_in_header(byte)).count();
    let terminator =
        HeaderCursor { text, at: header_end }.terminator().unwrap_or(Delimiter::byte(b'~'));
    let seen =
        EdiDelimiters { element, terminator, component: None, repetition: None, release: None };
    with_profile(seen, profile)
}

/// The line break that ends the UNB at the start of `text`, if that has no terminator.
pub fn line_break_terminator(text: &[u8], delimiters: EdiDelimiters) -> Option<Delimiter> {
    let line_end = text.iter().position(|&byte| is_line_break(byte))?;
    let next_line = text[line_end..].trim_ascii_start();
    let after_tag = next_line.strip_prefix(b"UNH").or(next_line.strip_prefix(b"UNG"))?;
    let is_unterminated = Syntax::new(delimiters).segment_end(&text[..line_end], 0).is_none();
    let line_break = HeaderCursor { text, at: line_end }.terminator().ok()?;
    (is_unterminated && delimiters.element.is_prefix_of(after_tag)).then_some(line_break)
}

/// The delimiter that a profile's key names. An absent key and an empty one both give `None`.
pub fn named_delimiter(key: Option<Character>) -> Option<Delimiter> {
    key?.0.map(Delimiter::from)
}

/// `defaults`, with those that the profile names in their place.
fn with_profile(defaults: EdiDelimiters, profile: &DelimiterSettings) -> EdiDelimiters {
    // An empty key turns an optional delimiter off.
    let optional = |key: Option<Character>, default| {
        if key.is_some() { named_delimiter(key) } else { default }
    };
    let delimiters = EdiDelimiters {
        element: named_delimiter(profile.element).unwrap_or(defaults.element),
        terminator: named_delimiter(profile.terminator).unwrap_or(defaults.terminator),
        component: optional(profile.component, defaults.component),
        repetition: named_delimiter(profile.repetition),
        release: optional(profile.release, defaults.release),
    };
    if profile.repetition.is_some() {
        delimiters
    } else {
        with_repetition_if_valid(delimiters, defaults.repetition)
    }
}

/// Adds a repetition separator, unless the delimiters would be invalid with it.
fn with_repetition_if_valid(
    delimiters: EdiDelimiters,
    repetition: Option<Delimiter>,
) -> EdiDelimiters {
    let repeating = EdiDelimiters { repetition, ..delimiters };
    if repeating.validate().is_ok() { repeating } else { delimiters }
}
