//! Tells whether the last line of a flat file, which has no line end, has been cut off.
//!
//! A flat IDoc has no trailer. The other lines show how long the last one should be, unless their
//! trailing blanks have been stripped.

use std::collections::HashMap;

use recordmill_core::{Code, FaultDetail, Faults, Span};

use super::CONTROL;
use crate::{BYTE_ORDER_MARK, Sample};
use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::idoc::{CONTROL_LEN, DATA_LEN, PREFIX_LEN};
use recordmill_definitions::table::{WidthUnit, trim_padding_end};

/// In a file without padding, this many lines of one length show their segment's length.
const ENOUGH_LINES: usize = 3;
/// It takes this many if other segments vary in length.
const ENOUGH_AMONG_STRIPPED_LINES: usize = 20;

struct Line<'a> {
    name: &'a [u8],
    /// In characters.
    length: usize,
    is_padded: bool,
}

impl<'a> Line<'a> {
    /// Gives nothing for a blank line.
    fn new(text: &'a [u8]) -> Option<Self> {
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let filled = trim_padding_end(text);
        let name = text.split(|&byte| byte == b' ').next()?;
        let line = Self {
            name: &name[..name.len().min(30)],
            length: WidthUnit::Characters.width_of(text),
            is_padded: filled.len() < text.len(),
        };
        (!filled.is_empty()).then_some(line)
    }

    fn is_control(&self) -> bool {
        self.name.starts_with(CONTROL)
    }
}

/// The start of the input.
pub struct Opening {
    text: Vec<u8>,
    is_whole: bool,
}

impl Opening {
    pub fn new(sample: &Sample<'_>) -> Self {
        Self { text: sample.text.into(), is_whole: sample.whole }
    }

    /// Raises a fault if the last line of `input` is cut off. The text from `from` on is of the
    /// last IDoc.
    #[cold]
    pub fn check_end(
        &self,
        input: &[u8],
        from: usize,
        definitions: Option<&IdocDefinitions>,
        faults: &mut Faults,
    ) {
        let last_break = memchr::memrchr2(b'\n', b'\r', &input[from..]);
        let span: Span = last_break.map_or(from, |at| from + at + 1)..input.len();
        let Some(last) = Line::new(&input[span.clone()]) else { return };
        // DOS's end mark shows that the writer came to its end.
        if input.ends_with(b"\x1A") {
            return;
        }
        let mut others = ended_lines(&self.text);
        if !self.is_whole {
            others.extend(ended_lines(&input[from..]));
        }
        let (controls, segments): (Vec<_>, Vec<_>) = others.into_iter().partition(Line::is_control);
        let is_cut = if last.is_control() {
            last.length < control_length(&controls, &self.text)
        } else {
            is_cut_segment(&last, &controls, &segments, definitions)
        };
        if is_cut {
            faults.raise(Code::IdocCutShort, &span, || {
                let message = format!(
                    "the input ends after {} characters of this record, but the others are written in full",
                    last.length
                );
                FaultDetail::from(message).segment(last.name, None)
            });
        }
    }
}

fn ended_lines(text: &[u8]) -> Vec<Line<'_>> {
    let end = memchr::memrchr2(b'\n', b'\r', text).unwrap_or(0);
    text[..end].split(|&byte| byte == b'\n' || byte == b'\r').filter_map(Line::new).collect()
}

/// The length of the shortest other control record.
fn control_length(controls: &[Line<'_>], opening: &[u8]) -> usize {
    // In a file without line breaks, each has its full length.
    let fallback = if opening.len() > CONTROL_LEN { CONTROL_LEN } else { 0 };
    controls.iter().map(|control| control.length.min(CONTROL_LEN)).min().unwrap_or(fallback)
}

fn is_cut_segment(
    last: &Line<'_>,
    controls: &[Line<'_>],
    others: &[Line<'_>],
    definitions: Option<&IdocDefinitions>,
) -> bool {
    let defined = definitions.and_then(|all| defined_length(all, last.name));
    if others.is_empty() {
        let is_padded = controls.iter().any(|control| control.length == CONTROL_LEN);
        return is_padded && last.length < defined.unwrap_or(DATA_LEN);
    }
    if others.iter().all(|other| other.length >= DATA_LEN) {
        return last.length < DATA_LEN;
    }
    if last.length < PREFIX_LEN && others.iter().all(|other| other.length >= PREFIX_LEN) {
        return true;
    }
    let mut lengths = HashMap::new();
    let lengths_vary = others
        .iter()
        .any(|other| *lengths.entry(other.name).or_insert(other.length) != other.length);
    let alike: Vec<_> = others.iter().filter(|other| other.name == last.name).collect();
    let keeps_blanks = others.iter().any(|other| other.is_padded);
    if keeps_blanks && !lengths_vary {
        let expected = alike.first().map(|other| other.length).or(defined);
        return expected.is_some_and(|expected| last.length < expected);
    }
    if last.is_padded && !keeps_blanks && others.len() >= ENOUGH_AMONG_STRIPPED_LINES {
        // No whole line of this file ends in a blank.
        return true;
    }
    let enough = if lengths_vary { ENOUGH_AMONG_STRIPPED_LINES } else { ENOUGH_LINES };
    alike.len() >= enough
        && alike.iter().all(|other| other.length == alike[0].length)
        && last.length < alike[0].length
}

/// Another version of the segment may have another length, so only its own definition counts.
fn defined_length(definitions: &IdocDefinitions, name: &[u8]) -> Option<usize> {
    let definition = &definitions.segments[definitions.find(name)?];
    let length = PREFIX_LEN + definition.fields.last()?.end;
    (definition.name.as_bytes() == name).then_some(length)
}
