//! Finds the values of a segment where they are written.

use std::iter;

use recordmill_core::Span;
use recordmill_definitions::edi::{ByteClass, ElementPosition};
use recordmill_parsers::ScannedSegment;

use crate::redact::written_number::units_of;

#[derive(Clone, Copy)]
pub enum Decimals {
    Written,
    /// Two places are implied, unless the sender has written a point.
    Cents,
}

#[derive(Clone, Copy)]
pub struct SegmentValues<'a> {
    /// The window that the segment stands in.
    pub text: &'a [u8],
    pub segment: &'a ScannedSegment<'a>,
}

impl<'a> SegmentValues<'a> {
    /// Each value with its release characters and line breaks. The tag is the first.
    pub fn spans(self) -> impl Iterator<Item = (ElementPosition, Span)> {
        let text = &self.text[..self.segment.span.end];
        let syntax = self.segment.syntax;
        let mut next = Some((ElementPosition::default(), self.segment.span.start));
        iter::from_fn(move || {
            let (position, start) = next?;
            let plain_end = start
                + text[start..]
                    .iter()
                    .take_while(|&&byte| syntax.class(byte) == ByteClass::Text)
                    .count();
            let (class, end, after) = match text.get(plain_end).map(|&byte| syntax.class(byte)) {
                Some(class) if class.ends_value() => (class, plain_end, plain_end + 1),
                _ => {
                    let stop = syntax.read_value(text, plain_end, &mut Vec::new());
                    (stop.class, stop.end, stop.next)
                }
            };
            let mut following = position;
            // An ISA may hold its terminator, which then ends no element.
            following.advance(if class == ByteClass::Terminator {
                ByteClass::Component
            } else {
                class
            });
            next = (end < text.len()).then_some((following, after));
            Some((position, start..end))
        })
    }

    /// Both numbers count from 1. An empty value has no span.
    pub fn span(self, element: usize, component: usize) -> Option<(ElementPosition, Span)> {
        let wanted = ElementPosition { element, repetition: 0, component: component - 1 };
        let found = self.spans().find(|(position, _)| *position >= wanted);
        found.filter(|(position, span)| *position == wanted && !span.is_empty())
    }

    /// An element's first component as it is written.
    pub fn code(self, element: usize) -> &'a [u8] {
        self.span(element, 1).map_or(b"", |(_, span)| self.text[span].trim_ascii())
    }

    /// The value's key in a record, such as `QTY01_2`, without any repetition.
    pub fn key(self, position: ElementPosition) -> String {
        let suffix = ElementPosition { repetition: 0, ..position }.suffix();
        format!("{}{suffix}", String::from_utf8_lossy(self.segment.tag))
    }
}

/// The value of an amount, in units. The decimal mark may be a point or a comma.
pub fn parse_amount(written: &[u8], decimals: Decimals) -> Option<i128> {
    let mut plain = [0; 40];
    let mut len = 0;
    for &byte in written.iter().filter(|byte| !byte.is_ascii_whitespace()) {
        if byte.is_ascii_alphabetic() || len == plain.len() {
            return None;
        }
        plain[len] = if byte == b',' { b'.' } else { byte };
        len += 1;
    }
    let units = units_of(&plain[..len])?;
    Some(match decimals {
        Decimals::Cents if !plain.contains(&b'.') => units / 100,
        Decimals::Cents | Decimals::Written => units,
    })
}
