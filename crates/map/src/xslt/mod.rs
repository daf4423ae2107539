//! Checks XSLT 1.0 stylesheets, and runs them through the program `xsltproc`.

mod outline;
mod output;
mod parameters;
mod stylesheet;
mod xsltproc;

pub use output::{DocumentError, XsltOutcome};
pub use stylesheet::{Stylesheet, StylesheetLoadError};
