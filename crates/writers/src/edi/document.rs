//! Keeps the envelopes: numbers them, counts what they hold, and settles the character set and
//! the decimal mark.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::sync::Arc;

use recordmill_core::{Charset, quoted};
use recordmill_definitions::edi::DeclaredCharset;
use recordmill_store::Spool;
use serde::{Deserialize, Serialize};

use super::decimal::{self, Demand, PLACE_IN_UNA, Usage};
use super::header::Head;
use super::{GROUP, INTERCHANGE, MESSAGE, Style, blank, kind, repertoire};
use crate::{Document, each_frame, push_frame};

#[derive(Default, Serialize, Deserialize)]
struct Open {
    head: Vec<u8>,
    reference: Vec<u8>,
    groups: u64,
    messages: u64,
    /// For each counter, the numbers that it has given to groups of this interchange.
    #[serde(default)]
    group_numbers: BTreeMap<String, RangeInclusive<u64>>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    open: [Option<Open>; 2],
    /// UNB01 of the open interchange, as it is written.
    identifier: Vec<u8>,
    bare_messages: u64,
    /// The decimal mark of the open interchange, once a number has shown it.
    #[serde(default)]
    decimal_mark: Option<u8>,
}

pub struct Envelopes {
    style: Arc<Style>,
    state: State,
    message_reference: Vec<u8>,
    /// The open interchange, for as long as its character set or decimal mark may have to change.
    held: Option<Spool>,
    /// What is still to go to `held`, as one frame.
    pending: Vec<u8>,
    mask: u32,
    /// Whether the held interchange has a number that needs its decimal mark.
    is_mark_bound: bool,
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
            is_mark_bound: false,
        }
    }

    fn charset(&self) -> Charset {
        match DeclaredCharset::by_identifier(&self.state.identifier) {
            DeclaredCharset::Set(charset) => charset,
            DeclaredCharset::Ascii => Charset::Utf8,
            DeclaredCharset::Nothing => self.style.charset,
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
        let (Some(held), Some(open)) = (self.held.take(), &self.state.open[INTERCHANGE]) else {
            return Ok(());
        };
        let mut header = Head::of(&open.head).text.to_vec();
        let reference = open.reference.clone();
        if let Some(letter) = self.narrow_set() {
            self.state.identifier[3] = repertoire::raised(letter, self.mask);
        }
        if let (Some(mark), Some(place)) = (self.state.decimal_mark, header.get_mut(PLACE_IN_UNA)) {
            *place = mark;
        }
        self.fill(&header, &reference, 0, out)?;
        let charset = self.charset();
        each_frame(held.pieces(), |kind, bytes| {
            if kind == kind::RAW { out.write_all(bytes) } else { charset.put(bytes, out) }
        })
    }

    /// Lets the UNA follow a record's numbers. If it no longer can, the record gets an interchange
    /// of its own, provided that it has not begun and that a counter numbers the interchanges.
    fn take_decimal_mark(&mut self, kind: u8, usage: Usage, out: &mut dyn Write) -> io::Result<()> {
        let Some(open) = &self.state.open[INTERCHANGE] else { return Ok(()) };
        let is_settled = self.held.is_none() || self.is_mark_bound;
        if is_settled {
            let Some(mark) = usage.mark.filter(|_| usage.demand == Demand::Binding) else {
                return Ok(());
            };
            if self.state.decimal_mark == Some(mark) {
                return Ok(());
            }
            let head = Head::of(&open.head);
            if self.state.decimal_mark.is_none() && head.text.get(PLACE_IN_UNA) == Some(&mark) {
                return Ok(());
            }
            if kind != kind::MARK_AHEAD || !head.reference.is_empty() {
                return Err(io::Error::other(format!(
                    "a message has a decimal {}, but the UNA of its interchange {} is settled on the \
                     other mark; write all numbers alike, or set write.renumber = true to let the \
                     message begin a new interchange",
                    decimal::name_of(mark),
                    quoted(&open.reference)
                )));
            }
            self.open(INTERCHANGE, &open.head.clone(), out)?;
        }
        self.is_mark_bound = usage.demand == Demand::Binding;
        if self.is_mark_bound || self.state.decimal_mark.is_none() {
            self.state.decimal_mark = usage.mark;
        }
        if usage.demand != Demand::Hint && self.narrow_set().is_none() {
            self.release(out)?;
        }
        Ok(())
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

    /// Draws a control number. The groups of one interchange may have different counters, and must
    /// not share a number, so those that another counter has given there are passed over.
    fn next_number(&mut self, counter: &str) -> io::Result<u64> {
        let mut number = self.style.counters.next(counter)?;
        let Some(interchange) = &mut self.state.open[INTERCHANGE] else { return Ok(number) };
        let given = &mut interchange.group_numbers;
        while given.values().any(|numbers| numbers.contains(&number)) {
            number = self.style.counters.next(counter)?;
        }
        let first = given.get(counter).map_or(number, |numbers| *numbers.start());
        given.insert(counter.into(), first..=number);
        Ok(number)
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
                self.next_number(&String::from_utf8_lossy(head.partners))?
            };
            let width = if self.style.is_x12 { [9, 1, 4][tier] } else { 1 };
            if self.style.is_x12 && number > 999_999_999 {
                return Err(io::Error::other("the control numbers for this partner are used up"));
            }
            write!(reference, "{number:0width$}")?;
        }
        if tier == INTERCHANGE {
            (self.state.identifier, self.mask) = (head.charset.into(), repertoire::ALL);
            self.state.decimal_mark = None;
            self.is_mark_bound = false;
            self.held = (!self.style.is_x12).then(|| Spool::new(&self.style.space));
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
            kind::MARK_AHEAD | kind::MARK => {
                self.take_decimal_mark(kind, Usage::from_frame(frame), out)?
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
