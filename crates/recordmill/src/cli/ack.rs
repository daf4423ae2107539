//! `recordmill ack`.

use std::io::{BufWriter, Write};

use recordmill_settings::AckKind;

use super::arguments::Ack;
use super::destination::Destination;
use super::run::{self, Failure};
use super::terminal;
use recordmill_core::Format;
use recordmill_engine::Error;
use recordmill_partners::ack;

/// Says whether all that wants an answer has one. What that says is no matter.
pub fn run(ack: &Ack) -> Result<bool, Failure> {
    let (mut profile, files) = (ack.reading.profile()?, &ack.reading.files);
    let kind = ack.kind.as_deref().map(|kind| match kind {
        "997" => AckKind::Functional,
        "999" => AckKind::Implementation,
        _ => AckKind::Interchange,
    });
    profile.settings.ack.kind = kind.or(profile.settings.ack.kind);
    let mut destination = ack
        .output
        .as_ref()
        .map_or_else(|| Ok(Destination::stdout()), |path| Destination::create(path, files))?;
    let mut out = BufWriter::new(destination.writer());
    let answered = ack::acknowledge(run::inputs(&ack.reading, &profile)?, &profile, &mut out)?;
    out.flush().map_err(Error::output)?;
    drop(out);
    if answered.interchanges > 0 {
        destination.commit()?;
    }
    let report = answered.report;
    run::save_report(&ack.reading, &report)?;
    if let Some(input) = report
        .inputs
        .iter()
        .find(|input| !matches!(input.format, Some(Format::Edifact | Format::X12)))
    {
        let why = report
            .diagnostics
            .iter()
            .find(|one| one.file == input.file)
            .map(|one| format!(": {}", one.message))
            .unwrap_or_default();
        return Err(Failure::Run(format!("{} is no EDIFACT or X12{why}", input.file)));
    }
    let unread = report.codes.keys().any(|code| code.ends_with(".bad-header"));
    match () {
        _ if answered.unanswerable > 0 || unread => return Err(Failure::Run("some messages stand in no envelope that could be answered; `recordmill validate` tells more".into())),
        _ if answered.interchanges == 0 => terminal::say("note: the input holds only acknowledgements, which are never answered"),
        _ if report.errors + report.warnings > 0 => terminal::say(&format!("note: the input has {}; `recordmill validate` shows them", terminal::faults(&report))),
        _ => {}
    }
    Ok(true)
}
