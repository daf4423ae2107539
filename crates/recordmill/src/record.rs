//! One record, as a reader lends it.

use std::borrow::Cow;
use std::io::{BufRead, Write};

use recordmill_store::Spool;
use serde::de::DeserializeOwned;

use crate::{Error, ErrorKind};

/// A record's JSON text, without a line feed.
#[derive(Clone, Copy)]
pub(crate) enum Text<'a> {
    Slice(&'a [u8]),
    Spooled(&'a Spool),
}

impl<'a> Text<'a> {
    pub fn of(spool: &'a Spool) -> Self {
        spool.as_slice().map_or(Self::Spooled(spool), Self::Slice)
    }

    pub fn write_to(self, out: &mut impl Write) -> Result<(), Error> {
        let spool = match self {
            Self::Slice(text) => return out.write_all(text).map_err(Error::output),
            Self::Spooled(spool) => spool,
        };
        let mut pieces = spool.pieces();
        loop {
            let piece = pieces.fill_buf().map_err(|cause| Error::swap(cause, spool.space()))?;
            if piece.is_empty() {
                return Ok(());
            }
            out.write_all(piece).map_err(Error::output)?;
            let len = piece.len();
            pieces.consume(len);
        }
    }
}

/// A whole record that has passed all checks. It is JSON, and may be larger than memory.
pub struct Record<'a> {
    pub(crate) text: Text<'a>,
    pub(crate) file: &'a str,
    pub(crate) byte: u64,
    pub(crate) envelope: Option<&'a str>,
}

impl<'a> Record<'a> {
    /// Its JSON text, in one line. This takes all of it into memory.
    pub fn json(&self) -> Result<Cow<'a, str>, Error> {
        if let Text::Slice(text) = self.text {
            return Ok(String::from_utf8_lossy(text));
        }
        let mut text = Vec::new();
        self.text.write_to(&mut text)?;
        let whole = String::from_utf8(text)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        Ok(whole.into())
    }

    /// Deserialises it, for instance into a `serde_json::Value` or a struct of your own.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let parsed = match self.text {
            Text::Slice(text) => serde_json::from_slice(text),
            Text::Spooled(spool) => serde_json::from_reader(spool.pieces()),
        };
        parsed.map_err(|error| match self.text {
            Text::Spooled(spool) if error.is_io() => Error::swap(error.into(), spool.space()),
            _ => Error::new(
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
    pub fn file(&self) -> &'a str {
        self.file
    }

    /// Where in the input it begins, from 0, after any decompression.
    pub fn byte(&self) -> u64 {
        self.byte
    }

    /// What precedes a JSON or XML record under its ancestors, as a JSON object, if the profile
    /// [keeps that](crate::Profile::keep_envelopes). Other types hold their envelope themselves.
    pub fn envelope(&self) -> Option<&'a str> {
        self.envelope
    }
}

impl std::fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Record")
            .field("file", &self.file)
            .field("byte", &self.byte())
            .finish_non_exhaustive()
    }
}
