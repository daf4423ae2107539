//! The state behind the page: the profile that the viewer was started with, and the open file.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use recordmill_engine::Profile;
use recordmill_jobs::history::JobHistory;

use crate::choices::RecordChoices;
use crate::error::{ViewerError, ViewerResult};
use crate::session::ViewSession;
use crate::sync::lock;
use crate::viewed_file::ViewedFile;

pub struct Viewer {
    /// The profile with the command's flags, but without what the page has chosen.
    pub(crate) profile: Profile,
    session: Mutex<Option<Arc<ViewSession>>>,
}

impl Viewer {
    /// Begins to read `path`, if one is named. `-` is standard input.
    pub fn new(profile: Profile, path: Option<&Path>) -> ViewerResult<Self> {
        // A wrong profile is reported at once, even if no file is named.
        profile.rules()?;
        let viewer = Self { profile, session: Mutex::default() };
        if let Some(path) = path {
            let file = if path.as_os_str() == "-" {
                ViewedFile::copy_of("-", &mut io::stdin(), &viewer.profile)?
            } else {
                ViewedFile::open(path, &viewer.profile)?
            };
            viewer.open(file)?;
        }
        Ok(viewer)
    }

    pub(crate) fn session(&self) -> ViewerResult<Arc<ViewSession>> {
        lock(&self.session).clone().ok_or(ViewerError::NoFile)
    }

    /// Begins to read a file with the choices that suit it.
    pub(crate) fn open(&self, file: ViewedFile) -> ViewerResult<()> {
        let choices = RecordChoices::suggested(&self.profile, &file)?;
        self.read_with(file, choices)
    }

    /// Replaces the session. If the choices do not fit the file, the present session stays.
    pub(crate) fn read_with(&self, file: ViewedFile, choices: RecordChoices) -> ViewerResult<()> {
        let session = ViewSession::start(file, choices, &self.profile)?;
        *lock(&self.session) = Some(session);
        Ok(())
    }

    /// The state folder, if one was named and has a journal.
    pub(crate) fn journal_folder(&self) -> Option<PathBuf> {
        let settings = &self.profile.settings;
        if settings.state.is_none() && settings.file.is_none() {
            return None;
        }
        let folder = recordmill_engine::state::folder(settings);
        if JobHistory::exists_in(&folder) { Some(folder) } else { None }
    }

    pub(crate) fn job_history(&self) -> ViewerResult<JobHistory> {
        let folder = self.journal_folder().ok_or(ViewerError::NoJournal)?;
        Ok(JobHistory::open(&folder, &self.profile.settings)?)
    }
}
