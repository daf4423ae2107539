//! Checks a server's certificate and its handshake.
//!
//! rustls follows the rules of the web, which know neither X.509 version 1 nor a host in the common
//! name. PostgreSQL's manual makes certificates with both. So rustls checks all that it can, and
//! `chain` checks the others.

use std::net::IpAddr;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::Encode;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use super::chain::{Certificate, ChainCheck, NameConstraints};

#[derive(Debug)]
pub struct Trust {
    pub roots: Vec<CertificateDer<'static>>,
    pub revocation_lists: Vec<CertificateRevocationListDer<'static>>,
    pub checks_name: bool,
}

#[derive(Debug)]
pub struct Verifier {
    /// Absent if any certificate will do.
    pub trust: Option<Trust>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn passes_web_rules(
        &self,
        trust: &Trust,
        server: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        now: UnixTime,
    ) -> bool {
        let Ok(server) = ParsedCertificate::try_from(server) else { return false };
        // rustls takes any root on trust, even one that has expired or is no authority.
        let is_usable = |root: &&CertificateDer<'_>| {
            Certificate::parse(root).is_ok_and(|root| root.is_usable_root(now))
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trust.roots.iter().filter(is_usable).cloned());
        let algorithms = self.algorithms.all;
        verify_server_cert_signed_by_trust_anchor(&server, &roots, intermediates, now, algorithms)
            .is_ok()
            && (!trust.checks_name || verify_server_name(&server, host).is_ok())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let passes_web_rules = self.passes_web_rules(trust, server, intermediates, host, now);
        if passes_web_rules && trust.revocation_lists.is_empty() {
            return Ok(ServerCertVerified::assertion());
        }

        let server = Certificate::parse(server)?;
        let check = ChainCheck {
            roots: Certificate::parse_all(&trust.roots),
            intermediates: Certificate::parse_all(intermediates),
            revocation_lists: &trust.revocation_lists,
            name_constraints: if passes_web_rules {
                NameConstraints::Checked
            } else {
                NameConstraints::Unchecked
            },
            algorithms: self.algorithms.all,
            now,
        };
        check.run(&server)?;
        if trust.checks_name && !names_host(&server, host)? {
            return Err(CertificateError::NotValidForName.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(server).is_ok() {
            return crypto::verify_tls12_signature(message, server, signed, &self.algorithms);
        }
        let server = Certificate::parse(server)?;
        let mapping = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = mapping.map_or(&[][..], |(_, algorithms)| algorithms);
        if algorithms.iter().any(|&one| server.has_signed(message, signed.signature(), one)) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(server).is_ok() {
            return crypto::verify_tls13_signature(message, server, signed, &self.algorithms);
        }
        let key = Certificate::parse(server)?.fields.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// libpq's rule: the common name counts only if no alternative name is of the host's kind.
fn names_host(server: &Certificate<'_>, host: &ServerName<'_>) -> Result<bool, CertificateError> {
    let host = host.to_str();
    let address = match host.parse::<IpAddr>() {
        Ok(IpAddr::V4(address)) => Some(address.octets().to_vec()),
        Ok(IpAddr::V6(address)) => Some(address.octets().to_vec()),
        Err(_) => None,
    };
    let mut common_name_counts = true;
    for name in server.extension::<SubjectAltName>()?.map(|names| names.0).unwrap_or_default() {
        let is_match = match &name {
            GeneralName::DnsName(pattern) => {
                common_name_counts &= address.is_some();
                matches_pattern(pattern.as_bytes(), &host)
            }
            GeneralName::IpAddress(octets) => {
                common_name_counts &= address.is_none();
                address.as_deref() == Some(octets.as_bytes())
            }
            _ => false,
        };
        if is_match {
            return Ok(true);
        }
    }
    let mut attributes = server.fields.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = attributes.find(|attribute| attribute.oid == COMMON_NAME);
    Ok(common_name_counts
        && common_name.is_some_and(|name| matches_pattern(name.value.value(), &host)))
}

/// A leading `*` stands for one label.
fn matches_pattern(pattern: &[u8], host: &str) -> bool {
    match (pattern.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest.as_bytes()),
        _ => pattern.eq_ignore_ascii_case(host.as_bytes()),
    }
}
