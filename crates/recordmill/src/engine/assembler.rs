//! Takes decoded batches in order, and lets out only records that are whole and sound.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use recordmill_core::{Code, Facts, Fault, Happening, Levels};
use recordmill_parsers::Rules;
use recordmill_store::{Space, Spool};

use super::batch::{Batch, Opened};
use super::gather::{Gatherer, Member};
use super::ledger::Ledger;
use super::locator::Locator;
use crate::InputReport;

pub struct Ready {
    pub content: Content,
    pub envelope: Option<Arc<str>>,
}

pub enum Content {
    /// These records of the present batch.
    Run(Range<usize>),
    Held {
        text: Spool,
        byte: u64,
    },
}

/// A record that has not ended yet, or has just.
#[derive(Default)]
pub struct Open {
    pub text: Option<Spool>,
    pub byte: Option<u64>,
    pub rejected: bool,
    pub envelope: Option<Arc<str>>,
}

pub struct Assembler {
    /// It must be emptied before the next batch is taken.
    pub ready: VecDeque<Ready>,
    pub ledger: Ledger,
    pub locator: Locator,
    rules: Arc<Rules>,
    levels: Levels,
    space: Arc<Space>,
    open: Open,
    envelope: Option<Arc<str>>,
    rejection_note: Option<&'static str>,
    gatherer: Option<Gatherer>,
    /// How many records of the present batch, and how much of its text, have been dealt with.
    settled: (usize, usize),
}

impl Assembler {
    pub fn new(rules: Arc<Rules>, space: Arc<Space>) -> Self {
        let levels = rules.settings.levels();
        Self {
            ready: VecDeque::new(),
            ledger: Ledger::new(levels),
            locator: Locator::default(),
            rules,
            levels,
            space,
            open: Open::default(),
            envelope: None,
            rejection_note: None,
            gatherer: None,
            settled: (0, 0),
        }
    }

    pub fn take(&mut self, batch: &mut Batch) {
        if let Some(opened) = batch.opened.take() {
            self.open_input(opened);
        }
        self.locator.enter(batch);
        self.settled = (0, 0);
        if let Some(fault) = batch.remark.take() {
            self.ledger.note(fault, None, batch, &mut self.locator);
        }
        let mut events = std::mem::take(&mut batch.tape.events);
        for event in events.drain(..) {
            self.settle(batch, event.record);
            match event.what {
                Happening::Fault(fault) => {
                    let rejects = event.inside && self.levels.rejects(fault.code);
                    self.open.rejected |= rejects;
                    let note = self.rejection_note.filter(|_| rejects && !batch.plan.is_stopped());
                    self.ledger.note(fault, note, batch, &mut self.locator);
                }
                Happening::Reject => self.open.rejected |= event.inside,
                Happening::Splice(text) => {
                    if let Some(held) = self.hold(batch, event.text_at) {
                        held.append(*text);
                    }
                }
                Happening::Envelope(envelope) => self.envelope = Some(envelope),
            }
        }
        batch.tape.events = events;
        self.settle(batch, batch.tape.marks.len());
        if let Some(start) = batch.tape.open {
            self.open.byte.get_or_insert_with(|| self.locator.byte(batch, start as usize));
            self.hold(batch, batch.tape.text.len());
        }
        if let Some(facts) = batch.closed.take() {
            self.close_input(facts, batch);
        }
    }

    fn open_input(&mut self, opened: Opened) {
        let Opened { name, format, skipped, rejection_note, suggested_each } = opened;
        self.ledger.open(InputReport {
            file: name.clone(),
            format,
            suggested_each,
            ..InputReport::default()
        });
        self.locator = Locator::new(name, skipped);
        self.gatherer = self
            .rules
            .gathers()
            .then(|| Gatherer::new(&self.rules.settings.records, format, &self.space));
        (self.envelope, self.rejection_note) =
            (None, rejection_note.filter(|_| self.gatherer.is_none()));
    }

    /// Deals with the batch's records up to `end`.
    fn settle(&mut self, batch: &Batch, end: usize) {
        while self.settled.0 < end {
            let (index, is_plain) =
                (self.settled.0, self.open.byte.is_none() && self.open.text.is_none());
            if is_plain && !self.open.rejected && self.gatherer.is_none() {
                self.ledger.input.records += (end - index) as u64;
                self.ready.push_back(Ready {
                    content: Content::Run(index..end),
                    envelope: self.envelope.clone(),
                });
                return self.settled = (end, batch.tape.text_start(end));
            }
            if let Some(gatherer) =
                self.gatherer.as_mut().filter(|_| is_plain && !self.open.rejected)
            {
                let taken = gatherer.extend((index..end).map(|index| batch.record(index)));
                if taken > 0 {
                    self.settled = (index + taken, batch.tape.text_start(index + taken));
                    continue;
                }
            }
            let mark = batch.tape.marks[index];
            if !is_plain {
                self.hold(batch, mark.text_end - 1);
            }
            let mut record = std::mem::take(&mut self.open);
            record.byte.get_or_insert_with(|| self.locator.byte(batch, mark.start as usize));
            record.envelope = self.envelope.clone();
            match &mut self.gatherer {
                Some(gatherer) => {
                    let member = Member { slice: is_plain.then(|| batch.record(index)), record };
                    gatherer.add(member).into_iter().for_each(|group| self.deliver(group));
                }
                None => self.deliver(record),
            }
            self.settled = (index + 1, mark.text_end);
        }
    }

    /// Moves the batch's text up to `end` into the open record, unless nothing will read that.
    fn hold(&mut self, batch: &Batch, end: usize) -> Option<&mut Spool> {
        let text = &batch.tape.text.as_bytes()[std::mem::replace(&mut self.settled.1, end)..end];
        if self.open.rejected && !self.gatherer.as_ref().is_some_and(Gatherer::reads_members) {
            self.open.text = None;
            return None;
        }
        let held = self.open.text.get_or_insert_with(|| Spool::new(&self.space));
        held.push(text);
        Some(held)
    }

    fn deliver(&mut self, record: Open) {
        match record.text.filter(|_| !record.rejected) {
            Some(text) => {
                self.ledger.input.records += 1;
                let content = Content::Held { text, byte: record.byte.unwrap_or(0) };
                self.ready.push_back(Ready { content, envelope: record.envelope });
            }
            None => self.ledger.note_rejected(),
        }
    }

    fn close_input(&mut self, facts: Facts, batch: &Batch) {
        let (stopped, cut_off) =
            (batch.plan.is_stopped(), std::mem::take(&mut self.open).byte.is_some());
        let mut group = None;
        if let Some(mut gatherer) = self.gatherer.take() {
            for field in gatherer.unseen() {
                let fault = Fault::new(
                    Code::FieldUnseen,
                    batch.consumed,
                    format!("no record has the field `{field}`"),
                );
                self.ledger.note(fault, None, batch, &mut self.locator);
            }
            group = gatherer.finish();
        }
        match group {
            // What was not read might have belonged to it.
            Some(group) => self.deliver(Open { rejected: group.rejected || stopped, ..group }),
            None if cut_off => self.ledger.note_rejected(),
            None => {}
        }
        let input = &self.ledger.input;
        if stopped {
            self.ledger.note_incomplete();
        } else if let Some(empty) =
            self.rules.empty_record(input.format).filter(|_| input.records + input.rejected == 0)
        {
            let mut text = Spool::new(&self.space);
            text.push(empty.as_bytes());
            self.deliver(Open { text: Some(text), ..Open::default() });
        }
        self.ledger.close(facts, self.locator.bytes_read());
    }
}
