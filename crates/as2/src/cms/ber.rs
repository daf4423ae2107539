//! Reads BER as a stream, and writes DER. Java peers send indefinite lengths, which a reader of DER refuses.

use std::io::{self, BufRead, Read};

use crate::error::{As2Error, As2Result};

pub const INTEGER: u8 = 0x02;
pub const OCTET_STRING: u8 = 0x04;
pub const NULL: u8 = 0x05;
pub const OID: u8 = 0x06;
pub const UTC_TIME: u8 = 0x17;
pub const GENERALIZED_TIME: u8 = 0x18;
pub const SEQUENCE: u8 = 0x30;
pub const SET: u8 = 0x31;
/// `[0]` round other elements, and `[0]` round bytes.
pub const CONTEXT_0: u8 = 0xA0;
pub const PRIMITIVE_0: u8 = 0x80;

const END_OF_CONTENTS: u8 = 0;
const CONSTRUCTED: u8 = 0x20;
const MAX_DEPTH: usize = 32;
/// No element but a message's content is larger.
pub const MAX_ELEMENT_LEN: u64 = 1 << 20;

pub fn malformed() -> As2Error {
    As2Error::Malformed("its CMS structure is broken")
}

fn read_error(cause: io::Error) -> As2Error {
    if cause.kind() == io::ErrorKind::UnexpectedEof { malformed() } else { cause.into() }
}

pub fn element(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    element_start(tag, parts, 0)
}

/// The start of an element whose content has `rest_len` more bytes after these parts.
pub fn element_start(tag: u8, parts: &[&[u8]], rest_len: u64) -> Vec<u8> {
    let content = parts.concat();
    let len = content.len() as u64 + rest_len;
    let mut bytes = vec![tag];
    if len < 0x80 {
        bytes.push(len as u8);
    } else {
        let digits = &len.to_be_bytes()[len.leading_zeros() as usize / 8..];
        bytes.push(0x80 | digits.len() as u8);
        bytes.extend_from_slice(digits);
    }
    [bytes, content].concat()
}

struct Header {
    tag: u8,
    /// Absent where an end-of-contents mark ends the element.
    len: Option<u64>,
    bytes: Vec<u8>,
}

pub struct BerReader<R> {
    reader: R,
    position: u64,
}

impl<R: BufRead> BerReader<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, position: 0 }
    }

    fn read_more(&mut self, len: u64, bytes: &mut Vec<u8>) -> As2Result<()> {
        if len > MAX_ELEMENT_LEN.saturating_sub(bytes.len() as u64) {
            return Err(malformed());
        }
        let start = bytes.len();
        bytes.resize(start + len as usize, 0);
        self.position += len;
        self.reader.read_exact(&mut bytes[start..]).map_err(read_error)
    }

    fn header(&mut self) -> As2Result<Header> {
        let mut bytes = Vec::new();
        self.read_more(2, &mut bytes)?;
        let len = match bytes[1] {
            len @ ..0x80 => Some(len.into()),
            0x80 if bytes[0] & CONSTRUCTED != 0 => None,
            count @ 0x81..=0x88 => {
                self.read_more((count & 0x7F).into(), &mut bytes)?;
                Some(bytes[2..].iter().fold(0, |len, &digit| len << 8 | u64::from(digit)))
            }
            _ => return Err(malformed()),
        };
        Ok(Header { tag: bytes[0], len, bytes })
    }

    /// Goes into the next element, which must have this tag.
    pub fn enter(&mut self, tag: u8) -> As2Result<()> {
        if self.header()?.tag == tag { Ok(()) } else { Err(malformed()) }
    }

    /// The next element, whole.
    pub fn element(&mut self) -> As2Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut depth = 0_usize;
        loop {
            let header = self.header()?;
            bytes.extend(header.bytes);
            self.read_more(header.len.unwrap_or(0), &mut bytes)?;
            match header.len {
                None => depth += 1,
                Some(_) if header.tag == END_OF_CONTENTS => {
                    depth = depth.checked_sub(1).ok_or_else(malformed)?
                }
                Some(_) => {}
            }
            if depth == 0 {
                return Ok(bytes);
            }
            if bytes.len() as u64 > MAX_ELEMENT_LEN {
                return Err(malformed());
            }
        }
    }

    /// Gives the bytes of the next element to `take`. It is a string, which may come in many pieces.
    pub fn octets(&mut self, take: &mut dyn FnMut(&[u8]) -> As2Result<()>) -> As2Result<()> {
        let header = self.header()?;
        self.octets_of(&header, 0, take)
    }

    fn octets_of(
        &mut self,
        header: &Header,
        depth: usize,
        take: &mut dyn FnMut(&[u8]) -> As2Result<()>,
    ) -> As2Result<()> {
        let end = header.len.map_or(u64::MAX, |len| self.position.saturating_add(len));
        if depth > MAX_DEPTH {
            return Err(malformed());
        }
        while self.position < end {
            if header.tag & CONSTRUCTED != 0 {
                let inner = self.header()?;
                if inner.tag == END_OF_CONTENTS {
                    break;
                }
                self.octets_of(&inner, depth + 1, take)?;
                continue;
            }
            let mut rest = self.reader.by_ref().take(end - self.position);
            let piece = rest.fill_buf()?;
            let len = piece.len();
            if len == 0 {
                return Err(malformed());
            }
            take(piece)?;
            self.reader.consume(len);
            self.position += len as u64;
        }
        Ok(())
    }
}

/// An element in memory.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub tag: u8,
    pub content: &'a [u8],
    /// With its tag and length.
    pub whole: &'a [u8],
}

impl<'a> Node<'a> {
    /// The first element of these bytes.
    pub fn parse(bytes: &'a [u8]) -> As2Result<Self> {
        let header = BerReader::new(bytes).header()?;
        let whole = &bytes[..BerReader::new(bytes).element()?.len()];
        let mark_len = if header.len.is_none() { 2 } else { 0 };
        let content =
            whole.get(header.bytes.len()..whole.len() - mark_len).ok_or_else(malformed)?;
        Ok(Self { tag: header.tag, content, whole })
    }

    pub fn children(self) -> As2Result<Vec<Self>> {
        let mut children = Vec::new();
        let mut rest = self.content;
        while !rest.is_empty() {
            let child = Self::parse(rest)?;
            rest = &rest[child.whole.len()..];
            children.push(child);
        }
        Ok(children)
    }
}
