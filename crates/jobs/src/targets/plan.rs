//! Checks the settings of a job's outputs, before anything is opened.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use recordmill_parsers::ReadRules;
use recordmill_settings::{
    self as settings, Commit, Expanded, Form, FormChoice, IfExists, Per, Settings,
};
use recordmill_transports::remote::{display_name, is_remote};
use recordmill_writers::table::KeptTypes;

use super::file_name::{FileNameTemplate, split_fixed_folder};
use super::transports::{RemotePlan, TransportPlan};
use crate::check::{Finding, check_database, check_folder};
use crate::error::{JobProfileError, OutputSettingsError};
use crate::fingerprint::Fingerprint;
use crate::options::{CustomOutput, SharedOutput};
use crate::output_identity::{OutputIdentity, OutputRole};

/// Where an output delivers.
pub(super) enum Destination {
    File(Expanded),
    Table(settings::Sql),
    Transport(TransportPlan),
    Custom(SharedOutput),
}

impl Destination {
    /// Finds the one destination that an output names.
    fn of(
        output: &settings::Output,
        custom: Option<&SharedOutput>,
        settings: &Settings,
    ) -> Result<Self, OutputSettingsError> {
        let mut named = Vec::new();
        let mut transports = Vec::new();
        match &output.file {
            Some(file) if is_remote(&file.text) => {
                transports
                    .push(TransportPlan::Remote(RemotePlan::new(file, output, settings)?.into()));
            }
            file => named.extend(file.clone().map(Self::File)),
        }
        named.extend(output.sql.clone().map(Self::Table));
        transports.extend(output.http.clone().map(TransportPlan::Http));
        transports.extend(output.as2.clone().map(TransportPlan::As2));
        if !output.command.is_empty() {
            transports.push(TransportPlan::Command(output.command.clone()));
        }
        named.extend(transports.into_iter().map(Self::Transport));
        named.extend(custom.cloned().map(Self::Custom));
        match <[Self; 1]>::try_from(named) {
            Ok([destination]) => Ok(destination),
            Err(_) => Err(OutputSettingsError::NotOneDestination),
        }
    }

    /// As the profile writes it, without what the environment gave.
    fn display_name(&self, number: usize) -> String {
        match self {
            Self::File(file) => file.written.clone(),
            Self::Table(sql) => format!("table {}", sql.table.written),
            Self::Transport(transport) => transport.display_name(),
            Self::Custom(_) => format!("output {}", number + 1),
        }
    }
}

/// An output whose settings are sound, with the form that it is written in.
pub struct OutputPlan {
    pub identity: OutputIdentity,
    pub role: OutputRole,
    /// The name of its route. It is empty for the job's own outputs.
    pub route: String,
    pub(super) destination: Destination,
    pub settings: settings::Output,
    pub form: Form,
    pub write: settings::Write,
    /// Shared by its writer and its target.
    pub(super) kept_types: Arc<KeptTypes>,
}

impl OutputPlan {
    /// The output's own mapping, with the profile's tables and parameters.
    pub fn own_map(&self, rules: &ReadRules) -> Result<Option<settings::Map>, JobProfileError> {
        let settings::Output { mut jq, map, table, .. } = self.settings.clone();
        if let Some(name) = table {
            let tables = rules.tables.as_ref();
            let Some(table) = tables.and_then(|tables| tables.find(&name)) else {
                let source = OutputSettingsError::UnlistedTable(name);
                return Err(JobProfileError::Output { number: self.identity.number + 1, source });
            };
            if tables.is_some_and(|tables| tables.is_tagged) {
                let selection = table.selection_in_jq();
                // The line break ends any comment in the output's own program.
                jq = Some(format!("{selection} | (\n{}\n)", jq.as_deref().unwrap_or(".")));
            }
        }
        let map = settings::Map { jq, file: map, ..rules.settings.map.clone() };
        Ok(Some(map).filter(settings::Map::is_set))
    }

    /// Whether the input's name can make a difference to where or how it delivers.
    pub fn uses_input_name(&self, folder: &Path) -> bool {
        match &self.destination {
            Destination::File(file) => FileNameTemplate::parse(&file.text, folder, &mut Vec::new())
                .is_ok_and(|template| template.has_input()),
            Destination::Transport(TransportPlan::Command(words)) => {
                words.iter().any(|word| reads_input_name(&word.text, folder))
            }
            Destination::Custom(_) => true,
            Destination::Transport(TransportPlan::Remote(_)) => {
                self.settings.file.as_ref().is_some_and(|file| file.text.contains("{input}"))
            }
            Destination::Table(_) | Destination::Transport(_) => false,
        }
    }

    /// Tries the way to its destination, without delivering anything.
    pub fn check(&self, settings: &Settings) -> Finding {
        match &self.destination {
            Destination::File(file) => {
                check_folder(&settings.folder.join(split_fixed_folder(&file.text).0))
            }
            Destination::Table(sql) => check_database(&sql.url, &settings.folder),
            Destination::Transport(transport) => {
                let mut opened =
                    transport.open(&self.settings, settings).map_err(|cause| cause.to_string())?;
                opened.check().map_err(|cause| cause.to_string())
            }
            Destination::Custom(_) => Ok("it is the program's own".into()),
        }
    }
}

/// Whether a command's word, or the script that it names, has the variable with the input's name.
fn reads_input_name(word: &str, folder: &Path) -> bool {
    const VARIABLE: &str = "RECORDMILL_INPUT";
    let path = folder.join(word);
    let script = if path.is_file() { fs::read(path).unwrap_or_default() } else { Vec::new() };
    word.contains(VARIABLE) || String::from_utf8_lossy(&script).contains(VARIABLE)
}

/// Plans the profile's outputs, and after them the custom ones.
pub fn plan_outputs(
    settings: &Settings,
    custom_outputs: &[CustomOutput],
    fingerprint: &Fingerprint,
    route: &str,
) -> Result<Vec<OutputPlan>, JobProfileError> {
    let from_profile = settings.outputs.iter().map(|output| (output, None));
    let from_program = custom_outputs.iter().map(|custom| (&custom.settings, Some(&custom.output)));
    let mut plans = Vec::new();
    for (number, (output, custom)) in from_profile.chain(from_program).enumerate() {
        let mut plan = plan_output(settings, number, output, custom)
            .map_err(|source| JobProfileError::Output { number: number + 1, source })?;
        plan.identity.settings = fingerprint.outputs.get(number).cloned().unwrap_or_default();
        place_among(&plans, &mut plan)?;
        plans.push(plan);
    }
    let mut file_names = HashSet::new();
    for file in settings.outputs.iter().filter_map(|output| output.file.as_ref()) {
        if !file_names.insert(&file.text) {
            return Err(JobProfileError::SharedFile { file: display_name(&file.written) });
        }
    }
    if !route.is_empty() {
        for plan in &mut plans {
            plan.identity.name = format!("{} of {route}", plan.identity.name);
            plan.route = route.into();
        }
    }
    Ok(plans)
}

/// Gives an output its position, and a name that none of those before it has.
fn place_among(earlier: &[OutputPlan], plan: &mut OutputPlan) -> Result<(), JobProfileError> {
    let identity = &mut plan.identity;
    identity.position = earlier.iter().filter(|other| other.role == plan.role).count();
    let mut count = 1;
    while earlier.iter().any(|other| other.identity.name == identity.name) {
        if identity.is_named {
            return Err(JobProfileError::SharedName { name: identity.name.clone() });
        }
        count += 1;
        identity.name = format!("{} ({count})", identity.destination);
    }
    Ok(())
}

fn plan_output(
    settings: &Settings,
    number: usize,
    output: &settings::Output,
    custom: Option<&SharedOutput>,
) -> Result<OutputPlan, OutputSettingsError> {
    let write = write_settings(settings, output)?;
    let form = choose_form(settings, output, &write);
    let destination = Destination::of(output, custom, settings)?;
    check_combination(settings, output, form)?;
    let display_name = destination.display_name(number);
    let identity = OutputIdentity {
        name: output.name.clone().unwrap_or_else(|| display_name.clone()),
        is_named: output.name.is_some(),
        destination: display_name,
        number,
        ..Default::default()
    };
    Ok(OutputPlan {
        identity,
        role: OutputRole::of_output(output),
        route: String::new(),
        destination,
        settings: settings::Output {
            // An acknowledgement must not commit before the records that it answers.
            commit: if output.ack { Commit::Run } else { output.commit },
            ..output.clone()
        },
        form,
        write,
        kept_types: Arc::default(),
    })
}

/// The output's own `write`, or else the profile's, adapted to the extension of its file.
fn write_settings(
    settings: &Settings,
    output: &settings::Output,
) -> Result<settings::Write, OutputSettingsError> {
    let mut write = output.write.as_ref().unwrap_or(&settings.write).clone();
    write.to = output.to.or(write.to);
    let as2_name = output.as2.as_ref().and_then(|as2| as2.name.as_ref());
    // Partners give EDIFACT and X12 alike the ending `.edi`, so an AS2 name does not overrule the profile.
    if let Some(file) = output.file.as_ref().or(as2_name.filter(|_| write.to.is_none())) {
        let names_form =
            output.to.is_some() || output.write.as_ref().is_some_and(|write| write.to.is_some());
        let choice = if names_form { FormChoice::Named } else { FormChoice::ByExtension };
        write.adapt_to_file(display_name(&file.text).as_ref(), choice)?;
    }
    Ok(write)
}

fn choose_form(settings: &Settings, output: &settings::Output, write: &settings::Write) -> Form {
    if output.ack {
        return Form::Text;
    }
    let delivers_single_values =
        output.file.is_none() && (output.per != Per::Run || settings.bucket.is_some());
    write.to.unwrap_or(if delivers_single_values { Form::Json } else { Form::JsonLines })
}

/// Refuses settings that contradict each other.
fn check_combination(
    settings: &Settings,
    output: &settings::Output,
    form: Form,
) -> Result<(), OutputSettingsError> {
    if output.per == Per::Chunk && settings.chunk.size.is_none() && settings.bucket.is_none() {
        return Err(OutputSettingsError::NoChunkSize);
    }
    if form == Form::Isf && output.per != Per::Chunk {
        return Err(OutputSettingsError::IsfWithoutChunks);
    }
    let commits_within_file = output.per == Per::Run && output.commit != Commit::Run;
    let must_grow = commits_within_file || output.if_exists == IfExists::Append;
    if must_grow && output.file.as_ref().is_some_and(|file| is_remote(&file.text)) {
        return Err(OutputSettingsError::RemoteCannotGrow);
    }
    if output.file.is_some() && must_grow && !form.can_grow() {
        return Err(OutputSettingsError::FormCannotGrow);
    }
    if output.ack && output.rejections {
        return Err(OutputSettingsError::TwoRoles);
    }
    if output.ack && (output.sql.is_some() || output.per != Per::Run) {
        return Err(OutputSettingsError::MisplacedAck);
    }
    if output.jq.is_some() && output.map.is_some() {
        return Err(OutputSettingsError::TwoMappings);
    }
    if output.ack && (output.jq.is_some() || output.map.is_some()) {
        return Err(OutputSettingsError::MappedAck);
    }
    if output.table.is_some() && (output.ack || output.rejections) {
        return Err(OutputSettingsError::TableForAnswers);
    }
    let maps_first = settings.map.is_set() || settings.bucket.is_some();
    if output.table.is_some() && (maps_first || output.map.is_some()) {
        return Err(OutputSettingsError::MappedTable);
    }
    if output.sql.is_some() && output.to.is_some() {
        return Err(OutputSettingsError::FormForTable);
    }
    Ok(())
}
