//! Opens a workbook's sheets as documents of typed rows.

use std::fs::File;
use std::io::{self, BufReader};
use std::vec;

use encoding_rs::Encoding;
use recordmill_core::{Charset, Code, Format, quoted};
use recordmill_parsers::excel::{BookKind, Workbook, is_xml_spreadsheet, wants_all_sheets};
use recordmill_settings::Settings;
use zip::ZipArchive;

use super::container::{Document, RatioExceeded};
use super::produced::produce;
use super::text::Text;

/// The sheets of one workbook that are still to be read.
pub struct Sheets {
    workbook: Workbook,
    /// The name of the input.
    input: String,
    names: vec::IntoIter<String>,
}

impl Sheets {
    pub fn open(input: &str, file: File, kind: BookKind, settings: &Settings) -> io::Result<Self> {
        let mut workbook = contained(|| Workbook::open(file, kind, settings))?;
        let names = std::mem::take(&mut workbook.chosen).into_iter();
        Ok(Self { workbook, input: input.into(), names })
    }

    /// If all sheets are asked for, each is named as a file in a zip is.
    pub fn next(&mut self, settings: &Settings) -> Option<(String, io::Result<Document>)> {
        let sheet = self.names.next()?;
        let name = if wants_all_sheets(settings) {
            format!("{}/{sheet}", self.input)
        } else {
            self.input.clone()
        };
        Some((name, self.document(&sheet, settings)))
    }

    fn document(&mut self, name: &str, settings: &Settings) -> io::Result<Document> {
        let sheet = contained(|| self.workbook.sheet(name, settings))?;
        let joined = sheet.guessed_header().map(|(top, bottom)| {
            (Code::ExcelJoinedHeader, format!("rows {top} to {bottom} are taken for one header"))
        });
        let mut document = Document::of(Format::Excel, produce(|out| sheet.write_rows(out))?);
        document.remarks.extend(joined);
        // Only the first document tells of them.
        let others = std::mem::take(&mut self.workbook.others);
        for other in &others {
            document.left_out.add(&format!("sheet {other}"), 1);
        }
        if settings.input.sheet.is_none() && !others.is_empty() {
            let others: Vec<_> = others.iter().take(12).map(quoted).collect();
            let message =
                format!("only the sheet {} is read, not {}", quoted(name), others.join(", "));
            document.remarks.push((Code::ExcelOtherSheets, message));
        }
        Ok(document)
    }
}

/// Runs on a thread, as the rows are read, so that a failure in the library costs only this input.
fn contained<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    let result = std::thread::scope(|scope| scope.spawn(work).join());
    result.map_err(|_| io::Error::other("the workbook is damaged"))?
}

/// Whether a document with these first bytes is to be read as an XML Spreadsheet 2003.
pub fn is_xml(head: &[u8], settings: &Settings) -> bool {
    let is_wanted = match settings.input.format {
        Some(format) => matches!(format, Format::Excel | Format::Csv),
        // Without a layout, `--each` names an element of the XML itself.
        None => {
            !settings.nodes.is_empty()
                || settings.records.each.as_ref().is_none_or(|each| each == "row")
        }
    };
    let head = &head[..head.len().min(8 << 10)];
    is_wanted && is_xml_spreadsheet(encoding_rs::UTF_8.decode(head).0.as_bytes())
}

/// Whether the XML's own bytes are UTF-8 without a byte order mark.
pub fn is_plain_utf8(head: &[u8], settings: &Settings) -> bool {
    let charset = settings.input.encoding.map(|label| label.0).or(declared_charset(head));
    Encoding::for_bom(head).is_none() && charset == Some(Charset::Utf8)
}

/// The XML in UTF-8.
pub fn decoded(document: Document, settings: &Settings) -> Document {
    let declared = declared_charset(&document.head);
    let text = match (Encoding::for_bom(&document.head), settings.input.encoding) {
        (Some((encoding, len)), _) => Text::known(document.into_stream(len), encoding.into()),
        (None, Some(label)) => Text::known(document.into_stream(0), label.0),
        (None, None) => Text::undecided(document.into_stream(0), declared),
    };
    Document::peek(Box::new(text), 0)
}

fn declared_charset(head: &[u8]) -> Option<Charset> {
    let Some(label) = recordmill_parsers::declared_encoding(head) else {
        return Some(Charset::Utf8);
    };
    Charset::for_label(&label).filter(|charset| !charset.is_utf16())
}

/// Gives nothing for a zip that is no workbook.
pub fn kind_of_zip(file: &File, settings: &Settings) -> io::Result<Option<BookKind>> {
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    let parts = [
        ("xl/workbook.xml", BookKind::Xlsx),
        ("xl/workbook.bin", BookKind::Xlsb),
        ("content.xml", BookKind::Ods),
    ];
    let is_office = archive
        .index_for_name("[Content_Types].xml")
        .or(archive.index_for_name("mimetype"))
        .is_some();
    let kind =
        parts.into_iter().find(|(part, _)| is_office && archive.index_for_name(part).is_some());
    if kind.is_some() {
        let mut expanded = 0u64;
        for index in 0..archive.len() {
            expanded = expanded.saturating_add(archive.by_index_raw(index)?.size());
        }
        RatioExceeded::check(
            expanded,
            file.metadata()?.len(),
            settings.limits.decompression_ratio,
        )?;
    }
    Ok(kind.map(|(_, kind)| kind))
}
