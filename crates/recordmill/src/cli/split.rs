//! `recordmill split`.

mod part;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use recordmill_settings::Records;

use super::arguments::Split;
use super::run::{Failure, Run};
use part::Part;
use recordmill_core::Format;
use recordmill_engine::Profile;
use recordmill_engine::read::GroupKey;
use recordmill_engine::read::RecordEntry;
use recordmill_settings::Form;

/// Says whether every record is in a part.
pub fn run(split: &Split) -> Result<bool, Failure> {
    let mut profile = split.reading.profile()?.to(Form::JsonLines).chunk_size(0);
    let settings = &mut profile.settings;
    if settings.map.is_set() {
        return Err(Failure::Usage(
            "split leaves the bytes as they are, so it takes no mapping".into(),
        ));
    }
    profile.options.keep_source = true;
    settings.records.root = split.root.clone().or(settings.records.root.take());
    // Without a layout, records are gathered as they are written, so that each keeps its own wrapping.
    let mut grouping = Records::default();
    if settings.nodes.is_empty() && !profile.rules()?.has_layout() {
        let records = &mut profile.settings.records;
        grouping.group_by = std::mem::take(&mut records.group_by);
        grouping.new_record_on = std::mem::take(&mut records.new_record_on);
        grouping.force_single = std::mem::take(&mut records.force_single);
        grouping.every = records.every.take_if(|_| records.until.is_none());
    }
    profile.settings.records.at_least_one = Some(false);
    let mut run = Run::new(&split.reading, &profile, false)?;
    let terminal = run.terminal.clone();
    run.reader.on_diagnostic(terminal.diagnostic_printer());
    let size =
        split.chunk_size.map_or(1, u64::from).saturating_mul(grouping.chunk_size().unwrap_or(1));
    let mut parts = Parts {
        folder: &split.out_dir,
        profile: &profile,
        grouping,
        size,
        open: None,
        input: None,
        numbers: HashMap::new(),
    };
    let mut cut = || {
        while let Some(entry) = run.reader.stream().next_entry()? {
            parts.take(&entry)?;
        }
        parts.close()
    };
    let cut = cut();
    let report = run.finish(cut.is_err())?;
    cut?;
    terminal.summarise(&report);
    Ok(report.succeeded())
}

struct Parts<'a> {
    folder: &'a Path,
    profile: &'a Profile,
    grouping: Records,
    size: u64,
    /// With how many records or groups it has.
    open: Option<(Part, u64)>,
    input: Option<(u64, GroupKey)>,
    /// The latest number for each stem.
    numbers: HashMap<String, u64>,
}

impl Parts<'_> {
    fn take(&mut self, entry: &RecordEntry<'_>) -> Result<(), Failure> {
        let Ok(text) = entry.text else { return Ok(()) };
        if self.input.take_if(|(number, _)| *number != entry.input.number).is_some() {
            self.close()?;
        }
        let (_, changes) = self.input.get_or_insert_with(|| {
            (entry.input.number, GroupKey::new(&self.grouping, entry.input.format))
        });
        let starts = if changes.watches_any() {
            changes.starts_group(text)
        } else {
            !self.grouping.force_single
        };
        if self
            .open
            .as_ref()
            .is_some_and(|(part, count)| starts && *count >= self.size || !part.admits(entry))
        {
            self.close()?;
        }
        let (part, _) = match &mut self.open {
            Some(open) => {
                open.1 += u64::from(starts);
                open
            }
            None => {
                let path = self.next_path(entry)?;
                self.open.insert((Part::new(path, entry, self.profile)?, 1))
            }
        };
        part.add(entry)
    }

    fn close(&mut self) -> Result<(), Failure> {
        self.open.take().map_or(Ok(()), |(part, _)| part.finish())
    }

    fn next_path(&mut self, entry: &RecordEntry<'_>) -> Result<PathBuf, Failure> {
        let name = entry.input.name.rsplit(['/', '\\', ':']).next().unwrap_or_default();
        let name =
            Path::new(name.strip_suffix(".gz").unwrap_or(name).trim_start_matches(['.', '-']));
        let stem = name.file_stem().map_or("part".into(), |stem| stem.to_string_lossy());
        let extension = match (entry.input.format, name.extension()) {
            (Some(Format::Excel), _) => "xlsx".into(),
            (Some(format @ (Format::Database | Format::Custom)), _) => {
                return Err(Failure::Usage(format!(
                    "there is no file of the type {format} to cut into; use convert or run"
                )));
            }
            (format, None) => format.map(|format| format.to_string()).unwrap_or_default(),
            (_, Some(own)) => own.to_string_lossy().into(),
        };
        let number = self.numbers.entry(stem.to_string()).or_default();
        *number += 1;
        fs::create_dir_all(self.folder).map_err(|error| Failure::writing(self.folder, &error))?;
        Ok(self.folder.join(format!("{stem}-{number:06}.{extension}")))
    }
}
