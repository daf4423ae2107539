//! Sends each document as the body of one HTTP request.
//!
//! An address or a header may hold a secret. So messages name the address only by
//! [`display_name`], and never quote a header's value.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use percent_encoding::percent_decode_str;
use recordmill_settings as settings;
use ureq::http::header::{AUTHORIZATION, PROXY_AUTHORIZATION};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};
use url::{Position, Url};

use crate::proxy::{UnusableProxy, forwarding_agent, is_secure, proxy_for};
use crate::tls::crypto_provider;
use crate::transport::{OutgoingDocument, Receipt, RetryAdvice, SendError, Sent, Transport};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// A longer response is not read to its end, and its connection is not used again.
const MAX_RESPONSE_BYTES: u64 = 64 << 10;
/// How much of a response its receipt keeps.
const MAX_RECEIPT_BYTES: usize = 1 << 10;
/// A shorter part of a header or an address is not taken for a secret.
const MIN_SECRET_LEN: usize = 4;
/// The three forms of a date in HTTP, without the day of the week.
const DATE_FORMATS: [&str; 3] =
    ["%d %b %Y %H:%M:%S GMT", "%d-%b-%y %H:%M:%S GMT", "%b %e %H:%M:%S %Y"];

/// Why the settings make no request. The parsers' errors are left out, lest they show a secret.
#[derive(Debug, thiserror::Error)]
pub enum HttpSetupError {
    #[error("`{name}` is no HTTP address, or its method is wrong")]
    AddressOrMethod { name: String },
    #[error("the header `{name}` has a character that HTTP does not allow")]
    Header { name: String },
    #[error(transparent)]
    Proxy(#[from] UnusableProxy),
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
    /// What a receipt must not hold, should the server repeat it. The longest is first.
    secrets: Vec<String>,
}

impl HttpTransport {
    /// `output_timeout` counts where `settings` has no timeout of its own.
    pub fn new(
        settings: &settings::Http,
        output_timeout: Option<Duration>,
    ) -> Result<Self, HttpSetupError> {
        let mut template = request_template(settings)?;
        let timeout = settings.timeout.map(|period| period.0).or(output_timeout);
        let agent = agent(&mut template, timeout.unwrap_or(DEFAULT_TIMEOUT))?;
        let secrets = secrets(settings, &template);
        Ok(Self { agent, template, secrets })
    }

    /// Sends a body of this length, and fails unless the answer's status is 2xx.
    #[cfg(feature = "as2")]
    pub(crate) fn post(
        &self,
        headers: &[(String, String)],
        body: &mut dyn Read,
        len: u64,
        now: u64,
    ) -> Result<Response<Body>, SendError> {
        let mut request = self.template.clone().map(|()| ureq::SendBody::from_reader(body));
        request.headers_mut().insert("content-length", len.into());
        for (name, value) in headers {
            let name = HeaderName::try_from(name).map_err(SendError::transient)?;
            request
                .headers_mut()
                .insert(name, HeaderValue::try_from(value).map_err(SendError::transient)?);
        }
        let timeout =
            self.agent.config().timeouts().global.map(|timeout| timeout + time_to_send(len));
        let request = self.agent.configure_request(request).timeout_global(timeout).build();
        let response = self.agent.run(request).map_err(connection_error)?;
        require_success(&response, now)?;
        Ok(response)
    }

    fn receipt(&self, status: StatusCode, body: &[u8]) -> Receipt {
        let mut text = String::from_utf8_lossy(body).into_owned();
        for secret in &self.secrets {
            text = text.replace(secret, "***");
        }
        match text[..text.floor_char_boundary(MAX_RECEIPT_BYTES)].trim() {
            "" => status.to_string().into(),
            text => format!("{status}: {text}").into(),
        }
    }
}

impl Transport for HttpTransport {
    /// The method OPTIONS changes nothing, and any answer to it shows that the server is there.
    fn check(&mut self) -> Result<String, SendError> {
        let mut request = self.template.clone();
        *request.method_mut() = Method::OPTIONS;
        let status = self.agent.run(request).map_err(connection_error)?.status();
        if status == StatusCode::UNAUTHORIZED && self.template.headers().contains_key(AUTHORIZATION)
        {
            return Err(SendError::transient(io::Error::other(format!(
                "it answers {status}; check the credentials"
            ))));
        }
        Ok(format!("the server is there, and answers OPTIONS with {status}"))
    }

    fn send(&mut self, document: OutgoingDocument<'_>, now: u64) -> Result<Sent, SendError> {
        let mut request = self.template.clone().map(|()| document.body);
        set_if_missing(request.headers_mut(), "idempotency-key", document.key);
        set_if_missing(request.headers_mut(), "content-type", document.media_type);

        let mut response = self.agent.run(request).map_err(connection_error)?;
        // Reading the response also frees the connection for the next request.
        let mut body = Vec::new();
        let _ = response.body_mut().as_reader().take(MAX_RESPONSE_BYTES).read_to_end(&mut body);
        require_success(&response, now)?;
        Ok(Sent::Taken(self.receipt(response.status(), &body)))
    }
}

fn require_success(response: &Response<Body>, now: u64) -> Result<(), SendError> {
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    Err(SendError::new(StatusError(status), advice(status, retry_after(response.headers(), now))))
}

/// How much longer than its time-out a request may take, for the sake of its body.
#[cfg(any(feature = "as2", feature = "s3"))]
pub(crate) fn time_to_send(len: u64) -> Duration {
    const SLOWEST_BYTES_A_SECOND: u64 = 64 << 10;
    Duration::from_secs(len / SLOWEST_BYTES_A_SECOND)
}

pub(crate) fn is_unreachable(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(cause) => matches!(
            cause.kind(),
            ErrorKind::ConnectionRefused
                | ErrorKind::HostUnreachable
                | ErrorKind::NetworkUnreachable
        ),
        ureq::Error::HostNotFound | ureq::Error::ConnectionFailed => true,
        _ => false,
    }
}

fn connection_error(error: ureq::Error) -> SendError {
    if is_unreachable(&error) {
        return SendError::new(error, RetryAdvice::Unavailable { min_delay: Duration::ZERO });
    }
    SendError::transient(error)
}

fn advice(status: StatusCode, retry_after: Option<Duration>) -> RetryAdvice {
    let is_busy = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
    if !(is_busy || status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT) {
        RetryAdvice::Never
    } else if is_busy || retry_after.is_some() {
        RetryAdvice::Unavailable { min_delay: retry_after.unwrap_or_default() }
    } else {
        RetryAdvice::Later
    }
}

/// The headers' values, the address's password and query, and all that the environment has given.
fn secrets(settings: &settings::Http, request: &Request<()>) -> Vec<String> {
    let mut secrets = Vec::new();
    for value in request.headers().values().filter_map(|value| value.to_str().ok()) {
        secrets.extend(value.split(' ').map(String::from));
    }
    if let Some((_, password)) = user_info(request.uri()).and_then(|info| info.split_once(':')) {
        secrets.push(password.into());
        secrets.push(percent_decode_str(password).decode_utf8_lossy().into());
    }
    let query = request.uri().query().unwrap_or_default();
    secrets.extend(query.split('&').filter_map(|pair| pair.rsplit('=').next()).map(String::from));
    for setting in settings.headers.values().chain([&settings.url]) {
        let names = setting.written.split("${").skip(1).filter_map(|rest| rest.split('}').next());
        secrets.extend(names.filter_map(|name| std::env::var(name).ok()));
    }
    secrets.retain(|secret| secret.len() >= MIN_SECRET_LEN);
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets
}

fn user_info(address: &Uri) -> Option<&str> {
    Some(address.authority()?.as_str().rsplit_once('@')?.0)
}

/// Adds the user and the password of an address as a header, unless the request has that.
fn add_credentials(headers: &mut HeaderMap, name: HeaderName, address: &Uri) {
    let Some(info) = user_info(address) else { return };
    let mut credentials: Vec<u8> = percent_decode_str(info).collect();
    if !info.contains(':') {
        credentials.push(b':');
    }
    if let Ok(value) =
        HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(credentials)))
    {
        headers.entry(name).or_insert(value);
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
    let address = request.uri().clone();
    add_credentials(request.headers_mut(), AUTHORIZATION, &address);
    Ok(request)
}

pub(crate) fn agent(template: &mut Request<()>, timeout: Duration) -> Result<Agent, UnusableProxy> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(crypto_provider()))
        .build();
    let config = Agent::config_builder()
        .timeout_global(Some(timeout))
        .timeout_connect(Some(DEFAULT_TIMEOUT))
        .http_status_as_error(false)
        .max_redirects(0)
        .user_agent("recordmill")
        .tls_config(tls);
    match proxy_for(template.uri())? {
        Some(proxy) if !is_secure(template.uri()) => {
            add_credentials(template.headers_mut(), PROXY_AUTHORIZATION, proxy.uri());
            Ok(forwarding_agent(config.proxy(None).max_idle_connections(0).build(), &proxy))
        }
        proxy => Ok(config.proxy(proxy).build().into()),
    }
}

/// A header from the profile wins over the job's own.
fn set_if_missing(headers: &mut HeaderMap, name: &'static str, value: &str) {
    if let Ok(value) = HeaderValue::try_from(value) {
        headers.entry(name).or_insert(value);
    }
}

/// Reads the header `Retry-After`, which holds seconds or a date.
fn retry_after(headers: &HeaderMap, now: u64) -> Option<Duration> {
    let text = headers.get("retry-after")?.to_str().ok()?;
    if let Ok(seconds) = text.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = parse_date(text)?;
    let until = date.as_millisecond().max(0) as u64;
    Some(Duration::from_millis(until.saturating_sub(now)))
}

fn parse_date(text: &str) -> Option<Timestamp> {
    let (_weekday, date) = text.trim().split_once(' ')?;
    let parsed = DATE_FORMATS.iter().find_map(|format| strtime::parse(format, date).ok())?;
    TimeZone::UTC.to_timestamp(parsed.to_datetime().ok()?).ok()
}
