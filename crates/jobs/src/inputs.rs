//! How the journal knows an input and a profile again, and its own copies of inputs.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3Default;

use crate::journal::{Journal, sync_folder};
use recordmill_engine::Profile;

pub fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Xxh3Default::new();
    parts.into_iter().for_each(|part| {
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part);
    });
    format!("{:032x}", hasher.digest128())
}

pub fn hash_file(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut buffer) =
        (File::open(path)?, Xxh3Default::new(), vec![0; 128 << 10]);
    while let len @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..len]);
    }
    Ok(format!("{:032x}", hasher.digest128()))
}

/// Changes with all that decides what is delivered: the text, the files that it names, and the flags.
pub fn fingerprint(profile: &Profile) -> String {
    let (settings, text) = (&profile.settings, profile.text());
    let (input, records, map) = (&settings.input, &settings.records, &settings.map);
    let mut flags = format!(
        "{:?}",
        (
            (
                input.format,
                input.encoding.map(|label| label.0.name()),
                input.delimiter.map(|sign| sign.0),
                input.header,
                input.skip_rows,
                input.sheet.as_ref().map(|sheet| &sheet.text),
                input.strict
            ),
            (
                &records.each,
                records.force_single,
                &records.new_record_on.0,
                &map.jq,
                settings.chunk.size
            ),
        )
    );
    // A job that does not group keeps the fingerprint that its journal has.
    if !records.group_by.is_empty() {
        flags += &format!("{:?}", records.group_by.0);
    }
    let writes = settings
        .outputs
        .iter()
        .flat_map(|output| &output.write)
        .chain([&settings.write])
        .flat_map(|write| [&write.layout, &write.schema]);
    let files: Vec<_> = [&map.file, &input.schema]
        .into_iter()
        .chain(writes)
        .flatten()
        .chain(map.tables.values())
        .map(|path| hash_file(path).unwrap_or_default())
        .collect();
    hash([text, &flags].into_iter().chain(files.iter().map(String::as_str)).map(str::as_bytes))
}

pub fn copies(state: &Path) -> PathBuf {
    state.join("inputs")
}

/// Makes the state folder's own copy of an input, unless it has one.
pub fn keep(journal: &Journal, content: &str, path: &Path) -> io::Result<PathBuf> {
    let state = &journal.folder;
    let (folder, copy) = (copies(state), copies(state).join(content));
    if !copy.exists() {
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&journal.scratch)?;
        io::copy(&mut File::open(path)?, file.as_file_mut())?;
        file.as_file().sync_data()?;
        file.persist(&copy)?;
        sync_folder(&folder)?;
    }
    Ok(copy)
}

pub type Stamp = (u64, std::time::SystemTime);

/// Changes when the file is written to.
pub fn stamp(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().and_then(|about| Some((about.len(), about.modified().ok()?)))
}
