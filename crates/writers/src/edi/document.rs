//! Keeps the envelopes: numbers them, counts what they hold, and settles the character set.

use std::io::{self, Write};
use std::sync::Arc;

use recordmill_core::Charset;
use recordmill_parsers::Declared;
use recordmill_store::Spool;
use serde::{Deserialize, Serialize};

use super::header::Head;
use super::{GROUP, INTERCHANGE, MESSAGE, Style, blank, kind, repertoire};
use crate::{Document, each_frame, push_frame};

#[derive(Default, Serialize, Deserialize)]
struct Open {
    head: Vec<u8>,
    reference: Vec<u8>,
    groups: u64,
    messages: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    open: [Option<Open>; 2],
    /// UNB01 of the open interchange, as it is written.
    identifier: Vec<u8>,
    bare_messages: u64,
}

pub struct Envelopes {
    style: Arc<Style>,
    state: State,
    message_reference: Vec<u8>,
    /// The open interchange, for as long as its character set may have to be raised.
    held: Option<Spool>,
    /// What is still to go to `held`, as one frame.
    pending: Vec<u8>,
    mask: u32,
}

impl Envelopes {
    pub fn new(style: Arc<Style>, state: State) -> Self {
        Self {
            style,
            state,
            message_reference: Vec::new(),
            held: None,
            pending: Vec::new(),
            mask: repertoire::ALL,
        }
    }

    fn charset(&self) -> Charset {
        match Declared::by_identifier(&self.state.identifier) {
            Declared::Set(charset) => charset,
            Declared::Ascii => Charset::Utf8,
            Declared::Nothing => self.style.charset,
        }
    }

    /// The last letter of a set that not all text fits.
    fn narrow_set(&self) -> Option<u8> {
        match self.state.identifier[..] {
            [b'U', b'N', b'O', letter @ (b'A'..=b'L' | b'X')] => Some(letter),
            _ => None,
        }
    }

    #[inline]
    fn text(&mut self, text: &[u8], out: &mut dyn Write) -> io::Result<()> {
        if self.held.is_none() {
            return self.charset().put(text, out);
        }
        self.pending.extend_from_slice(text);
        if self.pending.len() >= 64 << 10 {
            self.hold();
        }
        Ok(())
    }

    fn hold(&mut self) {
        self.held.iter_mut().for_each(|held| push_frame(held, kind::TEXT, &self.pending));
        self.pending.clear();
    }

    /// Writes a header or trailer with its blanks filled.
    fn fill(
        &mut self,
        text: &[u8],
        reference: &[u8],
        count: u64,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        for piece in text.chunk_by(|&a, &b| a == b || a.max(b) < blank::CHARSET) {
            match piece[0] {
                blank::REFERENCE => self.text(reference, out)?,
                blank::COUNT => {
                    self.text(format!("{count:0width$}", width = piece.len()).as_bytes(), out)?
                }
                blank::CHARSET => self.text(&self.state.identifier.clone(), out)?,
                _ => self.text(piece, out)?,
            }
        }
        Ok(())
    }

    /// Writes the open interchange so far, in a set that fits it.
    fn release(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.hold();
        let (Some(held), Some(letter), Some(open)) =
            (self.held.take(), self.narrow_set(), &self.state.open[INTERCHANGE])
        else {
            return Ok(());
        };
        let (head, reference) = (open.head.clone(), open.reference.clone());
        self.state.identifier[3] = repertoire::raised(letter, self.mask);
        self.fill(Head::of(&head).text, &reference, 0, out)?;
        let charset = self.charset();
        each_frame(held.pieces(), |kind, bytes| {
            if kind == kind::RAW { out.write_all(bytes) } else { charset.put(bytes, out) }
        })
    }

    fn count(&mut self, tier: usize) -> u64 {
        let [interchange, group] = &mut self.state.open;
        if tier == GROUP {
            interchange.iter_mut().for_each(|open| open.groups += 1);
            return 0;
        }
        let count = group
            .as_mut()
            .or(interchange.as_mut())
            .map_or(&mut self.state.bare_messages, |open| &mut open.messages);
        *count += 1;
        *count
    }

    fn open(&mut self, tier: usize, frame: &[u8], out: &mut dyn Write) -> io::Result<()> {
        self.close(tier, b"", out)?;
        let (head, count) =
            (Head::of(frame), if tier > INTERCHANGE { self.count(tier) } else { 0 });
        let mut reference = std::mem::take(&mut self.message_reference);
        head.reference.clone_into(&mut reference);
        if reference.is_empty() && head.text.contains(&blank::REFERENCE) {
            let number = if tier == MESSAGE {
                count
            } else {
                self.style.counters.next(&String::from_utf8_lossy(head.partners))?
            };
            let width = if self.style.is_x12 { [9, 1, 4][tier] } else { 1 };
            if self.style.is_x12 && number > 999_999_999 {
                return Err(io::Error::other("the control numbers for this partner are used up"));
            }
            write!(reference, "{number:0width$}")?;
        }
        if tier == INTERCHANGE {
            (self.state.identifier, self.mask) = (head.charset.into(), repertoire::ALL);
            self.held = self.narrow_set().map(|_| Spool::new(&self.style.space));
        }
        if tier > INTERCHANGE || self.held.is_none() {
            self.fill(head.text, &reference, 0, out)?;
        }
        match self.state.open.get_mut(tier) {
            Some(open) => *open = Some(Open { head: frame.into(), reference, ..Open::default() }),
            None => self.message_reference = reference,
        }
        Ok(())
    }

    /// Closes the envelopes from `outermost` inward, that one with `trailer` unless it is empty.
    fn close(&mut self, outermost: usize, trailer: &[u8], out: &mut dyn Write) -> io::Result<()> {
        for tier in (outermost..MESSAGE).rev() {
            if tier == INTERCHANGE {
                self.release(out)?;
            }
            let Some(open) = self.state.open[tier].take() else { continue };
            let trailer = if tier == outermost && !trailer.is_empty() {
                trailer
            } else {
                Head::of(&open.head).trailer
            };
            let counts_groups = tier == INTERCHANGE && (open.groups > 0 || self.style.is_x12);
            self.fill(
                trailer,
                &open.reference,
                if counts_groups { open.groups } else { open.messages },
                out,
            )?;
            if tier == INTERCHANGE {
                self.state.identifier.clear();
            }
        }
        Ok(())
    }
}

impl Document for Envelopes {
    fn take(&mut self, kind: u8, frame: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let tier = usize::from(kind % 4);
        match kind {
            kind::TEXT if frame.is_empty() => {}
            kind::TEXT => self.text(frame, out)?,
            kind::RAW => {
                self.hold();
                match &mut self.held {
                    Some(held) => push_frame(held, kind::RAW, frame),
                    None => out.write_all(frame)?,
                }
            }
            kind::FITS => {
                self.mask &= frame.first_chunk().map_or(0, |mask| u32::from_le_bytes(*mask));
                if self.held.is_none()
                    && self
                        .narrow_set()
                        .is_some_and(|letter| self.mask & repertoire::bit(letter) == 0)
                {
                    return Err(io::Error::other(
                        "the interchange's header is committed, and its character set cannot carry a later message; set write.envelope.UNB01 = \"UNOW\"",
                    ));
                }
            }
            kind::PACKAGE => _ = self.count(MESSAGE),
            kind::SHARE..kind::CLOSE
                if self.state.open[tier].as_ref().is_some_and(|open| open.head == frame) => {}
            kind::OPEN..kind::CLOSE => self.open(tier, frame, out)?,
            _ if tier < MESSAGE => self.close(tier, frame, out)?,
            _ => {
                let reference = std::mem::take(&mut self.message_reference);
                self.fill(frame, &reference, 0, out)?;
                self.message_reference = reference;
            }
        }
        Ok(())
    }

    fn save(&mut self, out: &mut dyn Write) -> io::Result<String> {
        self.release(out)?;
        Ok(serde_json::to_string(&self.state)?)
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.close(INTERCHANGE, b"", out)
    }
}
