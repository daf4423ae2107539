//! Writes a reject's document with a mended text in the reject's place.
//!
//! An editor may have saved that text in another character set than the document has there.

use std::io::{BufReader, Read, Seek, Write};
use std::ops::Range;
use std::path::Path;

use recordmill_core::{Charset, Code, Format};
use recordmill_definitions::edi::DeclaredCharset;
use recordmill_engine::Reader;
use tempfile::NamedTempFile;

use crate::error::{JobError, JobResult};
use crate::journal::{KeptDocument, OpenReject};

/// The sets of these syntax identifiers are tried after the document's first set, since each
/// interchange may declare its own.
const OTHER_SYNTAXES: [&[u8]; 5] = [b"UNOW", b"UNOC", b"UNOD", b"UNOE", b"UNOF"];

type OpenReader<'a> = &'a dyn Fn(&Path) -> JobResult<Reader>;

pub(super) struct Splicer<'a> {
    pub original: &'a Path,
    pub reject: &'a OpenReject,
    /// The file that the text comes from.
    pub mended: &'a Path,
}

impl Splicer<'_> {
    /// Replaces the content of `out`. Returns where the text stands in it.
    pub fn splice(&self, mut text: &[u8], out: &mut NamedTempFile) -> JobResult<Range<u64>> {
        let OpenReject { document: number, start, end, .. } = *self.reject;
        let document =
            KeptDocument { path: self.original, number, sheet: self.reject.sheet.as_deref() };
        let mut last_byte = Vec::new();
        document.copy(end.saturating_sub(1)..end, &mut last_byte)?;
        // An editor ends the file with a line break, which the document has after the record already.
        if last_byte != b"\n" {
            text = without_line_end(text);
        }
        out.as_file().set_len(0)?;
        out.rewind()?;
        document.copy(0..start, out)?;
        out.write_all(text)?;
        let mended_end = out.stream_position()?;
        document.copy(end..u64::MAX, out)?;
        Ok(start..mended_end)
    }

    /// Works as [`Self::splice`] does, in a character set in which the text reads as it was typed.
    pub fn splice_readably(
        &self,
        text: &[u8],
        open: OpenReader<'_>,
        out: &mut NamedTempFile,
    ) -> JobResult<Range<u64>> {
        let (format, charset) = self.format_and_charset(open)?;
        // UTF-16 and binary fields may be valid UTF-8 too, but have zeros.
        let Some(own) = charset.filter(|_| !text.contains(&0)) else {
            return self.splice(text, out);
        };
        let declares_charsets = format == Some(Format::Edifact);
        let Ok(typed) = str::from_utf8(text) else {
            if own == Charset::Utf8 && !declares_charsets && !self.is_rest_ascii(out)? {
                return Err(JobError::MendedNotUtf8 { path: self.mended.into() });
            }
            return self.splice(text, out);
        };
        let mut typed = typed.trim_start_matches('\u{FEFF}');
        if own.is_utf16() || own.is_ebcdic() {
            typed = &typed[..without_line_end(typed.as_bytes()).len()];
        }

        let others = OTHER_SYNTAXES.map(|syntax| DeclaredCharset::by_identifier(syntax).presumed());
        for charset in [own].into_iter().chain(others) {
            let Ok(encoded) = charset.encode(typed) else { continue };
            let bytes = self.splice(&encoded, out)?;
            if typed.is_ascii() || reads_as_typed(open(out.path())?, &bytes, typed)? {
                return Ok(bytes);
            }
        }
        match own.encode(typed) {
            // The characters may stand in a part that no record shows, such as a comment.
            Ok(encoded) if !declares_charsets => self.splice(&encoded, out),
            _ => Err(JobError::MendedCharacter { path: self.mended.into() }),
        }
    }

    fn format_and_charset(
        &self,
        open: OpenReader<'_>,
    ) -> JobResult<(Option<Format>, Option<Charset>)> {
        let mut reader = open(self.original)?;
        while reader.stream().next_entry()?.is_some() {}
        let report = reader.report();
        let Some(input) = report.inputs.get(self.reject.document as usize) else {
            return Ok((None, None));
        };
        Ok((input.format, input.encoding.and_then(Charset::for_label)))
    }

    /// Whether the document is ASCII apart from the reject. `scratch` is overwritten.
    fn is_rest_ascii(&self, scratch: &mut NamedTempFile) -> JobResult<bool> {
        self.splice(b"", scratch)?;
        for byte in BufReader::new(scratch.reopen()?).bytes() {
            if !byte?.is_ascii() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn without_line_end(text: &[u8]) -> &[u8] {
    let text = text.strip_suffix(b"\n").unwrap_or(text);
    text.strip_suffix(b"\r").unwrap_or(text)
}

/// Whether the records in `bytes` have each character of `typed`, and none that is garbled. One that
/// is rejected for something else passes, since the replay will report that.
fn reads_as_typed(mut reader: Reader, bytes: &Range<u64>, typed: &str) -> JobResult<bool> {
    let mut missing: Vec<char> = typed.chars().filter(|character| !character.is_ascii()).collect();
    missing.sort_unstable();
    missing.dedup();
    while let Some(entry) = reader.stream().next_entry()? {
        if !bytes.contains(&entry.place.start) {
            continue;
        }
        let json = match entry.text {
            Ok(text) => text.to_str()?,
            Err(rejection) => return Ok(rejection.code != Code::EncodingInvalid),
        };
        if json.contains(char::REPLACEMENT_CHARACTER) {
            return Ok(false);
        }
        missing.retain(|&character| !json.contains(character));
    }
    Ok(missing.is_empty())
}
