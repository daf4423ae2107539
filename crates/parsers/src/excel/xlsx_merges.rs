//! Tells whether an xlsx file may have merged cells.
//!
//! They are listed at the end of a sheet, so finding them means parsing it once more. A search of its
//! bytes takes a tenth of that time, and rules them out for most large workbooks.

use std::fs::File;
use std::io::{self, BufReader, Read};

use memchr::memmem;
use zip::ZipArchive;

use super::error::WorkbookResult;

const ELEMENT_NAME: &[u8] = b"mergeCell";
const PIECE_LEN: u64 = 64 << 10;

/// A file that cannot be searched may have some.
pub fn may_have_merges(file: &File) -> bool {
    search_parts(file).unwrap_or(true)
}

fn search_parts(file: &File) -> WorkbookResult<bool> {
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    for index in 0..archive.len() {
        let part = archive.by_index(index)?;
        let name = part.name()?;
        let may_be_sheet = name.ends_with(".xml") && !name.contains("sharedStrings");
        if may_be_sheet && has_element_name(part)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn has_element_name(mut part: impl Read) -> io::Result<bool> {
    let mut text = Vec::new();
    while part.by_ref().take(PIECE_LEN).read_to_end(&mut text)? > 0 {
        if memmem::find(&text, ELEMENT_NAME).is_some() {
            return Ok(true);
        }
        // The name may begin at the end of this piece.
        text.drain(..text.len().saturating_sub(ELEMENT_NAME.len()));
    }
    Ok(false)
}
