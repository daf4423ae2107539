//! What the page shows of records: a line for each, and for one its raw text beside its tree.

use std::ops::Range;

use recordmill_core::{Charset, Span};
use serde::Serialize;

use crate::record_cache::{Card, Shelf, Viewing};
use crate::tree::{Row, Tree};
use crate::{Attempt, links, lock};
use recordmill_core::Format;
use recordmill_engine::labels::Labels;
use recordmill_engine::read::OpenedInput;
use recordmill_engine::{Diagnostic, Severity};

/// So much of a record is shown: bytes of its raw text and of its JSON, and rows.
const MOST_RAW: u64 = 128 << 10;
const MOST_TEXT: u64 = 2 << 20;
const MOST_ROWS: usize = 5000;
/// Bytes before and after it.
const AROUND: u64 = 240;

#[derive(Serialize)]
pub struct Line {
    index: u64,
    line: u64,
    title: String,
    is_rejected: bool,
    severity: Option<Severity>,
}

fn has_segments(input: &OpenedInput) -> bool {
    input.format.is_some_and(Format::is_tree) || input.rules.has_layout()
}

fn faults_in(shelf: &Shelf, document: u64, bytes: Range<u64>) -> impl Iterator<Item = &Diagnostic> {
    shelf.faults.iter().filter(move |fault| fault.input == document && bytes.contains(&fault.byte))
}

pub fn line(shelf: &Shelf, index: u64) -> Attempt<Line> {
    let card = shelf.card(index)?;
    let (text, input) = (shelf.text(&card.text, 16 << 10)?, shelf.documents.get(&card.document));
    let title = if card.number == 0 {
        String::from_utf8_lossy(&text).into()
    } else {
        Tree::of(&text, input.is_some_and(|input| has_segments(&input.0)), 400).title()
    };
    Ok(Line {
        index,
        line: card.line,
        title,
        is_rejected: card.number == 0,
        severity: faults_in(shelf, card.document, card.bytes).map(|fault| fault.severity).max(),
    })
}

/// Its places count UTF-16 units, as the page does.
#[derive(Default, Serialize)]
pub struct Detail {
    file: String,
    bytes: Range<u64>,
    raw: String,
    /// The part of `raw` that is the record.
    own: Span,
    marks: Vec<(usize, Diagnostic)>,
    rows: Vec<Row>,
    rejection: Option<String>,
    is_cut_off: bool,
    /// Whether `raw` is what a workbook or a program was turned into.
    is_derived: bool,
}

/// With `at`, a document and a byte in it, the raw text shows that place even if the record's start is far from it.
pub fn detail(viewing: &Viewing, index: Option<u64>, at: Option<(u64, u64)>) -> Attempt<Detail> {
    let shelf = lock(&viewing.shelf);
    let card = index.map(|index| shelf.card(index)).transpose()?;
    let start_of = |card: &Card| {
        card.bytes.start..card.bytes.end.min(card.bytes.start + MOST_RAW).max(card.bytes.start)
    };
    let is_near = |card: &&Card| {
        at.is_none_or(|(document, byte)| {
            document == card.document
                && byte + AROUND >= card.bytes.start
                && byte < start_of(card).end + AROUND
        })
    };
    let near = card.as_ref().filter(is_near);
    let (document, own) = near
        .map_or(at.map_or((0, 0..0), |(document, byte)| (document, byte..byte)), |card| {
            (card.document, start_of(card))
        });
    let Some((input, charset)) = shelf.documents.get(&document).cloned() else {
        return Ok(Detail::default());
    };
    let around = if near.is_some() { AROUND } else { 8 * AROUND };
    let window = own.start.saturating_sub(around).max(input.bom_len.min(own.start))
        ..own.end.saturating_add(around);
    let faults: Vec<_> = faults_in(&shelf, document, window.clone()).cloned().collect();
    let text = card
        .as_ref()
        .map(|card| shelf.text(&card.text, MOST_TEXT))
        .transpose()?
        .unwrap_or_default();
    drop(shelf);

    let bytes = viewing.source.excerpt(&input, window.clone(), &viewing.profile)?;
    let inner = &bytes[bytes.iter().take(3).take_while(|&&byte| byte & 0xC0 == 0x80).count()..];
    let charset =
        charset.or(input.rules.settings.input.encoding.map(|label| label.0)).unwrap_or_else(|| {
            if input.is_binary && Charset::seems_ebcdic(&bytes) {
                Charset::Page(recordmill_core::CodePage::us())
            } else {
                Charset::guess(inner).0
            }
        });
    let decoded = |range: Range<u64>| {
        let [start, end] =
            [range.start, range.end].map(|byte| bytes.len().min((byte - window.start) as usize));
        charset.decode(&bytes[start..end]).0
    };
    let (before, raw, after) =
        (decoded(window.start..own.start), decoded(own.clone()), decoded(own.end..window.end));
    let (units, before_len) =
        (|text: &str| text.encode_utf16().count(), before.encode_utf16().count());
    let mut detail = Detail {
        file: input.name.clone(),
        raw: format!("{before}{raw}{after}"),
        own: before_len..before_len + units(&raw),
        is_derived: matches!(input.format, Some(Format::Excel | Format::Custom)),
        marks: faults
            .into_iter()
            .map(|fault| (units(&decoded(window.start..fault.byte)), fault))
            .collect(),
        ..Detail::default()
    };
    let Some(card) = &card else { return Ok(detail) };
    detail.bytes = card.bytes.clone();
    if card.number == 0 {
        return Ok(Detail { rejection: Some(String::from_utf8_lossy(&text).into()), ..detail });
    }

    let mut tree = Tree::of(&text, has_segments(&input), MOST_ROWS);
    tree.name(Labels::new(&input.rules, input.format));
    links::link(&mut tree.rows, &raw, &input, card.part)?;
    let mut unit_at = vec![detail.own.end; raw.len() + 1];
    raw.char_indices().fold(before_len, |unit, (byte, character)| {
        unit_at[byte] = unit;
        unit + character.len_utf16()
    });
    tree.rows
        .iter_mut()
        .flat_map(|row| &mut row.span)
        .for_each(|span| *span = unit_at[span.start]..unit_at[span.end]);
    let spans = || tree.rows.iter().flat_map(|row| &row.span);
    if card.part > 0
        && let (Some(first), Some(last)) = (spans().next(), spans().next_back())
    {
        detail.own = first.start..last.end;
    }
    Ok(Detail {
        is_cut_off: tree.is_cut_off()
            || card.bytes.end - own.end.min(card.bytes.end) > 0 && near.is_some()
            || card.text.end - card.text.start > MOST_TEXT,
        rows: tree.rows,
        ..detail
    })
}
