//! Tells whether the last line of a flat file, which has no line end, has been cut off.
//!
//! A flat IDoc has no trailer. The other lines show how long the last one should be, unless their
//! trailing blanks have been stripped.

use std::collections::HashMap;

use recordmill_core::{Code, FaultDetail, Faults, Span};
use recordmill_definitions::idoc::{CONTROL_LEN, DATA_LEN, IdocDefinitions, PREFIX_LEN};
use recordmill_definitions::table::{WidthUnit, trim_padding_end};

use super::data_record::SEGNAM;
use super::recognise::CONTROL_TAG;
use crate::sample::Sample;
use crate::{BYTE_ORDER_MARK, DOS_END_MARK};

/// In a file without padding, this many lines of one length show their segment's length.
const ENOUGH_LINES: usize = 3;
/// This many lines are needed if other segments vary in length.
const ENOUGH_AMONG_STRIPPED_LINES: usize = 20;

struct MeasuredLine<'a> {
    name: &'a [u8],
    /// The line's length in characters.
    length: usize,
    /// Whether the line ends with blanks.
    is_padded: bool,
}

impl<'a> MeasuredLine<'a> {
    /// Returns `None` for a blank line.
    fn new(text: &'a [u8]) -> Option<Self> {
        let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
        let filled = trim_padding_end(text);
        let name = text.split(|&byte| byte == b' ').next()?;
        let line = Self {
            name: &name[..name.len().min(SEGNAM.end)],
            length: WidthUnit::Characters.width_of(text),
            is_padded: filled.len() < text.len(),
        };
        (!filled.is_empty()).then_some(line)
    }

    fn is_control(&self) -> bool {
        self.name.starts_with(CONTROL_TAG)
    }
}

/// Keeps the start of the input, whose lines the last one is compared with.
pub struct CutOffCheck {
    sample_text: Vec<u8>,
    /// Whether that is the whole input.
    is_whole: bool,
}

impl CutOffCheck {
    pub fn new(sample: &Sample<'_>) -> Self {
        Self { sample_text: sample.text.into(), is_whole: sample.whole }
    }

    /// Raises a fault if the last line of `input` is cut off. The text from `from` on belongs to
    /// the last IDoc.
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
        let Some(last) = MeasuredLine::new(&input[span.clone()]) else { return };
        // DOS's end mark shows that the writer came to its end.
        if input.ends_with(&[DOS_END_MARK]) {
            return;
        }
        let mut others = ended_lines(&self.sample_text);
        if !self.is_whole {
            others.extend(ended_lines(&input[from..]));
        }
        let (controls, segments): (Vec<_>, Vec<_>) =
            others.into_iter().partition(MeasuredLine::is_control);
        let is_cut = if last.is_control() {
            last.length < control_length(&controls, &self.sample_text)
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

/// The lines of `text` that have a line end, and are not blank.
fn ended_lines(text: &[u8]) -> Vec<MeasuredLine<'_>> {
    let end = memchr::memrchr2(b'\n', b'\r', text).unwrap_or(0);
    text[..end]
        .split(|&byte| byte == b'\n' || byte == b'\r')
        .filter_map(MeasuredLine::new)
        .collect()
}

/// The length of the shortest other control record.
fn control_length(controls: &[MeasuredLine<'_>], sample_text: &[u8]) -> usize {
    // In a file without line breaks, each has its full length.
    let fallback = if sample_text.len() > CONTROL_LEN { CONTROL_LEN } else { 0 };
    controls.iter().map(|control| control.length.min(CONTROL_LEN)).min().unwrap_or(fallback)
}

/// Whether `last` is shorter than the `others` show that it should be. In doubt, it is not.
fn is_cut_segment(
    last: &MeasuredLine<'_>,
    controls: &[MeasuredLine<'_>],
    others: &[MeasuredLine<'_>],
    definitions: Option<&IdocDefinitions>,
) -> bool {
    let defined = definitions.and_then(|definitions| defined_length(definitions, last.name));
    if others.is_empty() {
        // Only the control record shows whether the file is padded.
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
    let same_segment: Vec<_> = others.iter().filter(|other| other.name == last.name).collect();
    let keeps_blanks = others.iter().any(|other| other.is_padded);
    if keeps_blanks && !lengths_vary {
        // Each segment is padded to its own length.
        let expected = same_segment.first().map(|other| other.length).or(defined);
        return expected.is_some_and(|expected| last.length < expected);
    }
    if last.is_padded && !keeps_blanks && others.len() >= ENOUGH_AMONG_STRIPPED_LINES {
        // No whole line of this file ends in a blank.
        return true;
    }
    // Blanks are stripped, but this segment may still always be filled to its end.
    let enough = if lengths_vary { ENOUGH_AMONG_STRIPPED_LINES } else { ENOUGH_LINES };
    same_segment.len() >= enough
        && same_segment.iter().all(|other| other.length == same_segment[0].length)
        && last.length < same_segment[0].length
}

/// Another version of the segment may have another length, so only its own definition counts.
fn defined_length(definitions: &IdocDefinitions, name: &[u8]) -> Option<usize> {
    let definition = &definitions.segments[definitions.find(name)?];
    let length = PREFIX_LEN + definition.fields.last()?.end;
    (definition.name.as_bytes() == name).then_some(length)
}
