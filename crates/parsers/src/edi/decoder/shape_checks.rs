//! The fastest way to check a segment: it looks up what its [shape](SegmentShape) asks of its bytes.
//!
//! It takes segments of up to 64 bytes without repetitions or line breaks. It only ever accepts.

use std::cell::Cell;
use std::sync::{Arc, Weak};

use recordmill_core::byte_block::{ByteBlock, Simd};
use recordmill_core::edi::Delimiter;
use recordmill_core::{Charset, Span};
use recordmill_definitions::edi::ByteClass;
use recordmill_definitions::schema::{Schemas, SegmentShape, ShapeRules};

use super::EdiDecoder;

/// The table of shapes has two to this power slots.
const TABLE_BITS: u32 = 11;
/// A shape stands in one of this many slots from that of its hash. If all are taken, it replaces
/// the last.
const PROBES: usize = 4;

thread_local! {
    /// One batch is too short to repay the work of learning its shapes.
    static KNOWN_SHAPES: Cell<KnownShapes> = Cell::default();
}

#[derive(Default)]
struct KnownShapes {
    /// The schemas that the definitions' indexes count in.
    schemas: Weak<Schemas>,
    /// A general hash map would take twice as long to look a shape up.
    slots: Vec<KnownShape>,
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct KnownShape {
    /// In a free slot, it has no terminator.
    shape: SegmentShape,
    definition: u32,
    rules: Option<ShapeRules>,
}

pub struct ShapeChecker<'a> {
    decoder: &'a EdiDecoder,
    schemas: &'a Schemas,
    known: KnownShapes,
    /// A delimiter that the interchange lacks is a line feed here, which no ordinary segment has.
    element: u8,
    component: u8,
    repetition: u8,
    release: u8,
    terminator: u8,
    decimal_marks: [u8; 2],
}

impl<'a> ShapeChecker<'a> {
    /// Gives `None` unless the delimiters are ASCII, and only the terminator may be a line feed.
    pub fn new(decoder: &'a EdiDecoder, schemas: &'a Arc<Schemas>) -> Option<Self> {
        let delimiters = &decoder.syntax.delimiters;
        let terminator = delimiters.terminator.first_byte();
        let is_plain = |byte: u8| byte.is_ascii() && (byte != b'\n' || byte == terminator);
        if !delimiters.all().all(|(_, delimiter)| is_plain(delimiter.first_byte())) {
            return None;
        }
        let mut known = KNOWN_SHAPES.take();
        if known.schemas.as_ptr() != Arc::as_ptr(schemas) {
            let slots = vec![KnownShape::default(); (1 << TABLE_BITS) + PROBES];
            known = KnownShapes { schemas: Arc::downgrade(schemas), slots };
        }
        let byte_of = |delimiter: Option<Delimiter>| delimiter.map_or(b'\n', Delimiter::first_byte);
        Some(Self {
            decoder,
            schemas,
            known,
            element: delimiters.element.first_byte(),
            component: byte_of(delimiters.component),
            repetition: byte_of(delimiters.repetition),
            release: byte_of(delimiters.release),
            terminator,
            decimal_marks: if decoder.standard.is_x12() { *b".." } else { *b".," },
        })
    }

    /// Whether the segment at `span`, with its terminator, surely has no fault and fits the
    /// definition of this index.
    #[inline(always)]
    pub fn accepts<S: Simd>(&mut self, simd: S, input: &[u8], span: Span, definition: u32) -> bool {
        let Some(bytes) = input[span.start..].first_chunk::<64>() else { return false };
        let last = span.end - span.start - 1;
        if bytes.get(last) != Some(&self.terminator) {
            return false;
        }
        let block = ByteBlock::new(simd, bytes);
        let in_segment = !(u64::MAX << last);
        let mut element_ends = block.any_of([self.element]) & in_segment;
        let mut component_ends = block.any_of([self.component]) & in_segment;
        let unprintable = !block.in_range(b' ', 0x7F) & !(element_ends | component_ends);
        let special = unprintable | block.any_of([self.release, self.repetition, b'\n']);
        let mut unusual_bytes = 0;
        if special & in_segment != 0 {
            let Some(released) = self.read_special(&bytes[..last], special & in_segment) else {
                return false;
            };
            element_ends &= !released;
            component_ends &= !released;
            unusual_bytes = special & in_segment | released;
        }
        let shape = SegmentShape {
            element_ends: element_ends | 1 << last,
            component_ends,
            decimal_marks: block.any_of(self.decimal_marks) & in_segment,
        };
        let Some(ShapeRules { any_text, digits, checked_values }) = *self.rules(definition, shape)
        else {
            return false;
        };
        if (unusual_bytes & !any_text) | (digits & !block.in_range(b'0', b'9')) != 0 {
            return false;
        }
        checked_values == 0
            || self.accepts_values(&shape, checked_values, &bytes[..=last], definition)
    }

    #[inline(always)]
    fn accepts_values(
        &self,
        shape: &SegmentShape,
        starts: u64,
        segment: &[u8],
        definition: u32,
    ) -> bool {
        let definition = &self.schemas.segments[definition as usize];
        shape.accepts_values(starts, segment, definition, &self.decoder.value_syntax())
    }

    /// Returns the mask of the released bytes, if each `special` byte is a release character that is
    /// needed, or is sound text beyond ASCII.
    #[inline(never)]
    fn read_special(&self, text: &[u8], mut special: u64) -> Option<u64> {
        let syntax = &self.decoder.syntax;
        let is_utf8 = || self.decoder.charset == Charset::Utf8 && str::from_utf8(text).is_ok();
        let mut is_known_utf8 = false;
        let mut released = 0;
        while special != 0 {
            let at = special.trailing_zeros() as usize;
            match (syntax.class(text[at]), text[at]) {
                (ByteClass::Release, _) => {
                    let next = *text.get(at + 1)?;
                    if syntax.class(next) as u8 > ByteClass::Release as u8 || next < b' ' {
                        return None;
                    }
                    released |= 2 << at;
                }
                (_, 0x80..) if is_known_utf8 || is_utf8() => is_known_utf8 = true,
                (_, 0xA0..) if self.decoder.charset == Charset::Latin1 => {}
                _ => return None,
            }
            special &= (special - 1) & !released;
        }
        Some(released)
    }

    #[inline(always)]
    fn rules(&mut self, definition: u32, shape: SegmentShape) -> &Option<ShapeRules> {
        let SegmentShape { element_ends, component_ends, decimal_marks } = shape;
        let mixed = element_ends ^ component_ends.rotate_left(21) ^ decimal_marks.rotate_left(42);
        let hash =
            (mixed ^ u64::from(definition).rotate_left(32)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let first = (hash >> (u64::BITS - TABLE_BITS)) as usize;
        let mut index = first;
        while !self.known.slots[index].is_for(definition, shape) {
            if self.known.slots[index].shape.element_ends == 0 || index + 1 == first + PROBES {
                self.known.slots[index] = self.learn(definition, shape);
                break;
            }
            index += 1;
        }
        &self.known.slots[index].rules
    }

    #[cold]
    fn learn(&self, definition: u32, shape: SegmentShape) -> KnownShape {
        let segment = &self.schemas.segments[definition as usize];
        // In EDIFACT, a tag of two letters is a fault.
        let has_sound_tag = segment.tag.len() == 3 || self.decoder.standard.is_x12();
        let rules = segment.rules_for(&shape).filter(|_| has_sound_tag);
        KnownShape { shape, definition, rules }
    }
}

impl KnownShape {
    #[inline(always)]
    fn is_for(&self, definition: u32, shape: SegmentShape) -> bool {
        self.definition == definition && self.shape == shape
    }
}

impl Drop for ShapeChecker<'_> {
    fn drop(&mut self) {
        KNOWN_SHAPES.set(std::mem::take(&mut self.known));
    }
}
