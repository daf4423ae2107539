//! What an import gives.

use std::collections::BTreeMap;
use std::io;

use thiserror::Error;

use super::source::SourceError;

#[derive(Default)]
pub struct Imported {
    /// A file comes after any that it extends.
    pub files: Vec<ImportedFile>,
    /// For each file, message or field that could not be imported, its name and the reason.
    pub left_out: Vec<String>,
    pub notes: Notes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Schema,
    IdocDefinitions,
    /// A profile with a layout.
    Layout,
}

pub struct ImportedFile {
    pub kind: FileKind,
    /// It has no extension, and cannot lead out of a folder.
    pub name: String,
    pub extension: &'static str,
    pub content: Vec<u8>,
}

impl ImportedFile {
    pub(super) fn schema(name: String, text: String) -> Self {
        Self { kind: FileKind::Schema, name, extension: "toml", content: text.into() }
    }
}

/// What an import could not express, or had to assume. A release repeats itself in hundreds of
/// files, so each remark is kept once, with its first place.
#[derive(Default)]
pub struct Notes {
    /// The file that is being read.
    pub(super) file: String,
    places: BTreeMap<String, NotePlaces>,
}

struct NotePlaces {
    first: String,
    others: u64,
}

impl Notes {
    /// `place` is a place in the present file, such as a segment or a line. It may be empty.
    pub(super) fn add(&mut self, place: &str, remark: &str) {
        if let Some(known) = self.places.get_mut(remark) {
            known.others += 1;
            return;
        }
        let first =
            if place.is_empty() { self.file.clone() } else { format!("{}, {place}", self.file) };
        self.places.insert(remark.into(), NotePlaces { first, others: 0 });
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |(remark, places): (&String, &NotePlaces)| match places.others {
            0 => format!("{}: {remark}", places.first),
            others => format!("{}, and {others} more: {remark}", places.first),
        };
        self.places.iter().map(line).collect()
    }
}

/// Why nothing could be imported. The text goes on a sentence that names the source.
#[derive(Debug, Error)]
pub enum ImportError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Source(#[from] SourceError),
    #[error("{0}")]
    File(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("{name}: {source}")]
    ReadMap { name: String, source: SourceError },
    #[error("{0}")]
    Zip(#[from] zip::result::ZipError),
    #[error("{0}")]
    Xml(#[from] roxmltree::Error),
    #[error("it is far too large for a directory")]
    TooLarge,
    #[error("it has no segment directory, EDSD or TRSD")]
    NoSegmentDirectory,
    #[error(
        "it holds no definitions of a known kind: a UN/EDIFACT directory, pyx12's maps, BizTalk's \
         or SAP's XSD, SEF, Bots' grammars, or a table with columns for a field's name and its \
         width or position"
    )]
    NothingKnown,
    #[error("no file with definitions has the text of --only in its path")]
    NothingSelected,
}
