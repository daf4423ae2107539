//! Encodes the chunks of one group, as far as the types of their columns are settled.

use std::collections::HashMap;
use std::io::{self, Read};
use std::mem;
use std::ops::Range;

use recordmill_core::column::ColumnType;
use recordmill_store::TextLog;

use super::cells::ColumnChunk;
use super::infer::Inferred;
use super::{ColumnarOutput, EncodedChunk};
use crate::error::DocumentError;

/// The chunks of the columns that have values in some rows.
pub struct RowGroup<O: ColumnarOutput> {
    pub rows: usize,
    pub chunks: Vec<GroupChunk<O>>,
    pub buffers: O::Buffers,
}

/// The memory of a group that has been written or held, for the next to use.
#[derive(Default)]
pub struct SpareMemory<O: ColumnarOutput> {
    /// By column.
    pub cells: HashMap<usize, Vec<u8>>,
    pub buffers: O::Buffers,
}

pub struct GroupChunk<O: ColumnarOutput> {
    pub column: usize,
    /// The column's type with this chunk's values.
    pub inferred: Inferred,
    /// The cells, or once there is `info`, their encoding.
    bytes: Vec<u8>,
    info: Option<O::ChunkInfo>,
    /// Where `bytes` are while the group is held.
    held: Range<u64>,
}

impl<O: ColumnarOutput> GroupChunk<O> {
    pub fn new(column: usize, inferred: Inferred, cells: Vec<u8>) -> Self {
        Self { column, inferred, bytes: cells, info: None, held: 0..0 }
    }

    fn encode(
        &mut self,
        rows: usize,
        column_type: ColumnType,
        buffers: &mut O::Buffers,
    ) -> io::Result<()> {
        if self.info.is_none() {
            let info = O::encode(&mut self.bytes, rows, column_type, buffers)?;
            let misfit = DocumentError::MixedTypes { column: self.column + 1, column_type };
            self.info = Some(info.ok_or(misfit)?);
        }
        Ok(())
    }
}

impl<O: ColumnarOutput> RowGroup<O> {
    /// Infers each chunk's type, and encodes the chunks whose type is settled. Any thread can do this.
    pub fn infer_and_encode(mut self) -> io::Result<Self> {
        for chunk in self.chunks.iter_mut().filter(|chunk| chunk.info.is_none()) {
            chunk.inferred =
                chunk.inferred.with_chunk(ColumnChunk { bytes: &chunk.bytes, rows: self.rows });
            if let Some(settled) = chunk.inferred.settled_type() {
                chunk.encode(self.rows, settled, &mut self.buffers)?;
            }
        }
        Ok(self)
    }

    /// Copies the chunks' bytes to `log`, after which their memory may be taken.
    pub fn hold(&mut self, log: &mut TextLog) -> io::Result<()> {
        for chunk in &mut self.chunks {
            let start = log.end();
            log.push(&chunk.bytes)?;
            chunk.held = start..log.end();
        }
        Ok(())
    }

    pub fn take_memory(&mut self) -> SpareMemory<O> {
        let cells = self.chunks.iter_mut().map(|chunk| (chunk.column, mem::take(&mut chunk.bytes)));
        SpareMemory { cells: cells.collect(), buffers: mem::take(&mut self.buffers) }
    }

    /// Takes the chunks' bytes back, and gives each chunk the type that its column has by now.
    pub fn release(
        &mut self,
        log: &TextLog,
        types: &[Inferred],
        mut spare: SpareMemory<O>,
    ) -> io::Result<()> {
        self.buffers = spare.buffers;
        for chunk in &mut self.chunks {
            chunk.bytes = spare.cells.remove(&chunk.column).unwrap_or_default();
            chunk.bytes.resize((chunk.held.end - chunk.held.start) as usize, 0);
            log.read(chunk.held.clone()).read_exact(&mut chunk.bytes)?;
            chunk.inferred = types[chunk.column];
        }
        Ok(())
    }

    /// The types of all columns in the group must be settled.
    pub fn write(
        &mut self,
        types: &[Inferred],
        output: &mut O,
        out: &mut dyn io::Write,
    ) -> io::Result<()> {
        let mut encoded = Vec::with_capacity(self.chunks.len());
        for chunk in &mut self.chunks {
            chunk.encode(self.rows, types[chunk.column].final_type(), &mut self.buffers)?;
            if let Some(info) = chunk.info.take() {
                encoded.push((chunk.column, EncodedChunk { bytes: &chunk.bytes, info }));
            }
        }
        output.write_group(self.rows, encoded, out)
    }
}
