//! Picks the records of one reading, by what the screening says of their messages.

use std::rc::Rc;

use recordmill_core::Format;
use recordmill_engine::read::{OpenedInput, RecordPlace};
use recordmill_engine::transform::{Pick, RecordFilter};

use super::{Disposition, MessageCursor, RejectMatcher, ScreenedMessage, Screening};

/// What one reading of an input is for.
#[derive(Clone, Copy)]
pub struct ReadingScope<'a> {
    pub route: usize,
    /// The run that reads.
    pub reader: u64,
    /// Whether other routes may have their shares of the input.
    pub is_routed: bool,
    /// Set in a replay.
    pub rejects: Option<&'a RejectMatcher>,
}

impl ReadingScope<'_> {
    fn takes(&self, message: &ScreenedMessage, record: RecordPlace) -> bool {
        message.route == Some(self.route)
            && match message.disposition {
                Disposition::Deliver => true,
                // A message counts as delivered once any of its loops is.
                Disposition::DeliveredBy(run) => {
                    run == self.reader || self.rejects.is_some() && record.part > 0
                }
                _ => false,
            }
    }

    /// Whether a replay wants what begins at `start`. Any other reading does.
    fn is_replayed(&self, input: &OpenedInput, start: u64, part: u64) -> bool {
        self.rejects
            .is_none_or(|rejects| rejects.pick(rejects.document_of(input), start, part).is_some())
    }
}

/// Makes the filter of one reading. Returns `None` if the reading takes every record.
pub fn record_filter<'a>(
    screening: &Rc<Screening>,
    scope: ReadingScope<'a>,
) -> Option<RecordFilter<'a>> {
    if screening.takes_all(scope.route) && scope.rejects.is_none() {
        return None;
    }
    let mut cursor = MessageCursor::new(screening);
    let mut kept = Vec::new();
    Some(Box::new(move |input, record| {
        kept.clear();
        let mut keeps_index = false;
        cursor.for_each_in(input.file_number, record, |message| {
            let start = if message.interchange == 0 { record.start } else { message.place.start };
            let is_of_route = message.route == Some(scope.route);
            // A reject that is delivered already is matched all the same, and so gets closed.
            let is_wanted = is_of_route && scope.is_replayed(input, start, record.part);
            kept.push(is_wanted && scope.takes(message, record));
            keeps_index |= is_of_route && scope.rejects.is_some();
        })?;
        if kept.is_empty() && !scope.is_routed {
            kept.push(scope.is_replayed(input, record.start, record.part));
            keeps_index = true;
        }
        // A coarser rule may make one record of several that were rejected.
        if let Some(rejects) = scope.rejects
            && kept == [true]
            && record.part == 0
            && !input.format.is_some_and(Format::has_messages)
        {
            rejects.settle(rejects.document_of(input), record.start, record.end);
        }
        Ok(match (kept.contains(&true), kept.contains(&false)) {
            (true, true) => Pick::TakeMessages(kept.clone()),
            (true, false) => Pick::Take,
            (false, _) if keeps_index => Pick::Skip,
            (false, _) => Pick::Leave,
        })
    }))
}
