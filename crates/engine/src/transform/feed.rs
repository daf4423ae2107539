//! Packs a reader's records into work.

use std::io::{self, Read};
use std::sync::Arc;

use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{Code, Format};
use recordmill_store::TextLog;

use super::batch::{RecordBatch, RecordMeta, RecordOrigin};
use super::worker::TransformWorker;
use super::{CompiledProfile, Mapping};
use crate::read::{RecordContext, RecordPlace};
use crate::reader::RecordEntry;
use crate::record::RecordText;
use crate::{Error, Reader};

const TEXT: usize = 256 << 10;
const SLOTS: usize = 4096;
/// Each is a file, and a word on a command line.
const STYLESHEET_SLOTS: usize = 500;

/// Says of a document's number and a place in it whether the record there is wanted.
pub type RecordFilter<'a> = Box<dyn FnMut(u64, RecordPlace) -> bool + 'a>;

pub struct RecordFeed<'a> {
    pub stream: &'a mut Reader,
    /// Those of the latest record.
    pub ordinal: u64,
    pub index: u64,
    /// Records up to this ordinal are passed over.
    pub skip_through: u64,
    pub filter: Option<RecordFilter<'a>>,
    /// The number of the first record that is not wanted, and whether that has come.
    pub end: u64,
    has_ended: bool,
    /// All work, once it has been counted, and how much of it has been handed out.
    counted: Option<(TextLog, u64)>,
}

pub enum Filled {
    /// It is to be processed. If `true`, alone, since it takes much memory.
    Records(bool),
    /// It has a record too large to hold, and is processed already. The other work comes before it.
    Giant(Box<RecordBatch>),
    End,
}

impl<'a> RecordFeed<'a> {
    pub fn new(reader: &'a mut Reader) -> Self {
        Self {
            stream: reader,
            ordinal: 0,
            index: 0,
            skip_through: 0,
            filter: None,
            end: u64::MAX,
            has_ended: false,
            counted: None,
        }
    }

    pub fn fill(
        &mut self,
        compiled: &CompiledProfile,
        worker: &mut TransformWorker,
        work: &mut RecordBatch,
    ) -> Result<Filled, Error> {
        if !compiled.mapping.counts_records() {
            return self.read(compiled, worker, work);
        }
        let failed = |cause| Error::swap(cause, &compiled.space);
        if self.counted.is_none() {
            let mut log = TextLog::new(&compiled.space);
            while !matches!(self.read(compiled, worker, work)?, Filled::End) {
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
        Ok(Filled::Records(is_large(compiled, work)))
    }

    fn read(
        &mut self,
        compiled: &CompiledProfile,
        worker: &mut TransformWorker,
        work: &mut RecordBatch,
    ) -> Result<Filled, Error> {
        let chunk = compiled.rules.settings.chunk.size.filter(|_| compiled.maps_chunks());
        let most =
            if matches!(compiled.mapping, Mapping::Xslt(_)) { STYLESHEET_SLOTS } else { SLOTS };
        while !self.has_ended
            && let Some(entry) = self.stream.next_entry()?
        {
            if entry.place.number >= self.end {
                self.has_ended = true;
                break;
            }
            self.ordinal += 1;
            self.index += u64::from(entry.text.is_ok());
            if self.ordinal <= self.skip_through
                || self
                    .filter
                    .as_mut()
                    .is_some_and(|is_wanted| !is_wanted(entry.input.number, entry.place))
            {
                continue;
            }
            let meta = RecordMeta {
                ordinal: self.ordinal,
                index: if entry.text.is_ok() { self.index } else { 0 },
                place: entry.place,
                ..RecordMeta::default()
            };
            if let (Ok(RecordText::Spooled(spool)), Mapping::None) = (entry.text, &compiled.mapping)
            {
                let mut giant = Box::new(RecordBatch {
                    metas: vec![meta],
                    origins: vec![origin(&entry)],
                    ..RecordBatch::default()
                });
                worker.process_giant(&mut giant, spool);
                return Ok(Filled::Giant(giant));
            }
            let ends_chunk = chunk.map(|size| meta.index > 0 && meta.index % size == 0);
            add(compiled, &entry, meta, work)?;
            if ends_chunk.unwrap_or(
                work.texts.len() >= TEXT || work.metas.len() >= most || self.stream.may_wait(),
            ) {
                break;
            }
        }
        Ok(if work.metas.is_empty() {
            Filled::End
        } else {
            Filled::Records(is_large(compiled, work))
        })
    }
}

fn is_large(compiled: &CompiledProfile, work: &RecordBatch) -> bool {
    work.texts.len() > compiled.longest_mapped() / 2
}

fn origin(entry: &RecordEntry<'_>) -> RecordOrigin {
    RecordOrigin {
        file: entry.input.name.as_str().into(),
        document: entry.input.number,
        format: entry.input.format,
        marks: entry.input.decimal_marks(),
        context: entry.context.clone(),
    }
}

fn is_same(a: &RecordContext, b: &RecordContext) -> bool {
    fn same<T: ?Sized>(a: &Option<Arc<T>>, b: &Option<Arc<T>>) -> bool {
        a.as_ref().map(|a| Arc::as_ptr(a).cast::<()>())
            == b.as_ref().map(|b| Arc::as_ptr(b).cast::<()>())
    }
    same(&a.envelope, &b.envelope)
        && same(&a.source_envelope, &b.source_envelope)
        && same(&a.bookmark, &b.bookmark)
        && (a.input_errors, a.interchanges) == (b.input_errors, b.interchanges)
}

#[inline]
fn add(
    compiled: &CompiledProfile,
    entry: &RecordEntry<'_>,
    mut meta: RecordMeta,
    work: &mut RecordBatch,
) -> Result<(), Error> {
    if !work.origins.last().is_some_and(|last| {
        last.document == entry.input.number && is_same(&last.context, entry.context)
    }) {
        work.origins.push(origin(entry));
    }
    meta.origin = work.origins.len() - 1;
    let longest = if matches!(compiled.mapping, Mapping::None) {
        usize::MAX - 1
    } else {
        compiled.longest_mapped()
    };
    let mut copy = |text: RecordText<'_>| {
        let start = work.texts.len();
        match text {
            RecordText::Slice(text) => work.texts.extend_from_slice(text),
            text => {
                _ = text
                    .reader()
                    .take(longest as u64 + 1)
                    .read_to_end(&mut work.texts)
                    .map_err(|cause| Error::swap(cause, &compiled.space))?
            }
        }
        Ok::<_, Error>(start..work.texts.len())
    };
    match entry.text {
        Err(reason) => meta.rejected = Some(reason.clone()),
        Ok(text) => {
            meta.text = copy(text)?;
            let records = &compiled.rules.settings.records;
            if matches!(compiled.mapping, Mapping::Xslt(_))
                && entry.input.format == Some(Format::Xml)
                && records.every.is_none()
            {
                meta.source = copy(entry.source)?;
            }
        }
    }
    if meta.text.len().max(meta.source.len()) > longest {
        work.texts.truncate(meta.text.start);
        (meta.text, meta.source) = (0..0, 0..0);
        meta.reject(
            Code::MapTooLarge,
            format!(
                "the record is larger than {}, the most that a mapping takes with this --memory",
                bytesize::ByteSize(longest as u64)
            ),
        );
    }
    work.metas.push(meta);
    Ok(())
}

type SavedSlot = (u64, u64, RecordPlace, usize, std::ops::Range<usize>, Option<(usize, Arc<str>)>);
type SavedAround = (Arc<str>, u64, Option<Format>, DecimalMarks, Option<Arc<str>>, u64, u64);

/// Bookmarks are dropped: a count of all records needs all of the input.
fn save(work: &RecordBatch, log: &mut TextLog) -> io::Result<()> {
    let meta = |meta: &RecordMeta| {
        (
            meta.ordinal,
            meta.index,
            meta.place,
            meta.origin,
            meta.text.clone(),
            meta.rejected.clone().map(|reason| (reason.code as usize, reason.message)),
        )
    };
    let origin = |RecordOrigin { file, document, format, marks, context }: &RecordOrigin| {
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
    let (metas, origins): (Vec<SavedSlot>, Vec<SavedAround>) =
        (work.metas.iter().map(meta).collect(), work.origins.iter().map(origin).collect());
    [&serde_json::to_vec(&(metas, origins))?, &work.texts].into_iter().try_for_each(|part| {
        log.push(&(part.len() as u64).to_le_bytes())?;
        log.push(part)
    })
}

fn load(log: &mut impl Read, work: &mut RecordBatch) -> io::Result<()> {
    let mut head = Vec::new();
    for part in [&mut head, &mut work.texts] {
        let mut len = [0; 8];
        log.read_exact(&mut len)?;
        log.take(u64::from_le_bytes(len)).read_to_end(part)?;
    }
    let (metas, origins): (Vec<SavedSlot>, Vec<SavedAround>) = serde_json::from_slice(&head)?;
    for (ordinal, index, place, origin, text, rejected) in metas {
        let mut meta = RecordMeta { ordinal, index, place, origin, text, ..RecordMeta::default() };
        rejected.into_iter().for_each(|(code, message)| meta.reject(Code::ALL[code], message));
        work.metas.push(meta);
    }
    for (file, document, format, marks, envelope, input_errors, interchanges) in origins {
        work.origins.push(RecordOrigin {
            file,
            document,
            format,
            marks,
            context: RecordContext {
                envelope,
                input_errors,
                interchanges,
                ..RecordContext::default()
            },
        });
    }
    Ok(())
}
