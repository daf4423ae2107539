//! The columns that a reader of Arrow batches asks for, such as those of a schema in Spark.

use jiff::tz::TimeZone;
use recordmill_core::column::ColumnType;
use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{JsonKind, quoted};

use super::cell::Cell;
use super::fit::{self, Misfit};
use super::rules::ColumnRule;
use crate::error::Refusal;

/// A table has just these columns. The other keys of its values are left out.
pub struct ColumnSelection(pub Vec<SelectedColumn>);

#[derive(Clone)]
pub struct SelectedColumn {
    pub name: String,
    pub column_type: ColumnType,
    /// The least and the greatest value of an integer that has fewer than 64 bits.
    pub bounds: Option<(i64, i64)>,
    /// The zone of the times that name none. Without it, a moment needs its offset.
    pub zone: Option<TimeZone>,
    /// Whether it is a field of a struct, whose name stands before a dot in its own.
    pub is_in_struct: bool,
}

impl ColumnSelection {
    /// The index of the column for a key. Letter case counts only where two columns differ by it.
    pub(super) fn index_of(&self, key: &str) -> Option<usize> {
        let exact = self.0.iter().position(|column| column.name == key);
        exact.or_else(|| self.0.iter().position(|column| column.name.eq_ignore_ascii_case(key)))
    }

    pub(super) fn find(&self, key: &str) -> Option<&SelectedColumn> {
        self.0.get(self.index_of(key)?)
    }

    /// Whether this key is wanted as an object, so that any other value would be lost.
    pub(super) fn is_struct(&self, key: &str) -> bool {
        self.0.iter().filter(|column| column.is_in_struct).any(|column| {
            let parts = column.name.split_at_checked(key.len());
            parts.is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(key) && rest.starts_with('.')
            })
        })
    }
}

/// Refuses a cell that stands where a struct is wanted, unless it is empty.
pub(super) fn fit_struct(cell: Cell<'_>, name: &[u8]) -> Result<(), Refusal> {
    if cell.kind() == JsonKind::Null || matches!(&*cell.text(), b"" | b"{}" | b"[]") {
        return Ok(());
    }
    let value = quoted(cell.text());
    let name = quoted(name);
    Err(Refusal::value(format!(
        "{value} does not fit the column {name}, which is a struct; take it as a string"
    )))
}

impl SelectedColumn {
    /// The cell as this column takes it. `buffer` holds the text of a converted one.
    pub(super) fn fit<'a>(
        &self,
        cell: Cell<'a>,
        marks: DecimalMarks,
        buffer: &'a mut String,
    ) -> Result<Cell<'a>, Refusal> {
        if let Some(moment) = self.in_zone(cell, marks) {
            *buffer = moment;
            return Ok(Cell::new(JsonKind::Text, buffer.as_bytes()));
        }
        let reason = match fit::fit(cell, ColumnRule::Declared(self.column_type), marks, buffer) {
            Ok(fitted) => match self.bounds.zip(fitted.to_integer()) {
                Some(((min, max), number)) if !(min..=max).contains(&number) => {
                    format!("holds integers from {min} to {max}")
                }
                _ => return Ok(fitted),
            },
            Err(Misfit::AmbiguousNumber) => {
                "is a number, but its separator is in doubt; set input.decimal_mark".into()
            }
            Err(Misfit::Value) if self.column_type == ColumnType::TimestampWithZone => {
                "takes times with an offset; for others, name the zone or use a type without one"
                    .into()
            }
            Err(Misfit::Value) => {
                format!(
                    "is {}; convert it in the mapping, or choose another type",
                    self.column_type
                )
            }
        };
        let value = quoted(cell.text());
        let name = quoted(&self.name);
        Err(Refusal::value(format!("{value} does not fit the column {name}, which {reason}")))
    }

    /// The moment of a local time, unless the clocks skip or repeat that time.
    fn in_zone(&self, cell: Cell<'_>, marks: DecimalMarks) -> Option<String> {
        let zone = self.zone.as_ref()?;
        let mut buffer = String::new();
        let rule = ColumnRule::Declared(ColumnType::Timestamp);
        let local = fit::fit(cell, rule, marks, &mut buffer).ok()?.to_date_time()?;
        Some(zone.to_ambiguous_timestamp(local).unambiguous().ok()?.to_string())
    }
}
