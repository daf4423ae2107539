//! Imports a guide in the Standard Exchange Format (SEF), for X12 or EDIFACT.
//!
//! `sections` splits the file. `sets` reads each message, and asks `dictionary` for its segments.

mod codes;
mod dictionary;
mod parts;
mod scanner;
mod sections;
mod sets;

use recordmill_core::quoted;
use thiserror::Error;

use super::message::{Message, Standard};
use super::outcome::Notes;
use dictionary::Dictionary;
use sections::{Entry, Sections};

/// EDIdEv's encrypted files begin with this.
const ENCRYPTED: &str = "EDIDE";

#[derive(Debug, Error)]
pub(super) enum SefError {
    #[error("it is encrypted; ask its owner for the SEF file as plain text")]
    Encrypted,
    #[error("it has no section {0}, so it is no whole SEF file")]
    NoSection(&'static str),
    #[error("line {line}: the agency is {agency}; only X12 (X, T) and EDIFACT (UN) are imported")]
    OtherStandard { line: usize, agency: String },
    #[error("line {line}: expected {expected}, but found {found}")]
    Expected { line: usize, expected: &'static str, found: String },
    #[error("line {line}: `{key}` is not defined in {section}; the file may be cut off")]
    Undefined { line: usize, key: String, section: &'static str },
    #[error("line {line}: `{key}` is used with its mask {number}, but has no such mask")]
    NoSuchMask { line: usize, key: String, number: u32 },
    #[error("line {line}: `{key}` has more elements than a schema can hold")]
    TooManyParts { line: usize, key: String },
    #[error("line {line}: the ranges of codes unfold to more than {max} codes")]
    TooManyCodes { line: usize, max: usize },
    #[error("line {line}: its sets unfold to millions of elements; import them in parts")]
    TooLarge { line: usize },
}

impl SefError {
    fn expected(line: usize, expected: &'static str, found: &str) -> Self {
        let found = if found.is_empty() { "nothing".into() } else { quoted(found) };
        Self::Expected { line, expected, found }
    }
}

pub(super) fn is_sef(text: &str) -> bool {
    [".VER", ".INI", ENCRYPTED].iter().any(|start| text.trim_start().starts_with(start))
}

/// Among several messages, one that is damaged goes to `left_out`.
pub(super) fn read(
    text: &str,
    notes: &mut Notes,
    left_out: &mut Vec<String>,
) -> Result<Vec<Message>, SefError> {
    if text.starts_with(ENCRYPTED) {
        return Err(SefError::Encrypted);
    }
    let sections = Sections::read(text, notes)?;
    let identity = Identity::read(sections.identity.as_ref().ok_or(SefError::NoSection(".INI"))?)?;
    if sections.sets.is_empty() {
        return Err(SefError::NoSection(".SETS"));
    }
    // SEF has no trailer, and a file that is cut off in its codes still parses.
    if !text.ends_with(['\n', '\r', '\x1A']) {
        let place = format!("line {}", text.lines().count());
        notes.add(&place, "the last line has no line end, so the file may be cut off");
    }
    let mut dictionary = Dictionary::new(&sections, identity.standard);
    let mut messages = Vec::new();
    for set in &sections.sets {
        match sets::read(set, &mut dictionary, notes) {
            Ok(lines) => messages.push(Message {
                standard: identity.standard,
                message_type: set.key.clone(),
                versions: identity.versions.clone(),
                guide: identity.name.into(),
                lines,
            }),
            Err(error @ (SefError::TooLarge { .. } | SefError::TooManyCodes { .. })) => {
                return Err(error);
            }
            Err(error) if sections.sets.len() == 1 => return Err(error),
            Err(error) => left_out.push(format!("{}, {}: {error}", notes.file, set.key)),
        }
    }
    dictionary.note_stray_subsets(notes);
    Ok(messages)
}

/// What `.INI` says: `NAME,,004 010,X,…` or `NAME,,D 96A,UN,…`.
struct Identity<'a> {
    name: &'a str,
    standard: Standard,
    versions: Vec<String>,
}

impl<'a> Identity<'a> {
    fn read(entry: &'a Entry) -> Result<Self, SefError> {
        let items: Vec<&str> = entry.value.split(',').map(str::trim).collect();
        let [name, _, version, agency, ..] = items[..] else {
            return Err(SefError::expected(
                entry.line,
                "a line such as NAME,,004 010,X",
                &entry.value,
            ));
        };
        let (standard, versions) = match agency {
            "X" | "T" => (Standard::X12, x12_versions(version)),
            "UN" => (Standard::Edifact, edifact_versions(version)),
            _ => return Err(SefError::OtherStandard { line: entry.line, agency: quoted(agency) }),
        };
        Ok(Self { name, standard, versions })
    }
}

/// Senders often leave out an industry's code, such as VICS, but never the name of a HIPAA guide.
fn x12_versions(written: &str) -> Vec<String> {
    let version = written.replace(' ', "");
    match version.split_at_checked(6) {
        Some((release, industry)) if !industry.is_empty() && !industry.starts_with('X') => {
            vec![version.clone(), release.into()]
        }
        _ if version.is_empty() => Vec::new(),
        _ => vec![version],
    }
}

fn edifact_versions(written: &str) -> Vec<String> {
    let words: Vec<&str> = written.split([' ', '.', ':']).filter(|word| !word.is_empty()).collect();
    let parts = match words[..] {
        [first, ..] if first.len() == 4 => first.split_at_checked(1),
        [status, release, ..] => Some((status, release)),
        _ => None,
    };
    parts.map(|(status, release)| format!("{status}.{release}")).into_iter().collect()
}
