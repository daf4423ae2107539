//! The digests of AS2, and the message integrity check (MIC) that an MDN returns.

use std::fmt;
use std::io::{self, BufRead};

use base64::prelude::{BASE64_STANDARD, Engine};
use recordmill_settings::As2Digest;
use ring::digest::{self, Context};

use crate::content::Content;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Digest {
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

/// How the line breaks of a text are hashed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LineBreaks {
    AsTheyAre,
    AllCrlf,
}

impl Digest {
    pub const ALL: [Self; 4] = [Self::Sha1, Self::Sha256, Self::Sha384, Self::Sha512];

    pub fn of_setting(setting: As2Digest) -> Option<Self> {
        Self::ALL.into_iter().find(|digest| digest.setting() == setting)
    }

    pub fn setting(self) -> As2Digest {
        match self {
            Self::Sha1 => As2Digest::Sha1,
            Self::Sha256 => As2Digest::Sha256,
            Self::Sha384 => As2Digest::Sha384,
            Self::Sha512 => As2Digest::Sha512,
        }
    }

    /// Partners spell a name with a hyphen or without, and in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.trim().replace(['-', '_'], "").to_lowercase();
        Self::ALL.into_iter().find(|digest| name.trim_start_matches("rsa") == digest.short_name())
    }

    pub fn short_name(self) -> &'static str {
        match self {
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
        }
    }

    pub fn of(self, content: &Content, line_breaks: LineBreaks) -> io::Result<Vec<u8>> {
        let mut context = Context::new(match self {
            Self::Sha1 => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            Self::Sha256 => &digest::SHA256,
            Self::Sha384 => &digest::SHA384,
            Self::Sha512 => &digest::SHA512,
        });
        let mut reader = content.reader();
        let mut previous = 0;
        loop {
            let piece = reader.fill_buf()?;
            let Some(&last) = piece.last() else { return Ok(context.finish().as_ref().into()) };
            let mut start = 0;
            if line_breaks == LineBreaks::AllCrlf {
                for feed in memchr::memchr_iter(b'\n', piece) {
                    if feed.checked_sub(1).map_or(previous, |before| piece[before]) != b'\r' {
                        context.update(&piece[start..feed]);
                        context.update(b"\r");
                        start = feed;
                    }
                }
            }
            context.update(&piece[start..]);
            previous = last;
            let len = piece.len();
            reader.consume(len);
        }
    }
}

/// It is written as in an MDN: the digest in base64, a comma, and the algorithm's name.
#[derive(Clone)]
pub struct Mic {
    value: Vec<u8>,
    name: String,
}

impl Mic {
    pub(crate) fn new(value: Vec<u8>, name: &str) -> Self {
        Self { value, name: name.into() }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (value, name) = text.split_once(',')?;
        let value: String = value.split_whitespace().collect();
        Some(Self::new(BASE64_STANDARD.decode(value).ok()?, name.trim()))
    }

    /// The digests alone are compared, since one algorithm has several names.
    pub(crate) fn equals(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl fmt::Display for Mic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", BASE64_STANDARD.encode(&self.value), self.name)
    }
}
