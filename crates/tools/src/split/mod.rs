//! Cuts files into smaller files of their own type, each of which is valid by itself.
//!
//! A part keeps the input's own text and character set. Only what surrounds its records, such as
//! envelopes and trailers, is written anew. No part mixes two inputs, and rejected records go into
//! no part.

mod error;
mod part;

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::{fs, mem};

use recordmill_core::{DocumentType, Format, JsonKind};
use recordmill_engine::read::{GroupKey, RecordEntry};
use recordmill_engine::record::RecordText;
use recordmill_engine::{Profile, Reader};
use recordmill_settings::{Form, Records};

use crate::WriteError;
pub use error::SplitError;
use part::PartFile;

pub struct SplitOptions {
    /// The folder for the parts.
    pub folder: PathBuf,
    /// How many records or groups each part holds. The default is one.
    pub chunk_size: Option<NonZeroU64>,
    /// For XML, the name of a new root that takes the place of the records' ancestors.
    pub root: Option<String>,
}

/// Writes a reader's records into numbered parts.
pub struct Splitter {
    folder: PathBuf,
    profile: Profile,
    /// The rules by which records form groups. A group is never spread over two parts.
    grouping: Records,
    groups_per_part: u64,
    input: Option<CurrentInput>,
    open_part: Option<OpenPart>,
    /// The number of the latest part for each file stem. Inputs with one stem share the sequence.
    part_numbers: HashMap<String, u64>,
}

struct CurrentInput {
    number: u64,
    group_key: GroupKey,
}

struct OpenPart {
    file: PartFile,
    /// How many groups have begun in it. Without grouping, each record is a group.
    groups: u64,
}

impl Splitter {
    pub fn new(profile: Profile, options: SplitOptions) -> Result<Self, SplitError> {
        let mut profile = profile.to(Form::JsonLines).chunk_size(0);
        if profile.settings.map.is_set() {
            return Err(SplitError::HasMapping);
        }
        profile.options.keep_source = true;
        if let Some(root) = options.root {
            profile.settings.records.root = Some(root);
        }
        // Without a layout the splitter groups the records itself, so that each keeps its envelope.
        let has_layout = !profile.settings.nodes.is_empty() || profile.rules()?.has_layout();
        let grouping = if has_layout {
            Records::default()
        } else {
            take_grouping(&mut profile.settings.records)
        };
        profile.settings.records.at_least_one = Some(false);

        let chunk_size = options.chunk_size.map_or(1, u64::from);
        Ok(Self {
            folder: options.folder,
            profile,
            groups_per_part: chunk_size.saturating_mul(grouping.chunk_size().unwrap_or(1)),
            grouping,
            input: None,
            open_part: None,
            part_numbers: HashMap::new(),
        })
    }

    /// The profile with which the reader for [`Splitter::write_parts`] must be made.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Reads to the end. After an error the finished parts stay, and the open one never appears.
    pub fn write_parts(mut self, reader: &mut Reader) -> Result<(), SplitError> {
        while let Some(entry) = reader.stream().next_entry()? {
            self.add(&entry)?;
        }
        self.finish_part()
    }

    fn add(&mut self, entry: &RecordEntry<'_>) -> Result<(), SplitError> {
        let Ok(text) = entry.text else { return Ok(()) };
        if self.input.as_ref().is_some_and(|input| input.number != entry.input.number) {
            self.input = None;
            self.finish_part()?;
        }
        let input = self.input.get_or_insert_with(|| CurrentInput {
            number: entry.input.number,
            group_key: GroupKey::new(&self.grouping, entry.input.format),
        });
        let starts_group = if input.group_key.watches_any() {
            input.group_key.starts_group(text)
        } else {
            !self.grouping.force_single
        };

        if let Some(part) = &self.open_part {
            let is_full = starts_group && part.groups >= self.groups_per_part;
            if is_full || !part.file.admits(entry) {
                self.finish_part()?;
            }
        }
        if let Some(part) = &mut self.open_part {
            if starts_group {
                part.groups += 1;
            }
            return part.file.add(entry);
        }
        check_parent(entry, text)?;
        let path = self.next_path(entry)?;
        let file = PartFile::create(path, entry, &self.profile)?;
        self.open_part.insert(OpenPart { file, groups: 1 }).file.add(entry)
    }

    fn finish_part(&mut self) -> Result<(), SplitError> {
        if let Some(part) = self.open_part.take() {
            part.file.finish()?;
        }
        Ok(())
    }

    /// Names the next part after its input, as in `orders-000001.edi`, and makes the folder.
    fn next_path(&mut self, entry: &RecordEntry<'_>) -> Result<PathBuf, SplitError> {
        let name = plain_file_name(&entry.input.name);
        let stem = name.file_stem().map_or("part".into(), |stem| stem.to_string_lossy());
        let extension = part_extension(name, entry.input.format)?;
        let number = self.part_numbers.entry(stem.to_string()).or_default();
        *number += 1;
        fs::create_dir_all(&self.folder).map_err(|source| WriteError::new(&self.folder, source))?;
        Ok(self.folder.join(format!("{stem}-{number:06}.{extension}")))
    }
}

/// Refuses a part's first record if that begins below a layout's top. Only `--each` keeps the lines above it.
fn check_parent(entry: &RecordEntry<'_>, text: RecordText<'_>) -> Result<(), SplitError> {
    let rules = &entry.input.rules;
    let Some(layout) = &rules.layout else { return Ok(()) };
    let records = &rules.settings.records;
    if records.each.is_some() && records.change_rule_flag().is_none() {
        return Ok(());
    }
    let Some(tag) = first_tag(text) else { return Ok(()) };
    let mut nodes = layout.nodes.iter().filter(|node| node.tag == tag);
    if nodes.any(|node| node.parent.is_none()) {
        return Ok(());
    }
    let file = entry.input.name.clone();
    Err(SplitError::MissingParent { file, line: entry.place.line, node: tag })
}

/// The tag in `{"segments":[{"tag":"line"`, which a layout's record begins with.
fn first_tag(record: RecordText<'_>) -> Option<String> {
    let mut cursor = record.cursor();
    cursor.value()?;
    cursor.member().filter(|(_, segments)| segments.kind == JsonKind::Array)?;
    cursor.value()?;
    let (_, tag) = cursor.member()?;
    Some(String::from_utf8_lossy(cursor.text(tag)).into())
}

/// Moves the rules that gather records out of the reader's settings.
fn take_grouping(records: &mut Records) -> Records {
    let mut grouping = Records {
        group_by: mem::take(&mut records.group_by),
        new_record_on: mem::take(&mut records.new_record_on),
        force_single: mem::take(&mut records.force_single),
        ..Records::default()
    };
    if records.until.is_none() {
        grouping.every = records.every.take();
    }
    grouping
}

/// An input's name without its folders, its archive and `.gz`.
///
/// An archive chooses the names of its members, so the result can neither lead out of the folder,
/// nor be hidden, nor look like a flag.
fn plain_file_name(input_name: &str) -> &Path {
    let name = input_name.rsplit(['/', '\\', ':']).next().unwrap_or_default();
    let name = name.strip_suffix(".gz").unwrap_or(name);
    Path::new(name.trim_start_matches(['.', '-']))
}

fn part_extension(input_name: &Path, format: Option<Format>) -> Result<String, SplitError> {
    let input_extension = input_name.extension().map(|text| text.to_string_lossy().into_owned());
    let Some(format) = format else { return Ok(input_extension.unwrap_or_default()) };
    match format.document_type() {
        DocumentType::Excel => Ok("xlsx".into()),
        DocumentType::Database | DocumentType::Custom => Err(SplitError::NoFileType(format)),
        DocumentType::Csv
        | DocumentType::Fixed
        | DocumentType::Edifact
        | DocumentType::X12
        | DocumentType::Idoc
        | DocumentType::Json
        | DocumentType::Xml
        | DocumentType::CargoImp
        | DocumentType::Bwa => Ok(input_extension.unwrap_or_else(|| format.to_string())),
    }
}
