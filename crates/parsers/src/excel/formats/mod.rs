//! Finds the cells whose number format changes how they are read.
//!
//! `calamine` gives values without their formats, so each kind of workbook is scanned once more
//! here. That only happens if the workbook has such a format.

pub mod ods;
pub mod xls;
pub mod xlsb;
pub mod xlsx;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::number_format::NumberFormat;

/// The formats of one sheet. Cells below each other with one style take the room of one.
#[derive(Default)]
pub struct CellFormats {
    /// By the number of the style.
    styles: Vec<Option<NumberFormat>>,
    /// For each column, its stretches of rows from the top down, with their styles.
    columns: BTreeMap<u32, Vec<(RangeInclusive<u32>, usize)>>,
}

impl CellFormats {
    fn new(styles: Vec<Option<NumberFormat>>) -> Self {
        Self { styles, columns: BTreeMap::new() }
    }

    fn has_any_style(&self) -> bool {
        self.styles.iter().any(Option::is_some)
    }

    /// Rows come in their order.
    fn add(&mut self, rows: RangeInclusive<u32>, column: u32, style: usize) {
        if !matches!(self.styles.get(style), Some(Some(_))) {
            return;
        }
        let stretches = self.columns.entry(column).or_default();
        match stretches.last_mut() {
            Some((last, own)) if *own == style && last.end().saturating_add(1) == *rows.start() => {
                *last = *last.start()..=*rows.end();
            }
            _ => stretches.push((rows, style)),
        }
    }

    pub fn at(&self, row: u32, column: u32) -> Option<&NumberFormat> {
        let stretches = self.columns.get(&column)?;
        let (rows, style) =
            stretches.get(stretches.partition_point(|(rows, _)| *rows.end() < row))?;
        self.styles[*style].as_ref().filter(|_| rows.contains(&row))
    }
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn utf16(bytes: &[u8]) -> String {
    encoding_rs::UTF_16LE.decode_without_bom_handling(bytes).0.into()
}
