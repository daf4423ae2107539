//! The terms of EDIFACT and X12 that the parser, the writer and acknowledgements share: an
//! interchange's delimiters, and the levels of its envelopes.
//!
//! Journals hold these types as part of a framer's state, so their JSON must not change.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::charset::Charset;
use crate::wording::quoted;

/// One of the three envelopes, ordered from the outermost to the innermost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum EnvelopeLevel {
    Interchange,
    Group,
    Message,
}

impl EnvelopeLevel {
    pub const ALL: [Self; 3] = [Self::Interchange, Self::Group, Self::Message];

    pub fn name(self) -> &'static str {
        match self {
            Self::Interchange => "interchange",
            Self::Group => "group",
            Self::Message => "message",
        }
    }
}

/// Which end of its envelope a service segment is.
#[derive(Clone, Copy)]
pub enum ServiceSegmentKind {
    /// A header, with the delimiters that it is written in.
    Header(EdiDelimiters),
    Trailer,
}

/// One character in the input's own encoding: a single byte, or a UTF-8 sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delimiter {
    bytes: [u8; 4],
    len: u8,
}

impl Delimiter {
    pub const fn byte(byte: u8) -> Self {
        Self { bytes: [byte, 0, 0, 0], len: 1 }
    }

    /// The UTF-8 character that `text` starts with, or else its first byte.
    #[inline]
    pub fn first_of(text: &[u8]) -> Option<Self> {
        let chunk = text[..text.len().min(4)].utf8_chunks().next()?;
        Some(chunk.valid().chars().next().map_or(Self::byte(text[0]), Self::from))
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.byte_len()]
    }

    #[inline]
    pub fn byte_len(self) -> usize {
        self.len.into()
    }

    #[inline]
    pub fn first_byte(self) -> u8 {
        self.bytes[0]
    }

    #[inline(always)]
    pub fn is_prefix_of(self, text: &[u8]) -> bool {
        text.first() == Some(&self.first_byte())
            && (self.len == 1 || text.starts_with(self.as_bytes()))
    }

    /// Whether the character differs from all that tags and references are made of: ASCII
    /// letters, digits and the space.
    #[inline]
    pub fn is_symbol(self) -> bool {
        !self.first_byte().is_ascii_alphanumeric() && self.first_byte() != b' '
    }

    /// The character, for messages and reports. A single byte is read as ISO 8859-1.
    pub fn text(self) -> String {
        let charset = if self.len == 1 { Charset::Latin1 } else { Charset::Utf8 };
        charset.decode(self.as_bytes()).0.into()
    }
}

impl From<char> for Delimiter {
    fn from(character: char) -> Self {
        let mut bytes = [0; 4];
        let len = character.encode_utf8(&mut bytes).len() as u8;
        Self { bytes, len }
    }
}

/// What a delimiter is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DelimiterRole {
    Element,
    Component,
    Repetition,
    Terminator,
    Release,
}

impl fmt::Display for DelimiterRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Element => "element",
            Self::Component => "component",
            Self::Repetition => "repetition",
            Self::Terminator => "terminator",
            Self::Release => "release",
        })
    }
}

/// The delimiters of one interchange. Those that it does not use are `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EdiDelimiters {
    pub element: Delimiter,
    pub terminator: Delimiter,
    pub component: Option<Delimiter>,
    pub repetition: Option<Delimiter>,
    pub release: Option<Delimiter>,
}

/// Why a set of delimiters cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum DelimiterError {
    #[error("{} is no {role} character", quoted(delimiter.text()))]
    NotASymbol { delimiter: Delimiter, role: DelimiterRole },
    #[error("{} is both the {first} and the {second} character", quoted(delimiter.text()))]
    TwoRoles { delimiter: Delimiter, first: DelimiterRole, second: DelimiterRole },
}

impl EdiDelimiters {
    /// The defaults of EDIFACT.
    pub const EDIFACT: Self = Self {
        element: Delimiter::byte(b'+'),
        terminator: Delimiter::byte(b'\''),
        component: Some(Delimiter::byte(b':')),
        repetition: Some(Delimiter::byte(b'*')),
        release: Some(Delimiter::byte(b'?')),
    };
    /// The ASCII control characters that EDIFACT's syntax level B uses by default.
    pub const INFORMATION_SEPARATORS: Self = Self {
        element: Delimiter::byte(0x1D),
        terminator: Delimiter::byte(0x1C),
        component: Some(Delimiter::byte(0x1F)),
        repetition: Some(Delimiter::byte(0x1E)),
        release: None,
    };

    /// The delimiters that are in use, each with its role.
    #[inline]
    pub fn all(&self) -> impl Iterator<Item = (DelimiterRole, Delimiter)> + use<> {
        [
            (DelimiterRole::Element, Some(self.element)),
            (DelimiterRole::Terminator, Some(self.terminator)),
            (DelimiterRole::Component, self.component),
            (DelimiterRole::Repetition, self.repetition),
            (DelimiterRole::Release, self.release),
        ]
        .into_iter()
        .filter_map(|(role, delimiter)| Some((role, delimiter?)))
    }

    /// Checks that each delimiter is a symbol, and has only one role.
    pub fn validate(&self) -> Result<(), DelimiterError> {
        for (index, (role, delimiter)) in self.all().enumerate() {
            if !delimiter.is_symbol() {
                return Err(DelimiterError::NotASymbol { delimiter, role });
            }
            let mut earlier = self.all().take(index);
            if let Some((first, _)) = earlier.find(|&(_, other)| other == delimiter) {
                return Err(DelimiterError::TwoRoles { delimiter, first, second: role });
            }
        }
        Ok(())
    }

    /// Appends `value` to `out`, with the release character before each delimiter in it.
    pub fn release_into(&self, value: &[u8], out: &mut Vec<u8>) {
        for (at, &byte) in value.iter().enumerate() {
            if let Some(release) = self.release
                && self.all().any(|(_, delimiter)| delimiter.is_prefix_of(&value[at..]))
            {
                out.extend(release.as_bytes());
            }
            out.push(byte);
        }
    }

    /// The delimiters as the report shows them, by the name of their role.
    pub fn to_report(&self) -> BTreeMap<String, String> {
        self.all().map(|(role, delimiter)| (role.to_string(), delimiter.text())).collect()
    }
}
