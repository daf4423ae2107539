//! One record, as a reader or a store lends it.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Write};

use recordmill_store::{LogReader, Spool, SwapSpace};
use serde::de::DeserializeOwned;

use crate::{Error, ErrorKind};

/// A record up to this size is parsed from memory, which is several times as fast.
const PARSED_WHOLE: u64 = 1 << 20;

/// A record's JSON text, without a line feed.
#[derive(Clone, Copy)]
pub enum RecordText<'a> {
    Slice(&'a [u8]),
    Spooled(&'a Spool),
    Stored(LogReader<'a>),
}

impl<'a> RecordText<'a> {
    pub fn of(spool: &'a Spool) -> Self {
        spool.as_slice().map_or(Self::Spooled(spool), Self::Slice)
    }

    pub fn reader(self) -> Box<dyn BufRead + 'a> {
        match self {
            Self::Slice(text) => Box::new(text),
            Self::Spooled(spool) => Box::new(spool.pieces()),
            Self::Stored(text) => {
                Box::new(BufReader::with_capacity(text.left().clamp(1, 1 << 16) as usize, text))
            }
        }
    }

    pub fn cursor(self) -> recordmill_core::JsonCursor<'a> {
        match self {
            Self::Slice(text) => recordmill_core::JsonCursor::new(text),
            _ => recordmill_core::JsonCursor::streaming(self.reader()),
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
            let piece = reader.fill_buf().map_err(|cause| self.unreadable(cause))?;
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

    pub fn to_str(self) -> Result<Cow<'a, str>, Error> {
        if let Self::Slice(text) = self {
            return Ok(String::from_utf8_lossy(text));
        }
        let mut text = Vec::new();
        self.write_to(&mut text)?;
        Ok(String::from_utf8(text)
            .map_err(|cause| self.unreadable(io::Error::other(cause)))?
            .into())
    }

    fn unreadable(self, cause: io::Error) -> Error {
        let space: &SwapSpace = match self {
            Self::Slice(_) => return Error::new(ErrorKind::Parse, cause.to_string()),
            Self::Spooled(spool) => spool.space(),
            Self::Stored(text) => text.log.space(),
        };
        Error::swap(cause, space)
    }
}

/// A whole record that has passed all checks. It is JSON, and may be larger than memory.
pub struct Record<'a> {
    #[doc(hidden)]
    pub text: RecordText<'a>,
    #[doc(hidden)]
    pub file: Cow<'a, str>,
    #[doc(hidden)]
    pub byte: u64,
    #[doc(hidden)]
    pub envelope: Option<Cow<'a, str>>,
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
            RecordText::Stored(text) if text.left() <= PARSED_WHOLE => {
                serde_json::from_str(&self.json()?)
            }
            text => serde_json::from_reader(BufReader::new(text.reader())),
        };
        parsed.map_err(|error| match error.is_io() {
            true => self.text.unreadable(error.into()),
            false => Error::new(
                ErrorKind::Parse,
                format!("the record at byte {} of {}: {error}", self.byte, self.file),
            ),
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

impl std::fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Record")
            .field("file", &self.file)
            .field("byte", &self.byte)
            .finish_non_exhaustive()
    }
}
