//! Whether a query's rows follow a row of column names.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HeaderRow {
    With,
    Without,
}
