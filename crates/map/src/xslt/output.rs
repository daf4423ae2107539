//! Splits the output of one `xsltproc` process into an outcome for each document.
//!
//! The module `xsltproc` explains the mark by which it is split. `xsltproc` goes on after many
//! errors and still prints a result, so each document's part of the standard error is searched too.

use std::mem;
use std::process::{ExitStatus, Output};

/// How much of `xsltproc`'s complaints a message quotes.
const MAX_QUOTED_WORDS: usize = 80;

/// The result for one document, or why it has none.
pub type XsltOutcome = Result<Vec<u8>, DocumentError>;

/// Why one document has no result. Each variant quotes `xsltproc`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum DocumentError {
    #[error("a document cannot be loaded: {0}")]
    LoadFailed(String),
    /// The stylesheet failed on it, or ended with an `xsl:message`.
    #[error("{0}")]
    TransformFailed(String),
}

/// A failure that no single document can be blamed for.
#[derive(Debug, thiserror::Error)]
#[error("xsltproc ends with {status}: {complaint}")]
pub struct XsltprocFailure {
    status: ExitStatus,
    complaint: String,
}

pub fn split_by_document(
    output: &Output,
    mark: &str,
    document_count: usize,
) -> Result<Vec<XsltOutcome>, XsltprocFailure> {
    let failure =
        |lines: &[&str]| XsltprocFailure { status: output.status, complaint: quote(lines, mark) };
    let stderr = String::from_utf8_lossy(&output.stderr);
    // One section is about the stylesheet, one about each document, and the last is empty.
    let sections = split_stderr(&stderr, mark);
    if sections.len() != document_count + 2 {
        return Err(failure(sections.last().map_or(&[], Vec::as_slice)));
    }
    if sections[0].iter().any(|line| is_load_failure(line)) {
        return Err(failure(&sections[0]));
    }
    let document_sections = &sections[1..=document_count];

    let results = split_stdout(&String::from_utf8_lossy(&output.stdout), mark);
    let has_result = |lines: &[&str]| !lines.iter().any(|line| denies_result(line, mark));
    if results.len() != document_sections.iter().filter(|lines| has_result(lines)).count() {
        return Err(failure(&document_sections.concat()));
    }

    let mut results = results.into_iter();
    let mut outcomes = Vec::new();
    for lines in document_sections {
        let result = if has_result(lines) { results.next() } else { None };
        outcomes.push(match (find_error(lines, mark), result) {
            (Some(error), _) => Err(error),
            (None, Some(result)) => Ok(result),
            (None, None) => {
                // The last message is the one that has ended the transformation.
                let last_lines = &lines[lines.len().saturating_sub(3)..];
                Err(DocumentError::TransformFailed(quote(last_lines, mark)))
            }
        });
    }
    Ok(outcomes)
}

/// The results, each as a process of its own would have printed it.
fn split_stdout(stdout: &str, mark: &str) -> Vec<Vec<u8>> {
    let mut pieces: Vec<&str> = stdout.split(mark).collect();
    // Some output methods end a result with a line break. That then stands after the mark, at the
    // start of the next piece.
    let ending = pieces.pop().unwrap_or_default();
    for piece in pieces.iter_mut().skip(1) {
        *piece = piece.strip_prefix(ending).unwrap_or(piece);
    }
    pieces.into_iter().map(|piece| [piece, ending].concat().into_bytes()).collect()
}

/// The lines of the standard error, cut wherever `xsltproc` misses the file named `mark`.
fn split_stderr<'a>(stderr: &'a str, mark: &str) -> Vec<Vec<&'a str>> {
    let divider = format!("unable to parse {mark}");
    let quoted_mark = format!("\"{mark}\"");
    let mut sections = Vec::new();
    let mut section = Vec::new();
    for line in stderr.lines() {
        if line == divider {
            sections.push(mem::take(&mut section));
        } else if !line.contains(&quoted_mark) {
            section.push(line);
        }
    }
    sections.push(section);
    sections
}

/// Whether the line says that nothing was printed for a document.
fn denies_result(line: &str, mark: &str) -> bool {
    let name = line.strip_prefix("no result for ").or(line.strip_prefix("unable to parse "));
    name.is_some_and(|name| name.starts_with(mark))
}

/// What `xsltproc` itself has found wrong. Any other line is from an `xsl:message`.
fn find_error(lines: &[&str], mark: &str) -> Option<DocumentError> {
    let first = lines.iter().position(|line| is_load_failure(line) || is_runtime_error(line))?;
    let complaint = quote(&lines[first..], mark);
    if is_load_failure(lines[first]) {
        Some(DocumentError::LoadFailed(complaint))
    } else {
        Some(DocumentError::TransformFailed(complaint))
    }
}

/// `xsltproc` goes on after such a line, as if the document were empty.
fn is_load_failure(line: &str) -> bool {
    let starts = ["warning: failed to load external entity \"", "I/O warning : ", "I/O error : "];
    starts.iter().any(|start| line.starts_with(start)) || line.contains(": parser error : ")
}

fn is_runtime_error(line: &str) -> bool {
    let place = line.strip_prefix("runtime error: file ").or(line.strip_prefix("error: file "));
    place.is_some_and(|place| place.contains(" element "))
        || line.starts_with("XPath error : ")
        || line.starts_with("xmlXPathCompOpEval: ")
}

/// Joins the lines for a message, and hides the names of our temporary files.
fn quote(lines: &[&str], mark: &str) -> String {
    let words = lines.iter().flat_map(|line| line.split_whitespace()).take(MAX_QUOTED_WORDS);
    let words = words.map(|word| if word.starts_with(mark) { "the record" } else { word });
    words.collect::<Vec<_>>().join(" ")
}
