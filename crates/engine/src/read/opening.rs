//! Works out a document's character set and type from its first bytes, and makes its framer.

use std::borrow::Cow;
use std::io::{self, Read};
use std::mem;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use recordmill_core::{Charset, Code, Faults, Format, Framer, quoted, scan};
use recordmill_parsers::{self as parsers, Purpose, Sample};
use recordmill_settings::{InvalidSettings, Settings};
use recordmill_store::SwapSpace;

use super::document::{ByteStream, InputDocument};
use super::loops::LoopSelector;
use super::opened_input::OpenedInput;
use super::table_rows::other_document_message;
use super::text::Utf8Reader;

/// How many of its first bytes are kept to show a document of unknown type.
const UNKNOWN_EXCERPT_LEN: usize = 200;

/// What partners send by mistake. A picture's colours may look like EBCDIC.
const OTHER_SIGNATURES: [(&[u8], &str); 5] = [
    (b"GIF87a", "it is binary data, a GIF picture"),
    (b"GIF89a", "it is binary data, a GIF picture"),
    (b"\x89PNG\r\n", "it is binary data, a PNG picture"),
    (b"\xFF\xD8\xFF", "it is binary data, a JPEG picture"),
    (b"%PDF-", "it is binary data, a PDF document"),
];
const SEEMS_EBCDIC: &str = "it seems to be in EBCDIC; name its code page with --encoding, such as cp037, or its copybook with --schema";

/// A document that is ready to be framed.
pub(super) struct ReadableDocument {
    pub text: Utf8Reader,
    pub framer: Box<dyn Framer>,
    /// Whether the framer gets the input's own bytes, and sees to their character set itself.
    pub is_raw: bool,
    pub line_break: u8,
    pub has_typed_rows: bool,
}

/// What the start of a document shows.
pub(super) enum Opening {
    Readable(ReadableDocument),
    /// It has nothing but white space, or nothing that is wanted.
    Blank,
    UnknownType {
        /// What it seems to be.
        hint: &'static str,
        /// Its first bytes, for the diagnostic's excerpt.
        start: Vec<u8>,
    },
    Failed(io::Error),
}

/// What is known of a document's character set before its text is weighed.
struct CharsetClues {
    /// From a byte order mark.
    marked: Option<Charset>,
    /// From the settings, or UTF-8 for a converted document.
    chosen: Option<Charset>,
    /// The one that holds: marked, or else chosen, or else evident UTF-16.
    known: Option<Charset>,
}

/// Looks at the start of `document`, and fills in `opened` as far as that goes.
pub(super) fn open(
    mut document: InputDocument,
    opened: &mut OpenedInput,
    space: &Arc<SwapSpace>,
    faults: &mut Faults,
) -> Result<Opening, InvalidSettings> {
    let rules = opened.rules.clone();
    let converted_from = document.converted_from;
    opened.left_out = mem::take(&mut document.left_out);
    opened.query_columns = mem::take(&mut document.query_columns);
    opened.is_plain = document.is_plain;
    opened.format = converted_from.or(rules.format());
    for (code, message) in document.warnings.drain(..) {
        faults.raise(code, 0, || message);
    }
    if let Some(hint) = conflict_with_named_type(&document, &rules.settings)? {
        return Ok(Opening::UnknownType { hint, start: Vec::new() });
    }

    opened.is_binary = converted_from.is_none() && rules.binary_layout().is_some();
    let mut clues = find_charset_clues(&document, opened);
    let head = &document.head[opened.bom_len as usize..];
    // Mending malformed text in typed rows would change the lengths of their cells.
    let has_typed_rows = document.has_typed_rows();
    let decoded = if opened.is_binary || has_typed_rows {
        None
    } else {
        Some(decode_head(head, clues.known))
    };
    let text = decoded.as_ref().map_or(head, |decoded| decoded.as_bytes());
    let name = opened.name.clone();
    let sample = Sample { text, whole: document.rest.is_none(), name: &name };
    if sample.is_blank() && (!opened.is_binary || text.is_empty()) {
        raise_empty(converted_from, text, faults);
        return Ok(Opening::Blank);
    }

    if converted_from.is_none() {
        opened.fitting_profile = parsers::detect_profile(&sample);
    }
    adapt_rules(opened, &sample, converted_from, &mut clues)?;
    if rules.options.purpose == Purpose::Screen {
        opened.format = opened.format.or_else(|| parsers::detect(&sample, &rules.settings).ok());
        if !opened.format.is_some_and(Format::has_messages) {
            return Ok(Opening::Blank);
        }
    }
    let other_type = OTHER_SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature));
    let hint_or = |usual: &'static str| other_type.map_or(usual, |&(_, hint)| hint);
    if opened.format.is_none() && clues.known.is_none() && seems_ebcdic(head) {
        return Ok(Opening::UnknownType { hint: hint_or(SEEMS_EBCDIC), start: Vec::new() });
    }
    let format = match opened.format.map_or_else(|| parsers::detect(&sample, &rules.settings), Ok) {
        Ok(format) => format,
        Err(unknown) => {
            let start = text[..text.len().min(UNKNOWN_EXCERPT_LEN)].into();
            return Ok(match failure_after_head(&mut document) {
                Some(failure) => Opening::Failed(failure),
                None => Opening::UnknownType { hint: hint_or(unknown.hint()), start },
            });
        }
    };

    opened.format = Some(format);
    if let Some(tables) = &rules.tables
        && !matches!(format, Format::Edifact | Format::X12)
        && opened.rules.detected.is_none()
    {
        let found = opened.fitting_profile.map_or_else(|| format.to_string(), String::from);
        faults
            .raise(Code::TableOtherDocument, 0, || other_document_message("input", &found, tables));
        return Ok(Opening::Blank);
    }

    let is_raw =
        opened.is_binary || parsers::decodes_text(format) && clues.known.is_none_or(keeps_ascii);
    let forced_charset = if is_raw { clues.chosen.and(clues.known) } else { Some(Charset::Utf8) };
    let framer = parsers::framer(format, &opened.rules, &sample, forced_charset, space)?;
    describe(opened, format, &*framer, &sample);
    if rules.settings.records.each.is_none() {
        opened.suggested_each = parsers::suggest_each(format, &sample);
    }
    let line_break = if has_typed_rows { b'\n' } else { sample.line_break() };
    let may_declare = matches!(format, Format::Xml | Format::Idoc) && clues.known.is_none();
    let declared = if may_declare { declared_charset(sample.text, faults) } else { None };

    let stream = document.into_stream(opened.bom_len as usize);
    // Read as UTF-8, the bytes pass through untouched.
    let text =
        text_reader(stream, if is_raw { Some(Charset::Utf8) } else { clues.known }, declared);
    Ok(Opening::Readable(ReadableDocument { text, framer, is_raw, line_break, has_typed_rows }))
}

/// A declared set of single bytes is often wrong, so the text may still overrule it.
fn text_reader(
    stream: ByteStream,
    known: Option<Charset>,
    declared: Option<Charset>,
) -> Utf8Reader {
    match known.or(declared.filter(|declared| !declared.is_single_byte())) {
        Some(charset) => Utf8Reader::with_charset(stream, charset),
        None => Utf8Reader::detecting(stream, declared),
    }
}

/// Returns a hint for the user if the document cannot be of the type that the settings name.
fn conflict_with_named_type(
    document: &InputDocument,
    settings: &Settings,
) -> Result<Option<&'static str>, InvalidSettings> {
    match (settings.input.format, document.converted_from) {
        (Some(named), Some(Format::Excel)) if !matches!(named, Format::Excel | Format::Csv) => {
            Ok(Some("it is a workbook, but another type is named"))
        }
        (Some(Format::Excel), None) if !document.head.is_empty() => {
            Ok(Some("it is no workbook; leave the type to be detected"))
        }
        (Some(Format::Database), None) => Err("a database needs input.query".into()),
        (Some(Format::Custom), None) => Err("a custom type needs input.command".into()),
        _ => Ok(None),
    }
}

/// Also notes the length of the byte order mark in `opened`.
fn find_charset_clues(document: &InputDocument, opened: &mut OpenedInput) -> CharsetClues {
    let mut marked = None;
    if !opened.is_binary
        && let Some((encoding, bom_len)) = Encoding::for_bom(&document.head)
    {
        marked = Some(encoding.into());
        opened.bom_len = bom_len as u64;
    }
    let chosen = match document.converted_from {
        Some(_) => Some(Charset::Utf8),
        None if document.is_decoded => Some(Charset::Utf8),
        None => opened.rules.settings.input.encoding.map(|label| label.0),
    };
    let known = marked.or(chosen).or_else(|| unmarked_utf16(&document.head));
    CharsetClues { marked, chosen, known }
}

/// Decodes the head well enough for detection, which looks only at ASCII and counts characters.
fn decode_head(head: &[u8], known: Option<Charset>) -> Cow<'_, str> {
    if let Some(charset) = known
        && charset != Charset::Utf8
    {
        return charset.decode(head).0;
    }
    if let Ok(text) = str::from_utf8(head) {
        return Cow::Borrowed(text);
    }
    let ascii_len = scan::ascii_len(head);
    if Charset::proves_utf8(&head[ascii_len..]) {
        String::from_utf8_lossy(head)
    } else {
        Charset::Latin1.decode(head).0
    }
}

fn raise_empty(converted_from: Option<Format>, text: &[u8], faults: &mut Faults) {
    let message = match converted_from {
        // A query or a user's parser may rightly answer with nothing.
        Some(Format::Database | Format::Custom) => return,
        Some(_) => "the workbook is empty",
        None if text.is_empty() => "the input is empty",
        None => "the input is empty but for blanks and line breaks",
    };
    faults.raise(Code::InputEmpty, 0, || message);
}

/// Gives the document rules of its own, if the profile's definitions are not meant for it, or if
/// it has the layout of a bundled profile.
fn adapt_rules(
    opened: &mut OpenedInput,
    sample: &Sample<'_>,
    converted_from: Option<Format>,
    clues: &mut CharsetClues,
) -> Result<(), InvalidSettings> {
    let detected = opened.rules.with_detected_profile(opened.fitting_profile)?;
    let rules = if let Some(rules) = &detected
        && rules.tables.is_some()
    {
        rules.clone()
    } else if let Some(rules) = opened.rules.without_definitions(sample, converted_from)? {
        // A character set that came with the definitions goes with them.
        let was_set_by_definitions = clues.marked.is_none()
            && clues.chosen.is_some()
            && converted_from.is_none()
            && rules.settings.input.encoding.is_none();
        if was_set_by_definitions {
            clues.known = None;
        }
        rules
    } else if let Some(rules) = detected {
        rules
    } else {
        return Ok(());
    };
    opened.format = rules.format();
    opened.rules = rules;
    Ok(())
}

/// Notes in `opened` what follows from its type.
fn describe(opened: &mut OpenedInput, format: Format, framer: &dyn Framer, sample: &Sample<'_>) {
    opened.rejection_note = framer.rejection_note();
    opened.delimiter = framer.delimiter();
    opened.line_end = sample.line_end();
    opened.loop_selector = opened.rules.each_loop(format).map(|name| LoopSelector {
        name,
        format,
        definitions: opened.rules.idoc_definitions(),
        rule_places: Vec::new(),
    });
}

fn seems_ebcdic(head: &[u8]) -> bool {
    let has_ascii_lines = head.contains(&b'\n') && !head.contains(&0);
    !has_ascii_lines && Charset::seems_ebcdic(head)
}

/// A head that is too short to show its type may be all that came before a failure.
fn failure_after_head(document: &mut InputDocument) -> Option<io::Error> {
    if document.head.len() >= Sample::SIZE {
        return None;
    }
    document.rest.as_mut()?.read(&mut [0]).err()
}

/// Whether a byte below 128 is always that ASCII character. In the other sets, a byte of a
/// character can look like a delimiter.
fn keeps_ascii(charset: Charset) -> bool {
    charset == Charset::Utf8 || charset.is_single_byte() && !charset.is_ebcdic()
}

/// Finds UTF-16 without a byte order mark: text that is mostly ASCII has a zero in every other byte.
fn unmarked_utf16(head: &[u8]) -> Option<Charset> {
    const MAX_UNITS: usize = 100;
    let (units, _) = head.as_chunks::<2>();
    let units = &units[..units.len().min(MAX_UNITS)];
    if units.len() < 2 {
        return None;
    }
    let zeros_first = units.iter().filter(|unit| unit[0] == 0).count();
    let zeros_second = units.iter().filter(|unit| unit[1] == 0).count();
    let are_most = |zeros: usize| 4 * zeros >= 3 * units.len();
    let are_few = |zeros: usize| 10 * zeros < units.len();
    if are_most(zeros_second) && are_few(zeros_first) {
        Some(UTF_16LE.into())
    } else if are_most(zeros_first) && are_few(zeros_second) {
        Some(UTF_16BE.into())
    } else {
        None
    }
}

/// The character set that an XML declaration names. One that cannot be right is a fault.
fn declared_charset(text: &[u8], faults: &mut Faults) -> Option<Charset> {
    let label = parsers::declared_encoding(text)?;
    let objection = match Charset::for_label(&label) {
        Some(charset) if charset.is_utf16() => "is not in it",
        Some(charset) => return Some(charset),
        None => "that is unknown",
    };
    faults.raise(Code::EncodingMismatch, 0, || {
        format!("the file declares the encoding {}, but {objection}", quoted(&label))
    });
    None
}
