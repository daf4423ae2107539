//! Decides whether a server's key is the one that was expected.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ring::hmac;
use russh::keys::ssh_key::KnownHosts;
use russh::keys::ssh_key::known_hosts::{HostPatterns, Marker};
use russh::keys::{Algorithm, HashAlg, PublicKey};
use wildmatch::WildMatch;

use crate::remote::{RemoteError, RemoteResult};

#[derive(Clone, Default)]
pub(super) struct HostKeys {
    /// In base64, without `SHA256:`.
    fingerprints: Vec<String>,
    known: Vec<PublicKey>,
    revoked: Vec<PublicKey>,
    /// The file in which the server has keys.
    file: Option<PathBuf>,
}

impl HostKeys {
    pub fn pin(&mut self, fingerprint: &str) {
        let base64 = fingerprint.trim().trim_start_matches("SHA256:").trim_end_matches('=');
        self.fingerprints.push(base64.into());
    }

    /// Takes the server's lines from a file of known hosts. A missing file has none, unless it `must_exist`.
    pub fn read(
        &mut self,
        path: &Path,
        must_exist: bool,
        host: &str,
        port: u16,
    ) -> RemoteResult<()> {
        let text = match fs::read_to_string(path) {
            Ok(text) => text,
            Err(error) if error.kind() == ErrorKind::NotFound && !must_exist => return Ok(()),
            Err(error) => {
                return Err(RemoteError::Settings(format!(
                    "cannot read {}: {error}",
                    path.display()
                )));
            }
        };
        let name = if port == 22 { host.into() } else { format!("[{host}]:{port}") };
        // OpenSSH too passes over the lines that it does not understand.
        for entry in KnownHosts::new(&text).flatten() {
            match entry.marker() {
                _ if !names_host(entry.host_patterns(), &name) => continue,
                None => self.known.push(entry.public_key().clone()),
                Some(Marker::Revoked) => self.revoked.push(entry.public_key().clone()),
                Some(Marker::CertAuthority) => continue,
            }
            self.file = Some(path.into());
        }
        Ok(())
    }

    /// Whether a key of this type is known, so that the server should be asked for it first.
    pub fn has_type(&self, algorithm: &Algorithm) -> bool {
        self.known.iter().any(|key| is_same_type(&key.algorithm(), algorithm))
    }

    /// A fingerprint does not tell its key's type, so each type may have to be tried.
    pub fn has_fingerprints(&self) -> bool {
        !self.fingerprints.is_empty()
    }

    pub fn accepts(&self, key: &PublicKey) -> bool {
        let is_in = |keys: &[PublicKey]| keys.iter().any(|own| own.key_data() == key.key_data());
        let shown = fingerprint(key);
        let is_pinned =
            self.fingerprints.iter().any(|own| shown.strip_prefix("SHA256:") == Some(own));
        (is_pinned || is_in(&self.known)) && !is_in(&self.revoked)
    }

    pub fn refusal(&self, key: &PublicKey) -> RemoteError {
        let shown = fingerprint(key);
        let problem = match &self.file {
            Some(file) => format!("has changed, or is revoked in {}", file.display()),
            None if self.has_fingerprints() => "is not the one in sftp.fingerprint".into(),
            None => "is unknown".into(),
        };
        RemoteError::Login(format!(
            "the host key {problem}: the server shows {shown} ({}); if its owner confirms that, set sftp.fingerprint = \"{shown}\"",
            key.algorithm()
        ))
    }
}

fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

/// One RSA key serves with several hashes.
pub(super) fn is_same_type(first: &Algorithm, second: &Algorithm) -> bool {
    first == second || matches!((first, second), (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }))
}

fn names_host(patterns: &HostPatterns, name: &str) -> bool {
    let fits = |pattern: &str| WildMatch::new_case_insensitive(pattern).matches(name);
    match patterns {
        HostPatterns::Patterns(patterns) => {
            let is_excluded = patterns.iter().filter_map(|own| own.strip_prefix('!')).any(fits);
            !is_excluded && patterns.iter().any(|pattern| fits(pattern))
        }
        HostPatterns::HashedName { salt, hash } => {
            let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt);
            hmac::verify(&key, name.as_bytes(), hash).is_ok()
        }
    }
}
