//! The loop that cuts a window into rows.
//!
//! Unless forks share its work, this loop runs on one thread and limits how fast a table is read. An
//! ordinary row costs one search for its end and a few tests of its first byte. The steps of the
//! loop are inlined into it, and cells are split only for a row that may be blank or a header.

use recordmill_core::{Code, FaultPlace, Level, Plan, Span, Unit, Window};
use recordmill_definitions::layout::LineReader;
use recordmill_definitions::table::{CellSplitter, RowEnd, RowFinder, WidthUnit, typed};

use super::{FENCE, RowBoundary, RowFault, RowTarget, TableFramer};
use crate::table::header::HeaderRepeat;
use crate::table::sample::is_blank_line;
use crate::table::sniff::named_delimiter;
use crate::{BYTE_ORDER_MARK, DOS_END_MARK};

const FORM_FEED: u8 = 0x0C;

/// The readers over one window.
struct WindowReaders<'a> {
    window: Window<'a>,
    finder: RowFinder<'a>,
    splitter: Option<CellSplitter<'a>>,
    layout_reader: LineReader<'a>,
    /// Besides a blank or a control byte, a blank row can only begin with the delimiter or the quote.
    blank_row_starts: [u8; 2],
    /// How many bytes the header's names add to each record.
    key_bytes: usize,
}

struct FoundRow {
    /// The row without its terminator.
    text: Span,
    /// The place after its terminator, and before its line break.
    end: usize,
    fault: Option<Box<RowFault>>,
}

/// A record of `input.record_length`.
pub(super) struct FixedRecord {
    pub end: usize,
    is_short: bool,
}

impl TableFramer {
    /// Plans the window's rows from `at` on, and says how far it came.
    pub(super) fn frame_rows(
        &mut self,
        window: Window<'_>,
        mut at: usize,
        plan: &mut Plan,
    ) -> usize {
        let input = window.bytes;
        let mut readers = self.readers_for(window, plan);
        self.use_current_header(&mut readers, plan);
        while at < plan.wanted_end() && !plan.is_full() && !plan.is_stopped() {
            let Some(&first) = input.get(at) else { break };
            if first == b'\n' || first == b'\r' {
                at += 1;
                self.is_inside_line = false;
                continue;
            }
            if self.is_mark_before_line(&readers, first) {
                at += 1;
                continue;
            }
            if first == BYTE_ORDER_MARK[0] && input[at..].starts_with(BYTE_ORDER_MARK) {
                at += BYTE_ORDER_MARK.len();
                continue;
            }
            let found = self.find_row(&mut readers, at);
            let end = found.as_ref().map_or(input.len(), |row| row.end);
            if plan.stop_if_too_long("a row is", at..end) {
                break;
            }
            let Some(mut row) = found else { break };
            at = end;
            self.is_inside_line = true;
            if !self.is_query
                && (self.skip_if_blank(&mut readers, &row, first)
                    || self.skip_if_start_of_joined_file(&mut readers, &row, plan))
            {
                continue;
            }
            // The opening fence is skipped as a title.
            if self.is_fenced && !self.awaits_header && input[row.text.clone()] == *FENCE {
                self.facts.skipped.add("title rows", 1);
                continue;
            }
            // A terminator shows that the row is whole, and so does a line end.
            if row.text.end == input.len() && row.fault.is_none() {
                row.fault = self.check_last_row(input, row.text.clone(), window.charset);
            }
            self.take_row(&mut readers, row, plan);
        }
        if window.last && at == input.len() && !plan.is_stopped() {
            match self.router_mut() {
                Some(router) => router.end_input(at, plan),
                None => self.end_record_without_layout(at, plan),
            }
        }
        at
    }

    /// Whether a line's first byte is the end mark of a joined file, or a page break that would shift
    /// its fields. In a record of fixed length, each byte counts.
    #[inline(always)]
    fn is_mark_before_line(&self, readers: &WindowReaders<'_>, first: u8) -> bool {
        let is_mark = first == DOS_END_MARK || first == FORM_FEED && self.syntax.is_none();
        is_mark
            && matches!(self.boundary, RowBoundary::LineBreak | RowBoundary::LayoutTerminator)
            && !readers.blank_row_starts.contains(&first)
    }

    fn readers_for<'a>(&self, window: Window<'a>, plan: &Plan) -> WindowReaders<'a> {
        let dialect = self.dialect();
        WindowReaders {
            window,
            finder: RowFinder::new(window, dialect, plan.value_size()),
            splitter: self.syntax.map(|syntax| CellSplitter::new(window.bytes, syntax)),
            layout_reader: LineReader::new(window.bytes, window.charset, self.syntax),
            blank_row_starts: match dialect {
                Some(dialect) => [dialect.delimiter()[0], dialect.quote.unwrap_or(0)],
                None => [0; 2],
            },
            key_bytes: 0,
        }
    }

    /// Gives the plan its decoder, and the readers the columns. Both change with the header.
    fn use_current_header(&self, readers: &mut WindowReaders<'_>, plan: &mut Plan) {
        readers.finder.columns = self.facts.columns.len();
        match &self.target {
            RowTarget::Columns(decoder) => {
                plan.use_decoder(decoder);
                readers.key_bytes = decoder.key_bytes();
            }
            RowTarget::WholeLines(decoder) => plan.use_decoder(decoder),
            RowTarget::Layout(router) => plan.use_decoder(router.decoder()),
        }
    }

    /// Finds the row at `start`. Gives nothing if the window ends too early to tell.
    #[inline(always)]
    fn find_row(&self, readers: &mut WindowReaders<'_>, start: usize) -> Option<FoundRow> {
        let window = readers.window;
        let mut fault = None;
        let end = match self.boundary {
            RowBoundary::LineBreak => match readers.finder.end(start) {
                RowEnd::At(end) => end,
                RowEnd::Unclosed { quote, end } => {
                    fault = Some(unclosed_quote_fault(readers.finder.unclosed_code(start), quote));
                    end
                }
                RowEnd::BeyondWindow => return None,
            },
            RowBoundary::RecordLength(length) => {
                let record = self.fixed_record(window, start, length)?;
                if record.is_short {
                    let message = "the record is shorter than input.record_length";
                    fault = Some(RowFault::new(Code::FixedCutShort, start, message));
                }
                record.end
            }
            RowBoundary::LayoutTerminator => {
                let row =
                    self.router()?.terminated_row(&mut readers.layout_reader, window, start)?;
                let text_end = if self.terminator.is_some() { row.text_end } else { row.end };
                return Some(FoundRow { text: start..text_end, end: row.end, fault: None });
            }
            RowBoundary::TypedRowEnd => typed::row_end(window.bytes, start)?,
        };
        let text_end = match self.terminator {
            Some(terminator) => end_before_terminator(window.bytes, start..end, terminator),
            None => end,
        };
        Some(FoundRow { text: start..text_end, end, fault })
    }

    /// Cuts a record of `length` units, which a line break may end early. Gives nothing if the
    /// window ends too early to tell.
    pub(super) fn fixed_record(
        &self,
        window: Window<'_>,
        start: usize,
        length: usize,
    ) -> Option<FixedRecord> {
        let rest = &window.bytes[start..];
        let prefix = WidthUnit::new(self.widths, window.charset).take(rest, length);
        match memchr::memchr2(b'\n', b'\r', &rest[..prefix.len]) {
            // A line may lack its padding, but the remainder of a line of several records may not.
            Some(len) => Some(FixedRecord { end: start + len, is_short: self.is_inside_line }),
            // The last character may go on in the next window.
            None if prefix.len == rest.len() && !window.last => None,
            None => Some(FixedRecord { end: start + prefix.len, is_short: prefix.missing > 0 }),
        }
    }

    /// Says whether the row, which begins with the byte `first`, is blank and has been skipped.
    #[inline(always)]
    fn skip_if_blank(
        &mut self,
        readers: &mut WindowReaders<'_>,
        row: &FoundRow,
        first: u8,
    ) -> bool {
        // A typed row begins with a control byte, so it always passes this test.
        let may_be_blank =
            first <= b' ' || readers.blank_row_starts.contains(&first) || row.text.is_empty();
        if !may_be_blank {
            return false;
        }
        let is_blank = is_blank_line(&readers.window.bytes[row.text.clone()])
            || match &mut readers.splitter {
                Some(splitter) => row.fault.is_none() && splitter.is_blank(row.text.clone()),
                None => false,
            };
        if is_blank {
            self.facts.skipped.add("empty rows", 1);
        }
        is_blank
    }

    /// Says whether the row repeats the header or the `sep=` line, and has been skipped. A header
    /// in another order stops the plan, since the values after it would get the wrong keys.
    #[inline(always)]
    fn skip_if_start_of_joined_file(
        &mut self,
        readers: &mut WindowReaders<'_>,
        row: &FoundRow,
        plan: &mut Plan,
    ) -> bool {
        let (Some(splitter), None) = (&mut readers.splitter, &row.fault) else { return false };
        match self.header.repeat_in(splitter, &row.text) {
            Some(HeaderRepeat::SameOrder) => {
                self.facts.skipped.add("repeated headers", 1);
                let message = "this row repeats the header, and is skipped";
                plan.faults.raise(Code::CsvRepeatedHeader, &row.text, || message);
                return true;
            }
            Some(HeaderRepeat::OtherOrder) => {
                let message = "this row has the header's names in another order";
                plan.faults.raise(Code::CsvChangedHeader, &row.text, || message);
                if plan.faults.levels().of(Code::CsvChangedHeader) == Level::Error {
                    plan.stop();
                    return true;
                }
            }
            None => {}
        }
        if self.has_delimiter_line
            && named_delimiter(&readers.window.bytes[row.text.clone()]).is_some()
        {
            self.facts.skipped.add("leading rows", 1);
            return true;
        }
        false
    }

    #[inline(always)]
    fn take_row(&mut self, readers: &mut WindowReaders<'_>, row: FoundRow, plan: &mut Plan) {
        let FoundRow { text, end, fault } = row;
        if self.preamble.is_some() && !self.awaits_header {
            self.end_preamble(plan);
        }
        if self.awaits_header
            && let Some(splitter) = &mut readers.splitter
        {
            self.take_preamble_row(splitter, text.clone(), plan);
            self.use_current_header(readers, plan);
        } else if let RowTarget::Layout(router) = &mut self.target {
            router.take_line(&mut readers.layout_reader, text.start, text.clone(), plan);
        } else if self.splitting.is_some() {
            self.add_to_group(readers.window.bytes, text.clone(), plan);
        } else if fault.is_none() {
            plan.record(Unit::new(text.clone(), 0));
        } else {
            // The record stays open, so that the fault falls inside it.
            plan.begin(text.start);
            plan.unit(Unit::new(text.clone(), 0));
        }
        plan.expect_output(readers.key_bytes);
        if let Some(fault) = fault {
            let place = FaultPlace::within(&text, fault.at);
            plan.faults.raise(fault.code, place, || fault.message.into_owned());
            if self.splitting.is_none() && self.router().is_none() {
                self.end_record_without_layout(end, plan);
            }
        }
    }

    /// Adds a row to the `items` of the open record, or of a new one if the row starts a group.
    fn add_to_group(&mut self, input: &[u8], row: Span, plan: &mut Plan) {
        let bytes = &input[row.clone()];
        let text = self.syntax.map_or(bytes.into(), |syntax| syntax.row_text(bytes));
        if self.splitting.as_mut().is_some_and(|splitting| splitting.starts_record(&text)) {
            self.end_record_without_layout(row.start, plan);
        }
        if plan.in_record() {
            plan.text.byte(b',');
        } else {
            plan.begin(row.start);
            plan.text.raw(b"{\"items\":[");
        }
        plan.unit(Unit::new(row, 0));
    }

    fn end_record_without_layout(&self, at: usize, plan: &mut Plan) {
        if !plan.in_record() {
            return;
        }
        if self.splitting.is_some() {
            plan.text.raw(b"]}");
        }
        plan.end(at);
    }
}

#[cold]
fn unclosed_quote_fault(code: Code, quote: usize) -> Box<RowFault> {
    let message = if code == Code::CsvEscapedQuote {
        "a backslash escapes this quote, but the start of the input does not show such escapes"
    } else {
        "no quote closes this one at the end of a cell, so the row ends with this line"
    };
    RowFault::new(code, quote, message)
}

/// Where the row's text ends: before its terminator and any blanks after that, if it has one.
fn end_before_terminator(input: &[u8], row: Span, terminator: u8) -> usize {
    let text = input[row.clone()].trim_ascii_end();
    text.strip_suffix(&[terminator]).map_or(row.end, |rest| row.start + rest.len())
}
