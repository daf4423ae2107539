//! Addresses such as `sftp://user@host:22/in` and `s3://bucket/in/`.
//!
//! A path is taken as it is written, since `?`, `#` and `%` are plain characters in a file's name.

use percent_encoding::percent_decode_str;

use super::{RemoteError, RemoteResult};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    Sftp,
    S3,
}

impl Scheme {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sftp => "sftp",
            Self::S3 => "s3",
        }
    }
}

#[derive(Clone)]
pub struct RemoteAddress {
    pub scheme: Scheme,
    pub user: String,
    pub password: Option<String>,
    /// A host or a bucket.
    pub host: String,
    pub port: Option<u16>,
    /// A key, or a path as the server takes it. That counts from the login folder unless it begins with a slash.
    pub path: String,
}

fn split_scheme(text: &str) -> Option<(Scheme, &str)> {
    let (name, rest) = text.split_once("://")?;
    let mut schemes = [Scheme::Sftp, Scheme::S3].into_iter();
    Some((schemes.find(|scheme| scheme.name().eq_ignore_ascii_case(name))?, rest))
}

pub fn is_remote(text: &str) -> bool {
    split_scheme(text).is_some()
}

/// The address without its password. Any other text stays as it is.
pub fn display_name(text: &str) -> String {
    let Some((scheme, rest)) = split_scheme(text) else { return text.into() };
    let mut authority = rest.split('/').next().unwrap_or_default();
    // A password with a slash in it makes the address wrong, but is still a secret.
    let has_password = authority.split('@').next().unwrap_or_default().contains(':');
    let last_part = authority.rsplit_once(':').map(|(_, last)| last);
    let ends_in_no_port =
        last_part.is_some_and(|last| !last.contains(['@', ']']) && last.parse::<u16>().is_err());
    if has_password || ends_in_no_port {
        authority = rest;
    }
    let Some(at_sign) = authority.rfind('@') else { return text.into() };
    let user = rest[..at_sign].split(':').next().unwrap_or_default();
    format!("{}://{user}{}", scheme.name(), &rest[at_sign..])
}

impl RemoteAddress {
    pub fn parse(text: &str) -> RemoteResult<Self> {
        let wrong = |advice: &str| RemoteError::Settings(advice.into());
        let (scheme, rest) = split_scheme(text).ok_or(wrong("begin with sftp:// or s3://"))?;
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        if scheme == Scheme::S3 {
            if authority.is_empty() || authority.contains([':', '@']) {
                return Err(wrong("write s3://bucket/key, and give a host in AWS_ENDPOINT_URL"));
            }
            return Ok(Self {
                scheme,
                user: String::new(),
                password: None,
                host: authority.into(),
                port: None,
                path: path.into(),
            });
        }

        let form = "write sftp://user@host:22/path, and a slash in a password as %2F";
        let (user_info, server) = authority.rsplit_once('@').ok_or(wrong(form))?;
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = match user_info.split_once(':') {
            Some((user, password)) => (decode(user), Some(decode(password))),
            None => (decode(user_info), None),
        };
        let (host, port) = match server.rsplit_once(':').filter(|_| !server.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| wrong(form))?)),
            None => (server, None),
        };
        if user.is_empty() || host.is_empty() {
            return Err(wrong(form));
        }
        let path = match path.strip_prefix("~/") {
            Some(relative) => relative.trim_start_matches('/').into(),
            None if path == "~" => String::new(),
            None => format!("/{path}"),
        };
        let host = host.trim_matches(['[', ']']).to_lowercase();
        Ok(Self { scheme, user, password, host, port, path })
    }

    /// Whether both reach one account on one server, or one bucket.
    pub fn has_same_account(&self, other: &Self) -> bool {
        (self.scheme, &self.user, &self.host, self.port)
            == (other.scheme, &other.user, &other.host, other.port)
    }

    /// The path as that of a folder: with a slash at its end, unless it is empty.
    pub fn folder(&self) -> String {
        let is_closed = self.path.is_empty() || self.path.ends_with('/');
        if is_closed { self.path.clone() } else { format!("{}/", self.path) }
    }
}
