//! The file that is redacted, outside any archive, and its text in UTF-8.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::sync::Arc;

use recordmill_core::Charset;
use recordmill_engine::Input;
use recordmill_engine::input::InputSource;
use recordmill_engine::read::{InputDocuments, to_utf8};
use recordmill_parsers::ReadRules;
use recordmill_store::SwapSpace;

use super::error::RedactError;
use super::windows::for_each_window;

/// Half a pair of surrogates, in either order of bytes.
const MALFORMED_UTF16: [u8; 2] = [0xDC, 0xDC];

/// Bytes that can be read again and again, by one reader at a time.
pub struct StoredFile {
    pub name: String,
    pub file: File,
}

impl StoredFile {
    /// A plain file is used where it is. Anything else is copied into the swap folder.
    pub fn of(
        input: Input,
        rules: &Arc<ReadRules>,
        space: &Arc<SwapSpace>,
    ) -> Result<Self, RedactError> {
        let input_name = input.name.clone();
        let path = match &input.source {
            InputSource::File(path) if path.is_file() => Some(path.clone()),
            _ => None,
        };
        let unreadable = |source| RedactError::Unreadable { name: input_name.clone(), source };
        let mut documents = InputDocuments::new(vec![input], rules, None, space);
        let first = documents.next_unpacked().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()));
        let mut document = first.map_err(unreadable)?;
        if let Some(format) = document.converted_from {
            return Err(RedactError::OtherType { name: document.name, format });
        }
        if let Some(path) = path.filter(|_| document.is_plain) {
            return Ok(Self { name: document.name, file: File::open(path).map_err(unreadable)? });
        }
        let mut file = space.private_file()?;
        io::copy(&mut document.bytes, &mut file).map_err(unreadable)?;
        drop(document.bytes);
        if documents.next_unpacked().is_some() {
            return Err(RedactError::SeveralFiles(input_name));
        }
        Ok(Self { name: document.name, file })
    }

    pub fn len(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    pub fn reader(&self) -> io::Result<File> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        Ok(file)
    }

    pub fn input(&self) -> io::Result<Input> {
        Ok(Input::stream(&self.name, self.reader()?))
    }
}

/// How a file's bytes become the text that is worked on, and back.
#[derive(Clone, Copy)]
pub enum Transcoding {
    /// The bytes are worked on as they are.
    None,
    From(Charset),
}

impl Transcoding {
    pub fn text(self, file: &StoredFile) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::None => Box::new(file.reader()?),
            Self::From(charset) => Box::new(to_utf8(Box::new(file.reader()?), charset)),
        })
    }

    /// The offset in the text of a byte of the file.
    pub fn text_offset(self, file: &StoredFile, byte: u64) -> io::Result<u64> {
        let Self::From(charset) = self else { return Ok(byte) };
        io::copy(&mut to_utf8(Box::new(file.reader()?.take(byte)), charset), &mut io::sink())
    }

    /// Writes the text in the file's character set. Malformed bytes become malformed bytes again.
    pub fn encode(self, text: &mut dyn Read, out: &mut dyn Write) -> Result<(), RedactError> {
        let Self::From(charset) = self else {
            io::copy(text, out)?;
            return Ok(());
        };
        let mut out = BufWriter::new(out);
        for_each_window(text, |window| {
            // The last character may be cut in two, so it waits for the next window.
            let last_start = window.bytes.iter().rposition(|byte| byte & 0xC0 != 0x80).unwrap_or(0);
            let len = if window.is_last { window.bytes.len() } else { last_start };
            for chunk in window.bytes[..len].utf8_chunks() {
                charset.write_encoded(chunk.valid().as_bytes(), &mut out)?;
                for _ in chunk.invalid() {
                    out.write_all(if charset.is_utf16() { &MALFORMED_UTF16 } else { &[0xFF] })?;
                }
            }
            Ok(len)
        })?;
        Ok(out.flush()?)
    }
}
