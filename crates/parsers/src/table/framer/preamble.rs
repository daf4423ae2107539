//! Takes what stands above a table's data: lines that are skipped, titles, and the header.

use std::sync::Arc;

use recordmill_core::{Code, Plan, Span, Window, quoted};
use recordmill_definitions::table::CellSplitter;

use super::{RowBoundary, RowTarget, TableFramer, next_line};
use crate::table::decoders::ColumnDecoder;
use crate::table::header::{TableHeader, column_names};

impl TableFramer {
    /// Skips a line that `input.skip_rows` or a `sep=` line asks to, and says where the next one
    /// begins. Gives nothing if more input is needed, or if the line is too long.
    pub(super) fn skip_line(
        &mut self,
        window: Window<'_>,
        start: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let next = if let RowBoundary::RecordLength(length) = self.boundary {
            self.fixed_record(window, start, length).map(|record| record.end.max(start + 1))
        } else {
            next_line(window, start, self.syntax)
        };
        if plan.stop_if_too_long("a line is", start..next.unwrap_or(window.bytes.len())) {
            return None;
        }
        let next = next?;
        self.facts.skipped.add("leading rows", 1);
        if let Some(preamble) = &mut self.preamble {
            preamble.opening.extend(&window.bytes[start..next]);
        }
        self.lines_to_skip -= 1;
        Some(next)
    }

    /// Takes a title or, once the titles have passed, the header.
    pub(super) fn take_preamble_row(
        &mut self,
        splitter: &mut CellSplitter<'_>,
        row: Span,
        plan: &mut Plan,
    ) {
        let bytes = &splitter.input()[row.clone()];
        if let Some(preamble) = &mut self.preamble {
            preamble.opening.extend(bytes);
            preamble.opening.extend(self.line_end);
        }
        if self.titles_to_skip == 0 {
            self.take_header(splitter, row, plan);
            return;
        }
        self.titles_to_skip -= 1;
        self.facts.skipped.add("title rows", 1);
        plan.faults.raise(Code::CsvTitle, &row, || {
            let title = quoted(splitter.syntax().row_text(bytes));
            format!("{title} is taken for a title above the header, and skipped")
        });
    }

    fn take_header(&mut self, splitter: &mut CellSplitter<'_>, row: Span, plan: &mut Plan) {
        self.awaits_header = false;
        let mut names = column_names(splitter, row.clone(), self.max_columns.saturating_add(1));
        if names.len() > self.max_columns {
            let subject = "the number of columns is";
            plan.faults.raise_limit(Code::LimitColumns, &row, subject, self.max_columns);
            plan.stop();
            return;
        }
        let syntax = splitter.syntax();
        self.header =
            TableHeader::new(&syntax.stored_text(&splitter.input()[row.clone()]), &names).into();
        if let Some(columns) = self.header_columns {
            while names.len() > columns && names.last().is_some_and(String::is_empty) {
                names.pop();
            }
        }
        match &mut self.target {
            RowTarget::Layout(router) => router.bind_header(&names, &row, plan),
            RowTarget::Columns(decoder) => {
                *decoder = Arc::new(ColumnDecoder::new(syntax, Some(&names), self.max_columns));
            }
            // Lines without cells have no header.
            RowTarget::WholeLines(_) => {}
        }
        self.facts.columns = names;
    }

    /// Keeps the text above the data, so that `split` repeats it in each part.
    #[cold]
    pub(super) fn end_preamble(&mut self, plan: &mut Plan) {
        let Some(preamble) = self.preamble.take() else { return };
        let preamble = Arc::new(preamble);
        if let Some(router) = self.router_mut() {
            router.keep_source_with_preamble(preamble.clone());
        }
        plan.set_source_envelope([preamble].into());
    }
}
