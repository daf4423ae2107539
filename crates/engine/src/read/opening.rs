//! Works out a document's character set and type from its first bytes.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use recordmill_core::{Charset, Code, Faults, Format, Framer, quoted};
use recordmill_parsers::{self as parsers, Sample};
use recordmill_settings::InvalidSettings;
use recordmill_store::SwapSpace;

use super::batch::OpenedInput;
use super::container::Document;
use super::loops::EachLoop;
use super::text::Text;

/// A document that is ready to be framed.
pub struct Readable {
    pub text: Text,
    pub framer: Box<dyn Framer>,
    /// Whether the framer gets the input's own bytes.
    pub raw: bool,
    pub line_break: u8,
}

pub enum Opening {
    Readable(Readable),
    Blank,
    /// What it seems to be, and its first bytes.
    Unknown(&'static str, Vec<u8>),
    Failed(std::io::Error),
}

pub fn open(
    mut document: Document,
    opened: &mut OpenedInput,
    space: &Arc<SwapSpace>,
    faults: &mut Faults,
) -> Result<Opening, InvalidSettings> {
    let rules = opened.rules.clone();
    let settings = &rules.settings;
    opened.left_out = std::mem::take(&mut document.left_out);
    opened.is_plain = document.is_plain;
    for (code, message) in document.remarks.drain(..) {
        faults.raise(code, 0, || message);
    }
    opened.format = document.origin.or(rules.format());
    match (settings.input.format, document.origin) {
        (Some(named), Some(Format::Excel)) if !matches!(named, Format::Excel | Format::Csv) => {
            return Ok(Opening::Unknown("it is a workbook, but another type is named", Vec::new()));
        }
        (Some(Format::Excel), None) if !document.head.is_empty() => {
            return Ok(Opening::Unknown(
                "it is no workbook; leave the type to be detected",
                Vec::new(),
            ));
        }
        (Some(Format::Database), None) => return Err("a database needs input.query".into()),
        (Some(Format::Custom), None) => return Err("a custom type needs input.command".into()),
        _ => {}
    }

    opened.is_binary = document.origin.is_none() && rules.binary_layout().is_some();
    let chosen =
        document.origin.map(|_| Charset::Utf8).or(settings.input.encoding.map(|label| label.0));
    let mark = Encoding::for_bom(&document.head).filter(|_| !opened.is_binary);
    let (marked, skipped) = mark.map_or((None, 0), |(set, len)| (Some(set.into()), len));
    let head = &document.head[skipped..];
    let known = marked.or(chosen).or_else(|| unmarked_utf16(head));
    let decoded = match known {
        _ if opened.is_binary => None,
        Some(charset) if charset != Charset::Utf8 => Some(charset.decode(head).0),
        // Detection looks at ASCII, and counts characters.
        _ => Some(str::from_utf8(head).map_or_else(|_| sample_text(head), Cow::Borrowed)),
    };
    let text = decoded.as_ref().map_or(head, |text| text.as_bytes());
    let sample = Sample { text, whole: document.rest.is_none(), name: &opened.name };
    opened.bom_len = skipped as u64;
    if sample.is_blank() && (!opened.is_binary || text.is_empty()) {
        // A query or a user's parser may rightly answer with nothing.
        if !matches!(document.origin, Some(Format::Database | Format::Custom)) {
            faults.raise(Code::InputEmpty, 0, || match document.origin {
                Some(_) => "the workbook is empty",
                None if text.is_empty() => "the input is empty",
                None => "the input is empty but for blanks and line breaks",
            });
        }
        return Ok(Opening::Blank);
    }
    let mut known = known;
    if let Some(plain) = rules.without_definitions(&sample, document.origin)? {
        known = known.filter(|_| {
            marked.is_some()
                || chosen.is_none()
                || document.origin.is_some()
                || plain.settings.input.encoding.is_some()
        });
        (opened.format, opened.rules) = (plain.format(), plain);
    } else if let Some(detected) =
        rules.with_detected_layout(&sample)?.filter(|_| document.origin.is_none())
    {
        (opened.format, opened.rules) = (detected.format(), detected);
    }
    if opened.format.is_none()
        && known.is_none()
        && (!head.contains(&b'\n') || head.contains(&0))
        && Charset::seems_ebcdic(head)
    {
        return Ok(Opening::Unknown(
            "it seems to be in EBCDIC; name its code page with --encoding, such as cp037, or its copybook with --schema",
            Vec::new(),
        ));
    }
    let format = match opened.format.map_or_else(|| parsers::detect(&sample, settings), Ok) {
        Ok(format) => format,
        Err(seeming) => {
            let start = text[..text.len().min(200)].into();
            // Too little to tell may be all that came before a failure.
            let failure = document.rest.as_mut().filter(|_| document.head.len() < Sample::SIZE);
            let failure = failure.and_then(|rest| rest.read(&mut [0]).err());
            return Ok(failure.map_or(Opening::Unknown(seeming, start), Opening::Failed));
        }
    };
    opened.format = Some(format);
    opened.each_loop = opened.rules.each_loop(format).map(|name| EachLoop {
        name,
        format,
        definitions: opened.rules.idoc_definitions(),
    });

    // In the other sets a byte of a character can look like a delimiter.
    let keeps_ascii = |charset: Charset| {
        charset == Charset::Utf8 || charset.is_single_byte() && !charset.is_ebcdic()
    };
    let raw = opened.is_binary || parsers::decodes_text(format) && known.is_none_or(keeps_ascii);
    let forced = if raw { chosen.and(known) } else { Some(Charset::Utf8) };
    let framer = parsers::framer(format, &opened.rules, &sample, forced, space)?;
    (opened.rejection_note, opened.delimiter, opened.line_end) =
        (framer.rejection_note(), framer.delimiter(), sample.line_end());
    if settings.records.each.is_none() {
        opened.suggested_each = parsers::suggest_each(format, &sample);
    }
    let line_break = sample.line_break();
    let is_xml = matches!(format, Format::Xml | Format::Idoc) && known.is_none();
    let declared = is_xml.then(|| declared_charset(sample.text, faults)).flatten();
    drop(decoded);

    let stream = document.into_stream(skipped);
    let text = match known.or(declared.filter(|declared| !declared.is_single_byte())) {
        _ if raw => Text::known(stream, Charset::Utf8),
        Some(charset) => Text::known(stream, charset),
        None => Text::undecided(stream, declared),
    };
    Ok(Opening::Readable(Readable { text, framer, raw, line_break }))
}

fn sample_text(head: &[u8]) -> Cow<'_, str> {
    let first = Encoding::ascii_valid_up_to(head);
    let is_utf8 = Charset::proves_utf8(&head[first..]);
    if is_utf8 { String::from_utf8_lossy(head) } else { Charset::Latin1.decode(head).0 }
}

/// Text that is mostly ASCII has a zero in every other byte.
fn unmarked_utf16(head: &[u8]) -> Option<Charset> {
    let units = &head.as_chunks::<2>().0[..(head.len() / 2).min(100)];
    let zeros = |side: usize| units.iter().filter(|unit| unit[side] == 0).count();
    let fits = |side: usize| {
        units.len() >= 2 && 4 * zeros(side) >= 3 * units.len() && 10 * zeros(1 - side) < units.len()
    };
    [(1, UTF_16LE), (0, UTF_16BE)]
        .into_iter()
        .find(|&(side, _)| fits(side))
        .map(|(_, set)| set.into())
}

fn declared_charset(text: &[u8], faults: &mut Faults) -> Option<Charset> {
    let label = parsers::declared_encoding(text)?;
    let charset = Charset::for_label(&label);
    let why = match charset {
        Some(charset) if !charset.is_utf16() => return Some(charset),
        Some(_) => "is not in it",
        None => "that is unknown",
    };
    faults.raise(Code::EncodingMismatch, 0, || {
        format!("the file declares the encoding {}, but {why}", quoted(&label))
    });
    None
}
