//! Reads numbers from text. No digit is ever lost, since nothing here goes through a float.
//!
//! | Text | Example | Reader | Gives |
//! |---|---|---|---|
//! | As programs write it | `-12.50`, `1e3` | [`NumberLiteral`] | Its parts, without allocating |
//! | The same | | [`decimal::parse`] | A `BigDecimal` |
//! | A value in a record | `1.234,5`, `12-` | [`decimal::DecimalMarks`] | A `BigDecimal` |
//! | A field of a layout | `00125}`, `(1 250)` | [`NumberFormat`] | JSON text |

pub mod decimal;
mod format;
mod grouping;
mod literal;

pub use format::{MarkHint, NumberFormat, NumberOutcome};
pub use literal::{NumberLiteral, ScaledInteger};
