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

/// The engine calls [`prepare`](Self::prepare) and [`frame`](Self::frame) once each. No window is the last.
pub trait Fork: Any + Send {
    /// The first offset above 0 at which a message or a line seems to begin.
    fn find_start(&self, text: &[u8]) -> Option<usize>;

    /// What the forks of later stretches need of the first `len` bytes of `text`.
    fn lead_in(&self, _text: &[u8], _len: usize) -> LeadIn {
        LeadIn::default()
    }

    /// Guesses its state from what has come before. What it adds to `plan` is thrown away, but for
    /// whether a record is open.
    fn prepare(&mut self, _lead_in: &LeadIn, _plan: &mut Plan) {}

    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize;
}

/// The pieces of earlier text that a framer's state depends on, such as the latest headers.
#[derive(Clone, Default)]
pub struct LeadIn {
    /// Whether nothing before these pieces matters.
    pub begins_anew: bool,
    /// Each type gives the places their meaning.
    pub pieces: [Option<Arc<[u8]>>; 3],
}

impl LeadIn {
    /// The lead-in of this text and the `later` one together.
    pub fn followed_by(&self, mut later: Self) -> Self {
        if !later.begins_anew {
            for (piece, earlier) in later.pieces.iter_mut().zip(&self.pieces) {
                *piece = piece.take().or(earlier.clone());
            }
        }
        later
    }

    /// A piece as a framer takes it.
    pub fn window(&self, place: usize) -> Option<Window<'_>> {
        Some(Window { bytes: self.pieces[place].as_ref()?, last: false, charset: Charset::Utf8 })
    }
}
