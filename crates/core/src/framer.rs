//! The serial half of a document type: finding where records and their parts begin and end.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::charset::Charset;
use crate::facts::InputFacts;
use crate::fork::Fork;
use crate::plan::Plan;

/// Cuts one input into records. It holds all state that passes from one part of the input to the
/// next, and does no I/O.
///
/// The engine calls [`restore`](Self::restore) at most once, then [`frame`](Self::frame) for each
/// window in order, and then [`facts`](Self::facts). It may call [`save`](Self::save) between windows.
pub trait Framer: Send {
    /// Plans as much of `window` as it can, and returns how many bytes that was. The rest comes
    /// again at the start of the next window, with more behind it.
    ///
    /// The records and faults must not depend on where windows end. A framer should return once
    /// the plan [is full](Plan::is_full). When it returns the whole of the last window, it must
    /// have ended its last record. It is not called again after that, or after [`Plan::stop`].
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize;

    /// What it has learned about the input. Called once, after the last window.
    fn facts(&mut self) -> InputFacts;

    /// All that a new framer of the same input needs to resume here, or `None` if it cannot.
    fn save(&self) -> Option<FramerState> {
        None
    }

    /// Resumes from what [`Framer::save`] gave, or returns `None` if it cannot use that. Whatever
    /// it adds to `plan` is thrown away.
    fn restore(&mut self, _saved: FramerState, _plan: &mut Plan) -> Option<()> {
        None
    }

    /// Makes a copy that frames a later stretch of the input, or returns `None` if it cannot. A
    /// framer that makes forks must stop at [`Plan::wanted_end`], and so must its forks.
    fn fork(&self) -> Option<Box<dyn Fork>> {
        None
    }

    /// Takes over the fork's final state and counts, if the fork has guessed the framer's present
    /// state. Otherwise the framer stays as it is, and returns false.
    fn join(&mut self, _fork: Box<dyn Fork>) -> bool {
        false
    }

    /// The delimiter between cells, if the input is a table.
    fn delimiter(&self) -> Option<char> {
        None
    }

    /// What a user should know, besides the fault, when a record is rejected.
    fn rejection_note(&self) -> Option<&'static str> {
        None
    }
}

/// The input that a framer has not yet consumed.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// UTF-8 that has not been verified, or the input's own bytes for a type that asked for them.
    pub bytes: &'a [u8],
    /// Whether the input ends with this window.
    pub last: bool,
    /// The character set that the bytes were decoded from.
    pub charset: Charset,
}

/// A framer's state as JSON. Journals keep it across releases, so a state of another shape must
/// fail to load.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FramerState(String);

impl FramerState {
    pub fn of(state: impl Serialize) -> Option<Self> {
        serde_json::to_string(&state).ok().map(Self)
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(&self.0).ok()
    }
}
