//! Cuts delimited and fixed-length text into lines, and hands each to its record.

use std::sync::Arc;

use recordmill_core::{
    Charset, Code, EnvelopeLayer, FaultPlace, Format, Framer, FramerState, InputFacts, Plan, Span,
    Unit, Window, quoted,
};
use recordmill_settings::{InvalidSettings, Widths};

use super::columns::{Columns, WholeLines};
use super::cut_off::{Line, Ruler};
use super::header::{Header, names_in};
use super::sniff::{named_delimiter, sniff};
use super::start::{END_OF_FILE, Start, is_blank, is_delimiter_line};
use crate::layout::{LayoutRouter, TokenSplitting, frame_sample};
use crate::{BYTE_ORDER_MARK, ReadRules, Sample};
use recordmill_definitions::layout::{Layout, LineReader, LineShape};
use recordmill_definitions::table::cells::{Cells, CsvDialect};
use recordmill_definitions::table::rows::{RowEnd, Rows};
use recordmill_definitions::table::width::WidthUnit;

enum Target {
    Columns(Arc<Columns>),
    WholeLines(Arc<WholeLines>),
    Layout(Box<LayoutRouter>),
}

pub struct TableFramer {
    /// Absent for fixed-length text.
    dialect: Option<CsvDialect>,
    record_length: Option<usize>,
    widths: Widths,
    most_columns: usize,
    lines_to_skip: u64,
    titles: usize,
    header_comes: bool,
    header: Header,
    /// How many of the header's cells are columns, if not all.
    header_columns: Option<usize>,
    /// Whether a line such as `sep=;` leads the input, and so each file that was joined to it.
    names_delimiter: bool,
    /// The last line is compared with these first ones.
    start: Start,
    /// What there is to say about the delimiter, until that has been said.
    remarks: Vec<(Code, String)>,
    /// Whether a record of `record_length` has been cut from the present line.
    inside_line: bool,
    /// A sign that ends a row before its line does.
    terminator: Option<u8>,
    /// Each row of a query is data, even one that is empty or like the header.
    is_query: bool,
    /// What stands above the data, while that is being kept.
    head: Option<EnvelopeLayer>,
    line_end: &'static [u8],
    target: Target,
    /// Token splitting without a layout.
    splitting: Option<TokenSplitting>,
    facts: InputFacts,
}

impl TableFramer {
    pub fn new(
        format: Format,
        rules: &ReadRules,
        sample: &Sample<'_>,
    ) -> Result<Self, InvalidSettings> {
        let mut framer = Self::without_survey(format, rules, sample)?;
        if let Target::Layout(router) = &mut framer.target
            && router.needs_survey(sample.text)
        {
            // A second framer reads the sample, so that each value is seen in its own column.
            let mut scout = Self::without_survey(format, rules, sample)?;
            if let Target::Layout(own) = &mut scout.target {
                own.begin_survey();
            }
            frame_sample(&mut scout, rules, sample);
            if let Target::Layout(own) = &scout.target {
                router.adopt_survey(own);
            }
        }
        Ok(framer)
    }

    fn without_survey(
        format: Format,
        rules: &ReadRules,
        sample: &Sample<'_>,
    ) -> Result<Self, InvalidSettings> {
        let (input, records) = (&rules.settings.input, &rules.settings.records);
        let most_columns = rules.settings.limits.columns;
        let (mut lines_to_skip, mut facts) = (input.skip_rows, InputFacts::default());
        let layout =
            rules.layout.clone().or_else(|| (format == Format::Bwa).then(Layout::of_whole_lines));
        let has_cells = layout.as_ref().is_some_and(|layout| layout.has_cells());
        let delimited = format == Format::Csv || format == Format::Bwa && has_cells;
        let typed = matches!(format, Format::Excel | Format::Database);
        let header = (delimited || typed) && input.header.unwrap_or(layout.is_none());
        let (mut dialect, mut titles, mut remarks) = (typed.then(CsvDialect::typed), 0, Vec::new());
        let text = sample.whole_lines();
        let named = named_delimiter(text).map(|(delimiter, _)| delimiter).filter(|_| delimited);
        lines_to_skip += u64::from(named.is_some());
        let skipped = (0..lines_to_skip).try_fold(0, |at, _| line_after(text, at, true));
        let table = &text[skipped.unwrap_or(text.len())..];
        let mut start = Start {
            text: sample.text[skipped.unwrap_or(sample.text.len())..].into(),
            is_whole: sample.whole,
            has_header: header,
            titles: 0,
        };
        let mut header_columns = None;
        if delimited {
            let chosen = input.delimiter.and_then(|delimiter| delimiter.0).or(named);
            let (found, sniffed) = start.dialect(input, chosen);
            let trailing = start.trailing(found, most_columns);
            facts.delimiters.insert("cell".into(), sniffed.delimiter.into());
            dialect = Some(found.with_trailing(trailing.delimiters));
            header_columns = trailing.columns;
            titles = start.titles;
            remarks = sniffed.remarks();
        } else if format == Format::Excel && header {
            titles = sniff(table, Some(','), Some(b'"'), header).titles;
        }
        let splitting = TokenSplitting::new(rules);
        let target = match (&layout, dialect) {
            (Some(layout), _) => {
                let shape = dialect.map_or(LineShape::Widths(input.widths), LineShape::Cells);
                Target::Layout(Box::new(LayoutRouter::new(
                    layout,
                    shape,
                    format,
                    rules,
                    sample.line_end(),
                )?))
            }
            _ if records.each.as_ref().is_some_and(|each| !each.eq_ignore_ascii_case("row")) => {
                return Err(
                    format!("for {format} without a layout, --each takes only `row`").into()
                );
            }
            (None, Some(dialect)) => {
                Target::Columns(Arc::new(Columns::new(dialect, None, most_columns)))
            }
            (None, None) => Target::WholeLines(Arc::new(WholeLines)),
        };
        Ok(Self {
            dialect,
            record_length: input
                .record_length
                .filter(|_| dialect.is_none())
                .map(|length| length.get() as usize),
            widths: input.widths,
            most_columns,
            lines_to_skip,
            titles,
            header_comes: header,
            header: Header::default(),
            header_columns,
            names_delimiter: named.is_some(),
            start,
            remarks,
            inside_line: false,
            terminator: input.terminator.and_then(|sign| sign.0?.try_into().ok()),
            is_query: format == Format::Database,
            head: rules.options.keep_source.then(|| EnvelopeLayer {
                line_end: if layout.is_none() && splitting.is_none() {
                    sample.line_end()
                } else {
                    b""
                },
                ..EnvelopeLayer::default()
            }),
            line_end: sample.line_end(),
            splitting: splitting.filter(|_| layout.is_none()),
            target,
            facts,
        })
    }

    /// The end of a record of `length` units, which a line break may bring forward.
    fn cut(&self, window: Window<'_>, start: usize, length: usize) -> Option<(usize, bool)> {
        let rest = &window.bytes[start..];
        let (len, lacking, _) = WidthUnit::new(self.widths, window.charset).take(rest, length);
        match memchr::memchr2(b'\n', b'\r', &rest[..len]) {
            Some(len) => Some((start + len, self.inside_line)),
            // The last character may go on in the next window.
            None if len == rest.len() && !window.last => None,
            None => Some((start + len, lacking > 0)),
        }
    }

    /// Takes a row above the data.
    fn take_head(&mut self, cells: &mut Cells<'_>, row: Span, plan: &mut Plan) {
        if let Some(head) = &mut self.head {
            head.opening.extend([&cells.input[row.clone()], self.line_end].concat());
        }
        if self.titles > 0 {
            self.titles -= 1;
            self.facts.skipped.add("title rows", 1);
            let text = quoted(&cells.input[row.clone()]);
            return plan.faults.raise(Code::CsvTitle, &row, || {
                format!("{text} is taken for a title above the header, and skipped")
            });
        }
        self.header_comes = false;
        let mut header = names_in(cells, row.clone(), self.most_columns.saturating_add(1));
        if header.len() > self.most_columns {
            plan.faults.raise_limit(
                Code::LimitColumns,
                &row,
                "the number of columns is",
                self.most_columns,
            );
            return plan.stop();
        }
        self.header = Header::new(&cells.input[row.clone()], &header);
        if let Some(columns) = self.header_columns {
            while header.len() > columns && header.last().is_some_and(String::is_empty) {
                header.pop();
            }
        }
        match (&mut self.target, self.dialect) {
            (Target::Layout(router), _) => router.bind_header(&header, &row, plan),
            (target, Some(dialect)) => {
                *target = Target::Columns(Arc::new(Columns::new(
                    dialect,
                    Some(&header),
                    self.most_columns,
                )));
            }
            _ => {}
        }
        self.facts.columns = header;
    }

    /// Says what is wrong with a last row that has no line end, if it is cut off.
    #[cold]
    fn check_last_row(&self, input: &[u8], row: Span, charset: Charset) -> Option<(Code, String)> {
        let is_exempt = self.record_length.is_some()
            || self.header_comes
            || self.dialect.is_some_and(|dialect| dialect.typed)
            || input.ends_with(&[END_OF_FILE]);
        if is_exempt {
            return None;
        }
        let ruler =
            self.dialect.map_or(Ruler::Widths(WidthUnit::new(self.widths, charset)), Ruler::Cells);
        let mut current = match &self.target {
            Target::Layout(router) => router.current(),
            _ => None,
        };
        let mut reader = LineReader::new(input, charset, self.dialect);
        let last = self.measure(ruler, &mut reader, row, &mut current)?;
        // Lines that no layout describes are whole at any length.
        if matches!(self.target, Target::Layout(_)) && last.full_length == 0 {
            return None;
        }

        let text = &self.start.text;
        let mut reader = LineReader::new(text, charset, self.dialect);
        let mut current = None;
        let mut others = Vec::new();
        for row in self.start.header_and_data(self.dialect, self.most_columns).1 {
            if row.end < text.len() {
                others.extend(self.measure(ruler, &mut reader, row, &mut current));
            }
        }
        let trailing = self.dialect.map_or(0, |dialect| dialect.trailing);
        let expected = if others.is_empty() && self.start.has_header {
            Some(last.full_length).filter(|&columns| last.length < columns)?
        } else {
            last.cut_from(&others, trailing)?
        };
        let (code, unit) = match (self.dialect, self.widths) {
            (Some(_), _) => (Code::CsvCutShort, "cells"),
            (None, Widths::Characters) => (Code::FixedCutShort, "characters"),
            (None, Widths::Bytes) => (Code::FixedCutShort, "bytes"),
        };
        let length = last.length;
        Some((code, format!("the input ends after {length} of this line's {expected} {unit}")))
    }

    /// Gives nothing for a line that fits no node. `current` is the node of the line before.
    fn measure<'a>(
        &self,
        ruler: Ruler,
        reader: &mut LineReader<'a>,
        row: Span,
        current: &mut Option<usize>,
    ) -> Option<Line<'a>> {
        let mut line = ruler.measure(reader.input, row.clone());
        if let Target::Layout(router) = &self.target {
            let found = router.node_after(*current, reader, row)?;
            line.node = found.node;
            line.full_length = found.full_length;
            *current = Some(line.node);
        }
        if self.start.has_header {
            line.full_length = self.facts.columns.len();
        }
        Some(line)
    }

    /// Passes over a row that only shows where another file was joined on. Says whether it did.
    #[inline(always)]
    fn skips_seam(&mut self, cells: &mut Cells<'_>, row: &Span, plan: &mut Plan) -> bool {
        if self.header.is_repeated_by(cells, row) {
            self.facts.skipped.add("repeated headers", 1);
            plan.faults.raise(
                Code::CsvRepeatedHeader,
                row,
                || "this row repeats the header, and is skipped",
            );
            return true;
        }
        if self.names_delimiter && is_delimiter_line(&cells.input[row.clone()]) {
            self.facts.skipped.add("leading rows", 1);
            return true;
        }
        false
    }

    #[cold]
    fn wrap(&mut self, plan: &mut Plan) {
        let Some(head) = self.head.take().map(Arc::new) else { return };
        if let Target::Layout(router) = &mut self.target {
            router.keep_source_under(head.clone());
        }
        plan.set_source_envelope([head].into());
    }

    /// Chooses the decoder. Returns the bytes of keys that a row gets.
    fn prepare(&self, plan: &mut Plan) -> usize {
        match &self.target {
            Target::Columns(columns) => {
                plan.use_decoder(columns);
                return columns.weight();
            }
            Target::WholeLines(lines) => plan.use_decoder(lines),
            Target::Layout(router) => plan.use_decoder(router.decoder()),
        }
        0
    }

    /// Puts a row without a layout into a record, which it leaves open.
    fn gather(&mut self, input: &[u8], row: Span, plan: &mut Plan) {
        let Some(splitting) = &mut self.splitting else {
            plan.begin(row.start);
            return plan.unit(Unit::new(row, 0));
        };
        if splitting.starts_record(&input[row.clone()]) {
            self.end_record(row.start, plan);
        }
        if plan.in_record() {
            plan.text.byte(b',');
        } else {
            plan.begin(row.start);
            plan.text.raw(b"{\"items\":[");
        }
        plan.unit(Unit::new(row, 0));
    }

    fn end_record(&mut self, at: usize, plan: &mut Plan) {
        if let Target::Layout(router) = &mut self.target {
            router.end_record(at, plan);
        } else if plan.in_record() {
            plan.text.raw(if self.splitting.is_some() { b"]}" } else { b"" });
            plan.end(at);
        }
    }

    /// Passes over the lines that the user or a `sep=` line asks to. False if more input is needed.
    fn skip_lines(&mut self, window: Window<'_>, at: &mut usize, plan: &mut Plan) -> bool {
        while self.lines_to_skip > 0 && *at < window.bytes.len() {
            let next = match self.record_length {
                Some(length) => self.cut(window, *at, length).map(|(end, _)| end.max(*at + 1)),
                None => line_after(window.bytes, *at, window.last),
            };
            if plan.stop_if_too_long("a line is", *at..next.unwrap_or(window.bytes.len())) {
                return false;
            }
            let Some(next) = next else { return false };
            self.facts.skipped.add("leading rows", 1);
            self.head.iter_mut().for_each(|head| head.opening.extend(&window.bytes[*at..next]));
            (*at, self.lines_to_skip) = (next, self.lines_to_skip - 1);
        }
        true
    }
}

impl Framer for TableFramer {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        let (input, mut at) = (window.bytes, 0);
        for (code, message) in self.remarks.drain(..) {
            plan.faults.raise(code, 0, || message);
        }
        if !self.skip_lines(window, &mut at, plan) {
            return at;
        }
        let mut rows = Rows::new(window, self.dialect, plan.value_size());
        let mut cells = self.dialect.map(|dialect| Cells::new(input, dialect));
        let mut reader = LineReader::new(input, window.charset, self.dialect);
        let lead = self
            .dialect
            .map_or([0; 2], |dialect| [dialect.delimiter()[0], dialect.quote.unwrap_or(0)]);
        let mut weight = self.prepare(plan);
        let is_terminated =
            matches!(&self.target, Target::Layout(router) if router.has_terminated_rows());
        rows.columns = self.facts.columns.len();
        let mut cut_off = None;
        while !plan.is_full() && !plan.is_stopped() {
            let Some(&first) = input.get(at) else { break };
            if first == b'\n' || first == b'\r' {
                (at, self.inside_line) = (at + 1, false);
                continue;
            }
            if first == 0xEF && input[at..].starts_with(BYTE_ORDER_MARK) {
                at += BYTE_ORDER_MARK.len();
                continue;
            }
            let mut text_end = None;
            let (end, mut fault) = match self.record_length {
                Some(length) => match self.cut(window, at, length) {
                    Some((end, short)) => (Some(end), short.then_some((Code::FixedCutShort, at))),
                    None => (None, None),
                },
                None if is_terminated => {
                    let row = match &self.target {
                        Target::Layout(router) => router.terminated_row(&mut reader, window, at),
                        _ => None,
                    };
                    text_end = row.map(|row| row.text_end);
                    (row.map(|row| row.end), None)
                }
                None => match rows.end(at) {
                    RowEnd::At(end) => (Some(end), None),
                    RowEnd::Unclosed { quote, end } => {
                        (Some(end), Some((rows.fault_of(at), quote)))
                    }
                    RowEnd::BeyondWindow => (None, None),
                },
            };
            if plan.stop_if_too_long("a row is", at..end.unwrap_or(input.len())) {
                break;
            }
            let Some(end) = end else { break };
            let row = match self.terminator {
                None => at..end,
                Some(sign) => {
                    at..text_end.unwrap_or_else(|| before_terminator(input, at..end, sign))
                }
            };
            (at, self.inside_line) = (end, true);
            let may_be_empty = first <= b' ' || lead.contains(&first) || row.is_empty();
            if may_be_empty
                && !self.is_query
                && (is_blank(&input[row.clone()])
                    || fault.is_none()
                        && cells.as_mut().is_some_and(|cells| cells.is_empty(row.clone())))
            {
                self.facts.skipped.add("empty rows", 1);
                continue;
            }
            if let Some(cells) = &mut cells
                && !self.is_query
                && fault.is_none()
                && self.skips_seam(cells, &row, plan)
            {
                continue;
            }
            // A terminator shows that the row is whole, and so does a line end.
            if row.end == input.len()
                && fault.is_none()
                && let Some((code, message)) =
                    self.check_last_row(input, row.clone(), window.charset)
            {
                fault = Some((code, row.end));
                cut_off = Some(message);
            }
            if self.head.is_some() && !self.header_comes {
                self.wrap(plan);
            }
            match (&mut self.target, &mut cells) {
                (_, Some(cells)) if self.header_comes => {
                    self.take_head(cells, row.clone(), plan);
                    weight = self.prepare(plan);
                    rows.columns = self.facts.columns.len();
                }
                (Target::Layout(router), _) => {
                    router.take_line(&mut reader, row.start, row.clone(), plan)
                }
                _ if fault.is_none() && self.splitting.is_none() => {
                    plan.record(Unit::new(row.clone(), 0))
                }
                _ => self.gather(input, row.clone(), plan),
            }
            plan.expect_output(weight);
            if let Some((code, at)) = fault {
                plan.faults.raise(code, FaultPlace::within(&row, at), || {
                    cut_off.take().unwrap_or_else(|| message_of(code).into())
                });
                if self.splitting.is_none() && !matches!(self.target, Target::Layout(_)) {
                    self.end_record(end, plan);
                }
            }
        }
        if window.last && at == input.len() && !plan.is_stopped() {
            match &mut self.target {
                Target::Layout(router) => router.end_input(at, plan),
                _ => self.end_record(at, plan),
            }
        }
        at
    }

    fn delimiter(&self) -> Option<char> {
        str::from_utf8(self.dialect?.delimiter()).ok()?.chars().next()
    }

    fn save(&self) -> Option<FramerState> {
        let router = if let Target::Layout(router) = &self.target { router.save() } else { None };
        let lines = self.splitting.as_ref().map_or(0, |splitting| splitting.lines);
        FramerState::of((&self.header.line, self.inside_line, lines, router))
            .filter(|_| self.lines_to_skip == 0 && !self.header_comes)
    }

    fn restore(&mut self, saved: FramerState, plan: &mut Plan) -> Option<()> {
        let (header, lines, router): (Vec<u8>, _, Option<FramerState>);
        (header, self.inside_line, lines, router) = saved.load()?;
        (self.lines_to_skip, self.titles, self.remarks) = (0, 0, Vec::new());
        if self.header_comes {
            self.take_head(&mut Cells::new(&header, self.dialect?), 0..header.len(), plan);
        }
        self.splitting.iter_mut().for_each(|splitting| splitting.lines = lines);
        if let Target::Layout(own) = &mut self.target {
            own.restore(&router?)?;
        }
        Some(())
    }

    fn facts(&mut self) -> InputFacts {
        if let Target::Layout(router) = &self.target {
            router.add_counts_to(&mut self.facts);
        }
        std::mem::take(&mut self.facts)
    }
}

fn message_of(code: Code) -> &'static str {
    match code {
        Code::FixedCutShort => "the record is shorter than input.record_length",
        Code::CsvEscapedQuote => {
            "a backslash escapes this quote, but the start of the input does not show such escapes"
        }
        _ => "no quote closes this one at the end of a cell, so the row ends with this line",
    }
}

/// Where the line after the one at `at` begins, if the text shows that.
fn line_after(text: &[u8], at: usize, last: bool) -> Option<usize> {
    let Some(end) = memchr::memchr2(b'\n', b'\r', &text[at..]).map(|len| at + len) else {
        return (last && at < text.len()).then_some(text.len());
    };
    match &text[end..] {
        [b'\r', b'\n', ..] => Some(end + 2),
        [b'\r'] if !last => None,
        _ => Some(end + 1),
    }
}

fn before_terminator(input: &[u8], row: Span, sign: u8) -> usize {
    let text = input[row.clone()].trim_ascii_end();
    text.strip_suffix(&[sign]).map_or(row.end, |rest| row.start + rest.len())
}
