//! Opens inputs, and gives the documents in them.
//!
//! A gzip holds one document, a zip or a workbook any number. A query's rows, and the answer of a
//! user's parser or program, are one document too. Containers are known by their first bytes.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::sync::Arc;
use std::{iter, vec};

#[cfg(feature = "gzip")]
use flate2::bufread::MultiGzDecoder;
use recordmill_core::Format;
#[cfg(feature = "database")]
use recordmill_core::column::TypeHint;
#[cfg(feature = "database")]
use recordmill_definitions::table::typed::RowTextWriter;
#[cfg(feature = "excel")]
use recordmill_parsers::Purpose;
#[cfg(feature = "excel")]
use recordmill_parsers::excel::BookKind;
use recordmill_parsers::{ReadRules, Sample};
#[cfg(feature = "database")]
use recordmill_settings::Settings;
use recordmill_store::SwapSpace;
#[cfg(feature = "database")]
use recordmill_transports::sql::{Address, HeaderRow};

#[cfg(feature = "zip")]
use super::archive::ZipEntries;
#[cfg(feature = "database")]
use super::document::stored_rows;
use super::document::{ByteStream, InputDocument, NamedDocument};
#[cfg(any(feature = "gzip", feature = "zip"))]
use super::expansion::ExpansionLimit;
use super::input_error::InputError;
#[cfg(feature = "gzip")]
use super::pipe::read_ahead;
use super::pipe::spawn_writer;
use super::program;
use super::progress::ByteCounter;
use super::random_access::RandomAccess;
#[cfg(feature = "excel")]
use super::workbook::{self, Sheets};
use crate::input::{Input, InputSource};
use crate::parser::{Parser, Records};

/// How many gzips and zips may stand around a document.
const MAX_LAYERS: usize = 3;

#[cfg(feature = "gzip")]
const MIN_LEN_FOR_GZIP_THREAD: u64 = 64 << 10;

/// What the first bytes of a stream show it to be.
#[derive(Clone, Copy)]
enum Signature {
    Sqlite,
    /// Microsoft's container, as used by `.xls`.
    CompoundFile,
    Gzip,
    Zip,
    Unknown,
}

impl Signature {
    fn of(head: &[u8]) -> Self {
        const MAGIC: [(&[u8], Signature); 5] = [
            (b"SQLite format 3\0", Signature::Sqlite),
            (b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", Signature::CompoundFile),
            (b"\x1F\x8B\x08", Signature::Gzip),
            (b"PK\x03\x04", Signature::Zip),
            (b"PK\x05\x06", Signature::Zip),
        ];
        let found = MAGIC.into_iter().find(|(magic, _)| head.starts_with(magic));
        found.map_or(Self::Unknown, |(_, signature)| signature)
    }
}

/// The result of opening an input or a zip's entry. It has no document for a zip or a workbook,
/// whose entries or sheets come next.
type Unpacked = io::Result<Option<InputDocument>>;

/// The documents of all inputs, in order. Each input is opened when its turn comes.
pub struct InputDocuments {
    inputs: vec::IntoIter<Input>,
    /// The number of files so far. A workbook counts as one, and a zip only by its entries.
    files_opened: u64,
    /// The zips that are being read, outermost first.
    #[cfg(feature = "zip")]
    zips: Vec<OpenZip>,
    /// The workbook that is being read.
    #[cfg(feature = "excel")]
    sheets: Option<Sheets>,
    /// The bytes read of all inputs, before any decompression.
    progress: ByteCounter,
    /// The value of `progress` when the latest input was opened.
    progress_at_input: u64,
    #[cfg(any(feature = "gzip", feature = "zip"))]
    expansion_limit: ExpansionLimit,
    #[cfg_attr(not(feature = "zip"), expect(dead_code, reason = "only zips are copied to disk"))]
    space: Arc<SwapSpace>,
    rules: Arc<ReadRules>,
    parser: Option<Arc<dyn Parser>>,
}

/// A document as it is outside its archive.
pub struct UnpackedDocument {
    pub name: String,
    /// The type that the bytes were made from, if they are not the input's own.
    pub converted_from: Option<Format>,
    /// Whether they are all the bytes of the input itself.
    pub is_plain: bool,
    pub bytes: Box<dyn Read + Send>,
}

#[cfg(feature = "zip")]
struct OpenZip {
    entries: ZipEntries,
    /// The layers around its entries, itself included.
    layers: usize,
}

impl InputDocuments {
    pub fn new(
        inputs: Vec<Input>,
        rules: &Arc<ReadRules>,
        parser: Option<Arc<dyn Parser>>,
        space: &Arc<SwapSpace>,
    ) -> Self {
        let progress = ByteCounter::default();
        Self {
            inputs: inputs.into_iter(),
            files_opened: 0,
            #[cfg(feature = "zip")]
            zips: Vec::new(),
            #[cfg(feature = "excel")]
            sheets: None,
            #[cfg(any(feature = "gzip", feature = "zip"))]
            expansion_limit: ExpansionLimit::new(
                rules.settings.limits.decompression_ratio,
                &progress,
            ),
            progress,
            progress_at_input: 0,
            space: space.clone(),
            rules: rules.clone(),
            parser,
        }
    }

    /// Writes a range of the bytes of one document. `number` counts the documents from 0.
    pub fn copy(&mut self, number: u64, range: Range<u64>, out: &mut dyn Write) -> io::Result<u64> {
        let mut stream = self.open(number)?;
        io::copy(&mut stream.by_ref().take(range.start), &mut io::sink())?;
        io::copy(&mut stream.take(range.end.saturating_sub(range.start)), out)
    }

    /// Skips this many documents, and returns the bytes of the one after them.
    pub fn open(&mut self, skipped: u64) -> io::Result<Box<dyn Read + Send>> {
        let mut documents = iter::from_fn(|| self.next_document());
        let named = documents.nth(skipped as usize).ok_or(io::ErrorKind::NotFound)?;
        named.document?.into_text()
    }

    pub fn next_unpacked(&mut self) -> Option<io::Result<UnpackedDocument>> {
        let NamedDocument { name, document } = self.next_document()?;
        Some(document.map(|document| UnpackedDocument {
            name,
            converted_from: document.converted_from,
            is_plain: document.is_plain,
            bytes: document.into_stream(0),
        }))
    }

    /// The bytes read so far of all inputs, before any decompression.
    pub(super) fn bytes_read(&self) -> u64 {
        self.progress.get()
    }

    /// The latest input, which is `source`, from `offset` on. All before that counts as read.
    pub(super) fn reopen_at(&self, source: &RandomAccess, offset: u64) -> ByteStream {
        self.progress.set(self.progress_at_input + offset);
        Box::new(self.progress.count(source.reader_at(offset)))
    }

    pub(super) fn next_document(&mut self) -> Option<NamedDocument> {
        loop {
            #[cfg(feature = "excel")]
            if let Some(sheets) = &mut self.sheets {
                match sheets.next(&self.rules.settings) {
                    Some(sheet) => return Some(sheet),
                    None => self.sheets = None,
                }
            }
            let (name, unpacked) = self.open_next()?;
            if let Some(document) = unpacked.transpose() {
                self.files_opened += 1;
                return Some(NamedDocument { name, document });
            }
            #[cfg(feature = "excel")]
            if self.sheets.is_some() {
                self.files_opened += 1;
            }
        }
    }

    /// The [number](super::OpenedInput::file_number) of the latest document's file.
    pub(super) fn file_number(&self) -> u64 {
        self.files_opened.saturating_sub(1)
    }

    /// Opens the next entry of the innermost zip, or else the next input. Also returns its name.
    fn open_next(&mut self) -> Option<(String, Unpacked)> {
        #[cfg(feature = "zip")]
        while let Some(zip) = self.zips.last_mut() {
            let layers = zip.layers;
            if let Some(entry) = zip.entries.next() {
                let stream = self.expansion_limit.guard(entry.content);
                let unpacked = self.unpack(&entry.name, stream, None, layers);
                return Some((entry.name, unpacked));
            }
            self.zips.pop();
        }
        let Input { name, source } = self.inputs.next()?;
        #[cfg(any(feature = "gzip", feature = "zip"))]
        {
            let ratio = self.rules.settings.limits.decompression_ratio;
            self.expansion_limit = ExpansionLimit::new(ratio, &self.progress);
        }
        self.progress_at_input = self.progress.get();
        let unpacked = self.open_input(&name, source);
        Some((name, unpacked))
    }

    fn open_input(&mut self, name: &str, source: InputSource) -> Unpacked {
        match source {
            #[cfg(feature = "database")]
            InputSource::Database(address) => self.query(address).map(Some),
            #[cfg(feature = "database")]
            InputSource::Rows(path) => Ok(Some(self.open_stored_rows(File::open(path)?))),
            #[cfg(feature = "database")]
            InputSource::RowStream(stream) => Ok(Some(self.open_stored_rows(stream))),
            #[cfg(feature = "database")]
            InputSource::File(path) if self.rules.settings.input.query.is_some() => {
                self.query(Address::Sqlite(path)).map(Some)
            }
            InputSource::File(path) => {
                let file = File::open(path)?;
                let seekable =
                    if file.metadata()?.is_file() { Some(file.try_clone()?) } else { None };
                let random_access = RandomAccess::of_file(&file);
                let document =
                    self.open_stream(name, Box::new(self.progress.count(file)), seekable)?;
                Ok(document.map(|document| document.with_random_access(random_access)))
            }
            #[cfg(feature = "database")]
            InputSource::Remote(address) => {
                let rules = self.rules.clone();
                let stream = spawn_writer(move |out| {
                    crate::remote::read_to(&address, &rules.settings, out)
                })?;
                self.open_stream(name, Box::new(self.progress.count(stream)), None)
            }
            InputSource::Bytes(bytes) => {
                let bytes = RandomAccess::Bytes(Arc::new(bytes));
                let stream = Box::new(self.progress.count(bytes.reader_at(0)));
                let document = self.open_stream(name, stream, None)?;
                Ok(document.map(|document| document.with_random_access(Some(bytes))))
            }
            InputSource::Stream(stream) => {
                self.open_stream(name, Box::new(self.progress.count(stream)), None)
            }
            InputSource::Text(stream) => {
                let document =
                    self.open_stream(name, Box::new(self.progress.count(stream)), None)?;
                Ok(document.map(|document| InputDocument { is_decoded: true, ..document }))
            }
        }
    }

    /// A user's parser or program gets the bytes untouched, and answers in JSON Lines.
    fn open_stream(&mut self, name: &str, stream: ByteStream, file: Option<File>) -> Unpacked {
        let settings = &self.rules.settings;
        let lines = if let Some(parser) = self.parser.clone() {
            spawn_writer(move |out| {
                parser.parse(&mut BufReader::new(stream), &mut Records { out })
            })?
        } else if !settings.input.command.is_empty() {
            let command = program::command(&settings.input.command, &settings.folder);
            spawn_writer(|out| program::filter(command, stream, out))?
        } else {
            return self.unpack(name, stream, file, 0);
        };
        Ok(Some(InputDocument::converted(Format::Custom, lines)))
    }

    #[cfg(feature = "database")]
    fn open_stored_rows(&self, stream: impl Read + Send + 'static) -> InputDocument {
        let document = InputDocument::converted(Format::Database, stored_rows(stream));
        let settings = &self.rules.settings;
        let url = settings.input.url.as_ref().map_or("", |url| &url.text);
        // Stored rows can be delivered while their database is away. Their types are inferred then.
        let address = Address::parse(url, &settings.folder).ok();
        let query_columns =
            address.and_then(|address| self.query_columns(&address).ok()).unwrap_or_default();
        InputDocument { is_plain: true, query_columns, ..document }
    }

    #[cfg(feature = "database")]
    fn query(&self, address: Address) -> io::Result<InputDocument> {
        let query_columns = self.query_columns(&address)?;
        let rules = self.rules.clone();
        let rows = spawn_writer(move |out| run_query(&address, &rules.settings, out))?;
        Ok(InputDocument { query_columns, ..InputDocument::converted(Format::Database, rows) })
    }

    #[cfg(feature = "database")]
    fn query_columns(&self, address: &Address) -> io::Result<Vec<(String, TypeHint)>> {
        match &self.rules.settings.input.query {
            Some(query) if self.rules.options.wants_column_types => address.column_types(query),
            _ => Ok(Vec::new()),
        }
    }

    /// Looks into a stream that has `layers` gzips and zips around it. `file` is a second handle
    /// on the same bytes, if they are a file in which one can seek.
    #[cfg_attr(not(feature = "zip"), allow(unused_variables, clippy::only_used_in_recursion))]
    fn unpack(
        &mut self,
        name: &str,
        stream: ByteStream,
        file: Option<File>,
        layers: usize,
    ) -> Unpacked {
        let document = InputDocument::peek(stream, Sample::SIZE);
        match Signature::of(&document.head) {
            Signature::Sqlite => Err(InputError::SqliteStream.into()),
            #[cfg(feature = "excel")]
            Signature::CompoundFile => {
                let file = self.seekable(document, file)?;
                self.open_workbook(name, file, BookKind::Xls)
            }
            #[cfg(feature = "excel")]
            Signature::Unknown if workbook::is_xml(&document.head, &self.rules.settings) => {
                self.open_xml_workbook(name, document, file)
            }
            Signature::Unknown => Ok(Some(InputDocument { is_plain: layers == 0, ..document })),
            _ if layers >= MAX_LAYERS => Err(InputError::TooManyLayers.into()),
            #[cfg(feature = "gzip")]
            Signature::Gzip => {
                let compressed = BufReader::with_capacity(1 << 16, document.into_stream(0));
                let mut expanded = self.expansion_limit.guard(MultiGzDecoder::new(compressed));
                // Inflating takes longer than framing, so the two should not take turns.
                let len = file.and_then(|file| file.metadata().ok()).map_or(0, |file| file.len());
                if len >= MIN_LEN_FOR_GZIP_THREAD && self.rules.settings.limits.threads() > 1 {
                    expanded = Box::new(read_ahead(expanded)?);
                }
                self.unpack(name, expanded, None, layers + 1)
            }
            #[cfg(feature = "zip")]
            Signature::Zip => self.open_zip(name, document, file, layers + 1),
            #[cfg(not(feature = "gzip"))]
            Signature::Gzip => Err(InputError::FeatureOff.into()),
            #[cfg(not(feature = "zip"))]
            Signature::Zip => Err(InputError::FeatureOff.into()),
            #[cfg(not(feature = "excel"))]
            Signature::CompoundFile => Err(InputError::FeatureOff.into()),
        }
    }

    #[cfg(feature = "zip")]
    fn open_zip(
        &mut self,
        name: &str,
        document: InputDocument,
        file: Option<File>,
        layers: usize,
    ) -> Unpacked {
        let is_copy = file.is_none();
        let file = self.seekable(document, file)?;
        #[cfg(feature = "excel")]
        if let Some(kind) = workbook::kind_of_zip(&file, &self.rules.settings)? {
            return self.open_workbook(name, file, kind);
        }
        // The bytes of a copy were counted while it was made.
        let entries = if is_copy {
            ZipEntries::new(name, file)?
        } else {
            ZipEntries::new(name, self.progress.count(file))?
        };
        if entries.is_empty() {
            // An empty document is reported, where no document at all would pass in silence.
            return Ok(Some(InputDocument::peek(Box::new(io::empty()), Sample::SIZE)));
        }
        self.zips.push(OpenZip { entries, layers });
        Ok(None)
    }

    #[cfg(feature = "excel")]
    fn open_xml_workbook(
        &mut self,
        name: &str,
        document: InputDocument,
        file: Option<File>,
    ) -> Unpacked {
        let settings = &self.rules.settings;
        let file = if workbook::is_plain_utf8(&document.head, settings) {
            self.seekable(document, file)?
        } else {
            self.seekable(workbook::to_utf8(document, settings), None)?
        };
        self.open_workbook(name, file, BookKind::Xml)
    }

    #[cfg(feature = "excel")]
    fn open_workbook(&mut self, name: &str, file: File, kind: BookKind) -> Unpacked {
        if self.rules.options.purpose == Purpose::Screen {
            return Ok(Some(InputDocument::converted(Format::Excel, io::empty())));
        }
        self.sheets = Some(Sheets::open(name, file, kind, &self.rules.settings)?);
        Ok(None)
    }

    /// Returns the document as a file. A zip's directory stands at its end, so a stream in which
    /// one cannot seek is first copied to the swap folder.
    #[cfg(feature = "zip")]
    fn seekable(&self, document: InputDocument, file: Option<File>) -> io::Result<File> {
        if let Some(file) = file {
            return Ok(file);
        }
        let mut copy = self.space.private_file().map_err(|source| InputError::NoSwapFolder {
            folder: self.space.folder().into(),
            source,
        })?;
        io::copy(&mut document.into_stream(0), &mut copy)?;
        Ok(copy)
    }
}

/// Writes the rows of `input.query` in their text form, one a line, as a job stores them.
#[cfg(feature = "database")]
pub fn write_rows(address: &Address, settings: &Settings, out: &mut dyn Write) -> io::Result<()> {
    run_query(address, settings, &mut RowTextWriter::new(out))
}

/// Writes the typed rows of `input.query`.
#[cfg(feature = "database")]
fn run_query(address: &Address, settings: &Settings, out: &mut dyn Write) -> io::Result<()> {
    let input = &settings.input;
    let has_header = input.header.unwrap_or(settings.nodes.is_empty());
    let header = if has_header { HeaderRow::With } else { HeaderRow::Without };
    address.query(input.query.as_deref().unwrap_or_default(), &input.parameters, header, out)
}
