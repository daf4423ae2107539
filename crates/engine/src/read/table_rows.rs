//! Cuts a message into the rows of tables, and reports what has none.

use std::io;
use std::path::Path;
use std::sync::Arc;

use recordmill_core::{Code, Format, JsonCursor, quoted};
use recordmill_parsers::Purpose;
use recordmill_store::SwapSpace;
use recordmill_tables::{Row, RowFault, RowMaker, RowOrigin, TableSet};
use xxhash_rust::xxh3::{Xxh3, xxh3_64, xxh3_64_with_seed};

use super::entry::{RecordContext, RecordPlace, Rejection};
use super::loop_records::LoopRecords;
use super::loops::LoopOutput;
use super::opened_input::OpenedInput;
use super::report_builder::ReportBuilder;
use crate::record::RecordText;

/// A sound record as its type has it: a message, a layout's record, or an XML element.
pub(super) struct Message<'a> {
    pub text: RecordText<'a>,
    pub place: RecordPlace,
    pub input: &'a OpenedInput,
}

#[derive(Default)]
pub(super) struct TableRows {
    maker: RowMaker,
    /// The envelope of the latest XML record, with the identity of its document.
    xml_envelope: Option<(Arc<str>, u64)>,
}

impl TableRows {
    /// Returns the message's rows, or why it is rejected as a whole.
    pub fn cut(
        &mut self,
        message: &Message<'_>,
        context: &mut RecordContext,
        space: &Arc<SwapSpace>,
        report: &mut ReportBuilder,
    ) -> io::Result<Result<LoopRecords, Rejection>> {
        let Message { place, input, .. } = *message;
        let mut rows = LoopRecords::new(space);
        let Some(tables) = &input.rules.tables else { return Ok(Ok(rows)) };
        let document = message.document();
        if !tables.has_document(&document) {
            let reason = other_document_message("message", &quoted(&document), tables);
            let fault = Rejection::new(Code::TableOtherDocument, reason);
            report.add_late_fault(&fault, &input.name, input.number, place);
            if report.levels.rejects(fault.code) {
                report.reject_late(input.number);
                return Ok(Err(fault));
            }
            report.skipped.add(&format!("{document} without such a table"), 1);
            report.replace_records(input.number, 1, 0);
            return Ok(Ok(rows));
        }

        let mut rejected = 0;
        let mut first_rejection = None;
        let mut take_row = |row: Row<'_>| {
            let mut rejection = None;
            for fault in row.faults.iter().map(|fault| describe_fault(fault, &row, tables)) {
                report.add_late_fault(&fault, &input.name, input.number, place);
                if report.levels.rejects(fault.code) {
                    rejection.get_or_insert(fault);
                }
            }
            rows.push_id(row.id);
            if let Some(rejection) = rejection {
                rejected += 1;
                first_rejection.get_or_insert_with(|| rejection.clone());
                return rows.push_rejected(&rejection);
            }
            rows.push(row.json)?;
            rows.end_record()
        };
        if input.format == Some(Format::Xml) {
            // A reading that resumed here could not tell whether the envelope's rows have been made.
            context.bookmark = None;
            let envelope = context.envelope.take().unwrap_or_else(|| "{}".into());
            self.read_xml(tables, &document, message, envelope, &mut take_row)?;
        } else {
            let origin = message.origin(identity(message.text, input, place.start)?);
            self.maker.read_segments(
                tables,
                &document,
                message.text.cursor(),
                &origin,
                &mut take_row,
            )?;
        }
        // The rows of a corrected message get other ids. So a job rejects the whole message, or its
        // sound rows would be delivered twice.
        if input.rules.options.purpose == Purpose::Deliver
            && input.format != Some(Format::Xml)
            && let Some(rejection) = first_rejection
        {
            report.reject_late(input.number);
            return Ok(Err(rejection));
        }
        rows.finish()?;
        report.replace_records(input.number, 1, rows.count);
        for _ in 0..rejected {
            report.reject_late(input.number);
        }
        Ok(Ok(rows))
    }

    /// Adds the rows of a message that is no XML to `rows`. Gives `None` at anything that
    /// [`Self::cut`] would report.
    pub fn cut_if_faultless(
        &mut self,
        message: &Message<'_>,
        rows: &mut dyn LoopOutput,
    ) -> Option<()> {
        let Message { text, place, input } = *message;
        let document = message.document();
        let tables = input.rules.tables.as_ref().filter(|tables| tables.has_document(&document))?;
        let origin = message.origin(identity(text, input, place.start).ok()?);
        let mut take_row = |row: Row<'_>| {
            if !row.faults.is_empty() {
                return Err(io::ErrorKind::InvalidData.into());
            }
            rows.push(row.json)?;
            rows.end_record()
        };
        self.maker.read_segments(tables, &document, text.cursor(), &origin, &mut take_row).ok()
    }

    fn read_xml(
        &mut self,
        tables: &TableSet,
        document: &str,
        message: &Message<'_>,
        envelope: Arc<str>,
        take_row: &mut dyn FnMut(Row<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let identity = match &self.xml_envelope {
            Some((latest, identity)) if Arc::ptr_eq(latest, &envelope) => *identity,
            _ => {
                let text = envelope.as_bytes();
                let identity =
                    identity(RecordText::Slice(text), message.input, message.place.start)?;
                let origin = message.origin(identity);
                self.maker.read_xml_envelope(
                    tables,
                    document,
                    JsonCursor::new(text),
                    &origin,
                    take_row,
                )?;
                self.xml_envelope = Some((envelope, identity));
                identity
            }
        };
        let origin = message.origin(identity);
        self.maker.read_xml_record(tables, document, message.text.cursor(), &origin, take_row)
    }
}

impl Message<'_> {
    /// The type by which the tables know it.
    fn document(&self) -> String {
        self.input.rules.detected.map_or_else(|| message_type(self.text), String::from)
    }

    fn origin(&self, identity: u64) -> RowOrigin<'_> {
        RowOrigin {
            file: &self.input.name,
            line: self.place.line,
            number: self.place.number + 1,
            identity,
            marks: self.input.decimal_marks(),
        }
    }
}

/// `subject` is "message" or "input", and `found` its type.
pub(super) fn other_document_message(subject: &str, found: &str, tables: &TableSet) -> String {
    let wanted = match &tables.tables[..] {
        [table] => format!("the table `{}` is", table.name),
        _ => "the tables are".into(),
    };
    let documents: Vec<&str> = tables.documents().collect();
    format!("the {subject} is of the type {found}, and {wanted} made from {}", documents.join(", "))
}

fn describe_fault(fault: &RowFault, row: &Row<'_>, tables: &TableSet) -> Rejection {
    let table = &tables.tables[row.table].name;
    let place = match row.segment {
        Some(segment) => format!(" at segment {segment}"),
        None => String::new(),
    };
    Rejection::new(fault.code, format!("in the row of `{table}`{place}: {}", fault.message))
}

/// A record's `type` is its first member.
fn message_type(text: RecordText<'_>) -> String {
    let mut cursor = text.cursor();
    cursor.value();
    match cursor.member() {
        Some((key, value)) if cursor.text(key) == b"type" => {
            String::from_utf8_lossy(cursor.text(value)).trim().into()
        }
        _ => String::new(),
    }
}

/// Hashes a text with its file's name and its place there. The folder does not count, so a file
/// keeps its keys when it is moved.
fn identity(text: RecordText<'_>, input: &OpenedInput, start: u64) -> io::Result<u64> {
    let name = Path::new(&input.name).file_name().unwrap_or_default();
    let seed = xxh3_64(name.as_encoded_bytes()).wrapping_add(start);
    if let RecordText::Slice(text) = text {
        return Ok(xxh3_64_with_seed(text, seed));
    }
    let mut hasher = Xxh3::with_seed(seed);
    io::copy(&mut text.reader(), &mut hasher)?;
    Ok(hasher.digest())
}
