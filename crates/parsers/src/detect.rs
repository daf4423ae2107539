//! Tells an input's type from its first bytes.

use recordmill_core::Format;
use recordmill_settings::Settings;

use recordmill_definitions::edi::{EDIFACT, X12};

use crate::{cargo_imp, edi, idoc, json, table, xml};

/// The start of an input, as UTF-8 without a byte order mark.
pub struct Sample<'a> {
    pub text: &'a [u8],
    /// Whether that is all of it.
    pub whole: bool,
    /// The file's name. It decides only what the content leaves open.
    pub name: &'a str,
}

impl Sample<'_> {
    pub const SIZE: usize = 64 << 10;

    pub fn is_blank(&self) -> bool {
        self.whole && self.text.iter().all(|&byte| byte.is_ascii_whitespace() || byte == 0x1A)
    }

    /// A carriage return ends lines only in a text that has no line feed.
    pub fn line_break(&self) -> u8 {
        if self.text.contains(&b'\r') && !self.text.contains(&b'\n') { b'\r' } else { b'\n' }
    }

    /// How its first line ends, if it does.
    pub fn line_end(&self) -> &'static [u8] {
        match memchr::memchr2(b'\n', b'\r', self.text).map(|at| &self.text[at..]) {
            Some([b'\r', b'\n', ..]) => b"\r\n",
            Some([b'\r', ..]) => b"\r",
            Some(_) => b"\n",
            None => b"",
        }
    }

    /// Its lines that are not blank.
    pub(crate) fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let lines = self.whole_lines().split(|&byte| byte == b'\n' || byte == b'\r');
        lines.filter(|line| line.iter().any(|&byte| byte > b' '))
    }

    /// The text without a last line that may be cut off.
    pub(crate) fn whole_lines(&self) -> &[u8] {
        let end = memchr::memrchr2(b'\n', b'\r', self.text).filter(|_| !self.whole);
        end.map_or(self.text, |end| &self.text[..end])
    }

    pub(crate) fn starts_with(&self, start: &[u8]) -> bool {
        self.text.trim_ascii_start().starts_with(start)
    }

    pub(crate) fn has_extension(&self, extensions: &[&str]) -> bool {
        let name = self.name.strip_suffix(".gz").unwrap_or(self.name);
        name.rsplit_once('.')
            .is_some_and(|(_, own)| extensions.iter().any(|one| one.eq_ignore_ascii_case(own)))
    }
}

/// The type, or else what the input seems to be.
pub fn detect(sample: &Sample<'_>, settings: &Settings) -> Result<Format, &'static str> {
    let text = sample.text.trim_ascii_start();
    let dialects = [&EDIFACT, &X12];
    if let Some(dialect) = dialects.iter().find(|dialect| edi::starts_document(dialect, text)) {
        return Ok(dialect.format);
    }
    if idoc::starts_flat(text) {
        return Ok(Format::Idoc);
    }
    if xml::starts_document(text) {
        return Ok(if idoc::is_xml(text) { Format::Idoc } else { Format::Xml });
    }
    if json::starts_document(sample) {
        return Ok(Format::Json);
    }
    if cargo_imp::starts_document(sample) {
        return Ok(Format::CargoImp);
    }
    // A mail header or a mailbox's own record may stand before the interchange.
    let embedded = dialects
        .iter()
        .filter_map(|dialect| Some((edi::find_header(dialect, text)?, dialect.format)));
    if let Some((at, format)) = embedded.min_by_key(|&(at, _)| at)
        && !is_cell(sample, &text[..at])
    {
        return Ok(format);
    }
    if idoc::has_control_record(text) {
        return Ok(Format::Idoc);
    }
    let text =
        &text[..text.iter().rposition(|&byte| byte != 0).map_or(text.len(), |last| last + 1)];
    let count = |test: fn(&u8) -> bool| text.iter().filter(|byte| test(byte)).count();
    let controls = count(|&byte| byte < 0x1A && !b"\t\n\r\x0C".contains(&byte));
    if controls > 1.max(text.len() / 50) || text.starts_with(b"%PDF-") || text == [0] {
        return Err("it is binary data");
    }
    let has_bwa_id =
        |line: &[u8]| matches!(line, [b'B' | b'L' | b'M', b'1', b'0', b'0'..=b'9', ..]);
    let first_id = sample.lines().next().and_then(|line| line.get(..4));
    let ids_repeat = sample.lines().skip(1).any(|line| line.get(..4) == first_id);
    if ids_repeat
        && sample.lines().all(has_bwa_id)
        && table::looks_like(sample) != Some(Format::Csv)
    {
        return Ok(Format::Bwa);
    }
    let input = &settings.input;
    if input.delimiter.is_some() || input.header.is_some() || input.skip_rows > 0 {
        return Ok(table::looks_like(sample)
            .filter(|_| input.delimiter.is_none())
            .unwrap_or(Format::Csv));
    }
    table::looks_like(sample).ok_or("it is text with no headers, delimiters or columns")
}

/// Whether the EDI that follows `before` is a value in a table.
fn is_cell(sample: &Sample<'_>, before: &[u8]) -> bool {
    let in_quotes = memchr::memchr_iter(b'"', before).count() % 2 == 1;
    (in_quotes || matches!(before.last(), Some(b',' | b';' | b'\t' | b'|')))
        && table::looks_like(sample) == Some(Format::Csv)
}

/// The values of `--each` that the sample seems to call for, likeliest first.
pub fn suggest_each(format: Format, sample: &Sample<'_>) -> Vec<String> {
    match format {
        Format::Json => json::suggest_each(sample),
        Format::Xml => xml::suggest_each(sample.text),
        _ => Vec::new(),
    }
}
