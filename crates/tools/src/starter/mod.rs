//! Learns a commented starter profile from sample files, and checks it on them.
//!
//! A guess that the samples do not bear out is taken back. What they leave open gets a question.

mod arrays;
mod layout;
mod partner_schema;
mod rows;
mod sample;
mod tables;
mod toml_text;

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, io};

use recordmill_core::decimal::DecimalMark;
use recordmill_core::{Format, counted};
use recordmill_engine::{Diagnostic, Error, InputReport, Profile, Report, Severity};
use recordmill_parsers::ValidationLevel;

use crate::escape_controls;
use arrays::ArrayKeys;
use layout::LayoutDraft;
pub use partner_schema::PartnerSchema;
use partner_schema::PartnerUsage;
pub use sample::SampleOpener;
use sample::{Reading, Sample};
use tables::Learned;
use toml_text::quoted;

/// How often a draft is checked. Each check takes back the guesses that have failed.
const MAX_CHECKS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum StarterError {
    #[error("no profile can be made: {0}")]
    Unreadable(String),
    #[error("{first} is {first_format}, but {other} is {other_format}; give samples of one type")]
    MixedTypes { first: String, first_format: Format, other: String, other_format: Format },
    #[error(transparent)]
    Engine(#[from] Error),
    #[error("a sample cannot be read: {0}")]
    Io(#[from] io::Error),
}

pub struct Starter {
    /// The profile's TOML.
    pub profile: String,
    /// The files of the folder that the profile names as its schema.
    pub schemas: Vec<PartnerSchema>,
    /// A sentence on how well the samples fit.
    pub outcome: String,
    /// What the first sample gave without the new profile.
    pub report: Report,
}

/// Reads the samples with `profile`, whose stated keys the result keeps.
///
/// A partner's EDI schemas are learned only if `schema_folder` gives the name that they will have.
pub fn learn(
    openers: Vec<SampleOpener<'_>>,
    profile: &Profile,
    schema_folder: Option<&str>,
) -> Result<Starter, StarterError> {
    let count = openers.len();
    let mut plain = profile.clone().reading_only(ValidationLevel::Structure);
    // Rows are learned one by one, however the user wants them gathered.
    plain.settings.records.group_by = Default::default();
    plain.settings.records.new_record_on = Default::default();
    let samples = openers
        .into_iter()
        .map(|open| Sample::take(open, count, &plain))
        .collect::<Result<Vec<_>, _>>()?;
    let readings = read_all(&samples, &plain, &mut |_| {})?;
    let (input, format) = common_type(&readings)?;
    let mut learner = Learner { samples, stated: profile, plain, readings, input, format };

    let mut starter = Starter {
        profile: String::new(),
        schemas: Vec::new(),
        outcome: String::new(),
        report: learner.readings[0].report.clone(),
    };
    starter.report.incomplete |= !learner.readings[0].is_whole;
    let has_layout = learner.plain.rules()?.has_layout();
    match format {
        _ if learner.input.profile.is_some() || has_layout => {
            learner.keep_as_read(&Learned::default(), &mut starter)
        }
        Format::Csv | Format::Fixed | Format::Excel => learner.learn_layout(&mut starter)?,
        Format::Xml | Format::Json => learner.learn_arrays(&mut starter)?,
        Format::Edifact | Format::X12 => learner.learn_schemas(schema_folder, &mut starter)?,
        _ => learner.keep_as_read(&Learned::default(), &mut starter),
    }
    if learner.readings.iter().any(|reading| !reading.is_whole) {
        starter.outcome += " Only a part of a large file is read.";
    }
    Ok(starter)
}

fn read_all(
    samples: &[Sample<'_>],
    profile: &Profile,
    take_record: &mut dyn FnMut(&str),
) -> Result<Vec<Reading>, Error> {
    samples.iter().map(|sample| sample.read(profile, take_record)).collect()
}

fn faults_of(readings: &[Reading]) -> impl Iterator<Item = &Diagnostic> {
    readings.iter().flat_map(|reading| &reading.faults)
}

/// What was found of the first input, and the type that all have.
fn common_type(readings: &[Reading]) -> Result<(InputReport, Format), StarterError> {
    let inputs = readings.iter().flat_map(|reading| &reading.report.inputs);
    let mut known = inputs.filter_map(|input| Some((input, input.format?)));
    let Some((first, format)) = known.next() else {
        let reason =
            faults_of(readings).next().map(|fault| format!("{}: {}", fault.file, fault.message));
        return Err(StarterError::Unreadable(reason.unwrap_or("the input is empty".into())));
    };
    if let Some((other, other_format)) = known.find(|(_, other)| *other != format) {
        return Err(StarterError::MixedTypes {
            first: first.file.clone(),
            first_format: format,
            other: other.file.clone(),
            other_format,
        });
    }
    Ok((first.clone(), format))
}

struct Learner<'a> {
    samples: Vec<Sample<'a>>,
    stated: &'a Profile,
    /// The stated profile, as the samples are read with it.
    plain: Profile,
    /// The reading of each sample with `plain`.
    readings: Vec<Reading>,
    /// What the readings have found of the first input.
    input: InputReport,
    format: Format,
}

impl Learner<'_> {
    /// The profile without its layout.
    fn settings_text(&self, learned: &Learned) -> String {
        let file = escape_controls(&self.input.file);
        let mut toml = format!("# A profile for files like {file}. Use it with --profile.\n");
        if let Some(bundled) = self.input.profile.and_then(recordmill_formats::profile) {
            toml += bundled;
        } else {
            toml += &tables::input_table(&self.input, self.format, &self.plain.settings, learned);
            toml +=
                &tables::records_table(&self.input, self.format, &self.stated.settings, learned);
        }
        let whole = self.readings.iter().filter(|reading| reading.is_whole);
        let codes: BTreeSet<_> = whole.flat_map(|reading| reading.report.codes.keys()).collect();
        if !codes.is_empty() && !toml.contains("\n[diagnostics]") {
            toml += "\n[diagnostics]\n";
            toml +=
                "# The sample has these faults. Each can be \"error\", \"warning\" or \"off\".\n";
            toml.extend(
                codes.into_iter().map(|code| format!("# {} = \"warning\"\n", quoted(code))),
            );
        }
        toml
    }

    fn keep_as_read(&self, learned: &Learned, starter: &mut Starter) {
        starter.profile = self.settings_text(learned);
        starter.outcome = records_outcome(&self.readings);
    }

    fn learn_layout(&mut self, starter: &mut Starter) -> Result<(), StarterError> {
        let may_lack_header =
            self.format != Format::Fixed && self.plain.settings.input.header.is_none();
        if may_lack_header && !rows::has_header(&self.input, &self.readings[0].report) {
            self.read_again(self.plain.clone().header(false))?;
            (self.input, _) = common_type(&self.readings)?;
        }
        let header = if self.format == Format::Fixed { &[][..] } else { &self.input.columns };
        let sample = rows::read_lines(&self.samples, &self.plain, &self.input, header)?;
        if sample.lines.is_empty() {
            self.keep_as_read(&Learned::default(), starter);
            return Ok(());
        }
        let mark = self
            .stated
            .settings
            .input
            .decimal_mark
            .map(|mark| if mark == DecimalMark::Comma { ',' } else { '.' });
        let mut layout = if header.is_empty() {
            LayoutDraft::of_kinds(&sample, mark)
        } else {
            LayoutDraft::of_table(&sample, header, mark)
        };
        if self.plain.settings.input.skip_rows == 0 && layout.has_heading(&sample) {
            self.read_again(self.plain.clone().skip_rows(1))?;
            self.learn_layout(starter)?;
            starter.outcome += " The first line is taken for a heading, and skipped.";
            return Ok(());
        }
        let learned = Learned {
            is_spaced: self.is_spaced(),
            is_nested: layout.is_nested(),
            likely_record: layout.likely_record().map(String::from),
            ..Learned::default()
        };
        let settings = self.settings_text(&learned);

        let mut checked = Vec::new();
        for check in 1..=MAX_CHECKS {
            starter.profile = format!("{settings}{}", layout.to_toml());
            checked = match self.check(&starter.profile) {
                Ok(readings) if !header.contains(&String::new()) => readings,
                // A column may have no name, or one that no field can have.
                _ => {
                    self.keep_as_read(
                        &Learned { is_spaced: self.is_spaced(), ..Learned::default() },
                        starter,
                    );
                    starter
                        .profile
                        .extend(layout.to_toml().lines().map(|line| format!("# {line}\n")));
                    starter.outcome += " The layout stands in comments, as it cannot be used. Each column needs a name of its own, other than `tag` and `segments`.";
                    return Ok(());
                }
            };
            // A guess that was taken back now would leave the profile unchecked.
            if check == MAX_CHECKS {
                break;
            }
            let mut has_changed = false;
            for fault in faults_of(&checked) {
                has_changed |= layout.withdraw(fault);
            }
            if !has_changed {
                break;
            }
        }
        let lines: u64 = self
            .readings
            .iter()
            .map(|reading| reading.report.records + reading.report.rejected)
            .sum();
        starter.outcome = lines_outcome(lines, &checked, layout.question_count());
        Ok(())
    }

    /// Changes the profile that the samples are read with, and the readings with it.
    fn read_again(&mut self, plain: Profile) -> Result<(), Error> {
        self.readings = read_all(&self.samples, &plain, &mut |_| {})?;
        self.plain = plain;
        Ok(())
    }

    fn is_spaced(&self) -> bool {
        self.readings.iter().any(|reading| reading.report.codes.contains_key("csv.spaced"))
    }

    fn check(&self, toml: &str) -> Result<Vec<Reading>, Error> {
        let mut profile = Profile::parse(toml)?;
        profile.settings.limits = self.stated.settings.limits.clone();
        read_all(&self.samples, &profile, &mut |_| {})
    }

    fn learn_arrays(&mut self, starter: &mut Starter) -> Result<(), StarterError> {
        let each = &mut self.plain.settings.records.each;
        *each = each.take().or(self.input.suggested_each.first().cloned());
        let mut keys = ArrayKeys::default();
        self.readings = read_all(&self.samples, &self.plain, &mut |json| keys.add_record(json))?;
        let arrays = if self.format == Format::Xml {
            keys.lists.into_iter().collect()
        } else {
            keys.mixed()
        };
        self.keep_as_read(&Learned { arrays, ..Learned::default() }, starter);
        Ok(())
    }

    fn learn_schemas(
        &mut self,
        folder: Option<&str>,
        starter: &mut Starter,
    ) -> Result<(), StarterError> {
        let mut base = self.plain.clone().each("message").reading_only(ValidationLevel::Elements);
        base.settings.input.schema.get_or_insert("bundled".into());
        let rules = base.rules()?;
        let (Some(folder), Some(schemas)) = (folder, &rules.schemas.edi) else {
            self.keep_as_read(&Learned::default(), starter);
            starter.outcome += " With -o, the partner's schema is learned too.";
            return Ok(());
        };
        let mut usage = PartnerUsage::new(schemas, self.format);
        let before =
            faults_by_tag(&read_all(&self.samples, &base, &mut |json| usage.add_record(json))?);

        let scratch = tempfile::tempdir()?;
        let mut doubtful = BTreeSet::new();
        for _ in 0..MAX_CHECKS {
            let learned = usage.schemas(&doubtful);
            if learned.is_empty() {
                break;
            }
            for schema in &learned {
                fs::write(scratch.path().join(&schema.file_name), &schema.text)?;
            }
            let checked =
                read_all(&self.samples, &base.clone().schema(scratch.path()), &mut |_| {})?;
            let after = faults_by_tag(&checked);
            let worse: Vec<_> = after
                .iter()
                .filter(|(tag, count)| before.get(*tag).is_none_or(|old| old < count))
                .collect();
            if worse.is_empty() {
                starter.profile = self.settings_text(&Learned {
                    schema_folder: Some(folder.into()),
                    ..Learned::default()
                });
                starter.outcome =
                    format!("{} The partner's schema is in {folder}.", records_outcome(&checked));
                starter.schemas = learned;
                return Ok(());
            }
            doubtful.extend(worse.into_iter().map(|(tag, _)| tag.clone()));
        }
        self.keep_as_read(&Learned::default(), starter);
        starter.outcome +=
            " No schema fits its messages; give one with --schema to have the partner's learned.";
        Ok(())
    }
}

fn faults_by_tag(readings: &[Reading]) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for fault in faults_of(readings) {
        *counts.entry(fault.segment.clone().unwrap_or_default()).or_default() += 1;
    }
    counts
}

fn records_outcome(readings: &[Reading]) -> String {
    let records = readings.iter().map(|reading| reading.report.records).sum();
    let faults = faults_of(readings).count() as u64;
    format!("The profile reads {}, with {}.", counted(records, "record"), counted(faults, "fault"))
}

fn lines_outcome(lines: u64, checked: &[Reading], questions: usize) -> String {
    let mut misfits = BTreeSet::new();
    for (file, reading) in checked.iter().enumerate() {
        let of_lines = reading
            .faults
            .iter()
            .filter(|fault| fault.severity == Severity::Error || fault.code == "layout.extra-text");
        misfits.extend(of_lines.map(|fault| (file, fault.line)));
    }
    let fitting = lines.saturating_sub(misfits.len() as u64);
    let mut outcome = format!("The profile fits {fitting} of {}.", counted(lines, "line"));
    if questions > 0 {
        outcome += &format!(" Its comments ask {}.", counted(questions as u64, "question"));
    }
    outcome
}
