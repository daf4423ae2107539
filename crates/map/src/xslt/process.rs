//! Runs `xsltproc` once for many documents, and tells their results apart.
//!
//! A stylesheet of ours imports the user's, and ends each result with a mark. Between the documents
//! stands the name of a file that does not exist, so that the complaint about it divides the
//! standard error. The user's stylesheet therefore sees no document but the records.

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{fs, io};

use super::check;

/// The result for one document, or why it has none.
pub type XsltOutcome = Result<Vec<u8>, String>;

/// How much of `xsltproc`'s complaints a message quotes.
const MOST_WORDS: usize = 80;

/// The longest text that libxml2 reads without `--huge`.
const LONGEST_USUAL: usize = 10_000_000;

/// The outline of a stylesheet, for [`check::first_flaw`]. It is empty if the file is no XML.
pub fn outline(stylesheet: &Path, swap_dir: &Path) -> io::Result<String> {
    let folder = tempfile::tempdir_in(swap_dir)?;
    fs::write(folder.path().join("outline.xsl"), check::OUTLINE)?;
    let output =
        xsltproc(folder.path(), &["--novalid".into(), "outline.xsl".into(), uri(stylesheet)])?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Gives an outcome for each document. `parameters` are names with XPath expressions.
pub fn transform(
    stylesheet: &Path,
    documents: &[Vec<u8>],
    parameters: &[(&str, String)],
    swap_dir: &Path,
) -> io::Result<Vec<XsltOutcome>> {
    let is_huge = |document: &Vec<u8>| document.len() > LONGEST_USUAL;
    if documents.len() > 1 && documents.iter().any(is_huge) {
        // A huge document gets other flags, which must not change the results of its neighbours.
        let mut outcomes = Vec::new();
        for run in documents.chunk_by(|one, next| !is_huge(one) && !is_huge(next)) {
            outcomes.extend(transform(stylesheet, run, parameters, swap_dir)?);
        }
        return Ok(outcomes);
    }
    let folder = tempfile::Builder::new().rand_bytes(16).tempdir_in(swap_dir)?;
    // The folder's name is random, so no input can hold the mark.
    let mark = format!("end{}", folder.path().file_name().unwrap_or_default().display());
    let address = uri(stylesheet);
    fs::write(
        folder.path().join("outer.xsl"),
        format!(
            r#"<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform"><import href="{address}"/><output encoding="UTF-8" omit-xml-declaration="yes"/><template match="/"><apply-imports/>{mark}</template></stylesheet>"#
        ),
    )?;
    // In xsltproc, `--novalid` cancels `--huge`.
    let flag = if documents.iter().any(is_huge) { "--huge" } else { "--novalid" };
    let mut arguments = vec![flag.to_owned()];
    for (name, expression) in parameters {
        arguments.extend(["--param".into(), name.to_string(), expression.clone()]);
    }
    arguments.extend(["outer.xsl".into(), mark.clone()]);
    for (index, document) in documents.iter().enumerate() {
        let name = format!("{mark}-{index}.xml");
        fs::write(folder.path().join(&name), document)?;
        arguments.extend([name, mark.clone()]);
    }
    let output = xsltproc(folder.path(), &arguments)?;
    outcomes(&output, &mark, documents.len())
}

fn xsltproc(folder: &Path, arguments: &[String]) -> io::Result<Output> {
    let mut command = Command::new("xsltproc");
    command.args(["--nonet", "--nowrite", "--nomkdir"]).args(arguments);
    command.current_dir(folder).stdin(Stdio::null());
    command.output().map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => io::Error::other("XSLT needs the program xsltproc: install the package xsltproc (Debian, Ubuntu) or libxslt (Fedora, Homebrew, conda)"),
        _ => cause,
    })
}

fn uri(path: &Path) -> String {
    let mut uri = String::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
            uri.push(byte.into());
        } else {
            uri += &format!("%{byte:02X}");
        }
    }
    uri
}

fn outcomes(output: &Output, mark: &str, count: usize) -> io::Result<Vec<XsltOutcome>> {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let sections = sections(&stderr, mark);
    let failure = |lines: &[&str]| {
        io::Error::other(format!("xsltproc ends with {}: {}", output.status, quote(lines, mark)))
    };
    // One section is about the stylesheet, one about each document, and the last is empty.
    if sections.len() != count + 2 {
        return Err(failure(sections.last().map_or(&[], Vec::as_slice)));
    }
    if sections[0].iter().any(|line| is_load_failure(line)) {
        return Err(failure(&sections[0]));
    }

    let stdout = String::from_utf8_lossy(&output.stdout);
    let mut results: Vec<_> = stdout.split(mark).collect();
    // Some output methods end a result with a line break, which then stands after the mark.
    let ending = results.pop().unwrap_or_default();
    let sections = &sections[1..=count];
    let has_result = |lines: &[&str]| !lines.iter().any(|line| denies_result(line, mark));
    if results.len() != sections.iter().filter(|lines| has_result(lines)).count() {
        return Err(failure(&sections.concat()));
    }
    for result in results.iter_mut().skip(1) {
        *result = result.strip_prefix(ending).unwrap_or(result);
    }

    let mut results = results.into_iter();
    let mut outcomes = Vec::new();
    for lines in sections {
        let result = if has_result(lines) { results.next() } else { None };
        outcomes.push(match (complaint(lines, mark), result) {
            (Some(complaint), _) => Err(complaint),
            (None, Some(result)) => Ok([result, ending].concat().into_bytes()),
            // The last message is the one that has ended the transformation.
            (None, None) => Err(quote(&lines[lines.len().saturating_sub(3)..], mark)),
        });
    }
    Ok(outcomes)
}

/// The lines of the standard error, cut where `xsltproc` misses the file named `mark`.
fn sections<'a>(stderr: &'a str, mark: &str) -> Vec<Vec<&'a str>> {
    let missed = format!("unable to parse {mark}");
    let quoted = format!("\"{mark}\"");
    let mut sections = Vec::new();
    let mut section = Vec::new();
    for line in stderr.lines() {
        if line == missed {
            sections.push(std::mem::take(&mut section));
        } else if !line.contains(&quoted) {
            section.push(line);
        }
    }
    sections.push(section);
    sections
}

fn denies_result(line: &str, mark: &str) -> bool {
    let name = line.strip_prefix("no result for ").or(line.strip_prefix("unable to parse "));
    name.is_some_and(|name| name.starts_with(mark))
}

/// What `xsltproc` itself has found wrong. Any other line is from an `xsl:message`.
fn complaint(lines: &[&str], mark: &str) -> Option<String> {
    let first = lines.iter().position(|line| is_load_failure(line) || is_error(line))?;
    let words = quote(&lines[first..], mark);
    if is_load_failure(lines[first]) {
        return Some(format!("a document cannot be loaded: {words}"));
    }
    Some(words)
}

/// `xsltproc` goes on after these, as if the document were empty.
fn is_load_failure(line: &str) -> bool {
    let starts = ["warning: failed to load external entity \"", "I/O warning : ", "I/O error : "];
    starts.iter().any(|start| line.starts_with(start)) || line.contains(": parser error : ")
}

fn is_error(line: &str) -> bool {
    let place = line.strip_prefix("runtime error: file ").or(line.strip_prefix("error: file "));
    place.is_some_and(|place| place.contains(" element "))
        || line.starts_with("XPath error : ")
        || line.starts_with("xmlXPathCompOpEval: ")
}

fn quote(lines: &[&str], mark: &str) -> String {
    let words = lines.iter().flat_map(|line| line.split_whitespace()).take(MOST_WORDS);
    let words = words.map(|word| if word.starts_with(mark) { "the record" } else { word });
    words.collect::<Vec<_>>().join(" ")
}
