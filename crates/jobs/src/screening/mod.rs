//! Decides what becomes of each message of an input, before any of it is delivered.
//!
//! `screen` scans the input, finds each message's route, and asks the journal whether it is a
//! duplicate. The result is a list (`list`), which three readers follow: `filter` picks the records
//! for one route, `tracker` notes those that are delivered or rejected, and the acknowledgement
//! learns what to accept.
//!
//! A screening is never stored. Each attempt makes its own, and tells the messages that its run has
//! delivered itself from duplicates.

mod filter;
mod identity;
mod list;
mod rejects;
mod screen;
mod tracker;

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use recordmill_engine::read::{InputPosition, RecordPlace};
use recordmill_partners::Envelope;
use recordmill_store::TextLog;

use crate::journal::{MessageIdentity, Traffic};
pub use filter::{ReadingScope, record_filter};
pub use list::MessageCursor;
pub use rejects::RejectMatcher;
pub use screen::Screener;
pub use tracker::MessageTracker;

/// What becomes of a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    Deliver,
    /// This run of the same input has delivered it, in all or in part.
    DeliveredBy(u64),
    Duplicate,
    Held,
    /// It has no route, and is rejected.
    Stranger,
    /// It is an acknowledgement that no output takes, so matching it is all there is to do.
    Matched,
    /// The run is for other messages, as a replay is only for the rejected ones.
    Unwanted,
}

impl Disposition {
    /// Whether the input delivers the message, in this attempt or an earlier one.
    pub fn is_taken(self) -> bool {
        matches!(self, Self::Deliver | Self::DeliveredBy(_))
    }
}

/// A message, or a whole document that has none.
#[derive(Clone)]
pub struct ScreenedMessage {
    pub envelope: Rc<Envelope>,
    pub file: u64,
    /// Its `number` counts the input's messages from 1.
    pub place: RecordPlace,
    /// Counts the input's interchanges from 1. It is 0 for a whole document.
    pub interchange: u64,
    pub route: Option<usize>,
    pub disposition: Disposition,
    /// Absent if it cannot be known again, as without a control number.
    pub identity: Option<MessageIdentity>,
    /// Whether a message under its interchange's key has been rejected, or may be in this input.
    pub may_mend: bool,
    /// Whether the journal had not seen that key.
    pub is_new_key: bool,
}

impl ScreenedMessage {
    pub fn position(&self) -> InputPosition {
        InputPosition { file: self.file, byte: self.place.start }
    }
}

/// What one route has of an input.
#[derive(Clone, Default)]
pub struct Share {
    /// The messages that are routed to it, whatever becomes of them.
    pub messages: u64,
    /// Those that it is to deliver, or has delivered in an earlier attempt.
    pub wanted: u64,
    pub files: BTreeSet<u64>,
    /// Whether any is EDIFACT or X12.
    pub has_edi: bool,
    /// A hash of their positions.
    pub hash: u64,
}

/// Messages that are not delivered, for one reason.
#[derive(Default)]
pub struct SetAside {
    pub count: u64,
    /// Describes the first.
    pub first: String,
}

pub struct Screening {
    list: TextLog,
    /// The run that a source has begun for the input.
    root: u64,
    /// One for each route.
    pub shares: Vec<Share>,
    pub messages: u64,
    pub files: u64,
    pub duplicates: SetAside,
    pub held: SetAside,
    pub strangers: u64,
    /// Whether an earlier attempt has delivered any.
    has_delivered: bool,
    /// The interchanges that may mend a rejected one, and that a duplicate shows to be resends.
    resends: HashSet<u64>,
    /// The last error that the scan has met, with its line. Only a route's own reading can say what
    /// that costs.
    pub last_error: Option<String>,
    /// Whether the scan has not reached the input's end.
    pub is_incomplete: bool,
    pub traffic: Traffic,
}

impl Screening {
    /// Whether a reading for this route needs no filter.
    pub fn takes_all(&self, route: usize) -> bool {
        self.shares[route].wanted == self.messages && !self.has_delivered
    }

    /// Whether all that the input has is duplicates or test traffic.
    pub fn is_all_set_aside(&self) -> bool {
        self.duplicates.count + self.held.count > 0
            && self.strangers == 0
            && self.last_error.is_none()
            && self.shares.iter().all(|share| share.wanted == 0)
    }
}
