//! Fixed-length text and CSV with several kinds of line, by a layout.
//!
//! A record's segments are lines, and their tags name nodes of the layout. The encoder makes each
//! line (`line.rs`), and fills in the counts that lines announce (`announcer.rs`). The document adds
//! control totals and missing trailers (`completer.rs`).
//!
//! Nodes and fields are known by their indexes in the layout. Lines are UTF-8 until they are written.

mod announcer;
mod completer;
mod document;
mod encoder;
mod field;
mod line;
mod number;

use std::io;

pub use self::completer::{Completer, TextExtent};
use self::document::LayoutDocument;
use self::encoder::LayoutEncoder;
pub use self::line::LineWriter;
use crate::error::SetupError;
use crate::options::WriterOptions;
use crate::segments::SegmentWalker;
use crate::traits::{Document, DocumentStart, Encoder, Writer};

pub(crate) struct LayoutWriter {
    lines: LineWriter,
    line_end: Vec<u8>,
    /// The line of field names that a new CSV file begins with.
    header: Option<Vec<u8>>,
}

impl LayoutWriter {
    /// A writer for a layout that has widths.
    pub fn fixed(options: &WriterOptions<'_>) -> Result<Self, SetupError> {
        let writer = Self::without_header(options)?;
        if !writer.lines.layout().has_widths {
            return Err(SetupError::LayoutHasNoWidths);
        }
        Ok(writer)
    }

    /// A writer for a layout that has no widths.
    pub fn delimited(options: &WriterOptions<'_>) -> Result<Self, SetupError> {
        let mut writer = Self::without_header(options)?;
        if writer.lines.layout().has_widths {
            return Err(SetupError::LayoutHasWidths);
        }
        let input_header =
            options.definitions.and_then(|definitions| definitions.settings.input.header);
        if options.write.header.or(input_header) == Some(true) {
            writer.header = Some(writer.lines.header().map_err(SetupError::LayoutHeader)?);
        }
        Ok(writer)
    }

    /// What `[write]` leaves open is as the layout's profile has it for reading.
    fn without_header(options: &WriterOptions<'_>) -> Result<Self, SetupError> {
        let definitions = options.definitions.ok_or(SetupError::NoLayout)?;
        let input = &definitions.settings.input;
        let encoding = options.write.encoding.or(input.encoding);
        let charset = encoding.map_or(options.charset(), |label| label.0);
        let delimiter = options.write.delimiter.or(input.delimiter);
        let delimiter = delimiter.and_then(|character| character.0).unwrap_or(',');
        // Mainframes' records of fixed length have nothing between them.
        let has_no_line_ends = input.record_length.is_some() && charset.is_ebcdic();
        Ok(Self {
            lines: LineWriter::new(definitions, charset, delimiter)?,
            line_end: options.line_end_or(if has_no_line_ends { "" } else { "\n" }),
            header: None,
        })
    }
}

impl Writer for LayoutWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(SegmentWalker::new(LayoutEncoder::new(self.lines.clone_for_thread())))
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        let header = match start {
            DocumentStart::New | DocumentStart::Single => self.header.clone(),
            DocumentStart::Saved(_) | DocumentStart::After(_) => None,
        };
        let completer = Completer::new(self.lines.clone(), &self.line_end);
        let state = start.saved_state()?.unwrap_or_default();
        Ok(Box::new(LayoutDocument::new(completer, header, state)))
    }
}
