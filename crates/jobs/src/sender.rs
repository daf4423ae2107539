//! Sends one document by HTTP, or to a command.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use recordmill_settings as settings;
use recordmill_settings::Expanded;
use ureq::http::{self, HeaderName, HeaderValue};
use ureq::tls::{RootCerts, TlsConfig};
use wait_timeout::ChildExt;

use crate::Delivery;
use recordmill_engine::read::program;

pub struct Refused {
    pub why: String,
    pub is_transient: bool,
    /// What the other side asks for.
    pub retry_after: Option<Duration>,
}

enum Way {
    Http(ureq::Agent, Box<http::Request<()>>),
    Command(Vec<Expanded>, PathBuf),
}

pub struct Sender {
    pub name: String,
    way: Way,
    timeout: Duration,
}

impl Sender {
    pub fn new(output: &settings::Output, folder: &Path) -> Result<Self, String> {
        let timeout = output
            .http
            .as_ref()
            .and_then(|http| http.timeout)
            .or(output.timeout)
            .map(|period| period.0);
        let Some(http) = &output.http else {
            let name = output
                .command
                .iter()
                .map(|word| word.written.as_str())
                .collect::<Vec<_>>()
                .join(" ");
            return Ok(Self {
                name,
                way: Way::Command(output.command.clone(), folder.into()),
                timeout: timeout.unwrap_or(Duration::from_secs(300)),
            });
        };
        // A password in the address is a secret even if the profile holds it.
        let (scheme, place) = http.url.written.split_once("://").unwrap_or(("", &http.url.written));
        let host = place.split('/').next().unwrap_or_default().rfind('@').map_or(0, |at| at + 1);
        let name = format!(
            "{scheme}{}{}",
            if scheme.is_empty() { "" } else { "://" },
            place[host..].split('?').next().unwrap_or_default()
        );
        let request = http::Request::builder()
            .method(http.method.as_deref().unwrap_or("POST").to_uppercase().as_str())
            .uri(&http.url.text)
            .body(());
        let mut request = request
            .ok()
            .filter(|request| matches!(request.uri().scheme_str(), Some("http" | "https")))
            .ok_or_else(|| format!("`{name}` is no HTTP address, or its method is wrong"))?;
        for (name, value) in &http.headers {
            let header =
                HeaderName::try_from(name).ok().zip(HeaderValue::try_from(&value.text).ok());
            let (name, value) = header.ok_or_else(|| {
                format!("the header `{name}` has a character that HTTP does not allow")
            })?;
            request.headers_mut().insert(name, value);
        }
        let timeout = timeout.unwrap_or(Duration::from_secs(30));
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(
                Arc::new(recordmill_transports::sql::cryptography()),
            )
            .build();
        let agent = ureq::Agent::config_builder()
            .timeout_global(Some(timeout))
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent("recordmill")
            .tls_config(tls)
            .build();
        Ok(Self { name, way: Way::Http(agent.into(), Box::new(request)), timeout })
    }

    /// `now` is in milliseconds since 1970.
    pub fn send(&self, delivery: &Delivery, body: File, now: u64) -> Result<(), Refused> {
        let transient = |why: String| Refused { why, is_transient: true, retry_after: None };
        match &self.way {
            Way::Command(words, folder) => {
                let mut command = program::command(words, folder);
                command
                    .stdin(body)
                    .stdout(std::io::stderr())
                    .env("RECORDMILL_KEY", &delivery.key)
                    .env("RECORDMILL_INPUT", &delivery.input)
                    .env("RECORDMILL_INDEX", delivery.index.to_string());
                match finish(command, self.timeout) {
                    Ok(Some(status)) if status.success() => Ok(()),
                    Ok(status) => Err(transient(ending(status))),
                    Err(cause) => Err(transient(format!("it cannot start: {cause}"))),
                }
            }
            Way::Http(agent, request) => {
                let mut request = (**request).clone().map(|()| body);
                for (name, value) in
                    [("idempotency-key", &delivery.key), ("content-type", &delivery.media_type)]
                {
                    HeaderValue::try_from(value)
                        .into_iter()
                        .for_each(|value| _ = request.headers_mut().entry(name).or_insert(value));
                }
                let mut response =
                    agent.run(request).map_err(|cause| transient(cause.to_string()))?;
                // Reading the answer frees the connection for the next request.
                let _ = response.body_mut().with_config().limit(64 << 10).read_to_vec();
                let status = response.status();
                if status.is_success() {
                    return Ok(());
                }
                let retry_after = response
                    .headers()
                    .get("retry-after")
                    .and_then(|value| delay(value.to_str().ok()?, now));
                Err(Refused {
                    why: format!("it answers {status}"),
                    is_transient: status.is_server_error() || matches!(status.as_u16(), 408 | 429),
                    retry_after,
                })
            }
        }
    }
}

/// Reads Retry-After, which is seconds or a date.
fn delay(text: &str, now: u64) -> Option<Duration> {
    let until = || {
        jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(text)
            .ok()
            .map(|time| (time.as_millisecond().max(0) as u64).saturating_sub(now))
    };
    text.trim().parse().map(Duration::from_secs).ok().or_else(|| until().map(Duration::from_millis))
}

/// Runs the command. One that takes too long is ended, and has no status.
pub fn finish(mut command: Command, timeout: Duration) -> std::io::Result<Option<ExitStatus>> {
    // In a group of its own, it ends with its children, and Ctrl-C lets it finish.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command.spawn()?;
    let status = child.wait_timeout(timeout)?;
    if status.is_none() {
        #[cfg(unix)]
        rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&child),
            rustix::process::Signal::KILL,
        )?;
        child.kill()?;
        child.wait()?;
    }
    Ok(status)
}

pub fn ending(status: Option<ExitStatus>) -> String {
    status.map_or("it has timed out".into(), |status| format!("it ends with {status}"))
}
