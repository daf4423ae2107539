//! The sink of a file output.
//!
//! A new file is written in a hidden staging folder, noted in the journal, and then renamed.
//!
//! A file that grows is a whole document after each commit, and `growing` adds to it. Several jobs
//! may append to one file, so such an output locks its folder from its first record to its commit.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::mem;
use std::path::{Path, PathBuf};

use recordmill_settings::{Form, IfExists, Per};
use recordmill_writers::{Document, DocumentStart};

use super::file_name::replay_path;
use super::file_scope::SharedFileScope;
use super::growing::{is_claimed, taken_or_other};
use super::sink::{DeliveryLabel, DocumentSink, DocumentSpec, FilePosition, OpenDocument};
use crate::disk::sync_files;
use crate::error::{JobError, JobResult};
use crate::event::EventName;
use crate::hash::hash_parts;
use crate::journal::{
    CommittedFile, FileTail, JournalEntry, PendingEntries, Provenance, Run, WATCH_SESSION,
};
use crate::run_state::RunKind;

/// Staged files are synced before the commit once they are so many.
const MAX_UNSYNCED_FILES: usize = 4096;
/// How many files one scope may add to in turn.
const MAX_OPEN_FILES: usize = 10_000;
/// Only the first few open files get a buffer of full size, so that thousands fit into memory.
const MAX_FULL_BUFFERS: usize = 16;
const SMALL_BUFFER_BYTES: usize = 4 << 10;

/// How a delivery begins in its file.
enum FileStart {
    New,
    /// The file is made anew, and replaces the one that has its name.
    Replace,
    /// The job has written the file, and its writer goes on from the saved state.
    Resume(CommittedFile),
    /// The job adds to a file of this length that it does not know.
    AppendToForeign {
        len: u64,
    },
    /// A replay can neither add to the file nor replace it, and takes this path instead.
    Divert(String),
}

struct OpenFile {
    document: OpenDocument,
    /// The file as it was before this scope. For a new file, only its two paths are set.
    before: CommittedFile,
}

pub struct FileSink {
    spec: DocumentSpec,
    if_exists: IfExists,
    folder: PathBuf,
    scope: SharedFileScope,
    run_id: u64,
    /// Whether the run has been reported to replace a file of its own.
    has_replaced_own_file: bool,
    /// The run adds to the files of this session.
    session: u64,
    /// The run's id if it is a replay, which adds to what its parent delivered and never replaces
    /// it.
    replay_id: Option<u64>,
    open: Vec<OpenFile>,
    position_by_path: HashMap<String, usize>,
    /// The position in `open` of the file that took the last value.
    last_used: usize,
    entries: PendingEntries,
}

impl FileSink {
    /// `folder` holds all files of the output.
    pub fn new(
        spec: DocumentSpec,
        folder: &Path,
        scope: SharedFileScope,
        if_exists: IfExists,
    ) -> Self {
        Self {
            entries: PendingEntries::new(spec.context.swap_space()),
            spec,
            if_exists,
            folder: folder.into(),
            scope,
            run_id: 0,
            has_replaced_own_file: false,
            session: 0,
            replay_id: None,
            open: Vec::new(),
            position_by_path: HashMap::new(),
            last_used: 0,
        }
    }

    fn lock_folder(&self) -> JobResult<()> {
        let mut scope = self.scope.borrow_mut();
        if self.if_exists == IfExists::Append && scope.folder_lock.is_none() {
            create_folder(&self.folder)?;
            let lock = self.spec.context.folder_locks.lock(&self.folder)?;
            let folder = self.folder.clone();
            scope.folder_lock = Some(lock.ok_or(JobError::FolderInUse { folder })?);
        }
        Ok(())
    }

    /// Whether later scopes or runs may add to this output's files.
    fn may_grow(&self) -> bool {
        self.spec.per == Per::Run || self.if_exists == IfExists::Append
    }

    /// The position in `open` of the file for `path`, which is opened if need be.
    fn find_or_open(&mut self, path: &str) -> JobResult<usize> {
        if let Some(&position) = self.position_by_path.get(path) {
            return Ok(position);
        }
        let position = self.open.len();
        if position >= MAX_OPEN_FILES {
            return Err(JobError::TooManyOpenFiles { max: MAX_OPEN_FILES });
        }
        self.lock_folder()?;
        let file = self.open_file(path)?;
        self.open.push(file);
        self.position_by_path.insert(path.into(), position);
        Ok(position)
    }

    /// Decides by the disk, the journal and `if_exists` how a delivery to `path` begins.
    fn choose_start(&self, path: &str) -> JobResult<FileStart> {
        let journal = &self.spec.context.journal;
        let appends = self.if_exists == IfExists::Append;
        if let Some(file) = self.scope.borrow().uncommitted.get(path)
            && (appends || file.session == Some(self.session))
        {
            return Ok(FileStart::Resume(file.clone()));
        }
        let Some(len) = file_len(path)? else {
            if appends && is_claimed(path, journal) {
                return Err(JobError::FileHeld { path: path.into() });
            }
            return Ok(FileStart::New);
        };
        let known = journal.committed_file(path)?;
        let known = known.filter(|file| file.writer_state.is_some());
        let is_of_this_session = self.may_grow()
            && known
                .as_ref()
                .is_some_and(|file| file.session == Some(self.session) || self.replay_id.is_some());
        let resumable =
            known.filter(|file| file.total_len() == len && (is_of_this_session || appends));

        let can_add = appends || resumable.is_some() && self.spec.form.can_grow();
        if let Some(replay_id) = self.replay_id
            && !can_add
            && let Some(diverted) = replay_path(path, replay_id)
        {
            return Ok(FileStart::Divert(diverted));
        }
        if let Some(file) = resumable {
            return Ok(FileStart::Resume(file));
        }
        match self.if_exists {
            IfExists::Append if len > 0 => Ok(FileStart::AppendToForeign { len }),
            _ if is_of_this_session => Err(JobError::FileChanged { path: path.into() }),
            IfExists::Fail => Err(JobError::FileExists { path: path.into() }),
            IfExists::Append | IfExists::Replace => Ok(FileStart::Replace),
        }
    }

    fn open_file(&mut self, path: &str) -> JobResult<OpenFile> {
        let unknown_file = CommittedFile { path: path.into(), ..CommittedFile::default() };
        match self.choose_start(path)? {
            FileStart::Divert(other_path) => self.open_file(&other_path),
            start @ (FileStart::New | FileStart::Replace) => {
                let is_there = matches!(start, FileStart::Replace);
                if is_there && self.spec.context.journal.has_written(self.run_id, path)? {
                    self.warn_of_replacing(path);
                }
                let replaces = is_there || self.if_exists == IfExists::Replace;
                let staged_path = Some(self.create_staged_file(path)?);
                let start =
                    if self.may_grow() { DocumentStart::New } else { self.spec.document_start() };
                let writer = self.spec.writer.document(start)?;
                self.attach(writer, CommittedFile { staged_path, replaces, ..unknown_file })
            }
            FileStart::Resume(before) => {
                let state = before.writer_state.as_deref().unwrap_or_default();
                let writer = self.spec.writer.document(DocumentStart::Saved(state))?;
                self.attach(writer, before)
            }
            FileStart::AppendToForeign { len } => {
                let mut foreign = File::open(path).map_err(|error| taken_or_other(error, path))?;
                let writer = self.spec.writer.document(DocumentStart::After(&mut foreign))?;
                let mut file =
                    self.attach(writer, CommittedFile { body_len: len, ..unknown_file })?;
                if lacks_line_end(&mut foreign, self.spec.form)? {
                    file.document.body.write_all(b"\n")?;
                }
                Ok(file)
            }
        }
    }

    /// Sends a writer's text to the staged file, or else holds it until the commit.
    fn attach(&mut self, writer: Box<dyn Document>, before: CommittedFile) -> JobResult<OpenFile> {
        let space = self.spec.context.swap_space();
        let provenance = Provenance::new(&before.path, before.records, space);
        let mut document = OpenDocument::new(writer, provenance, &self.spec);
        let written_path = before.staged_path.as_ref();
        document.body.file =
            written_path.map(|path| FilePosition { path: path.into(), offset: before.body_len });
        if self.open.len() >= MAX_FULL_BUFFERS {
            document.body.max_buffered = SMALL_BUFFER_BYTES;
        }
        Ok(OpenFile { document, before })
    }

    fn warn_of_replacing(&mut self, path: &str) {
        if !self.has_replaced_own_file {
            self.has_replaced_own_file = true;
            let message = format!(
                "two deliveries have the name {path}, and only the later one stays; \
                 to keep both, put {{index}} in the name, or set if_exists = \"append\""
            );
            self.spec.context.log(EventName::FileReplaced, Some(self.run_id), message);
        }
    }

    /// Makes the empty file that will be renamed to `path`, and returns its own path.
    fn create_staged_file(&mut self, path: &str) -> JobResult<String> {
        let scope = self.scope.clone();
        let scope = &mut *scope.borrow_mut();
        let salt = match &scope.staging_salt {
            Some(salt) => salt,
            None => {
                create_folder(&scope.staging_folder)?;
                scope.staging_salt.insert(self.spec.context.journal.random_id()?)
            }
        };
        let staged_path = scope.staging_folder.join(hash_parts([salt.as_bytes(), path.as_bytes()]));
        // The file's folder is made now, since nothing may hinder the rename after the commit.
        if let Some(folder) = Path::new(path).parent().filter(|folder| *folder != self.folder) {
            create_folder(folder)?;
        }
        match File::create_new(&staged_path) {
            Ok(_) => scope.unsynced.push(staged_path.clone()),
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
            Err(_) if self.if_exists == IfExists::Fail => {
                return Err(JobError::DuplicateFileName { path: path.into() });
            }
            Err(_) => {
                self.warn_of_replacing(path);
                File::create(&staged_path)?;
                scope.unsynced.push(staged_path.clone());
            }
        }
        Ok(staged_path.to_string_lossy().into())
    }

    fn close_all(&mut self) -> JobResult<()> {
        self.position_by_path.clear();
        for file in mem::take(&mut self.open) {
            self.close(file)?;
        }
        let unsynced = &mut self.scope.borrow_mut().unsynced;
        if unsynced.len() >= MAX_UNSYNCED_FILES {
            sync_files(&mem::take(unsynced))?;
        }
        Ok(())
    }

    /// Ends a file's document, and notes the state that the file will have after the commit.
    fn close(&mut self, OpenFile { document, before }: OpenFile) -> JobResult<()> {
        let OpenDocument { mut writer, mut body, mut provenance, .. } = document;
        let writer_state = if self.may_grow() { Some(writer.save(&mut body)?) } else { None };
        // The end of a file that can grow is kept apart, so that the next scope can overwrite it.
        let mut closing = Vec::new();
        if writer_state.is_some() && self.spec.form.can_grow() {
            writer.finish(&mut closing)?;
        } else {
            writer.finish(&mut body)?;
        }
        // A replay leaves a file in the session that wrote it.
        let session = match before.session {
            Some(session) if self.replay_id.is_some() => session,
            _ => self.session,
        };
        let after = CommittedFile {
            path: before.path.clone(),
            session: Some(session),
            staged_path: before.staged_path.clone(),
            replaces: before.replaces,
            body_len: before.body_len + body.len,
            closing,
            writer_state,
            records: provenance.target_records,
        };
        body.write_all(&after.closing)?;
        body.flush()?;
        let mut scope = self.scope.borrow_mut();
        if after.writer_state.is_some() && self.spec.form.can_grow() {
            scope.uncommitted.insert(after.path.clone(), after.clone());
        }

        let entry = match &before.staged_path {
            Some(_) if before.writer_state.is_none() => JournalEntry::NewFile(after),
            // An earlier run of this scope has made the file, and its closing may have been longer.
            Some(staged_path) => {
                OpenOptions::new().write(true).open(staged_path)?.set_len(after.total_len())?;
                scope.unsynced.push(staged_path.into());
                JournalEntry::GrownFile(after, FileTail::Committed)
            }
            None => {
                let claimed_path = self.spec.context.journal.claimed_path(&after.path);
                let staged_path = Some(claimed_path.to_string_lossy().into());
                scope.growing.hold(before, body.spool);
                JournalEntry::GrownFile(CommittedFile { staged_path, ..after }, FileTail::Claimed)
            }
        };
        self.entries.add(&entry);
        self.entries.append(provenance.take_entries());
        Ok(())
    }
}

impl DocumentSink for FileSink {
    fn begin(&mut self, run: &Run) -> JobResult<()> {
        self.run_id = run.id;
        self.has_replaced_own_file = false;
        self.replay_id = if run.is_addition { Some(run.id) } else { None };
        // A watching job's session never ends. Replacing can then only mean that each input
        // replaces the one before, so each input is a session of its own.
        let is_own_session = run.session == WATCH_SESSION && self.if_exists == IfExists::Replace;
        self.session = match run.parent {
            _ if !is_own_session => run.session,
            Some(parent) if matches!(run.kind, RunKind::Part | RunKind::Route) => parent,
            _ => run.id,
        };
        Ok(())
    }

    #[inline]
    fn document(&mut self, label: &DeliveryLabel<'_>) -> JobResult<&mut OpenDocument> {
        // Most values go where the last one went, which saves hashing the path.
        if self.open.get(self.last_used).is_none_or(|file| file.before.path != label.path) {
            self.last_used = self.find_or_open(label.path)?;
        }
        Ok(&mut self.open[self.last_used].document)
    }

    fn end_delivery(&mut self) -> JobResult<()> {
        if self.may_grow() { Ok(()) } else { self.close_all() }
    }

    fn prepare(&mut self) -> JobResult<()> {
        self.close_all()
    }

    fn take_entries(&mut self) -> PendingEntries {
        self.entries.take()
    }

    fn commit(&mut self) -> JobResult<()> {
        self.scope.borrow_mut().commit(&self.spec.context.journal)
    }

    fn finish_scope(&mut self) {
        self.scope.borrow_mut().finish();
    }

    fn end(&mut self) -> JobResult<()> {
        self.entries.clear();
        self.open.clear();
        self.position_by_path.clear();
        self.scope.borrow_mut().undo(&self.spec.context.journal)
    }
}

/// The length of the file at `path`, or `None` if nothing is there.
fn file_len(path: &str) -> JobResult<Option<u64>> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => Ok(Some(metadata.len())),
        Ok(_) => Err(JobError::NotAFile { path: path.into() }),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(source) => Err(JobError::CannotInspect { path: path.into(), source }),
    }
}

fn create_folder(folder: &Path) -> JobResult<()> {
    fs::create_dir_all(folder)
        .map_err(|source| JobError::CannotMake { path: folder.into(), source })
}

/// Whether a file of lines, which must not be empty, ends inside a line.
fn lacks_line_end(file: &mut File, form: Form) -> io::Result<bool> {
    let mut last_byte = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last_byte)?;
    // A line end in UTF-16 can end with a zero byte.
    Ok(form.needs_final_line_end() && !matches!(last_byte, [b'\n' | b'\r' | 0]))
}
