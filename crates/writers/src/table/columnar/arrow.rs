//! Arrow's buffers as a stream of messages, from which the Python package makes record batches
//! without converting a value.
//!
//! A message is a line of JSON. The first lists each field's name and type. Each further one has
//! the `rows` of a batch, and for each of its `columns` that is not all null, its index and the
//! lengths of its buffers. The buffers follow that line, each filled up to [`ALIGNMENT`].

use std::io::{self, Write};

use recordmill_core::column::ColumnType;
use serde_json::json;

use super::cells::{ColumnChunk, Run};
use super::{ColumnarOutput, EncodedChunk, Field};
use crate::table::cell::Cell;

const ALIGNMENT: usize = 16;

#[derive(Default)]
pub struct ArrowStream;

impl ColumnarOutput for ArrowStream {
    /// The length of each buffer. The first is the bitmap of the rows that have a value.
    type ChunkInfo = Vec<usize>;
    type Buffers = ();
    const TAKES_LATE_COLUMNS: bool = false;

    fn encode(
        bytes: &mut Vec<u8>,
        rows: usize,
        column_type: ColumnType,
        _: &mut (),
    ) -> io::Result<Option<Vec<usize>>> {
        let chunk = ColumnChunk { bytes, rows };
        let buffers = match column_type {
            ColumnType::Text => texts(chunk),
            ColumnType::Boolean => booleans(chunk),
            ColumnType::Integer => fixed(chunk, |cell| cell.to_integer().map(i64::to_le_bytes)),
            ColumnType::Decimal { precision, scale } => {
                fixed(chunk, |cell| cell.to_units(precision, scale).map(i128::to_le_bytes))
            }
            ColumnType::Double => fixed(chunk, |cell| cell.to_double().map(f64::to_le_bytes)),
            ColumnType::Date => fixed(chunk, |cell| cell.to_days().map(i32::to_le_bytes)),
            ColumnType::Timestamp => {
                fixed(chunk, |cell| cell.to_microseconds().map(i64::to_le_bytes))
            }
            ColumnType::TimestampWithZone => {
                fixed(chunk, |cell| cell.to_utc_microseconds().map(i64::to_le_bytes))
            }
        };
        let Some(buffers) = buffers else { return Ok(None) };
        bytes.clear();
        let mut lens = Vec::new();
        for buffer in buffers {
            let len = buffer.len().next_multiple_of(ALIGNMENT);
            bytes.extend_from_slice(&buffer);
            bytes.resize(bytes.len() + len - buffer.len(), 0);
            lens.push(len);
        }
        Ok(Some(lens))
    }

    fn begin(&mut self, fields: &[Field], out: &mut dyn Write) -> io::Result<()> {
        let fields: Vec<_> =
            fields.iter().map(|field| (&field.name, field.column_type.to_string())).collect();
        writeln!(out, "{}", json!(fields))
    }

    fn write_group(
        &mut self,
        rows: usize,
        chunks: Vec<(usize, EncodedChunk<'_, Vec<usize>>)>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let columns: Vec<_> = chunks.iter().map(|(column, chunk)| (column, &chunk.info)).collect();
        writeln!(out, "{}", json!({"rows": rows, "columns": columns}))?;
        chunks.iter().try_for_each(|(_, chunk)| out.write_all(chunk.bytes))?;
        out.flush()
    }

    fn finish(&mut self, _: &[Field], _: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}

fn fixed<const N: usize>(
    chunk: ColumnChunk<'_>,
    convert: impl Fn(Cell<'_>) -> Option<[u8; N]>,
) -> Option<Vec<Vec<u8>>> {
    let mut values = vec![[0; N]; chunk.rows];
    let runs = chunk.each_value(|row, cell| {
        values[row] = convert(cell)?;
        Some(())
    })?;
    Some(vec![validity(&runs, chunk.rows), values.into_flattened()])
}

fn booleans(chunk: ColumnChunk<'_>) -> Option<Vec<Vec<u8>>> {
    let mut bits = vec![0; chunk.rows.div_ceil(8)];
    let runs = chunk.each_value(|row, cell| {
        bits[row / 8] |= u8::from(cell.to_bool()?) << (row % 8);
        Some(())
    })?;
    Some(vec![validity(&runs, chunk.rows), bits])
}

fn texts(chunk: ColumnChunk<'_>) -> Option<Vec<Vec<u8>>> {
    let mut offsets = Vec::with_capacity(chunk.rows + 1);
    let mut text = Vec::with_capacity(chunk.bytes.len() + 32);
    let runs = chunk.each_value(|row, cell| {
        offsets.resize(row + 1, (text.len() as u32).to_le_bytes());
        match cell {
            Cell::Written(_, written) => written.copy_to(&mut text),
            Cell::Decimal(decimal) => decimal.text().padded().copy_to(&mut text),
        }
        Some(())
    })?;
    offsets.resize(chunk.rows + 1, (text.len() as u32).to_le_bytes());
    Some(vec![validity(&runs, chunk.rows), offsets.into_flattened(), text])
}

fn validity(runs: &[Run], rows: usize) -> Vec<u8> {
    let mut bits = vec![u8::MAX; rows.div_ceil(8)];
    let mut start = 0;
    for run in runs {
        if !run.has_values {
            for row in start..start + run.len {
                bits[row / 8] &= !(1 << (row % 8));
            }
        }
        start += run.len;
    }
    bits
}
