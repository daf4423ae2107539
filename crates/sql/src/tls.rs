//! `sslmode` and `sslrootcert`, with the meanings that they have in libpq.

use std::io;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Debug)]
pub struct Tls {
    /// Absent if any certificate will do.
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Tls {
    /// Also gives the URL as the driver takes it, which knows no verifying modes.
    pub fn take_from(url: &str) -> io::Result<(String, Self)> {
        let (place, options) = url.split_once('?').unwrap_or((url, ""));
        let (mut kept, mut mode, mut file) = (Vec::new(), "prefer", None);
        for option in options.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslmode", value)) => mode = value,
                Some(("sslrootcert", value)) => {
                    file = Some(percent_decode_str(value).decode_utf8_lossy())
                }
                _ => kept.push(option.to_owned()),
            }
        }
        let system = || Some(rustls_native_certs::load_native_certs().certs);
        let trusted = match file.as_deref() {
            Some("system") => {
                mode = "verify-full";
                system()
            }
            Some(file) => {
                let all = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
                Some(all.map_err(|cause| io::Error::other(format!("sslrootcert {file}: {cause}")))?)
            }
            None if mode.starts_with("verify-") => system(),
            None => None,
        };
        kept.push(match mode {
            "verify-ca" | "verify-full" => "sslmode=require".into(),
            "allow" => "sslmode=prefer".into(),
            other => format!("sslmode={other}"),
        });
        let algorithms = cryptography().signature_verification_algorithms;
        Ok((
            format!("{place}?{}", kept.join("&")),
            Self { trusted, checks_name: mode == "verify-full", algorithms },
        ))
    }

    pub fn connector(self) -> io::Result<MakeRustlsConnect> {
        let builder = ClientConfig::builder_with_provider(Arc::new(cryptography()));
        let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
        Ok(MakeRustlsConnect::new(
            builder
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(self))
                .with_no_client_auth(),
        ))
    }
}

impl ServerCertVerifier for Tls {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(own)?;
        // A self-signed certificate is its own root, which the chain's check refuses.
        if !trusted.iter().any(|root| root == own) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &roots,
                chain,
                now,
                self.algorithms.all,
            )?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, own, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// ring builds with any C compiler in seconds, which its successor does not.
#[allow(deprecated)]
pub fn cryptography() -> crypto::CryptoProvider {
    crypto::ring::default_provider()
}
