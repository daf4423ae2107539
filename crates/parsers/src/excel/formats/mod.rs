//! Finds the cells whose number format changes how they are read.
//!
//! `calamine` gives values without their formats, so each kind of workbook has a `scan` that goes
//! through a sheet once more. Where it can, it first checks that the workbook has such a format.

mod binary;
mod cell_formats;
pub mod ods;
pub mod xls;
pub mod xlsb;
pub mod xlsx;

pub use cell_formats::CellFormats;
