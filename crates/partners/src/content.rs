//! Hashes a message's content, from the JSON of its record.
//!
//! That text has no line breaks, delimiters or character set of the sender's. Journals store the
//! hashes, so what is hashed must never change.

use std::io::{self, Read};
use std::sync::LazyLock;

use memchr::memmem::{Finder, FinderRev};
use recordmill_engine::record::RecordText;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64, xxh3_128};

/// Of a record that is swapped, so much is looked at for its header, and for its trailer.
const MAX_EDGE_LEN: usize = 1 << 20;

/// The elements that hold a document's number, each in the first segment of its message.
const NUMBER_FIELDS: [&[u8]; 10] = [
    b"BGM02", b"BEG03", b"BAK03", b"BCH03", b"BCA03", b"BIG02", b"BSN02", b"BHT03", b"BGN02",
    b"W0502",
];

const TRAILER_TAGS: [&[u8]; 3] = [b"SE\"", b"UNT\"", b"UIT\""];

// No string can hold these texts, since its quotes are escaped.
const ENVELOPE_KEY: &[u8] = b"\"envelope\":";
const SEGMENTS_KEY: &[u8] = b"\"segments\":[";
const NEXT_SEGMENT: &[u8] = b",{\"tag\":\"";
static ENVELOPE_FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(ENVELOPE_KEY));
static SEGMENTS_FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(SEGMENTS_KEY));
static NEXT_FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(NEXT_SEGMENT));
static LAST_FINDER: LazyLock<FinderRev<'_>> = LazyLock::new(|| FinderRev::new(NEXT_SEGMENT));

#[derive(Clone, Copy)]
pub struct MessageContent {
    /// The hash of all segments between the header and the trailer, whose numbers may differ in a resend.
    pub body: u128,
    /// The hash of the document's number, or 0 if that is missing. For a type whose number is not
    /// known here, all of the first segment stands for it. A message that is cut off before that segment's
    /// end has `headers` here.
    pub document: u64,
    /// The hash of its envelopes' headers, with their dates and times.
    pub headers: u64,
}

/// The parts of the text that a message's record begins with.
pub(crate) struct MessageParts<'a> {
    pub envelope: &'a [u8],
    /// ST or UNH. An IDoc has none.
    pub header: &'a [u8],
    rest: &'a [u8],
}

impl<'a> MessageParts<'a> {
    /// There are none if the record has no segments.
    pub fn of(text: &'a [u8], has_header: bool) -> Option<Self> {
        let (before, segments) = text.split_at(SEGMENTS_FINDER.find(text)?);
        let segments = &segments[SEGMENTS_KEY.len()..];
        let envelope_start = ENVELOPE_FINDER.find(before).map(|key| key + ENVELOPE_KEY.len());
        let header_len =
            if has_header { NEXT_FINDER.find(segments).unwrap_or(segments.len()) } else { 0 };
        let (header, rest) = segments.split_at(header_len);
        Some(Self { envelope: &before[envelope_start.unwrap_or(before.len())..], header, rest })
    }

    /// `unread` has the rest of the record's text, if the parts are only of its start.
    pub fn content(&self, unread: Option<impl Read>) -> io::Result<MessageContent> {
        // A TA1 is a header and nothing else.
        let text = if self.rest.is_empty() { self.header } else { self.rest };
        let headers = xxh3_64(self.envelope);
        let document = match NEXT_FINDER.find(text.get(1..).unwrap_or_default()) {
            Some(first_len) => hash_of_number(&text[..first_len]),
            None if self.header.is_empty() => hash_of_number(b""),
            None => headers,
        };
        let Some(mut unread) = unread else {
            return Ok(MessageContent {
                body: xxh3_128(self.without_trailer(text)),
                document,
                headers,
            });
        };

        let mut hasher = Xxh3Default::new();
        let mut pending = text.to_vec();
        while unread.by_ref().take(MAX_EDGE_LEN as u64).read_to_end(&mut pending)? > 0 {
            let passed = pending.len().saturating_sub(MAX_EDGE_LEN);
            hasher.update(&pending[..passed]);
            pending.drain(..passed);
        }
        hasher.update(self.without_trailer(&pending));
        Ok(MessageContent { body: hasher.digest128(), document, headers })
    }

    fn without_trailer<'t>(&self, text: &'t [u8]) -> &'t [u8] {
        if self.header.is_empty() {
            return text;
        }
        let Some(last) = LAST_FINDER.rfind(text) else { return text };
        let tag = &text[last + NEXT_SEGMENT.len()..];
        if TRAILER_TAGS.iter().any(|trailer| tag.starts_with(trailer)) {
            &text[..last]
        } else {
            text
        }
    }
}

fn hash_of_number(segment: &[u8]) -> u64 {
    let tag = segment.get(NEXT_SEGMENT.len()..).unwrap_or_default();
    let Some(field) = NUMBER_FIELDS.iter().find(|field| tag.starts_with(&field[..3])) else {
        return xxh3_64(segment);
    };
    let mut parts = segment.split(|&byte| byte == b'"').skip_while(|part| part != field);
    parts.nth(2).map_or(0, xxh3_64)
}

/// The start of a record's text, which is all of it unless a reader of the rest comes with it.
pub(crate) fn read_start<'a>(
    text: RecordText<'a>,
    buffer: &'a mut Vec<u8>,
) -> io::Result<(&'a [u8], Option<impl Read + 'a>)> {
    if let RecordText::Slice(text) = text {
        return Ok((text, None));
    }
    let mut reader = text.reader();
    buffer.clear();
    reader.by_ref().take(MAX_EDGE_LEN as u64).read_to_end(buffer)?;
    Ok((buffer, Some(reader)))
}
