//! One reading of a file: a background thread that fills the record cache.
//!
//! The thread holds the session only weakly, so it stops once the session has been replaced and
//! the last request for it is answered.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;

use recordmill_core::Format;
use recordmill_engine::read::{FrameScan, RecordEntry};
use recordmill_engine::{Error, Profile, Reader};
use recordmill_parsers::ValidationLevel;

use crate::choices::RecordChoices;
use crate::error::ViewerResult;
use crate::record_cache::RecordCache;
use crate::sync::lock;
use crate::viewed_file::ViewedFile;

pub struct ViewSession {
    pub file: ViewedFile,
    pub choices: RecordChoices,
    /// The viewer's profile with the choices applied.
    pub profile: Profile,
    cache: Mutex<RecordCache>,
}

impl ViewSession {
    /// Begins to read. Choices that do not fit the file are refused here, not in the background.
    pub fn start(
        file: ViewedFile,
        choices: RecordChoices,
        viewer_profile: &Profile,
    ) -> ViewerResult<Arc<Self>> {
        let profile = choices.apply(viewer_profile);
        let mut reading_profile =
            profile.clone().reading_only(ValidationLevel::Elements).keep_envelopes(true);
        // The page shows the input's own records, which a table's rows have no place in.
        reading_profile.settings.records.table = Default::default();
        let space = profile.swap_space();
        let rules = Arc::new(reading_profile.rules()?);
        let (scan, first_document) = FrameScan::begin(file.input(), &rules, &space);
        if let Some(invalid) = scan.into_invalid_settings() {
            return Err(profile.explain(invalid).into());
        }
        // For X12 an empty choice means whole interchanges, which is made explicit here.
        if first_document.as_ref().is_some_and(|input| input.format == Some(Format::X12)) {
            reading_profile.settings.records.each.get_or_insert("interchange".into());
        }
        let reader = Reader::new([file.input()], &reading_profile)?;

        let cache = Mutex::new(RecordCache::new(&space, first_document));
        let session = Arc::new(Self { file, choices, profile, cache });
        let weak_session = Arc::downgrade(&session);
        thread::Builder::new()
            .name("recordmill-view".into())
            .spawn(move || load(reader, &weak_session))?;
        Ok(session)
    }

    /// Locks the cache. Reading waits for as long as the guard is held.
    pub fn cache(&self) -> MutexGuard<'_, RecordCache> {
        lock(&self.cache)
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

/// The body of the background thread.
fn load(mut reader: Reader, session: &Weak<ViewSession>) {
    let for_faults = session.clone();
    reader.on_diagnostic(move |fault| {
        if let Some(session) = for_faults.upgrade() {
            session.cache().add_fault(fault);
        }
    });
    let for_progress = session.clone();
    reader.on_progress(move |bytes| {
        if let Some(session) = for_progress.upgrade() {
            session.cache().bytes_read = bytes;
        }
    });

    let outcome = load_records(&mut reader, session);
    if let Some(session) = session.upgrade() {
        let mut cache = session.cache();
        cache.report = Some(reader.report());
        cache.failure = outcome.err();
    }
}

fn load_records(reader: &mut Reader, session: &Weak<ViewSession>) -> Result<(), Error> {
    while let Some(entry) = reader.stream().next_entry()? {
        let Some(session) = session.upgrade() else { break };
        session.add_record(&entry)?;
    }
    Ok(())
}
