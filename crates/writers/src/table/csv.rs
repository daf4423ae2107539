//! CSV without a layout.

use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;

use recordmill_core::{Charset, JsonKind, PaddedSlice};
use recordmill_store::{Spool, SwapSpace};

use super::Columns;
use super::flatten::{Cells, Flattener, NUMBERS, ROW};
use crate::{Document, DocumentStart, Encoder, Refusal, Writer, WriterOptions, check_charset};

const PIECE: usize = 64 << 10;

/// Each cell has the delimiter after it.
#[derive(Clone)]
pub struct Quoting {
    delimiter: u8,
    needs_quotes: [u8; 5],
    guards_formulas: bool,
    charset: Charset,
}

impl Cells for Quoting {
    #[inline(always)]
    fn add(&self, kind: JsonKind, word: PaddedSlice<'_>, row: &mut Vec<u8>) -> Result<(), Refusal> {
        let text = word.bytes();
        let is_guarded = matches!(text.first(), Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r'))
            && kind == JsonKind::Text
            && self.guards_formulas
            && !is_number(text);
        if is_guarded || word.has(self.needs_quotes) {
            row.extend_from_slice(if is_guarded { b"\"'" } else { b"\"" });
            for piece in text.split_inclusive(|&byte| byte == b'"') {
                row.extend_from_slice(piece);
                if piece.ends_with(b"\"") {
                    row.push(b'"');
                }
            }
            row.push(b'"');
        } else {
            word.copy_to(row);
        }
        row.push(self.delimiter);
        if self.charset == Charset::Utf8 { Ok(()) } else { check_charset(self.charset, text) }
    }
}

/// A spreadsheet takes a signed number, or a sign alone, for no formula.
fn is_number(text: &[u8]) -> bool {
    b"+-".contains(&text[0])
        && text[1..].iter().all(|byte| byte.is_ascii_digit() || b".,".contains(byte))
}

#[derive(Clone)]
pub struct Csv {
    flattener: Flattener<Quoting>,
    quoting: Quoting,
    line_end: Vec<u8>,
    header: Option<bool>,
    chosen: Vec<String>,
    most_columns: usize,
    space: Arc<SwapSpace>,
}

impl Csv {
    pub fn new(options: &WriterOptions<'_>) -> Result<Self, String> {
        let write = options.write;
        let delimiter = write.delimiter.and_then(|sign| sign.0).unwrap_or(',');
        if !delimiter.is_ascii() || "\"\r\n".contains(delimiter) {
            return Err("write.delimiter must be an ASCII sign other than the quote".into());
        }
        // Quotes round other delimiters keep a reader that detects them from a wrong choice.
        let needs_quotes = [delimiter as u8, b'"', b';', b'|', b'\t'];
        let quoting = Quoting {
            delimiter: delimiter as u8,
            needs_quotes,
            guards_formulas: !write.keep_formulas,
            charset: options.charset(),
        };
        Ok(Self {
            flattener: Flattener::new(quoting.clone(), write, options.limits),
            quoting,
            line_end: options.line_end("\n"),
            header: write.header,
            chosen: write.columns.to_vec(),
            most_columns: options.limits.columns,
            space: options.space.clone(),
        })
    }

    fn header_of(&self, file: &mut dyn Read) -> io::Result<Vec<String>> {
        let mut reader =
            csv::ReaderBuilder::new().delimiter(self.quoting.delimiter).from_reader(file);
        Ok(reader
            .byte_headers()?
            .iter()
            .map(|name| self.quoting.charset.decode(name).0.into())
            .collect())
    }
}

impl Writer for Csv {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.flattener.clone())
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        let written = match start {
            DocumentStart::After(file) if self.header != Some(false) => self.header_of(file)?,
            start => start.saved()?.unwrap_or_default(),
        };
        let (is_fixed, header) = (
            !written.is_empty() || !self.chosen.is_empty(),
            if written.is_empty() { self.header } else { Some(false) },
        );
        Ok(Box::new(Rows {
            columns: Columns::new(
                if written.is_empty() { self.chosen.clone() } else { written },
                self.most_columns,
            ),
            held: (!is_fixed).then(|| Spool::new(&self.space)),
            header: header.or(is_fixed.then_some(true)),
            csv: self.clone(),
            pending: Vec::new(),
            runs: Vec::new(),
            cells: Vec::new(),
        }))
    }
}

struct Rows {
    csv: Csv,
    columns: Columns,
    /// Whether the header is still to be written, once that is known.
    header: Option<bool>,
    /// The rows so far, while further columns may come.
    held: Option<Spool>,
    pending: Vec<u8>,
    /// The width and the bytes of each run of held rows.
    runs: Vec<(usize, u64)>,
    cells: Vec<std::ops::Range<usize>>,
}

impl Rows {
    fn add(&mut self, row: &[u8]) {
        let (delimiter, width, start) =
            (self.csv.quoting.delimiter, self.columns.names.len().max(1), self.pending.len());
        if self.columns.in_order {
            self.pending.extend_from_slice(row);
            self.pending.resize(self.pending.len() + width - self.columns.places.len(), delimiter);
        } else {
            self.cells.clear();
            self.cells.resize(width, 0..0);
            let (mut in_quotes, mut from) = (false, 0);
            let ends = (0..row.len()).filter(|&at| {
                in_quotes ^= row[at] == b'"';
                row[at] == delimiter && !in_quotes
            });
            for (&place, end) in self.columns.places.iter().zip(ends) {
                self.cells[place] = std::mem::replace(&mut from, end + 1)..end;
            }
            for cell in &self.cells {
                self.pending.extend_from_slice(&row[cell.clone()]);
                self.pending.push(delimiter);
            }
        }
        self.pending.pop();
        if self.pending.len() == start {
            self.pending.extend(b"\"\"");
        }
        self.pending.extend_from_slice(&self.csv.line_end);
        if self.runs.last().is_none_or(|run| run.0 != width) {
            self.runs.push((width, 0));
        }
        self.runs
            .last_mut()
            .into_iter()
            .for_each(|run| run.1 += (self.pending.len() - start) as u64);
    }

    /// Writes the header, and all rows so far with as many cells as that has.
    fn write(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let (Quoting { delimiter, charset, .. }, line_end) =
            (self.csv.quoting.clone(), &self.csv.line_end);
        if self.header.replace(false) == Some(true) && !self.columns.names.is_empty() {
            let mut line = Vec::new();
            self.columns
                .names
                .iter()
                .try_for_each(|name| {
                    self.csv.quoting.add(JsonKind::Text, name.as_bytes().into(), &mut line)
                })
                .map_err(|refusal| io::Error::other(refusal.0.1))?;
            line.splice(line.len() - 1.., line_end.iter().copied());
            charset.put(&line, out)?;
        }
        let pending = std::mem::take(&mut self.pending);
        let Some(mut held) = self.held.take() else { return charset.put(&pending, out) };
        held.push(&pending);
        let (mut pieces, mut row) = (held.pieces(), Vec::new());
        for &(width, len) in &self.runs {
            let (mut run, lacking) =
                (pieces.by_ref().take(len), self.columns.names.len().saturating_sub(width));
            if lacking == 0 && charset == Charset::Utf8 {
                while let piece @ [_, ..] = run.fill_buf()? {
                    out.write_all(piece)?;
                    let len = piece.len();
                    run.consume(len);
                }
            }
            let mut in_quotes = false;
            while let len @ 1.. =
                run.read_until(line_end.last().copied().unwrap_or(b'\n'), &mut row)?
            {
                in_quotes ^= memchr::memchr_iter(b'"', &row[row.len() - len..]).count() % 2 == 1;
                if !in_quotes {
                    row.splice(
                        row.len() - line_end.len()..row.len() - line_end.len(),
                        std::iter::repeat_n(delimiter, lacking),
                    );
                    charset.put(&row, out)?;
                    row.clear();
                }
            }
        }
        Ok(())
    }
}

impl Document for Rows {
    fn take(&mut self, kind: u8, frame: &[u8], out: &mut dyn Write) -> io::Result<()> {
        if kind != ROW {
            let width = self.columns.names.len();
            self.header.get_or_insert(kind != NUMBERS);
            self.columns.take(frame)?;
            return match self.columns.names.get(width).filter(|_| self.held.is_none()) {
                Some(late) => Err(io::Error::other(format!(
                    "the header is written, and has no column `{late}`; list all in write.columns"
                ))),
                None => Ok(()),
            };
        }
        self.add(frame);
        match &mut self.held {
            _ if self.pending.len() < PIECE => {}
            Some(held) => {
                held.push(&self.pending);
                self.pending.clear();
            }
            None => self.write(out)?,
        }
        Ok(())
    }

    fn save(&mut self, out: &mut dyn Write) -> io::Result<String> {
        self.write(out)?;
        Ok(serde_json::to_string(&self.columns.names)?)
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.write(out)
    }
}
