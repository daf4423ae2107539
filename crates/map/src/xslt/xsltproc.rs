//! Runs `xsltproc` once for many documents, since starting it costs more than a small document.
//!
//! Its output must then be split by document, which a random *mark* makes possible:
//!
//! - A wrapper stylesheet imports the user's, and ends each result on standard output with the mark.
//! - Between the documents stands a file named by the mark, which does not exist. The complaint
//!   about it divides the standard error.
//!
//! So the user's stylesheet sees no document but the records.

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{fs, io};

use tempfile::TempDir;

use super::outline::check_outline;
use super::output::{XsltOutcome, split_by_document};
use super::parameters::{self, Parameter};

/// A stylesheet that prints another stylesheet's outline.
const OUTLINE_STYLESHEET: &str = include_str!("outline.xsl");

/// The longest text that libxml2 reads without `--huge`.
const MAX_LEN_WITHOUT_HUGE: usize = 10_000_000;

#[derive(Debug, thiserror::Error)]
#[error(
    "XSLT needs the program xsltproc: install the package xsltproc (Debian, Ubuntu) or libxslt \
     (Fedora, Homebrew, conda)"
)]
struct XsltprocMissing;

/// Fails if the stylesheet has parts that `xsltproc` would silently get wrong. A file that is no
/// XML passes this check, and fails in [`transform`].
pub fn check_stylesheet(stylesheet: &Path, swap_dir: &Path) -> io::Result<()> {
    let folder = private_folder(swap_dir)?;
    fs::write(folder.path().join("outline.xsl"), OUTLINE_STYLESHEET)?;
    let arguments = ["--novalid".into(), "outline.xsl".into(), to_uri(stylesheet)];
    let output = run_xsltproc(folder.path(), &arguments)?;
    check_outline(&String::from_utf8_lossy(&output.stdout)).map_err(io::Error::other)
}

/// Transforms the documents, and returns an outcome for each. An error means that the stylesheet
/// or `xsltproc` itself has failed.
pub fn transform(
    stylesheet: &Path,
    documents: &[Vec<u8>],
    parameters: &[Parameter<'_>],
    swap_dir: &Path,
) -> io::Result<Vec<XsltOutcome>> {
    // Even without documents it runs once, which shows whether the stylesheet compiles.
    if !documents.iter().any(|document| is_huge(document)) {
        return transform_in_one_process(stylesheet, documents, parameters, swap_dir);
    }
    // A huge document needs other flags, which must not change the results of its neighbours.
    let mut outcomes = Vec::new();
    for group in documents.chunk_by(|document, next| !is_huge(document) && !is_huge(next)) {
        outcomes.extend(transform_in_one_process(stylesheet, group, parameters, swap_dir)?);
    }
    Ok(outcomes)
}

fn is_huge(document: &[u8]) -> bool {
    document.len() > MAX_LEN_WITHOUT_HUGE
}

fn transform_in_one_process(
    stylesheet: &Path,
    documents: &[Vec<u8>],
    parameters: &[Parameter<'_>],
    swap_dir: &Path,
) -> io::Result<Vec<XsltOutcome>> {
    let folder = private_folder(swap_dir)?;
    // The folder's name is random, so no input can hold the mark.
    let mark = format!("end{}", folder.path().file_name().unwrap_or_default().display());
    fs::write(folder.path().join("outer.xsl"), wrapper_stylesheet(stylesheet, &mark))?;

    // In xsltproc, `--novalid` cancels `--huge`.
    let has_huge = documents.iter().any(|document| is_huge(document));
    let flag = if has_huge { "--huge" } else { "--novalid" };
    let mut arguments = vec![flag.to_owned()];
    arguments.extend(parameters::write_for_xsltproc(parameters, folder.path())?);
    arguments.extend(["outer.xsl".into(), mark.clone()]);
    for (index, document) in documents.iter().enumerate() {
        let name = format!("{mark}-{index}.xml");
        fs::write(folder.path().join(&name), document)?;
        arguments.extend([name, mark.clone()]);
    }
    let output = run_xsltproc(folder.path(), &arguments)?;
    split_by_document(&output, &mark, documents.len()).map_err(io::Error::other)
}

/// A temporary folder that other users cannot read, since it holds records and parameters.
fn private_folder(swap_dir: &Path) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.rand_bytes(16);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir_in(swap_dir)
}

fn wrapper_stylesheet(imported: &Path, mark: &str) -> String {
    format!(
        concat!(
            r#"<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">"#,
            r#"<import href="{address}"/>"#,
            r#"<output encoding="UTF-8" omit-xml-declaration="yes"/>"#,
            r#"<template match="/"><apply-imports/>{mark}</template>"#,
            "</stylesheet>",
        ),
        address = to_uri(imported),
        mark = mark,
    )
}

/// Runs `xsltproc` in `folder`, with no access to the network and no right to write files.
fn run_xsltproc(folder: &Path, arguments: &[String]) -> io::Result<Output> {
    let mut command = Command::new("xsltproc");
    command.args(["--nonet", "--nowrite", "--nomkdir"]).args(arguments);
    command.current_dir(folder).stdin(Stdio::null());
    command.output().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::other(XsltprocMissing),
        _ => error,
    })
}

fn to_uri(path: &Path) -> String {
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
