//! The forms that store a table column by column: Parquet, and Arrow batches for Python.
//!
//! 1. The `document` sorts each row's cells into their columns (`cells`).
//! 2. Every few megabytes, those rows make a *row group*, which another thread encodes (`group`).
//!    One column's part of a group is a *chunk*, as in Parquet.
//! 3. A group is written as soon as the types of its columns are settled. Until then it is held in
//!    the swap space, while later values may still widen a type (`infer`).

mod arrow;
mod cells;
mod document;
mod group;
mod infer;
mod parquet;
mod parquet_chunk;
mod parquet_dictionary;
mod parquet_pages;
mod selected;

use std::io::{self, Write};
use std::marker::PhantomData;
use std::sync::Arc;

use recordmill_core::column::ColumnType;
use recordmill_store::SwapSpace;

pub(crate) use self::arrow::ArrowStream;
use self::document::ColumnarDocument;
pub(crate) use self::parquet::ParquetFile;
pub use self::selected::SelectedRows;
use super::flatten::Flattener;
use super::typed::TypedCells;
use crate::options::WriterOptions;
use crate::traits::{Document, DocumentStart, Encoder, Writer};

/// One column's values in one group, in the bytes of the output.
pub(crate) struct EncodedChunk<'a, I> {
    bytes: &'a [u8],
    info: I,
}

pub(crate) struct Field {
    name: String,
    column_type: ColumnType,
}

/// One output in a columnar form.
pub(crate) trait ColumnarOutput: Default + 'static {
    /// What it needs to know of a chunk besides its bytes.
    type ChunkInfo: Send + 'static;
    /// Working memory that passes from group to group. Allocating it anew raises the process's peak.
    type Buffers: Default + Send + 'static;

    /// Whether a column may be added, or get its type, after groups have been written without it.
    const TAKES_LATE_COLUMNS: bool;

    /// Replaces the cells in `bytes` with their encoding. Gives `None` if a value does not fit the type.
    fn encode(
        bytes: &mut Vec<u8>,
        rows: usize,
        column_type: ColumnType,
        buffers: &mut Self::Buffers,
    ) -> io::Result<Option<Self::ChunkInfo>>;

    /// Is called before the first group. Without late columns, it gets all fields.
    fn begin(&mut self, fields: &[Field], out: &mut dyn Write) -> io::Result<()>;

    /// `chunks` are in the order of their columns, each with that index. The other columns are null.
    fn write_group(
        &mut self,
        rows: usize,
        chunks: Vec<(usize, EncodedChunk<'_, Self::ChunkInfo>)>,
        out: &mut dyn Write,
    ) -> io::Result<()>;

    fn finish(&mut self, fields: &[Field], out: &mut dyn Write) -> io::Result<()>;
}

pub(crate) struct ColumnarWriter<O> {
    flattener: Flattener<TypedCells>,
    max_columns: usize,
    threads: usize,
    space: Arc<SwapSpace>,
    output: PhantomData<fn() -> O>,
}

impl<O> ColumnarWriter<O> {
    pub fn new(options: &WriterOptions<'_>) -> Self {
        Self {
            flattener: Flattener::new(TypedCells::Columnar, options),
            max_columns: options.limits.columns,
            threads: options.limits.threads(),
            space: options.space.clone(),
            output: PhantomData,
        }
    }
}

impl<O: ColumnarOutput> Writer for ColumnarWriter<O> {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.flattener.clone())
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        start.forbid_reopening()?;
        if let Some(selection) = &self.flattener.rules.selection {
            return Ok(Box::new(SelectedRows::new(selection.clone(), &[])));
        }
        Ok(Box::new(ColumnarDocument::<O>::new(self)))
    }
}
