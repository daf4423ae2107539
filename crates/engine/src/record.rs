//! One record, as a reader or a store lends it.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, BufRead, BufReader, Write};

use recordmill_core::JsonCursor;
use recordmill_store::{LogReader, Spool};
use serde::de::DeserializeOwned;

use crate::error::{Error, ErrorKind};

/// A record up to this size is parsed from memory, which is several times as fast.
const MAX_PARSED_IN_MEMORY: u64 = 1 << 20;

/// The most that is read at a time of a stored record.
const MAX_BUFFER_LEN: u64 = 64 << 10;

/// A record's JSON text, without a line feed. Only reading from the swap file can fail.
#[derive(Clone, Copy)]
pub enum RecordText<'a> {
    /// In memory, in one piece.
    Slice(&'a [u8]),
    /// In pieces, some of which may have been swapped.
    Spooled(&'a Spool),
    /// In the log of a store.
    Stored(LogReader<'a>),
}

impl<'a> RecordText<'a> {
    /// A spool's text, as a slice if it is in one piece.
    pub fn of(spool: &'a Spool) -> Self {
        spool.as_slice().map_or(Self::Spooled(spool), Self::Slice)
    }

    pub fn reader(self) -> Box<dyn BufRead + 'a> {
        match self {
            Self::Slice(text) => Box::new(text),
            Self::Spooled(spool) => Box::new(spool.pieces()),
            Self::Stored(text) => {
                let capacity = text.remaining().clamp(1, MAX_BUFFER_LEN) as usize;
                Box::new(BufReader::with_capacity(capacity, text))
            }
        }
    }

    pub fn cursor(self) -> JsonCursor<'a> {
        match self {
            Self::Slice(text) => JsonCursor::new(text),
            Self::Spooled(_) | Self::Stored(_) => JsonCursor::streaming(self.reader()),
        }
    }

    /// Hands the text to `take`, a piece at a time.
    pub fn for_each_piece(
        self,
        mut take: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let Self::Slice(text) = self {
            return take(text);
        }
        let mut reader = self.reader();
        loop {
            let piece = reader.fill_buf().map_err(|cause| self.read_error(cause))?;
            if piece.is_empty() {
                return Ok(());
            }
            take(piece)?;
            let len = piece.len();
            reader.consume(len);
        }
    }

    pub fn write_to(self, out: &mut impl Write) -> Result<(), Error> {
        self.for_each_piece(|piece| out.write_all(piece).map_err(Error::output))
    }

    /// Takes all of the text into memory.
    pub fn to_str(self) -> Result<Cow<'a, str>, Error> {
        if let Self::Slice(text) = self {
            return Ok(String::from_utf8_lossy(text));
        }
        let mut text = Vec::new();
        self.write_to(&mut text)?;
        match String::from_utf8(text) {
            Ok(text) => Ok(text.into()),
            Err(cause) => Err(self.read_error(io::Error::other(cause))),
        }
    }

    fn read_error(self, cause: io::Error) -> Error {
        match self {
            Self::Slice(_) => Error::caused_by(ErrorKind::Parse, cause),
            Self::Spooled(spool) => Error::swap(cause, spool.space()),
            Self::Stored(text) => Error::swap(cause, text.log.space()),
        }
    }
}

/// A whole record that has passed all checks. It is JSON, and may be larger than memory.
pub struct Record<'a> {
    pub(crate) text: RecordText<'a>,
    pub(crate) file: Cow<'a, str>,
    pub(crate) byte: u64,
    pub(crate) envelope: Option<Cow<'a, str>>,
}

impl<'a> Record<'a> {
    /// Its JSON text, in one line. This takes all of it into memory.
    pub fn json(&self) -> Result<Cow<'a, str>, Error> {
        self.text.to_str()
    }

    /// Deserialises it, for instance into a `serde_json::Value` or a struct of your own.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let parsed = match self.text {
            RecordText::Slice(text) => serde_json::from_slice(text),
            RecordText::Stored(text) if text.remaining() <= MAX_PARSED_IN_MEMORY => {
                serde_json::from_str(&self.json()?)
            }
            text => serde_json::from_reader(BufReader::new(text.reader())),
        };
        parsed.map_err(|cause| {
            if cause.is_io() {
                return self.text.read_error(cause.into());
            }
            let message = format!("the record at byte {} of {}: {cause}", self.byte, self.file);
            Error::new(ErrorKind::Parse, message).with_source(cause)
        })
    }

    /// Writes its JSON text, with no line feed, in constant memory.
    pub fn write_to(&self, mut out: impl Write) -> Result<(), Error> {
        self.text.write_to(&mut out)
    }

    /// The name of its input.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Where in the input it begins, from 0, after any decompression.
    pub fn byte(&self) -> u64 {
        self.byte
    }

    /// What precedes a JSON or XML record under its ancestors, as a JSON object, if the profile
    /// [keeps that](crate::Profile::keep_envelopes). Other types hold their envelope themselves.
    pub fn envelope(&self) -> Option<&str> {
        self.envelope.as_deref()
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("file", &self.file)
            .field("byte", &self.byte)
            .finish_non_exhaustive()
    }
}
