//! Signs and sends single requests to a bucket, and says what their failures mean.

use std::io::Read;
use std::time::Duration;

use jiff::Timestamp;
use rusty_s3::{Bucket, Method, signing};
use ureq::http::{HeaderMap, Request, Response, StatusCode};
use ureq::{Agent, Body};

use super::account::Account;
use crate::http::{agent, is_unreachable, time_to_send};
use crate::remote::{RemoteError, RemoteResult};

const SIGNATURE_SECONDS: u64 = 900;
const MAX_XML_LEN: u64 = 16 << 20;

/// One request. The key is empty for the bucket itself.
pub(super) struct Call<'a> {
    method: Method,
    key: &'a str,
    query: Vec<(&'a str, &'a str)>,
    headers: Vec<(&'a str, &'a str)>,
    body: &'a [u8],
}

impl<'a> Call<'a> {
    pub fn new(method: Method, key: &'a str) -> Self {
        Self { method, key, query: Vec::new(), headers: Vec::new(), body: &[] }
    }

    pub fn query(mut self, name: &'a str, value: &'a str) -> Self {
        self.query.push((name, value));
        self.query.sort_unstable();
        self
    }

    /// The name must be in lower case.
    pub fn header(mut self, name: &'a str, value: &'a str) -> Self {
        self.headers.push((name, value));
        self.headers.sort_unstable();
        self
    }

    pub fn body(self, body: &'a [u8]) -> Self {
        Self { body, ..self }
    }
}

pub(super) struct Client {
    account: Account,
    pub bucket: Bucket,
    agent: Agent,
    /// The headers that a proxy needs with each request.
    headers: HeaderMap,
    timeout: Duration,
}

impl Client {
    pub fn new(account: Account, timeout: Duration) -> RemoteResult<Self> {
        let wrong = |cause: &dyn ToString| RemoteError::Settings(cause.to_string());
        let bucket = account.bucket()?;
        let mut template =
            Request::get(bucket.base_url().as_str()).body(()).map_err(|cause| wrong(&cause))?;
        let agent = agent(&mut template, timeout).map_err(|cause| wrong(&cause))?;
        Ok(Self { account, bucket, agent, headers: template.headers().clone(), timeout })
    }

    /// Moves to the region that the store says the bucket is in. Its answer to any request tells that.
    pub fn find_region(&mut self) -> RemoteResult<()> {
        let response = self.send(&Call::new(Method::Head, ""))?;
        if let Some(region) = header(&response, "x-amz-bucket-region")
            && !response.status().is_success()
            && region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        {
            self.account.region = region.into();
            self.bucket = self.account.bucket()?;
        }
        Ok(())
    }

    fn send(&self, call: &Call<'_>) -> RemoteResult<Response<Body>> {
        // An address cannot hold these steps, so it would lead to another key.
        if call.key.split('/').any(|step| matches!(step, "." | "..")) {
            return Err(RemoteError::Settings("a key cannot have . or .. as a folder".into()));
        }
        let mut url = self.bucket.object_url(call.key);
        if let Some(credentials) = &self.account.credentials {
            url = signing::sign(
                &Timestamp::now(),
                call.method,
                url,
                credentials.key(),
                credentials.secret(),
                credentials.token(),
                self.bucket.region(),
                SIGNATURE_SECONDS,
                call.query.iter().copied(),
                call.headers.iter().copied(),
            );
        } else if !call.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&call.query);
        }
        let mut request = Request::builder().method(call.method.to_str()).uri(url.as_str());
        for (name, value) in &call.headers {
            request = request.header(*name, *value);
        }
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let unsendable = |_| RemoteError::Refused(format!("no request can name {:?}", call.key));
        let response = if matches!(call.method, Method::Put | Method::Post) {
            let request =
                self.agent.configure_request(request.body(call.body).map_err(unsendable)?);
            let timeout = self.timeout + time_to_send(call.body.len() as u64);
            self.agent.run(request.timeout_global(Some(timeout)).build())
        } else {
            self.agent.run(request.body(()).map_err(unsendable)?)
        };
        response.map_err(|error| match error {
            _ if is_unreachable(&error) => RemoteError::Unreachable(error.to_string()),
            // Its text would have the signed address.
            ureq::Error::BadUri(_) => RemoteError::Settings("the endpoint is wrong".into()),
            _ => RemoteError::Interrupted(error.to_string()),
        })
    }

    /// Fails unless the store has done it.
    pub fn call(&self, call: &Call<'_>) -> RemoteResult<Response<Body>> {
        let mut response = self.send(call)?;
        if response.status().is_success() {
            return Ok(response);
        }
        let text = read_text(&mut response).unwrap_or_default();
        Err(self.failure(call, response.status(), &text))
    }

    /// A store can report a failure in the body of a successful answer.
    pub fn call_for_xml(&self, call: &Call<'_>) -> RemoteResult<String> {
        let text = read_text(&mut self.call(call)?)?;
        if parse_xml(&text)?.root_element().has_tag_name("Error") {
            return Err(self.failure(call, StatusCode::INTERNAL_SERVER_ERROR, &text));
        }
        Ok(text)
    }

    /// Of the store's text only the code is shown, since the rest may repeat a key or a token.
    fn failure(&self, call: &Call<'_>, status: StatusCode, text: &str) -> RemoteError {
        let code = find_text(text, "Code").unwrap_or_else(|| status.to_string());
        let bucket = self.bucket.name();
        let login =
            |advice: &str| RemoteError::Login(format!("the store answers {code}; {advice}"));
        let is_conditional = |name: &str| call.headers.iter().any(|(own, _)| *own == name);
        match (code.as_str(), status.as_u16()) {
            ("NoSuchBucket", _) => RemoteError::Settings(format!("there is no bucket {bucket}")),
            ("RequestTimeTooSkewed", _) => login("set this machine's clock"),
            (_, 401 | 403) if self.account.credentials.is_none() => {
                login("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
            }
            (
                "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "ExpiredToken" | "InvalidToken",
                _,
            ) => login("check the access key and its secret"),
            ("PreconditionFailed", _) | (_, 412) if is_conditional("if-none-match") => {
                RemoteError::Exists(call.key.into())
            }
            ("PreconditionFailed", _) | (_, 412) => RemoteError::Changed(call.key.into()),
            (_, 404) => RemoteError::NotFound(call.key.into()),
            ("RequestTimeout", _) | (_, 408 | 409 | 429 | 500..) => {
                RemoteError::Interrupted(format!("the store answers {code}"))
            }
            _ => RemoteError::Refused(format!(
                "the store answers {code} to {} {bucket}/{}; check the keys and their rights",
                call.method, call.key
            )),
        }
    }
}

pub(super) fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn read_text(response: &mut Response<Body>) -> RemoteResult<String> {
    let mut text = String::new();
    let read = response.body_mut().as_reader().take(MAX_XML_LEN).read_to_string(&mut text);
    read.map_err(|cause| RemoteError::Interrupted(cause.to_string()))?;
    Ok(text)
}

/// A slow answer begins with blanks, which keep the connection alive.
pub(super) fn parse_xml(text: &str) -> RemoteResult<roxmltree::Document<'_>> {
    roxmltree::Document::parse(text.trim_start())
        .map_err(|_| RemoteError::Interrupted("the endpoint's answer is not that of S3".into()))
}

pub(super) fn child_text<'a>(parent: roxmltree::Node<'a, '_>, name: &str) -> Option<&'a str> {
    parent.children().find(|child| child.has_tag_name(name))?.text()
}

/// The text of an element right below the root.
pub(super) fn find_text(xml: &str, name: &str) -> Option<String> {
    child_text(parse_xml(xml).ok()?.root_element(), name).map(String::from)
}
