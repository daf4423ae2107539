//! Finds a table's rows and their nodes without making records, for tools that rewrite its text.

use std::sync::Arc;

use recordmill_core::{Format, Framer, Plan, Span, Window};
use recordmill_definitions::layout::LayoutDecoder;
use recordmill_definitions::table::CellSyntax;
use recordmill_settings::{InvalidSettings, Records};

use crate::layout::LayoutRouter;
use crate::mainframe::MainframeFramer;
use crate::options::ReadOptions;
use crate::rules::ReadRules;
use crate::sample::Sample;
use crate::table::TableFramer;

/// A row of data. The scanner leaves out titles, headers and rows that cannot be cut into cells.
pub struct ScannedRow {
    pub span: Span,
    /// The row's node. It is absent without a layout, and if the row fits no node.
    pub node: Option<usize>,
    /// How many continuation rows it includes.
    pub joins: u32,
}

enum RowFramer {
    Text(Box<TableFramer>),
    Binary(Box<MainframeFramer>),
}

pub struct RowScanner {
    framer: RowFramer,
    plan: Plan,
}

impl RowScanner {
    /// `format` is CSV or fixed-length.
    pub fn new(
        format: Format,
        rules: &ReadRules,
        sample: &Sample<'_>,
    ) -> Result<Self, InvalidSettings> {
        let mut rules = rules.with_options(ReadOptions::default());
        // In one record of the whole input, no line is left out or moved to an envelope.
        rules.settings.records = Records { force_single: rules.has_layout(), ..Records::default() };
        rules.until = None;
        let framer = match rules.binary_layout() {
            Some(layout) => RowFramer::Binary(MainframeFramer::new(layout, &rules, sample)?.into()),
            None => RowFramer::Text(TableFramer::new(format, &rules, sample)?.into()),
        };
        let plan = Plan::new(rules.levels(), rules.settings.limits.value_size.0);
        Ok(Self { framer, plan })
    }

    /// Returns the rows at the start of the window, and how many bytes it has passed. It returns
    /// nothing once the reader would have given up the input.
    pub fn scan(&mut self, window: Window<'_>) -> Option<(Vec<ScannedRow>, usize)> {
        if self.plan.is_stopped() {
            return None;
        }
        self.plan.reset(self.plan.in_record());
        if let Some(router) = self.router_mut() {
            router.unmatched_lines = Some(Vec::new());
        }
        let len = match &mut self.framer {
            RowFramer::Text(framer) => framer.frame(window, &mut self.plan),
            RowFramer::Binary(framer) => framer.frame(window, &mut self.plan),
        };
        let unmatched = self.router_mut().and_then(|router| router.unmatched_lines.take());
        let has_layout = unmatched.is_some();
        let mut rows = Vec::new();
        for unit in self.plan.units() {
            let node = has_layout.then_some(unit.kind as usize);
            rows.push(ScannedRow { span: unit.span(), node, joins: unit.number });
        }
        for span in unmatched.into_iter().flatten() {
            rows.push(ScannedRow { span, node: None, joins: 0 });
        }
        rows.sort_by_key(|row| row.span.start);
        Some((rows, len))
    }

    /// How the rows are cut into cells. Fixed-length text has no cells.
    pub fn cell_syntax(&self) -> Option<CellSyntax> {
        match &self.framer {
            RowFramer::Text(framer) => framer.syntax,
            RowFramer::Binary(_) => None,
        }
    }

    /// The decoder that finds the fields of the latest rows, if there is a layout.
    pub fn decoder(&mut self) -> Option<Arc<LayoutDecoder>> {
        Some(self.router_mut()?.decoder().clone())
    }

    fn router_mut(&mut self) -> Option<&mut LayoutRouter> {
        match &mut self.framer {
            RowFramer::Text(framer) => framer.router_mut(),
            RowFramer::Binary(framer) => Some(&mut framer.router),
        }
    }
}
