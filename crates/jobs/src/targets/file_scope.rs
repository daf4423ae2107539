//! What a file output has staged or held back in its open scope.
//!
//! The routes of a job may write to the same files, and commit as a group. So their outputs share this.

use std::cell::RefCell;
use std::collections::HashMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use recordmill_settings::{Commit, OnFailure};

use super::file_name::FileNameTemplate;
use super::growing::GrowingFiles;
use super::plan::OutputPlan;
use crate::disk::{FolderLock, remove_folder, sync_files, sync_folder};
use crate::error::JobResult;
use crate::hash::hash_parts;
use crate::journal::{CommittedFile, Journal};

pub(super) type SharedFileScope = Rc<RefCell<FileScope>>;

#[derive(Default)]
pub(super) struct FileScope {
    pub folder_lock: Option<FolderLock>,
    pub staging_folder: PathBuf,
    /// Set once the scope has staged a file. It is random, so that the journal's row of one scope
    /// never names a later scope's file.
    pub staging_salt: Option<String>,
    /// The files that may grow, as the earlier runs of this scope have left them.
    pub uncommitted: HashMap<String, CommittedFile>,
    pub unsynced: Vec<PathBuf>,
    pub growing: GrowingFiles,
}

impl FileScope {
    /// `folder` holds all files of the output, so that a rename from within it is atomic.
    fn new(folder: &Path, plan: &OutputPlan, journal: &Journal) -> JobResult<Self> {
        let job = format!("{}{}", journal.job, plan.route);
        let number = plan.identity.number.to_le_bytes();
        let owner = hash_parts([journal.identity.as_bytes(), job.as_bytes(), &number]);
        let staging_folder = folder.join(format!(".recordmill-{owner:.12}"));
        // The committed files have been published, so what is left here was never committed.
        remove_folder(&staging_folder)?;
        Ok(Self { staging_folder, ..Self::default() })
    }

    pub fn commit(&mut self, journal: &Journal) -> JobResult<()> {
        self.unsynced.dedup();
        sync_files(&mem::take(&mut self.unsynced))?;
        if self.staging_salt.is_some() {
            sync_folder(&self.staging_folder)?;
        }
        self.growing.commit(journal)
    }

    pub fn finish(&mut self) {
        self.staging_salt = None;
        self.uncommitted.clear();
        self.growing.finish_scope();
        self.folder_lock = None;
    }

    pub fn undo(&mut self, journal: &Journal) -> JobResult<()> {
        self.growing.undo(journal)?;
        self.finish();
        self.unsynced.clear();
        Ok(remove_folder(&self.staging_folder)?)
    }
}

/// A scope that outputs share if they write the same files, and treat a failure alike.
struct SharableScope {
    /// The file name template, with fixed words for its placeholders.
    sample_path: String,
    on_failure: OnFailure,
    scope: SharedFileScope,
}

/// The scopes of the outputs that commit with their runs.
#[derive(Default)]
pub(super) struct FileScopes(Vec<SharableScope>);

impl FileScopes {
    pub fn scope_for(
        &mut self,
        template: &FileNameTemplate,
        plan: &OutputPlan,
        journal: &Journal,
    ) -> JobResult<SharedFileScope> {
        let sample_path = template.render("input", "index", &[]);
        let on_failure = plan.settings.on_failure;
        let may_share = plan.settings.commit == Commit::Run;
        let is_same = |other: &&SharableScope| {
            other.sample_path == sample_path && other.on_failure == on_failure
        };
        if may_share && let Some(same) = self.0.iter().find(is_same) {
            return Ok(same.scope.clone());
        }
        let scope = Rc::new(RefCell::new(FileScope::new(&template.folder, plan, journal)?));
        if may_share {
            self.0.push(SharableScope { sample_path, on_failure, scope: scope.clone() });
        }
        Ok(scope)
    }
}
