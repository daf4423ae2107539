//! What happens to a whole, sound message before it is handed out: its schema's rules are checked,
//! and it is cut into loops or the rows of tables.

use std::io;
use std::sync::Arc;

use recordmill_core::Format;
use recordmill_core::projection::Projection;
use recordmill_store::{Spool, SwapSpace};

use super::assembler::ReadyContent;
use super::entry::{HeldRecord, RecordContext, Rejection};
use super::loop_records::LoopRecords;
use super::loops::cut_loops;
use super::opened_input::OpenedInput;
use super::report_builder::ReportBuilder;
use super::schema_rules::SchemaRules;
use super::table_rows::{Message, TableRows};

pub(super) struct MessageDivider {
    pub rules: Option<Arc<SchemaRules>>,
    table_rows: TableRows,
    space: Arc<SwapSpace>,
}

impl MessageDivider {
    pub fn new(space: &Arc<SwapSpace>) -> Self {
        Self { rules: None, table_rows: TableRows::default(), space: space.clone() }
    }

    #[inline]
    pub fn applies_to(&self, input: &OpenedInput) -> bool {
        input.loop_selector.is_some()
            || input.rules.tables.is_some()
            || self.rules.is_some() && matches!(input.format, Some(Format::Edifact | Format::X12))
    }

    /// Returns nothing if the message gives no record.
    pub fn divide(
        &mut self,
        message: &Message<'_>,
        context: &mut RecordContext,
        projection: &Projection,
        report: &mut ReportBuilder,
    ) -> io::Result<Option<ReadyContent>> {
        let Message { text, place, input } = *message;
        let held = |record| {
            Some(ReadyContent::Held(Box::new(HeldRecord { place: Some(place), ..record })))
        };
        let rejected =
            |rejection| held(HeldRecord { rejected: Some(rejection), ..HeldRecord::default() });
        if let Some(rejection) = self.check_rules(message, report)? {
            report.reject_late(input.number);
            return Ok(rejected(rejection));
        }
        let parts = if let Some(selector) = &input.loop_selector {
            let mut loops = LoopRecords::new(&self.space);
            cut_loops(text.cursor(), selector, projection, &mut report.left_out, &mut loops)?;
            loops.finish()?;
            report.replace_records(input.number, 1, loops.count);
            loops
        } else if input.rules.tables.is_some() {
            match self.table_rows.cut(message, context, &self.space, report)? {
                Ok(rows) => rows,
                Err(rejection) => return Ok(rejected(rejection)),
            }
        } else {
            let mut copy = Spool::new(&self.space);
            let copied = text.for_each_piece(|piece| {
                copy.push(piece);
                Ok(())
            });
            copied.map_err(io::Error::other)?;
            return Ok(held(HeldRecord { text: Some(copy), ..HeldRecord::default() }));
        };
        Ok((parts.count > 0).then(|| ReadyContent::Loops(parts.into(), place)))
    }

    /// Reports each broken rule, and returns the first if it rejects the message.
    fn check_rules(
        &self,
        message: &Message<'_>,
        report: &mut ReportBuilder,
    ) -> io::Result<Option<Rejection>> {
        let Some(rules) = &self.rules else { return Ok(None) };
        let Message { text, place, input } = *message;
        let mut rejection = None;
        for (code, detail) in rules.check(text, input, &self.space)? {
            if report.levels.rejects(code) {
                rejection.get_or_insert_with(|| Rejection::new(code, &*detail.message));
            }
            report.add_record_fault(code, detail, &input.name, input.number, place);
        }
        Ok(rejection)
    }
}
