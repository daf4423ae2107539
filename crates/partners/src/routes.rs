//! Finds the route that a message takes.

use std::path::{MAIN_SEPARATOR, PathBuf};
use std::slice;

use recordmill_core::Format;
use recordmill_engine::Profile;
use recordmill_settings::{
    FILE_CONNECTION, HTTP_CONNECTION, INBOX_CONNECTION, RouteCondition, Scalar, Settings,
    TestTraffic,
};
use wildmatch::WildMatch;

use crate::envelope::Envelope;

/// What `format` is for a file whose type cannot be detected.
const UNKNOWN_FORMAT: &str = "unknown";

#[derive(Debug, thiserror::Error)]
#[error("route {number}: {problem}")]
pub struct RouteError {
    number: usize,
    problem: String,
}

/// A profile that one or more routes name.
pub struct RouteProfile {
    /// Its path as the job's profile writes it. The journal knows the route by this.
    pub name: String,
    pub profile: Profile,
}

/// Where a message goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Routing {
    /// The index of its profile, unless no route fits.
    pub route: Option<usize>,
    /// Whether it is test traffic that goes there only once it is released.
    pub is_held: bool,
}

struct Rule {
    when: Condition,
    profile: usize,
    takes_tests: bool,
}

pub struct RouteTable {
    rules: Vec<Rule>,
    job_takes_tests: bool,
}

impl RouteTable {
    /// Loads the profiles that the routes name. Without routes there are none, and all takes route 0.
    pub fn load(job: &Settings) -> Result<(Self, Vec<RouteProfile>), RouteError> {
        let job_takes_tests = job.input.test == TestTraffic::Accept;
        let mut rules = Vec::new();
        let mut profiles: Vec<RouteProfile> = Vec::new();
        for (index, route) in job.routes.iter().enumerate() {
            let error = |problem: String| RouteError { number: index + 1, problem };
            let path: PathBuf = route.profile.components().collect();
            let name = path.strip_prefix(".").unwrap_or(&path).to_string_lossy().into_owned();
            let known = profiles.iter().position(|other| other.name == name);
            let position = known.unwrap_or(profiles.len());
            if known.is_none() {
                let profile = Profile::load(job.folder.join(&path));
                let profile = profile.map_err(|cause| error(cause.to_string()))?;
                profiles.push(RouteProfile { name, profile });
            }
            let takes_tests = job_takes_tests
                || route.when.test == Some(true)
                || profiles[position].profile.settings.input.test == TestTraffic::Accept;
            check_connections(&route.when, job).map_err(error)?;
            let when = Condition::new(&route.when).map_err(error)?;
            rules.push(Rule { when, profile: position, takes_tests });
        }
        if rules.is_empty() {
            rules.push(Rule {
                when: Condition::default(),
                profile: 0,
                takes_tests: job_takes_tests,
            });
        }
        Ok((Self { rules, job_takes_tests }, profiles))
    }

    /// The first route that fits wins. For test traffic, that is the first which takes it, if any does.
    pub fn find(&self, envelope: &Envelope, connection: &str) -> Routing {
        let fits = |rule: &&Rule| rule.when.connection.fit(connection) && rule.when.fits(envelope);
        let mut fitting = self.rules.iter().filter(fits);
        let first = fitting.clone().next();
        match fitting.find(|rule| rule.takes_tests || !envelope.is_test) {
            Some(rule) => Routing { route: Some(rule.profile), is_held: false },
            None => Routing {
                route: first.map(|rule| rule.profile),
                is_held: envelope.is_test && !self.job_takes_tests,
            },
        }
    }

    /// Whether routes name the sender, and all of those want another connection. Its acknowledgements,
    /// which need no route, must then not be believed.
    pub fn is_impostor(&self, envelope: &Envelope, connection: &str) -> bool {
        let names_sender = |when: &&Condition| {
            when.sender.any_matches(&envelope.sender)
                || when.group_sender.any_matches(&envelope.group_sender)
        };
        let mut naming = self.rules.iter().map(|rule| &rule.when).filter(names_sender).peekable();
        naming.peek().is_some() && naming.all(|when| !when.connection.fit(connection))
    }
}

fn check_connections(when: &RouteCondition, job: &Settings) -> Result<(), String> {
    let named = job.connections.keys().map(String::as_str);
    let names: Vec<&str> =
        named.chain([INBOX_CONNECTION, HTTP_CONNECTION, FILE_CONNECTION]).collect();
    for pattern in when.connection.iter() {
        let patterns = Patterns::new(slice::from_ref(pattern));
        if !names.iter().any(|name| patterns.fit(name)) {
            return Err(format!(
                "there is no connection `{}`; the job has {}",
                pattern.text,
                names.join(", ")
            ));
        }
    }
    Ok(())
}

/// The wildcard patterns for one field of an envelope. Without any pattern, every value fits.
#[derive(Default)]
struct Patterns(Vec<WildMatch>);

impl Patterns {
    fn new(patterns: &[Scalar]) -> Self {
        let compile = |pattern: &Scalar| WildMatch::new_case_insensitive(pattern.text.trim());
        Self(patterns.iter().map(compile).collect())
    }

    fn fit(&self, value: &str) -> bool {
        self.0.is_empty() || self.any_matches(value)
    }

    /// Whether one of the patterns matches. Unlike `fit`, this is false if there are none.
    fn any_matches(&self, value: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(value))
    }
}

#[derive(Default)]
struct Condition {
    connection: Patterns,
    format: Patterns,
    file: Patterns,
    sender: Patterns,
    sender_qualifier: Patterns,
    receiver: Patterns,
    receiver_qualifier: Patterns,
    group_sender: Patterns,
    group_receiver: Patterns,
    message_type: Patterns,
    version: Patterns,
    test: Option<bool>,
}

impl Condition {
    fn new(when: &RouteCondition) -> Result<Self, String> {
        for Scalar { text, .. } in when.format.iter() {
            if !text.contains(['*', '?']) && text != UNKNOWN_FORMAT {
                text.parse::<Format>()?;
            }
        }
        Ok(Self {
            connection: Patterns::new(&when.connection),
            format: Patterns::new(&when.format),
            file: Patterns::new(&when.file),
            sender: Patterns::new(&when.sender),
            sender_qualifier: Patterns::new(&when.sender_qualifier),
            receiver: Patterns::new(&when.receiver),
            receiver_qualifier: Patterns::new(&when.receiver_qualifier),
            group_sender: Patterns::new(&when.group_sender),
            group_receiver: Patterns::new(&when.group_receiver),
            message_type: Patterns::new(&when.message_type),
            version: Patterns::new(&when.version),
            test: when.test,
        })
    }

    fn fits(&self, envelope: &Envelope) -> bool {
        let fits_or_idoc_type = |patterns: &Patterns, value: &str| {
            patterns.fit(value)
                || !envelope.idoc_type.is_empty() && patterns.fit(&envelope.idoc_type)
        };
        self.test.is_none_or(|test| test == envelope.is_test)
            && self.sender.fit(&envelope.sender)
            && self.sender_qualifier.fit(&envelope.sender_qualifier)
            && self.receiver.fit(&envelope.receiver)
            && self.receiver_qualifier.fit(&envelope.receiver_qualifier)
            && self.group_sender.fit(&envelope.group_sender)
            && self.group_receiver.fit(&envelope.group_receiver)
            && fits_or_idoc_type(&self.message_type, &envelope.message_type)
            && fits_or_idoc_type(&self.version, &envelope.version)
            && self.format.fit(envelope.format.map_or(UNKNOWN_FORMAT, Into::into))
            && self.fits_file(&envelope.file)
    }

    /// A file in a zip goes by its own name, and a gzip also by its name without `.gz`.
    fn fits_file(&self, path: &str) -> bool {
        let name = path.rsplit(['/', MAIN_SEPARATOR]).next().unwrap_or_default();
        self.file.fit(name) || name.strip_suffix(".gz").is_some_and(|name| self.file.fit(name))
    }
}
