//! Recognises workbooks, and opens their sheets as documents of typed rows.

use std::fs::File;
use std::io::{self, BufReader};
use std::{mem, thread, vec};

use encoding_rs::{Encoding, UTF_8};
use recordmill_core::{Charset, Code, Format, quoted};
use recordmill_parsers::declared_encoding;
use recordmill_parsers::excel::{BookKind, Workbook, is_xml_spreadsheet, wants_all_sheets};
use recordmill_settings::Settings;
use zip::ZipArchive;

use super::archive::is_office_document;
use super::document::{InputDocument, NamedDocument};
use super::expansion::check_ratio;
use super::input_error::InputError;
use super::pipe::spawn_writer;
use super::text::Utf8Reader;

/// How many of the sheets that are not read a warning names.
const MAX_NAMED_SHEETS: usize = 12;

/// How much of an XML document is searched for the signs of a spreadsheet.
const XML_SAMPLE_LEN: usize = 8 << 10;

/// The sheets of one workbook that are still to be read.
pub(super) struct Sheets {
    workbook: Workbook,
    input_name: String,
    sheet_names: vec::IntoIter<String>,
}

impl Sheets {
    pub fn open(
        input_name: &str,
        file: File,
        kind: BookKind,
        settings: &Settings,
    ) -> io::Result<Self> {
        let mut workbook = catch_library_panic(|| Workbook::open(file, kind, settings))?;
        let sheet_names = mem::take(&mut workbook.chosen).into_iter();
        Ok(Self { workbook, input_name: input_name.into(), sheet_names })
    }

    /// If all sheets are asked for, each is named as a file in a zip is.
    pub fn next(&mut self, settings: &Settings) -> Option<NamedDocument> {
        let sheet_name = self.sheet_names.next()?;
        let name = if wants_all_sheets(settings) {
            format!("{}/{sheet_name}", self.input_name)
        } else {
            self.input_name.clone()
        };
        Some(NamedDocument { name, document: self.open_sheet(&sheet_name, settings) })
    }

    fn open_sheet(&mut self, name: &str, settings: &Settings) -> io::Result<InputDocument> {
        let sheet = catch_library_panic(|| self.workbook.sheet(name, settings))?;
        let header_rows = sheet.guessed_header();
        let rows = spawn_writer(|out| sheet.write_rows(out))?;
        let mut document = InputDocument::converted(Format::Excel, rows);
        if let Some((top, bottom)) = header_rows {
            let message = format!("rows {top} to {bottom} are taken for one header");
            document.warnings.push((Code::ExcelJoinedHeader, message));
        }

        // Only the first document reports the sheets that are not read.
        let unread = mem::take(&mut self.workbook.others);
        for unread_name in &unread {
            document.left_out.add(&format!("sheet {unread_name}"), 1);
        }
        if settings.input.sheet.is_none() && !unread.is_empty() {
            let unread: Vec<_> = unread.iter().take(MAX_NAMED_SHEETS).map(quoted).collect();
            let message =
                format!("only the sheet {} is read, not {}", quoted(name), unread.join(", "));
            document.warnings.push((Code::ExcelOtherSheets, message));
        }
        Ok(document)
    }
}

/// Runs `work` on a thread, so that a panic in the spreadsheet library costs only this input.
fn catch_library_panic<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    let result = thread::scope(|scope| scope.spawn(work).join());
    result.map_err(|_| InputError::DamagedWorkbook)?
}

/// Whether a document with these first bytes is to be read as an XML Spreadsheet 2003.
pub(super) fn is_xml(head: &[u8], settings: &Settings) -> bool {
    let wants_rows = match settings.input.format {
        Some(format) => matches!(format, Format::Excel | Format::Csv),
        // Without a layout, `--each` names an element of the XML itself.
        None => {
            !settings.nodes.is_empty()
                || settings.records.each.as_ref().is_none_or(|each| each == "row")
        }
    };
    if !wants_rows {
        return false;
    }
    // `decode` follows a byte order mark, so this also reads UTF-16.
    let (sample, ..) = UTF_8.decode(&head[..head.len().min(XML_SAMPLE_LEN)]);
    is_xml_spreadsheet(sample.as_bytes())
}

/// Whether the XML's own bytes are UTF-8 without a byte order mark.
pub(super) fn is_plain_utf8(head: &[u8], settings: &Settings) -> bool {
    let charset = settings.input.encoding.map(|label| label.0).or(declared_charset(head));
    Encoding::for_bom(head).is_none() && charset == Some(Charset::Utf8)
}

/// Returns the XML in UTF-8.
pub(super) fn to_utf8(document: InputDocument, settings: &Settings) -> InputDocument {
    let text = if let Some((encoding, bom_len)) = Encoding::for_bom(&document.head) {
        Utf8Reader::with_charset(document.into_stream(bom_len), encoding.into())
    } else if let Some(label) = settings.input.encoding {
        Utf8Reader::with_charset(document.into_stream(0), label.0)
    } else {
        let declared = declared_charset(&document.head);
        Utf8Reader::detecting(document.into_stream(0), declared)
    };
    InputDocument::peek(Box::new(text), 0)
}

/// XML that declares nothing is UTF-8. A declaration that can be read as ASCII is not in UTF-16.
fn declared_charset(head: &[u8]) -> Option<Charset> {
    let Some(label) = declared_encoding(head) else {
        return Some(Charset::Utf8);
    };
    Charset::for_label(&label).filter(|charset| !charset.is_utf16())
}

/// Returns the kind of workbook that a zip is, if it is one. Fails for a workbook that expands too far.
pub(super) fn kind_of_zip(file: &File, settings: &Settings) -> io::Result<Option<BookKind>> {
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    if !is_office_document(&archive) {
        return Ok(None);
    }
    if archive.offset() > 0 {
        return Err(InputError::JoinedZips.into());
    }
    let main_parts = [
        ("xl/workbook.xml", BookKind::Xlsx),
        ("xl/workbook.bin", BookKind::Xlsb),
        ("content.xml", BookKind::Ods),
    ];
    let found = main_parts.into_iter().find(|(part, _)| archive.index_for_name(part).is_some());
    let Some((_, kind)) = found else { return Ok(None) };

    let mut expanded = 0u64;
    for index in 0..archive.len() {
        expanded = expanded.saturating_add(archive.by_index_raw(index)?.size());
    }
    check_ratio(expanded, file.metadata()?.len(), settings.limits.decompression_ratio)?;
    Ok(Some(kind))
}
