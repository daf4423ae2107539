//! Reads segments and values by an interchange's delimiters.
//!
//! This is the plain way, one byte at a time, which every fast path must agree with. A line break
//! that is no delimiter is ignored wherever it stands, since senders wrap their files at a fixed
//! width.

use recordmill_core::Span;
use recordmill_core::edi::EdiDelimiters;

use super::byte_class::ByteClass;
use super::position::ElementPosition;

/// An interchange's delimiters, with the class of each byte under them.
#[derive(Clone)]
pub struct Syntax {
    pub delimiters: EdiDelimiters,
    classes: [ByteClass; 256],
}

/// What ended a value.
pub struct ValueEnd {
    /// The delimiter's class. The end of the text counts as a terminator.
    pub class: ByteClass,
    /// Where the delimiter stands.
    pub end: usize,
    /// Where the next value begins.
    pub next: usize,
    /// Where a release character stood before plain text, if one did.
    pub needless_release: Option<usize>,
}

impl Syntax {
    pub fn new(delimiters: EdiDelimiters) -> Self {
        let mut classes = [ByteClass::Text; 256];
        classes[usize::from(b'\r')] = ByteClass::Break;
        classes[usize::from(b'\n')] = ByteClass::Break;
        for (role, delimiter) in delimiters.all() {
            let class = if delimiter.byte_len() == 1 { role.into() } else { ByteClass::Lead };
            classes[usize::from(delimiter.first_byte())] = class;
        }
        Self { delimiters, classes }
    }

    #[inline(always)]
    pub fn class(&self, byte: u8) -> ByteClass {
        self.classes[usize::from(byte)]
    }

    /// Whether the byte is white space that may be skipped before a segment.
    #[inline(always)]
    pub fn is_blank(&self, byte: u8) -> bool {
        byte <= b' ' && (is_line_break(byte) || self.class(byte) == ByteClass::Text)
    }

    /// Skips the line breaks at `at`, unless they are the terminator.
    pub fn skip_breaks(&self, text: &[u8], at: usize) -> usize {
        at + text[at..].iter().take_while(|&&byte| self.class(byte) == ByteClass::Break).count()
    }

    /// Whether the character after `text` is released, because an odd number of release characters
    /// ends `text`.
    #[inline(always)]
    pub fn releases_next(&self, mut text: &[u8]) -> bool {
        let Some(release) = &self.delimiters.release else { return false };
        let mut released = false;
        while let [before @ .., last] = text {
            text = match self.class(*last) {
                ByteClass::Break => before,
                ByteClass::Release => {
                    released = !released;
                    before
                }
                _ if release.byte_len() > 1 && text.ends_with(release.as_bytes()) => {
                    released = !released;
                    &text[..text.len() - release.byte_len()]
                }
                _ => break,
            };
        }
        released
    }

    /// The end of the segment that begins at `start`, before its terminator.
    pub fn segment_end(&self, text: &[u8], start: usize) -> Option<usize> {
        let terminator = self.delimiters.terminator;
        memchr::memchr_iter(terminator.first_byte(), &text[start..])
            .map(|offset| start + offset)
            .find(|&at| {
                terminator.is_prefix_of(&text[at..]) && !self.releases_next(&text[start..at])
            })
    }

    /// Replaces `value` with the value at `at`, without release characters and line breaks.
    pub fn read_value(&self, text: &[u8], mut at: usize, value: &mut Vec<u8>) -> ValueEnd {
        value.clear();
        let mut needless_release = None;
        loop {
            let plain = text[at..].iter().take_while(|&&byte| self.class(byte) == ByteClass::Text);
            let plain_end = at + plain.count();
            value.extend_from_slice(&text[at..plain_end]);
            at = plain_end;
            if at == text.len() {
                return ValueEnd {
                    class: ByteClass::Terminator,
                    end: at,
                    next: at,
                    needless_release,
                };
            }
            let (class, len) = self.classify(&text[at..]);
            match class {
                ByteClass::Break => at += 1,
                ByteClass::Text => {
                    value.push(text[at]);
                    at += 1;
                }
                ByteClass::Release => {
                    let release = at;
                    at = self.skip_breaks(text, at + len);
                    if at == text.len() {
                        needless_release = Some(release);
                        continue;
                    }
                    match self.classify(&text[at..]) {
                        (ByteClass::Text, _) => needless_release = Some(release),
                        (_, len) => {
                            value.extend_from_slice(&text[at..at + len]);
                            at += len;
                        }
                    }
                }
                _ => return ValueEnd { class, end: at, next: at + len, needless_release },
            }
        }
    }

    /// Replaces `value` with a component of an element's first repetition. Both count from 1, and a
    /// value that the segment lacks is empty.
    pub fn value(&self, segment: &[u8], element: usize, component: usize, value: &mut Vec<u8>) {
        if let Some(plain) = self.plain_value(segment, element, component) {
            return plain.clone_into(value);
        }
        let wanted = ElementPosition { element, repetition: 0, component: component - 1 };
        let mut position = ElementPosition::default();
        let mut at = 0;
        while position <= wanted {
            let stop = self.read_value(segment, at, value);
            if position == wanted {
                return;
            }
            if !position.advance(stop.class) {
                break;
            }
            at = stop.next;
        }
        value.clear();
    }

    /// Finds what [`Self::value`] gives without a copy, if only plain text and the separators of
    /// elements and components come before its end.
    #[inline]
    pub fn plain_value<'a>(
        &self,
        segment: &'a [u8],
        element: usize,
        component: usize,
    ) -> Option<&'a [u8]> {
        let wanted = (element, component);
        let mut position = (0, 1);
        let mut start = 0;
        for (end, &byte) in segment.iter().enumerate() {
            let next = match self.class(byte) {
                ByteClass::Text => continue,
                ByteClass::Component => (position.0, position.1 + 1),
                ByteClass::Element => (position.0 + 1, 1),
                ByteClass::Terminator => (usize::MAX, 1),
                _ => return None,
            };
            if next > wanted {
                return Some(if position == wanted { &segment[start..end] } else { b"" });
            }
            position = next;
            start = end + 1;
        }
        Some(if position == wanted { &segment[start..] } else { b"" })
    }

    /// Finds the tag and the first two values in one pass, if they are plain text in elements of
    /// their own. The framer needs no more of a message's header and trailer, or of a level.
    #[inline]
    pub fn plain_start<'a>(&self, segment: &'a [u8]) -> Option<[&'a [u8]; 3]> {
        let mut rest = segment;
        let tag = self.take_plain_element(&mut rest)?;
        let first = self.take_plain_element(&mut rest)?;
        let (second, after) = self.split_plain_text(rest);
        let has_ended = after.first().is_none_or(|&byte| self.class(byte).ends_value());
        has_ended.then_some([tag, first, second])
    }

    /// Takes a simple element and its separator off `text`.
    #[inline(always)]
    fn take_plain_element<'a>(&self, text: &mut &'a [u8]) -> Option<&'a [u8]> {
        let (element, after) = self.split_plain_text(text);
        let (&separator, rest) = after.split_first()?;
        *text = rest;
        (self.class(separator) == ByteClass::Element).then_some(element)
    }

    #[inline(always)]
    fn split_plain_text<'a>(&self, text: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        text.split_at(text.iter().take_while(|&&byte| self.class(byte) == ByteClass::Text).count())
    }

    /// Where an element's first component stands, in the segment at `segment` of `text`.
    pub fn element_span(&self, text: &[u8], segment: Span, element: usize) -> Option<Span> {
        let text = &text[..segment.end];
        let mut position = ElementPosition::default();
        let mut at = segment.start;
        loop {
            let stop = self.read_value(text, at, &mut Vec::new());
            if position.element == element {
                return Some(at..stop.end);
            }
            if !position.advance(stop.class) {
                return None;
            }
            at = stop.next;
        }
    }

    /// The class and length of what `text` starts with.
    #[inline]
    fn classify(&self, text: &[u8]) -> (ByteClass, usize) {
        match self.class(text[0]) {
            ByteClass::Lead => (self.delimiters.all())
                .find(|(_, delimiter)| delimiter.is_prefix_of(text))
                .map_or((ByteClass::Text, 1), |(role, delimiter)| {
                    (role.into(), delimiter.byte_len())
                }),
            class => (class, 1),
        }
    }
}

#[inline(always)]
pub fn is_line_break(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// Whether the text has the form of a tag: two or three capitals or digits.
pub fn is_tag(text: impl AsRef<[u8]>) -> bool {
    let text = text.as_ref();
    let is_allowed = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit();
    (2..=3).contains(&text.len()) && text.iter().all(is_allowed)
}
