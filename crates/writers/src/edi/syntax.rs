//! Writes a segment with an interchange's delimiters.

use recordmill_core::edi::{Delimiter, EdiDelimiters};
use recordmill_core::{PaddedSlice, quoted};
use recordmill_definitions::edi::ElementPosition;
use recordmill_settings::Character;

use super::Style;
use crate::Refusal;

#[inline(always)]
pub fn position_of(tag: &[u8], name: &[u8]) -> Option<ElementPosition> {
    let (start, suffix) = name.split_at_checked(tag.len())?;
    (0..tag.len()).all(|at| start[at] == tag[at]).then(|| ElementPosition::parse(suffix))?
}

#[derive(Clone)]
pub struct Syntax {
    /// Each is one ASCII character.
    pub delimiters: EdiDelimiters,
    /// The terminator, and the line end after it.
    pub ending: Vec<u8>,
    special: [bool; 256],
    signs: [u8; 5],
}

impl Syntax {
    /// `component` and `repetition` are the header's choice, which the profile overrules.
    pub fn new(
        style: &Style,
        component: Option<u8>,
        repetition: Option<u8>,
    ) -> Result<Self, Refusal> {
        let chosen = style.delimiters;
        let pick = |chosen: Option<Character>, usual: Option<u8>| match chosen {
            Some(Character(Some(sign))) if sign.is_ascii() && sign != ' ' => Ok(Some(sign as u8)),
            Some(Character(Some(sign))) => {
                Err(Refusal::value(format!("`{sign}` is no ASCII sign")))
            }
            Some(_) => Ok(None),
            None => Ok(usual),
        };
        let component = pick(chosen.component, component)?;
        let repetition =
            repetition.map(|usual| pick(chosen.repetition, Some(usual))).transpose()?.flatten();
        let free = |usual: &[u8]| {
            usual.iter().copied().find(|&sign| ![component, repetition].contains(&Some(sign)))
        };
        let element =
            pick(chosen.element, free(if style.is_x12 { b"*|+" } else { b"+" }))?.unwrap_or(b'+');
        let terminator = pick(chosen.terminator, free(if style.is_x12 { b"~'!" } else { b"'" }))?
            .unwrap_or(b'\'');
        let release = pick(chosen.release, Some(b'?'))?.filter(|_| !style.is_x12);
        let mut special = [false; 256];
        for sign in
            [Some(element), Some(terminator), component, repetition, release].into_iter().flatten()
        {
            if std::mem::replace(&mut special[usize::from(sign)], true) {
                return Err(Refusal::value(format!(
                    "{} would be two delimiters at once",
                    quoted([sign])
                )));
            }
        }
        (special[usize::from(b'\n')], special[usize::from(b'\r')]) = (true, true);
        let line_end =
            if terminator == b'\n' || terminator == b'\r' { &[][..] } else { &style.line_end };
        Ok(Self {
            delimiters: EdiDelimiters {
                element: Delimiter::byte(element),
                terminator: Delimiter::byte(terminator),
                component: component.map(Delimiter::byte),
                repetition: repetition.map(Delimiter::byte),
                release: release.map(Delimiter::byte),
            },
            ending: [&[terminator], line_end].concat(),
            special,
            signs: [Some(element), Some(terminator), component, repetition, release]
                .map(|sign| sign.unwrap_or(element)),
        })
    }

    #[inline(always)]
    pub fn element(&self) -> u8 {
        self.delimiters.element.first_byte()
    }

    #[inline(always)]
    pub fn terminator(&self) -> u8 {
        self.delimiters.terminator.first_byte()
    }

    #[inline(always)]
    pub fn component(&self) -> Option<u8> {
        self.delimiters.component.map(Delimiter::first_byte)
    }

    #[inline(always)]
    pub fn repetition(&self) -> Option<u8> {
        self.delimiters.repetition.map(Delimiter::first_byte)
    }

    #[inline(always)]
    fn release_character(&self) -> Option<u8> {
        self.delimiters.release.map(Delimiter::first_byte)
    }

    pub fn is_delimiter(&self, sign: u8) -> bool {
        self.special[usize::from(sign)]
    }

    /// The UNA. The document changes its decimal mark if the numbers have the other one.
    pub fn advice(&self) -> Vec<u8> {
        let sign = |sign: Option<u8>| sign.unwrap_or(b' ');
        let mark = if self.is_delimiter(b'.') { b',' } else { b'.' };
        let signs = [
            sign(self.component()),
            self.element(),
            mark,
            sign(self.release_character()),
            sign(self.repetition()),
        ];
        [b"UNA", &signs[..], &self.ending].concat()
    }

    /// Adds a segment without its terminator. `values` are in the order of their positions.
    #[inline(always)]
    pub fn open_segment<'a>(
        &self,
        tag: &[u8],
        values: impl Iterator<Item = (ElementPosition, PaddedSlice<'a>)>,
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        tag.iter().for_each(|&byte| out.push(byte));
        let mut at = ElementPosition::default();
        for (position, word) in values {
            let value = word.bytes();
            if value.is_empty() {
                continue;
            }
            if position <= at {
                return Err(flaw(tag, position, value, "is given twice, or out of order"));
            }
            while at.element < position.element {
                out.push(self.element());
                at = ElementPosition { element: at.element + 1, repetition: 0, component: 0 };
            }
            while at.repetition < position.repetition {
                out.push(self.repetition().ok_or_else(|| {
                    flaw(
                        tag,
                        position,
                        value,
                        "is a repetition, which the interchange's version does not have",
                    )
                })?);
                (at.repetition, at.component) = (at.repetition + 1, 0);
            }
            while at.component < position.component {
                out.push(self.component().ok_or_else(|| {
                    flaw(
                        tag,
                        position,
                        value,
                        "is a component, but no ISA or profile names their separator",
                    )
                })?);
                at.component += 1;
            }
            if word.has(self.signs) {
                self.release(tag, position, value, out)?;
            } else {
                word.copy_to(out);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn end_segment(&self, out: &mut Vec<u8>) {
        self.ending.iter().for_each(|&byte| out.push(byte));
    }

    pub fn release(
        &self,
        tag: &[u8],
        position: ElementPosition,
        value: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        for &byte in value {
            match self.release_character() {
                _ if !self.special[usize::from(byte)] => {}
                _ if byte == b'\n' || byte == b'\r' => {
                    return Err(flaw(tag, position, value, "holds a line break"));
                }
                Some(release) => out.push(release),
                None => {
                    return Err(flaw(
                        tag,
                        position,
                        value,
                        &format!(
                            "holds the delimiter {}; replace it, or choose others in write.delimiters",
                            quoted([byte])
                        ),
                    ));
                }
            }
            out.push(byte);
        }
        Ok(())
    }
}

#[cold]
pub fn flaw(tag: &[u8], position: ElementPosition, value: &[u8], what: &str) -> Refusal {
    Refusal::value(format!(
        "{} in {}{} {what}",
        quoted(value),
        String::from_utf8_lossy(tag),
        position.suffix()
    ))
}
