//! Writes a chunk as one document of JSON or ISF, with its records inside their batches.
//!
//! A batch's header is known only at its end, and in ISF stands before its records. So the parts
//! are collected in spools, and joined when the chunk ends. A document always takes one line.

use std::io::{self, Write};
use std::sync::Arc;

use recordmill_core::decimal::plain_text;
use recordmill_settings::Form;
use recordmill_store::{Spool, SwapSpace};
use recordmill_writers::{FrameKind, xml};

use super::batch::{RecordBatch, RecordMeta};
use super::chunker::{BatchHeader, ChunkRange};

const ISF_ROOT_START: &str =
    r#"<isf:ISFMessages xmlns:isf="http://www.ibm.com/xmlns/prod/ftm/isf/v3">"#;

#[derive(Clone, Copy)]
enum ChunkSyntax {
    Json,
    Isf,
}

/// The document of the open chunk.
pub struct ChunkDocument {
    syntax: ChunkSyntax,
    /// The batches that have ended.
    batches: SpooledList,
    /// The records of the open batch.
    items: SpooledList,
    /// The records that mapping or encoding has rejected. Only JSON lists them.
    failed: SpooledList,
    record_count: u64,
}

/// The text of a list's items, with separators between them.
struct SpooledList {
    /// Absent while the list is empty.
    text: Option<Spool>,
    separator: &'static [u8],
    space: Arc<SwapSpace>,
}

impl SpooledList {
    fn new(separator: &'static [u8], space: &Arc<SwapSpace>) -> Self {
        Self { text: None, separator, space: space.clone() }
    }

    /// Returns the text, ready for the next item.
    fn begin_item(&mut self) -> &mut Spool {
        if let Some(text) = &mut self.text {
            text.push(self.separator);
        }
        self.text.get_or_insert_with(|| Spool::new(&self.space))
    }
}

impl ChunkDocument {
    /// Any form but ISF gets JSON.
    pub fn new(form: Form, space: &Arc<SwapSpace>) -> Self {
        let syntax = if form == Form::Isf { ChunkSyntax::Isf } else { ChunkSyntax::Json };
        let separator: &[u8] = match syntax {
            ChunkSyntax::Json => b",",
            ChunkSyntax::Isf => b"",
        };
        Self {
            syntax,
            batches: SpooledList::new(separator, space),
            items: SpooledList::new(separator, space),
            failed: SpooledList::new(b",", space),
            record_count: 0,
        }
    }

    /// Adds one record, as the writer with this index has encoded it. Every record takes one item,
    /// even if it has no value, so that its position in the chunk identifies it.
    pub fn add(&mut self, batch: &RecordBatch, meta: &RecordMeta, writer: usize) -> io::Result<()> {
        self.record_count += 1;
        if let Some(rejection) = &meta.rejected {
            let entry =
                format!(r#"{{"index":{},"code":"{}"}}"#, self.record_count, rejection.code.name());
            self.failed.begin_item().push(entry.as_bytes());
        }
        let item = self.items.begin_item();
        match self.syntax {
            ChunkSyntax::Json => write_json_item(batch, meta, writer, item),
            ChunkSyntax::Isf => write_isf_item(batch, meta, writer, item),
        }
    }

    /// Ends the open batch. Without a header, the batch goes on in the next chunk.
    pub fn end_batch(&mut self, header: Option<&BatchHeader>) {
        let Some(items) = self.items.text.take() else { return };
        let batch = self.batches.begin_item();
        match self.syntax {
            ChunkSyntax::Json => {
                batch.push(b"{\"items\":[");
                batch.append(items);
                batch.push(b"]");
                if let Some(header) = header {
                    batch.push(json_header(header).as_bytes());
                }
                batch.push(b"}");
            }
            ChunkSyntax::Isf => {
                batch.push(b"<Batch>");
                if let Some(header) = header {
                    batch.push(isf_header(header).as_bytes());
                }
                batch.append(items);
                batch.push(b"</Batch>");
            }
        }
    }

    /// Writes the document without a line feed, and begins the next.
    pub fn finish(&mut self, range: ChunkRange, out: &mut dyn Write) -> io::Result<()> {
        self.end_batch(None);
        let batches = self.batches.text.take();
        let failed = self.failed.text.take();
        self.record_count = 0;
        match self.syntax {
            ChunkSyntax::Json => {
                let ChunkRange { index, begin, end } = range;
                write!(out, r#"{{"index":{index},"begin":{begin},"end":{end},"batches":["#)?;
                copy_list(batches, out)?;
                write!(out, r#"],"failed":["#)?;
                copy_list(failed, out)?;
                write!(out, "]}}")
            }
            ChunkSyntax::Isf => {
                write!(out, "{ISF_ROOT_START}")?;
                copy_list(batches, out)?;
                write!(out, "</isf:ISFMessages>")
            }
        }
    }
}

fn copy_list(list: Option<Spool>, out: &mut dyn Write) -> io::Result<()> {
    if let Some(list) = list {
        io::copy(&mut list.pieces(), out)?;
    }
    Ok(())
}

/// Writes `null` for a record without a value, and an array for one with several.
fn write_json_item(
    batch: &RecordBatch,
    meta: &RecordMeta,
    writer: usize,
    item: &mut Spool,
) -> io::Result<()> {
    let values = batch.values(writer, meta);
    if values.is_empty() {
        item.push(b"null");
        return Ok(());
    }
    let is_array = values.len() > 1;
    if is_array {
        item.push(b"[");
    }
    let mut has_value = false;
    batch.each_frame(writer, values, |kind, frame| {
        if kind == FrameKind::VALUE_START {
            if has_value {
                item.push(b",");
            }
            has_value = true;
        }
        item.push(frame);
        Ok(())
    })?;
    if is_array {
        item.push(b"]");
    }
    Ok(())
}

fn write_isf_item(
    batch: &RecordBatch,
    meta: &RecordMeta,
    writer: usize,
    item: &mut Spool,
) -> io::Result<()> {
    let values = batch.values(writer, meta);
    if values.is_empty() {
        item.push(b"<isf:ISFMessage/>");
        return Ok(());
    }
    batch.each_frame(writer, values, |kind, frame| {
        if kind == xml::MARKUP {
            item.push(frame);
            return Ok(());
        }
        // A line feed in a value becomes a reference, so that the document stays on one line.
        for (index, line) in frame.split(|&byte| byte == b'\n').enumerate() {
            if index > 0 {
                item.push(b"&#10;");
            }
            item.push(line);
        }
        Ok(())
    })
}

/// The member `header` of a batch's object, with the comma before it.
fn json_header(header: &BatchHeader) -> String {
    let mut text = String::from(",\"header\":{");
    if let Some(id) = &header.id {
        text += &format!("\"id\":{},", serde_json::Value::from(id.as_str()));
    }
    text += &format!("\"count\":{},", header.count);
    if let Some(amount) = &header.amount {
        text += &format!("\"amount\":{},", plain_text(amount));
    }
    text + &format!("\"more\":{}}}", header.more)
}

fn isf_header(header: &BatchHeader) -> String {
    let mut text = String::from("<BatchHeader>");
    if let Some(id) = &header.id {
        push_element("CustomerAssignedIdentifier", id, &mut text);
    }
    push_element("TotalTransactionCount", &header.count.to_string(), &mut text);
    if let Some(amount) = &header.amount {
        push_element("TotalTransactionAmount", &plain_text(amount), &mut text);
    }
    push_element("MoreBatches", if header.more { "Y" } else { "N" }, &mut text);
    text + "</BatchHeader>"
}

/// Characters that XML or a single line cannot hold are replaced, since a header cannot be rejected.
fn push_element(name: &str, value: &str, out: &mut String) {
    let is_unwritable =
        |character: char| character.is_control() || matches!(character, '\u{FFFE}' | '\u{FFFF}');
    let value = value.replace(is_unwritable, "\u{FFFD}");
    let mut escaped = Vec::new();
    if xml::escape_text(value.as_bytes().into(), &mut escaped).is_ok() {
        *out += &format!("<{name}>{}</{name}>", String::from_utf8_lossy(&escaped));
    }
}
