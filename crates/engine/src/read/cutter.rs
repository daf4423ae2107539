//! The serial stage: it reads each input, and lets its framer plan one batch after the other.

use super::bookmark::{Framing, Resumption};
use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use encoding_rs::Encoding;
use recordmill_core::{Code, Fault, Faults, InputFacts, Window};
use recordmill_parsers::ReadRules;
use recordmill_store::SwapSpace;

use super::batch::{InputBatch, OpenedInput};
use super::container::{InputDocuments, RatioExceeded};
use super::opening::{self, Opening, Readable};

/// Small enough that a batch and its records stay in one core's cache.
const WINDOW: usize = 256 << 10;
/// Past this, a stream's window must double before it is framed again, or a long value that
/// comes in small reads would be scanned over and over.
const RESCANNED: usize = 16 << 10;

/// No framer looks further ahead than this for anything but the end of a value.
const LOOKAHEAD: usize = 4 << 20;

pub struct Cutter {
    documents: InputDocuments,
    rules: Arc<ReadRules>,
    space: Arc<SwapSpace>,
    window: usize,
    /// Whether to frame what has come, and not wait for a full window.
    eager: bool,
    active: Option<Active>,
    opened: u64,
    pub resumption: Option<Resumption>,
}

struct Active {
    readable: Readable,
    /// Read but not yet planned.
    rest: Cursor<Vec<u8>>,
    ended: bool,
    failure: Option<io::Error>,
    in_record: bool,
    keep_bookmarks: bool,
}

impl Cutter {
    pub fn new(
        documents: InputDocuments,
        rules: Arc<ReadRules>,
        space: Arc<SwapSpace>,
        eager: bool,
    ) -> Self {
        let window = rules.options.window_size.unwrap_or(WINDOW);

        Self { documents, rules, space, window, eager, active: None, opened: 0, resumption: None }
    }

    /// Fills and plans `batch`, unless all input has been read.
    pub fn cut(&mut self, batch: &mut InputBatch) -> bool {
        batch.plan.reset(self.active.as_ref().is_some_and(|active| active.in_record));
        (batch.filled, batch.consumed, batch.charset, batch.opened, batch.closed) =
            (0, 0, None, None, None);
        if batch.buffer.len() > 4 * self.window.max(WINDOW) {
            batch.buffer = Vec::new();
        }
        batch.framing = self.active.as_ref().and_then(Active::save);
        if self.active.is_none() && !self.open(batch) {
            return false;
        }
        let most = self.rules.settings.limits.value_size.0.max(LOOKAHEAD) + 4 * WINDOW;
        match self.active.as_mut().map(|active| active.cut(batch, self.window, most, self.eager)) {
            Some(true) => {}
            _ => batch.closed = Some(self.active.take().map(Active::close).unwrap_or_default()),
        }
        batch.progress = self.documents.progress.load(Relaxed);
        true
    }

    fn open(&mut self, batch: &mut InputBatch) -> bool {
        let Some((name, document)) = self.documents.next() else { return false };
        let (records, plan) = (&self.rules.settings.records, &mut batch.plan);
        if self.opened == 0
            && records.force_single
            && let Some(flag) = records.watching_flag()
        {
            plan.faults
                .raise(Code::ForceSingleIgnored, 0, || format!("{flag} wins over --force-single"));
        }
        let opened = batch.opened.insert(OpenedInput::new(name, self.opened, &self.rules));
        self.opened += 1;
        let opening = match document {
            Ok(document) => opening::open(document, opened, &self.space, &mut plan.faults),
            Err(error) => Ok(Opening::Failed(error)),
        };
        match opening {
            Ok(Opening::Readable(readable)) => {
                let keep_bookmarks = opened.is_plain && self.rules.options.keep_bookmarks;
                let mut active = Active {
                    readable,
                    rest: Cursor::default(),
                    ended: false,
                    failure: None,
                    in_record: false,
                    keep_bookmarks,
                };
                opened.resumed = self.resumption.take();
                match opened
                    .resumed
                    .as_ref()
                    .map_or(Ok(()), |resumed| active.restore(resumed, plan))
                {
                    Ok(()) => {
                        self.active = Some(active);
                        return true;
                    }
                    Err(error) => raise_failure(&error, 0, &mut plan.faults),
                }
            }
            Ok(Opening::Blank) => return true,
            Ok(Opening::Unknown(seeming, start)) => {
                plan.faults.raise(Code::InputUnknownType, 0, || {
                    format!("the input is of no type that can be read: {seeming}")
                });
                (batch.filled, batch.buffer) = (start.len(), start);
            }
            Ok(Opening::Failed(error)) => raise_failure(&error, 0, &mut plan.faults),
            Err(invalid) => batch.invalid = Some(invalid),
        }
        plan.stop();
        true
    }
}

impl Active {
    fn save(&self) -> Option<Framing> {
        let Readable { text, framer, .. } = Some(&self.readable).filter(|_| self.keep_bookmarks)?;
        Some(Framing { charset: text.save()?, framer: framer.save()?, in_record: self.in_record })
    }

    fn restore(
        &mut self,
        resumed: &Resumption,
        plan: &mut recordmill_core::Plan,
    ) -> io::Result<()> {
        let (Framing { framer, charset, in_record }, mut file) =
            (resumed.bookmark.framing.clone(), std::fs::File::open(&resumed.path)?);
        io::Seek::seek(&mut file, io::SeekFrom::Start(resumed.bookmark.byte))?;
        self.readable.text.restore(Box::new(file), charset);
        self.readable.framer.restore(framer, plan).ok_or_else(|| {
            io::Error::other("the journal's place in it is damaged; give --restart")
        })?;
        self.in_record = in_record;
        plan.reset(in_record);
        Ok(())
    }

    /// Says whether the input goes on. A window grows until the framer gets somewhere with it.
    fn cut(&mut self, batch: &mut InputBatch, window: usize, most: usize, eager: bool) -> bool {
        let mut wanted = window + self.rest_len().min(window);
        let mut least = if eager { self.rest_len() + 1 } else { wanted };
        let (last, exhausted) = loop {
            self.fill(batch, least.min(wanted), wanted);
            let Readable { text, framer, raw, .. } = &mut self.readable;
            let exhausted = self.ended && self.rest.position() == self.rest.get_ref().len() as u64;
            let last = exhausted && self.failure.is_none();
            let bytes = &batch.buffer[..batch.filled];
            let bytes = if *raw || last { bytes } else { whole_characters(bytes) };
            batch.consumed =
                framer.frame(Window { bytes, last, charset: text.charset }, &mut batch.plan);
            if batch.consumed > 0 || exhausted || batch.plan.is_stopped() || batch.plan.is_full() {
                break (last, exhausted);
            }
            if batch.filled >= most {
                let limit = batch.plan.value_size();
                batch.plan.faults.exceed(Code::LimitValueSize, 0, "what begins here is", limit);
                batch.plan.stop();
                break (last, exhausted);
            }
            let doubled = most.min(2 * batch.filled);
            wanted = wanted.max(doubled);
            least = if eager && batch.filled < RESCANNED { batch.filled + 1 } else { doubled };
        };
        let Readable { text, raw, line_break, .. } = &mut self.readable;
        if text.warning.is_some() {
            let first = Encoding::ascii_valid_up_to(&batch.buffer[..batch.consumed]);
            let due = text.warning.take_if(|_| first < batch.consumed);
            batch.remark = due.map(|(code, message)| Fault::new(code, first, message));
        }
        (batch.charset, batch.line_break) = ((!*raw).then_some(text.charset), *line_break);
        self.in_record = batch.plan.in_record();
        if batch.plan.is_stopped() || last && batch.consumed == batch.filled {
            return false;
        }
        if exhausted && batch.consumed == 0 && !batch.plan.is_full() {
            let failure =
                self.failure.take().unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into());
            raise_failure(&failure, batch.filled, &mut batch.plan.faults);
            batch.plan.stop();
            return false;
        }
        self.put_back(&batch.buffer[batch.consumed..batch.filled]);
        true
    }

    /// Reads until the batch holds `least` bytes, taking up to `wanted` if they are at hand.
    fn fill(&mut self, batch: &mut InputBatch, least: usize, wanted: usize) {
        if batch.buffer.len() < wanted {
            batch.buffer.reserve_exact(wanted - batch.buffer.len());
            batch.buffer.resize(wanted, 0);
        }
        while batch.filled < least {
            let free = &mut batch.buffer[batch.filled..wanted];
            if self.rest_len() > 0 {
                batch.filled += self.rest.read(free).unwrap_or(0);
                continue;
            } else if self.ended {
                return;
            }
            self.rest = Cursor::default();
            match self.readable.text.read(free) {
                Ok(len) => (batch.filled, self.ended) = (batch.filled + len, len == 0),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => (self.failure, self.ended) = (Some(error), true),
            }
        }
    }

    /// If all of it came from `rest`, that is only wound back, however long it is.
    fn put_back(&mut self, unplanned: &[u8]) {
        match self.rest.position().checked_sub(unplanned.len() as u64) {
            Some(position) => self.rest.set_position(position),
            None => self.rest = Cursor::new(unplanned.into()),
        }
    }

    fn rest_len(&self) -> usize {
        self.rest.get_ref().len() - self.rest.position() as usize
    }

    fn close(mut self) -> InputFacts {
        let mut facts = self.readable.framer.facts();
        if !self.readable.raw {
            facts.encoding = Some(self.readable.text.charset.name());
        }
        facts
    }
}

/// The bytes without a last UTF-8 character that is not complete.
fn whole_characters(bytes: &[u8]) -> &[u8] {
    let tail = bytes.iter().rev().take(3).position(|&byte| byte & 0xC0 != 0x80);
    let cut =
        tail.filter(|&after| bytes[bytes.len() - 1 - after].leading_ones() as usize > after + 1);
    &bytes[..bytes.len() - cut.map_or(0, |after| after + 1)]
}

fn raise_failure(error: &io::Error, at: usize, faults: &mut Faults) {
    if error.get_ref().is_some_and(|cause| cause.is::<RatioExceeded>()) {
        faults.raise(Code::LimitDecompressionRatio, at, || error.to_string());
    } else {
        let is_foreign = error.kind() == io::ErrorKind::Unsupported;
        let code = if is_foreign { Code::InputUnknownType } else { Code::InputUnreadable };
        faults.raise(code, at, || format!("cannot read the input: {error}"));
    }
}
