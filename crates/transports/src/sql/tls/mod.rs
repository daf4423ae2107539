//! TLS for PostgreSQL, set up as libpq does: from the URL, then the environment, then the files in
//! `~/.postgresql`.

mod chain;
mod verifier;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use postgres::config::SslMode;
use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::sql::url::Url;
use crate::tls::crypto_provider;
use verifier::{Trust, Verifier};

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error(
        "sslmode or PGSSLMODE must be disable, allow, prefer, require, verify-ca or verify-full"
    )]
    UnknownMode,
    #[error(
        "there is no root certificate to verify the server with: name its file in sslrootcert or \
         PGSSLROOTCERT, or put it at ~/.postgresql/root.crt"
    )]
    NoRoot,
    #[error(
        "sslrootcert=system needs sslmode=verify-full, since anyone can get such a certificate"
    )]
    WeakModeForSystem,
    #[error("the client certificate has no private key: name its file in sslkey or PGSSLKEY")]
    NoKey,
    #[error("others can read the private key {}: run `chmod 600` on it", .0.display())]
    ExposedKey(PathBuf),
    #[error("{} holds no private key in PEM form without a passphrase", .0.display())]
    UnreadableKey(PathBuf),
    #[error("cannot read the certificate file {}: {source}", path.display())]
    File { path: PathBuf, source: pem::Error },
    #[error("cannot set up TLS: {0}")]
    Setup(#[from] rustls::Error),
}

impl From<TlsError> for io::Error {
    fn from(error: TlsError) -> Self {
        Self::other(error)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

pub struct Tls<'a> {
    url: &'a Url,
    mode: Mode,
}

impl<'a> Tls<'a> {
    pub fn new(url: &'a Url) -> Result<Self, TlsError> {
        let trusts_system = trusts_system(url);
        let mode = match setting(url, "sslmode").as_deref() {
            Some("disable") => Mode::Disable,
            Some("allow" | "prefer") => Mode::Prefer,
            Some("require") => Mode::Require,
            Some("verify-ca") => Mode::VerifyCa,
            Some("verify-full") => Mode::VerifyFull,
            Some(_) => return Err(TlsError::UnknownMode),
            None if trusts_system => Mode::VerifyFull,
            None if std::env::var("PGREQUIRESSL").is_ok_and(|value| value == "1") => Mode::Require,
            None => Mode::Prefer,
        };
        if trusts_system && mode != Mode::VerifyFull {
            return Err(TlsError::WeakModeForSystem);
        }
        Ok(Self { url, mode })
    }

    /// The driver knows no verifying modes. The connector does the verifying.
    pub fn driver_mode(&self) -> SslMode {
        match self.mode {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => SslMode::Require,
        }
    }

    pub fn connector(&self) -> Result<MakeRustlsConnect, TlsError> {
        let provider = Arc::new(crypto_provider());
        let verifier = Verifier {
            trust: self.trust()?,
            algorithms: provider.signature_verification_algorithms,
        };
        let identity = self.client_identity(&provider)?;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match identity {
            Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
            None => builder.with_no_client_auth(),
        };
        Ok(MakeRustlsConnect::new(config))
    }

    /// What the server's certificate is checked against, if it is checked.
    fn trust(&self) -> Result<Option<Trust>, TlsError> {
        // Where a check under `prefer` fails, libpq goes on in clear text. Going on encrypted and
        // unchecked is safer, so only a root that the URL itself names counts then.
        let is_optional = self.mode == Mode::Prefer && self.url.tls_option("sslrootcert").is_none();
        if self.mode == Mode::Disable || is_optional {
            return Ok(None);
        }
        let roots = match (self.file("sslrootcert", "root.crt"), self.mode) {
            _ if trusts_system(self.url) => rustls_native_certs::load_native_certs().certs,
            (Some(path), _) => read_pem(&path)?,
            (None, Mode::VerifyFull) if setting(self.url, "sslrootcert").is_none() => {
                rustls_native_certs::load_native_certs().certs
            }
            (None, Mode::VerifyCa | Mode::VerifyFull) => return Err(TlsError::NoRoot),
            (None, _) => return Ok(None),
        };
        let revocation_lists = match self.file("sslcrl", "root.crl") {
            Some(path) => read_pem(&path)?,
            None => Vec::new(),
        };
        Ok(Some(Trust { roots, revocation_lists, checks_name: self.mode == Mode::VerifyFull }))
    }

    fn client_identity(&self, provider: &CryptoProvider) -> Result<Option<CertifiedKey>, TlsError> {
        if self.mode == Mode::Disable {
            return Ok(None);
        }
        let Some(path) = self.file("sslcert", "postgresql.crt") else { return Ok(None) };
        let certificates: Vec<CertificateDer<'static>> = read_pem(&path)?;
        let key_path = self.file("sslkey", "postgresql.key").ok_or(TlsError::NoKey)?;
        if is_exposed(&key_path) {
            return Err(TlsError::ExposedKey(key_path));
        }
        // The parser's errors can quote a line of the key, so they are not passed on.
        let Ok(key) = PrivateKeyDer::from_pem_file(&key_path) else {
            return Err(TlsError::UnreadableKey(key_path));
        };
        // The usual constructor parses the certificate, and refuses one of X.509 version 1.
        Ok(Some(CertifiedKey::new(certificates, provider.key_provider.load_private_key(key)?)))
    }

    /// A file that the URL names must exist. Any other is passed over if it is missing.
    fn file(&self, option: &str, default_name: &str) -> Option<PathBuf> {
        let path = match setting(self.url, option).filter(|path| !path.is_empty()) {
            Some(path) if self.url.tls_option(option).is_some() => return Some(path.into()),
            Some(path) => PathBuf::from(path),
            None => default_folder()?.join(default_name),
        };
        path.exists().then_some(path)
    }
}

fn setting(url: &Url, option: &str) -> Option<String> {
    if let Some(value) = url.tls_option(option) {
        return Some(value.into());
    }
    let value = std::env::var_os(format!("PG{}", option.to_ascii_uppercase()))?;
    (!value.is_empty()).then(|| value.to_string_lossy().into_owned())
}

fn trusts_system(url: &Url) -> bool {
    setting(url, "sslrootcert").as_deref() == Some("system")
}

fn default_folder() -> Option<PathBuf> {
    if cfg!(windows) {
        return Some(PathBuf::from(std::env::var_os("APPDATA")?).join("postgresql"));
    }
    Some(std::env::home_dir()?.join(".postgresql"))
}

fn read_pem<T: PemObject>(path: &Path) -> Result<Vec<T>, TlsError> {
    let source = match T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<T>, _>>) {
        Ok(items) if !items.is_empty() => return Ok(items),
        Ok(_) => pem::Error::NoItemsFound,
        Err(error) => error,
    };
    Err(TlsError::File { path: path.into(), source })
}

/// libpq's rule: only the owner may have access, or also the group if the owner is root.
#[cfg(unix)]
fn is_exposed(key: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    let Ok(metadata) = key.metadata() else { return false };
    let forbidden = if metadata.uid() == 0 { 0o037 } else { 0o077 };
    metadata.mode() & forbidden != 0
}

#[cfg(not(unix))]
fn is_exposed(_: &Path) -> bool {
    false
}
