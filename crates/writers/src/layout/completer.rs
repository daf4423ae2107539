//! Takes a layout's lines in order, makes their totals right, and adds the trailers that are missing.

use std::io::{self, Write};

use recordmill_core::{Charset, Window, quoted};

use super::LineWriter;
use recordmill_core::number::MarkHint;
use recordmill_definitions::layout::AMBIGUOUS_NUMBER;
use recordmill_definitions::layout::{ControlTotals, ExpectedValue};
use recordmill_definitions::layout::{Formula, TotalFeed};
use recordmill_definitions::table::{RowEnd, Rows};

/// Where a line comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// It was made from fields. Its blank references and check digits are filled.
    Made,
    /// It is an input's own text.
    Copied,
}

pub struct Completer {
    writer: LineWriter,
    line_end: Vec<u8>,
    /// All that passes from one line to the next. Absent if the layout has no totals or bounds.
    pub books: Option<ControlTotals>,
}

impl Completer {
    pub fn new(writer: LineWriter, line_end: &[u8]) -> Self {
        Self { books: ControlTotals::new(writer.layout()), writer, line_end: line_end.into() }
    }

    /// Goes on from the books of a document that was saved.
    pub fn restore(&mut self, books: Option<ControlTotals>) {
        if let Some(mut books) = books {
            books.extend_to(self.writer.layout());
            self.books = Some(books);
        }
    }

    pub fn take(&mut self, node: usize, line: &[u8], out: &mut dyn Write) -> io::Result<()> {
        self.take_line(node, line, Origin::Made, out)
    }

    fn take_line(
        &mut self,
        node: usize,
        line: &[u8],
        origin: Origin,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if self.books.is_none() {
            return self.write(line, out);
        }
        if self.writer.layout().nodes[node].fill_to.is_some() {
            return Ok(());
        }
        self.leave(self.writer.depth(node), out)?;
        let layout = self.writer.layout();
        let variant = self.variant_of(layout.base(node), line);
        let depends_on_place = layout.nodes[variant].has_when || layout.nodes[node].has_when;
        if origin == Origin::Made && variant != node && depends_on_place {
            return Err(io::Error::other(format!(
                "a line that was made as `{}` is a `{}` where it stands; keep it in one record with the lines above it",
                layout.nodes[node].name, layout.nodes[variant].name
            )));
        }
        self.enter(variant, line.into(), origin, out)
    }

    /// The variant that a reader would give this line of `node` to.
    fn variant_of(&self, node: usize, line: &[u8]) -> usize {
        match &self.books {
            Some(books) if !self.writer.layout().nodes[node].variants.is_empty() => {
                books.context.choose(&self.writer.decoder, &mut self.writer.reader(line), node)
            }
            _ => node,
        }
    }

    /// Refuses a copied line with a number that a total needs, and that could be read in two ways.
    /// What the rest of its column has shown to the reader is not known here.
    fn check_summed_numbers(&self, node: usize, line: &[u8]) -> io::Result<()> {
        let decoder = &*self.writer.decoder;
        let own = &decoder.layout.nodes[node];
        if decoder.shape.is_comma_separated() || memchr::memchr2(b'.', b',', line).is_none() {
            return Ok(());
        }
        let mut reader = self.writer.reader(line);
        for &TotalFeed { total: index, source: place } in &own.total_roles.feeds {
            let total = &decoder.layout.totals[index];
            if !matches!(total.formula, Formula::Sum | Formula::Hash) {
                continue;
            }
            let field = total.sources[place].field;
            let text = reader.text(decoder, node, field);
            if own.fields[field].is_ambiguous(text, MarkHint::Unknown) {
                let name = &own.fields[field].name;
                return Err(io::Error::other(format!(
                    "{} in `{name}` {AMBIGUOUS_NUMBER}",
                    quoted(text)
                )));
            }
        }
        Ok(())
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
            let terminated = self.writer.layout().terminated.as_ref();
            let window = Window { bytes: text, last, charset: Charset::Utf8 };
            let end = match by_length {
                _ if at == text.len() => return Ok(at),
                _ if terminated.is_some() => match terminated.and_then(|rows| rows.row(window, at))
                {
                    Some(row) => row.end,
                    None => return Ok(at),
                },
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
                current.map_or(&layout.roots, |&node| &layout.nodes[node].followers).iter();
            match candidates
                .find(|&&node| reader.fits(self.writer.decoder.shape, &layout.nodes[node]))
            {
                Some(&node) if !line.trim_ascii().is_empty() => {
                    self.take_line(node, line, Origin::Copied, out)?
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
            if let Some(books) = &mut self.books {
                books.open.truncate(level + 1);
                if let Some(wrong) = books.take_wrong_announcement(self.writer.layout()) {
                    return Err(io::Error::other(wrong.message));
                }
                books.open.truncate(level);
            }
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
                None if is_trailer => {
                    // Of the trailers that share a tag, one is enough.
                    let alike = layout.siblings_of_same_tag(child);
                    let is_missing = match last {
                        Some(last) => last < child && !alike.contains(&last),
                        None => alike.iter().all(|&one| books.seen[one] == 0),
                    };
                    u64::from(is_missing && alike.first() == Some(&child))
                }
                None if seen < own.min => {
                    return Err(io::Error::other(books.describe_bounds(&layout, child)));
                }
                None => 0,
            };
            // A line that is made from nothing has no text for a variant's `match`.
            let applies = |&variant: &usize| {
                layout.nodes[variant].matchers.is_empty()
                    && books.context.allows(&layout, variant) == Some(true)
            };
            let child = own.variants.iter().copied().find(applies).unwrap_or(child);
            for _ in 0..count {
                let mut line = Vec::new();
                self.writer
                    .line_of(child, &[], &mut line)
                    .map_err(|(_, why)| io::Error::other(why))?;
                self.enter(child, line, Origin::Made, out)?;
            }
        }
        Ok(())
    }

    fn enter(
        &mut self,
        node: usize,
        mut line: Vec<u8>,
        origin: Origin,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if origin == Origin::Copied {
            self.check_summed_numbers(node, &line)?;
        }
        let (Some(books), decoder) = (&mut self.books, &*self.writer.decoder) else {
            return Ok(());
        };
        let mut reader = self.writer.reader(&line);
        reader.gather_repeats(decoder, node);
        let totals = &decoder.layout.totals;
        let holds = &decoder.layout.nodes[node].total_roles.holds;
        let before = holds.iter().any(|&total| totals[total].closes(node)).then(|| books.clone());
        if books.enter(decoder, &mut reader, node) {
            return Err(io::Error::other(
                books.describe_bounds(&decoder.layout, decoder.layout.base(node)),
            ));
        }
        let mut wrong = Vec::new();
        for (total, due) in books.expected_values(&decoder.layout, node) {
            // A reference or check digit that is given is data, and is never corrected.
            let is_due = total.closes(node)
                || origin == Origin::Made && reader.text(decoder, node, total.field).is_empty();
            if is_due && !due.is_met(decoder, &mut reader, total) {
                wrong.push((total.field, due));
            }
        }
        let before = before.filter(|_| !wrong.is_empty());
        for (field, due) in wrong {
            let value = match due {
                ExpectedValue::Number(number) => number.to_plain_string().into(),
                ExpectedValue::Text(text) => text,
            };
            self.writer
                .replace(node, field, &value, &mut line)
                .map_err(|(_, why)| io::Error::other(why))?;
        }
        // An outer trailer may sum up this one's totals, and must get the right ones.
        if let Some(before) = before {
            *books = before;
            books.enter(decoder, &mut self.writer.reader(&line), node);
        }
        books.finish_line(&decoder.layout, node);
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
