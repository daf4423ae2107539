//! Opens a workbook as a document of typed rows.

use std::fs::File;
use std::io::{self, BufReader};

use recordmill_core::settings::Settings;
use recordmill_core::{Code, Format, quoted};
use recordmill_parsers::excel::{BookKind, Sheet};
use zip::ZipArchive;

use super::container::{Document, RatioExceeded};
use super::produced::produce;

/// Gives nothing for a zip that is no workbook.
pub fn open(file: &File, is_zip: bool, settings: &Settings) -> io::Result<Option<Document>> {
    let Some(kind) = (if is_zip { kind_of_zip(file, settings)? } else { Some(BookKind::Xls) })
    else {
        return Ok(None);
    };
    // On a thread, as the rows are read, so that a failure in the library costs only this input.
    let file = file.try_clone()?;
    let opened =
        std::thread::scope(|scope| scope.spawn(|| Sheet::open(file, kind, settings)).join());
    let sheet = opened.map_err(|_| io::Error::other("the workbook is damaged"))??;
    let (name, others) = (sheet.name.clone(), sheet.others.clone());
    let joined = sheet.guessed_header().map(|(top, bottom)| {
        (Code::ExcelJoinedHeader, format!("rows {top} to {bottom} are taken for one header"))
    });
    let mut document = Document::of(Format::Excel, produce(|out| sheet.write_rows(out))?);
    document.remarks.extend(joined);
    others.iter().for_each(|other| document.left_out.add(&format!("sheet {other}"), 1));
    if settings.input.sheet.is_none() && !others.is_empty() {
        let others: Vec<_> = others.iter().take(12).map(quoted).collect();
        let message = format!("only the sheet {} is read, not {}", quoted(name), others.join(", "));
        document.remarks.push((Code::ExcelOtherSheets, message));
    }
    Ok(Some(document))
}

fn kind_of_zip(file: &File, settings: &Settings) -> io::Result<Option<BookKind>> {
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
