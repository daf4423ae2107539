//! One reading of a file: a background thread that fills the record cache.
//!
//! The thread holds the session only weakly, so it stops once no tab has the session and the last
//! request for it is answered.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;

use recordmill_core::Format;
use recordmill_engine::read::{FrameScan, RecordEntry};
use recordmill_engine::table_export::table_names;
use recordmill_engine::{Error, Profile, Reader};
use recordmill_parsers::{ReadRules, ValidationLevel};
use recordmill_tools::starter::{Starter, learn};

use crate::choices::RecordChoices;
use crate::error::{ViewerError, ViewerResult};
use crate::places::LoopPlaces;
use crate::record_cache::RecordCache;
use crate::sync::lock;
use crate::viewed_file::{FileRef, ViewedFile};
use crate::watched_files::WatchedFiles;

/// What a session is to read, and how.
pub struct SessionPlan {
    pub number: u64,
    pub reference: FileRef,
    pub file: Arc<ViewedFile>,
    pub choices: RecordChoices,
    pub base_profile: Profile,
}

pub struct ViewSession {
    /// The page tells by this that its file has been read again.
    pub number: u64,
    pub reference: FileRef,
    pub file: Arc<ViewedFile>,
    pub choices: RecordChoices,
    /// The profile with the choices applied.
    pub profile: Profile,
    /// What has been learned from the file, if the choices ask for that.
    pub learned: Option<Starter>,
    /// What the cache is filled by. It has no mapping and no table.
    pub reading_profile: Profile,
    pub rules: Arc<ReadRules>,
    /// The file, with its profile, its schema and its lookup tables.
    pub watched: WatchedFiles,
    /// The places of the loops in the message that was shown last.
    pub loop_places: Mutex<Option<Arc<LoopPlaces>>>,
    cache: Mutex<RecordCache>,
}

impl ViewSession {
    /// Begins to read. Choices that do not fit the file are refused here, not in the background.
    pub fn start(plan: SessionPlan) -> ViewerResult<Arc<Self>> {
        let SessionPlan { number, reference, file, choices, mut base_profile } = plan;
        let mut learned = None;
        if choices.learns_layout {
            let starter = learn(vec![Box::new(|| Ok(file.input()))], &base_profile, None)?;
            let limits = base_profile.settings.limits;
            base_profile = Profile::parse(&starter.profile)?;
            base_profile.settings.limits = limits;
            learned = Some(starter);
        }
        let profile = choices.apply(&base_profile);
        let watched = watch_definitions(file.watched.clone(), &profile);
        let space = profile.swap_space();
        let (scan, mut first_document) =
            FrameScan::begin(file.input(), &profile.rules()?.into(), &space);
        if let Some(invalid) = scan.into_invalid_settings() {
            return Err(profile.explain(invalid).into());
        }
        let format = first_document.as_ref().and_then(|input| input.format);
        let reading_profile = reading_profile(&profile, format);
        let rules = Arc::new(reading_profile.rules()?);
        let reader = Reader::new([file.input()], &reading_profile)?;
        if let Some(document) = &mut first_document {
            document.rules = rules.clone();
        }

        let session = Arc::new(Self {
            number,
            reference,
            file,
            choices,
            profile,
            learned,
            reading_profile,
            rules,
            watched,
            loop_places: Mutex::default(),
            cache: Mutex::new(RecordCache::new(&space, first_document)),
        });
        let weak_session = Arc::downgrade(&session);
        thread::Builder::new()
            .name("recordmill-view".into())
            .spawn(move || load(reader, &weak_session))?;
        Ok(session)
    }

    /// An empty session in this one's place, which says why its changed files cannot be read. It
    /// waits for their next change.
    pub fn failed(&self, number: u64, error: &ViewerError) -> Arc<Self> {
        let mut cache = RecordCache::new(&self.profile.swap_space(), None);
        cache.failure = Some(error.for_page());
        cache.is_done = true;
        Arc::new(Self {
            number,
            reference: self.reference.clone(),
            file: self.file.clone(),
            choices: self.choices.clone(),
            profile: self.profile.clone(),
            learned: None,
            reading_profile: self.reading_profile.clone(),
            rules: self.rules.clone(),
            watched: self.watched.renewed(),
            loop_places: Mutex::default(),
            cache: Mutex::new(cache),
        })
    }

    /// Whether nothing has ended its reading early.
    pub fn is_sound(&self) -> bool {
        self.cache().failure.is_none()
    }

    /// Locks the cache. Reading waits for as long as the guard is held.
    pub fn cache(&self) -> MutexGuard<'_, RecordCache> {
        lock(&self.cache)
    }

    /// Reads a text from the cache. It takes the lock for each read, so that reading can go on.
    pub fn text_reader(&self, text: Range<u64>) -> impl Read + '_ {
        CachedTextReader { session: self, rest: text }
    }

    fn add_record(&self, entry: &RecordEntry<'_>) -> Result<(), Error> {
        let text_start = self.cache().texts_end();
        match entry.text {
            // The lock is taken for each piece, so that a giant record does not hold up the page.
            Ok(text) => text.for_each_piece(|piece| self.write(|cache| cache.push_text(piece)))?,
            Err(reason) => self.write(|cache| cache.push_text(reason.message.as_bytes()))?,
        }
        self.write(|cache| cache.finish_record(entry, text_start))
    }

    fn write(&self, write: impl FnOnce(&mut RecordCache) -> io::Result<()>) -> Result<(), Error> {
        let mut cache = self.cache();
        write(&mut cache).map_err(|cause| Error::swap(cause, cache.space()))
    }
}

fn watch_definitions(mut watched: WatchedFiles, profile: &Profile) -> WatchedFiles {
    let settings = &profile.settings;
    for path in
        settings.file.iter().chain(&settings.input.schema).chain(settings.map.tables.values())
    {
        watched.add(path);
    }
    watched
}

fn reading_profile(profile: &Profile, format: Option<Format>) -> Profile {
    let mut reading = profile.clone().reading_only(ValidationLevel::Elements).keep_envelopes(true);
    reading.options.keep_bookmarks = true;
    // The page lists the input's own records, which a table's rows have no place in.
    let records = &mut reading.settings.records;
    let has_table = !records.table.is_empty();
    records.table = Default::default();
    // For X12 an empty choice means whole interchanges, which is made explicit here.
    if format == Some(Format::X12) {
        records.each.get_or_insert(if has_table { "message" } else { "interchange" }.into());
    }
    reading
}

/// The body of the background thread.
fn load(mut reader: Reader, session: &Weak<ViewSession>) {
    let for_faults = session.clone();
    reader.on_diagnostic(move |fault| {
        if let Some(session) = for_faults.upgrade()
            && let Err(error) = session.write(|cache| cache.faults.add(fault))
        {
            session.cache().failure = Some(error.to_string());
        }
    });
    let for_progress = session.clone();
    reader.on_progress(move |bytes| {
        if let Some(session) = for_progress.upgrade() {
            session.cache().bytes_read = bytes;
        }
    });

    let outcome = load_records(&mut reader, session);
    let Some(session) = session.upgrade() else { return };
    let report = reader.report();
    let tables = table_names(&session.profile, &report).unwrap_or_default();
    let mut cache = session.cache();
    cache.tables = tables;
    cache.left_out = report.left_out;
    cache.is_done = true;
    if let Err(error) = outcome {
        cache.failure = Some(ViewerError::from(error).for_page());
    }
}

fn load_records(reader: &mut Reader, session: &Weak<ViewSession>) -> Result<(), Error> {
    while let Some(entry) = reader.stream().next_entry()? {
        let Some(session) = session.upgrade() else { break };
        session.add_record(&entry)?;
    }
    Ok(())
}

struct CachedTextReader<'a> {
    session: &'a ViewSession,
    rest: Range<u64>,
}

impl Read for CachedTextReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.session.cache().read_text(&self.rest, buffer)?;
        self.rest.start += len as u64;
        Ok(len)
    }
}
