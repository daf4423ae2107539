//! Decodes and checks ordinary segments. It declines anything unusual, and leaves that to the slow
//! path, which alone reports faults.
//!
//! The input is taken in stretches. One SIMD scan lists a stretch's *hits*: its delimiters, and the
//! bytes that cannot be copied into JSON as they are. The loops then jump from hit to hit. They
//! write into the room of a `Draft`, which the text of a stretch always fits. A segment counts only
//! once it is complete, so a declined one leaves no trace.
//!
//! A value's *place* is its element times 16, plus its component.

use std::{hint, mem};

use recordmill_core::edi::DelimiterRole;
use recordmill_core::projection::KeySet;
use recordmill_core::scan::{ExtraBytes, MatchList, with_wide_instructions};
use recordmill_core::{Charset, DraftRoom, JsonBuffer, Span};
use recordmill_definitions::edi::ByteClass;
use recordmill_definitions::schema::{FastCheck, SegmentSchema};
use wide::u8x16;

use super::EdiDecoder;
use super::wanted::WantedValues;

/// A place with one of these bits is past element 63 or past the eighth component, and is declined.
const OUT_OF_RANGE: usize = 0x408;
pub const PLACES: usize = 0x400;
/// A value up to this length takes one copy.
const COPY_LEN: usize = 32;
/// Any 16-bit index has room for two copies after it, so the loops need no bounds checks.
type PaddedBuffer = [u8; (1 << 16) + 2 * COPY_LEN];

// The step of a hit: what it does to the place. The first two are OR-ed into the place, which then
// goes up by one. That reaches the next component, or the start of the next element.
const COMPONENT: u8 = 0;
const ELEMENT: u8 = 15;
const TERMINATOR: u8 = 16;
const OTHER: u8 = 17;

/// For each place, the text between two values, such as `","NAD02_1":"`. Zeros stand for the tag,
/// and the last byte is the text's length.
type KeyTable = [[u8; 16]; PLACES];

static KEYS_OF_SHORT_TAGS: KeyTable = key_table(2);
static KEYS_OF_LONG_TAGS: KeyTable = key_table(3);
/// Where the tag begins in an entry of a [`KeyTable`].
const TAG_IN_KEY: usize = 3;

const fn key_table(tag_len: usize) -> KeyTable {
    let mut keys = [*b"\",\"\0\0\0\0\0\0\0\0\0\0\0\0\0"; PLACES];
    let mut place = 0;
    while place < PLACES {
        let tens = b'0' + (place / 160) as u8;
        let ones = b'0' + (place / 16 % 10) as u8;
        let suffix: &[u8] = match place % 16 {
            0 => &[tens, ones, b'"', b':', b'"'],
            component => &[tens, ones, b'_', b'1' + component as u8, b'"', b':', b'"'],
        };
        let (_, after_tag) = keys[place].split_at_mut(TAG_IN_KEY + tag_len);
        after_tag.split_at_mut(suffix.len()).0.copy_from_slice(suffix);
        keys[place][15] = (TAG_IN_KEY + tag_len + suffix.len()) as u8;
        place += 1;
    }
    keys
}

/// All tables and buffers stand in one allocation, so that one register reaches them.
pub struct FastPath {
    hits: MatchList,
    /// The index of the first hit that has not been passed.
    next_hit: usize,
    /// The bytes that are hits, besides a range.
    needles: [u8; 7],
    /// The step of each byte.
    steps: [u8; 256],
    /// Whether only the `wanted` values are written.
    is_selective: bool,
    wanted: WantedValues,
    /// A copy of the stretch. A letter follows it, so that its end is a hit with the step `OTHER`.
    text: PaddedBuffer,
}

/// How far [`FastPath::write`] has come.
pub struct Written {
    /// The offset in the input after the last segment that was written.
    pub end: usize,
    pub segments: u64,
}

/// The segments that stand in the draft.
struct Drafted {
    /// The offset in the stretch after the last of them.
    end: usize,
    draft_len: usize,
    segments: u64,
}

/// Where a value that was not plain has ended.
struct DraftedValue {
    /// The index of the hit that is its delimiter.
    end_hit: usize,
    draft_len: usize,
}

impl FastPath {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            hits: MatchList::default(),
            next_hit: 0,
            needles: [0; _],
            steps: [OTHER; 256],
            is_selective: false,
            wanted: WantedValues::NONE,
            text: [0; _],
        })
    }

    /// Prepares for another batch of input, which may have other delimiters.
    pub fn reset(&mut self, decoder: &EdiDecoder, wanted_keys: &KeySet) {
        self.is_selective = self.wanted.set(wanted_keys);
        self.hits.len = 0;
        // Up to five delimiters take the places of the first quotes.
        self.needles = *b"\"\"\"\"\"\"\\";
        for (needle, (_, delimiter)) in self.needles.iter_mut().zip(decoder.syntax.delimiters.all())
        {
            *needle = delimiter.first_byte();
        }
        self.steps = [OTHER; 256];
        for (role, delimiter) in decoder.syntax.delimiters.all() {
            if delimiter.byte_len() == 1 {
                self.steps[usize::from(delimiter.first_byte())] = match role {
                    DelimiterRole::Component => COMPONENT,
                    DelimiterRole::Element => ELEMENT,
                    DelimiterRole::Terminator => TERMINATOR,
                    DelimiterRole::Repetition | DelimiterRole::Release => OTHER,
                };
            }
        }
    }

    /// Writes segments from the start of `span`, up to the first that it declines. Each has a
    /// comma before it, except the first if `omitted_commas` is 1.
    #[inline(always)]
    pub fn write(
        &mut self,
        decoder: &EdiDecoder,
        input: &[u8],
        span: Span,
        mut omitted_commas: usize,
        out: &mut JsonBuffer,
    ) -> Written {
        let mut at = span.start;
        let mut segments = 0;
        loop {
            let in_stretch = self.seek(decoder, input, at..span.end);
            let mut draft = out.draft();
            let drafted = if self.is_selective {
                self.draft_segments::<true>(decoder, in_stretch, omitted_commas, draft.room())
            } else {
                self.draft_segments::<false>(decoder, in_stretch, omitted_commas, draft.room())
            };
            draft.set_position(drafted.draft_len);
            if draft.commit().is_none() {
                self.next_hit = 0;
                return Written { end: at, segments };
            }
            omitted_commas = 0;
            at = self.hits.start + drafted.end;
            segments += drafted.segments;
            if drafted.segments == 0 || at >= span.end {
                return Written { end: at, segments };
            }
        }
    }

    /// Moves to the start of `span`, and returns the part of `span` that the stretch holds, as
    /// offsets in the stretch. It loads a new stretch if little of the old one is left.
    #[inline(always)]
    fn seek(&mut self, decoder: &EdiDecoder, input: &[u8], span: Span) -> Span {
        let wanted_end = span.end.min(span.start + MatchList::STRETCH / 16);
        if span.start < self.hits.start || wanted_end > self.hits.start + self.hits.len {
            self.load_stretch(decoder, input, span.start);
        }
        while self.hits.get(self.next_hit) < span.start - self.hits.start {
            self.next_hit += 1;
        }
        span.start - self.hits.start..self.hits.len.min(span.end - self.hits.start)
    }

    #[inline(never)]
    fn load_stretch(&mut self, decoder: &EdiDecoder, input: &[u8], start: usize) {
        let stretch = &input[start..input.len().min(start + MatchList::STRETCH)];
        let needles = self.needles;
        // Valid UTF-8 can be copied as it is. The stretch may end inside a character.
        let is_utf8 = decoder.charset == Charset::Utf8
            && needles.is_ascii()
            && simdutf8::compat::from_utf8(stretch)
                .err()
                .is_none_or(|error| error.error_len().is_none());
        let extra = if is_utf8 { ExtraBytes::CONTROLS } else { ExtraBytes::CONTROLS_AND_NON_ASCII };
        self.hits.scan(input, start, needles, extra);
        self.text[..stretch.len()].copy_from_slice(stretch);
        self.text[stretch.len()] = b'A';
        self.next_hit = 0;
    }

    /// The offset and the step of a hit.
    #[inline(always)]
    fn hit(&self, index: usize) -> (usize, u8) {
        let at = self.hits.get(index);
        (at, self.steps[usize::from(self.text[at])])
    }

    /// The bytes of the tag from `start` to `end`, and its length, if it is a valid one.
    #[inline(always)]
    fn tag(&self, start: usize, end: usize, min_len: usize) -> Option<(u32, usize)> {
        let tag = u32::from_le_bytes(*self.text[start as u16 as usize..].first_chunk()?);
        let len = end - start;
        ((min_len..=3).contains(&len) && is_tag(tag, len)).then_some((tag, len))
    }

    /// Drafts the segments in `span` of the stretch, up to the first that it declines.
    #[inline(never)]
    fn draft_segments<const IS_SELECTIVE: bool>(
        &mut self,
        decoder: &EdiDecoder,
        span: Span,
        omitted_commas: usize,
        draft: &mut DraftRoom,
    ) -> Drafted {
        with_wide_instructions(
            #[inline(always)]
            || self.draft_segments_inline::<IS_SELECTIVE>(decoder, span, omitted_commas, draft),
        )
    }

    /// This is the hottest loop of the EDI decoder. Its casts to `u16` and its remainders change no
    /// value; they let the compiler drop the bounds checks.
    #[inline(always)]
    fn draft_segments_inline<const IS_SELECTIVE: bool>(
        &mut self,
        decoder: &EdiDecoder,
        span: Span,
        mut omitted_commas: usize,
        draft: &mut DraftRoom,
    ) -> Drafted {
        let Span { mut start, end: limit } = span;
        let min_tag_len = if decoder.standard.is_x12() { 2 } else { 3 };
        // These three, like `start`, advance only when a segment is complete.
        let mut next_hit = self.next_hit;
        let mut draft_len = 0;
        let mut segments = 0;
        'segments: while start < limit {
            let (mut end, mut step) = self.hit(next_hit);
            if end == start && matches!(self.text[end], b'\r' | b'\n') {
                start += 1;
                next_hit += 1;
                continue;
            }
            let Some((tag, tag_len)) = self.tag(start, end, min_tag_len) else { break };
            if step == COMPONENT {
                break;
            }
            draft[draft_len as u16 as usize] = b',';
            let object_start = draft_len + 1 - mem::take(&mut omitted_commas);
            let slot = &mut draft[object_start as u16 as usize..];
            slot[..8].copy_from_slice(b"{\"tag\":\"");
            slot[8..12].copy_from_slice(&tag.to_le_bytes());
            let (keys, bare_tag) = match tag_len {
                2 => (&KEYS_OF_SHORT_TAGS, tag & 0xFFFF),
                _ => (&KEYS_OF_LONG_TAGS, tag & 0xFF_FFFF),
            };
            let tag_in_key = u8x16::from((u128::from(bare_tag) << (8 * TAG_IN_KEY)).to_le_bytes());
            let tag_bits = if IS_SELECTIVE { self.wanted.bits_of_tag(tag, tag_len) } else { 0 };
            let mut to = object_start + 8 + tag_len;
            let mut place = 0;
            let mut hit = next_hit;
            while step <= ELEMENT {
                place = (place | usize::from(step)) + 1;
                hit += 1;
                if place & OUT_OF_RANGE != 0 {
                    break 'segments;
                }
                let at = end + 1;
                (end, step) = self.hit(hit);
                let is_unwanted = IS_SELECTIVE && !self.wanted.has(tag_bits, place);
                if (end == at || is_unwanted) && step != OTHER {
                    continue;
                }
                let key = &keys[place % PLACES];
                let slot = &mut draft[to as u16 as usize..];
                let value_offset = usize::from(key[15] % 16);
                slot[..16].copy_from_slice((u8x16::from(*key) | tag_in_key).as_array());
                slot[value_offset..][..COPY_LEN].copy_from_slice(&self.text[at..][..COPY_LEN]);
                if step != OTHER && end - at <= COPY_LEN {
                    to += value_offset + (end - at);
                    continue;
                }
                hint::cold_path();
                let Some(value) =
                    self.draft_value(decoder, limit, hit, at, draft, to + value_offset)
                else {
                    break 'segments;
                };
                hit = value.end_hit;
                (end, step) = self.hit(hit);
                // A value of nothing but line breaks is empty, and gets no key.
                if value.draft_len > to + value_offset && !is_unwanted {
                    to = value.draft_len;
                }
            }
            if step != TERMINATOR || end >= limit {
                break;
            }
            draft[to as u16 as usize..][..2].copy_from_slice(b"\"}");
            start = end + 1;
            next_hit = hit + 1;
            draft_len = to + 2;
            segments += 1;
        }
        self.next_hit = next_hit;
        Drafted { end: start, draft_len, segments }
    }

    /// Succeeds if the segment at `span` surely has no fault and fits `definition`. `None` does not
    /// mean that it has one.
    #[inline(always)]
    pub fn check(
        &mut self,
        decoder: &EdiDecoder,
        input: &[u8],
        span: Span,
        definition: &SegmentSchema,
        scratch: &mut JsonBuffer,
    ) -> Option<()> {
        let Span { start, end: limit } = self.seek(decoder, input, span);
        let min_tag_len = if decoder.standard.is_x12() { 2 } else { 3 };
        let mut hit = self.next_hit;
        let mut place = 0;
        // One bit for each element that has a value.
        let mut filled = 0u64;
        let (mut end, mut step) = self.hit(hit);
        // The schema has known the tag, so its letters need no check.
        if step == COMPONENT || !(min_tag_len..=3).contains(&(end - start)) {
            return None;
        }
        while step <= ELEMENT {
            place = (place | usize::from(step)) + 1;
            hit += 1;
            let at = end + 1;
            (end, step) = self.hit(hit);
            let is_in_range = place & OUT_OF_RANGE == 0;
            let check = match definition.fast_checks.get(place) {
                Some(check) if is_in_range => check,
                _ => &FastCheck::ACCEPTS_NOTHING,
            };
            if step == OTHER {
                // The value's text as JSON is no shorter than the value.
                let value = self.draft_value(decoder, limit, hit, at, scratch.draft().room(), 0)?;
                if !(1..=check.max_len.into()).contains(&value.draft_len) {
                    return None;
                }
                hit = value.end_hit;
                (end, step) = self.hit(hit);
            } else if end == at {
                // An empty component may be required, or be a needless one at the element's end.
                let is_doubtful =
                    if step == COMPONENT { check.is_required } else { place % 16 != 0 };
                if !is_in_range || is_doubtful {
                    return None;
                }
                continue;
            } else if end - at > check.max_len.into() {
                let is_accepted = is_in_range
                    && definition.accepts_value(
                        place / 16,
                        place % 16,
                        &self.text[at..end],
                        &decoder.value_syntax(),
                        &self.text[start..limit],
                    );
                if !is_accepted {
                    return None;
                }
            }
            filled |= 1 << (place / 16);
            if check.needs_later_component && step != COMPONENT {
                return None;
            }
        }
        if step != TERMINATOR || end >= limit || !definition.accepts_elements(filled.into()) {
            return None;
        }
        self.next_hit = hit + 1;
        Some(())
    }

    /// Drafts at `to` the value at `at`, which is long or holds more than plain text. `hit` is the
    /// first hit in it. Returns `None` for a value that the slow path must take.
    #[inline(never)]
    fn draft_value(
        &self,
        decoder: &EdiDecoder,
        limit: usize,
        mut hit: usize,
        mut at: usize,
        draft: &mut DraftRoom,
        mut to: usize,
    ) -> Option<DraftedValue> {
        let hits = &self.hits;
        let text = &self.text[..limit];
        let mut is_released = false;
        loop {
            let end = hits.get(hit);
            let byte = *text.get(end)?;
            let plain = &text[at..end];
            let class = decoder.syntax.class(byte);
            let releases_plain_text = is_released && (class == ByteClass::Text || end > at);
            if class == ByteClass::Lead || releases_plain_text {
                return None;
            }
            draft.get_mut(to..to + plain.len())?.copy_from_slice(plain);
            to += plain.len();
            // What the hit becomes in JSON.
            let (bytes, len) = match (class, byte) {
                (ByteClass::Break, _) => ([0; 2], 0),
                (ByteClass::Release, _) if !is_released => ([0; 2], 0),
                _ if class != ByteClass::Text && !is_released => {
                    return Some(DraftedValue { end_hit: hit, draft_len: to });
                }
                (_, b'"' | b'\\') => ([b'\\', byte], 2),
                (_, b' '..0x80) => ([byte, 0], 1),
                (_, 0xA0..) if decoder.charset == Charset::Latin1 => {
                    ([0xC0 | byte >> 6, 0x80 | byte & 0x3F], 2)
                }
                _ => return None,
            };
            if class != ByteClass::Break {
                is_released = len == 0;
            }
            draft.get_mut(to..to + 2)?.copy_from_slice(&bytes);
            to += len;
            at = end + 1;
            hit += 1;
        }
    }
}

/// Whether the first `len` bytes are a capital, and then capitals or digits.
#[inline(always)]
fn is_tag(bytes: u32, len: usize) -> bool {
    // Sets the high bit of each of the three bytes that lies in the range.
    let within = |low: u8, high: u8| {
        (bytes & 0x007F_7F7F).wrapping_add(0x0001_0101 * u32::from(0x80 - low))
            & !(bytes & 0x007F_7F7F).wrapping_add(0x0001_0101 * u32::from(0x7F - high))
    };
    let wanted = 0x0080_8080 >> (8 * (3 - len));
    (within(b'A', b'Z') | within(b'0', b'9') & !0xFF) & !bytes & wanted == wanted
}
