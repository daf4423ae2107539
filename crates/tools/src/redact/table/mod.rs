//! CSV and fixed-length text, with or without a layout.

mod binary;
mod fields;
mod header;
mod line;
mod match_codes;
mod totals;

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use recordmill_core::{Charset, Format, Span};
use recordmill_definitions::layout::{LayoutDecoder, LineShape};
use recordmill_definitions::table::{CellSplitter, CellSyntax};
use recordmill_engine::Profile;
use recordmill_parsers::{ReadRules, RowScanner, Sample, ScannedRow};

use self::fields::LayoutRedaction;
use self::header::Header;
use self::line::Line;
use self::totals::{Lengths, TotalsAdjuster};
use super::error::RedactError;
use super::file_type::{FileType, PartStart, RangeFilter};
use super::redactor::Redactor;
use super::windows::{TextWindow, for_each_window};
use crate::text::BYTE_ORDER_MARK;

pub struct Table {
    pub format: Format,
    pub rules: Arc<ReadRules>,
    /// The profile that `rules` came from, which explains an error in them.
    pub profile: Profile,
    pub file_name: String,
    /// What the text was decoded from.
    pub charset: Charset,
    /// The names in the header.
    pub columns: Vec<String>,
}

/// What has been found at the start of a window.
#[derive(Default)]
struct Rows {
    rows: Vec<ScannedRow>,
    /// How many bytes of the window the rows and the text between them take.
    len: usize,
    syntax: Option<CellSyntax>,
    decoder: Option<Arc<LayoutDecoder>>,
}

impl Table {
    fn scan(
        &self,
        scanner: &mut Option<RowScanner>,
        window: TextWindow<'_>,
    ) -> Result<Rows, RedactError> {
        if window.offset == 0
            && window.bytes.starts_with(BYTE_ORDER_MARK)
            && self.rules.binary_layout().is_none()
        {
            return Ok(Rows { len: BYTE_ORDER_MARK.len(), ..Rows::default() });
        }
        let scanner = match scanner {
            Some(scanner) => scanner,
            None => {
                let text = &window.bytes[..window.bytes.len().min(Sample::SIZE)];
                let sample =
                    Sample { text, whole: text.len() < Sample::SIZE, name: &self.file_name };
                let made = RowScanner::new(self.format, &self.rules, &sample);
                scanner.insert(made.map_err(|invalid| self.profile.explain(invalid))?)
            }
        };
        let found = scanner
            .scan(window.for_parser(self.charset))
            .filter(|&(_, len)| len > 0 || !window.is_last);
        let (mut rows, len) = found.unwrap_or_else(|| (Vec::new(), window.whole_words_len()));
        rows.retain(|row| row.span.end <= len);
        Ok(Rows { rows, len, syntax: scanner.cell_syntax(), decoder: scanner.decoder() })
    }

    fn line<'a>(
        &self,
        decoder: &'a LayoutDecoder,
        window: TextWindow<'a>,
        row: &ScannedRow,
    ) -> Line<'a> {
        let at = window.offset_of(row.span.start);
        Line {
            decoder,
            charset: self.charset,
            text: &window.bytes[row.span.clone()],
            at,
            node: row.node,
            joins: row.joins,
        }
    }

    fn redact_plain_row(
        &self,
        syntax: Option<CellSyntax>,
        row: &mut [u8],
        redactor: &mut Redactor,
    ) {
        let Some(syntax) = syntax else { return redactor.replacer.replace_words(row) };
        let cells = cells_of(row, syntax);
        for (index, cell) in cells.iter().enumerate() {
            let cell = &mut row[cell.clone()];
            match self.columns.get(index) {
                _ if self.columns.is_empty() => {
                    redactor.redact_value(format!("c{}", index + 1), cell)
                }
                Some(name) if cells.len() == self.columns.len() => {
                    redactor.redact_value(name, cell)
                }
                // The cells may have moved to other columns, so none is kept.
                _ => redactor.replacer.replace(cell),
            }
        }
    }
}

/// Where the cells of a row stand, without their quotes.
fn cells_of(row: &[u8], syntax: CellSyntax) -> Vec<Span> {
    let mut cells = Vec::new();
    CellSplitter::new(row, syntax).split(0..row.len(), |cell| {
        cells.push(cell.span);
        true
    });
    cells
}

impl FileType for Table {
    fn redact(&self, text: &mut dyn Read, redactor: &mut Redactor) -> Result<(), RedactError> {
        let mut scanner = None;
        let mut header = Header::new(&self.columns, &self.rules);
        let mut layout_redaction = LayoutRedaction::new(&self.rules);
        redactor.rewrite(text, |redactor, window, out| {
            let Rows { rows, len, syntax, decoder } = self.scan(&mut scanner, window)?;
            let binary_charset = match decoder.as_ref().map(|decoder| decoder.shape) {
                Some(LineShape::Bytes(charset, _)) => Some(charset),
                _ => None,
            };
            let first_rows: Vec<_> = rows
                .iter()
                .take(header::SAMPLED_ROWS)
                .map(|row| &window.bytes[row.span.clone()])
                .collect();
            let mut redact_gap =
                |gap: &mut [u8], redactor: &mut Redactor| match (binary_charset, syntax) {
                    (Some(charset), _) => binary::redact_gap(gap, charset, redactor),
                    (None, Some(syntax)) => header.redact_gap(gap, syntax, &first_rows, redactor),
                    (None, None) => redactor.replacer.replace_words(gap),
                };
            let mut gap_start = 0;
            for row in &rows {
                redact_gap(&mut out[gap_start..row.span.start], redactor);
                gap_start = row.span.end;
                let out = &mut out[row.span.clone()];
                match &decoder {
                    Some(decoder) => {
                        layout_redaction.redact(self.line(decoder, window, row), out, redactor)
                    }
                    None => self.redact_plain_row(syntax, out, redactor),
                }
            }
            redact_gap(&mut out[gap_start..len], redactor);
            // A delimiter that is a control character may have been replaced as binary data.
            if let Some(&[delimiter @ ..b' ']) = syntax.as_ref().map(CellSyntax::delimiter) {
                for at in memchr::memchr_iter(delimiter, &window.bytes[..len]) {
                    out[at] = delimiter;
                }
            }
            Ok(len)
        })
    }

    fn outline(
        &self,
        text: &mut dyn Read,
        visit: &mut dyn FnMut(PartStart),
    ) -> Result<(), RedactError> {
        let mut scanner = None;
        let is_binary = self.rules.binary_layout().is_some();
        // The depth of the latest row. Text above the first row has none, and is never dropped.
        let mut depth = None;
        for_each_window(text, |window| {
            let Rows { rows, len, decoder, .. } = self.scan(&mut scanner, window)?;
            let mut gap_start = 0;
            for row in rows.iter().map(Some).chain([None]) {
                let gap = gap_start..row.map_or(len, |row| row.span.start);
                let mut visit_at = |at: usize, depth: usize| {
                    visit(PartStart { at: window.offset_of(at), depth, is_removable: true })
                };
                if let Some(depth) = depth.filter(|_| !is_binary) {
                    let follows_break =
                        |at: usize| at == 0 || matches!(window.bytes[at - 1], b'\n' | b'\r');
                    let line_starts =
                        gap.clone().filter(|&at| window.bytes[at] > b' ' && follows_break(at));
                    for at in line_starts {
                        visit_at(at, depth);
                    }
                }
                let Some(row) = row else { break };
                let node = decoder
                    .as_ref()
                    .zip(row.node)
                    .map(|(decoder, node)| &decoder.layout.nodes[node]);
                let row_depth = node.map(|node| node.depth).or(depth).unwrap_or(0);
                depth = Some(row_depth);
                // A binary record begins with its length.
                visit_at(if is_binary { gap.start } else { row.span.start }, row_depth);
                gap_start = row.span.end;
            }
            Ok(len)
        })
    }

    fn cut(&self, text: &mut dyn Read, dropped: &[Range<u64>]) -> Result<Vec<u8>, RedactError> {
        let mut scanner = None;
        let mut filter = RangeFilter::new(dropped);
        let mut adjuster = TotalsAdjuster::new(&self.rules, Lengths::Free);
        let mut out = Vec::new();
        for_each_window(text, |window| {
            let Rows { rows, len, decoder, .. } = self.scan(&mut scanner, window)?;
            let mut copied = 0;
            if let (Some(adjuster), Some(decoder)) = (&mut adjuster, &decoder) {
                for row in &rows {
                    filter.copy_kept(
                        window.offset_of(copied),
                        &window.bytes[copied..row.span.start],
                        &mut out,
                    );
                    copied = row.span.end;
                    let line = self.line(decoder, window, row);
                    if filter.is_dropped(line.at) {
                        adjuster.drop_line(line);
                    } else {
                        out.extend(adjuster.adjust(line, line.text));
                    }
                }
            }
            filter.copy_kept(window.offset_of(copied), &window.bytes[copied..len], &mut out);
            Ok(len)
        })?;
        Ok(out)
    }
}
