//! Opens files for the tabs, by the profile that the viewer was started with.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use recordmill_engine::input::InputSource;
use recordmill_engine::{Error, Input, Profile};
use recordmill_jobs::history::JobHistory;

use crate::choices::RecordChoices;
use crate::error::{ViewerError, ViewerResult};
use crate::session::{SessionPlan, ViewSession};
use crate::sync::lock;
use crate::tab::Tabs;
use crate::viewed_file::{FileRef, ViewedFile, typed_path};

/// The tab that holds the reading of the first file until a page takes it over.
const START_TAB: &str = "";

type ProfileLoader = dyn Fn() -> Result<Profile, Error> + Send + Sync;

pub struct Viewer {
    /// Gives the profile as it is now, with the command's flags.
    load_profile: Box<ProfileLoader>,
    /// That profile as it was at the start.
    pub(crate) first_profile: Profile,
    /// The file that a new tab shows. The viewer keeps it, since it may be a copy of its standard input.
    pub(crate) first_file: Option<(FileRef, Arc<ViewedFile>)>,
    pub(crate) tabs: Tabs,
    /// Lets only one replay run at a time.
    pub(crate) replay_lock: Mutex<()>,
    /// The copies by their numbers. Each lasts for as long as some tab has it.
    copies: Mutex<HashMap<u64, Weak<ViewedFile>>>,
    /// The sessions that some tab still has, so that other tabs can share them.
    sessions: Mutex<Vec<Weak<ViewSession>>>,
    next_number: AtomicU64,
}

impl Viewer {
    /// Begins to read `path`, if one is named, or else the profile's query. `-` is standard input.
    pub fn new(
        load_profile: impl Fn() -> Result<Profile, Error> + Send + Sync + 'static,
        path: Option<&Path>,
    ) -> ViewerResult<Self> {
        let first_profile = load_profile()?;
        // A wrong profile is reported at once, even if no file is named.
        first_profile.rules()?;
        let mut viewer = Self {
            load_profile: Box::new(load_profile),
            first_profile,
            first_file: None,
            tabs: Tabs::default(),
            replay_lock: Mutex::default(),
            copies: Mutex::default(),
            sessions: Mutex::default(),
            next_number: AtomicU64::new(1),
        };
        if let Some(file) = viewer.open_first_file(path)? {
            let file = Arc::new(file);
            let reference = match path.and_then(Path::to_str) {
                Some(path) if file.is_on_disk() => FileRef::Path(path.into()),
                _ => viewer.keep_copy(&file),
            };
            let choices = RecordChoices::of(&viewer.first_profile);
            let choices = choices.with_suggestion(&viewer.first_profile, &file)?;
            let session = viewer.read(&reference, file.clone(), choices)?;
            lock(&viewer.tabs.get(START_TAB)).session = Some(session);
            viewer.first_file = Some((reference, file));
        }
        Ok(viewer)
    }

    fn open_first_file(&self, path: Option<&Path>) -> ViewerResult<Option<ViewedFile>> {
        let profile = &self.first_profile;
        let settings = &profile.settings;
        match path {
            Some(path) if path.as_os_str() == "-" => {
                Ok(Some(ViewedFile::copy_of("-", &mut io::stdin(), profile)?))
            }
            Some(path) => ViewedFile::open(path, profile).map(Some),
            // A job's query is its own to run.
            None if settings.input.query.is_some() && settings.outputs.is_empty() => {
                let Input { name, source: InputSource::Database(address) } =
                    Input::database(profile)?
                else {
                    return Ok(None);
                };
                let rows = ViewedFile::of_query(&name, &address, profile);
                rows.map(Some).map_err(|source| ViewerError::UnreadableFile { name, source })
            }
            None => Ok(None),
        }
    }

    pub(crate) fn profile(&self) -> ViewerResult<Profile> {
        Ok((self.load_profile)()?)
    }

    /// A number for a session or a copy, which nothing else has had.
    fn take_number(&self) -> u64 {
        self.next_number.fetch_add(1, Ordering::Relaxed)
    }

    /// Lets the page name a copy, for as long as something holds it.
    pub(crate) fn keep_copy(&self, file: &Arc<ViewedFile>) -> FileRef {
        let number = self.take_number();
        let mut copies = lock(&self.copies);
        copies.retain(|_, copy| copy.strong_count() > 0);
        copies.insert(number, Arc::downgrade(file));
        FileRef::Copy(number)
    }

    /// The tab's session. If its file, profile or schema has changed, that is read again first.
    pub(crate) fn session(&self, tab: &str) -> Option<Arc<ViewSession>> {
        let tab = self.tabs.get(tab);
        let mut tab = lock(&tab);
        if let Some(old) = tab.session.clone().filter(|session| session.watched.have_changed()) {
            let file = self.open_file(&old.reference);
            let read = file.and_then(|file| self.read(&old.reference, file, old.choices.clone()));
            tab.session = Some(match read {
                Ok(session) => session,
                Err(error) => old.failed(self.take_number(), &error),
            });
        }
        tab.session.clone()
    }

    /// Reads a file in a tab. If that is refused, the tab keeps what it has.
    pub(crate) fn open(
        &self,
        tab: &str,
        reference: &FileRef,
        choices: Option<RecordChoices>,
    ) -> ViewerResult<()> {
        let tab = self.tabs.get(tab);
        let mut tab = lock(&tab);
        let file = match &tab.session {
            // A pipe or a remote file is not read a second time for other choices.
            Some(old)
                if choices.is_some()
                    && old.reference == *reference
                    && !old.watched.have_changed()
                    && old.is_sound() =>
            {
                old.file.clone()
            }
            _ => self.open_file(reference)?,
        };
        tab.session = Some(match choices {
            Some(choices) => self.read(reference, file, choices)?,
            None => self.read_with_fallbacks(reference, file)?,
        });
        self.tabs.close(START_TAB);
        Ok(())
    }

    fn open_file(&self, reference: &FileRef) -> ViewerResult<Arc<ViewedFile>> {
        match reference {
            FileRef::Path(path) => {
                Ok(ViewedFile::open(&typed_path(path), &self.first_profile)?.into())
            }
            FileRef::Copy(number) => {
                lock(&self.copies).get(number).and_then(Weak::upgrade).ok_or(ViewerError::CopyGone)
            }
            FileRef::Reject(reject) => {
                Ok(ViewedFile::of_reject(self.job_history()?.reject_origin(*reject)?)?.into())
            }
        }
    }

    /// Keeps as much of the profile as the file can be read with, since that may be meant for another type.
    fn read_with_fallbacks(
        &self,
        reference: &FileRef,
        file: Arc<ViewedFile>,
    ) -> ViewerResult<Arc<ViewSession>> {
        let read = |choices: RecordChoices| {
            let base = self.base_profile(&file, choices.uses_profile)?;
            self.read(reference, file.clone(), choices.with_suggestion(&base, &file)?)
        };
        self.base_profile(&file, true)
            .and_then(|profile| read(RecordChoices::of(&profile)))
            .or_else(|_| read(RecordChoices::empty(true)))
            .or_else(|_| read(RecordChoices::empty(false)))
    }

    /// The profile for a file, before the page's choices.
    fn base_profile(&self, file: &ViewedFile, uses_profile: bool) -> ViewerResult<Profile> {
        let mut plain = Profile::new();
        plain.settings.limits = self.first_profile.settings.limits.clone();
        if !uses_profile {
            return Ok(plain);
        }
        let mut profile = self.profile()?;
        if let Some(origin) = &file.reject {
            profile = self.job_history()?.reading_profile(origin, &profile)?.unwrap_or(plain);
        }
        if profile.settings.input.query.is_some() && !file.has_rows {
            return Err(ViewerError::NoDatabase);
        }
        Ok(profile)
    }

    /// Begins a session, unless some tab has the very same.
    fn read(
        &self,
        reference: &FileRef,
        file: Arc<ViewedFile>,
        choices: RecordChoices,
    ) -> ViewerResult<Arc<ViewSession>> {
        let is_same = |session: &Arc<ViewSession>| {
            let has_same_content = file.is_on_disk() || Arc::ptr_eq(&session.file, &file);
            session.reference == *reference
                && session.choices == choices
                && has_same_content
                && session.is_sound()
                && session.watched.are_unchanged()
        };
        let same = lock(&self.sessions).iter().filter_map(Weak::upgrade).find(is_same);
        if let Some(same) = same {
            return Ok(same);
        }
        let session = ViewSession::start(SessionPlan {
            number: self.take_number(),
            reference: reference.clone(),
            base_profile: self.base_profile(&file, choices.uses_profile)?,
            file,
            choices,
        })?;
        let mut sessions = lock(&self.sessions);
        sessions.retain(|session| session.strong_count() > 0);
        sessions.push(Arc::downgrade(&session));
        Ok(session)
    }

    /// The state folder, if one was named and has a journal.
    pub(crate) fn journal_folder(&self) -> Option<PathBuf> {
        let settings = &self.first_profile.settings;
        if settings.state.is_none() && settings.file.is_none() {
            return None;
        }
        let folder = recordmill_engine::state::folder(settings);
        if JobHistory::exists_in(&folder) { Some(folder) } else { None }
    }

    pub(crate) fn job_history(&self) -> ViewerResult<JobHistory> {
        let folder = self.journal_folder().ok_or(ViewerError::NoJournal)?;
        Ok(JobHistory::open(&folder, &self.first_profile.settings)?)
    }
}
