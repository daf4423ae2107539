//! The server's side of TLS.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use recordmill_settings::{Expanded, HttpInput};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme};
use tokio_rustls::TlsAcceptor;

use super::InboundError;
use crate::tls::crypto_provider;

fn read(file: &Expanded, folder: &Path) -> Result<Vec<u8>, InboundError> {
    let bytes = fs::read(folder.join(&file.text));
    bytes.map_err(|cause| InboundError(format!("cannot read {}: {cause}", file.written)))
}

pub(super) fn read_certificates(
    file: &Expanded,
    folder: &Path,
) -> Result<Vec<CertificateDer<'static>>, InboundError> {
    let certificates: Vec<_> =
        CertificateDer::pem_slice_iter(&read(file, folder)?).flatten().collect();
    if certificates.is_empty() {
        return Err(InboundError(format!("{} holds no certificate in PEM", file.written)));
    }
    Ok(certificates)
}

pub(super) fn acceptor(
    settings: &HttpInput,
    asks_for_certificate: bool,
    folder: &Path,
) -> Result<Option<TlsAcceptor>, InboundError> {
    let (certificate, key) = match (&settings.certificate, &settings.key) {
        (Some(certificate), Some(key)) => (certificate, key),
        (None, None) if !asks_for_certificate => return Ok(None),
        _ => {
            return Err(InboundError(
                "TLS needs both input.http.certificate and input.http.key".into(),
            ));
        }
    };
    let chain = read_certificates(certificate, folder)?;
    let private_key = PrivateKeyDer::from_pem_slice(&read(key, folder)?).map_err(|_| {
        InboundError(format!("{} holds no key in PEM without a passphrase", key.written))
    })?;

    let unusable = |cause: Error| {
        InboundError(format!("{} and {} make no TLS: {cause}", certificate.written, key.written))
    };
    let provider = Arc::new(crypto_provider());
    let verifier = AnyCertificate {
        algorithms: provider.signature_verification_algorithms,
        asks_for_certificate,
    };
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(unusable)?.with_client_cert_verifier(Arc::new(verifier));
    Ok(Some(Arc::new(builder.with_single_cert(chain, private_key).map_err(unusable)?).into()))
}

/// It proves only that the client has its certificate's key. `Access` then looks for that very certificate.
#[derive(Debug)]
struct AnyCertificate {
    algorithms: WebPkiSupportedAlgorithms,
    asks_for_certificate: bool,
}

impl ClientCertVerifier for AnyCertificate {
    fn offer_client_auth(&self) -> bool {
        self.asks_for_certificate
    }

    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
