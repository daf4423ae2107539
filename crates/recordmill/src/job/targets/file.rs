//! Files as an output.
//!
//! A new file is written in a hidden folder, noted in the journal, and then renamed. A file that
//! grows gets a scope's text only at its commit, and is a whole document after each.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, Seek, Write};
use std::path::PathBuf;

use recordmill_core::settings::{IfExists, Per};
use recordmill_store::Spool;
use recordmill_writers::Start;

use super::documents::{Draft, Label, Shape, Sink};
use super::name::Template;
use crate::job::inputs::hash;
use crate::job::journal::{Kind, Run, Written, sync_folder};
use crate::job::notes::{Note, Notes, Trail};
use crate::job::{Attempt, Outcome};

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
    stages: PathBuf,
    session: u64,
    /// Differs for each scope, so that the journal never names a later one's file.
    scope: String,
    open: Vec<Open>,
    by_name: HashMap<String, usize>,
    latest: usize,
    /// Text for the ends of files, and how many of those have got it.
    tails: Vec<(Written, Spool)>,
    grown: usize,
    /// The files that the journal would restore after a crash.
    guarded: HashSet<String>,
    has_staged: bool,
    notes: Notes,
}

impl Files {
    pub fn new(shape: Shape, template: &Template, if_exists: IfExists) -> Attempt<Self> {
        let journal = &shape.shop.journal;
        let stages = template.folder.join(format!(
            ".recordmill-{:.12}",
            hash([journal.identity.as_bytes(), journal.job.as_bytes(), &shape.at.to_le_bytes()])
        ));
        journal.publish_files()?;
        remove(&stages)?;
        Ok(Self {
            notes: Notes::new(&shape.shop.mill.space),
            shape,
            if_exists,
            stages,
            session: 0,
            scope: String::new(),
            open: Vec::new(),
            by_name: HashMap::new(),
            latest: 0,
            tails: Vec::new(),
            grown: 0,
            guarded: HashSet::new(),
            has_staged: false,
        })
    }

    fn may_grow(&self) -> bool {
        self.shape.per == Per::Run || self.if_exists == IfExists::Append
    }

    fn create(&mut self, path: &str) -> Attempt<Open> {
        let (shape, space) = (&self.shape, self.shape.shop.mill.space.clone());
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
            && known.as_ref().is_some_and(|known| known.session == Some(self.session));
        let known = known.filter(|known| {
            Some(known.body + known.closing.len() as u64) == len
                && (is_own || self.if_exists == IfExists::Append)
        });
        let plain = Written { path: path.into(), ..Written::default() };
        let (document, before) = match (known, len, self.if_exists) {
            (Some(known), ..) => (
                shape
                    .writer
                    .document(Start::Saved(known.document.as_deref().unwrap_or_default()))?,
                known,
            ),
            (None, Some(body @ 1..), IfExists::Append) => (
                shape.writer.document(Start::After(&mut File::open(path)?))?,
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
                        Start::New
                    } else {
                        self.shape.start()
                    })?,
                    Written { stage: Some(stage), ..plain },
                )
            }
        };
        let mut draft = Draft::new(document, Trail::new(path, before.count, &space), &self.shape);
        draft.body.stage = before.stage.as_ref().map(Into::into);
        draft.body.most >>= if self.open.len() < 16 { 0 } else { 7 };
        if before.document.is_none() && before.body > 0 && lacks_line_end(path, self.shape.form)? {
            draft.body.write_all(b"\n")?;
        }
        Ok(Open { draft, before })
    }

    fn stage(&mut self, path: &str) -> Attempt<String> {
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
        File::create(&stage)?;
        Ok(stage.to_string_lossy().into())
    }

    fn close_all(&mut self) -> Attempt<()> {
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
                session: Some(self.session),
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
            match &before.stage {
                Some(stage) => OpenOptions::new().append(true).open(stage)?.sync_data()?,
                None => self.tails.push((before, body.spool)),
            }
        }
        Ok(())
    }
}

fn lacks_line_end(path: &str, form: crate::Form) -> io::Result<bool> {
    let (mut file, mut last) = (File::open(path)?, [0]);
    file.seek(io::SeekFrom::End(-1))?;
    io::Read::read_exact(&mut file, &mut last)?;
    Ok(matches!(form, crate::Form::JsonLines | crate::Form::Csv | crate::Form::Text)
        && !b"\n\r\0".contains(&last[0]))
}

fn remove(folder: &std::path::Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}

impl Sink for Files {
    fn begin(&mut self, run: &Run) -> Attempt<()> {
        // For a job that never ends, replacing can only mean that each input replaces the one before.
        let replaces = run.session == 0 && self.if_exists == IfExists::Replace;
        self.session = if replaces {
            run.parent.filter(|_| run.kind == Kind::Part).unwrap_or(run.id)
        } else {
            run.session
        };
        Ok(())
    }

    #[inline]
    fn draft(&mut self, label: &Label<'_>) -> Attempt<&mut Draft> {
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

    fn seal(&mut self) -> Attempt<()> {
        if self.may_grow() { Ok(()) } else { self.close_all() }
    }

    fn prepare(&mut self) -> Attempt<()> {
        self.close_all()?;
        Ok(if self.has_staged { sync_folder(&self.stages) } else { Ok(()) }?)
    }

    fn commit(&mut self, _: Outcome) -> Attempt<()> {
        for (before, tail) in &self.tails[self.grown..] {
            if self.guarded.insert(before.path.clone()) {
                self.shape.shop.journal.set_file(before, true)?;
            }
            let (mut file, mut pieces) =
                (OpenOptions::new().write(true).open(&before.path)?, tail.pieces());
            self.grown += 1;
            file.seek(io::SeekFrom::Start(before.body))?;
            while let piece @ [_, ..] = pieces.fill_buf()? {
                file.write_all(piece)?;
                let len = piece.len();
                pieces.consume(len);
            }
            let end = file.stream_position()?;
            if end < before.body + before.closing.len() as u64 {
                file.set_len(end)?;
            }
            file.sync_data()?;
        }
        Ok(())
    }

    fn is_final(&self) -> bool {
        false
    }

    fn accept(&mut self) -> Notes {
        // A file that is made anew loses its guard.
        if std::mem::take(&mut self.has_staged) {
            self.guarded.clear();
        }
        (self.tails, self.grown) = (Vec::new(), 0);
        self.notes.take()
    }

    fn end(&mut self, _: Outcome) -> Attempt<()> {
        self.tails[..self.grown].iter().try_for_each(|(before, _)| before.restore())?;
        self.accept();
        self.open.clear();
        self.by_name.clear();
        self.guarded.clear();
        Ok(remove(&self.stages)?)
    }
}
