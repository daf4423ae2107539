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
}

pub struct GroupChunk<O: ColumnarOutput> {
    pub column: usize,
    /// The column's type with this chunk's values.
    pub inferred: Inferred,
    /// The cells, or once there is `info`, their encoding.
    bytes: Vec<u8>,
    info: Option<O::ChunkInfo>,
    /// The buffer of the cells, once they are encoded or held.
    spare: Vec<u8>,
    /// Where `bytes` are while the group is held.
    held: Range<u64>,
}

impl<O: ColumnarOutput> GroupChunk<O> {
    pub fn new(column: usize, inferred: Inferred, cells: Vec<u8>) -> Self {
        Self { column, inferred, bytes: cells, info: None, spare: Vec::new(), held: 0..0 }
    }

    fn encode(&mut self, rows: usize, column_type: ColumnType) -> io::Result<()> {
        if self.info.is_none() {
            let encoded = O::encode(ColumnChunk { bytes: &self.bytes, rows }, column_type)?;
            let encoded = encoded
                .ok_or(DocumentError::MixedTypes { column: self.column + 1, column_type })?;
            self.spare = mem::replace(&mut self.bytes, encoded.bytes);
            self.info = Some(encoded.info);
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
                chunk.encode(self.rows, settled)?;
            }
        }
        Ok(self)
    }

    /// Moves the chunks' bytes to `log`.
    pub fn hold(&mut self, log: &mut TextLog) -> io::Result<()> {
        for chunk in &mut self.chunks {
            let start = log.end();
            let bytes = mem::take(&mut chunk.bytes);
            log.push(&bytes)?;
            if chunk.info.is_none() {
                chunk.spare = bytes;
            }
            chunk.held = start..log.end();
        }
        Ok(())
    }

    /// Takes the buffers that are no longer needed, empty and by column.
    pub fn take_spare_cells(&mut self) -> HashMap<usize, Vec<u8>> {
        let mut spares = HashMap::new();
        for chunk in &mut self.chunks {
            chunk.spare.clear();
            spares.insert(chunk.column, mem::take(&mut chunk.spare));
        }
        spares
    }

    /// Takes the chunks' bytes back, and gives each chunk the type that its column has by now.
    pub fn release(
        &mut self,
        log: &TextLog,
        types: &[Inferred],
        spare_cells: &mut HashMap<usize, Vec<u8>>,
    ) -> io::Result<()> {
        for chunk in &mut self.chunks {
            chunk.bytes = spare_cells.remove(&chunk.column).unwrap_or_default();
            chunk.bytes.resize((chunk.held.end - chunk.held.start) as usize, 0);
            log.read(chunk.held.clone()).read_exact(&mut chunk.bytes)?;
            chunk.inferred = types[chunk.column];
        }
        Ok(())
    }

    /// The types of all columns in the group must be settled.
    pub fn write(
        self,
        types: &[Inferred],
        output: &mut O,
        out: &mut dyn io::Write,
    ) -> io::Result<()> {
        let mut encoded = Vec::with_capacity(self.chunks.len());
        for mut chunk in self.chunks {
            chunk.encode(self.rows, types[chunk.column].final_type())?;
            if let Some(info) = chunk.info {
                encoded.push((chunk.column, EncodedChunk { bytes: chunk.bytes, info }));
            }
        }
        output.write_group(self.rows, encoded, out)
    }
}
