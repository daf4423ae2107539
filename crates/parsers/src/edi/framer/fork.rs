//! Frames EDI from a message in the middle of a file. Its delimiters and envelopes are guessed from
//! the latest headers that a search has found before it.

use memchr::memmem;
use recordmill_core::edi::EdiDelimiters;
use recordmill_core::{Charset, Fork, Framer, LeadIn, Plan, Window, scan};
use recordmill_definitions::edi::DeclaredCharset;

use super::{EdiFramer, FramerMode};
use crate::edi::declaration::MAX_HEADER_LEN;
use crate::edi::recognise::starts_with_header;

// The indexes of a lead-in's pieces: the latest interchange header, the latest group header, and
// text beyond ASCII, which decides the character set.
const INTERCHANGE: usize = 0;
const GROUP: usize = 1;
const NON_ASCII_TEXT: usize = 2;

/// A UNA stands no further than this before its UNB.
const MAX_UNA_LEN: usize = 16;

/// The part of the framer's state that a fork must guess, besides the envelopes. Those are compared
/// in `envelope/stretch.rs`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct SyntaxState {
    mode: FramerMode,
    una_delimiters: Option<EdiDelimiters>,
    is_after_una: bool,
    undecided_charset: Option<DeclaredCharset>,
    delimiters: EdiDelimiters,
    charset: Charset,
}

pub struct EdiFork {
    framer: EdiFramer,
    /// The state that the fork has guessed for the stretch's start.
    assumed: SyntaxState,
}

impl EdiFramer {
    fn syntax_state(&self) -> SyntaxState {
        SyntaxState {
            mode: self.mode,
            una_delimiters: self.una_delimiters,
            is_after_una: self.is_after_una,
            undecided_charset: self.undecided_charset,
            delimiters: self.syntax().delimiters,
            charset: self.envelopes.decoder.charset,
        }
    }

    /// Copies the framer as it would be between two messages.
    pub(super) fn new_fork(&self) -> Option<EdiFork> {
        if self.first_only
            || !matches!(self.mode, FramerMode::Segments | FramerMode::AwaitingHeader)
        {
            return None;
        }
        let envelopes = self.envelopes.between_messages();
        let mode = if envelopes.expects_segments() {
            FramerMode::Segments
        } else {
            FramerMode::AwaitingHeader
        };
        let framer = Self {
            mode,
            isa_finder: self.isa_finder.clone(),
            envelopes,
            is_after_una: false,
            segment_ends: None,
            tag: Vec::new(),
            ..*self
        };
        Some(EdiFork { assumed: framer.syntax_state(), framer })
    }

    pub(super) fn join_fork(&mut self, mut fork: EdiFork) -> bool {
        if self.syntax_state() != fork.assumed {
            return false;
        }
        if !fork.framer.envelopes.take_over(&mut self.envelopes) {
            return false;
        }
        *self = fork.framer;
        true
    }
}

impl EdiFork {
    /// The tags of the headers of an interchange, a group and a message.
    fn tags(&self) -> [&'static str; 3] {
        if self.framer.standard.is_x12() { ["ISA", "GS", "ST"] } else { ["UNB", "UNG", "UNH"] }
    }

    /// Whether the tag at `at` begins a header. In `N1*ST*123`, it is a value.
    fn is_header(&self, text: &[u8], at: usize, tag: &str) -> bool {
        let Some(before) = text[..at].last() else { return false };
        if before.is_ascii_alphanumeric() || Some(before) == text.get(at + tag.len()) {
            return false;
        }
        match &text[at..] {
            // Unlike `starts_with_header`, this accepts an ST whose control number has letters.
            [b'S', b'T', separator, b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', next, ..] => {
                separator == next && !separator.is_ascii_alphanumeric()
            }
            header => starts_with_header(self.framer.standard, header),
        }
    }

    /// The offset of the last header with this tag between `start` and `end`.
    fn last_header(&self, text: &[u8], start: usize, end: usize, tag: &str) -> Option<usize> {
        let offsets: Vec<_> = memmem::find_iter(&text[start..end], tag).collect();
        offsets.into_iter().map(|offset| start + offset).rfind(|&at| self.is_header(text, at, tag))
    }
}

impl Fork for EdiFork {
    fn find_start(&self, text: &[u8]) -> Option<usize> {
        let [.., tag] = self.tags();
        memmem::find_iter(text, tag).find(|&at| self.is_header(text, at, tag))
    }

    fn lead_in(&self, text: &[u8], len: usize) -> LeadIn {
        let [interchange_tag, group_tag, _] = self.tags();
        let piece_at =
            |at: usize| text[at..text.len().min(at + MAX_UNA_LEN + MAX_HEADER_LEN)].into();
        let interchange = self.last_header(text, 0, len, interchange_tag);
        let start = interchange.unwrap_or(0);
        let before = start.saturating_sub(MAX_UNA_LEN);
        let una = memmem::find(&text[before..start], b"UNA").map(|offset| before + offset);
        let mut lead_in = LeadIn { begins_anew: interchange.is_some(), ..LeadIn::default() };
        lead_in.pieces[INTERCHANGE] = una.or(interchange).map(piece_at);
        lead_in.pieces[GROUP] = self.last_header(text, start, len, group_tag).map(piece_at);
        let ascii_end = start + scan::ascii_len(&text[start..len]);
        lead_in.pieces[NON_ASCII_TEXT] = (ascii_end < len).then(|| piece_at(ascii_end));
        lead_in
    }

    fn prepare(&mut self, lead_in: &LeadIn, plan: &mut Plan) {
        let tags = self.tags();
        let framer = &mut self.framer;
        plan.reset(framer.envelopes.is_in_record());
        if lead_in.pieces[INTERCHANGE].is_some() {
            framer.una_delimiters = None;
        }
        for index in [INTERCHANGE, GROUP] {
            if let Some(window) = lead_in.window(index)
                && let Some(header) = memmem::find(window.bytes, tags[index].as_bytes())
            {
                // Only the header is framed, with any UNA before it.
                plan.end_at(header + 1);
                framer.frame(window, plan);
            }
        }
        if let Some(window) = lead_in.window(NON_ASCII_TEXT) {
            // Marking the window as the last makes the framer decide without asking for more text.
            _ = framer.decide_charset(Window { last: true, ..window }, &(0..1), plan);
        }
        framer.envelopes.begin_stretch();
        self.assumed = framer.syntax_state();
    }

    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        self.framer.frame(window, plan)
    }
}
