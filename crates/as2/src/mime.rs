//! As much of MIME as AS2 needs. Parts are ranges of the bytes as they came, since signatures are of those.

use std::io::{self, BufRead, BufWriter, Read, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use base64::read::DecoderReader;
use memchr::memmem::Finder;
use percent_encoding::percent_decode_str;
use quoted_printable::ParseMode;

use crate::content::Content;
use crate::error::{As2Error, As2Result};

const MAX_HEADERS_LEN: u64 = 64 << 10;
const MAX_PARTS: usize = 8;
const MAX_LINE_LEN: u64 = 1 << 20;

#[derive(Clone, Default)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    /// Reads the headers that `text` begins with. If an empty line ends them, the body's offset
    /// comes too.
    pub(crate) fn parse(text: &[u8]) -> (Self, Option<usize>) {
        let mut fields: Vec<(String, String)> = Vec::new();
        let mut len = 0;
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            len += line.len();
            if matches!(line, b"\n" | b"\r\n") {
                return (Self(fields), Some(len));
            }
            let line = String::from_utf8_lossy(line);
            if line.starts_with([' ', '\t'])
                && let Some((_, value)) = fields.last_mut()
            {
                *value = format!("{value} {}", line.trim()).trim_start().into();
            } else if let Some((name, value)) = line.split_once(':') {
                fields.push((name.trim().into(), value.trim().into()));
            }
        }
        (Self(fields), None)
    }

    /// A header's value, or the empty text if the header is absent.
    pub fn get(&self, name: &str) -> &str {
        let field = self.0.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
        field.map_or("", |(_, value)| value)
    }

    /// Adds a header. Control characters become blanks, so that no value can begin another header.
    pub(crate) fn add(&mut self, name: &str, value: &str) {
        self.0.push((name.into(), value.replace(char::is_control, " ")));
    }

    /// The value of AS2-From or AS2-To, which may be quoted.
    pub fn as2_id(&self, name: &str) -> String {
        let value = self.get(name);
        if value.starts_with('"') { take_quoted(value).0 } else { value.into() }
    }

    pub(crate) fn add_as2_id(&mut self, name: &str, id: &str) {
        self.add(name, &if id.contains([' ', '"', '\\']) { quoted(id) } else { id.into() });
    }

    /// In lower case, without its parameters.
    pub fn media_type(&self) -> String {
        self.get("content-type").split(';').next().unwrap_or_default().trim().to_lowercase()
    }

    pub(crate) fn parameter(&self, header: &str, name: &str) -> Option<String> {
        let mut rest = self.get(header);
        loop {
            let (own_name, after) = rest.split_once(';')?.1.split_once('=')?;
            let after = after.trim_start();
            let value_len = after.find(';').unwrap_or(after.len());
            let (value, remaining) = if after.starts_with('"') {
                take_quoted(after)
            } else {
                (after[..value_len].trim().into(), &after[value_len..])
            };
            if own_name.rsplit(';').next()?.trim().eq_ignore_ascii_case(name) {
                return Some(value);
            }
            rest = remaining;
        }
    }

    /// The file name as the sender gives it, which must not be trusted.
    pub fn file_name(&self) -> Option<String> {
        let encoded = self.parameter("content-disposition", "filename*");
        let encoded = encoded.as_deref().and_then(|value| value.splitn(3, '\'').nth(2));
        let decoded = encoded.map(|name| percent_decode_str(name).decode_utf8_lossy().into());
        decoded.or_else(|| self.parameter("content-disposition", "filename"))
    }

    pub(crate) fn transfer_encoding(&self) -> String {
        self.get("content-transfer-encoding").to_lowercase()
    }

    /// Writes the headers, with the empty line after them.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let lines: String =
            self.0.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        format!("{lines}\r\n").into()
    }
}

pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Reads the quoted string that the text begins with, and returns what follows it too.
fn take_quoted(text: &str) -> (String, &str) {
    let mut value = String::new();
    let mut characters = text.chars();
    characters.next();
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => value.extend(characters.next()),
            _ => value.push(character),
        }
    }
    (value, characters.as_str())
}

#[derive(Clone)]
pub(crate) struct Entity {
    pub headers: Headers,
    pub body: Content,
}

impl Entity {
    pub fn parse(content: &Content) -> As2Result<Self> {
        let (headers, len) = Headers::parse(&content.start(MAX_HEADERS_LEN)?);
        let len = len.ok_or(As2Error::Malformed("a part's headers have no end"))?;
        Ok(Self { headers, body: content.slice(len as u64..u64::MAX) })
    }

    pub fn to_content(&self) -> Content {
        self.body.clone().between(&self.headers.to_bytes(), b"")
    }

    /// The body without its transfer encoding.
    pub fn decoded(&self, scratch: &Path) -> As2Result<Content> {
        let encoding = self.headers.transfer_encoding();
        if !matches!(&*encoding, "base64" | "quoted-printable") {
            return Ok(self.body.clone());
        }
        let mut out = BufWriter::new(tempfile::tempfile_in(scratch)?);
        let decoded = if encoding == "base64" {
            let mut reader =
                DecoderReader::new(WithoutBlanks(self.body.reader()), &BASE64_STANDARD);
            io::copy(&mut reader, &mut out).map(drop)
        } else {
            decode_quoted_printable(self.body.reader(), &mut out)
        };
        match decoded {
            Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                Err(As2Error::Malformed("its transfer encoding is broken"))
            }
            Err(cause) => Err(cause.into()),
            Ok(()) => Ok(Content::of_file(out.into_inner().map_err(io::Error::from)?)?),
        }
    }

    /// The parts of a multipart body, each with its headers. The line break before a boundary belongs to that.
    pub fn parts(&self) -> As2Result<Vec<Content>> {
        let boundary = self.headers.parameter("content-type", "boundary");
        let boundary = boundary.ok_or(As2Error::Malformed("it names no boundary"))?;
        // With this line break, a boundary at the very start is like all others.
        let body = self.body.clone().between(b"\n", b"");
        let delimiter = format!("\n--{boundary}");
        let mut parts = Vec::new();
        let mut open: Option<(u64, bool)> = None;
        for found in find_all(&body, delimiter.as_bytes())? {
            let line_start = found + delimiter.len() as u64;
            let after = body.slice(line_start..u64::MAX).start(256)?;
            let line = after.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
            let is_last = line.starts_with(b"--");
            if !is_last && !line.trim_ascii().is_empty() {
                continue;
            }
            if let Some((start, uses_crlf)) = open {
                let has_return = uses_crlf && body.slice(found - 1..found).start(1)? == b"\r";
                parts.push(body.slice(start..found - u64::from(has_return)));
            }
            if is_last {
                return Ok(parts);
            }
            open = Some((line_start + line.len() as u64, line.ends_with(b"\r\n")));
        }
        Err(As2Error::Malformed("its last boundary is missing"))
    }
}

/// The offsets of the first few occurrences.
fn find_all(content: &Content, needle: &[u8]) -> io::Result<Vec<u64>> {
    let finder = Finder::new(needle);
    let mut reader = content.reader();
    let mut found = Vec::new();
    let mut window = Vec::new();
    let mut window_start = 0;
    while found.len() <= MAX_PARTS && reader.by_ref().take(256 << 10).read_to_end(&mut window)? > 0
    {
        found.extend(finder.find_iter(&window).take(MAX_PARTS).map(|at| window_start + at as u64));
        // An occurrence may begin in the bytes that are kept, but not end in them.
        let passed = window.len().saturating_sub(needle.len() - 1);
        window.drain(..passed);
        window_start += passed as u64;
    }
    Ok(found)
}

fn decode_quoted_printable(mut reader: impl BufRead, out: &mut impl Write) -> io::Result<()> {
    let mut line = Vec::new();
    while reader.by_ref().take(MAX_LINE_LEN).read_until(b'\n', &mut line)? > 0 {
        let text = line.trim_ascii_end();
        let (text, has_break) = match text.strip_suffix(b"=") {
            Some(continued) => (continued, false),
            None => (text, line.ends_with(b"\n")),
        };
        // The added `x` keeps the library from taking blanks before a soft break for padding.
        let decoded = quoted_printable::decode([text, b"x"].concat(), ParseMode::Robust);
        let decoded = decoded.map_err(|_| io::ErrorKind::InvalidData)?;
        out.write_all(&decoded[..decoded.len().saturating_sub(1)])?;
        out.write_all(if has_break { b"\r\n" } else { b"" })?;
        line.clear();
    }
    Ok(())
}

struct WithoutBlanks<R>(R);

impl<R: BufRead> Read for WithoutBlanks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut len = 0;
        while len == 0 && !buffer.is_empty() {
            let piece = self.0.fill_buf()?;
            let taken = piece.len().min(buffer.len());
            if taken == 0 {
                break;
            }
            for &byte in piece[..taken].iter().filter(|byte| !byte.is_ascii_whitespace()) {
                buffer[len] = byte;
                len += 1;
            }
            self.0.consume(taken);
        }
        Ok(len)
    }
}

pub(crate) fn base64_lines(bytes: &[u8]) -> String {
    let lines: Vec<String> = bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line)).collect();
    lines.join("\r\n")
}
