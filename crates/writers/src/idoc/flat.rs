//! Flat IDocs: a control record and then a data record for each segment, in fixed widths.

use std::io::{self, Write};
use std::sync::Arc;

use recordmill_core::{Charset, quoted};
use recordmill_definitions::idoc::{CONTROL_FIELDS, DATA_LEN, IdocDefinitions, PREFIX_LEN};

use super::control::{control_fields, unknown_control_field};
use crate::charset::{check_charset, count_characters};
use crate::dates::{Dialect, MappedDates};
use crate::error::Refusal;
use crate::frames::{FrameKind, Frames};
use crate::options::{EnvelopeDefault, WriterOptions};
use crate::segments::{Fields, OwnedField, SegmentVisitor, SegmentWalker, refuse_extra_fields};
use crate::traits::{Document, DocumentStart, Encoder, Writer};

/// A frame of whole lines.
const LINES: FrameKind = FrameKind::new(0);

/// The width of SEGNAM.
const SEGMENT_NAME_WIDTH: usize = 30;
/// SEGNUM has six digits.
const MAX_SEGMENTS: usize = 999_999;
/// HLEVEL has two digits.
const MAX_LEVELS: usize = 99;

#[derive(Clone)]
pub(crate) struct FlatIdocWriter {
    definitions: Option<Arc<IdocDefinitions>>,
    defaults: Vec<EnvelopeDefault>,
    dates: Option<MappedDates>,
    charset: Charset,
    line_end: Vec<u8>,
}

impl FlatIdocWriter {
    pub fn new(options: &WriterOptions<'_>) -> Self {
        Self {
            definitions: options.definitions.and_then(|definitions| definitions.idoc.cloned()),
            defaults: options.envelope_defaults(),
            dates: MappedDates::new(Dialect::Idoc, options),
            charset: options.charset(),
            line_end: options.line_end_or("\n"),
        }
    }
}

impl Writer for FlatIdocWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        let encoder = FlatIdocEncoder {
            writer: self.clone(),
            document_key: Vec::new(),
            idoc_type: Vec::new(),
            open_segments: Vec::new(),
            segment_count: 0,
        };
        Box::new(SegmentWalker::new(encoder).with_dates(self.dates.clone()))
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        // There is nothing to restore, but a state of some other shape is an error.
        start.saved_state::<Option<String>>()?;
        Ok(Box::new(FlatIdocDocument { charset: self.charset }))
    }
}

struct FlatIdocEncoder {
    writer: FlatIdocWriter,
    /// MANDT and DOCNUM, padded. Each data record repeats them.
    document_key: Vec<u8>,
    /// IDOCTYP.
    idoc_type: Vec<u8>,
    /// SEGNUM of the latest segment and of those above it, outermost first.
    open_segments: Vec<usize>,
    segment_count: usize,
}

impl SegmentVisitor for FlatIdocEncoder {
    fn begin_record(
        &mut self,
        record_type: &[u8],
        envelope: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let mut values = [&[][..]; CONTROL_FIELDS.len()];
        let mut next_index = 0;
        for field in control_fields(record_type, envelope, &self.writer.defaults) {
            // Fields mostly come in order, so the search starts after the previous one.
            let index = (next_index..values.len())
                .chain(0..next_index)
                .find(|&index| CONTROL_FIELDS[index].0.as_bytes() == field.name)
                .ok_or_else(|| unknown_control_field(field.name))?;
            values[index] = field.value;
            next_index = index + 1;
        }

        out.open(LINES);
        let line_start = out.bytes.len();
        self.document_key.clear();
        for ((name, width), value) in CONTROL_FIELDS.into_iter().zip(values) {
            push_padded(name.as_bytes(), value, width, &mut out.bytes)?;
            match name {
                "TABNAM" if !matches!(value, b"EDI_DC40" | b"EDI_DC40_U") => {
                    let value = quoted(value);
                    return Err(Refusal::value(format!("TABNAM is {value}, not EDI_DC40")));
                }
                "MANDT" | "DOCNUM" => push_padded(b"", value, width, &mut self.document_key)?,
                "IDOCTYP" => value.clone_into(&mut self.idoc_type),
                _ => {}
            }
        }
        self.segment_count = 0;
        self.end_line(line_start, out)
    }

    fn segment(
        &mut self,
        depth: usize,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        self.segment_count += 1;
        if !is_segment_name(tag) {
            return Err(Refusal::shape(format!("{} is no name of a segment", quoted(tag))));
        }
        if self.segment_count > MAX_SEGMENTS || depth >= MAX_LEVELS {
            return Err(Refusal::value(format!(
                "a flat IDoc has at most {MAX_SEGMENTS} segments and {MAX_LEVELS} levels"
            )));
        }
        let definitions = self.writer.definitions.as_deref();
        let defined = definitions.and_then(|definitions| DefinedSegment::find(definitions, tag));
        let level = defined.and_then(|defined| defined.level_in(&self.idoc_type));
        self.open_segments.truncate(depth);
        let parent_number = self.open_segments.last().copied().unwrap_or(0);
        self.open_segments.push(self.segment_count);

        let line_start = out.bytes.len();
        push_padded(b"tag", tag, SEGMENT_NAME_WIDTH, &mut out.bytes)?;
        out.bytes.extend_from_slice(&self.document_key);
        push_digits::<6>(self.segment_count, &mut out.bytes);
        push_digits::<6>(parent_number, &mut out.bytes);
        push_digits::<2>(level.unwrap_or(depth + 1), &mut out.bytes);
        push_segment_data(tag, defined, fields, &mut out.bytes)?;
        self.end_line(line_start, out)
    }

    fn end_record(&mut self, extra_fields: &[OwnedField], out: &mut Frames) -> Result<(), Refusal> {
        out.close();
        refuse_extra_fields(extra_fields)
    }
}

impl FlatIdocEncoder {
    fn end_line(&self, line_start: usize, out: &mut Frames) -> Result<(), Refusal> {
        check_charset(self.writer.charset, &out.bytes[line_start..])?;
        out.bytes.extend_from_slice(&self.writer.line_end);
        out.split_if_long(LINES);
        Ok(())
    }
}

/// A segment that the WE60 export describes.
#[derive(Clone, Copy)]
struct DefinedSegment<'a> {
    definitions: &'a IdocDefinitions,
    index: usize,
}

impl<'a> DefinedSegment<'a> {
    fn find(definitions: &'a IdocDefinitions, tag: &[u8]) -> Option<Self> {
        Some(Self { definitions, index: definitions.find(tag)? })
    }

    /// The segment's HLEVEL in an IDoc of this type.
    fn level_in(self, idoc_type: &[u8]) -> Option<usize> {
        let placements = self.definitions.placements(idoc_type);
        let placement = placements.iter().find(|placement| placement.segment == self.index)?;
        Some(placement.level)
    }
}

fn is_segment_name(tag: &[u8]) -> bool {
    !tag.is_empty() && tag.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_/".contains(byte))
}

/// Adds SDATA: the named fields in their places, and then the text of the field `data`.
#[inline(always)]
fn push_segment_data(
    tag: &[u8],
    defined: Option<DefinedSegment<'_>>,
    fields: Fields<'_>,
    out: &mut Vec<u8>,
) -> Result<(), Refusal> {
    let defined_fields = match defined {
        Some(defined) => &defined.definitions.segments[defined.index].fields[..],
        None => &[],
    };
    let mut values = vec![&[][..]; defined_fields.len()];
    let mut unnamed_data = &[][..];
    for (name, value) in fields.iter() {
        match defined_fields.iter().position(|field| field.name.as_bytes() == name) {
            Some(index) => values[index] = value,
            None if name == b"data" => unnamed_data = value,
            None if defined.is_none() => {
                return Err(Refusal::shape(format!(
                    "the place of {} in {} is not known; give the WE60 export with --schema",
                    quoted(name),
                    quoted(tag)
                )));
            }
            None => {
                let message = format!("{} has no field {}", quoted(tag), quoted(name));
                return Err(Refusal::shape(message));
            }
        }
    }

    // Without any named value, `data` is the whole of SDATA.
    let mut filled_width = 0;
    if values.iter().any(|value| !value.is_empty()) {
        for (field, value) in defined_fields.iter().zip(values) {
            out.resize(out.len() + field.start - filled_width, b' ');
            push_padded(field.name.as_bytes(), value, field.end - field.start, out)?;
            filled_width = field.end;
        }
    }
    let remaining_width = (DATA_LEN - PREFIX_LEN).saturating_sub(filled_width);
    push_padded(b"data", unnamed_data, remaining_width, out)
}

/// Adds `number` in exactly `WIDTH` digits.
fn push_digits<const WIDTH: usize>(mut number: usize, out: &mut Vec<u8>) {
    let mut digits = [b'0'; WIDTH];
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
    out.extend_from_slice(&digits);
}

/// Adds the value of the field `name`, padded with spaces to `width` characters.
#[inline(always)]
fn push_padded(name: &[u8], value: &[u8], width: usize, out: &mut Vec<u8>) -> Result<(), Refusal> {
    // Unlike `all`, a fold has no early exit, so the compiler can vectorise it.
    let is_plain_ascii = value.iter().fold(true, |all, byte| all & (b' '..0x80).contains(byte));
    let characters = if is_plain_ascii { value.len() } else { count_characters(value) };
    if characters > width {
        return Err(unfit_value(name, value, &format!("is too long for its width of {width}")));
    }
    if !is_plain_ascii && memchr::memchr2(b'\n', b'\r', value).is_some() {
        return Err(unfit_value(name, value, "holds a line break"));
    }
    out.extend_from_slice(value);
    out.resize(out.len() + width - characters, b' ');
    Ok(())
}

#[cold]
fn unfit_value(name: &[u8], value: &[u8], problem: &str) -> Refusal {
    Refusal::value(format!("{} in `{}` {problem}", quoted(value), String::from_utf8_lossy(name)))
}

/// Flat IDocs follow each other with nothing round them.
struct FlatIdocDocument {
    charset: Charset,
}

impl Document for FlatIdocDocument {
    fn write_frame(&mut self, _: FrameKind, frame: &[u8], out: &mut dyn Write) -> io::Result<()> {
        self.charset.write_encoded(frame, out)
    }

    fn save(&mut self, _: &mut dyn Write) -> io::Result<String> {
        Ok("null".into())
    }

    fn finish(&mut self, _: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}
