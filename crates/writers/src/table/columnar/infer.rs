//! Finds a type for a column of which nothing is declared: the first that holds all its values exactly.

use recordmill_core::JsonKind;
use recordmill_core::column::{ColumnType, MAX_PRECISION};

use super::cells::ColumnChunk;
use crate::table::cell::Cell;
use crate::table::fit::holds;
use crate::table::rules::ColumnRule;

/// The digits that always fit in 64 bits.
const MAX_INTEGER_DIGITS: u32 = 18;

/// The type of a column's values so far.
#[derive(Clone, Copy, PartialEq)]
pub enum Inferred {
    /// No further value can change it.
    Settled(ColumnType),
    OnlyNulls,
    /// All values so far are of this type.
    Like(ColumnType),
    /// With the most digits before the decimal point, and after it.
    Number {
        whole_digits: u32,
        scale: u32,
    },
}

const TEXT: Inferred = Inferred::Settled(ColumnType::Text);

impl Inferred {
    pub fn before_values(rule: ColumnRule) -> Self {
        match (rule, rule.fixed_type()) {
            (_, Some(fixed)) => Self::Settled(fixed),
            (ColumnRule::Likely(ColumnType::Text), _) => TEXT,
            (ColumnRule::Likely(likely), _) => Self::Like(likely),
            _ => Self::OnlyNulls,
        }
    }

    /// The type that holds the chunk's values too.
    pub fn with_chunk(mut self, chunk: ColumnChunk<'_>) -> Self {
        chunk.each_repeated_value(|_, cell| {
            if let Self::Settled(_) = self {
                return None;
            }
            self = self.with_cell(cell);
            Some(())
        });
        self
    }

    #[inline]
    fn with_cell(self, cell: Cell<'_>) -> Self {
        match (self, cell.kind()) {
            // The encoder has checked the numbers of such a column.
            (Self::Like(likely), JsonKind::Number) if likely.is_number() => self,
            (Self::Like(likely), _) if holds(likely, cell) => self,
            (Self::Like(ColumnType::Date), _) if holds(ColumnType::Timestamp, cell) => {
                Self::Like(ColumnType::Timestamp)
            }
            (Self::OnlyNulls, JsonKind::Bool) => Self::Like(ColumnType::Boolean),
            (_, JsonKind::Number) => {
                let Some(number) = cell.to_scaled() else { return TEXT };
                let digits = match u64::try_from(number.unscaled.unsigned_abs()) {
                    Ok(small) => small.checked_ilog10(),
                    Err(_) => number.unscaled.unsigned_abs().checked_ilog10(),
                };
                let whole_digits = (digits.unwrap_or(0) + 1).saturating_sub(number.scale);
                self.or(Self::Number { whole_digits, scale: number.scale })
            }
            _ => TEXT,
        }
    }

    /// The type that holds the values of both.
    #[inline]
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Settled(_), _) | (_, Self::OnlyNulls) => self,
            (Self::OnlyNulls, _) | (_, Self::Settled(_)) => other.within_limits(),
            (
                Self::Number { whole_digits: a, scale: s },
                Self::Number { whole_digits: b, scale: t },
            ) => Self::Number { whole_digits: a.max(b), scale: s.max(t) }.within_limits(),
            (Self::Like(a), Self::Like(b)) => a.common(b).map_or(TEXT, Self::Like),
            _ => TEXT,
        }
    }

    #[inline]
    fn within_limits(self) -> Self {
        match self {
            Self::Number { whole_digits, scale } if whole_digits + scale > MAX_PRECISION.into() => {
                TEXT
            }
            other => other,
        }
    }

    pub fn settled_type(self) -> Option<ColumnType> {
        if let Self::Settled(settled) = self { Some(settled) } else { None }
    }

    /// The column's type, if no further value comes.
    pub fn final_type(self) -> ColumnType {
        match self {
            Self::Settled(column_type) | Self::Like(column_type) => column_type,
            Self::OnlyNulls => ColumnType::Text,
            Self::Number { whole_digits: ..=MAX_INTEGER_DIGITS, scale: 0 } => ColumnType::Integer,
            // Places to spare keep the type the same from file to file.
            Self::Number { whole_digits, scale } => {
                match ColumnType::decimal_with_places(scale as usize) {
                    ColumnType::Decimal { precision, scale } => ColumnType::Decimal {
                        precision,
                        scale: scale.min(precision - whole_digits as u8),
                    },
                    other => other,
                }
            }
        }
    }
}
