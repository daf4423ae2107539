//! Chooses an interchange's delimiters, and writes segments with them.

use recordmill_core::edi::{Delimiter, EdiDelimiters};
use recordmill_core::{ByteFinder, PaddedSlice, quoted};
use recordmill_definitions::edi::ElementPosition;
use recordmill_settings::Character;

use super::position::refuse_element;
use super::settings::{EdiStandard, EdiWriterSettings};
use crate::error::Refusal;

/// How the segments of one interchange are written.
#[derive(Clone)]
pub(super) struct SegmentSyntax {
    /// Each is one ASCII character.
    delimiters: EdiDelimiters,
    /// The terminator, and the line end after it.
    pub segment_end: Vec<u8>,
    /// For each byte, whether it is a delimiter or a line break.
    special_bytes: [bool; 256],
    /// The delimiters, for scanning values. The element separator stands in for absent ones.
    scanned_bytes: [u8; 5],
    /// Finds those, and the quotes and backslashes of JSON.
    pub value_stops: ByteFinder<7>,
    /// A message that passes through unmapped keeps the control characters that its sender has put in.
    refuses_controls: bool,
}

impl SegmentSyntax {
    /// `component` and `repetition` are the header's separators, which the profile overrules. If
    /// `repetition` is absent the version has no repetitions, whatever the profile says.
    pub fn new(
        settings: &EdiWriterSettings,
        component: Option<u8>,
        repetition: Option<u8>,
    ) -> Result<Self, Refusal> {
        let profile = settings.delimiters;
        let component = choose_delimiter(profile.component, component)?;
        let repetition = match repetition {
            Some(_) => choose_delimiter(profile.repetition, repetition)?,
            None => None,
        };
        // An ISA may have given the customary delimiters to its own two separators.
        let first_unused = |candidates: &[u8]| {
            candidates.iter().copied().find(|&byte| ![component, repetition].contains(&Some(byte)))
        };
        let default_element = match settings.standard {
            EdiStandard::Edifact => first_unused(b"+"),
            EdiStandard::X12 => first_unused(b"*|+"),
        };
        let default_terminator = match settings.standard {
            EdiStandard::Edifact => first_unused(b"'"),
            EdiStandard::X12 => first_unused(b"~'!"),
        };
        let element = choose_delimiter(profile.element, default_element)?.unwrap_or(b'+');
        let terminator = choose_delimiter(profile.terminator, default_terminator)?.unwrap_or(b'\'');
        let release = choose_delimiter(profile.release, Some(b'?'))?;
        let release = if settings.is_x12() { None } else { release };

        let all = [Some(element), Some(terminator), component, repetition, release];
        let mut special_bytes = [false; 256];
        for byte in all.into_iter().flatten() {
            if special_bytes[usize::from(byte)] {
                let byte = quoted([byte]);
                return Err(Refusal::value(format!("{byte} would be two delimiters at once")));
            }
            special_bytes[usize::from(byte)] = true;
        }
        special_bytes[usize::from(b'\n')] = true;
        special_bytes[usize::from(b'\r')] = true;

        let mut segment_end = vec![terminator];
        if !matches!(terminator, b'\n' | b'\r') {
            segment_end.extend(&settings.line_end);
        }
        let scanned_bytes @ [a, b, c, d, e] = all.map(|byte| byte.unwrap_or(element));
        Ok(Self {
            delimiters: EdiDelimiters {
                element: Delimiter::byte(element),
                terminator: Delimiter::byte(terminator),
                component: component.map(Delimiter::byte),
                repetition: repetition.map(Delimiter::byte),
                release: release.map(Delimiter::byte),
            },
            segment_end,
            special_bytes,
            scanned_bytes,
            value_stops: ByteFinder::new([a, b, c, d, e, b'"', b'\\']),
            refuses_controls: settings.is_mapped,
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

    /// Whether `byte` is a delimiter or a line break, and so cannot stand in a value as it is.
    #[inline]
    pub fn is_special(&self, byte: u8) -> bool {
        self.special_bytes[usize::from(byte)]
    }

    /// Adds the UNA. The document changes its decimal mark if the numbers have the other one.
    pub fn push_una(&self, out: &mut Vec<u8>) {
        out.extend(b"UNA");
        out.push(self.component().unwrap_or(b' '));
        out.push(self.element());
        out.push(if self.is_special(b'.') { b',' } else { b'.' });
        out.push(self.release_character().unwrap_or(b' '));
        out.push(self.repetition().unwrap_or(b' '));
        self.end_segment(out);
    }

    /// Adds a segment without its terminator. `values` must be in the order of their positions.
    ///
    /// This is the writer's inner loop. Tags and segment ends are pushed byte by byte, since for so
    /// few bytes that is faster than a call to copy them.
    #[inline(always)]
    pub fn begin_segment<'a>(
        &self,
        tag: &[u8],
        values: impl Iterator<Item = (ElementPosition, PaddedSlice<'a>)>,
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        for &byte in tag {
            out.push(byte);
        }
        let mut reached = ElementPosition::default();
        for (position, padded_value) in values {
            let value = padded_value.bytes();
            if value.is_empty() {
                continue;
            }
            if position <= reached {
                return Err(refuse_element(
                    tag,
                    position,
                    value,
                    "is given twice, or out of order",
                ));
            }
            while reached.element < position.element {
                out.push(self.element());
                reached =
                    ElementPosition { element: reached.element + 1, repetition: 0, component: 0 };
            }
            while reached.repetition < position.repetition {
                let Some(separator) = self.repetition() else {
                    let problem = "is a repetition, which the interchange's version does not have";
                    return Err(refuse_element(tag, position, value, problem));
                };
                out.push(separator);
                reached.repetition += 1;
                reached.component = 0;
            }
            while reached.component < position.component {
                let Some(separator) = self.component() else {
                    let problem = "is a component, but no ISA or profile names their separator";
                    return Err(refuse_element(tag, position, value, problem));
                };
                out.push(separator);
                reached.component += 1;
            }
            if padded_value.has(self.scanned_bytes) {
                self.push_released(tag, position, value, out)?;
            } else {
                padded_value.copy_to(out);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn end_segment(&self, out: &mut Vec<u8>) {
        for &byte in &self.segment_end {
            out.push(byte);
        }
    }

    /// Adds `value` with the release character before each delimiter. Refuses a line break or other
    /// control character, and a delimiter if there is no release character. `tag` and `position` are
    /// for the refusal.
    pub fn push_released(
        &self,
        tag: &[u8],
        position: ElementPosition,
        value: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        for &byte in value {
            if self.is_special(byte) {
                if matches!(byte, b'\n' | b'\r') {
                    return Err(refuse_element(tag, position, value, "holds a line break"));
                }
                let Some(release) = self.release_character() else {
                    let problem = format!(
                        "holds the delimiter {}; replace it, or choose others in write.delimiters",
                        quoted([byte])
                    );
                    return Err(refuse_element(tag, position, value, &problem));
                };
                out.push(release);
            } else if byte < b' ' && byte != b'\t' && self.refuses_controls {
                let problem = "holds a control character; remove it in the mapping";
                return Err(refuse_element(tag, position, value, problem));
            }
            out.push(byte);
        }
        Ok(())
    }
}

/// The profile's choice for one delimiter, which may be to have none, or else `default`.
fn choose_delimiter(
    setting: Option<Character>,
    default: Option<u8>,
) -> Result<Option<u8>, Refusal> {
    match setting {
        None => Ok(default),
        Some(Character(None)) => Ok(None),
        Some(Character(Some(character))) if character.is_ascii() && character != ' ' => {
            Ok(Some(character as u8))
        }
        Some(Character(Some(character))) => {
            Err(Refusal::value(format!("`{character}` is no ASCII sign")))
        }
    }
}
