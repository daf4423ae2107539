//! Frames a table from a line in the middle of a file. A layout's state is guessed by reading a few
//! lines before that.

use std::mem;

use memchr::memchr_iter;
use recordmill_core::{Fork, Framer, FramerState, InputFacts, LeadIn, Plan, Window};
use recordmill_definitions::table::{CellSyntax, CsvSplitter};

use super::{RowBoundary, RowTarget, TableFramer};

/// A fork reads about this many bytes before its stretch, to guess which nodes of a layout are open.
const LEAD_IN_LEN: usize = 4 << 10;
/// The search for a line that seems to stand outside quotes gives up after this many lines.
const MAX_TRIED_LINES: usize = 16;
/// The index of a lead-in's only piece, which holds the last lines of the stretch before.
const LAST_LINES: usize = 0;

/// All that decides how the next line is taken, and how it is counted in the report.
#[derive(PartialEq, Eq)]
struct LineState {
    framer: FramerState,
    /// A bookmark leaves these out, since they change only the report.
    unused_ancestors: Vec<bool>,
}

pub struct TableFork {
    framer: TableFramer,
    /// The state that the fork has guessed for the stretch's start, once it is prepared.
    assumed: Option<LineState>,
}

impl TableFramer {
    fn line_state(&self) -> Option<LineState> {
        let framer = self.save()?;
        let unused_ancestors =
            self.router().map(|router| router.unused_ancestors()).unwrap_or_default();
        Some(LineState { framer, unused_ancestors })
    }

    /// Returns `None` before the data begins, and where rows are not lines or are grouped by count
    /// or pattern.
    pub(super) fn new_fork(&self) -> Option<TableFork> {
        let has_lines =
            matches!(self.boundary, RowBoundary::LineBreak | RowBoundary::RecordLength(_));
        let is_in_data = !self.awaits_header && self.lines_to_skip == 0;
        if !has_lines || !is_in_data || self.splitting.is_some() || self.line_end.is_empty() {
            return None;
        }
        let framer = Self {
            target: match &self.target {
                RowTarget::Columns(decoder) => RowTarget::Columns(decoder.clone()),
                RowTarget::WholeLines(decoder) => RowTarget::WholeLines(decoder.clone()),
                RowTarget::Layout(router) => RowTarget::Layout(router.fork()?.into()),
            },
            sample: self.sample.clone(),
            header: self.header.clone(),
            facts: InputFacts {
                // The fork needs only the number of columns.
                columns: vec![String::new(); self.facts.columns.len()],
                ..InputFacts::default()
            },
            pending_notices: Vec::new(),
            preamble: None,
            splitting: None,
            is_inside_line: false,
            ..*self
        };
        Some(TableFork { framer, assumed: None })
    }

    pub(super) fn join_fork(&mut self, fork: TableFork) -> bool {
        let TableFork { mut framer, assumed } = fork;
        if assumed.is_none() || assumed != self.line_state() {
            return false;
        }
        if let (Some(later), Some(earlier)) = (framer.router_mut(), self.router()) {
            later.add_counts_of(earlier);
        }
        self.facts.add_later(&framer.facts);
        framer.facts = mem::take(&mut self.facts);
        *self = framer;
        true
    }
}

impl TableFork {
    fn line_break(&self) -> u8 {
        self.framer.line_end.last().copied().unwrap_or(b'\n')
    }

    /// Whether the line has paired quotes and a cell for each column. A line inside a quoted cell
    /// seldom has both.
    fn seems_whole_row(&self, line: &[u8]) -> bool {
        let Some(CellSyntax::Delimited(dialect)) = self.framer.syntax else { return true };
        let Some(quote) = dialect.quote else { return true };
        let columns = self.framer.facts.columns.len();
        memchr_iter(quote, line).count().is_multiple_of(2)
            && (columns == 0 || CsvSplitter::new(line, dialect).count(0..line.len()) == columns)
    }
}

impl Fork for TableFork {
    fn find_start(&self, text: &[u8]) -> Option<usize> {
        let starts = || memchr_iter(self.line_break(), text).map(|line_break| line_break + 1);
        let mut lines = starts().zip(starts().skip(1)).take(MAX_TRIED_LINES);
        let whole_row =
            lines.find(|&(start, end)| self.seems_whole_row(text[start..end].trim_ascii_end()));
        match whole_row {
            Some((start, _)) => Some(start),
            None => starts().next(),
        }
    }

    fn lead_in(&self, text: &[u8], len: usize) -> LeadIn {
        let mut lead_in = LeadIn::default();
        if self.framer.router().is_some() {
            let line_break =
                memchr::memrchr(self.line_break(), &text[..len.saturating_sub(LEAD_IN_LEN)]);
            let start = line_break.map_or(0, |at| at + 1);
            lead_in.pieces[LAST_LINES] = Some(text[start..len].into());
        }
        lead_in
    }

    fn prepare(&mut self, lead_in: &LeadIn, plan: &mut Plan) {
        if let Some(window) = lead_in.window(LAST_LINES) {
            self.framer.frame(window, plan);
        }
        // The lead-in's lines are counted with the stretch that they belong to.
        self.framer.facts.skipped = Default::default();
        if let Some(router) = self.framer.router_mut() {
            router.clear_counts();
        }
        self.assumed = self.framer.line_state();
    }

    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        self.framer.frame(window, plan)
    }
}
