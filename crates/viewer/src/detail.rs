//! What the page shows of one record: its raw text with the faults in it, beside its tree.
//!
//! Positions in the raw text are sent in UTF-16 units, which is how JavaScript counts.

use std::borrow::Cow;
use std::ops::Range;

use recordmill_core::{Charset, CodePage, Format, Span};
use recordmill_engine::Diagnostic;
use recordmill_engine::labels::Labels;
use serde::Serialize;

use crate::error::ViewerResult;
use crate::links::link_rows;
use crate::record_cache::{CachedDocument, CachedRecord};
use crate::session::ViewSession;
use crate::tree::{RecordShape, RecordTree, TreeRow};

/// How much of a record is shown: bytes of its raw text, bytes of its JSON, and rows of its tree.
const MAX_RAW_LEN: u64 = 128 << 10;
const MAX_TEXT_LEN: u64 = 2 << 20;
const MAX_ROWS: usize = 5000;
/// How many bytes are shown on each side of a record, and of a position that is in no record.
const RECORD_MARGIN: u64 = 240;
const POSITION_MARGIN: u64 = 8 * RECORD_MARGIN;

/// A byte of one of the file's documents.
#[derive(Clone, Copy, Default)]
pub struct BytePosition {
    pub document: u64,
    pub byte: u64,
}

#[derive(Default, Serialize)]
pub struct RecordDetail {
    file: String,
    /// Where the record stands in its document.
    bytes: Range<u64>,
    raw: String,
    /// The part of `raw` that is the record.
    #[serde(rename = "own")]
    record_span: Span,
    marks: Vec<FaultMark>,
    rows: Vec<TreeRow>,
    rejection: Option<String>,
    is_cut_off: bool,
    /// Whether `raw` is what a workbook or a program's output was turned into.
    is_derived: bool,
}

/// A position in the raw text, and the fault there.
#[derive(Serialize)]
struct FaultMark(usize, Diagnostic);

/// Describes the record with this index, or only the raw text if there is none.
///
/// With `target`, the raw text shows that position, even if the record's start is far from it.
pub fn record_detail(
    session: &ViewSession,
    index: Option<u64>,
    target: Option<BytePosition>,
) -> ViewerResult<RecordDetail> {
    let cache = session.cache();
    let record = index.map(|index| cache.record(index)).transpose()?;
    let focus = Focus::choose(record.as_ref(), target);
    let Some(document) = cache.documents.get(&focus.document).cloned() else {
        return Ok(RecordDetail::default());
    };
    let window = focus.window(&document);
    let faults: Vec<_> = cache.faults_in(focus.document, window.clone()).cloned().collect();
    let text = match &record {
        Some(record) => cache.text(&record.text, MAX_TEXT_LEN)?,
        None => Vec::new(),
    };
    // Reading a compressed file again is slow, and must not hold up the background thread.
    drop(cache);

    let excerpt = Excerpt::read(session, &document, window.clone())?;
    let before = excerpt.decode(window.start..focus.bytes.start);
    let raw = excerpt.decode(focus.bytes.clone());
    let after = excerpt.decode(focus.bytes.end..window.end);
    let raw_start = utf16_len(&before);
    let mut detail = RecordDetail {
        file: document.input.name.clone(),
        raw: format!("{before}{raw}{after}"),
        record_span: raw_start..raw_start + utf16_len(&raw),
        marks: faults.into_iter().map(|fault| excerpt.mark(fault)).collect(),
        is_derived: matches!(document.input.format, Some(Format::Excel | Format::Custom)),
        ..RecordDetail::default()
    };

    let Some(record) = record else { return Ok(detail) };
    detail.bytes = record.bytes.clone();
    if record.is_rejected() {
        detail.rejection = Some(String::from_utf8_lossy(&text).into());
        return Ok(detail);
    }
    let mut tree = RecordTree::parse(&text, RecordShape::of(&document), MAX_ROWS);
    tree.add_names(Labels::new(&document.input.rules, document.input.format));
    link_rows(&mut tree.rows, &raw, &document.input, record.loop_number)?;
    convert_spans_to_utf16(&mut tree.rows, &raw, raw_start);
    // A loop has the bytes of its whole message, so only its rows tell where it stands.
    if record.loop_number > 0
        && let Some(span) = linked_span(&tree.rows)
    {
        detail.record_span = span;
    }
    let is_raw_cut_off = focus.is_record && focus.bytes.end < record.bytes.end;
    detail.is_cut_off = is_raw_cut_off || tree.is_cut_off() || record.text_len() > MAX_TEXT_LEN;
    detail.rows = tree.rows;
    Ok(detail)
}

/// The bytes in the middle of the raw text: the start of a record, or else a bare position.
struct Focus {
    document: u64,
    bytes: Range<u64>,
    is_record: bool,
}

impl Focus {
    fn choose(record: Option<&CachedRecord>, target: Option<BytePosition>) -> Self {
        if let Some(record) = record {
            let start = record.bytes.start;
            let end = record.bytes.end.clamp(start, start + MAX_RAW_LEN);
            let focus = Self { document: record.document, bytes: start..end, is_record: true };
            if target.is_none_or(|target| focus.is_near(target)) {
                return focus;
            }
        }
        let BytePosition { document, byte } = target.unwrap_or_default();
        Self { document, bytes: byte..byte, is_record: false }
    }

    fn is_near(&self, target: BytePosition) -> bool {
        target.document == self.document
            && target.byte + RECORD_MARGIN >= self.bytes.start
            && target.byte < self.bytes.end + RECORD_MARGIN
    }

    /// The focus with its margins, but without a byte order mark.
    fn window(&self, document: &CachedDocument) -> Range<u64> {
        let margin = if self.is_record { RECORD_MARGIN } else { POSITION_MARGIN };
        let text_start = document.input.bom_len.min(self.bytes.start);
        let start = self.bytes.start.saturating_sub(margin).max(text_start);
        start..self.bytes.end.saturating_add(margin)
    }
}

/// Some bytes of a document, with their character set.
struct Excerpt {
    /// Where the bytes begin in the document.
    start: u64,
    bytes: Vec<u8>,
    charset: Charset,
}

impl Excerpt {
    fn read(
        session: &ViewSession,
        document: &CachedDocument,
        window: Range<u64>,
    ) -> ViewerResult<Self> {
        let start = window.start;
        let bytes = session.file.excerpt(&document.input, window, &session.profile)?;
        let charset = choose_charset(document, &bytes);
        Ok(Self { start, bytes, charset })
    }

    /// The text of a range of the document. What lies beyond the document's end is left out.
    fn decode(&self, range: Range<u64>) -> Cow<'_, str> {
        let offset = |byte: u64| ((byte - self.start) as usize).min(self.bytes.len());
        self.charset.decode(&self.bytes[offset(range.start)..offset(range.end)]).0
    }

    fn mark(&self, fault: Diagnostic) -> FaultMark {
        FaultMark(utf16_len(&self.decode(self.start..fault.byte)), fault)
    }
}

/// The character set that reading has found, or else the profile's, or else a guess from `bytes`.
fn choose_charset(document: &CachedDocument, bytes: &[u8]) -> Charset {
    if let Some(charset) = document.charset {
        return charset;
    }
    if let Some(label) = document.input.rules.settings.input.encoding {
        return label.0;
    }
    if document.input.is_binary && Charset::seems_ebcdic(bytes) {
        return Charset::Page(CodePage::us());
    }
    // The bytes may begin inside a UTF-8 character, which would mislead the guess.
    let continuation_len = bytes.iter().take(3).take_while(|&&byte| byte & 0xC0 == 0x80).count();
    Charset::guess(&bytes[continuation_len..]).0
}

fn utf16_len(text: &str) -> usize {
    text.encode_utf16().count()
}

/// Turns spans of bytes in `raw` into spans of UTF-16 units in a text that has `raw` at `raw_start`.
fn convert_spans_to_utf16(rows: &mut [TreeRow], raw: &str, raw_start: usize) {
    let mut unit_of_byte = vec![raw_start + utf16_len(raw); raw.len() + 1];
    let mut unit = raw_start;
    for (byte, character) in raw.char_indices() {
        unit_of_byte[byte] = unit;
        unit += character.len_utf16();
    }
    for span in rows.iter_mut().filter_map(|row| row.span.as_mut()) {
        *span = unit_of_byte[span.start]..unit_of_byte[span.end];
    }
}

/// The span from the first row that was found in the raw text to the last.
fn linked_span(rows: &[TreeRow]) -> Option<Span> {
    let first = rows.iter().find_map(|row| row.span.as_ref())?;
    let last = rows.iter().rev().find_map(|row| row.span.as_ref())?;
    Some(first.start..last.end)
}
