//! The serial stage of reading: it reads each input, and has its framer plan one batch after the other,
//! or join the stretch that a fork has planned.
//!
//! A batch holds bytes of one document only. What the framer leaves unplanned at the end of a batch
//! is the start of the next.

use std::collections::BTreeSet;
use std::io::{self, Cursor, Read};
use std::sync::Arc;

use recordmill_core::{Charset, Code, Fault, InputFacts, Plan, Window, scan};
use recordmill_parsers::ReadRules;
use recordmill_store::SwapSpace;

use super::batch::{InputBatch, grow_buffer};
use super::bookmark::{FramingState, Resumption};
use super::container::InputDocuments;
use super::document::{NamedDocument, stored_rows};
use super::input_error::{InputError, raise_read_failure};
use super::opened_input::OpenedInput;
use super::opening::{self, Opening, ReadableDocument};
use super::place_tracker::{BatchEncoding, PlaceTracker};
use super::random_access::RandomAccess;
use super::stretch::{ForkedDocument, FramedStretch, PlainText};

/// The bytes of a batch: few enough that they and their records stay in one core's cache.
pub(super) const WINDOW_LEN: usize = 256 << 10;

/// Forks start only if more than this many windows of the file are left. Once they have stopped,
/// they pause for this many windows, and each further pause is twice as long.
const MIN_FORKED_WINDOWS: u64 = 4;

/// Past this length, a stream's window must double before it is framed again. Otherwise a long
/// value that comes in small reads would be scanned over and over.
const MAX_RESCAN_LEN: usize = 16 << 10;

/// No framer looks further ahead than this for anything but the end of a value.
const MAX_LOOKAHEAD: usize = 4 << 20;

/// How much is read before a batch is framed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FillPolicy {
    FullWindow,
    /// For a pipe, whose records should leave as they come.
    WhatHasArrived,
}

#[derive(Clone, Copy)]
struct WindowRules {
    initial_len: usize,
    /// A window grows up to this length while the framer can plan nothing in it.
    max_len: usize,
    fill_policy: FillPolicy,
}

pub(super) struct BatchCutter {
    documents: InputDocuments,
    rules: Arc<ReadRules>,
    space: Arc<SwapSpace>,
    window: WindowRules,
    /// Absent between two documents.
    current: Option<DocumentCutter>,
    documents_opened: u64,
    resumption: Option<Resumption>,
    /// The numbers of the files to read, if not all.
    wanted_files: Option<BTreeSet<u64>>,
}

impl BatchCutter {
    pub fn new(
        documents: InputDocuments,
        rules: &Arc<ReadRules>,
        space: &Arc<SwapSpace>,
        fill_policy: FillPolicy,
        window_len: usize,
    ) -> Self {
        let window = WindowRules {
            initial_len: window_len,
            max_len: rules.settings.limits.value_size.0.max(MAX_LOOKAHEAD) + 4 * WINDOW_LEN,
            fill_policy,
        };
        Self {
            documents,
            rules: rules.clone(),
            space: space.clone(),
            window,
            current: None,
            documents_opened: 0,
            resumption: None,
            wanted_files: None,
        }
    }

    /// Makes the next document, which must be a plain file, begin in its middle.
    pub fn resume(&mut self, resumption: Resumption) {
        self.resumption = Some(resumption);
    }

    pub fn select_files(&mut self, files: BTreeSet<u64>) {
        self.wanted_files = Some(files);
    }

    /// Fills and plans `batch`. Returns false if all input has been read.
    pub fn cut(&mut self, batch: &mut InputBatch) -> bool {
        self.cut_at_most(batch, u64::MAX)
    }

    /// Works as [`Self::cut`] does, but plans no segment or row that begins at `len` or later.
    pub fn cut_at_most(&mut self, batch: &mut InputBatch, len: u64) -> bool {
        self.reset(batch);
        batch.plan.end_at(len.try_into().unwrap_or(usize::MAX));
        if self.current.is_none() {
            let Some(document) = self.documents.next_document() else { return false };
            self.current = self.open(document, batch);
        }
        match &mut self.current {
            Some(current) => {
                if current.cut(batch, self.window) == DocumentProgress::Ended {
                    batch.closed = self.current.take().map(DocumentCutter::into_facts);
                }
            }
            None => batch.closed = Some(InputFacts::default()),
        }
        batch.progress = self.documents.bytes_read();
        true
    }

    /// Where in its file the next batch begins, if a stretch could be joined there.
    pub fn plain_offset(&self) -> Option<u64> {
        let current = self.current.as_ref()?;
        current.plain_source().map(|_| current.offset)
    }

    /// Where forks should begin, if it is time to try them.
    pub fn start_for_forks(&mut self) -> Option<u64> {
        let least_len = MIN_FORKED_WINDOWS * self.window.initial_len as u64;
        let current = self.current.as_mut()?;
        let (source, _) = current.plain_source()?;
        let is_due =
            current.offset >= current.next_fork_offset && current.offset + least_len < source.len();
        (is_due && current.document.framer.fork().is_some()).then_some(current.offset)
    }

    /// Keeps forks from starting for a while, which doubles with each call.
    pub fn pause_forks(&mut self) {
        if let Some(current) = &mut self.current {
            current.fork_pause =
                (2 * current.fork_pause).max(MIN_FORKED_WINDOWS * self.window.initial_len as u64);
            current.next_fork_offset = current.offset + current.fork_pause;
        }
    }

    /// A fork of the current document's framer, if forks can read that document.
    pub fn fork(&self) -> Option<ForkedDocument> {
        let current = self.current.as_ref()?;
        let (source, text) = current.plain_source()?;
        let ReadableDocument { framer, line_break, .. } = &current.document;
        Some(ForkedDocument {
            fork: framer.fork()?,
            source: source.clone(),
            text,
            in_record: current.in_record,
            line_break: *line_break,
        })
    }

    /// Takes `batch`, which holds the stretch, as the next one, and goes on after it. Returns false,
    /// and stays where it is, if the fork has guessed a wrong start or state.
    pub fn join(&mut self, stretch: FramedStretch, batch: &mut InputBatch) -> bool {
        let Some(current) = &mut self.current else { return false };
        let Some((source, _)) = current.plain_source() else { return false };
        let rest_start = current.offset + batch.consumed as u64;
        let source = source.clone();
        batch.framing = current.framing_state();
        let is_next =
            stretch.bytes.start == current.offset && stretch.starts_in_record == current.in_record;
        if !is_next || !current.document.framer.join(stretch.fork) {
            return false;
        }
        current.offset = rest_start;
        current.in_record = batch.plan.in_record();
        current.unplanned = Cursor::default();
        current.is_read_to_end = false;
        current.document.text.resume(self.documents.reopen_at(&source, rest_start), None);
        batch.progress = self.documents.bytes_read();
        true
    }

    fn reset(&self, batch: &mut InputBatch) {
        batch.clear(self.window.initial_len.max(WINDOW_LEN));
        batch.plan.reset(self.current.as_ref().is_some_and(|current| current.in_record));
        batch.framing = self.current.as_ref().and_then(DocumentCutter::framing_state);
    }

    /// Begins a document in `batch`. Returns nothing if it is blank, is not wanted or cannot be read.
    fn open(&mut self, named: NamedDocument, batch: &mut InputBatch) -> Option<DocumentCutter> {
        let plan = &mut batch.plan;
        let records = &self.rules.settings.records;
        if self.documents_opened == 0
            && records.force_single
            && let Some(flag) = records.change_rule_flag()
        {
            plan.faults
                .raise(Code::ForceSingleIgnored, 0, || format!("{flag} wins over --force-single"));
        }
        let opened =
            batch.opened.insert(OpenedInput::new(named.name, self.documents_opened, &self.rules));
        self.documents_opened += 1;
        opened.file_number = self.documents.file_number();
        if self.wanted_files.as_ref().is_some_and(|files| !files.contains(&opened.file_number)) {
            return None;
        }

        let mut random_access = None;
        let opening = match named.document {
            Ok(mut document) => {
                random_access = document.random_access.take();
                opening::open(document, opened, &self.space, &mut plan.faults)
            }
            Err(error) => Ok(Opening::Failed(error)),
        };
        match opening {
            Ok(Opening::Readable(document)) => {
                match self.start(document, random_access, opened, plan) {
                    Ok(cutter) => return Some(cutter),
                    Err(error) => raise_read_failure(&error, 0, &mut plan.faults),
                }
            }
            Ok(Opening::Blank) => return None,
            Ok(Opening::UnknownType { hint, start }) => {
                plan.faults.raise(Code::InputUnknownType, 0, || {
                    format!("the input is of no type that can be read: {hint}")
                });
                batch.filled = start.len();
                batch.buffer = start;
            }
            Ok(Opening::Failed(error)) => raise_read_failure(&error, 0, &mut plan.faults),
            Err(invalid) => batch.invalid_settings = Some(invalid),
        }
        plan.stop();
        None
    }

    fn start(
        &mut self,
        document: ReadableDocument,
        random_access: Option<RandomAccess>,
        opened: &mut OpenedInput,
        plan: &mut Plan,
    ) -> io::Result<DocumentCutter> {
        opened.resumption = self.resumption.take();
        let resumed = opened.resumption.as_ref();
        let byte = resumed.map_or(opened.bom_len, |resumption| resumption.bookmark.byte);
        let marked_bytes = self.rules.options.marked_bytes.clone();
        // Place marks and source envelopes depend on all earlier input, which a fork has not seen.
        let may_fork = marked_bytes.is_none() && !self.rules.options.keep_source;
        let mut cutter = DocumentCutter {
            random_access: random_access.filter(|_| may_fork),
            offset: byte,
            next_fork_offset: 0,
            fork_pause: 0,
            document,
            unplanned: Cursor::default(),
            is_read_to_end: false,
            failure: None,
            in_record: false,
            keeps_bookmarks: opened.is_plain && self.rules.options.keep_bookmarks,
            places: marked_bytes.map(|wanted| PlaceTracker { wanted, byte }),
        };
        if let Some(resumption) = &opened.resumption {
            cutter.resume(resumption, plan)?;
        }
        Ok(cutter)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum DocumentProgress {
    GoesOn,
    Ended,
}

/// Cuts one document into batches.
struct DocumentCutter {
    document: ReadableDocument,
    /// Bytes that have been read but not yet planned.
    unplanned: Cursor<Vec<u8>>,
    /// Whether the stream has ended or failed.
    is_read_to_end: bool,
    /// The stream's failure, which is reported once the bytes before it have been planned.
    failure: Option<io::Error>,
    in_record: bool,
    keeps_bookmarks: bool,
    /// Present only if values are to be marked with their places.
    places: Option<PlaceTracker>,
    /// Present if forks may read the document.
    random_access: Option<RandomAccess>,
    /// Where the next batch begins. That is a place in the file only while its text is plain.
    offset: u64,
    /// Forks do not start before this offset.
    next_fork_offset: u64,
    /// The length in bytes of the forks' latest pause.
    fork_pause: u64,
}

impl DocumentCutter {
    /// What forks would read from, if they can read the document at this point.
    fn plain_source(&self) -> Option<(&RandomAccess, PlainText)> {
        let text = self.document.text.plain_text().filter(|_| self.failure.is_none())?;
        let source = self.random_access.as_ref()?;
        let text = if self.document.is_raw { PlainText::Raw } else { text };
        Some((source, text))
    }

    /// What a bookmark at the start of the next batch needs, if one can be set there.
    fn framing_state(&self) -> Option<FramingState> {
        let ReadableDocument { text, framer, .. } = &self.document;
        if !self.keeps_bookmarks || !text.can_resume() {
            return None;
        }
        Some(FramingState {
            framer: framer.save()?,
            charset: text.decided_charset(),
            in_record: self.in_record,
        })
    }

    fn resume(&mut self, resumption: &Resumption, plan: &mut Plan) -> io::Result<()> {
        let FramingState { framer, charset, in_record } = resumption.bookmark.framing.clone();
        let rest = (resumption.open_at)(resumption.bookmark.byte)?;
        let stream = if self.document.has_typed_rows { stored_rows(rest) } else { rest };
        self.document.text.resume(stream, charset);
        self.document.framer.restore(framer, plan).ok_or(InputError::DamagedBookmark)?;
        self.in_record = in_record;
        plan.reset(in_record);
        Ok(())
    }

    fn cut(&mut self, batch: &mut InputBatch, window: WindowRules) -> DocumentProgress {
        self.fill_and_frame(batch, window);
        self.hand_over_charset_warning(batch);
        batch.charset = if self.document.is_raw { None } else { Some(self.document.text.charset) };
        batch.line_break = self.document.line_break;
        batch.has_typed_rows = self.document.has_typed_rows;
        self.in_record = batch.plan.in_record();
        self.offset += batch.consumed as u64;

        if batch.plan.is_stopped() || self.is_at_clean_end() && batch.consumed == batch.filled {
            return DocumentProgress::Ended;
        }
        let is_stuck = self.is_exhausted() && batch.consumed == 0 && !batch.plan.is_full();
        if is_stuck {
            let failure =
                self.failure.take().unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into());
            raise_read_failure(&failure, batch.filled, &mut batch.plan.faults);
            batch.plan.stop();
            return DocumentProgress::Ended;
        }
        self.put_back(&batch.buffer[batch.consumed..batch.filled]);
        DocumentProgress::GoesOn
    }

    /// Grows the window until the framer gets somewhere with it.
    fn fill_and_frame(&mut self, batch: &mut InputBatch, window: WindowRules) {
        let is_eager = window.fill_policy == FillPolicy::WhatHasArrived;
        let mut wanted_len = window.initial_len + self.unplanned_len().min(window.initial_len);
        let mut min_len = if is_eager { self.unplanned_len() + 1 } else { wanted_len };
        loop {
            self.fill(batch, min_len.min(wanted_len), wanted_len);
            self.frame(batch);
            let plan = &mut batch.plan;
            if batch.consumed > 0 || self.is_exhausted() || plan.is_stopped() || plan.is_full() {
                return;
            }
            if batch.filled >= window.max_len {
                let limit = plan.value_size();
                plan.faults.raise_limit(Code::LimitValueSize, 0, "what begins here is", limit);
                plan.stop();
                return;
            }
            let doubled = window.max_len.min(2 * batch.filled);
            wanted_len = wanted_len.max(doubled);
            min_len =
                if is_eager && batch.filled < MAX_RESCAN_LEN { batch.filled + 1 } else { doubled };
        }
    }

    /// Reads until the batch holds `min_len` bytes, taking up to `wanted_len` if they are at hand.
    fn fill(&mut self, batch: &mut InputBatch, min_len: usize, wanted_len: usize) {
        grow_buffer(&mut batch.buffer, wanted_len);
        while batch.filled < min_len {
            let free = &mut batch.buffer[batch.filled..wanted_len];
            if self.unplanned_len() > 0 {
                batch.filled += self.unplanned.read(free).unwrap_or(0);
                continue;
            }
            if self.is_read_to_end {
                return;
            }
            self.unplanned = Cursor::default();
            match self.document.text.read(free) {
                Ok(0) => self.is_read_to_end = true,
                Ok(len) => batch.filled += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    self.failure = Some(error);
                    self.is_read_to_end = true;
                }
            }
        }
    }

    fn frame(&mut self, batch: &mut InputBatch) {
        let last = self.is_at_clean_end();
        let mut bytes = &batch.buffer[..batch.filled];
        if !self.document.is_raw && !last {
            bytes = whole_characters(bytes);
        }
        let window = Window { bytes, last, charset: self.document.text.charset };
        let encoding = self.batch_encoding();
        if let Some(places) = &self.places {
            batch.plan.faults.marker = places.marker(bytes, encoding);
        }
        batch.consumed = self.document.framer.frame(window, &mut batch.plan);
        if let Some(places) = &mut self.places {
            places.advance(bytes, batch.consumed, encoding);
        }
    }

    fn batch_encoding(&self) -> BatchEncoding {
        let charset = self.document.text.charset;
        if self.document.has_typed_rows {
            BatchEncoding::TypedRows
        } else if self.document.is_raw || charset == Charset::Utf8 {
            BatchEncoding::Unchanged
        } else {
            BatchEncoding::DecodedFrom(charset)
        }
    }

    /// The warning goes with the batch that plans the first character beyond ASCII, and points at it.
    fn hand_over_charset_warning(&mut self, batch: &mut InputBatch) {
        let warning = &mut self.document.text.warning;
        if warning.is_none() {
            return;
        }
        let ascii_len = scan::ascii_len(&batch.buffer[..batch.consumed]);
        if ascii_len < batch.consumed {
            batch.charset_warning =
                warning.take().map(|(code, message)| Fault::new(code, ascii_len, message));
        }
    }

    /// Keeps bytes for the next batch. If they all came from `unplanned`, that is only wound back,
    /// so that a long remainder is not copied again and again.
    fn put_back(&mut self, bytes: &[u8]) {
        match self.unplanned.position().checked_sub(bytes.len() as u64) {
            Some(position) => self.unplanned.set_position(position),
            None => self.unplanned = Cursor::new(bytes.into()),
        }
    }

    fn unplanned_len(&self) -> usize {
        self.unplanned.get_ref().len() - self.unplanned.position() as usize
    }

    /// Whether no bytes are left but those in the current batch.
    fn is_exhausted(&self) -> bool {
        self.is_read_to_end && self.unplanned_len() == 0
    }

    /// Whether the current batch holds the true end of the document.
    fn is_at_clean_end(&self) -> bool {
        self.is_exhausted() && self.failure.is_none()
    }

    fn into_facts(mut self) -> InputFacts {
        let mut facts = self.document.framer.facts();
        if !self.document.is_raw {
            facts.encoding = Some(self.document.text.charset.name());
        }
        facts
    }
}

/// Returns the bytes without a last UTF-8 character that is not complete.
pub(super) fn whole_characters(bytes: &[u8]) -> &[u8] {
    let is_lead = |byte: &u8| byte & 0xC0 != 0x80;
    let Some(continuations) = bytes.iter().rev().take(3).position(is_lead) else { return bytes };
    let last_start = bytes.len() - 1 - continuations;
    // A lead byte begins with as many ones as its character has bytes.
    let full_len = bytes[last_start].leading_ones() as usize;
    if full_len > continuations + 1 { &bytes[..last_start] } else { bytes }
}
