//! Tells the kind of each file of a source, and hands it to the reader for that kind.

use std::error::Error;

use recordmill_core::Charset;

use super::bots::{self, GrammarReader};
use super::file_names::FileNames;
use super::outcome::{FileKind, Imported, ImportedFile};
use super::releases::Releases;
use super::source::{Source, SourceError, stem};
use super::{biztalk, layout_table, sef};
use crate::idoc::{IdocDefinitions, SegmentList};
use crate::sheet::Sheet;

/// Why one file could not be imported. Each reader has its own type of error, with the place.
pub type FileError = Box<dyn Error + Send + Sync>;

/// Reads the bytes of a CSV file or a workbook. The reader for those stands above this crate.
pub type SheetReader = fn(name: &str, bytes: Vec<u8>) -> Result<Vec<Sheet>, FileError>;

/// Among many files, only those with these extensions are tried as tables.
const TABLE_EXTENSIONS: [&str; 7] = ["csv", "tsv", "xlsx", "xlsm", "xlsb", "xls", "ods"];
/// A file with one of these extensions is reported, and not passed over, if it cannot be read.
const DEFINITION_EXTENSIONS: [&str; 4] = ["xsd", "sef", "xsef", "py"];

pub(super) struct Importer<'a> {
    source: &'a Source,
    read_sheets: SheetReader,
    grammars: GrammarReader<'a>,
    releases: Releases,
    names: FileNames,
    imported: Imported,
}

impl<'a> Importer<'a> {
    pub fn new(source: &'a Source, read_sheets: SheetReader) -> Self {
        Self {
            source,
            read_sheets,
            grammars: GrammarReader::new(source),
            releases: Releases::default(),
            names: FileNames::default(),
            imported: Imported::default(),
        }
    }

    /// A file of no known kind is passed over.
    pub fn add(&mut self, path: &str) -> Result<(), FileError> {
        let extension = path.rsplit('.').next().unwrap_or_default().to_lowercase();
        let extension = extension.as_str();
        let is_single = self.source.is_single_file();
        let bytes = match self.source.read(path) {
            Err(SourceError::FileTooLarge)
                if !is_single && !DEFINITION_EXTENSIONS.contains(&extension) =>
            {
                return Ok(());
            }
            read => read?,
        };
        let text = Charset::decode_file(&bytes);
        let notes = &mut self.imported.notes;
        notes.file = path.into();

        if IdocDefinitions::is_xsd(&text) {
            // `--schema` reads this form itself, so a sound file only needs to be copied.
            let name = IdocDefinitions::default().add_xsd(&text)?;
            self.add_file(FileKind::IdocDefinitions, &name, "xsd", bytes);
        } else if biztalk::is_xsd(&text) || extension == "xsd" {
            let message = biztalk::read(&text, notes)?;
            self.releases.add(message, notes);
        } else if sef::is_sef(&text) || extension.ends_with("sef") {
            for message in sef::read(&text, notes, &mut self.imported.left_out)? {
                self.releases.add(message, notes);
            }
        } else if bots::is_grammar(&text) && (is_single || extension == "py") {
            if let Some(message) = self.grammars.read(path, &text, notes)? {
                self.releases.add(message, notes);
            }
        } else if IdocDefinitions::is_export(&text) && extension != "py" {
            IdocDefinitions::default().add(&text)?;
            self.add_file(FileKind::IdocDefinitions, stem(path), "txt", bytes);
        } else if TABLE_EXTENSIONS.contains(&extension) {
            let sheets = (self.read_sheets)(path, bytes)?;
            self.add_sheets(path, sheets)?;
        } else if is_single && let Ok(sheets) = (self.read_sheets)(path, bytes) {
            self.add_sheets(path, sheets)?;
        }
        Ok(())
    }

    /// Each sheet may be a list of IDoc segments. The others together may be one layout.
    fn add_sheets(&mut self, path: &str, sheets: Vec<Sheet>) -> Result<(), FileError> {
        let mut others = Vec::new();
        for sheet in sheets {
            let Some(list) = SegmentList::read(&sheet)? else {
                others.push(sheet);
                continue;
            };
            if !list.has_parents {
                let remark =
                    "it has no column `parent`, so its segments may stand anywhere in the IDoc";
                self.imported.notes.add(&sheet.name, remark);
            }
            self.add_file(
                FileKind::IdocDefinitions,
                stem(path),
                "segments.csv",
                list.to_csv().into(),
            );
        }
        let Imported { notes, left_out, .. } = &mut self.imported;
        if let Some(profile) = layout_table::read(&others, notes, left_out)? {
            self.add_file(FileKind::Layout, stem(path), "toml", profile.into());
        }
        Ok(())
    }

    fn add_file(&mut self, kind: FileKind, name: &str, extension: &'static str, content: Vec<u8>) {
        let name = self.names.take(name);
        self.imported.files.push(ImportedFile { kind, name, extension, content });
    }

    pub fn finish(mut self) -> Imported {
        self.releases.write(&mut self.names, &mut self.imported.files);
        self.imported
    }
}
