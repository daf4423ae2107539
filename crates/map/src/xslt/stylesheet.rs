//! A user's stylesheet, checked and ready to run.

use std::io;
use std::ops::Range;
use std::path::{self, Path, PathBuf};

use super::output::XsltOutcome;
use super::parameters::{Parameter, ParameterValue};
use super::xsltproc;

/// The parameters that tell a stylesheet which records a chunk holds: its bounds in the document,
/// and then among all records.
const CHUNK_PARAMETERS: [&str; 4] = ["beginIndex", "endIndex", "chunkBegin", "chunkEnd"];

/// Why a stylesheet cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum StylesheetLoadError {
    #[error(transparent)]
    NoAbsolutePath(io::Error),
    /// `xsltproc` cannot be run, does not compile it, or would pass over a mistake in it.
    #[error("{}: {source}", path.display())]
    NotCompiled { path: PathBuf, source: io::Error },
}

/// An XSLT 1.0 stylesheet that `xsltproc` has been seen to compile.
#[derive(Clone)]
pub struct Stylesheet {
    /// Absolute, since `xsltproc` runs in a temporary folder.
    path: PathBuf,
    /// The names and values of the user's parameters.
    parameters: Vec<(String, String)>,
    swap_dir: PathBuf,
}

impl Stylesheet {
    /// Checks and compiles the stylesheet once, so that a mistake shows before any input is read.
    pub fn load(
        path: &Path,
        parameters: Vec<(String, String)>,
        swap_dir: PathBuf,
    ) -> Result<Self, StylesheetLoadError> {
        let absolute_path = path::absolute(path).map_err(StylesheetLoadError::NoAbsolutePath)?;
        let stylesheet = Self { path: absolute_path, parameters, swap_dir };
        let not_compiled = |source| StylesheetLoadError::NotCompiled { path: path.into(), source };

        xsltproc::check_stylesheet(&stylesheet.path, &stylesheet.swap_dir).map_err(not_compiled)?;
        stylesheet.run_with(&[], Vec::new()).map_err(not_compiled)?;
        Ok(stylesheet)
    }

    /// Whether it, or a stylesheet that it brings in, may read the parameter `input`.
    pub fn may_use_input_name(&self) -> bool {
        let Ok(text) = std::fs::read_to_string(&self.path) else { return true };
        ["$input", ":import", ":include"].iter().any(|word| text.contains(word))
    }

    /// Transforms each document in one process. `input_name` is the file that they come from. If
    /// the one document is a chunk, `chunk` is the range of its records among all.
    pub fn run(
        &self,
        documents: &[Vec<u8>],
        input_name: &str,
        chunk: Option<Range<u64>>,
    ) -> io::Result<Vec<XsltOutcome>> {
        let mut built_in =
            vec![Parameter { name: "input", value: ParameterValue::Text(input_name) }];
        if let Some(Range { start, end }) = chunk {
            for (name, number) in CHUNK_PARAMETERS.into_iter().zip([0, end - start, start, end]) {
                built_in.push(Parameter { name, value: ParameterValue::Number(number) });
            }
        }
        self.run_with(documents, built_in)
    }

    fn run_with<'a>(
        &'a self,
        documents: &[Vec<u8>],
        mut parameters: Vec<Parameter<'a>>,
    ) -> io::Result<Vec<XsltOutcome>> {
        for (name, value) in &self.parameters {
            parameters.push(Parameter { name, value: typed_value(name, value) });
        }
        xsltproc::transform(&self.path, documents, &parameters, &self.swap_dir)
    }
}

/// Only the bounds of a chunk are numbers.
fn typed_value<'a>(name: &str, text: &'a str) -> ParameterValue<'a> {
    match text.parse() {
        Ok(number) if CHUNK_PARAMETERS.contains(&name) => ParameterValue::Number(number),
        _ => ParameterValue::Text(text),
    }
}
