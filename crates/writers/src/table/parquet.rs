//! Parquet. Each column gets the narrowest type that holds all its values exactly.
//!
//! The spooled rows are read twice: once to find the types, and once to write the row groups.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as PhysicalType};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type as SchemaType;
use recordmill_core::{JsonKind, decimal};

use super::spooled::{SpooledTable, SpooledTableWriter, TableFileFormat};
use super::typed::cells;
use crate::options::WriterOptions;

/// About how much memory a row group takes before it is written.
const ROW_GROUP_BYTES: usize = 16 << 20;
/// The digits that fit in 64 bits.
const MAX_INT64_DIGITS: u32 = 18;
/// The digits that fit in 128 bits. A column that needs more is text.
const MAX_DECIMAL_DIGITS: u32 = 38;

/// Parquet's definition levels, in a column that may be null.
const NULL: i16 = 0;
const PRESENT: i16 = 1;

pub(crate) fn writer(options: &WriterOptions<'_>) -> SpooledTableWriter {
    let format = TableFileFormat {
        write: write_file,
        max_rows: usize::MAX,
        max_columns: usize::MAX,
        max_cell_characters: usize::MAX,
    };
    SpooledTableWriter::new(format, options)
}

/// The narrowest type for a column's values so far.
#[derive(Clone, Copy, Default, PartialEq)]
enum InferredType {
    #[default]
    OnlyNulls,
    Bool,
    /// With the most digits before the decimal point, and after it.
    Number {
        whole_digits: u32,
        scale: u32,
    },
    Text,
}

impl InferredType {
    /// The type that holds this cell too.
    fn widened(self, kind: JsonKind, text: &[u8]) -> Self {
        match (self, kind) {
            (_, JsonKind::Null) => self,
            (Self::OnlyNulls | Self::Bool, JsonKind::Bool) => Self::Bool,
            (Self::OnlyNulls, JsonKind::Number) => Self::number_holding(text, 1, 0),
            (Self::Number { whole_digits, scale }, JsonKind::Number) => {
                Self::number_holding(text, whole_digits, scale)
            }
            _ => Self::Text,
        }
    }

    /// The type that holds the number `text`, and has at least the given digits.
    fn number_holding(text: &[u8], min_whole_digits: u32, min_scale: u32) -> Self {
        let Some(number) = decimal::parse_scaled(text) else { return Self::Text };
        let digits = number.unscaled.unsigned_abs().checked_ilog10().map_or(1, |log| log + 1);
        let whole_digits = min_whole_digits.max(digits.saturating_sub(number.scale));
        let scale = min_scale.max(number.scale);
        if whole_digits + scale > MAX_DECIMAL_DIGITS {
            return Self::Text;
        }
        Self::Number { whole_digits, scale }
    }

    fn schema_field(self, name: &str) -> Result<Arc<SchemaType>, ParquetError> {
        let optional = |physical| {
            SchemaType::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL)
        };
        let field = match self {
            Self::Bool => optional(PhysicalType::BOOLEAN),
            Self::Number { whole_digits: ..=MAX_INT64_DIGITS, scale: 0 } => {
                optional(PhysicalType::INT64)
            }
            Self::Number { whole_digits, scale } => {
                let (field, precision) = if whole_digits + scale <= MAX_INT64_DIGITS {
                    (optional(PhysicalType::INT64), MAX_INT64_DIGITS)
                } else {
                    (
                        optional(PhysicalType::FIXED_LEN_BYTE_ARRAY).with_length(16),
                        MAX_DECIMAL_DIGITS,
                    )
                };
                field
                    .with_logical_type(Some(LogicalType::decimal(scale as i32, precision as i32)))
                    .with_precision(precision as i32)
                    .with_scale(scale as i32)
            }
            Self::OnlyNulls | Self::Text => {
                optional(PhysicalType::BYTE_ARRAY).with_logical_type(Some(LogicalType::String))
            }
        };
        field.build().map(Arc::new)
    }
}

/// One column's values in the present row group.
#[derive(Default)]
struct ColumnChunk {
    /// For each row up to the latest with a value, [`NULL`] or [`PRESENT`].
    levels: Vec<i16>,
    /// The values' texts, one after the other, and where each ends.
    text: Vec<u8>,
    text_ends: Vec<usize>,
}

impl ColumnChunk {
    fn push(&mut self, row: usize, text: &[u8]) {
        self.levels.resize(row, NULL);
        self.levels.push(PRESENT);
        self.text.extend_from_slice(text);
        self.text_ends.push(self.text.len());
    }

    fn write(
        mut self,
        column_type: InferredType,
        row_count: usize,
        writer: &mut ColumnWriter<'_>,
    ) -> Result<(), ParquetError> {
        self.levels.resize(row_count, NULL);
        let levels = Some(&self.levels[..]);
        let text = ByteArray::from(self.text);
        let starts = std::iter::once(0).chain(self.text_ends.iter().copied());
        let spans = starts.zip(&self.text_ends).map(|(start, &end)| start..end);
        let scale = if let InferredType::Number { scale, .. } = column_type { scale } else { 0 };
        // The type was inferred from these very numbers, so each parses and fits.
        let unscaled = |span: Range<usize>| match decimal::parse_scaled(&text.data()[span]) {
            Some(number) => number.unscaled * 10i128.pow(scale - number.scale),
            None => 0,
        };
        match writer {
            ColumnWriter::BoolColumnWriter(writer) => {
                let values: Vec<_> = spans.map(|span| text.data()[span] == *b"true").collect();
                writer.write_batch(&values, levels, None)?;
            }
            ColumnWriter::Int64ColumnWriter(writer) => {
                let values: Vec<_> = spans.map(|span| unscaled(span) as i64).collect();
                writer.write_batch(&values, levels, None)?;
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
                let values: Vec<_> =
                    spans.map(|span| unscaled(span).to_be_bytes().to_vec().into()).collect();
                writer.write_batch(&values, levels, None)?;
            }
            ColumnWriter::ByteArrayColumnWriter(writer) => {
                let values: Vec<_> = spans.map(|span| text.slice(span.start, span.len())).collect();
                writer.write_batch(&values, levels, None)?;
            }
            // `schema_field` makes no column of any other type.
            _ => {}
        }
        Ok(())
    }
}

fn write_file(table: &SpooledTable, out: &mut dyn Write) -> io::Result<()> {
    let mut names = table.columns.names.clone();
    if names.is_empty() {
        // A file needs a column, even if it has no row.
        names.push("value".into());
    }
    let types = infer_types(table, names.len())?;
    let mut file = begin_file(&names, &types)?;

    let mut chunks: Vec<_> = names.iter().map(|_| ColumnChunk::default()).collect();
    let mut group_rows = 0;
    let mut group_bytes = 0;
    table.each_row(|cell_columns, row| {
        for (&column, (kind, text)) in cell_columns.iter().zip(cells(row)) {
            if kind != JsonKind::Null {
                chunks[column].push(group_rows, text);
            }
        }
        group_rows += 1;
        // Each cell has an end of eight bytes, and each column a level of two.
        group_bytes += row.len() + 8 * cell_columns.len() + 2 * chunks.len();
        if group_bytes >= ROW_GROUP_BYTES {
            write_row_group(&mut file, &types, &mut chunks, group_rows)?;
            group_rows = 0;
            group_bytes = 0;
            file.flush()?;
            out.write_all(&std::mem::take(file.inner_mut()))?;
        }
        Ok(())
    })?;
    if group_rows > 0 {
        write_row_group(&mut file, &types, &mut chunks, group_rows)?;
    }
    out.write_all(&file.into_inner()?)
}

fn infer_types(table: &SpooledTable, column_count: usize) -> io::Result<Vec<InferredType>> {
    let mut types = vec![InferredType::default(); column_count];
    table.each_row(|cell_columns, row| {
        for (&column, (kind, text)) in cell_columns.iter().zip(cells(row)) {
            types[column] = types[column].widened(kind, text);
        }
        Ok(())
    })?;
    Ok(types)
}

/// Begins a file in a buffer, which the caller empties after each row group.
fn begin_file(
    names: &[String],
    types: &[InferredType],
) -> Result<SerializedFileWriter<Vec<u8>>, ParquetError> {
    let mut fields = Vec::new();
    for (name, column_type) in names.iter().zip(types) {
        fields.push(column_type.schema_field(name)?);
    }
    let schema = SchemaType::group_type_builder("records").with_fields(fields).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties))
}

/// Writes the chunks as one row group, and leaves them empty.
fn write_row_group(
    file: &mut SerializedFileWriter<Vec<u8>>,
    types: &[InferredType],
    chunks: &mut [ColumnChunk],
    row_count: usize,
) -> Result<(), ParquetError> {
    let mut group = file.next_row_group()?;
    for (&column_type, chunk) in types.iter().zip(chunks) {
        let Some(mut writer) = group.next_column()? else { break };
        std::mem::take(chunk).write(column_type, row_count, writer.untyped())?;
        writer.close()?;
    }
    group.close()?;
    Ok(())
}
