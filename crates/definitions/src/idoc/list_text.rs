//! Reads and writes a list of segments as CSV.

use csv::ReaderBuilder;

use super::list::{SegmentList, SegmentListError};
use crate::sheet::{Sheet, SheetRow};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// A folder of schemas may also hold large files of data, of which no more is read than this.
const MAX_ROWS: usize = 100_000;

/// Whether a list must begin with its header to be taken for one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ListHeader {
    Required,
    Optional,
}

impl SegmentList {
    /// Returns `None` if the text is no such list, whatever its delimiter.
    pub fn parse(text: &str, header: ListHeader) -> Result<Option<Self>, SegmentListError> {
        for delimiter in DELIMITERS {
            let sheet = split(text, delimiter);
            if header == ListHeader::Required && !Self::has_header(&sheet) {
                continue;
            }
            if let Some(list) = Self::read(&sheet)? {
                return Ok(Some(list));
            }
        }
        Ok(None)
    }

    /// The list in its plainest form, which `parse` reads.
    #[cfg(feature = "import")]
    pub fn to_csv(&self) -> String {
        let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
        let mut text = String::from("segment,field,width,description");
        text += if self.has_parents { ",parent\n" } else { "\n" };
        for segment in &self.segments {
            for field in &segment.definition.fields {
                let name = &segment.definition.name;
                let width = field.end - field.start;
                text += &format!("{name},{},{width},{}", quoted(&field.name), quoted(&field.text));
                if self.has_parents {
                    text += &format!(",{}", quoted(&segment.parent));
                }
                text.push('\n');
            }
        }
        text
    }
}

fn split(text: &str, delimiter: u8) -> Sheet {
    // The CSV reader counts only line feeds as lines.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    let mut rows = Vec::new();
    for record in builder.from_reader(text.as_bytes()).records().flatten().take(MAX_ROWS) {
        let Some(position) = record.position() else { continue };
        // A record's position lies before the empty lines above it.
        let rest = &text.as_bytes()[position.byte() as usize..];
        let empty_lines = rest.iter().take_while(|byte| **byte == b'\n').count();
        let cells = record.iter().map(String::from).collect();
        rows.push(SheetRow { line: position.line() + empty_lines as u64, cells });
    }
    Sheet { name: String::new(), rows }
}
