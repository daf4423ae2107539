//! An account on an SFTP server, as a [`RemoteStore`].
//!
//! `ssh` logs in once `host_keys` has accepted the server, and `protocol` speaks SFTP over that.

mod host_keys;
mod protocol;
mod ssh;

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use recordmill_settings::Sftp;

use crate::remote::{
    RemoteAddress, RemoteError, RemoteFile, RemoteResult, RemoteSettings, RemoteStore, Upload,
    split_path,
};
use protocol::{Attributes, Session, SftpError, SftpResult};
use ssh::Account;

/// Servers and firewalls drop idle connections. One that has been idle for so long is tested first.
const MAX_UNTESTED_IDLE_TIME: Duration = Duration::from_secs(2);

/// The note that a file under its final name is our own, and not whole yet.
const STARTED: &str = "started";
/// The note that the server has the whole file, under its temporary name if it has one.
const UPLOADED: &str = "uploaded";

const RENAME_ADVICE: &str = "if the mailbox forbids renaming, set sftp.rename = false";

pub struct SftpStore {
    account: Account,
    /// The open session, with the time of its last use.
    session: Option<(Session, Instant)>,
    renames: bool,
    marker: Option<String>,
}

impl SftpStore {
    pub fn new(address: &RemoteAddress, settings: RemoteSettings<'_>) -> RemoteResult<Self> {
        let default = Sftp::default();
        let sftp = settings.sftp.unwrap_or(&default);
        Ok(Self {
            account: Account::new(address, sftp, settings.folder)?,
            session: None,
            renames: sftp.rename != Some(false),
            marker: sftp.marker.clone(),
        })
    }

    /// Does `work` in the open session, or in a new one. `verb` and `path` say in an error what was
    /// tried.
    fn run<T>(
        &mut self,
        verb: &str,
        path: &[u8],
        work: impl FnOnce(&mut Session) -> SftpResult<T>,
    ) -> RemoteResult<T> {
        let path = String::from_utf8_lossy(path);
        let describe = |error| match error {
            SftpError::Broken(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                RemoteError::Interrupted("it was closed".into())
            }
            SftpError::Broken(cause) => RemoteError::Interrupted(cause.to_string()),
            SftpError::NotFound => RemoteError::NotFound(path.to_string()),
            SftpError::Refused(_) => RemoteError::Refused(format!("cannot {verb} {path}: {error}")),
            SftpError::Local(cause) => RemoteError::Local(cause),
        };
        let mut session = match self.take_live_session() {
            Some(session) => session,
            None => Session::start(self.account.connect()?).map_err(describe)?,
        };
        let result = work(&mut session);
        if !matches!(result, Err(SftpError::Broken(_))) {
            self.session = Some((session, Instant::now()));
        }
        result.map_err(describe)
    }

    fn take_live_session(&mut self) -> Option<Session> {
        let (mut session, last_use) = self.session.take()?;
        let is_broken = last_use.elapsed() > MAX_UNTESTED_IDLE_TIME
            && matches!(session.stat(b"."), Err(SftpError::Broken(_)));
        if is_broken { None } else { Some(session) }
    }

    fn exists(&mut self, path: &[u8]) -> RemoteResult<bool> {
        let name_start = path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
        let (folder, name) = path.split_at(name_start);
        Ok(self.find(&String::from_utf8_lossy(folder), name)?.is_some())
    }

    /// Makes the folder and those above it, as far as the server lets it.
    fn make_folders(&mut self, folder: &str) -> RemoteResult<()> {
        for (slash, _) in folder.match_indices('/').filter(|(slash, _)| *slash > 0) {
            let path = &folder.as_bytes()[..slash];
            match self.run("make", path, |session| session.make_folder(path)) {
                Ok(()) | Err(RemoteError::Refused(_) | RemoteError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn write_file(&mut self, path: &str, body: &mut dyn Read) -> RemoteResult<()> {
        let bytes = path.as_bytes();
        let mut result = self.run("write", bytes, |session| session.write_file(bytes, body));
        if let Err(RemoteError::NotFound(_)) = result {
            self.make_folders(split_path(path).0)?;
            result = self.run("write", bytes, |session| session.write_file(bytes, body));
        }
        if let Err(RemoteError::Local(_) | RemoteError::Refused(_)) = result {
            let _ = self.run("remove", bytes, |session| session.remove(bytes));
        }
        result
    }

    /// Fails if the upload must not replace a file, and can see one.
    fn require_free_name(&mut self, upload: &Upload<'_>) -> RemoteResult<()> {
        if upload.replaces {
            return Ok(());
        }
        match self.exists(upload.path.as_bytes()) {
            Ok(true) => Err(RemoteError::Exists(upload.path.into())),
            Ok(false) | Err(RemoteError::Refused(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn upload_in_place(&mut self, upload: &Upload<'_>, body: &mut dyn Read) -> RemoteResult<()> {
        match upload.progress.load()?.as_deref() {
            Some(UPLOADED) => return Ok(()),
            Some(STARTED) => {}
            _ => {
                self.require_free_name(upload)?;
                upload.progress.save(Some(STARTED))?;
            }
        }
        self.write_file(upload.path, body)?;
        Ok(upload.progress.save(Some(UPLOADED))?)
    }

    /// The answer to a rename can be lost, and the partner may fetch the file at once. So a file that
    /// was noted as uploaded, and is gone from its temporary name, has been delivered.
    fn upload_and_rename(&mut self, upload: &Upload<'_>, body: &mut dyn Read) -> RemoteResult<()> {
        let temporary = format!("{}.{}.part", split_path(upload.path).0, upload.key);
        let from = temporary.as_bytes();
        let to = upload.path.as_bytes();
        if upload.progress.load()?.as_deref() != Some(UPLOADED) {
            self.require_free_name(upload)?;
            self.write_file(&temporary, body)?;
            upload.progress.save(Some(UPLOADED))?;
        } else if !self.exists(from)? {
            return Ok(());
        }
        // Not every server refuses to rename onto a file.
        let renamed = self.require_free_name(upload).and_then(|()| {
            self.run("rename a file to", to, |session| {
                if upload.replaces {
                    session.rename_over(from, to)
                } else {
                    session.rename(from, to)
                }
            })
        });
        let cause = match renamed {
            Err(
                error @ (RemoteError::Refused(_)
                | RemoteError::NotFound(_)
                | RemoteError::Exists(_)),
            ) => error,
            result => return result,
        };
        upload.progress.save(None)?;
        let _ = self.run("remove", from, |session| session.remove(from));
        // The protocol has no word for a name that is taken.
        self.require_free_name(upload)?;
        Err(RemoteError::Refused(format!("{cause}; {RENAME_ADVICE}")))
    }
}

fn remote_file(folder: &str, name: &[u8], attributes: &Attributes) -> RemoteFile {
    let Attributes { size, modified, .. } = *attributes;
    RemoteFile {
        folder: folder.into(),
        name: name.into(),
        size,
        version: format!("{size} {modified}"),
        modified: modified.into(),
    }
}

impl RemoteStore for SftpStore {
    fn list(&mut self, folder: &str) -> RemoteResult<Vec<RemoteFile>> {
        let path = match folder {
            "" => ".",
            "/" => "/",
            _ => folder.trim_end_matches('/'),
        };
        let entries = self.run("list", path.as_bytes(), |session| session.list(path.as_bytes()))?;
        let files = entries.iter().filter(|(_, attributes)| attributes.is_file());
        Ok(files.map(|(name, attributes)| remote_file(folder, name, attributes)).collect())
    }

    fn find(&mut self, folder: &str, name: &[u8]) -> RemoteResult<Option<RemoteFile>> {
        let path = [folder.as_bytes(), name].concat();
        match self.run("look at", &path, |session| session.stat(&path)) {
            Ok(attributes) => {
                Ok(attributes.is_file().then(|| remote_file(folder, name, &attributes)))
            }
            Err(RemoteError::NotFound(_)) => Ok(None),
            Err(RemoteError::Refused(_)) => match self.list(folder) {
                Err(RemoteError::NotFound(_)) => Ok(None),
                listed => Ok(listed?.into_iter().find(|file| file.name == name)),
            },
            Err(error) => Err(error),
        }
    }

    fn download(
        &mut self,
        file: &RemoteFile,
        offset: u64,
        out: &mut dyn Write,
    ) -> RemoteResult<()> {
        let path = file.path();
        let mut has_changed = false;
        let on_end = |session: &mut Session, end: u64, out: &mut dyn Write| {
            has_changed = match session.stat(&path) {
                Ok(now) => remote_file(&file.folder, &file.name, &now).version != file.version,
                Err(error @ SftpError::Broken(_)) => return Err(error),
                // Some mailboxes tell nothing of single files, or hide one that has been read.
                Err(_) => false,
            };
            has_changed |= end != file.size;
            if has_changed { Ok(()) } else { out.flush().map_err(SftpError::Local) }
        };
        self.run("read", &path, |session| {
            session.read_file(&path, (offset, file.size), out, on_end)
        })?;
        if has_changed { Err(RemoteError::Changed(file.display_path())) } else { Ok(()) }
    }

    fn upload(&mut self, upload: &Upload<'_>, body: &mut dyn Read) -> RemoteResult<()> {
        if self.renames {
            self.upload_and_rename(upload, body)?;
        } else {
            self.upload_in_place(upload, body)?;
        }
        match self.marker.clone() {
            Some(ending) => self.write_file(&format!("{}{ending}", upload.path), &mut io::empty()),
            None => Ok(()),
        }
    }

    fn rename(&mut self, file: &RemoteFile, folder: &str, name: &[u8]) -> RemoteResult<()> {
        let from = file.path();
        let to = [folder.as_bytes(), name].concat();
        // Not every server refuses to rename onto a file.
        if self.exists(&to)? {
            return Err(RemoteError::Exists(String::from_utf8_lossy(&to).into()));
        }
        let mut result = self.run("rename", &from, |session| session.rename(&from, &to));
        if matches!(result, Err(RemoteError::NotFound(_) | RemoteError::Refused(_)))
            && folder != file.folder
        {
            self.make_folders(folder)?;
            result = self.run("rename", &from, |session| session.rename(&from, &to));
        }
        match result {
            Err(RemoteError::NotFound(_)) if self.exists(&from)? => {
                Err(RemoteError::Refused(format!(
                    "cannot make the folder {folder}; have it made, or set after_reading to \"delete\" or \"leave\""
                )))
            }
            Err(RemoteError::Refused(cause)) => {
                Err(RemoteError::Refused(format!("{cause}; {RENAME_ADVICE}")))
            }
            result => result,
        }
    }

    fn remove(&mut self, file: &RemoteFile) -> RemoteResult<()> {
        let path = file.path();
        self.run("delete", &path, |session| session.remove(&path))
    }
}
