//! Compresses the pages of one Parquet chunk, and gives each its header.

use std::io::{self, Write};
use std::mem;

use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::EncodedChunk;
use super::cells::Run;
use super::parquet_pages::Bounds;

/// What the footer says of a chunk, apart from where it stands.
#[derive(Default)]
pub struct ChunkInfo {
    /// Zero if it has no dictionary.
    pub dictionary_len: u64,
    pub len: u64,
    pub uncompressed_len: u64,
    pub nulls: usize,
    pub bounds: Bounds,
}

pub struct ChunkWriter {
    snappy: snap::raw::Encoder,
    compressed: Vec<u8>,
    bytes: Vec<u8>,
    info: ChunkInfo,
}

impl Default for ChunkWriter {
    fn default() -> Self {
        Self {
            snappy: snap::raw::Encoder::new(),
            compressed: Vec::new(),
            bytes: Vec::new(),
            info: ChunkInfo::default(),
        }
    }
}

impl ChunkWriter {
    pub fn begin(&mut self) {
        self.bytes.clear();
        self.info = ChunkInfo::default();
    }

    /// Must come before any data, which then consists of indexes.
    pub fn add_dictionary(&mut self, body: &[u8], entries: usize) -> io::Result<()> {
        let page = Page::DictionaryPage {
            buf: self.compress(body)?.into(),
            num_values: entries as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        self.add(page, body.len())?;
        self.info.dictionary_len = self.info.len;
        Ok(())
    }

    pub fn add_data(&mut self, body: &[u8], runs: &[Run]) -> io::Result<()> {
        let mut rows = 0;
        for run in runs {
            rows += run.len;
            if !run.has_values {
                self.info.nulls += run.len;
            }
        }
        let has_dictionary = self.info.dictionary_len > 0;
        let page = Page::DataPage {
            buf: self.compress(body)?.into(),
            num_values: rows as u32,
            encoding: if has_dictionary { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN },
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.add(page, body.len())
    }

    pub fn finish(&mut self, bounds: Bounds) -> EncodedChunk<'_, ChunkInfo> {
        self.info.bounds = bounds;
        EncodedChunk { bytes: &self.bytes, info: mem::take(&mut self.info) }
    }

    /// A page must own its bytes. [`Self::add`] takes their buffer back.
    fn compress(&mut self, body: &[u8]) -> io::Result<Vec<u8>> {
        let mut compressed = mem::take(&mut self.compressed);
        compressed.resize(snap::raw::max_compress_len(body.len()), 0);
        let len = self.snappy.compress(body, &mut compressed)?;
        compressed.truncate(len);
        Ok(compressed)
    }

    fn add(&mut self, page: Page, uncompressed_len: usize) -> io::Result<()> {
        let compressed = page.buffer().clone();
        let mut sink = TrackedWrite::new(&mut self.bytes);
        let page = CompressedPage::new(page, uncompressed_len);
        let written = SerializedPageWriter::new(&mut sink).write_page(page)?;
        sink.flush()?;
        self.info.len += written.bytes_written;
        self.info.uncompressed_len += written.uncompressed_size as u64;
        self.compressed = compressed.into();
        Ok(())
    }
}
