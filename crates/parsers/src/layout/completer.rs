//! Takes a layout's lines in order, makes their totals right, and adds the trailers that are missing.

use std::io::{self, Write};

use recordmill_core::{Charset, Window};

use super::LineWriter;
use super::books::{Books, Due};
use crate::table::{RowEnd, Rows};

pub struct Completer {
    writer: LineWriter,
    line_end: Vec<u8>,
    /// All that passes from one line to the next. Absent if the layout has no totals or bounds.
    pub books: Option<Books>,
}

impl Completer {
    pub fn new(writer: LineWriter, line_end: &[u8]) -> Self {
        Self { books: Books::new(writer.layout()), writer, line_end: line_end.into() }
    }

    pub fn take(&mut self, node: usize, line: &[u8], out: &mut dyn Write) -> io::Result<()> {
        self.take_line(node, line, true, out)
    }

    /// A line that `is_new` has its blank references and check digits filled.
    fn take_line(
        &mut self,
        node: usize,
        line: &[u8],
        is_new: bool,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if self.books.is_none() {
            return self.write(line, out);
        }
        if self.writer.layout().nodes[node].fill_to.is_some() {
            return Ok(());
        }
        self.leave(self.writer.depth(node), out)?;
        self.enter(node, line.into(), is_new, out)
    }

    /// Takes whole lines as an input has them, and returns how much of `text` that was.
    pub fn take_text(&mut self, text: &[u8], last: bool, out: &mut dyn Write) -> io::Result<usize> {
        let (mut rows, mut at) = (
            Rows::new(
                Window { bytes: text, last, charset: Charset::Utf8 },
                self.writer.dialect(),
                usize::MAX,
            ),
            0,
        );
        loop {
            at += text[at..].iter().take_while(|byte| b"\r\n\x1A".contains(byte)).count();
            let by_length = self
                .writer
                .record_length
                .map(|length| at + self.writer.measure().take(&text[at..], length).0);
            let end = match by_length {
                _ if at == text.len() => return Ok(at),
                Some(end) if end == text.len() && !last => return Ok(at),
                Some(end) => {
                    memchr::memchr2(b'\n', b'\r', &text[at..end]).map_or(end, |len| at + len)
                }
                None => match rows.end(at) {
                    RowEnd::At(end) | RowEnd::Unclosed { end, .. } => end,
                    RowEnd::BeyondWindow => return Ok(at),
                },
            };
            let mut line = &text[std::mem::replace(&mut at, end)..end];
            if let Some(sign) = self.writer.terminator {
                line = line.trim_ascii_end().strip_suffix(&[sign as u8]).unwrap_or(line);
            }
            let (layout, mut reader) = (self.writer.layout(), self.writer.reader(line));
            let current = self.books.as_ref().and_then(|books| books.open.last());
            let mut candidates =
                current.map_or(&layout.first, |&node| &layout.nodes[node].followers).iter();
            match candidates
                .find(|&&node| reader.fits(self.writer.decoder.shape, &layout.nodes[node]))
            {
                Some(&node) if !line.trim_ascii().is_empty() => {
                    self.take_line(node, line, false, out)?
                }
                _ => self.write(line, out)?,
            }
        }
    }

    pub fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let Some(&last) = self.books.as_ref().and_then(|books| books.open.first()) else {
            return Ok(());
        };
        self.leave(0, out)?;
        self.complete(None, Some(last), out)
    }

    /// Closes the open nodes from `depth` inward.
    fn leave(&mut self, depth: usize, out: &mut dyn Write) -> io::Result<()> {
        while let Some(open) =
            self.books.as_ref().map(|books| &books.open).filter(|open| open.len() > depth)
        {
            let (parent, level) = (open.last().copied(), open.len() - 1);
            self.complete(parent, None, out)?;
            self.books.iter_mut().for_each(|books| books.open.truncate(level));
        }
        Ok(())
    }

    /// Adds the trailers and fillers that `parent` lacks. At the top, those after `last` are lacking.
    fn complete(
        &mut self,
        parent: Option<usize>,
        last: Option<usize>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let layout = self.writer.decoder.layout.clone();
        for child in layout.children(parent) {
            let Some(books) = &self.books else { break };
            let (own, seen) = (&layout.nodes[child], books.seen[child]);
            let is_trailer =
                layout.is_trailer(child) && layout.children(Some(child)).next().is_none();
            let count = match own.fill_to {
                Some(block) => books.lines.next_multiple_of(block) - books.lines,
                None if is_trailer => u64::from(last.map_or(seen == 0, |last| last < child)),
                None if seen < own.min => {
                    return Err(io::Error::other(books.tell_of(&layout, child)));
                }
                None => 0,
            };
            for _ in 0..count {
                let mut line = Vec::new();
                self.writer
                    .line_of(child, &[], &mut line)
                    .map_err(|(_, why)| io::Error::other(why))?;
                self.enter(child, line, true, out)?;
            }
        }
        Ok(())
    }

    fn enter(
        &mut self,
        node: usize,
        mut line: Vec<u8>,
        is_new: bool,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let (Some(books), decoder) = (&mut self.books, &*self.writer.decoder) else {
            return Ok(());
        };
        let (mut reader, before) =
            (self.writer.reader(&line), decoder.layout.is_trailer(node).then(|| books.clone()));
        if books.enter(decoder, &mut reader, node) {
            return Err(io::Error::other(books.tell_of(&decoder.layout, node)));
        }
        let mut wrong = Vec::new();
        for (total, due) in books.settle(&decoder.layout, node) {
            // A reference or check digit that is given is data, and is never corrected.
            let is_due =
                total.closes(node) || is_new && reader.text(decoder, node, total.field).is_empty();
            if is_due && !due.is_met(decoder, &mut reader, total) {
                wrong.push((total.field, due));
            }
        }
        let before = before.filter(|_| !wrong.is_empty());
        for (field, due) in wrong {
            let value = match due {
                Due::Number(number) => number.to_plain_string().into(),
                Due::Text(text) => text,
            };
            self.writer
                .replace(node, field, &value, &mut line)
                .map_err(|(_, why)| io::Error::other(why))?;
        }
        // An outer trailer may sum up this one's totals, and must get the right ones.
        if let Some(before) = before {
            *books = before;
            books.enter(decoder, &mut self.writer.reader(&line), node);
            books.settle(&decoder.layout, node).for_each(drop);
        }
        self.write(&line, out)
    }

    /// Writes a line as it is.
    pub fn write(&self, line: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let charset = self.writer.charset;
        charset.put(line, out)?;
        if let Some(length) = self.writer.record_length {
            charset.put(&b" ".repeat(self.writer.measure().take(line, length).1), out)?;
        }
        if let Some(sign) = self.writer.terminator {
            charset.put(&[sign as u8], out)?;
        }
        charset.put(&self.line_end, out)
    }
}
