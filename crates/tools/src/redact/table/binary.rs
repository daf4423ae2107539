//! Redacts a mainframe's record, whose fields may be in EBCDIC, packed or binary.

use recordmill_core::number::MarkHint;
use recordmill_core::{
    Charset, Faults, JsonBuffer, JsonCursor, JsonKind, Levels, PlaceMarker, Span, read_marks,
};
use recordmill_definitions::layout::{Formula, LineReader, StoredField};
use recordmill_settings::Usage;

use super::fields::{FieldRole, PendingBytes, is_number, replace_digits};
use super::line::Line;
use crate::redact::kept::KeptKind;
use crate::redact::redactor::{Redactor, overwrite};

/// The lengths of a block and of a record take no more room than this.
const MAX_PREFIX_LEN: usize = 8;
/// Zeros, and the blanks of ASCII and EBCDIC.
const PADDING: &[u8] = b"\0 @";

/// A value that the reader has found in the record.
struct FoundValue {
    key: String,
    span: Span,
    is_number: bool,
}

/// Redacts what stands between two records.
pub fn redact_gap(gap: &mut [u8], charset: Charset, redactor: &mut Redactor) {
    if gap.len() > MAX_PREFIX_LEN {
        redact_unknown(gap, charset, redactor);
    }
}

/// Redacts one record in `out`, and returns the spans that it has replaced.
pub fn redact_record(
    line: Line<'_>,
    reader: &mut LineReader<'_>,
    charset: Charset,
    pending: &mut PendingBytes,
    out: &mut [u8],
    redactor: &mut Redactor,
) -> Vec<Span> {
    let mut pieces = Vec::new();
    if let Some(node) = line.node {
        let fields = line.decoder.layout.nodes[node].stored_fields();
        let mut values = Vec::new();
        for value in find_values(line, reader, node) {
            if let Some(field) = field_of(&value, &fields) {
                values.push((value, field));
            }
        }
        // Where fields share their bytes, a number has the stricter form.
        values.sort_by_key(|(value, stored)| (!stored.is_deciding, !value.is_number));
        for (value, stored) in values {
            if !pending.contains_all(value.span.clone()) {
                continue;
            }
            let is_done = is_kept(line, reader, node, stored, redactor)
                || replace(&value, stored, charset, &mut out[value.span.clone()], redactor);
            if is_done {
                pieces.extend(pending.take(value.span));
            }
        }
    }
    for rest in pending.take(0..out.len()) {
        redact_unknown(&mut out[rest.clone()], charset, redactor);
        pieces.push(rest);
    }
    pieces
}

/// Reads the record with marks, since a copybook's fields have no fixed places.
fn find_values(line: Line<'_>, reader: &mut LineReader<'_>, node: usize) -> Vec<FoundValue> {
    let mut faults = Faults::new(Levels::new([]));
    faults.marker = PlaceMarker::new(|span| span.start as u64..span.end as u64);
    let mut json = JsonBuffer::default();
    json.raw(br#"{"":null"#);
    reader.write_fields(line.decoder, node, None, &mut json, &mut faults);
    let mut cursor = JsonCursor::new(json.as_bytes());
    let mut values = Vec::new();
    collect_value(&mut cursor, "", &mut values);
    values
}

/// Takes the next value with all inside it, and returns whether there was one.
fn collect_value(cursor: &mut JsonCursor<'_>, key: &str, values: &mut Vec<FoundValue>) -> bool {
    let Some(token) = cursor.value() else { return false };
    match token.kind {
        JsonKind::Object => {
            while let Some(key) = cursor.value() {
                let key = String::from_utf8_lossy(cursor.text(key)).into_owned();
                collect_value(cursor, &key, values);
            }
        }
        JsonKind::Array => while collect_value(cursor, key, values) {},
        kind => {
            for place in read_marks(cursor.marks_of(token)) {
                let span = place.start as usize..place.end as usize;
                values.push(FoundValue {
                    key: key.into(),
                    span,
                    is_number: kind == JsonKind::Number,
                });
            }
        }
    }
    true
}

/// A name that comes again has a key such as `NAME_2`.
fn field_of<'a, 'f>(
    value: &FoundValue,
    fields: &'a [StoredField<'f>],
) -> Option<&'a StoredField<'f>> {
    let stem = value.key.rsplit_once('_').map_or("", |(stem, _)| stem);
    let mut fitting = fields.iter().filter(|stored| stored.field.width == Some(value.span.len()));
    fitting
        .clone()
        .find(|stored| stored.field.name == value.key)
        .or_else(|| fitting.find(|stored| stored.field.name == stem))
}

/// Whether the field stays, which is then noted. Sums do, since they are not written as text.
fn is_kept(
    line: Line<'_>,
    reader: &mut LineReader<'_>,
    node: usize,
    stored: &StoredField<'_>,
    redactor: &mut Redactor,
) -> bool {
    let name = &stored.field.name;
    if redactor.keeps(name) {
        return true;
    }
    let layout = &line.decoder.layout;
    let index = layout.nodes[node].fields.iter().position(|field| field.name == *name);
    let is_summed =
        layout.totals.iter().filter(|total| matches!(total.formula, Formula::Sum)).any(|total| {
            let sources = total.sources.iter().map(|source| (source.node, Some(source.field)));
            sources.chain([(total.node, Some(total.field))]).any(|place| place == (node, index))
        });
    let role =
        index.map(|index| FieldRole::of(line, node, index, reader.text(line.decoder, node, index)));
    let kind = match role {
        Some(FieldRole::Count) => KeptKind::Count,
        Some(FieldRole::Code) => KeptKind::Code,
        _ if stored.is_deciding => KeptKind::Code,
        _ if is_summed => KeptKind::Amount,
        Some(FieldRole::Data) | None => return false,
    };
    redactor.kept.note(kind, name);
    true
}

/// Returns false, and changes nothing, if the bytes are not what the field should hold.
fn replace(
    value: &FoundValue,
    stored: &StoredField<'_>,
    charset: Charset,
    bytes: &mut [u8],
    redactor: &mut Redactor,
) -> bool {
    let field = stored.field;
    match field.usage {
        Usage::Display if value.is_number && is_number(field) => {
            return change_text(bytes, charset, |text| replace_digits(text, redactor));
        }
        Usage::Display if is_number(field) => {
            let is_no_number =
                |text: &[u8]| field.number(text.trim_ascii(), MarkHint::Unknown).is_none();
            return change_text(bytes, charset, |text| {
                _ = redactor.replacer.replace_until(text, is_no_number)
            });
        }
        Usage::Display => {
            let charset = if field.is_national {
                Charset::for_label("utf-16be").unwrap_or(charset)
            } else {
                charset
            };
            return change_text(bytes, charset, |text| redactor.replacer.replace(text));
        }
        Usage::Packed => replace_packed(bytes, redactor),
        Usage::Binary | Usage::Unsigned => replace_integer(bytes, redactor),
        Usage::Float => replace_float(bytes, redactor),
    }
    true
}

fn replace_packed(bytes: &mut [u8], redactor: &mut Redactor) {
    let mut digits: Vec<u8> =
        bytes.iter().flat_map(|byte| [b'0' + (byte >> 4), b'0' + (byte & 15)]).collect();
    let Some((_sign, number)) = digits.split_last_mut() else { return };
    redactor.replacer.replace(number);
    for (byte, pair) in bytes.iter_mut().zip(digits.chunks(2)) {
        *byte = (pair[0] & 15) << 4 | pair[1] & 15;
    }
}

/// The first twelve bits stay, since they hold the sign and the exponent in every form of float.
fn replace_float(bytes: &mut [u8], redactor: &mut Redactor) {
    if let [1..=255, second, rest @ ..] = bytes {
        *second ^= redactor.replacer.random() as u8 & 15;
        rest.fill_with(|| redactor.replacer.random() as u8);
    }
}

/// The sign stays, and so does the highest bit that differs from it.
fn replace_integer(bytes: &mut [u8], redactor: &mut Redactor) {
    let extension = if bytes.first() >= Some(&0x80) { 0xFF } else { 0 };
    let Some(first) = bytes.iter().position(|&byte| byte != extension) else { return };
    let mask = 0x7F >> (bytes[first] ^ extension).leading_zeros();
    bytes[first] ^= redactor.replacer.random() as u8 & mask;
    for byte in &mut bytes[first + 1..] {
        *byte ^= (redactor.replacer.random() as u8).max(1);
    }
}

/// Calls `change` with the bytes in UTF-8. Returns false, and changes nothing, if they are no text.
fn change_text(bytes: &mut [u8], charset: Charset, change: impl FnOnce(&mut [u8])) -> bool {
    let (text, is_malformed) = charset.decode(bytes);
    if is_malformed
        || text.chars().any(|character| character.is_control() && !"\0\t\r\n".contains(character))
    {
        return false;
    }
    let mut text = text.into_owned().into_bytes();
    change(&mut text);
    match charset.encode(&String::from_utf8_lossy(&text)) {
        Ok(encoded) if encoded.len() == bytes.len() => bytes.copy_from_slice(&encoded),
        _ => return false,
    }
    true
}

fn redact_unknown(bytes: &mut [u8], charset: Charset, redactor: &mut Redactor) {
    if !change_text(bytes, charset, |text| redactor.replacer.replace_words(text)) {
        overwrite(bytes, PADDING);
    }
}
