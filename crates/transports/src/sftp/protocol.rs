//! The requests of SFTP version 3.
//!
//! No library is used for them, because names and handles must stay bytes. `russh-sftp` turns both
//! into UTF-8, so it cannot fetch a file with a Latin-1 name, or talk to a server whose handles are
//! binary.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Read, Write};

use bytes::{Buf, BufMut, Bytes};

use super::ssh::SshStream;

const INIT: u8 = 1;
const VERSION: u8 = 2;
const OPEN: u8 = 3;
const CLOSE: u8 = 4;
const READ: u8 = 5;
const WRITE: u8 = 6;
const OPENDIR: u8 = 11;
const READDIR: u8 = 12;
const REMOVE: u8 = 13;
const MKDIR: u8 = 14;
const STAT: u8 = 17;
const RENAME: u8 = 18;
const STATUS: u8 = 101;
const EXTENDED: u8 = 200;

const STATUS_OK: u32 = 0;
const STATUS_END: u32 = 1;
const STATUS_NO_SUCH_FILE: u32 = 2;

const FOR_READING: u32 = 0x01;
/// Write, create and truncate.
const FOR_WRITING: u32 = 0x1A;
// The flags that say which attributes of a file follow.
const NO_ATTRIBUTES: u32 = 0;
const HAS_SIZE: u32 = 0x01;
const HAS_OWNER: u32 = 0x02;
const HAS_MODE: u32 = 0x04;
const HAS_TIMES: u32 = 0x08;
const HAS_EXTENSIONS: u32 = 0x8000_0000;

/// The bits of a mode that give the file's type.
const TYPE_MASK: u32 = 0o170_000;
const REGULAR_FILE: u32 = 0o100_000;

const REPLACING_RENAME: &str = "posix-rename@openssh.com";
const SYNC: &str = "fsync@openssh.com";
const LIMITS: &str = "limits@openssh.com";

/// Every server takes blocks of this length.
const MIN_BLOCK_LEN: usize = 32 << 10;
const MAX_BLOCK_LEN: usize = 255 << 10;
const MAX_PACKET_LEN: usize = 4 << 20;
/// So many bytes of a transfer are under way at once, so that it does not wait for each answer.
const WINDOW_LEN: usize = 2 << 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum SftpError {
    /// The session cannot be used any further.
    #[error(transparent)]
    Broken(io::Error),
    #[error("no such file")]
    NotFound,
    #[error("the server answers {0:?}")]
    Refused(String),
    #[error(transparent)]
    Local(io::Error),
}

pub(super) type SftpResult<T> = Result<T, SftpError>;

impl From<bytes::TryGetError> for SftpError {
    fn from(_: bytes::TryGetError) -> Self {
        malformed()
    }
}

fn malformed() -> SftpError {
    SftpError::Broken(io::Error::other("the server's answer is no SFTP"))
}

/// A file's attributes. One that the server has left out is 0.
#[derive(Default)]
pub(super) struct Attributes {
    pub size: u64,
    pub modified: u32,
    mode: u32,
}

impl Attributes {
    fn parse(bytes: &mut Bytes) -> SftpResult<Self> {
        let flags = bytes.try_get_u32()?;
        let mut attributes = Self::default();
        if flags & HAS_SIZE != 0 {
            attributes.size = bytes.try_get_u64()?;
        }
        if flags & HAS_OWNER != 0 {
            let _owner_and_group = bytes.try_get_u64()?;
        }
        if flags & HAS_MODE != 0 {
            attributes.mode = bytes.try_get_u32()?;
        }
        if flags & HAS_TIMES != 0 {
            let _accessed = bytes.try_get_u32()?;
            attributes.modified = bytes.try_get_u32()?;
        }
        if flags & HAS_EXTENSIONS != 0 {
            for _ in 0..bytes.try_get_u32()? {
                let _name = take_string(bytes)?;
                let _value = take_string(bytes)?;
            }
        }
        Ok(attributes)
    }

    /// Some mailboxes give no type at all.
    pub fn is_file(&self) -> bool {
        matches!(self.mode & TYPE_MASK, REGULAR_FILE | 0)
    }
}

fn take_string(bytes: &mut Bytes) -> SftpResult<Bytes> {
    let len = bytes.try_get_u32()? as usize;
    if len > bytes.len() { Err(malformed()) } else { Ok(bytes.split_to(len)) }
}

#[derive(Clone, Copy)]
enum Field<'a> {
    Text(&'a [u8]),
    U32(u32),
    U64(u64),
}

use Field::{Text, U32, U64};

pub(super) struct Session {
    stream: SshStream,
    latest_id: u32,
    /// The answers that have come before their turn.
    early_answers: HashMap<u32, (u8, Bytes)>,
    extensions: Vec<Bytes>,
    block_len: usize,
    packet: Vec<u8>,
}

impl Session {
    pub fn start(stream: SshStream) -> SftpResult<Self> {
        let mut session = Self {
            stream,
            // INIT has the version where other packets have their ids, so its id must come out as
            // 3.
            latest_id: 2,
            early_answers: HashMap::new(),
            extensions: Vec::new(),
            block_len: MIN_BLOCK_LEN,
            packet: Vec::new(),
        };
        session.send(INIT, &[])?;
        let (VERSION, _, mut extensions) = session.read_packet()? else { return Err(malformed()) };
        while !extensions.is_empty() {
            session.extensions.push(take_string(&mut extensions)?);
            take_string(&mut extensions)?;
        }
        if session.has_extension(LIMITS)
            && let Ok(mut limits) = session.call(EXTENDED, &[Text(LIMITS.as_bytes())])
        {
            let _packet_len = limits.try_get_u64()?;
            let len = limits.try_get_u64()?.min(limits.try_get_u64()?);
            session.block_len = len.clamp(MIN_BLOCK_LEN as u64, MAX_BLOCK_LEN as u64) as usize;
        }
        Ok(session)
    }

    fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|own| own == name)
    }

    /// Sends a request without waiting for its answer. Returns the request's id.
    fn send(&mut self, kind: u8, fields: &[Field<'_>]) -> SftpResult<u32> {
        self.latest_id = self.latest_id.wrapping_add(1);
        let packet = &mut self.packet;
        packet.clear();
        packet.put_u32(0);
        packet.put_u8(kind);
        packet.put_u32(self.latest_id);
        for field in fields {
            match *field {
                Text(bytes) => {
                    packet.put_u32(bytes.len() as u32);
                    packet.put_slice(bytes);
                }
                U32(number) => packet.put_u32(number),
                U64(number) => packet.put_u64(number),
            }
        }
        let len = packet.len() as u32 - 4;
        packet[..4].copy_from_slice(&len.to_be_bytes());
        self.stream.write_all(packet).map_err(SftpError::Broken)?;
        Ok(self.latest_id)
    }

    /// Returns the packet's kind, its id and the rest.
    fn read_packet(&mut self) -> SftpResult<(u8, u32, Bytes)> {
        let mut len = [0; 4];
        self.stream.read_exact(&mut len).map_err(SftpError::Broken)?;
        let len = u32::from_be_bytes(len) as usize;
        if len > MAX_PACKET_LEN {
            return Err(malformed());
        }
        let mut packet = vec![0; len];
        self.stream.read_exact(&mut packet).map_err(SftpError::Broken)?;
        let mut packet = Bytes::from(packet);
        Ok((packet.try_get_u8()?, packet.try_get_u32()?, packet))
    }

    /// Waits for the answer to a request. It is `None` at the end of a file or a listing.
    fn receive(&mut self, id: u32) -> SftpResult<Option<Bytes>> {
        let (kind, mut answer) = loop {
            if let Some(answer) = self.early_answers.remove(&id) {
                break answer;
            }
            if self.early_answers.len() > WINDOW_LEN / MIN_BLOCK_LEN {
                return Err(malformed());
            }
            let (kind, own_id, answer) = self.read_packet()?;
            self.early_answers.insert(own_id, (kind, answer));
        };
        if kind != STATUS {
            return Ok(Some(answer));
        }
        match answer.try_get_u32()? {
            STATUS_OK => Ok(Some(Bytes::new())),
            STATUS_END => Ok(None),
            STATUS_NO_SUCH_FILE => Err(SftpError::NotFound),
            _ => {
                let message = take_string(&mut answer).unwrap_or_default();
                Err(SftpError::Refused(
                    String::from_utf8_lossy(&message).chars().take(200).collect(),
                ))
            }
        }
    }

    fn call(&mut self, kind: u8, fields: &[Field<'_>]) -> SftpResult<Bytes> {
        let id = self.send(kind, fields)?;
        self.receive(id)?.ok_or_else(malformed)
    }

    /// Waits for the answers that no longer matter, so that they do not pile up.
    fn drain(&mut self, ids: impl IntoIterator<Item = u32>) -> SftpResult<()> {
        for id in ids {
            if let Err(error @ SftpError::Broken(_)) = self.receive(id) {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Does `work` with an open file or folder, and closes that even after a failure.
    fn with_handle<T>(
        &mut self,
        mut opened: Bytes,
        work: impl FnOnce(&mut Self, &[u8]) -> SftpResult<T>,
    ) -> SftpResult<T> {
        let handle = take_string(&mut opened)?;
        let result = work(self, &handle);
        if matches!(result, Err(SftpError::Broken(_))) {
            return result;
        }
        // A server may report a full disk, or its refusal of a file, only now.
        let closed = self.call(CLOSE, &[Text(&handle)]);
        result.and_then(|value| closed.map(|_| value))
    }

    pub fn stat(&mut self, path: &[u8]) -> SftpResult<Attributes> {
        Attributes::parse(&mut self.call(STAT, &[Text(path)])?)
    }

    pub fn list(&mut self, path: &[u8]) -> SftpResult<Vec<(Bytes, Attributes)>> {
        let opened = self.call(OPENDIR, &[Text(path)])?;
        self.with_handle(opened, |session, handle| {
            let mut entries = Vec::new();
            loop {
                let id = session.send(READDIR, &[Text(handle)])?;
                let Some(mut names) = session.receive(id)? else { return Ok(entries) };
                let count = names.try_get_u32()?;
                if count == 0 {
                    return Ok(entries);
                }
                for _ in 0..count {
                    let name = take_string(&mut names)?;
                    let _long_name = take_string(&mut names)?;
                    entries.push((name, Attributes::parse(&mut names)?));
                }
            }
        })
    }

    pub fn remove(&mut self, path: &[u8]) -> SftpResult<()> {
        self.call(REMOVE, &[Text(path)]).map(drop)
    }

    pub fn make_folder(&mut self, path: &[u8]) -> SftpResult<()> {
        self.call(MKDIR, &[Text(path), U32(NO_ATTRIBUTES)]).map(drop)
    }

    /// The protocol says that this fails if `to` exists.
    pub fn rename(&mut self, from: &[u8], to: &[u8]) -> SftpResult<()> {
        self.call(RENAME, &[Text(from), Text(to)]).map(drop)
    }

    /// Without OpenSSH's extension, there is a moment in which neither file has the name.
    pub fn rename_over(&mut self, from: &[u8], to: &[u8]) -> SftpResult<()> {
        if self.has_extension(REPLACING_RENAME) {
            let fields = [Text(REPLACING_RENAME.as_bytes()), Text(from), Text(to)];
            return self.call(EXTENDED, &fields).map(drop);
        }
        match self.rename(from, to) {
            Err(SftpError::Refused(_)) if self.remove(to).is_ok() => self.rename(from, to),
            result => result,
        }
    }

    /// Reads from `offset` to the file's end, and gives that end to `on_end` before the file is closed.
    pub fn read_file(
        &mut self,
        path: &[u8],
        (offset, expected_end): (u64, u64),
        out: &mut dyn Write,
        on_end: impl FnOnce(&mut Self, u64, &mut dyn Write) -> SftpResult<()>,
    ) -> SftpResult<()> {
        let opened = self.call(OPEN, &[Text(path), U32(FOR_READING), U32(NO_ATTRIBUTES)])?;
        self.with_handle(opened, |session, handle| {
            let mut pending = VecDeque::new();
            let end = session.read_blocks(handle, (offset, expected_end), &mut pending, out);
            if !matches!(end, Err(SftpError::Broken(_))) {
                session.drain(pending)?;
            }
            on_end(session, end?, out)
        })
    }

    fn read_blocks(
        &mut self,
        handle: &[u8],
        (mut offset, expected_end): (u64, u64),
        pending: &mut VecDeque<u32>,
        out: &mut dyn Write,
    ) -> SftpResult<u64> {
        let mut block_len = self.block_len;
        let mut asked_to = offset;
        loop {
            let max_pending = WINDOW_LEN / self.block_len;
            while pending.is_empty() || pending.len() < max_pending && asked_to < expected_end {
                let fields = [Text(handle), U64(asked_to), U32(block_len as u32)];
                pending.push_back(self.send(READ, &fields)?);
                asked_to += block_len as u64;
            }
            let id = pending.pop_front().unwrap_or_default();
            let Some(mut answer) = self.receive(id)? else { return Ok(offset) };
            let block = take_string(&mut answer)?;
            if block.len() > block_len {
                return Err(malformed());
            }
            out.write_all(&block).map_err(SftpError::Local)?;
            offset += block.len() as u64;
            if block.is_empty() || offset > expected_end {
                return Ok(offset);
            }
            // A server may give less than was asked for. The later requests would then leave a gap.
            if block.len() < block_len {
                self.drain(pending.drain(..))?;
                block_len = block.len();
                asked_to = offset;
            }
        }
    }

    /// The file is on the server's disk when this returns, if the server can promise that. After
    /// `NotFound`, the body is untouched.
    pub fn write_file(&mut self, path: &[u8], body: &mut dyn Read) -> SftpResult<()> {
        let opened = self.call(OPEN, &[Text(path), U32(FOR_WRITING), U32(NO_ATTRIBUTES)])?;
        let written = self.with_handle(opened, |session, handle| {
            let mut pending = VecDeque::new();
            let written = session.write_blocks(handle, body, &mut pending);
            if !matches!(written, Err(SftpError::Broken(_))) {
                session.drain(pending)?;
            }
            written?;
            if session.has_extension(SYNC) {
                let id = session.send(EXTENDED, &[Text(SYNC.as_bytes()), Text(handle)])?;
                session.drain([id])?;
            }
            Ok(())
        });
        match written {
            Err(error @ SftpError::NotFound) => Err(SftpError::Refused(error.to_string())),
            other => other,
        }
    }

    fn write_blocks(
        &mut self,
        handle: &[u8],
        body: &mut dyn Read,
        pending: &mut VecDeque<u32>,
    ) -> SftpResult<()> {
        let mut offset = 0;
        let mut block = Vec::with_capacity(self.block_len);
        loop {
            block.clear();
            body.take(self.block_len as u64).read_to_end(&mut block).map_err(SftpError::Local)?;
            let mut max_pending = 0;
            if !block.is_empty() {
                pending.push_back(self.send(WRITE, &[Text(handle), U64(offset), Text(&block)])?);
                offset += block.len() as u64;
                max_pending = WINDOW_LEN / self.block_len - 1;
            }
            while pending.len() > max_pending {
                let id = pending.pop_front().unwrap_or_default();
                self.receive(id)?.ok_or_else(malformed)?;
            }
            if block.is_empty() {
                return Ok(());
            }
        }
    }
}
