//! A user's own document type.
//!
//! A parser speaks the protocol of `input.command`: a line of JSON for each record, and a line that
//! begins with `!error` or `!warning` for each fault. The engine reads those lines as any input.

use std::fmt;
use std::io::{self, BufRead, Write};

use serde::Serialize;

/// A parser of your own, which [`Profile::parser`](crate::Profile::parser) puts in place of the
/// built-in ones. Record rules, the store, mappings and outputs then work on its records.
///
/// ```
/// use std::io::{self, BufRead};
/// use recordmill::{Input, Parser, Profile, Reader, Records};
///
/// struct Numbers;
///
/// impl Parser for Numbers {
///     fn parse(&self, input: &mut dyn BufRead, records: &mut Records<'_>) -> io::Result<()> {
///         for line in input.lines() {
///             match line?.parse::<u32>() {
///                 Ok(number) => records.push(&number)?,
///                 Err(error) => records.reject(&error.to_string())?,
///             }
///         }
///         Ok(())
///     }
/// }
///
/// let mut reader = Reader::new([Input::bytes("numbers", "7\nx\n")], &Profile::new().parser(Numbers))?;
/// assert_eq!(reader.next_record()?.unwrap().json()?, "7");
/// assert!(reader.next_record()?.is_none());
/// assert_eq!(reader.report().rejected, 1);
/// # Ok::<(), recordmill::Error>(())
/// ```
pub trait Parser: Send + Sync {
    /// Reads one input, whose bytes are untouched. It is called once for each input, on a thread
    /// of its own. An error fails the input, but the records before it are kept.
    fn parse(&self, input: &mut dyn BufRead, records: &mut Records<'_>) -> io::Result<()>;
}

/// Takes what a [`Parser`] makes. A call waits while the reader is behind, and fails once the
/// reader has been dropped.
pub struct Records<'a> {
    pub(crate) out: &'a mut dyn Write,
}

impl Records<'_> {
    /// Adds a record, which must serialise as JSON.
    pub fn push(&mut self, record: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut *self.out, record)?;
        self.out.write_all(b"\n")
    }

    /// Counts a record as rejected. `reason` should say where it stands and what was found.
    pub fn reject(&mut self, reason: &str) -> io::Result<()> {
        self.write_fault("!error", reason)
    }

    /// Adds a warning to the report.
    pub fn warn(&mut self, message: &str) -> io::Result<()> {
        self.write_fault("!warning", message)
    }

    fn write_fault(&mut self, prefix: &str, message: &str) -> io::Result<()> {
        writeln!(self.out, "{prefix} {}", message.replace(['\r', '\n'], " "))
    }
}

impl fmt::Debug for Records<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").finish_non_exhaustive()
    }
}
