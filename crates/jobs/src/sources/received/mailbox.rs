//! A remote inbox's folder, and the rules for its files' names: which are inputs, claims and markers.

use std::collections::HashMap;
use std::path::Path;

use recordmill_settings::{AfterReading, Connection};
use recordmill_transports::remote::{
    self, RemoteAddress, RemoteError, RemoteFile, RemoteResult, RemoteSettings, RemoteStore, Scheme,
};

use super::super::folder::is_input_name;
use super::super::inboxes::Subfolder;
use crate::disk::numbered;

/// With the claim's prefix, a longer name would not fit most servers' disks.
const MAX_CLAIMED_NAME_LEN: usize = 230;
/// How many numbered names are tried for a file whose own is taken in its subfolder.
const MAX_NAMES_TRIED: usize = 100;
const CLAIM_PREFIX: &str = ".claimed-";

/// What a remote inbox holds.
#[derive(Default)]
pub struct Listing {
    pub inputs: Vec<RemoteFile>,
    /// The names that no request could safely name.
    pub unsafe_names: Vec<String>,
    /// The files that other jobs have claimed.
    pub claimed_by_others: Vec<RemoteFile>,
}

/// What has become of a file after its run.
pub(super) enum Disposal {
    Left,
    Gone,
    Moved(RemoteFile),
}

pub struct Mailbox {
    /// Its address as the profile writes it, without a password.
    pub name: String,
    pub(super) store: Box<dyn RemoteStore>,
    folder: String,
    /// Whether a file shows in a listing while it is being uploaded.
    pub(super) shows_partial_files: bool,
    after_reading: AfterReading,
    can_move: bool,
    marker: Option<String>,
    /// What this job puts before a file's name to claim it, where files can be renamed.
    claim_prefix: Option<String>,
}

impl Mailbox {
    /// `owner` tells this job from all others.
    pub fn open(connection: &Connection, folder: &Path, owner: &str) -> RemoteResult<Self> {
        let inbox =
            connection.inbox.as_ref().ok_or(RemoteError::Settings("there is no inbox".into()))?;
        let address = RemoteAddress::parse(&inbox.text)?;
        let is_sftp = address.scheme == Scheme::Sftp;
        let sftp =
            if is_sftp { connection.sftp.clone().unwrap_or_default() } else { Default::default() };
        let can_move = sftp.rename != Some(false);
        let after_reading = match connection.after_reading {
            Some(AfterReading::Move) if !can_move => {
                return Err(RemoteError::Settings(
                    "after_reading = \"move\" needs sftp.rename".into(),
                ));
            }
            Some(chosen) => chosen,
            None if can_move => AfterReading::Move,
            None => AfterReading::Leave,
        };
        let claims = is_sftp && can_move && after_reading != AfterReading::Leave;
        let settings = RemoteSettings { sftp: Some(&sftp), s3: connection.s3.as_ref(), folder };
        Ok(Self {
            name: remote::display_name(&inbox.written),
            store: remote::open(&address, settings)?,
            folder: address.folder(),
            // A marker that is left behind says nothing of the next file of its name.
            shows_partial_files: is_sftp
                && (sftp.marker.is_none() || after_reading == AfterReading::Leave),
            after_reading,
            can_move,
            marker: sftp.marker.filter(|marker| !marker.is_empty()),
            claim_prefix: claims.then(|| format!("{CLAIM_PREFIX}{owner}-")),
        })
    }

    /// The name that a file had before this job claimed it.
    pub(super) fn original_name<'a>(&self, file: &'a RemoteFile) -> &'a [u8] {
        let prefix = self.claim_prefix.as_deref().unwrap_or_default();
        file.name.strip_prefix(prefix.as_bytes()).unwrap_or(&file.name)
    }

    pub(super) fn is_claimed(&self, file: &RemoteFile) -> bool {
        self.original_name(file).len() < file.name.len()
    }

    /// The key by which the journal knows a file. Claiming the file does not change it.
    pub(super) fn key_of(&self, file: &RemoteFile) -> String {
        format!("{}\n{}", self.original_name(file).escape_ascii(), file.version)
    }

    pub fn list(&mut self) -> RemoteResult<Listing> {
        let listed = self.store.list(&self.folder)?;
        let times: HashMap<&[u8], u64> =
            listed.iter().map(|file| (&file.name[..], file.modified)).collect();
        let keeps_markers = self.after_reading == AfterReading::Leave;
        let mut listing = Listing::default();
        for file in &listed {
            let name = String::from_utf8_lossy(self.original_name(file));
            let has_marker = self.marker.as_ref().is_none_or(|marker| {
                let time = times.get(&[&file.name, marker.as_bytes()].concat()[..]);
                self.is_claimed(file)
                    || time.is_some_and(|&time| !keeps_markers || time >= file.modified)
            });
            if name.contains(['/', '\\']) || name.contains(char::is_control) {
                listing.unsafe_names.push(name.into_owned());
            } else if name.starts_with(CLAIM_PREFIX) {
                listing.claimed_by_others.push(file.clone());
            } else if has_marker && is_input_name(&name) {
                listing.inputs.push(file.clone());
            }
        }
        Ok(listing)
    }

    /// Renames the file, so that no other job takes it, and a later one of its name is another.
    pub(super) fn claim(&mut self, file: RemoteFile) -> RemoteResult<RemoteFile> {
        let can_claim = !self.is_claimed(&file) && file.name.len() <= MAX_CLAIMED_NAME_LEN;
        if !can_claim {
            return Ok(file);
        }
        let Some(prefix) = &self.claim_prefix else { return Ok(file) };
        let name = [prefix.as_bytes(), &file.name].concat();
        self.store.rename(&file, &self.folder, &name)?;
        // A later file of this name must not find this one's marker.
        self.remove_marker(&file)?;
        Ok(RemoteFile { name, ..file })
    }

    fn remove_marker(&mut self, file: &RemoteFile) -> RemoteResult<()> {
        let Some(marker) = &self.marker else { return Ok(()) };
        let name = [&file.name, marker.as_bytes()].concat();
        match self.store.remove(&RemoteFile { name, ..file.clone() }) {
            Err(RemoteError::NotFound(_)) => Ok(()),
            result => result,
        }
    }

    /// Does with a file what is due after its run.
    ///
    /// `number` makes a name in the subfolder that no other file has.
    pub(super) fn dispose(
        &mut self,
        file: &RemoteFile,
        subfolder: Subfolder,
        number: u64,
    ) -> RemoteResult<Disposal> {
        let deletes = self.after_reading == AfterReading::Delete && subfolder == Subfolder::Done;
        if self.after_reading == AfterReading::Leave || !deletes && !self.can_move {
            return Ok(Disposal::Left);
        }
        // What has changed since it was read is another input.
        if self.store.find(&self.folder, &file.name)?.is_none_or(|now| now.version != file.version)
        {
            return Ok(Disposal::Gone);
        }
        // A crash may have kept the claim from removing the marker, unless that is a later file's.
        let original = RemoteFile { name: self.original_name(file).into(), ..file.clone() };
        if self.marker.is_some()
            && (!self.is_claimed(file) || self.store.find(&self.folder, &original.name)?.is_none())
        {
            self.remove_marker(&original)?;
        }
        let result = if deletes {
            self.store.remove(file).map(|()| Disposal::Gone)
        } else {
            self.move_to(file, subfolder, number).map(Disposal::Moved)
        };
        match result {
            Err(RemoteError::NotFound(_) | RemoteError::Changed(_)) => Ok(Disposal::Gone),
            result => result,
        }
    }

    fn move_to(
        &mut self,
        file: &RemoteFile,
        subfolder: Subfolder,
        first_number: u64,
    ) -> RemoteResult<RemoteFile> {
        let folder = format!("{}{}/", self.folder, subfolder.name());
        let mut name = self.original_name(file).to_vec();
        let mut result = self.store.rename(file, &folder, &name);
        let original = String::from_utf8_lossy(&name).into_owned();
        for number in (first_number..).take(MAX_NAMES_TRIED) {
            if !matches!(result, Err(RemoteError::Exists(_))) {
                break;
            }
            name = numbered(Path::new(&original), number).to_string_lossy().as_bytes().into();
            result = self.store.rename(file, &folder, &name);
        }
        result.map(|()| RemoteFile { folder, name, ..file.clone() })
    }
}
