//! Files as an output.
//!
//! A new file is written in a hidden folder, noted in the journal, and then renamed. A file that
//! grows is a whole document after each commit. It gets the text of a whole run only then, and that
//! of a shorter scope as it comes, once the journal knows how to cut that off again.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, Write};
use std::path::PathBuf;

use recordmill_settings as settings;
use recordmill_settings::{Commit, IfExists, Per};
use recordmill_store::Spool;
use recordmill_writers::DocumentStart;

use super::documents::{Draft, Label, Shape, Sink};
use super::name::Template;
use crate::inputs::hash;
use crate::journal::{Run, RunKind, Written, sync_folder};
use crate::pending_entries::{Note, PendingEntries, Trail};
use crate::{JobResult, Outcome};

/// How many files one scope may add to in turn.
const MOST_OPEN: usize = 10_000;

struct Open {
    draft: Draft,
    /// What it is now, if it is to grow. Otherwise only its path.
    before: Written,
}

pub struct Files {
    shape: Shape,
    if_exists: IfExists,
    holds_tails: bool,
    stages: PathBuf,
    session: u64,
    /// Set in a replay, which adds to what its run has delivered, and never takes its place.
    replay: Option<u64>,
    /// Differs for each scope, so that the journal never names a later one's file.
    scope: String,
    open: Vec<Open>,
    by_name: HashMap<String, usize>,
    latest: usize,
    /// Text that waits for the ends of files, and the files that have got some, as they were before.
    tails: Vec<(Written, Spool)>,
    grown: Vec<Written>,
    /// The files that the journal would restore after a crash.
    guarded: HashSet<String>,
    has_staged: bool,
    notes: PendingEntries,
}

impl Files {
    pub fn new(shape: Shape, template: &Template, output: &settings::Output) -> JobResult<Self> {
        let journal = &shape.shop.journal;
        let stages = template.folder.join(format!(
            ".recordmill-{:.12}",
            hash([
                journal.identity.as_bytes(),
                journal.job.as_bytes(),
                &shape.number.to_le_bytes()
            ])
        ));
        journal.publish_files()?;
        remove(&stages)?;
        Ok(Self {
            notes: PendingEntries::new(&shape.shop.compiled.space),
            shape,
            if_exists: output.if_exists,
            holds_tails: output.commit == Commit::Run,
            stages,
            session: 0,
            replay: None,
            scope: String::new(),
            open: Vec::new(),
            by_name: HashMap::new(),
            latest: 0,
            tails: Vec::new(),
            grown: Vec::new(),
            guarded: HashSet::new(),
            has_staged: false,
        })
    }

    fn may_grow(&self) -> bool {
        self.shape.per == Per::Run || self.if_exists == IfExists::Append
    }

    fn create(&mut self, path: &str) -> JobResult<Open> {
        let (shape, space) = (&self.shape, self.shape.shop.compiled.space.clone());
        let len = match fs::metadata(path) {
            Ok(about) if about.is_file() => Some(about.len()),
            Ok(_) => return Err(format!("{path} exists, and is no file").into()),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            Err(cause) => return Err(format!("{path}: {cause}").into()),
        };
        let known = shape
            .shop
            .journal
            .file(path)?
            .filter(|known| known.document.is_some() && len.is_some());
        let is_own = self.may_grow()
            && known
                .as_ref()
                .is_some_and(|known| known.session == Some(self.session) || self.replay.is_some());
        let known = known.filter(|known| {
            Some(known.body + known.closing.len() as u64) == len
                && (is_own || self.if_exists == IfExists::Append)
        });
        let goes_on =
            known.is_some() && shape.form.can_grow() || self.if_exists == IfExists::Append;
        if let Some(mark) = self
            .replay
            .map(|run| format!("replay-{run}"))
            .filter(|mark| len.is_some() && !goes_on && !path.contains(mark))
        {
            let (path, extension) = (
                std::path::Path::new(path),
                std::path::Path::new(path).extension().unwrap_or_default().display(),
            );
            return self.create(
                path.with_extension(format!("{mark}.{extension}"))
                    .to_string_lossy()
                    .trim_end_matches('.'),
            );
        }
        let plain = Written { path: path.into(), ..Written::default() };
        let (document, before) = match (known, len, self.if_exists) {
            (Some(known), ..) => (
                shape.writer.document(DocumentStart::Saved(
                    known.document.as_deref().unwrap_or_default(),
                ))?,
                known,
            ),
            (None, Some(body @ 1..), IfExists::Append) => (
                shape.writer.document(DocumentStart::After(&mut File::open(path)?))?,
                Written { body, ..plain },
            ),
            (None, Some(_), _) if is_own => {
                return Err(format!(
                    "{path} has changed since this job last wrote to it; move it away"
                )
                .into());
            }
            (None, Some(_), IfExists::Fail) => {
                return Err(format!(
                    "{path} exists; move it away, or set if_exists to \"append\" or \"replace\""
                )
                .into());
            }
            _ => {
                let stage = self.stage(path)?;
                (
                    self.shape.writer.document(if self.may_grow() {
                        DocumentStart::New
                    } else {
                        self.shape.start()
                    })?,
                    Written { stage: Some(stage), ..plain },
                )
            }
        };
        let mut draft = Draft::new(document, Trail::new(path, before.count, &space), &self.shape);
        if before.stage.is_none() && !self.holds_tails {
            self.guard(&before)?;
        }
        draft.body.file = before
            .stage
            .as_deref()
            .or((!self.holds_tails).then_some(path))
            .map(|file| (file.into(), before.body));
        draft.body.most >>= if self.open.len() < 16 { 0 } else { 7 };
        if before.document.is_none() && before.body > 0 && lacks_line_end(path, self.shape.form)? {
            draft.body.write_all(b"\n")?;
        }
        Ok(Open { draft, before })
    }

    fn guard(&mut self, before: &Written) -> JobResult<()> {
        if self.guarded.insert(before.path.clone()) {
            self.shape.shop.journal.set_file(before, true)?;
        }
        self.grown.push(before.clone());
        Ok(())
    }

    fn stage(&mut self, path: &str) -> JobResult<String> {
        if !std::mem::replace(&mut self.has_staged, true) {
            fs::create_dir_all(&self.stages)
                .map_err(|cause| format!("cannot make {}: {cause}", self.stages.display()))
                .inspect_err(|_| self.has_staged = false)?;
            self.scope = self.shape.shop.journal.connection.query_row(
                "SELECT hex(randomblob(8))",
                [],
                |row| row.get(0),
            )?;
        }
        let stage = self.stages.join(hash([self.scope.as_bytes(), path.as_bytes()]));
        if stage.exists() && self.if_exists == IfExists::Fail {
            return Err(format!(
                "two deliveries have the name {path}; put {{index}} in it, or set if_exists"
            )
            .into());
        }
        // After the commit, nothing may stand in the way of its name.
        let folder = std::path::Path::new(path).parent().unwrap_or(&self.stages);
        fs::create_dir_all(folder)
            .map_err(|cause| format!("cannot make {}: {cause}", folder.display()))?;
        File::create(&stage)?;
        Ok(stage.to_string_lossy().into())
    }

    fn close_all(&mut self) -> JobResult<()> {
        self.by_name.clear();
        for Open { draft: Draft { mut document, mut body, mut trail, .. }, before } in
            std::mem::take(&mut self.open)
        {
            let (mut closing, state) =
                (Vec::new(), self.may_grow().then(|| document.save(&mut body)).transpose()?);
            document.finish(if state.is_some() && self.shape.form.can_grow() {
                &mut closing
            } else {
                &mut body
            })?;
            let after = Written {
                session: before.session.filter(|_| self.replay.is_some()).or(Some(self.session)),
                body: before.body + body.len,
                closing,
                document: state,
                count: trail.position,
                ..before.clone()
            };
            body.write_all(&after.closing)?;
            body.flush()?;
            self.notes.add(&Note::File(after, before.stage.is_none()), b"");
            self.notes.append(trail.finish());
            match &body.file {
                Some((path, start)) => {
                    settle(&OpenOptions::new().write(true).open(path)?, start + body.len)?
                }
                None => self.tails.push((before, body.spool)),
            }
        }
        Ok(())
    }
}

fn settle(file: &File, len: u64) -> io::Result<()> {
    if file.metadata()?.len() > len {
        file.set_len(len)?;
    }
    file.sync_data()
}

fn lacks_line_end(path: &str, form: recordmill_settings::Form) -> io::Result<bool> {
    let (mut file, mut last) = (File::open(path)?, [0]);
    file.seek(io::SeekFrom::End(-1))?;
    io::Read::read_exact(&mut file, &mut last)?;
    Ok(matches!(
        form,
        recordmill_settings::Form::JsonLines
            | recordmill_settings::Form::Csv
            | recordmill_settings::Form::Text
    ) && !b"\n\r\0".contains(&last[0]))
}

fn remove(folder: &std::path::Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}

impl Sink for Files {
    fn begin(&mut self, run: &Run) -> JobResult<()> {
        self.replay = (run.kind == RunKind::Replay).then_some(run.id);
        // For a job that never ends, replacing can only mean that each input replaces the one before.
        let replaces = run.session == 0 && self.if_exists == IfExists::Replace;
        self.session = if replaces {
            run.parent.filter(|_| run.kind == RunKind::Part).unwrap_or(run.id)
        } else {
            run.session
        };
        Ok(())
    }

    #[inline]
    fn draft(&mut self, label: &Label<'_>) -> JobResult<&mut Draft> {
        if self.open.get(self.latest).is_none_or(|open| open.before.path != label.name) {
            self.latest =
                match self.by_name.get(label.name) {
                    Some(&at) => at,
                    None if self.open.len() >= MOST_OPEN => return Err(format!(
                        "one scope would add to more than {MOST_OPEN} files; use commit = \"chunk\""
                    )
                    .into()),
                    None => {
                        let open = self.create(label.name)?;
                        self.by_name.insert(label.name.into(), self.open.len());
                        self.open.push(open);
                        self.open.len() - 1
                    }
                };
        }
        Ok(&mut self.open[self.latest].draft)
    }

    fn seal(&mut self) -> JobResult<()> {
        if self.may_grow() { Ok(()) } else { self.close_all() }
    }

    fn prepare(&mut self) -> JobResult<()> {
        self.close_all()?;
        Ok(if self.has_staged { sync_folder(&self.stages) } else { Ok(()) }?)
    }

    fn commit(&mut self, _: Outcome) -> JobResult<()> {
        for (before, tail) in std::mem::take(&mut self.tails) {
            self.guard(&before)?;
            let mut file = OpenOptions::new().write(true).open(&before.path)?;
            file.seek(io::SeekFrom::Start(before.body))?;
            let mut out = io::BufWriter::with_capacity(1 << 18, &file);
            let len = io::copy(&mut tail.pieces(), &mut out)?;
            out.flush()?;
            settle(&file, before.body + len)?;
        }
        Ok(())
    }

    fn is_final(&self) -> bool {
        false
    }

    fn accept(&mut self) -> PendingEntries {
        // A file that is made anew loses its guard.
        if std::mem::take(&mut self.has_staged) {
            self.guarded.clear();
        }
        (self.tails, self.grown) = Default::default();
        self.notes.take()
    }

    fn end(&mut self, _: Outcome) -> JobResult<()> {
        self.grown.iter().try_for_each(Written::restore)?;
        self.accept();
        self.open.clear();
        self.by_name.clear();
        self.guarded.clear();
        Ok(remove(&self.stages)?)
    }
}
