//! Parquet. Each column gets the narrowest type that holds all its values exactly.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use recordmill_core::number::ScaledInteger;
use recordmill_core::{JsonKind, decimal};

use super::typed::Table;
use super::{Cell, cells};

/// What a row group holds in memory.
const GROUP: usize = 16 << 20;
const MOST_DIGITS: u32 = 38;

#[derive(Clone, Copy, Default, PartialEq)]
enum Shape {
    #[default]
    Empty,
    Bool,
    Number {
        whole: u32,
        scale: u32,
    },
    Text,
}

impl Shape {
    fn widened(self, (kind, text): Cell<'_>) -> Self {
        match (self, kind) {
            (_, JsonKind::Null) => self,
            (Self::Empty | Self::Bool, JsonKind::Bool) => Self::Bool,
            (Self::Empty, JsonKind::Number) => {
                Self::Number { whole: 1, scale: 0 }.widened((kind, text))
            }
            (Self::Number { whole, scale }, JsonKind::Number) => decimal::parse_scaled(text)
                .map(|ScaledInteger { unscaled, scale: own }| {
                    (
                        whole.max(
                            unscaled
                                .unsigned_abs()
                                .checked_ilog10()
                                .map_or(1, |log| log + 1)
                                .saturating_sub(own),
                        ),
                        scale.max(own),
                    )
                })
                .filter(|(whole, scale)| whole + scale <= MOST_DIGITS)
                .map_or(Self::Text, |(whole, scale)| Self::Number { whole, scale }),
            _ => Self::Text,
        }
    }

    fn field(self, name: &str) -> Result<Arc<Type>, ParquetError> {
        let of = |physical| {
            Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL)
        };
        let field = match self {
            Self::Bool => of(Physical::BOOLEAN),
            Self::Number { whole: ..=18, scale: 0 } => of(Physical::INT64),
            Self::Number { whole, scale } => {
                let (field, precision) = if whole + scale <= 18 {
                    (of(Physical::INT64), 18)
                } else {
                    (of(Physical::FIXED_LEN_BYTE_ARRAY).with_length(16), 38)
                };
                field
                    .with_logical_type(Some(LogicalType::decimal(scale as i32, precision)))
                    .with_precision(precision)
                    .with_scale(scale as i32)
            }
            _ => of(Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String)),
        };
        field.build().map(Arc::new)
    }
}

#[derive(Default)]
struct Column {
    shape: Shape,
    levels: Vec<i16>,
    text: Vec<u8>,
    ends: Vec<usize>,
}

pub fn write(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    // A file needs a column, even if it has no row.
    let names = Some(table.columns.names.clone())
        .filter(|names| !names.is_empty())
        .unwrap_or_else(|| vec!["value".into()]);
    let mut columns: Vec<_> = names.iter().map(|_| Column::default()).collect();
    table.each_row(|places, row| {
        places
            .iter()
            .zip(cells(row))
            .for_each(|(&place, cell)| columns[place].shape = columns[place].shape.widened(cell));
        Ok(())
    })?;
    let fields = columns
        .iter()
        .zip(&names)
        .map(|(column, name)| column.shape.field(name))
        .collect::<Result<_, _>>()?;
    let schema = Arc::new(Type::group_type_builder("records").with_fields(fields).build()?);
    let mut file = SerializedFileWriter::new(
        Vec::new(),
        schema,
        Arc::new(WriterProperties::builder().set_compression(Compression::SNAPPY).build()),
    )?;
    let (mut rows, mut size) = (0, 0);
    table.each_row(|places, row| {
        for (&place, (_, text)) in
            places.iter().zip(cells(row)).filter(|(_, cell)| cell.0 != JsonKind::Null)
        {
            let column = &mut columns[place];
            column.levels.resize(rows, 0);
            column.levels.push(1);
            column.text.extend_from_slice(text);
            column.ends.push(column.text.len());
        }
        (rows, size) = (rows + 1, size + row.len() + 8 * places.len() + 2 * columns.len());
        if size >= GROUP {
            write_group(&mut file, &mut columns, std::mem::take(&mut rows))?;
            size = 0;
            file.flush()?;
            out.write_all(&std::mem::take(file.inner_mut()))?;
        }
        Ok(())
    })?;
    if rows > 0 {
        write_group(&mut file, &mut columns, rows)?;
    }
    out.write_all(&file.into_inner()?)
}

fn write_group(
    file: &mut SerializedFileWriter<Vec<u8>>,
    columns: &mut [Column],
    rows: usize,
) -> Result<(), ParquetError> {
    let mut group = file.next_row_group()?;
    for column in columns {
        let Some(mut writer) = group.next_column()? else { break };
        let Column { shape, mut levels, text, ends } =
            std::mem::replace(column, Column { shape: column.shape, ..Column::default() });
        levels.resize(rows, 0);
        let (text, levels) = (ByteArray::from(text), Some(&levels[..]));
        let spans = std::iter::once(0)
            .chain(ends.iter().copied())
            .zip(&ends)
            .map(|(start, &end)| start..end);
        let scale = if let Shape::Number { scale, .. } = shape { scale } else { 0 };
        let numbers = spans.clone().map(|span| {
            decimal::parse_scaled(&text.data()[span])
                .map_or(0, |ScaledInteger { unscaled, scale: own }| {
                    unscaled * 10i128.pow(scale - own)
                })
        });
        match writer.untyped() {
            ColumnWriter::BoolColumnWriter(writer) => writer.write_batch(
                &spans.map(|span| text.data()[span] == *b"true").collect::<Vec<_>>(),
                levels,
                None,
            ),
            ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(
                &numbers.map(|number| number as i64).collect::<Vec<_>>(),
                levels,
                None,
            ),
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => writer.write_batch(
                &numbers.map(|number| number.to_be_bytes().to_vec().into()).collect::<Vec<_>>(),
                levels,
                None,
            ),
            ColumnWriter::ByteArrayColumnWriter(writer) => writer.write_batch(
                &spans.map(|span| text.slice(span.start, span.len())).collect::<Vec<_>>(),
                levels,
                None,
            ),
            _ => Ok(0),
        }?;
        writer.close()?;
    }
    group.close().map(drop)
}
