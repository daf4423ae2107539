//! The public way from inputs to records, or to a converted document.

use std::fmt;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::error::Error;
use crate::input::Input;
use crate::profile::Profile;
use crate::read::RecordStream;
use crate::record::Record;
use crate::report::Report;
use crate::transform::{CompiledProfile, convert};

const OUTPUT_BUFFER_LEN: usize = 64 << 10;

/// Reads inputs one after the other, on worker threads, and gives their records in order.
pub struct Reader {
    stream: RecordStream,
    compiled: Arc<CompiledProfile>,
}

impl Reader {
    /// Checks the profile. No input is opened before the first record is asked for.
    pub fn new(inputs: impl IntoIterator<Item = Input>, profile: &Profile) -> Result<Self, Error> {
        let inputs = inputs.into_iter().collect();
        let compiled = Arc::new(CompiledProfile::for_conversion(profile)?);
        Ok(Self::from_compiled(inputs, &compiled))
    }

    /// A reader of one file, with everything detected.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::new([Input::file(path)], &Profile::new())
    }

    /// Calls `listener` for each diagnostic that the report keeps, as soon as it is found.
    pub fn on_diagnostic(&mut self, listener: impl FnMut(&Diagnostic) + Send + 'static) {
        self.stream.on_diagnostic(listener);
    }

    /// Calls `listener` now and then with the number of bytes read, before any decompression.
    pub fn on_progress(&mut self, listener: impl FnMut(u64) + Send + 'static) {
        self.stream.on_progress(listener);
    }

    /// The next sound record, before any mapping. Rejected ones are skipped, and stand in the report.
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, Error> {
        let Some(entry) = self.stream.next_sound_entry()? else { return Ok(None) };
        Ok(entry.text.ok().map(|text| Record {
            text,
            file: entry.input.name.as_str().into(),
            byte: entry.place.start,
            envelope: entry.context.envelope.as_deref().map(Into::into),
        }))
    }

    /// Maps all remaining records as the profile says, and writes them in [its form](Profile::to).
    /// This is much faster than taking them one by one.
    pub fn write_to(&mut self, out: impl Write) -> Result<(), Error> {
        let mut out = BufWriter::with_capacity(OUTPUT_BUFFER_LEN, out);
        if self.compiled.rules.settings.transforms_records() {
            convert(&mut self.stream, &self.compiled, &mut out)?;
        } else {
            self.stream.write_lines(&mut out)?;
        }
        out.flush().map_err(Error::output)
    }

    /// What has been read so far. It is complete once the last record has been taken.
    pub fn report(&self) -> Report {
        self.stream.report()
    }

    /// A reader for a profile that has been checked already.
    #[doc(hidden)]
    pub fn from_compiled(inputs: Vec<Input>, compiled: &Arc<CompiledProfile>) -> Self {
        Self { stream: compiled.stream(inputs), compiled: compiled.clone() }
    }

    pub(crate) fn compiled(&self) -> &Arc<CompiledProfile> {
        &self.compiled
    }

    /// The records before any mapping, rejected ones included, with all that is known of them.
    #[doc(hidden)]
    pub fn stream(&mut self) -> &mut RecordStream {
        &mut self.stream
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader")
            .field("delivered", &self.stream.delivered())
            .finish_non_exhaustive()
    }
}
