//! The fast way through segments of which nothing is to be said. It gives up at any other.

use recordmill_core::scan::{ExtraBytes, MatchList};
use recordmill_core::{Charset, JsonBuffer, Span};

use super::decoder::EdiDecoder;
use recordmill_definitions::edi::syntax::ByteClass;
use recordmill_definitions::schema::{FastCheck, SegmentSchema, ValueSyntax};

/// A value's place is its element times 16, plus its component. Those with a bit of this are left to the careful way.
const FAR: usize = 0x408;
const PLACES: usize = 0x400;
const WIDE: usize = 32;
/// The text of a stretch has at most eight times its length.
type Draft = [u8; (1 << 16) + 2 * WIDE];

/// What a byte does to the place. The first two are joined to it, before it goes up by one.
const COMPONENT: u8 = 0;
const ELEMENT: u8 = 15;
const TERMINATOR: u8 = 16;
const OTHER: u8 = 17;

/// What follows the tag in a key, up to the value's opening quote. The last byte is its length.
const SUFFIXES: [[u8; 8]; PLACES] = {
    let (mut suffixes, mut place) = ([[0; 8]; PLACES], 0);
    while place < PLACES {
        let (tens, ones) = (b'0' + (place / 160) as u8, b'0' + (place / 16 % 10) as u8);
        suffixes[place] = match place % 16 {
            0 => [tens, ones, b'"', b':', b'"', 0, 0, 5],
            component => [tens, ones, b'_', b'1' + component as u8, b'"', b':', b'"', 7],
        };
        place += 1;
    }
    suffixes
};

/// All stands in one allocation, so that one register reaches it. Indexes of 16 bits need no checks.
pub struct Usual {
    hits: MatchList,
    /// The first hit that has not been passed.
    next: usize,
    steps: [u8; 256],
    suffixes: [[u8; 8]; PLACES],
    /// The stretch, and after it a letter.
    text: [u8; (1 << 16) + 2 * WIDE],
    draft: Draft,
}

impl Usual {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            hits: MatchList::default(),
            next: 0,
            steps: [OTHER; 256],
            suffixes: SUFFIXES,
            text: [0; _],
            draft: [0; _],
        })
    }

    /// Readies it for another input, or other delimiters.
    pub fn begin(&mut self, decoder: &EdiDecoder) {
        (self.hits.len, self.steps) = (0, [OTHER; 256]);
        for (class, delimiter) in
            decoder.syntax.delimiters.all().filter(|(_, delimiter)| delimiter.len() == 1)
        {
            self.steps[usize::from(delimiter.lead())] = match class {
                ByteClass::Component => COMPONENT,
                ByteClass::Element => ELEMENT,
                ByteClass::Terminator => TERMINATOR,
                _ => OTHER,
            };
        }
    }

    /// Adds the segments at the start of `span`, each with a comma before it but for the first `skipped` byte.
    /// Returns where it has stopped, and how many they were.
    #[inline]
    pub fn write(
        &mut self,
        decoder: &EdiDecoder,
        input: &[u8],
        Span { mut start, end }: Span,
        mut skipped: usize,
        out: &mut JsonBuffer,
    ) -> (usize, u64) {
        let mut count = 0;
        loop {
            let span = self.reach(decoder, input, start..end);
            let (at, len, more) = self.segments(decoder, span);
            if more > 0 {
                out.raw(&self.draft[std::mem::take(&mut skipped)..len]);
            }
            (start, count) = (self.hits.start + at, count + more);
            if more == 0 || start >= end {
                return (start, count);
            }
        }
    }

    /// Makes sure that the stretch has the start of `span` and some more, and gives the span within it.
    #[inline(always)]
    fn reach(&mut self, decoder: &EdiDecoder, input: &[u8], span: Span) -> Span {
        if span.start < self.hits.start
            || span.end.min(span.start + MatchList::STRETCH / 16) > self.hits.start + self.hits.len
        {
            self.load(decoder, input, span.start);
        }
        while self.hits.get(self.next) < span.start - self.hits.start {
            self.next += 1;
        }
        span.start - self.hits.start..self.hits.len.min(span.end - self.hits.start)
    }

    #[inline(never)]
    fn load(&mut self, decoder: &EdiDecoder, input: &[u8], start: usize) {
        let (mut bytes, stretch) =
            (*b"\"\"\"\"\"\"\\", &input[start..input.len().min(start + MatchList::STRETCH)]);
        bytes
            .iter_mut()
            .zip(decoder.syntax.delimiters.all())
            .for_each(|(byte, (_, delimiter))| *byte = delimiter.lead());
        let is_utf8 = decoder.charset == Charset::Utf8
            && bytes.is_ascii()
            && simdutf8::compat::from_utf8(stretch)
                .err()
                .is_none_or(|error| error.error_len().is_none());
        self.hits.scan::<7, 16>(
            input,
            start,
            bytes,
            if is_utf8 { ExtraBytes::CONTROLS } else { ExtraBytes::CONTROLS_AND_NON_ASCII },
        );
        self.text[..stretch.len()].copy_from_slice(stretch);
        (self.text[stretch.len()], self.next) = (b'A', 0);
    }

    #[inline(always)]
    fn hit(&self, index: usize) -> (usize, u8) {
        let at = self.hits.get(index);
        (at, self.steps[usize::from(self.text[at])])
    }

    /// The tag from `start` to `end`, and its length, if it is a sound one.
    #[inline(always)]
    fn tag(&self, start: usize, end: usize, shortest: usize) -> Option<(u32, usize)> {
        let (tag, len) =
            (u32::from_le_bytes(*self.text[start as u16 as usize..].first_chunk()?), end - start);
        ((shortest..=3).contains(&len) && is_tag(tag, len)).then_some((tag, len))
    }

    /// Returns where it has stopped, the draft's length, and the number of segments.
    #[inline(never)]
    fn segments(
        &mut self,
        decoder: &EdiDecoder,
        Span { mut start, end: limit }: Span,
    ) -> (usize, usize, u64) {
        let (mut next, mut written, mut count, shortest) =
            (self.next, 0, 0, if decoder.dialect.is_x12() { 2 } else { 3 });
        'segments: while start < limit {
            let (mut end, mut step) = self.hit(next);
            if end == start && matches!(self.text[end], b'\r' | b'\n') {
                (start, next) = (start + 1, next + 1);
                continue;
            }
            let Some((tag, tag_len)) = self.tag(start, end, shortest).filter(|_| step != COMPONENT)
            else {
                break;
            };
            let slot = &mut self.draft[written as u16 as usize..];
            slot[..16].copy_from_slice(b",{\"tag\":\"\0\0\0\0\0\0\0");
            slot[9..13].copy_from_slice(&tag.to_le_bytes());
            let (key, key_len) = (
                (u64::from(u32::from_le_bytes(*b"\",\"\0")) | u64::from(tag) << 24).to_le_bytes(),
                (3 + tag_len) % 8,
            );
            let (mut to, mut place, mut hit) = (written + 9 + tag_len, 0, next);
            while step <= ELEMENT {
                (place, hit) = ((place | usize::from(step)) + 1, hit + 1);
                if place & FAR != 0 {
                    break 'segments;
                }
                let at = end + 1;
                (end, step) = self.hit(hit);
                if end == at && step != OTHER {
                    continue;
                }
                let (suffix, slot) =
                    (self.suffixes[place % PLACES], &mut self.draft[to as u16 as usize..]);
                let value = key_len + usize::from(suffix[7] % 8);
                slot[..8].copy_from_slice(&key);
                slot[key_len..][..8].copy_from_slice(&suffix);
                slot[value..][..WIDE].copy_from_slice(&self.text[at..][..WIDE]);
                if step != OTHER && end - at <= WIDE {
                    to += value + (end - at);
                    continue;
                }
                let Some((last, value_end)) =
                    self.rest_of_value(decoder, limit, hit, at, to + value)
                else {
                    break 'segments;
                };
                (hit, (end, step), to) =
                    (last, self.hit(last), if value_end > to + value { value_end } else { to });
            }
            if step != TERMINATOR || end >= limit {
                break;
            }
            self.draft[to as u16 as usize..][..2].copy_from_slice(b"\"}");
            (start, next, written, count) = (end + 1, hit + 1, to + 2, count + 1);
        }
        self.next = next;
        (start, written, count)
    }

    /// The end of the segment at the start of `span`, if it surely has no fault, and fits `definition`.
    #[inline(always)]
    pub fn passes(
        &mut self,
        decoder: &EdiDecoder,
        input: &[u8],
        span: Span,
        definition: &SegmentSchema,
    ) -> Option<usize> {
        let (Span { start, end: limit }, is_x12) =
            (self.reach(decoder, input, span), decoder.dialect.is_x12());
        let (mut hit, mut place, mut filled) = (self.next, 0, 0u64);
        let (mut end, mut step) = self.hit(hit);
        // The schema has known the tag, so that is sound.
        if step == COMPONENT || !(if is_x12 { 2 } else { 3 }..=3).contains(&(end - start)) {
            return None;
        }
        while step <= ELEMENT {
            (place, hit) = ((place | usize::from(step)) + 1, hit + 1);
            let at = end + 1;
            (end, step) = self.hit(hit);
            let glance = definition
                .fast_checks
                .get(place)
                .filter(|_| place & FAR == 0)
                .unwrap_or(&FastCheck::ACCEPTS_NOTHING);
            if step == OTHER {
                // Its text as JSON is no shorter than the value.
                let (last, _) = self
                    .rest_of_value(decoder, limit, hit, at, 0)
                    .filter(|&(_, len)| (1..=glance.max_len.into()).contains(&len))?;
                (hit, (end, step)) = (last, self.hit(last));
            } else if end == at {
                if place & FAR != 0
                    || if step == COMPONENT { glance.is_required } else { place % 16 != 0 }
                {
                    return None;
                }
                continue;
            } else if end - at > glance.max_len.into()
                && (place & FAR != 0
                    || !definition.accepts_value(
                        place / 16,
                        place % 16,
                        &self.text[at..end],
                        &ValueSyntax::new(decoder.dialect, &decoder.syntax, decoder.charset),
                        &self.text[start..limit],
                    ))
            {
                return None;
            }
            filled |= 1 << (place / 16);
            if glance.needs_later_component && step != COMPONENT {
                return None;
            }
        }
        (step == TERMINATOR && end < limit && definition.accepts_elements(filled.into())).then(
            || {
                self.next = hit + 1;
                self.hits.start + end + 1
            },
        )
    }

    /// Writes a value that is long, or has more than plain text. Returns the hit that ends it, and the draft's length.
    #[inline(never)]
    fn rest_of_value(
        &mut self,
        decoder: &EdiDecoder,
        limit: usize,
        mut hit: usize,
        mut at: usize,
        mut to: usize,
    ) -> Option<(usize, usize)> {
        let (hits, text, draft) = (&self.hits, &self.text[..limit], &mut self.draft);
        let mut is_released = false;
        loop {
            let end = hits.get(hit);
            let (byte, plain) = (*text.get(end)?, &text[at..end]);
            let class = decoder.syntax.class(byte);
            if class == ByteClass::Lead || is_released && (class == ByteClass::Text || end > at) {
                return None;
            }
            draft.get_mut(to..to + plain.len())?.copy_from_slice(plain);
            to += plain.len();
            let (bytes, len) = match (class, byte) {
                (ByteClass::Break, _) => ([0; 2], 0),
                (ByteClass::Release, _) if !is_released => ([0; 2], 0),
                _ if class != ByteClass::Text && !is_released => return Some((hit, to)),
                (_, b'"' | b'\\') => ([b'\\', byte], 2),
                (_, b' '..0x80) => ([byte, 0], 1),
                (_, 0xA0..) if decoder.charset == Charset::Latin1 => {
                    ([0xC0 | byte >> 6, 0x80 | byte & 0x3F], 2)
                }
                _ => return None,
            };
            is_released = if class == ByteClass::Break { is_released } else { len == 0 };
            draft.get_mut(to..to + 2)?.copy_from_slice(&bytes);
            (to, at, hit) = (to + len, end + 1, hit + 1);
        }
    }
}

/// Whether the first `len` bytes are a capital, and then capitals or digits.
#[inline(always)]
fn is_tag(bytes: u32, len: usize) -> bool {
    let within = |low: u8, high: u8| {
        (bytes & 0x007F_7F7F).wrapping_add(0x0001_0101 * u32::from(0x80 - low))
            & !(bytes & 0x007F_7F7F).wrapping_add(0x0001_0101 * u32::from(0x7F - high))
    };
    let wanted = 0x0080_8080 >> (8 * (3 - len));
    (within(b'A', b'Z') | within(b'0', b'9') & !0xFF) & !bytes & wanted == wanted
}
