//! Tries each connection of a job, without moving data and without its journal.

use std::io::ErrorKind;
use std::path::Path;
use std::time::SystemTime;

use recordmill_core::counted;
use recordmill_engine::{Error, Profile};
use recordmill_settings::{Connection, Expanded, Settings};
use recordmill_transports::remote::{display_name, is_remote};
use recordmill_transports::sql::{self, Address};
use serde::Serialize;

use crate::alerts::alert_transport;
use crate::as2::CertificateEnd;
use crate::clock::unix_millis;
use crate::driver::JobPlan;
use crate::error::JobError;
use crate::listener::Listener;
use crate::options::JobOptions;
use crate::sources::Mailbox;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckOutcome {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct CheckResult {
    /// What has been tried.
    pub subject: String,
    pub outcome: CheckOutcome,
    /// What was found, and what to do about it.
    pub message: String,
}

/// What a try has found. Both texts are for people.
pub(crate) type Finding = Result<String, String>;

impl CheckResult {
    fn new(subject: impl Into<String>, finding: Finding) -> Self {
        let outcome = if finding.is_ok() { CheckOutcome::Ok } else { CheckOutcome::Failed };
        Self { subject: subject.into(), outcome, message: finding.unwrap_or_else(|cause| cause) }
    }
}

/// Fails only if the profiles are wrong. `report` gets each result as soon as it is known.
pub fn check_job(profile: &Profile, report: &mut dyn FnMut(CheckResult)) -> Result<(), Error> {
    let plan = JobPlan::new(profile, &JobOptions::default())?;
    let settings = &profile.settings;
    for connection in settings.all_connections().values() {
        if let Some(inbox) = &connection.inbox {
            let subject = format!("the inbox {}", display_name(&inbox.written));
            report(CheckResult::new(subject, check_inbox(inbox, connection, &settings.folder)));
        }
    }
    if let Some(url) = &settings.input.url {
        report(CheckResult::new("the query's database", check_database(url, &settings.folder)));
    }
    if let Some(listen) = &settings.input.listen {
        report(check_listener(settings, format!("listening on {}", listen.text)));
    }
    for (settings, output) in plan.outputs() {
        report(CheckResult::new(
            format!("the output {}", output.identity.name),
            output.check(settings),
        ));
    }
    for (number, alert) in (1..).zip(&settings.alerts) {
        let (name, mut transport) =
            alert_transport(alert, &settings.folder, number).map_err(JobError::from)?;
        report(CheckResult::new(
            format!("the alert to {name}"),
            transport.check().map_err(|cause| cause.to_string()),
        ));
    }
    match CertificateEnd::of_job(settings) {
        Ok(ends) => ends.iter().map(check_certificate).for_each(report),
        Err(cause) => report(CheckResult::new("AS2", Err(cause.to_string()))),
    }
    Ok(())
}

fn check_inbox(inbox: &Expanded, connection: &Connection, folder: &Path) -> Finding {
    if !is_remote(&inbox.text) {
        return check_folder(&folder.join(&inbox.text));
    }
    let listed = Mailbox::open(connection, folder, "check").and_then(|mut mailbox| mailbox.list());
    let listing = listed.map_err(|cause| cause.to_string())?;
    let files = counted(listing.inputs.len() as u64, "file");
    Ok(match listing.claimed_by_others.len() {
        0 => format!("logged in; it has {files}"),
        claimed => format!("logged in; it has {files}, and {claimed} that a job has claimed"),
    })
}

/// A folder that is missing will be made in the nearest one that is there.
pub(crate) fn check_folder(folder: &Path) -> Finding {
    let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    match tempfile::tempfile_in(nearest) {
        Ok(_) if nearest == folder => Ok("the folder can be written".into()),
        Ok(_) => Ok("the folder will be made".into()),
        Err(cause) => Err(format!("cannot write in {}: {cause}", nearest.display())),
    }
}

pub(crate) fn check_database(url: &Expanded, folder: &Path) -> Finding {
    let address = Address::parse(&url.text, folder).map_err(|cause| cause.to_string())?;
    if let Address::Sqlite(path) = &address
        && !path.exists()
    {
        return check_folder(path.parent().unwrap_or(folder))
            .map(|_| "the database will be made".into());
    }
    let answered = sql::Connection::open(&address, None)
        .and_then(|mut connection| connection.batch("SELECT 1"));
    answered.map(|()| "the database answers".into()).map_err(|cause| cause.to_string())
}

fn check_listener(settings: &Settings, subject: String) -> CheckResult {
    let bound = match Listener::plan(settings) {
        Ok(listener) => listener.as_ref().map_or(Ok(()), Listener::try_address),
        Err(cause) => return CheckResult::new(subject, Err(cause.to_string())),
    };
    match bound {
        Ok(()) => CheckResult::new(subject, Ok("the address is free".into())),
        Err(cause) if cause.kind() == ErrorKind::AddrInUse => {
            let message = "the address is taken, which is right only if this job is running".into();
            CheckResult { subject, outcome: CheckOutcome::Warning, message }
        }
        Err(cause) => {
            CheckResult::new(subject, Err(format!("{cause}; name an address of this machine")))
        }
    }
}

fn check_certificate(end: &CertificateEnd) -> CheckResult {
    let subject = end.name.clone();
    match end.warning(unix_millis(SystemTime::now())) {
        Some(message) => CheckResult { subject, outcome: CheckOutcome::Warning, message },
        None => CheckResult::new(subject, Ok(format!("it is valid until {}", end.date))),
    }
}
