//! Imports a UN/EDIFACT directory from its zip file.
//!
//! It gives one file with all segments and elements, and one for each message, which extends that.
//! The columns of a directory move between releases, so its lines are read by their tokens.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Read};
use std::path::Path;

use recordmill_core::Charset;
use regex::Regex;
use zip::ZipArchive;

use super::outcome::{ImportError, Imported, ImportedFile};
use super::pattern::{Pattern, pattern};
use super::{directory_messages, directory_segments, toml_text};

/// This is several times the size of any published directory.
const MAX_UNPACKED_BYTES: u64 = 200 << 20;
const MAX_ZIP_DEPTH: usize = 3;

static SEGMENT_FILE: Pattern = pattern!(r"^(ED|TR)SD\.");
static CODE_FILE: Pattern = pattern!(r"^UNCL(-\d)?\.");
/// `ORDERS_D.96A` has the message ORDERS of the version D.96A.
static MESSAGE_FILE: Pattern = pattern!(r"^([A-Z]{6})_([DS])\.(\d\d[A-Z])$");

/// Whether the path of a file in a zip is that of a directory's segments, or of a zip that may
/// hold them.
pub(super) fn may_hold_segments(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_uppercase();
    SEGMENT_FILE.is_match(&name) || name.ends_with(".ZIP")
}

pub(super) fn import(path: &Path) -> Result<Imported, ImportError> {
    let mut files = DirectoryFiles { texts: BTreeMap::new(), bytes_left: MAX_UNPACKED_BYTES };
    files.unpack(fs::read(path)?, 0)?;
    let segments = files.joined(&SEGMENT_FILE);
    if segments.is_empty() {
        return Err(ImportError::NoSegmentDirectory);
    }
    let definitions = directory_segments::definitions(&segments, &files.joined(&CODE_FILE));

    let mut imported = Imported::default();
    for (file_name, text) in &files.texts {
        let Some(name) = MESSAGE_FILE.captures(file_name) else { continue };
        // Some releases keep interactive messages among the others.
        if text.contains(" UIH ") && !text.contains(" UNH ") {
            continue;
        }
        let message_type = &name[1];
        let version = format!("{}.{}", &name[2], &name[3]);
        // The definitions are named after the first message's version.
        if imported.files.is_empty() {
            imported.files.push(ImportedFile::schema(version.clone(), definitions.clone()));
        }
        let base = &imported.files[0].name;
        let head = format!(
            "extends = \"{base}.toml\"\ntype = \"{message_type}\"\nversions = [\"{version}\"]\n"
        );
        match directory_messages::structure(text) {
            Ok(lines) => imported.files.push(ImportedFile::schema(
                format!("{message_type}-{version}"),
                head + &toml_text::structure(&lines),
            )),
            Err(error) => imported.left_out.push(format!("{message_type}: {error}")),
        }
    }
    Ok(imported)
}

struct DirectoryFiles {
    /// Each file's text, under its name in upper case.
    texts: BTreeMap<String, String>,
    bytes_left: u64,
}

impl DirectoryFiles {
    /// Takes the files of a zip, and of the zips in it.
    fn unpack(&mut self, zip: Vec<u8>, depth: usize) -> Result<(), ImportError> {
        let mut archive = ZipArchive::new(Cursor::new(zip))?;
        let charset = Charset::for_label("cp437").unwrap_or(Charset::Latin1);
        for index in 0..archive.len() {
            let file = archive.by_index(index)?;
            let path = String::from_utf8_lossy(file.name_raw()).to_uppercase();
            // IDMD holds the interactive messages.
            if path.split(['/', '.']).any(|part| part == "IDMD") {
                continue;
            }
            let mut bytes = Vec::new();
            let len = file.take(self.bytes_left + 1).read_to_end(&mut bytes)?;
            self.bytes_left =
                self.bytes_left.checked_sub(len as u64).ok_or(ImportError::TooLarge)?;
            if bytes.starts_with(b"PK\x03\x04") && depth < MAX_ZIP_DEPTH {
                self.unpack(bytes, depth + 1)?;
            } else {
                let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
                self.texts.insert(name.into(), charset.decode(&bytes).0.replace('\r', ""));
            }
        }
        Ok(())
    }

    /// The texts of all files whose names fit, one after another.
    fn joined(&self, name_pattern: &Regex) -> String {
        let fitting = self.texts.iter().filter(|(name, _)| name_pattern.is_match(name));
        fitting.map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("\n")
    }
}
