//! Opens inputs: what gzip and zip hold, and what is first turned into rows or JSON Lines.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fmt, vec};

use recordmill_core::{Code, Format, NameCounts};
#[cfg(feature = "excel")]
use recordmill_parsers::excel::BookKind;
use recordmill_parsers::{ReadRules, Sample};
use recordmill_store::SwapSpace;

use super::produced::produce;
use super::program;
#[cfg(feature = "excel")]
use super::workbook;
use crate::input::InputSource;
use crate::{Input, Parser, Records};

const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1";
const SQLITE: &[u8] = b"SQLite format 3\0";
const GZIP: &[u8] = b"\x1F\x8B\x08";
const ZIP: [&[u8]; 2] = [b"PK\x03\x04", b"PK\x05\x06"];
const MOST_LAYERS: usize = 3;

pub type Stream = Box<dyn Read + Send>;

/// A document's first bytes, and the stream of the rest.
#[derive(Default)]
pub struct Document {
    pub head: Vec<u8>,
    /// Absent if the head is all of it.
    pub rest: Option<Stream>,
    /// The type that the bytes were made from, if they are not the input's own.
    pub origin: Option<Format>,
    pub remarks: Vec<(Code, String)>,
    pub left_out: NameCounts,
    /// Whether the bytes are the input's own.
    pub is_plain: bool,
}

impl Document {
    /// A failure to read comes back once the bytes before it have been read again.
    pub fn peek(mut stream: Stream, len: usize) -> Self {
        let mut head = Vec::with_capacity(len);
        let rest: Option<Stream> = match stream.by_ref().take(len as u64).read_to_end(&mut head) {
            Ok(read) => (read == len).then_some(stream),
            Err(error) => Some(Box::new(Failed(Some(error)))),
        };
        Self { head, rest, ..Self::default() }
    }

    pub fn of(origin: Format, stream: impl Read + Send + 'static) -> Self {
        Self { origin: Some(origin), ..Self::peek(Box::new(stream), Sample::SIZE) }
    }

    pub fn into_stream(self, skipped: usize) -> Stream {
        let mut head = Cursor::new(self.head);
        head.set_position(skipped as u64);
        match self.rest {
            Some(rest) => Box::new(head.chain(rest)),
            None => Box::new(head),
        }
    }
}

struct Failed(Option<io::Error>);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0.take().unwrap_or_else(|| io::ErrorKind::Other.into()))
    }
}

/// The documents of all inputs, with their names.
pub struct InputDocuments {
    inputs: vec::IntoIter<Input>,
    /// The zips being read, outermost first, each with its number of layers.
    #[cfg(feature = "zip")]
    archives: Vec<(super::archive::Entries, usize)>,
    /// The workbook being read.
    #[cfg(feature = "excel")]
    sheets: Option<workbook::Sheets>,
    /// Bytes read of all inputs.
    pub progress: Arc<AtomicU64>,
    allowance: Allowance,
    space: Arc<SwapSpace>,
    rules: Arc<ReadRules>,
    parser: Option<Arc<dyn Parser>>,
}

impl InputDocuments {
    pub fn new(
        inputs: Vec<Input>,
        rules: &Arc<ReadRules>,
        parser: Option<Arc<dyn Parser>>,
        space: &Arc<SwapSpace>,
    ) -> Self {
        let progress = Arc::<AtomicU64>::default();
        let ratio = rules.settings.limits.decompression_ratio;
        Self {
            inputs: inputs.into_iter(),
            #[cfg(feature = "zip")]
            archives: Vec::new(),
            #[cfg(feature = "excel")]
            sheets: None,
            allowance: Allowance {
                ratio,
                progress: progress.clone(),
                before: 0,
                expanded: Arc::default(),
            },
            progress,
            space: space.clone(),
            rules: rules.clone(),
            parser,
        }
    }

    pub fn next(&mut self) -> Option<(String, io::Result<Document>)> {
        loop {
            #[cfg(feature = "excel")]
            if let Some(sheets) = &mut self.sheets {
                match sheets.next(&self.rules.settings) {
                    Some(sheet) => return Some(sheet),
                    None => self.sheets = None,
                }
            }
            let (name, opened) = self.next_entry().or_else(|| self.next_input())?;
            if let Some(document) = opened.transpose() {
                return Some((name, document));
            }
        }
    }

    /// Writes these bytes of the document with this number.
    pub fn copy(
        &mut self,
        number: u64,
        range: std::ops::Range<u64>,
        out: &mut dyn io::Write,
    ) -> io::Result<()> {
        let mut stream = std::iter::from_fn(|| self.next())
            .nth(number as usize)
            .ok_or(io::ErrorKind::NotFound)?
            .1?
            .into_stream(0);
        io::copy(&mut stream.by_ref().take(range.start), &mut io::sink())?;
        io::copy(&mut stream.take(range.end.saturating_sub(range.start)), out).map(drop)
    }

    fn next_input(&mut self) -> Option<(String, io::Result<Option<Document>>)> {
        let Input { name, source } = self.inputs.next()?;
        (self.allowance.before, self.allowance.expanded) =
            (self.progress.load(Relaxed), Arc::default());
        let opened = self.open(&name, source);
        Some((name, opened))
    }

    fn open(&mut self, name: &str, source: InputSource) -> io::Result<Option<Document>> {
        let (stream, file): (Stream, _) = match source {
            #[cfg(feature = "database")]
            InputSource::Database(address) => return self.query(address).map(Some),
            #[cfg(feature = "database")]
            InputSource::Rows(path) => {
                return Ok(Some(Document {
                    is_plain: true,
                    ..Document::of(Format::Database, File::open(path)?)
                }));
            }
            #[cfg(feature = "database")]
            InputSource::File(path) if self.rules.settings.input.query.is_some() => {
                return self.query(recordmill_transports::sql::Address::Sqlite(path)).map(Some);
            }
            InputSource::File(path) => {
                let file = File::open(path)?;
                let seekable = file.metadata()?.is_file().then(|| file.try_clone()).transpose()?;
                (Box::new(self.counted(file)), seekable)
            }
            InputSource::Bytes(bytes) => (Box::new(self.counted(Cursor::new(bytes))), None),
            InputSource::Stream(stream) => (Box::new(self.counted(stream)), None),
        };
        let settings = &self.rules.settings;
        let lines = if let Some(parser) = self.parser.clone() {
            produce(move |out| parser.parse(&mut io::BufReader::new(stream), &mut Records { out }))?
        } else if !settings.input.command.is_empty() {
            let command = program::command(&settings.input.command, &settings.folder);
            produce(|out| program::filter(command, stream, out))?
        } else {
            return self.unwrap(name, stream, file, 0);
        };
        Ok(Some(Document::of(Format::Custom, lines)))
    }

    #[cfg(feature = "database")]
    fn query(&self, address: recordmill_transports::sql::Address) -> io::Result<Document> {
        let rules = self.rules.clone();
        Ok(Document::of(
            Format::Database,
            produce(move |out| write_rows(&address, &rules.settings, out))?,
        ))
    }

    #[cfg(feature = "zip")]
    fn next_entry(&mut self) -> Option<(String, io::Result<Option<Document>>)> {
        loop {
            let (entries, layers) = self.archives.last_mut()?;
            let (layers, Some((name, entry))) = (*layers, entries.next()) else {
                self.archives.pop();
                continue;
            };
            let opened = self.unwrap(&name, self.allowance.guard(entry), None, layers);
            return Some((name, opened));
        }
    }

    #[cfg(not(feature = "zip"))]
    fn next_entry(&mut self) -> Option<(String, io::Result<Option<Document>>)> {
        None
    }

    /// Gives nothing for a zip or a workbook, whose entries or sheets come next.
    #[cfg_attr(not(feature = "zip"), allow(unused_variables, clippy::only_used_in_recursion))]
    fn unwrap(
        &mut self,
        name: &str,
        stream: Stream,
        file: Option<File>,
        layers: usize,
    ) -> io::Result<Option<Document>> {
        let document = Document::peek(stream, Sample::SIZE);
        let starts = |magic: &[u8]| document.head.starts_with(magic);
        let (gzip, zip) = (starts(GZIP), ZIP.into_iter().any(starts));
        match () {
            _ if starts(SQLITE) => Err(io::Error::new(
                io::ErrorKind::Unsupported,
                "it is an SQLite database; give the file itself, and --query",
            )),
            #[cfg(feature = "excel")]
            _ if starts(COMPOUND_FILE) => {
                self.open_workbook(name, self.seekable(document, file)?, BookKind::Xls)
            }
            #[cfg(feature = "excel")]
            _ if workbook::is_xml(&document.head, &self.rules.settings) => {
                let settings = &self.rules.settings;
                let file = if workbook::is_plain_utf8(&document.head, settings) {
                    self.seekable(document, file)?
                } else {
                    self.seekable(workbook::decoded(document, settings), None)?
                };
                self.open_workbook(name, file, BookKind::Xml)
            }
            _ if !gzip && !zip && !starts(COMPOUND_FILE) => {
                Ok(Some(Document { is_plain: layers == 0, ..document }))
            }
            _ if layers >= MOST_LAYERS => {
                Err(io::Error::other("it is compressed more than three times over"))
            }
            #[cfg(feature = "gzip")]
            _ if gzip => {
                let packed = io::BufReader::with_capacity(1 << 16, document.into_stream(0));
                self.unwrap(
                    name,
                    self.allowance.guard(flate2::bufread::MultiGzDecoder::new(packed)),
                    None,
                    layers + 1,
                )
            }
            #[cfg(feature = "zip")]
            _ if zip => {
                let is_own = file.is_some();
                let file = self.seekable(document, file)?;
                #[cfg(feature = "excel")]
                if let Some(kind) = workbook::kind_of_zip(&file, &self.rules.settings)? {
                    return self.open_workbook(name, file, kind);
                }
                let entries = match is_own {
                    true => super::archive::Entries::new(name, self.counted(file))?,
                    false => super::archive::Entries::new(name, file)?,
                };
                self.archives.push((entries, layers + 1));
                Ok(None)
            }
            _ => Err(io::Error::other("this build has the feature for such files turned off")),
        }
    }

    #[cfg(feature = "excel")]
    fn open_workbook(
        &mut self,
        name: &str,
        file: File,
        kind: BookKind,
    ) -> io::Result<Option<Document>> {
        self.sheets = Some(workbook::Sheets::open(name, file, kind, &self.rules.settings)?);
        Ok(None)
    }

    /// A zip's directory stands at its end, so one that cannot seek is copied first.
    #[cfg(feature = "zip")]
    fn seekable(&self, document: Document, file: Option<File>) -> io::Result<File> {
        file.map(Ok).unwrap_or_else(|| {
            let mut copy = self.space.private_file().map_err(|cause| {
                let folder = self.space.folder().display();
                io::Error::other(format!(
                    "a zip or workbook from a pipe needs the swap folder {folder}: {cause}"
                ))
            })?;
            io::copy(&mut document.into_stream(0), &mut copy).map(|_| copy)
        })
    }

    fn counted<R>(&self, inner: R) -> Counted<R> {
        Counted { inner, count: self.progress.clone() }
    }
}

/// Writes the rows of `input.query`, as a document of type `database` has them.
#[cfg(feature = "database")]
pub fn write_rows(
    address: &recordmill_transports::sql::Address,
    settings: &recordmill_settings::Settings,
    out: &mut dyn io::Write,
) -> io::Result<()> {
    let (input, header) =
        (&settings.input, settings.input.header.unwrap_or(settings.nodes.is_empty()));
    address.query(input.query.as_deref().unwrap_or_default(), &input.parameters, header, out)
}

struct Counted<R> {
    inner: R,
    count: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.inner.read(buffer)?;
        self.count.fetch_add(len as u64, Relaxed);
        Ok(len)
    }
}

impl<R: Seek> Seek for Counted<R> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }
}

/// How far all layers of one input may expand together.
#[derive(Clone)]
struct Allowance {
    ratio: u64,
    progress: Arc<AtomicU64>,
    /// The progress when the input was opened.
    before: u64,
    expanded: Arc<AtomicU64>,
}

#[cfg(any(feature = "gzip", feature = "zip"))]
impl Allowance {
    fn guard(&self, inner: impl Read + Send + 'static) -> Stream {
        struct Guarded<R>(Counted<R>, Allowance);

        impl<R: Read> Read for Guarded<R> {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                let Allowance { ratio, progress, before, expanded } = &self.1;
                RatioExceeded::check(
                    expanded.load(Relaxed),
                    progress.load(Relaxed) - before,
                    *ratio,
                )?;
                self.0.read(buffer)
            }
        }

        Box::new(Guarded(Counted { inner, count: self.expanded.clone() }, self.clone()))
    }
}

#[derive(Debug)]
pub struct RatioExceeded(u64);

#[cfg(any(feature = "gzip", feature = "zip"))]
impl RatioExceeded {
    /// Up to here any ratio is harmless.
    const FREE: u64 = 32 << 20;

    pub fn check(expanded: u64, packed: u64, ratio: u64) -> io::Result<()> {
        let is_allowed = expanded <= packed.saturating_mul(ratio).max(Self::FREE);
        if is_allowed { Ok(()) } else { Err(io::Error::other(Self(ratio))) }
    }
}

impl fmt::Display for RatioExceeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the input expands past the limit of {} times its size (limits.decompression_ratio)",
            self.0
        )
    }
}

impl std::error::Error for RatioExceeded {}
