//! Finds the connection that a request's token or client certificate belongs to.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use recordmill_settings::Connection;
use ring::digest::{SHA256, digest};

use super::InboundError;
use super::tls::read_certificates;

/// Tokens are compared by their hashes, so that the time which that takes tells nothing of them.
fn hash(token: &[u8]) -> Vec<u8> {
    digest(&SHA256, token).as_ref().into()
}

/// What a request has shown.
pub struct Credentials {
    token_hash: Option<Vec<u8>>,
    certificate: Option<Vec<u8>>,
}

impl Credentials {
    /// The token is a bearer token, or the password of basic authentication.
    pub(super) fn new(authorization: Option<&str>, certificate: Option<Vec<u8>>) -> Self {
        let token_hash = authorization.and_then(|value| {
            let (scheme, value) = value.split_once(' ')?;
            if scheme.eq_ignore_ascii_case("bearer") {
                return Some(hash(value.trim().as_bytes()));
            }
            let user_and_password = BASE64_STANDARD.decode(value.trim()).ok()?;
            user_and_password.splitn(2, |&byte| byte == b':').nth(1).map(hash)
        });
        Self { token_hash, certificate }
    }
}

#[derive(Clone)]
struct Guard {
    token_hash: Option<Vec<u8>>,
    certificates: Vec<Vec<u8>>,
}

impl Guard {
    fn overlaps(&self, other: &Self) -> bool {
        self.token_hash.is_some() && self.token_hash == other.token_hash
            || self.certificates.iter().any(|own| other.certificates.contains(own))
    }

    /// A connection that has both a token and certificates needs both.
    fn admits(&self, shown: &Credentials) -> bool {
        let has_certificate =
            shown.certificate.as_ref().is_some_and(|own| self.certificates.contains(own));
        (self.token_hash.is_none() || self.token_hash == shown.token_hash)
            && (self.certificates.is_empty() || has_certificate)
    }
}

/// The connections that have a token or a client certificate.
#[derive(Clone, Default)]
pub struct Access(BTreeMap<String, Guard>);

impl Access {
    pub fn load(
        connections: &BTreeMap<String, Connection>,
        folder: &Path,
    ) -> Result<Self, InboundError> {
        let mut guards: BTreeMap<String, Guard> = BTreeMap::new();
        for (name, connection) in connections {
            let token = connection.token.as_ref().map(|token| token.read(folder)).transpose();
            let token = token.map_err(|cause| InboundError(cause.to_string()))?;
            if token.as_ref().is_some_and(|token| token.trim().is_empty()) {
                return Err(InboundError(format!("the token of the connection `{name}` is empty")));
            }
            let mut certificates = Vec::new();
            for file in connection.client_certificate.iter() {
                certificates
                    .extend(read_certificates(file, folder)?.first().map(|own| own.to_vec()));
            }
            let guard = Guard {
                token_hash: token.map(|token| hash(token.trim().as_bytes())),
                certificates,
            };
            if guard.token_hash.is_none() && guard.certificates.is_empty() {
                continue;
            }
            if let Some((other, _)) = guards.iter().find(|(_, other)| other.overlaps(&guard)) {
                return Err(InboundError(format!(
                    "the connections `{other}` and `{name}` share a token or a certificate, so either could write as the other"
                )));
            }
            guards.insert(name.clone(), guard);
        }
        Ok(Self(guards))
    }

    pub(super) fn uses_certificates(&self) -> bool {
        self.0.values().any(|guard| !guard.certificates.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn guards(&self, connection: &str) -> bool {
        self.0.contains_key(connection)
    }

    /// The connections that these credentials are good for.
    pub fn connections_of<'a>(&'a self, shown: &'a Credentials) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(|(_, guard)| guard.admits(shown)).map(|(name, _)| name.as_str())
    }
}
