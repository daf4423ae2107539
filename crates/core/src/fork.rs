//! Lets a thread frame a later stretch of a file before the earlier ones are framed.
//!
//! A fork guesses where a record begins, and what the framer's state will be there. When the framer
//! has come that far, it [joins](crate::Framer::join) the fork if both guesses were right. Otherwise
//! it frames the stretch itself. So a wrong guess costs time, and never changes a result.

use std::any::Any;
use std::sync::Arc;

use crate::charset::Charset;
use crate::framer::Window;
use crate::plan::Plan;

/// A copy of a framer that frames one stretch from the middle of a file.
///
/// The engine finds the stretch's ends with [`find_start`](Self::find_start). It then calls
/// [`lead_in`](Self::lead_in), [`prepare`](Self::prepare) and [`frame`](Self::frame), in this order
/// and at most once each. A fork may be dropped at any point, so it must change nothing that it
/// shares with its framer.
pub trait Fork: Any + Send {
    /// The first offset above 0 at which a message or a line seems to begin. `text` may begin
    /// anywhere in the file, so the answer is a guess.
    fn find_start(&self, text: &[u8]) -> Option<usize>;

    /// Collects what later forks need to know of this stretch, which is the first `len` bytes of `text`.
    fn lead_in(&self, _text: &[u8], _len: usize) -> LeadIn {
        LeadIn::default()
    }

    /// Guesses the framer's state at the stretch's start, from the lead-in of the earlier stretches.
    /// The engine keeps only [`Plan::in_record`] of `plan`, and throws its steps and faults away.
    fn prepare(&mut self, _lead_in: &LeadIn, _plan: &mut Plan) {}

    /// Works as [`Framer::frame`](crate::Framer::frame) does, but the window is never the last.
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize;
}

/// The pieces of earlier text that a framer's state depends on, such as the latest headers.
#[derive(Clone, Default)]
pub struct LeadIn {
    /// Whether the pieces replace all earlier ones, as the header of a new interchange does.
    pub begins_anew: bool,
    /// Each document type decides what it keeps at which index.
    pub pieces: [Option<Arc<[u8]>>; 3],
}

impl LeadIn {
    /// Combines this lead-in with that of the next stretch. A later piece replaces an earlier one.
    pub fn followed_by(&self, mut later: Self) -> Self {
        if !later.begins_anew {
            for (piece, earlier) in later.pieces.iter_mut().zip(&self.pieces) {
                *piece = piece.take().or(earlier.clone());
            }
        }
        later
    }

    /// The piece at `index`, as a window that a framer can read.
    pub fn window(&self, index: usize) -> Option<Window<'_>> {
        Some(Window { bytes: self.pieces[index].as_ref()?, last: false, charset: Charset::Utf8 })
    }
}
