//! Turns keys such as `QTY01_2` into positions in a segment, and names positions in refusals.

use recordmill_core::quoted;
use recordmill_definitions::edi::ElementPosition;

use crate::error::Refusal;

/// The position that `key` names, if it is a key of the segment `tag`.
#[inline(always)]
pub(super) fn position_of(tag: &[u8], key: &[u8]) -> Option<ElementPosition> {
    let (prefix, suffix) = key.split_at_checked(tag.len())?;
    // Tags are so short that a loop is faster than the call that `==` makes.
    let has_tag = (0..tag.len()).all(|index| prefix[index] == tag[index]);
    if has_tag { ElementPosition::parse(suffix) } else { None }
}

/// As [`position_of`], but refuses any other key.
pub(super) fn require_position(tag: &[u8], key: &[u8]) -> Result<ElementPosition, Refusal> {
    position_of(tag, key).ok_or_else(|| {
        let tag = String::from_utf8_lossy(tag);
        Refusal::shape(format!(
            "{} is no key of {tag}, whose keys are such as {tag}01 and {tag}01_2",
            quoted(key)
        ))
    })
}

/// A position in an element's first repetition. Both numbers count from 1, as the standards do.
pub(super) fn position_at(element: usize, component: usize) -> ElementPosition {
    ElementPosition { element, repetition: 0, component: component - 1 }
}

/// Refuses `value`. `problem` ends a sentence that begins with the value and its key.
#[cold]
pub(super) fn refuse_element(
    tag: &[u8],
    position: ElementPosition,
    value: &[u8],
    problem: &str,
) -> Refusal {
    let tag = String::from_utf8_lossy(tag);
    Refusal::value(format!("{} in {tag}{} {problem}", quoted(value), position.suffix()))
}
