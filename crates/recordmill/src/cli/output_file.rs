//! An output file that appears whole or not at all, and is on the disk once it has appeared.

use std::io::{self, Write};
use std::panic;
use std::path::Path;
use std::thread::{self, JoinHandle};

use atomic_write_file::AtomicWriteFile;

/// Once this much is new, a thread syncs the file while the rest is made. So the commit waits only
/// for the last part.
const SYNC_LEN: usize = 2 << 20;

pub struct OutputFile {
    file: AtomicWriteFile,
    /// The bytes since the latest sync began.
    unsynced_len: usize,
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl OutputFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: AtomicWriteFile::open(path)?, unsynced_len: 0, syncing: None })
    }

    pub fn commit(mut self) -> io::Result<()> {
        self.wait_for_sync()?;
        self.file.commit()
    }

    fn start_sync(&mut self) -> io::Result<()> {
        self.wait_for_sync()?;
        self.unsynced_len = 0;
        let file = self.file.as_file().try_clone()?;
        // If no thread can be started, the commit syncs it all.
        let thread = thread::Builder::new().name("recordmill-sync".into());
        self.syncing = thread.spawn(move || file.sync_data()).ok();
        Ok(())
    }

    /// The system reports a failure to write only once, so no sync's result may be dropped.
    fn wait_for_sync(&mut self) -> io::Result<()> {
        match self.syncing.take() {
            Some(thread) => thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
            None => Ok(()),
        }
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced_len >= SYNC_LEN
            && self.syncing.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.start_sync()?;
        }
        let len = self.file.write(bytes)?;
        self.unsynced_len += len;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
