//! Checks stylesheets, and runs them through `xsltproc`.

pub mod check;
pub mod process;
