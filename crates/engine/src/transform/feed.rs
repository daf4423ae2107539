//! Packs a reader's records into work.

use std::io::{self, Read};
use std::sync::Arc;

use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{Code, Format};
use recordmill_store::Log;

use super::batch::{Around, Slot, Work};
use super::worker::Worker;
use super::{Mapping, Mill};
use crate::read::{Context, Place};
use crate::reader::Entry;
use crate::record::Text;
use crate::{Error, Reader};

const TEXT: usize = 256 << 10;
const SLOTS: usize = 4096;
/// Each is a file, and a word on a command line.
const STYLESHEET_SLOTS: usize = 500;

/// Says of a document's number and a place in it whether the record there is wanted.
pub type Selection<'a> = Box<dyn FnMut(u64, Place) -> bool + 'a>;

pub struct Feed<'a> {
    pub reader: &'a mut Reader,
    /// Those of the latest record.
    pub ordinal: u64,
    pub index: u64,
    /// Records up to this ordinal are passed over.
    pub skipped: u64,
    pub selection: Option<Selection<'a>>,
    /// The number of the first record that is not wanted, and whether that has come.
    pub end: u64,
    has_ended: bool,
    /// All work, once it has been counted, and how much of it has been handed out.
    counted: Option<(Log, u64)>,
}

pub enum Filled {
    /// It is to be processed. If `true`, alone, since it takes much memory.
    Records(bool),
    /// It has a record too large to hold, and is processed already. The other work comes before it.
    Giant(Box<Work>),
    End,
}

impl<'a> Feed<'a> {
    pub fn new(reader: &'a mut Reader) -> Self {
        Self {
            reader,
            ordinal: 0,
            index: 0,
            skipped: 0,
            selection: None,
            end: u64::MAX,
            has_ended: false,
            counted: None,
        }
    }

    pub fn fill(
        &mut self,
        mill: &Mill,
        worker: &mut Worker,
        work: &mut Work,
    ) -> Result<Filled, Error> {
        if !mill.mapping.counts_records() {
            return self.read(mill, worker, work);
        }
        let failed = |cause| Error::swap(cause, &mill.space);
        if self.counted.is_none() {
            let mut log = Log::new(&mill.space);
            while !matches!(self.read(mill, worker, work)?, Filled::End) {
                save(work, &mut log).map_err(failed)?;
                work.clear();
            }
            self.counted = Some((log, 0));
        }
        let Some((log, at)) = self.counted.as_mut().filter(|(log, at)| *at < log.end()) else {
            return Ok(Filled::End);
        };
        let mut rest = log.read(*at..log.end());
        load(&mut rest, work).map_err(failed)?;
        (*at, work.records) = (log.end() - rest.left(), self.index);
        Ok(Filled::Records(is_large(mill, work)))
    }

    fn read(&mut self, mill: &Mill, worker: &mut Worker, work: &mut Work) -> Result<Filled, Error> {
        let chunk = mill.rules.settings.chunk.size.filter(|_| mill.maps_chunks());
        let most = if matches!(mill.mapping, Mapping::Xslt(_)) { STYLESHEET_SLOTS } else { SLOTS };
        while !self.has_ended
            && let Some(entry) = self.reader.next_entry()?
        {
            if entry.place.number >= self.end {
                self.has_ended = true;
                break;
            }
            self.ordinal += 1;
            self.index += u64::from(entry.text.is_ok());
            if self.ordinal <= self.skipped
                || self
                    .selection
                    .as_mut()
                    .is_some_and(|is_wanted| !is_wanted(entry.input.number, entry.place))
            {
                continue;
            }
            let slot = Slot {
                ordinal: self.ordinal,
                index: if entry.text.is_ok() { self.index } else { 0 },
                place: entry.place,
                ..Slot::default()
            };
            if let (Ok(Text::Spooled(spool)), Mapping::None) = (entry.text, &mill.mapping) {
                let mut giant = Box::new(Work {
                    slots: vec![slot],
                    arounds: vec![around(&entry)],
                    ..Work::default()
                });
                worker.process_giant(&mut giant, spool);
                return Ok(Filled::Giant(giant));
            }
            let ends_chunk = chunk.map(|size| slot.index > 0 && slot.index % size == 0);
            add(mill, &entry, slot, work)?;
            if ends_chunk.unwrap_or(
                work.texts.len() >= TEXT || work.slots.len() >= most || self.reader.may_wait(),
            ) {
                break;
            }
        }
        Ok(if work.slots.is_empty() { Filled::End } else { Filled::Records(is_large(mill, work)) })
    }
}

fn is_large(mill: &Mill, work: &Work) -> bool {
    work.texts.len() > mill.longest_mapped() / 2
}

fn around(entry: &Entry<'_>) -> Around {
    Around {
        file: entry.input.name.as_str().into(),
        document: entry.input.number,
        format: entry.input.format,
        marks: entry.input.decimal_marks(),
        context: entry.context.clone(),
    }
}

fn is_same(a: &Context, b: &Context) -> bool {
    fn same<T: ?Sized>(a: &Option<Arc<T>>, b: &Option<Arc<T>>) -> bool {
        a.as_ref().map(|a| Arc::as_ptr(a).cast::<()>())
            == b.as_ref().map(|b| Arc::as_ptr(b).cast::<()>())
    }
    same(&a.envelope, &b.envelope)
        && same(&a.wrapping, &b.wrapping)
        && same(&a.bookmark, &b.bookmark)
        && (a.input_errors, a.interchanges) == (b.input_errors, b.interchanges)
}

#[inline]
fn add(mill: &Mill, entry: &Entry<'_>, mut slot: Slot, work: &mut Work) -> Result<(), Error> {
    if !work.arounds.last().is_some_and(|last| {
        last.document == entry.input.number && is_same(&last.context, entry.context)
    }) {
        work.arounds.push(around(entry));
    }
    slot.around = work.arounds.len() - 1;
    let longest =
        if matches!(mill.mapping, Mapping::None) { usize::MAX - 1 } else { mill.longest_mapped() };
    let mut copy = |text: Text<'_>| {
        let start = work.texts.len();
        match text {
            Text::Slice(text) => work.texts.extend_from_slice(text),
            text => {
                _ = text
                    .reader()
                    .take(longest as u64 + 1)
                    .read_to_end(&mut work.texts)
                    .map_err(|cause| Error::swap(cause, &mill.space))?
            }
        }
        Ok::<_, Error>(start..work.texts.len())
    };
    match entry.text {
        Err(reason) => slot.rejected = Some(reason.clone()),
        Ok(text) => {
            slot.text = copy(text)?;
            let records = &mill.rules.settings.records;
            if matches!(mill.mapping, Mapping::Xslt(_))
                && entry.input.format == Some(Format::Xml)
                && records.every.is_none()
            {
                slot.source = copy(entry.source)?;
            }
        }
    }
    if slot.text.len().max(slot.source.len()) > longest {
        work.texts.truncate(slot.text.start);
        (slot.text, slot.source) = (0..0, 0..0);
        slot.reject(
            Code::MapTooLarge,
            format!(
                "the record is larger than {}, the most that a mapping takes with this --memory",
                bytesize::ByteSize(longest as u64)
            ),
        );
    }
    work.slots.push(slot);
    Ok(())
}

type SavedSlot = (u64, u64, Place, usize, std::ops::Range<usize>, Option<(usize, Arc<str>)>);
type SavedAround = (Arc<str>, u64, Option<Format>, DecimalMarks, Option<Arc<str>>, u64, u64);

/// Bookmarks are dropped: a count of all records needs all of the input.
fn save(work: &Work, log: &mut Log) -> io::Result<()> {
    let slot = |slot: &Slot| {
        (
            slot.ordinal,
            slot.index,
            slot.place,
            slot.around,
            slot.text.clone(),
            slot.rejected.clone().map(|reason| (reason.code as usize, reason.message)),
        )
    };
    let around = |Around { file, document, format, marks, context }: &Around| {
        (
            file.clone(),
            *document,
            *format,
            *marks,
            context.envelope.clone(),
            context.input_errors,
            context.interchanges,
        )
    };
    let (slots, arounds): (Vec<SavedSlot>, Vec<SavedAround>) =
        (work.slots.iter().map(slot).collect(), work.arounds.iter().map(around).collect());
    [&serde_json::to_vec(&(slots, arounds))?, &work.texts].into_iter().try_for_each(|part| {
        log.push(&(part.len() as u64).to_le_bytes())?;
        log.push(part)
    })
}

fn load(log: &mut impl Read, work: &mut Work) -> io::Result<()> {
    let mut head = Vec::new();
    for part in [&mut head, &mut work.texts] {
        let mut len = [0; 8];
        log.read_exact(&mut len)?;
        log.take(u64::from_le_bytes(len)).read_to_end(part)?;
    }
    let (slots, arounds): (Vec<SavedSlot>, Vec<SavedAround>) = serde_json::from_slice(&head)?;
    for (ordinal, index, place, around, text, rejected) in slots {
        let mut slot = Slot { ordinal, index, place, around, text, ..Slot::default() };
        rejected.into_iter().for_each(|(code, message)| slot.reject(Code::ALL[code], message));
        work.slots.push(slot);
    }
    for (file, document, format, marks, envelope, input_errors, interchanges) in arounds {
        work.arounds.push(Around {
            file,
            document,
            format,
            marks,
            context: Context { envelope, input_errors, interchanges, ..Context::default() },
        });
    }
    Ok(())
}
