//! Former names, until their last callers have moved to the new ones.

pub mod check {
    pub fn first_flaw(outline: &str) -> Option<String> {
        crate::xslt::outline::check_outline(outline).err().map(|error| error.to_string())
    }
}

pub mod process {
    use std::io;
    use std::path::Path;

    pub use crate::xslt::xsltproc::outline;

    pub type XsltOutcome = Result<Vec<u8>, String>;

    pub fn transform(
        stylesheet: &Path,
        documents: &[Vec<u8>],
        parameters: &[(&str, String)],
        swap_dir: &Path,
    ) -> io::Result<Vec<XsltOutcome>> {
        let outcomes = crate::xslt::transform(stylesheet, documents, parameters, swap_dir)?;
        Ok(outcomes.into_iter().map(|outcome| outcome.map_err(|error| error.to_string())).collect())
    }
}
