//! Checks whether the input ends in the middle of its last row.
//!
//! This file finds the lines to compare. The rules for comparing them are in `cut_off`.

use recordmill_core::{Charset, Code, Span};
use recordmill_definitions::layout::LineReader;
use recordmill_definitions::table::{CellSyntax, WidthUnit};
use recordmill_settings::Widths;

use super::{RowBoundary, RowFault, TableFramer};
use crate::DOS_END_MARK;
use crate::table::cut_off::{LengthUnit, MeasuredLine};
use crate::table::sniff::FirstRow;

impl TableFramer {
    /// Takes a last row that has no line end, and gives a fault if the row is cut off.
    #[cold]
    pub(super) fn check_last_row(
        &self,
        input: &[u8],
        row: Span,
        charset: Charset,
    ) -> Option<Box<RowFault>> {
        let has_fixed_length = matches!(self.boundary, RowBoundary::RecordLength(_));
        if has_fixed_length || self.awaits_header || input.ends_with(&[DOS_END_MARK]) {
            return None;
        }
        let unit = match self.syntax {
            Some(CellSyntax::Typed) => return None,
            Some(CellSyntax::Delimited(dialect)) => LengthUnit::Cells(dialect),
            None => LengthUnit::Widths(WidthUnit::new(self.widths, charset)),
        };
        let previous_node = self.router().and_then(|router| router.current());
        let mut reader = LineReader::new(input, charset, self.syntax);
        let last = self.measure_line(unit, &mut reader, row.clone(), previous_node)?;
        // A line whose node has no fields is whole at any length.
        if self.router().is_some() && last.full_length == 0 {
            return None;
        }

        let others = self.measure_sample(unit, charset);
        let expected = if others.is_empty() && self.sample.first_row == FirstRow::Header {
            last.full_length
        } else {
            let trailing = self.dialect().map_or(0, |dialect| dialect.trailing_delimiters);
            last.expected_length(&others, trailing)?
        };
        let length = last.length;
        if length >= expected {
            return None;
        }
        let (code, units) = match (unit, self.widths) {
            (LengthUnit::Cells(_), _) => (Code::CsvCutShort, "cells"),
            (LengthUnit::Widths(_), Widths::Characters | Widths::SingleBytes) => {
                (Code::FixedCutShort, "characters")
            }
            (LengthUnit::Widths(_), Widths::Bytes) => (Code::FixedCutShort, "bytes"),
        };
        let message = format!("the input ends after {length} of this line's {expected} {units}");
        Some(RowFault::new(code, row.end, message))
    }

    /// Measures the sample's lines of data that have a line end, and so are whole.
    fn measure_sample(&self, unit: LengthUnit, charset: Charset) -> Vec<MeasuredLine<'_>> {
        let text = &self.sample.text;
        let mut reader = LineReader::new(text, charset, self.syntax);
        let mut lines = Vec::<MeasuredLine<'_>>::new();
        for row in self.sample.rows(self.dialect(), self.max_columns).data {
            if row.end < text.len() {
                let previous_node = lines.last().map(|line| line.node);
                lines.extend(self.measure_line(unit, &mut reader, row, previous_node));
            }
        }
        lines
    }

    /// Gives nothing for a line that fits no node of the layout.
    fn measure_line<'a>(
        &self,
        unit: LengthUnit,
        reader: &mut LineReader<'a>,
        row: Span,
        previous_node: Option<usize>,
    ) -> Option<MeasuredLine<'a>> {
        let mut line = MeasuredLine::new(&reader.input[row.clone()], unit);
        if let Some(router) = self.router() {
            let found = router.node_after(previous_node, reader, row)?;
            line.node = found.node;
            line.full_length = found.full_length;
        }
        if self.sample.first_row == FirstRow::Header {
            line.full_length = self.facts.columns.len();
        }
        Some(line)
    }
}
