//! Sends each document as the body of one HTTP request.
//!
//! An address or a header may hold a secret. So messages name the address only by
//! [`display_name`], and never quote a header's value.

use std::sync::Arc;
use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use recordmill_settings as settings;
use ureq::Agent;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Request, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use url::{Position, Url};

use crate::tls::crypto_provider;
use crate::transport::{OutgoingDocument, RetryAdvice, SendError, Transport};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// A longer response is not read to its end, and its connection is not used again.
const MAX_RESPONSE_BYTES: u64 = 64 << 10;

/// Why the settings make no request. The parsers' errors are left out, lest they show a secret.
#[derive(Debug, thiserror::Error)]
pub enum HttpSetupError {
    #[error("`{name}` is no HTTP address, or its method is wrong")]
    AddressOrMethod { name: String },
    #[error("the header `{name}` has a character that HTTP does not allow")]
    Header { name: String },
}

/// The server has answered with a status other than 2xx.
#[derive(Debug, thiserror::Error)]
#[error("it answers {0}")]
struct StatusError(StatusCode);

/// Sends to one address, and follows no redirect.
pub struct HttpTransport {
    agent: Agent,
    /// The method, address and headers of every request.
    template: Request<()>,
}

impl HttpTransport {
    /// `output_timeout` counts where `settings` has no timeout of its own.
    pub fn new(
        settings: &settings::Http,
        output_timeout: Option<Duration>,
    ) -> Result<Self, HttpSetupError> {
        let template = request_template(settings)?;
        let timeout = settings.timeout.map(|period| period.0).or(output_timeout);
        Ok(Self { agent: agent(timeout.unwrap_or(DEFAULT_TIMEOUT)), template })
    }
}

impl Transport for HttpTransport {
    fn send(&self, document: OutgoingDocument<'_>, now: u64) -> Result<(), SendError> {
        let mut request = self.template.clone().map(|()| document.body);
        set_if_missing(request.headers_mut(), "idempotency-key", document.key);
        set_if_missing(request.headers_mut(), "content-type", document.media_type);
        let mut response = self.agent.run(request).map_err(SendError::transient)?;
        // Reading the response frees the connection for the next request.
        let _ = response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_vec();
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let retry = if is_transient(status) {
            let min_delay = retry_after(response.headers(), now).unwrap_or_default();
            RetryAdvice::Later { min_delay }
        } else {
            RetryAdvice::Never
        };
        Err(SendError::new(StatusError(status), retry))
    }
}

/// The address as the profile writes it, without its user, password and query.
///
/// A password is a secret even if the profile holds it. The journal stores this name, and finds an
/// output by it later, so the name keeps the profile's spelling.
pub fn display_name(settings: &settings::Http) -> String {
    let written = settings.url.written.as_str();
    match Url::parse(written) {
        Ok(url) if url.as_str() == written && url.has_host() && url.fragment().is_none() => {
            format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
        }
        _ => cut_secrets(written),
    }
}

/// Shortens an address that `Url` would refuse or respell, such as one that holds `${NAME}`.
fn cut_secrets(written: &str) -> String {
    let (scheme, rest) = written.split_once("://").unwrap_or(("", written));
    let mut authority = rest.split('/').next().unwrap_or_default();
    // What follows the colon is no port, so it may be a password that has a slash in it.
    let is_port = |text: &str| text.starts_with("${") || text.parse::<u16>().is_ok();
    let host = authority.rsplit(['@', ']']).next().unwrap_or_default();
    if host.split_once(':').is_some_and(|(_, after)| !is_port(after)) {
        authority = rest;
    }
    let host_start = authority.rfind('@').map_or(0, |at_sign| at_sign + 1);
    let host_and_path = rest[host_start..].split('?').next().unwrap_or_default();
    if scheme.is_empty() { host_and_path.into() } else { format!("{scheme}://{host_and_path}") }
}

fn request_template(settings: &settings::Http) -> Result<Request<()>, HttpSetupError> {
    let method = settings.method.as_deref().unwrap_or("POST").to_uppercase();
    let built = Request::builder().method(method.as_str()).uri(&settings.url.text).body(());
    let mut request = match built {
        Ok(request) if matches!(request.uri().scheme_str(), Some("http" | "https")) => request,
        _ => return Err(HttpSetupError::AddressOrMethod { name: display_name(settings) }),
    };
    for (name, value) in &settings.headers {
        let invalid = || HttpSetupError::Header { name: name.clone() };
        let header_name = HeaderName::try_from(name).map_err(|_| invalid())?;
        let header_value = HeaderValue::try_from(&value.text).map_err(|_| invalid())?;
        request.headers_mut().insert(header_name, header_value);
    }
    Ok(request)
}

fn agent(timeout: Duration) -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(crypto_provider()))
        .build();
    Agent::config_builder()
        .timeout_global(Some(timeout))
        .http_status_as_error(false)
        .max_redirects(0)
        .user_agent("recordmill")
        .tls_config(tls)
        .build()
        .into()
}

/// A header from the profile wins over the job's own.
fn set_if_missing(headers: &mut HeaderMap, name: &'static str, value: &str) {
    if let Ok(value) = HeaderValue::try_from(value) {
        headers.entry(name).or_insert(value);
    }
}

fn is_transient(status: StatusCode) -> bool {
    status.is_server_error()
        || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

/// Reads the header `Retry-After`, which holds seconds or a date.
fn retry_after(headers: &HeaderMap, now: u64) -> Option<Duration> {
    let text = headers.get("retry-after")?.to_str().ok()?;
    if let Ok(seconds) = text.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = DateTimeParser::new().parse_timestamp(text).ok()?;
    let until = date.as_millisecond().max(0) as u64;
    Some(Duration::from_millis(until.saturating_sub(now)))
}
