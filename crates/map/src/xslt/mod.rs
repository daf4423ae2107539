//! Checks XSLT 1.0 stylesheets, and runs them through the program `xsltproc`.

mod outline;
mod output;
mod xsltproc;

pub use output::{DocumentError, XsltOutcome};
pub use xsltproc::{check_stylesheet, transform};
