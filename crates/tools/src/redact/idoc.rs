//! Flat IDocs.

use std::io::Read;
use std::sync::Arc;

use memchr::memmem;
use recordmill_core::Span;
use recordmill_definitions::idoc::{CONTROL_FIELDS, IdocDefinitions, PREFIX_LEN};
use recordmill_definitions::table::WidthUnit;
use recordmill_parsers::{IdocFraming, is_certain_control, starts_flat};

use super::error::RedactError;
use super::file_type::{FileType, PartStart};
use super::kept::KeptKind;
use super::names::may_be_code;
use super::redactor::Redactor;
use super::windows::{TextWindow, for_each_window};

// The fields of a data record's prefix.
const SEGNAM: Span = 0..30;
const MANDT: Span = 30..33;
const DOCNUM: Span = 33..49;
const SEGNUM: Span = 49..55;
const PSGNUM: Span = 55..61;
const HLEVEL: Span = 61..63;

/// SAP's own segments that begin with a qualifier, with its width.
const QUALIFIED_SEGMENTS: [(&str, usize); 21] = [
    ("E1ADRM1", 3),
    ("E1EDK02", 3),
    ("E1EDK03", 3),
    ("E1EDK14", 3),
    ("E1EDK17", 3),
    ("E1EDK18", 3),
    ("E1EDK35", 3),
    ("E1EDKA1", 3),
    ("E1EDKT1", 4),
    ("E1EDL18", 3),
    ("E1EDL41", 3),
    ("E1EDP02", 3),
    ("E1EDP03", 3),
    ("E1EDP17", 3),
    ("E1EDP18", 3),
    ("E1EDP19", 3),
    ("E1EDP26", 3),
    ("E1EDPA1", 3),
    ("E1EDPT1", 4),
    ("E1EDS01", 3),
    ("E1EDT13", 3),
];

/// How long the code in the field of this name can be, if it holds one.
pub fn code_len(field: &[u8]) -> Option<usize> {
    match field {
        b"ALCKZ" | b"DIRECT" | b"EXPRSS" | b"OUTMOD" | b"STD" | b"TEST" => Some(1),
        b"RCVPFC" | b"RCVPRT" | b"SNDPFC" | b"SNDPRT" | b"STATUS" | b"TDFORMAT" => Some(2),
        b"ACTION" | b"IDDAT" | b"MESCOD" | b"MESFCT" | b"MSGFN" | b"PARTNER_Q" | b"PARVW"
        | b"QUALF" | b"SUMID" => Some(3),
        b"CURCY" | b"GEWEI" | b"HWAER" | b"MENEE" | b"PMENE" | b"SUNIT" | b"VRKME" | b"WAERQ"
        | b"WAERS" => Some(3),
        b"BSART" | b"DOCREL" | b"KSCHL" | b"TDID" => Some(4),
        b"STDMES" | b"STDVRS" => Some(6),
        b"TABNAM" => Some(10),
        b"CIMTYP" | b"IDOCTYP" | b"MESTYP" => Some(30),
        _ => None,
    }
}

pub struct FlatIdoc {
    pub definitions: Option<Arc<IdocDefinitions>>,
}

/// Visits the whole records of the window, and returns where they end.
fn scan(framing: &mut IdocFraming, window: TextWindow<'_>, mut visit: impl FnMut(Span)) -> usize {
    let text = window.bytes;
    let limit = if window.is_last {
        usize::MAX
    } else {
        text.len().saturating_sub(IdocFraming::SAMPLE_LEN)
    };
    let control_finder = memmem::Finder::new("EDI_DC40");
    let mut at = 0;
    while let Some(mut record) = framing.next_record(text, at).map(|record| record.span) {
        if starts_flat(&text[record.start..]) {
            *framing = IdocFraming::of(&text[record.start..]);
            record = framing.next_record(text, record.start).map_or(record, |record| record.span);
        }
        if record.end >= limit {
            return at;
        }
        // Where files were joined, a control record may begin inside a line.
        let mut inner_starts =
            control_finder.find_iter(&text[record.clone()]).map(|offset| record.start + offset);
        at = inner_starts
            .find(|&start| start > record.start && is_certain_control(&text[start..]))
            .unwrap_or(record.end);
        visit(record.start..at);
    }
    if window.is_last { text.len() } else { at }
}

impl FileType for FlatIdoc {
    fn redact(&self, text: &mut dyn Read, redactor: &mut Redactor) -> Result<(), RedactError> {
        let mut framing = IdocFraming::Lines;
        redactor.rewrite(text, |redactor, window, out| {
            Ok(scan(&mut framing, window, |record| self.redact_record(&mut out[record], redactor)))
        })
    }

    fn outline(
        &self,
        text: &mut dyn Read,
        visit: &mut dyn FnMut(PartStart),
    ) -> Result<(), RedactError> {
        let mut framing = IdocFraming::Lines;
        // The numbers of the latest segment and of those above it.
        let mut open: Vec<Option<u32>> = Vec::new();
        for_each_window(text, |window| {
            Ok(scan(&mut framing, window, |span| {
                let record = &window.bytes[span.clone()];
                let number =
                    |field: Span| str::from_utf8(record.get(field)?).ok()?.trim().parse().ok();
                if starts_flat(record) {
                    open.clear();
                } else {
                    let parent = number(PSGNUM);
                    let level =
                        open.iter().rposition(|&number| number.is_some() && number == parent);
                    open.truncate(level.map_or(0, |level| level + 1));
                    open.push(number(SEGNUM));
                }
                visit(PartStart {
                    at: window.offset_of(span.start),
                    depth: open.len(),
                    is_removable: true,
                });
            }))
        })
    }
}

impl FlatIdoc {
    fn redact_record(&self, record: &mut [u8], redactor: &mut Redactor) {
        if record.starts_with(b"EDI_DC40") {
            let rest = redact_fields(record, CONTROL_FIELDS.into_iter(), redactor);
            return redactor.replacer.replace_words(rest);
        }
        if starts_flat(record) {
            return redactor.replacer.replace_words(&mut record["EDI_DC".len()..]);
        }
        let mut prefix = [b' '; PREFIX_LEN];
        let prefix_len = record.len().min(PREFIX_LEN);
        prefix[..prefix_len].copy_from_slice(&record[..prefix_len]);
        let name = prefix[SEGNAM].trim_ascii_end().to_vec();
        let has_numbers = prefix[SEGNUM.start..PSGNUM.end].iter().all(u8::is_ascii_digit);
        if self.is_segment_name(&name, has_numbers) && prefix.is_ascii() {
            redactor.kept.note(KeptKind::Tag, &name);
        } else if has_numbers {
            redactor.replacer.replace_words(&mut prefix[SEGNAM]);
        } else {
            return redactor.replacer.replace_words(record);
        }
        redactor.redact_value("MANDT", &mut prefix[MANDT]);
        redactor.redact_value("DOCNUM", &mut prefix[DOCNUM]);
        redactor.redact_count("SEGNUM", &mut prefix[SEGNUM]);
        redactor.redact_count("PSGNUM", &mut prefix[PSGNUM]);
        redactor.redact_count("HLEVEL", &mut prefix[HLEVEL]);
        let (head, data) = record.split_at_mut(prefix_len);
        head.copy_from_slice(&prefix[..prefix_len]);
        if !redactor.keeps(&name) {
            self.redact_data(&name, data, redactor);
        }
    }

    /// A line with one word would pass for a segment, so the name must be defined, or be like SAP's.
    fn is_segment_name(&self, name: &[u8], has_numbers: bool) -> bool {
        let is_like_sap = match name {
            [b'E' | b'Y' | b'Z', b'1' | b'2', b'A'..=b'Z', ..] => true,
            [b'E' | b'Y' | b'Z' | b'/', ..] => has_numbers,
            _ => false,
        };
        is_like_sap && may_be_code(name)
            || self.definitions.as_ref().is_some_and(|all| all.find(name).is_some())
    }

    fn redact_data(&self, name: &[u8], data: &mut [u8], redactor: &mut Redactor) {
        let definitions = self.definitions.as_deref();
        let mut fields: Vec<(&str, usize)> = Vec::new();
        if let Some(definition) = definitions.and_then(|all| Some(&all.segments[all.find(name)?])) {
            let mut end = 0;
            for field in &definition.fields {
                fields.extend([("", field.start - end), (&field.name, field.end - field.start)]);
                end = field.end;
            }
        } else {
            let is_of_type = |(known, _): &(&str, usize)| {
                IdocDefinitions::is_same_segment(name, known.as_bytes(), None)
            };
            let qualifier_width =
                QUALIFIED_SEGMENTS.into_iter().find(is_of_type).map(|(_, width)| width);
            fields.extend(
                qualifier_width.map(|width| (if width == 4 { "TDID" } else { "QUALF" }, width)),
            );
        }
        let rest = redact_fields(data, fields.into_iter(), redactor);
        redactor.replacer.replace_words(rest);
    }
}

/// Redacts fields of these names and widths, and returns the text after them.
fn redact_fields<'t, 'n>(
    mut text: &'t mut [u8],
    fields: impl Iterator<Item = (&'n str, usize)>,
    redactor: &mut Redactor,
) -> &'t mut [u8] {
    for (name, width) in fields {
        let value;
        (value, text) = text.split_at_mut(WidthUnit::Characters.take(text, width).len);
        match code_len(name.as_bytes()) {
            Some(max_len) => redactor.redact_code(name, value, max_len),
            None => redactor.redact_value(name, value),
        }
    }
    text
}
