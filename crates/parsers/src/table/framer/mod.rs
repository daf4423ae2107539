//! Cuts a table into rows, and hands each row to its record.
//!
//! This file has the framer's state, and saves and restores it. The rest is in:
//!
//! - `setup`, which decides from the settings and the sample how the table is read;
//! - `preamble`, for the rows above the data;
//! - `rows`, the loop that runs for each row;
//! - `last_row`, which checks a last row that has no line end;
//! - `fork`, which begins in the middle of a file.

mod fork;
mod last_row;
mod preamble;
mod rows;
mod setup;

use std::any::Any;
use std::borrow::Cow;
use std::mem;
use std::sync::Arc;

use recordmill_core::{Code, EnvelopeLayer, Fork, Framer, FramerState, InputFacts, Plan, Window};
use recordmill_definitions::table::{CellSplitter, CellSyntax, CsvDialect, typed};
use recordmill_settings::Widths;

use super::decoders::{ColumnDecoder, WholeLineDecoder};
use super::header::TableHeader;
use super::sample::TableSample;
use super::sniff::DelimiterNotice;
use crate::layout::{LayoutRouter, TokenSplitting};

/// What stands above and below a block of code in Markdown.
const FENCE: &[u8] = b"```";

/// What turns rows into records.
enum RowTarget {
    Columns(Arc<ColumnDecoder>),
    WholeLines(Arc<WholeLineDecoder>),
    Layout(Box<LayoutRouter>),
}

/// What ends a row.
#[derive(Clone, Copy)]
enum RowBoundary {
    /// A line break outside quotes.
    LineBreak,
    /// This many width units, or a line break that comes earlier.
    RecordLength(usize),
    /// The layout's terminator, after which a row may be continued.
    LayoutTerminator,
    /// The end of the row's last typed cell.
    TypedRowEnd,
}

/// What is wrong with where a row ends. It is boxed, since nearly all rows have none.
struct RowFault {
    code: Code,
    at: usize,
    message: Cow<'static, str>,
}

impl RowFault {
    #[cold]
    fn new(code: Code, at: usize, message: impl Into<Cow<'static, str>>) -> Box<Self> {
        Box::new(Self { code, at, message: message.into() })
    }
}

pub struct TableFramer {
    /// Fixed-length text has no cells, and so no syntax for them.
    pub syntax: Option<CellSyntax>,
    boundary: RowBoundary,
    /// A byte that ends a row's text before its line ends.
    terminator: Option<u8>,
    widths: Widths,
    max_columns: usize,
    /// Each row of a query is data, even one that is blank or repeats the header.
    is_query: bool,
    /// Whether a line such as `sep=;` leads the input, and so each file that was joined to it.
    has_delimiter_line: bool,
    /// Whether the table was copied with the fence of a Markdown block round it.
    is_fenced: bool,
    /// How many of the header's cells are columns, if not all.
    header_columns: Option<usize>,
    /// The last line is compared with these first ones.
    sample: Arc<TableSample>,
    line_end: &'static [u8],

    /// Notices about the delimiter, which are raised with the first window.
    pending_notices: Vec<DelimiterNotice>,
    lines_to_skip: u64,
    titles_to_skip: usize,
    awaits_header: bool,
    header: Arc<TableHeader>,
    /// If records keep their source, this collects the text above the data until the data begins.
    preamble: Option<EnvelopeLayer>,
    /// Whether a row has been cut from the current line. A line may hold several fixed records.
    is_inside_line: bool,
    target: RowTarget,
    /// Groups rows into records where there is no layout to do that.
    splitting: Option<TokenSplitting>,
    facts: InputFacts,
}

/// The framer's state as the journal stores it, in a JSON array: the header's text, whether the
/// framer is inside a line, the rows of the open group, and the state of the layout's router.
type SavedState = (Vec<u8>, bool, u64, Option<FramerState>);

impl TableFramer {
    /// The dialect, if the table is delimited text.
    fn dialect(&self) -> Option<CsvDialect> {
        self.syntax.and_then(CellSyntax::dialect)
    }

    fn router(&self) -> Option<&LayoutRouter> {
        match &self.target {
            RowTarget::Layout(router) => Some(router),
            RowTarget::Columns(_) | RowTarget::WholeLines(_) => None,
        }
    }

    pub fn router_mut(&mut self) -> Option<&mut LayoutRouter> {
        match &mut self.target {
            RowTarget::Layout(router) => Some(router),
            RowTarget::Columns(_) | RowTarget::WholeLines(_) => None,
        }
    }
}

impl Framer for TableFramer {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        for notice in self.pending_notices.drain(..) {
            plan.faults.raise(notice.code, 0, || notice.message);
        }
        let mut at = 0;
        while self.lines_to_skip > 0 && at < window.bytes.len() {
            match self.skip_line(window, at, plan) {
                Some(next) => at = next,
                None => return at,
            }
        }
        self.frame_rows(window, at, plan)
    }

    fn delimiter(&self) -> Option<char> {
        str::from_utf8(self.syntax.as_ref()?.delimiter()).ok()?.chars().next()
    }

    fn save(&self) -> Option<FramerState> {
        if self.lines_to_skip > 0 || self.awaits_header {
            return None;
        }
        let grouped_rows = self.splitting.as_ref().map_or(0, |splitting| splitting.lines);
        let router_state = self.router().and_then(LayoutRouter::save);
        let state: SavedState =
            (self.header.text().to_vec(), self.is_inside_line, grouped_rows, router_state);
        FramerState::of(state)
    }

    fn restore(&mut self, saved: FramerState, plan: &mut Plan) -> Option<()> {
        let (header_text, is_inside_line, grouped_rows, router_state): SavedState = saved.load()?;
        self.is_inside_line = is_inside_line;
        self.lines_to_skip = 0;
        self.titles_to_skip = 0;
        self.pending_notices.clear();
        if self.awaits_header {
            let syntax = self.syntax?;
            let header = match syntax {
                CellSyntax::Delimited(_) => header_text,
                CellSyntax::Typed => typed::from_text(&header_text),
            };
            self.take_preamble_row(&mut CellSplitter::new(&header, syntax), 0..header.len(), plan);
        }
        if let Some(splitting) = &mut self.splitting {
            splitting.lines = grouped_rows;
        }
        if let Some(router) = self.router_mut() {
            router.restore(&router_state?)?;
        }
        Some(())
    }

    fn fork(&self) -> Option<Box<dyn Fork>> {
        Some(Box::new(self.new_fork()?))
    }

    fn join(&mut self, fork: Box<dyn Fork>) -> bool {
        (fork as Box<dyn Any>).downcast().is_ok_and(|fork| self.join_fork(*fork))
    }

    fn facts(&mut self) -> InputFacts {
        let mut facts = mem::take(&mut self.facts);
        if let Some(router) = self.router() {
            router.add_counts_to(&mut facts);
        }
        facts
    }
}

/// Where the line after the one at `start` begins. Gives nothing if the window ends too early to
/// tell. A typed row counts as one line, whatever its cells hold.
fn next_line(window: Window<'_>, start: usize, syntax: Option<CellSyntax>) -> Option<usize> {
    let text = window.bytes;
    if let Some(CellSyntax::Typed) = syntax {
        return typed::row_end(text, start).map(|end| end + 1);
    }
    let Some(len) = memchr::memchr2(b'\n', b'\r', &text[start..]) else {
        return if window.last && start < text.len() { Some(text.len()) } else { None };
    };
    let end = start + len;
    match &text[end..] {
        [b'\r', b'\n', ..] => Some(end + 2),
        [b'\r'] if !window.last => None,
        _ => Some(end + 1),
    }
}
