//! Opens inputs, and whatever gzip and zip hold.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fmt, vec};

use recordmill_core::settings::Limits;
use recordmill_parsers::Sample;
use recordmill_store::Space;

use crate::Input;
use crate::input::Source;

const GZIP: &[u8] = b"\x1F\x8B\x08";
const ZIP: [&[u8]; 2] = [b"PK\x03\x04", b"PK\x05\x06"];
const MOST_LAYERS: usize = 3;

pub type Stream = Box<dyn Read + Send>;

/// A document's first bytes, and the stream of the rest.
pub struct Document {
    pub head: Vec<u8>,
    /// Absent if the head is all of it.
    pub rest: Option<Stream>,
}

impl Document {
    /// A failure to read comes back once the bytes before it have been read again.
    pub fn peek(mut stream: Stream, len: usize) -> Self {
        let mut head = Vec::with_capacity(len);
        let rest: Option<Stream> = match stream.by_ref().take(len as u64).read_to_end(&mut head) {
            Ok(read) => (read == len).then_some(stream),
            Err(error) => Some(Box::new(Failed(Some(error)))),
        };
        Self { head, rest }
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
pub struct Documents {
    inputs: vec::IntoIter<Input>,
    /// The zips being read, outermost first, each with its number of layers.
    #[cfg(feature = "zip")]
    archives: Vec<(super::archive::Entries, usize)>,
    /// Bytes read of all inputs.
    pub progress: Arc<AtomicU64>,
    #[cfg_attr(not(any(feature = "gzip", feature = "zip")), allow(dead_code))]
    allowance: Allowance,
    #[cfg_attr(not(feature = "zip"), allow(dead_code))]
    space: Arc<Space>,
}

impl Documents {
    pub fn new(inputs: Vec<Input>, limits: &Limits, space: &Arc<Space>) -> Self {
        let progress = Arc::<AtomicU64>::default();
        let ratio = limits.decompression_ratio;
        Self {
            inputs: inputs.into_iter(),
            #[cfg(feature = "zip")]
            archives: Vec::new(),
            allowance: Allowance {
                ratio,
                progress: progress.clone(),
                before: 0,
                expanded: Arc::default(),
            },
            progress,
            space: space.clone(),
        }
    }

    pub fn next(&mut self) -> Option<(String, io::Result<Document>)> {
        loop {
            let (name, opened) = self.next_entry().or_else(|| self.next_input())?;
            if let Some(document) = opened.transpose() {
                return Some((name, document));
            }
        }
    }

    fn next_input(&mut self) -> Option<(String, io::Result<Option<Document>>)> {
        let Input { name, source } = self.inputs.next()?;
        (self.allowance.before, self.allowance.expanded) =
            (self.progress.load(Relaxed), Arc::default());
        let opened = match source {
            Source::File(path) => File::open(path).and_then(|file| {
                let seekable = file.metadata()?.is_file().then(|| file.try_clone()).transpose()?;
                self.unwrap(&name, Box::new(self.counted(file)), seekable, 0)
            }),
            Source::Bytes(bytes) => {
                self.unwrap(&name, Box::new(self.counted(Cursor::new(bytes))), None, 0)
            }
            Source::Stream(stream) => self.unwrap(&name, Box::new(self.counted(stream)), None, 0),
        };
        Some((name, opened))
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

    /// Gives nothing for a zip, whose entries come next.
    #[cfg_attr(not(feature = "zip"), allow(unused_variables, clippy::only_used_in_recursion))]
    fn unwrap(
        &mut self,
        name: &str,
        stream: Stream,
        file: Option<File>,
        layers: usize,
    ) -> io::Result<Option<Document>> {
        let document = Document::peek(stream, Sample::SIZE);
        let (gzip, zip) = (
            document.head.starts_with(GZIP),
            ZIP.iter().any(|magic| document.head.starts_with(magic)),
        );
        match () {
            _ if !gzip && !zip => Ok(Some(document)),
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
                // A zip's directory stands at its end, so one that cannot seek is copied first.
                let entries = match file {
                    Some(file) => super::archive::Entries::new(name, self.counted(file))?,
                    None => {
                        let mut copy = self.space.private_file().map_err(|cause| {
                            let folder = self.space.folder().display();
                            io::Error::other(format!(
                                "a zip from a pipe needs the swap folder {folder}: {cause}"
                            ))
                        })?;
                        io::copy(&mut document.into_stream(0), &mut copy)?;
                        super::archive::Entries::new(name, copy)?
                    }
                };
                self.archives.push((entries, layers + 1));
                Ok(None)
            }
            _ => Err(io::Error::other(
                "it is compressed, and this build has the feature for that turned off",
            )),
        }
    }

    fn counted<R>(&self, inner: R) -> Counted<R> {
        Counted { inner, count: self.progress.clone() }
    }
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
#[cfg_attr(not(any(feature = "gzip", feature = "zip")), allow(dead_code))]
struct Allowance {
    ratio: u64,
    progress: Arc<AtomicU64>,
    /// The progress when the input was opened.
    before: u64,
    expanded: Arc<AtomicU64>,
}

#[cfg(any(feature = "gzip", feature = "zip"))]
impl Allowance {
    /// Up to here any ratio is harmless.
    const FREE: u64 = 32 << 20;

    fn guard(&self, inner: impl Read + Send + 'static) -> Stream {
        struct Guarded<R>(Counted<R>, Allowance);

        impl<R: Read> Read for Guarded<R> {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                let Allowance { ratio, progress, before, expanded } = &self.1;
                let allowed =
                    (progress.load(Relaxed) - before).saturating_mul(*ratio).max(Allowance::FREE);
                if expanded.load(Relaxed) > allowed {
                    return Err(io::Error::other(RatioExceeded(*ratio)));
                }
                self.0.read(buffer)
            }
        }

        Box::new(Guarded(Counted { inner, count: self.expanded.clone() }, self.clone()))
    }
}

#[derive(Debug)]
pub struct RatioExceeded(u64);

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
