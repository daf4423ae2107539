//! Cuts records into chunks and batches, and writes a chunk's document.

use std::io::{self, Write};
use std::sync::Arc;

use recordmill_core::decimal::BigDecimal;
use recordmill_settings::{Chunk, Form};
use recordmill_store::{Spool, SwapSpace};
use recordmill_writers::{FrameKind, xml};
use serde::{Deserialize, Serialize};

use super::batch::{RecordBatch, RecordMeta};

/// A batch's totals.
#[derive(Clone, Serialize, Deserialize)]
pub struct BatchHeader {
    document: u64,
    id: Option<String>,
    count: u64,
    amount: Option<BigDecimal>,
    more: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct ChunkRange {
    pub index: u64,
    pub begin: u64,
    pub end: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Chunker {
    size: u64,
    has_amount: bool,
    /// The open chunk.
    pub window: ChunkRange,
    batch: Option<BatchHeader>,
}

/// What ends between two records.
pub struct ChunkBoundary {
    pub batch_header: Option<BatchHeader>,
    pub chunk: Option<ChunkRange>,
}

impl Chunker {
    pub fn new(chunk: &Chunk, usual_size: u64) -> Self {
        Self {
            size: chunk.size.map_or(usual_size, u64::from),
            has_amount: chunk.amount.is_some(),
            window: ChunkRange { index: 1, begin: 0, end: 0 },
            batch: None,
        }
    }

    /// Ends the batch and the chunk that end before this record.
    #[inline]
    pub fn before(&mut self, meta: &RecordMeta, document: u64) -> ChunkBoundary {
        let differs = |batch: &mut BatchHeader| {
            batch.document != document
                || meta.keys.as_ref().is_some_and(|keys| keys.batch != batch.id)
        };
        ChunkBoundary {
            batch_header: self.batch.take_if(differs),
            chunk: (self.window.end - self.window.begin >= self.size).then(|| self.next_window()),
        }
    }

    #[inline]
    pub fn add(&mut self, meta: &RecordMeta, document: u64) {
        let keys = meta.keys.as_deref();
        let batch = self.batch.get_or_insert_with(|| BatchHeader {
            document,
            id: keys.and_then(|keys| keys.batch.clone()),
            count: 0,
            amount: self.has_amount.then(BigDecimal::default),
            more: true,
        });
        batch.count += 1;
        if let (Some(total), Some(amount)) =
            (&mut batch.amount, keys.and_then(|keys| keys.amount.as_ref()))
        {
            *total = (&*total + amount)
                .with_scale(total.fractional_digit_count().max(amount.fractional_digit_count()));
        }
        self.window.end += 1;
    }

    pub fn finish(&mut self) -> ChunkBoundary {
        ChunkBoundary {
            batch_header: self.batch.take().map(|batch| BatchHeader { more: false, ..batch }),
            chunk: (self.window.end > self.window.begin).then(|| self.next_window()),
        }
    }

    fn next_window(&mut self) -> ChunkRange {
        let ChunkRange { index, end, .. } = self.window;
        std::mem::replace(&mut self.window, ChunkRange { index: index + 1, begin: end, end })
    }
}

pub struct ChunkDocument {
    is_isf: bool,
    space: Arc<SwapSpace>,
    /// The batches that have ended, the items of the open one, and the failed records.
    batches: Option<Spool>,
    items: Option<Spool>,
    failed: Option<Spool>,
    len: u64,
}

/// Returns the list, ready for its next item.
fn extend<'a>(
    list: &'a mut Option<Spool>,
    space: &Arc<SwapSpace>,
    separator: &[u8],
) -> &'a mut Spool {
    list.iter_mut().for_each(|list| list.push(separator));
    list.get_or_insert_with(|| Spool::new(space))
}

impl ChunkDocument {
    pub fn new(form: Form, space: &Arc<SwapSpace>) -> Self {
        Self {
            is_isf: form == Form::Isf,
            space: space.clone(),
            batches: None,
            items: None,
            failed: None,
            len: 0,
        }
    }

    pub fn add(&mut self, work: &RecordBatch, meta: &RecordMeta, writer: usize) -> io::Result<()> {
        self.len += 1;
        if let Some(reason) = &meta.rejected {
            extend(&mut self.failed, &self.space, b",").push(
                format!("{{\"index\":{},\"code\":\"{}\"}}", self.len, reason.code.name())
                    .as_bytes(),
            );
        }
        let (items, mut count) =
            (extend(&mut self.items, &self.space, if self.is_isf { b"" } else { b"," }), 0);
        let [opening, closing]: [&[u8]; 2] = match (self.is_isf, meta.values.len()) {
            (true, 0) => [b"<isf:ISFMessage/>", b""],
            (false, 0) => [b"null", b""],
            (false, 2..) => [b"[", b"]"],
            _ => [b"", b""],
        };
        items.push(opening);
        work.each_frame(writer, meta.values.clone(), |kind, frame| {
            if self.is_isf && kind != xml::MARKUP {
                // The document stays on one line.
                frame.split(|&byte| byte == b'\n').enumerate().for_each(|(index, line)| {
                    items.push(if index > 0 { b"&#10;" } else { b"" });
                    items.push(line);
                });
                return Ok(());
            }
            count += usize::from(kind == FrameKind::VALUE_START);
            items.push(if kind == FrameKind::VALUE_START && count > 1 { b"," } else { b"" });
            items.push(frame);
            Ok(())
        })?;
        items.push(closing);
        Ok(())
    }

    /// Without a header, the batch goes on in the next chunk.
    pub fn end_batch(&mut self, header: Option<&BatchHeader>) {
        let Some(items) = self.items.take() else { return };
        let batches = extend(&mut self.batches, &self.space, if self.is_isf { b"" } else { b"," });
        let [opening, closing] = match self.is_isf {
            true => [
                format!("<Batch>{}", header.map(BatchHeader::xml).unwrap_or_default()),
                "</Batch>".into(),
            ],
            false => [
                "{\"items\":[".into(),
                format!("]{}}}", header.map(BatchHeader::json).unwrap_or_default()),
            ],
        };
        batches.push(opening.as_bytes());
        batches.append(items);
        batches.push(closing.as_bytes());
    }

    /// Writes the document without a line feed, and begins the next.
    pub fn finish(
        &mut self,
        ChunkRange { index, begin, end }: ChunkRange,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        self.end_batch(None);
        let (batches, failed) = (self.batches.take(), self.failed.take());
        let pour = |list: Option<Spool>, out: &mut dyn Write| {
            list.map_or(Ok(0), |list| io::copy(&mut list.pieces(), out))
        };
        self.len = 0;
        if self.is_isf {
            write!(
                out,
                r#"<isf:ISFMessages xmlns:isf="http://www.ibm.com/xmlns/prod/ftm/isf/v3">"#
            )?;
            pour(batches, out)?;
            return write!(out, "</isf:ISFMessages>");
        }
        write!(out, r#"{{"index":{index},"begin":{begin},"end":{end},"batches":["#)?;
        pour(batches, out)?;
        write!(out, r#"],"failed":["#)?;
        pour(failed, out)?;
        write!(out, "]}}")
    }
}

impl BatchHeader {
    fn json(&self) -> String {
        let id = self
            .id
            .as_deref()
            .map(|id| format!("\"id\":{},", serde_json::Value::from(id)))
            .unwrap_or_default();
        let amount = self
            .amount
            .as_ref()
            .map(|amount| format!("\"amount\":{},", amount.to_plain_string()))
            .unwrap_or_default();
        format!(",\"header\":{{{id}\"count\":{},{amount}\"more\":{}}}", self.count, self.more)
    }

    fn xml(&self) -> String {
        let fields = [
            ("CustomerAssignedIdentifier", self.id.clone()),
            ("TotalTransactionCount", Some(self.count.to_string())),
            ("TotalTransactionAmount", self.amount.as_ref().map(BigDecimal::to_plain_string)),
            ("MoreBatches", Some(if self.more { "Y" } else { "N" }.into())),
        ];
        let element = |(name, value): (&str, Option<String>)| {
            let mut text = Vec::new();
            xml::escape_text(
                value?
                    .replace(
                        |c: char| c.is_control() || matches!(c, '\u{FFFE}' | '\u{FFFF}'),
                        "\u{FFFD}",
                    )
                    .as_bytes()
                    .into(),
                &mut text,
            )
            .ok()?;
            Some(format!("<{name}>{}</{name}>", String::from_utf8_lossy(&text)))
        };
        format!(
            "<BatchHeader>{}</BatchHeader>",
            fields.into_iter().filter_map(element).collect::<String>()
        )
    }
}
