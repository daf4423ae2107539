//! An output file that appears whole or not at all, and is on the disk once it has appeared.

use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use recordmill_jobs::start_write_back;

/// The disk gets the file in parts of this size while the rest is made, so that the commit waits
/// only for the last part.
const WRITE_BACK_LEN: u64 = 2 << 20;

pub struct OutputFile {
    file: AtomicWriteFile,
    len: u64,
    written_back: u64,
}

impl OutputFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: AtomicWriteFile::open(path)?, len: 0, written_back: 0 })
    }

    pub fn commit(self) -> io::Result<()> {
        self.file.commit()
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.file.write(bytes)?;
        self.len += len as u64;
        let whole_parts = self.len - self.len % WRITE_BACK_LEN;
        if whole_parts > self.written_back {
            start_write_back(self.file.as_file(), self.written_back..whole_parts);
            self.written_back = whole_parts;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
