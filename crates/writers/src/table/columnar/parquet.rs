//! Parquet files. The schema stands in the footer, so groups can be written before all columns are known.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{
    Compression, Encoding, LogicalType, Repetition, TimeUnit, Type as PhysicalType,
};
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::statistics::Statistics;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type as SchemaType};
use recordmill_core::column::ColumnType;

use super::cells::ColumnChunk;
use super::parquet_chunk::ChunkInfo;
use super::parquet_pages::{Bounds, MAX_INT64_PRECISION, PageEncoder};
use super::{ColumnarOutput, EncodedChunk, Field};

const MAGIC: &[u8] = b"PAR1";
const CREATED_BY: &str = concat!("recordmill version ", env!("CARGO_PKG_VERSION"));

struct WrittenChunk {
    column: usize,
    offset: u64,
    info: ChunkInfo,
}

struct WrittenGroup {
    rows: usize,
    /// In the order of their columns.
    chunks: Vec<WrittenChunk>,
}

#[derive(Default)]
pub struct ParquetFile {
    len: u64,
    groups: Vec<WrittenGroup>,
}

impl ColumnarOutput for ParquetFile {
    type ChunkInfo = ChunkInfo;
    type Buffers = PageEncoder;
    const TAKES_LATE_COLUMNS: bool = true;

    fn encode(
        bytes: &mut Vec<u8>,
        rows: usize,
        column_type: ColumnType,
        encoder: &mut PageEncoder,
    ) -> io::Result<Option<ChunkInfo>> {
        let Some(chunk) = encoder.encode(ColumnChunk { bytes, rows }, column_type)? else {
            return Ok(None);
        };
        chunk.bytes.clone_into(bytes);
        Ok(Some(chunk.info))
    }

    fn begin(&mut self, _: &[Field], out: &mut dyn Write) -> io::Result<()> {
        self.len += MAGIC.len() as u64;
        out.write_all(MAGIC)
    }

    fn write_group(
        &mut self,
        rows: usize,
        chunks: Vec<(usize, EncodedChunk<'_, ChunkInfo>)>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut written = Vec::with_capacity(chunks.len());
        // Readers take the place of a group's first column for that of the group.
        if chunks.first().is_none_or(|&(column, _)| column > 0) {
            written.push(self.write_nulls(0, rows, out)?);
        }
        for (column, chunk) in chunks {
            while written.len() < column {
                written.push(self.write_nulls(written.len(), rows, out)?);
            }
            written.push(self.write_chunk(column, chunk, out)?);
        }
        self.groups.push(WrittenGroup { rows, chunks: written });
        Ok(())
    }

    fn finish(&mut self, fields: &[Field], out: &mut dyn Write) -> io::Result<()> {
        let schema = Arc::new(schema(fields)?);
        let mut groups = Vec::with_capacity(self.groups.len());
        for mut group in std::mem::take(&mut self.groups) {
            // A column that came after a group has its nulls for that group here, at the file's end.
            while group.chunks.len() < fields.len() {
                group.chunks.push(self.write_nulls(group.chunks.len(), group.rows, out)?);
            }
            groups.push(group_metadata(group, &schema)?);
        }
        let rows = groups.iter().map(RowGroupMetaData::num_rows).sum();
        let file = FileMetaData::new(1, rows, Some(CREATED_BY.into()), None, schema, None);
        Ok(ParquetMetaDataWriter::new(out, &ParquetMetaData::new(file, groups)).finish()?)
    }
}

impl ParquetFile {
    fn write_nulls(
        &mut self,
        column: usize,
        rows: usize,
        out: &mut dyn Write,
    ) -> io::Result<WrittenChunk> {
        self.write_chunk(column, PageEncoder::default().encode_nulls(rows)?, out)
    }

    fn write_chunk(
        &mut self,
        column: usize,
        chunk: EncodedChunk<'_, ChunkInfo>,
        out: &mut dyn Write,
    ) -> io::Result<WrittenChunk> {
        out.write_all(chunk.bytes)?;
        let offset = self.len;
        self.len += chunk.info.len;
        Ok(WrittenChunk { column, offset, info: chunk.info })
    }
}

fn schema(fields: &[Field]) -> Result<SchemaDescriptor, ParquetError> {
    let fields =
        fields.iter().map(|field| schema_field(field).map(Arc::new)).collect::<Result<_, _>>()?;
    let root = SchemaType::group_type_builder("records").with_fields(fields).build()?;
    Ok(SchemaDescriptor::new(Arc::new(root)))
}

fn schema_field(field: &Field) -> Result<SchemaType, ParquetError> {
    let optional = |physical, logical| {
        let builder = SchemaType::primitive_type_builder(&field.name, physical);
        builder.with_repetition(Repetition::OPTIONAL).with_logical_type(logical)
    };
    let builder = match field.column_type {
        ColumnType::Text => optional(PhysicalType::BYTE_ARRAY, Some(LogicalType::String)),
        ColumnType::Boolean => optional(PhysicalType::BOOLEAN, None),
        ColumnType::Integer => optional(PhysicalType::INT64, None),
        ColumnType::Double => optional(PhysicalType::DOUBLE, None),
        ColumnType::Date => optional(PhysicalType::INT32, Some(LogicalType::Date)),
        ColumnType::Timestamp | ColumnType::TimestampWithZone => {
            let is_utc = field.column_type == ColumnType::TimestampWithZone;
            optional(PhysicalType::INT64, Some(LogicalType::timestamp(is_utc, TimeUnit::MICROS)))
        }
        ColumnType::Decimal { precision, scale } => {
            let logical = Some(LogicalType::decimal(scale.into(), precision.into()));
            let builder = if precision <= MAX_INT64_PRECISION {
                optional(PhysicalType::INT64, logical)
            } else {
                optional(PhysicalType::FIXED_LEN_BYTE_ARRAY, logical).with_length(16)
            };
            builder.with_precision(precision.into()).with_scale(scale.into())
        }
    };
    builder.build()
}

fn group_metadata(
    group: WrittenGroup,
    schema: &Arc<SchemaDescriptor>,
) -> Result<RowGroupMetaData, ParquetError> {
    let uncompressed_len: u64 = group.chunks.iter().map(|chunk| chunk.info.uncompressed_len).sum();
    let mut columns = Vec::with_capacity(group.chunks.len());
    for WrittenChunk { column, offset, info } in group.chunks {
        let descriptor = schema.column(column);
        let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
        let has_dictionary = info.dictionary_len > 0;
        if has_dictionary {
            encodings.push(Encoding::RLE_DICTIONARY);
        }
        let metadata = ColumnChunkMetaData::builder(descriptor.clone())
            .set_compression(Compression::SNAPPY)
            .set_encodings(encodings)
            .set_num_values(group.rows as i64)
            .set_total_compressed_size(info.len as i64)
            .set_total_uncompressed_size(info.uncompressed_len as i64)
            .set_dictionary_page_offset(if has_dictionary { Some(offset as i64) } else { None })
            .set_data_page_offset((offset + info.dictionary_len) as i64)
            .set_statistics(statistics(info, &descriptor));
        columns.push(metadata.build()?);
    }
    RowGroupMetaData::builder(schema.clone())
        .set_num_rows(group.rows as i64)
        .set_total_byte_size(uncompressed_len as i64)
        .set_column_metadata(columns)
        .build()
}

/// With these, a query can skip the groups that it does not need.
fn statistics(info: ChunkInfo, column: &ColumnDescPtr) -> Statistics {
    let nulls = Some(info.nulls as u64);
    let (least, greatest) = match info.bounds {
        Bounds::Texts(least, greatest) => {
            return Statistics::byte_array(
                Some(least.into()),
                Some(greatest.into()),
                None,
                nulls,
                false,
            );
        }
        Bounds::Numbers(least, greatest) => (Some(least), Some(greatest)),
        Bounds::Unknown => (None, None),
    };
    let wide =
        |number: i128| FixedLenByteArray::from(ByteArray::from(number.to_be_bytes().to_vec()));
    match column.physical_type() {
        PhysicalType::INT32 => Statistics::int32(
            least.map(|n| n as i32),
            greatest.map(|n| n as i32),
            None,
            nulls,
            false,
        ),
        PhysicalType::INT64 => Statistics::int64(
            least.map(|n| n as i64),
            greatest.map(|n| n as i64),
            None,
            nulls,
            false,
        ),
        PhysicalType::FIXED_LEN_BYTE_ARRAY => Statistics::fixed_len_byte_array(
            least.map(wide),
            greatest.map(wide),
            None,
            nulls,
            false,
        ),
        PhysicalType::BOOLEAN => Statistics::boolean(None, None, None, nulls, false),
        PhysicalType::DOUBLE => Statistics::double(None, None, None, nulls, false),
        _ => Statistics::byte_array(None, None, None, nulls, false),
    }
}
