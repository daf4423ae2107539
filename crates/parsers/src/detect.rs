//! Guesses an input's type from its first bytes.
//!
//! The surest evidence is tried first: a signature at the very start, then a header further in,
//! and last the shape of the lines.

use recordmill_core::{DocumentType, Format};
use recordmill_definitions::edi as standards;
use recordmill_settings::Settings;

use crate::sample::Sample;
use crate::{cargo_imp, edi, idoc, json, table, xml};

/// The order in which signatures are tried. The first that fits wins: an IDoc may be XML too.
const SIGNATURE_ORDER: [Format; 6] =
    [Format::Edifact, Format::X12, Format::Idoc, Format::Xml, Format::Json, Format::CargoImp];

/// What an input of no known type seems to be.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{}", self.hint())]
pub enum UnknownType {
    Binary,
    PlainText,
}

impl UnknownType {
    /// The words for the fault's message.
    pub fn hint(self) -> &'static str {
        match self {
            Self::Binary => "it is binary data",
            Self::PlainText => "it is text with no headers, delimiters or columns",
        }
    }
}

/// The type of the input that `sample` is the start of.
pub fn detect(sample: &Sample<'_>, settings: &Settings) -> Result<Format, UnknownType> {
    if let Some(format) = SIGNATURE_ORDER.into_iter().find(|&format| has_signature(format, sample))
    {
        return Ok(format);
    }
    let text = sample.text.trim_ascii_start();
    if let Some(format) = embedded_edi(sample, text) {
        return Ok(format);
    }
    if idoc::has_control_record(text) {
        return Ok(Format::Idoc);
    }
    if is_binary(text) {
        return Err(UnknownType::Binary);
    }
    if is_bwa(sample) {
        return Ok(Format::Bwa);
    }

    let input = &settings.input;
    if input.delimiter.is_some() {
        return Ok(Format::Csv);
    }
    let expects_table = input.header.is_some() || input.skip_rows > 0;
    match table::looks_like(sample) {
        Some(format) => Ok(format),
        None if expects_table => Ok(Format::Csv),
        None => Err(UnknownType::PlainText),
    }
}

/// Whether the sample begins as only a document of this type does. A type that has such a
/// signature also needs a place in [`SIGNATURE_ORDER`].
fn has_signature(format: Format, sample: &Sample<'_>) -> bool {
    let text = sample.text.trim_ascii_start();
    match format.document_type() {
        DocumentType::Edifact => edi::starts_document(&standards::EDIFACT, text),
        DocumentType::X12 => edi::starts_document(&standards::X12, text),
        DocumentType::Idoc => {
            idoc::starts_flat(text) || xml::starts_document(text) && idoc::is_xml(text)
        }
        DocumentType::Xml => xml::starts_document(text),
        DocumentType::Json => json::starts_document(sample),
        DocumentType::CargoImp => cargo_imp::starts_document(sample),
        // These are known by the shape of their lines.
        DocumentType::Csv | DocumentType::Fixed | DocumentType::Bwa => false,
        // These are known by where the input comes from.
        DocumentType::Excel | DocumentType::Database | DocumentType::Custom => false,
    }
}

/// The standard of the first EDI header inside `text`. A mail header or a mailbox's own record
/// may stand before the interchange.
fn embedded_edi(sample: &Sample<'_>, text: &[u8]) -> Option<Format> {
    let (start, format) = [&standards::EDIFACT, &standards::X12]
        .into_iter()
        .filter_map(|standard| Some((edi::find_header(standard, text)?, standard.format)))
        .min_by_key(|&(start, _)| start)?;
    if is_table_cell(sample, &text[..start]) { None } else { Some(format) }
}

/// Whether the EDI that follows `before` is only a value in a table.
fn is_table_cell(sample: &Sample<'_>, before: &[u8]) -> bool {
    let in_quotes = memchr::memchr_iter(b'"', before).count() % 2 == 1;
    let after_delimiter = matches!(before.last(), Some(b',' | b';' | b'\t' | b'|'));
    let may_be_cell = in_quotes || after_delimiter || sample.is_named_as_table();
    may_be_cell && table::looks_like(sample) == Some(Format::Csv)
}

/// Whether `text` is a PDF, or more than 2% of it are control characters. Zeros at its end are
/// padding, and do not count.
fn is_binary(text: &[u8]) -> bool {
    let end = text.iter().rposition(|&byte| byte != 0).map_or(text.len(), |last| last + 1);
    let text = &text[..end];
    let is_control = |byte: u8| byte < 0x1A && !b"\t\n\r\x0C".contains(&byte);
    let controls = text.iter().filter(|&&byte| is_control(byte)).count();
    controls > 1.max(text.len() / 50) || text.starts_with(b"%PDF-") || text == [0]
}

/// Whether each line begins with a BWA record identifier, and the first line's comes again.
fn is_bwa(sample: &Sample<'_>) -> bool {
    let has_id = |line: &[u8]| matches!(line, [b'B' | b'L' | b'M', b'1', b'0', b'0'..=b'9', ..]);
    let first_id = sample.lines().next().and_then(|line| line.get(..4));
    let first_id_repeats = sample.lines().skip(1).any(|line| line.get(..4) == first_id);
    first_id_repeats && sample.lines().all(has_id) && table::looks_like(sample) != Some(Format::Csv)
}

/// The values of `--each` that the sample seems to call for, likeliest first.
pub fn suggest_each(format: Format, sample: &Sample<'_>) -> Vec<String> {
    use DocumentType::*;
    match format.document_type() {
        Json => json::suggest_each(sample),
        Xml => xml::suggest_each(sample.text),
        Csv | Fixed | Edifact | X12 | Idoc | Excel | CargoImp | Bwa | Database | Custom => {
            Vec::new()
        }
    }
}
