//! A job's AS2 agreements, and the ends of their certificates.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use recordmill_as2::{Agreement, Certificate, Station};
use recordmill_core::counted;
use recordmill_settings::Settings;
use recordmill_transports::as2::{As2Endpoint, As2Transport};
use recordmill_transports::transport::Transport;

use crate::error::JobProfileError;

const DAY_MILLIS: i64 = 24 * 3600 * 1000;
/// A certificate's end is told once for each of these numbers of days before it.
const WARNING_DAYS: [i64; 3] = [1, 7, 30];

/// Loads the agreement of each AS2 connection, keyed by the connection's name.
pub fn load_agreements(
    settings: &Settings,
) -> Result<BTreeMap<String, Agreement>, JobProfileError> {
    let mut agreements: BTreeMap<String, Agreement> = BTreeMap::new();
    let mut station = None;
    for (name, connection) in &settings.connections {
        if connection.as2.is_none() {
            continue;
        }
        let station = match &mut station {
            Some(station) => station,
            unloaded => unloaded.insert(load_station(settings)?),
        };
        let agreement = load_agreement(settings, name, station)?;
        if let Some((other, _)) =
            agreements.iter().find(|(_, own)| own.partner.id == agreement.partner.id)
        {
            return Err(JobProfileError::Connection(format!(
                "the connections `{other}` and `{name}` have one AS2 id"
            )));
        }
        agreements.insert(name.clone(), agreement);
    }
    Ok(agreements)
}

fn load_station(settings: &Settings) -> Result<Arc<Station>, JobProfileError> {
    let Some(station) = &settings.as2 else {
        let advice =
            "AS2 needs our own id, certificate and key under [as2]; `recordmill keygen` makes them";
        return Err(JobProfileError::Connection(advice.into()));
    };
    let loaded = Station::load(station, settings.connection_folder());
    loaded.map(Arc::new).map_err(|cause| JobProfileError::Connection(cause.to_string()))
}

fn load_agreement(
    settings: &Settings,
    connection: &str,
    station: &Arc<Station>,
) -> Result<Agreement, JobProfileError> {
    let wrong = |cause: &dyn ToString| {
        JobProfileError::Connection(format!("[connection.{connection}]: {}", cause.to_string()))
    };
    let partner = settings.connections.get(connection).and_then(|own| own.as2.as_ref());
    let partner =
        partner.ok_or_else(|| wrong(&"the job's profile has no such connection with `as2`"))?;
    Agreement::load(station.clone(), partner, settings.connection_folder())
        .map_err(|cause| wrong(&cause))
}

pub fn transport(
    settings: &Settings,
    connection: &str,
    timeout: Option<Duration>,
) -> Result<Box<dyn Transport>, JobProfileError> {
    let agreement = load_agreement(settings, connection, &load_station(settings)?)?;
    let Some(url) = &agreement.partner.url else {
        return Err(JobProfileError::Connection(format!(
            "[connection.{connection}]: sending needs as2.url"
        )));
    };
    let endpoint = As2Endpoint::new(url, timeout).map_err(JobProfileError::Http)?;
    Ok(Box::new(As2Transport { agreement, endpoint }))
}

/// A certificate of ours or of a partner's.
pub struct CertificateEnd {
    /// As in "our certificate a.crt".
    pub name: String,
    pub date: String,
    millis: i64,
}

impl CertificateEnd {
    pub fn of_job(settings: &Settings) -> Result<Vec<Self>, JobProfileError> {
        let end = |owner: &str, certificate: &Certificate| Self {
            name: format!("{owner} certificate {}", certificate.name),
            date: certificate.not_after.strftime("%F").to_string(),
            millis: certificate.not_after.as_millisecond(),
        };
        let agreements = load_agreements(settings)?;
        let mut ends = Vec::new();
        if let Some(first) = agreements.values().next() {
            ends.extend(first.station.certificates().map(|own| end("our", own)));
        }
        for (connection, agreement) in &agreements {
            ends.extend(
                agreement.certificates.iter().map(|own| end(&format!("{connection}'s"), own)),
            );
        }
        Ok(ends)
    }

    /// A warning if the certificate expires soon. Its text changes only at each of `WARNING_DAYS`,
    /// which lets the journal report each step once.
    pub fn warning(&self, now: u64) -> Option<String> {
        let Self { name, date, millis } = self;
        let left = millis.saturating_sub(now as i64);
        let advice = "list its successor beside it";
        if left < 0 {
            return Some(format!("{name} has expired on {date}; {advice}"));
        }
        let days = WARNING_DAYS.into_iter().find(|days| left < days * DAY_MILLIS)?;
        Some(format!("{name} expires on {date}, within {}; {advice}", counted(days as u64, "day")))
    }
}
