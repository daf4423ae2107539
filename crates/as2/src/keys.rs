//! Certificates and private keys: reading them from files, and making a new pair.

use std::fs;
use std::path::Path;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair, KeyUsagePurpose};
use ring::digest::{SHA256, digest};
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey};
use rsa::{Generate, PrivateKey, PublicKey};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectKeyIdentifier;
use x509_cert::time::Time;

use crate::cms::ber::{self, SEQUENCE};
use crate::error::SetupError;

pub struct Certificate {
    /// Its file, as the profile writes it.
    pub name: String,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub(crate) der: Vec<u8>,
    pub(crate) key: PublicKey,
    /// The two ways in which CMS names a certificate.
    pub(crate) issuer_and_serial: Vec<u8>,
    pub(crate) key_id: Option<Vec<u8>>,
}

fn read(path: &Path, name: &str) -> Result<Vec<u8>, SetupError> {
    fs::read(path).map_err(|cause| SetupError(format!("cannot read {name}: {cause}")))
}

impl Certificate {
    /// The file may be PEM or DER. Of a chain, the first certificate counts.
    pub(crate) fn load(path: &Path, name: &str) -> Result<Self, SetupError> {
        let bytes = read(path, name)?;
        let der = CertificateDer::from_pem_slice(&bytes).map_or(bytes, |der| der.to_vec());
        Self::parse(der, name).ok_or_else(|| {
            SetupError(format!("{name} is no X.509 certificate with an RSA key, in PEM or DER"))
        })
    }

    fn parse(der: Vec<u8>, name: &str) -> Option<Self> {
        let fields = x509_cert::Certificate::from_der(&der).ok()?.tbs_certificate;
        let time =
            |time: Time| Timestamp::try_from(time.to_system_time()).unwrap_or(Timestamp::MAX);
        let issuer = fields.issuer.to_der().ok()?;
        let serial = fields.serial_number.to_der().ok()?;
        let key_id = fields.get::<SubjectKeyIdentifier>().ok().flatten();
        Some(Self {
            name: name.into(),
            not_before: time(fields.validity.not_before),
            not_after: time(fields.validity.not_after),
            key: PublicKey::from_public_key_der(&fields.subject_public_key_info.to_der().ok()?)
                .ok()?,
            issuer_and_serial: ber::element(SEQUENCE, &[&issuer, &serial]),
            key_id: key_id.map(|(_, id)| id.0.as_bytes().into()),
            der,
        })
    }

    pub(crate) fn is_valid_at(&self, time: Timestamp) -> bool {
        (self.not_before..=self.not_after).contains(&time)
    }

    /// Its SHA-256, as `openssl x509 -fingerprint` writes it.
    pub fn fingerprint(&self) -> String {
        let hash = digest(&SHA256, &self.der);
        hash.as_ref().iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
    }
}

/// One of our own certificates, with its key.
pub(crate) struct Identity {
    pub certificate: Certificate,
    pub key: PrivateKey,
}

impl Identity {
    pub fn load(
        certificate: Certificate,
        key_path: &Path,
        key_name: &str,
    ) -> Result<Self, SetupError> {
        let key = match PrivateKeyDer::from_pem_slice(&read(key_path, key_name)?) {
            Ok(PrivateKeyDer::Pkcs8(der)) => {
                PrivateKey::from_pkcs8_der(der.secret_pkcs8_der()).ok()
            }
            Ok(PrivateKeyDer::Pkcs1(der)) => {
                PrivateKey::from_pkcs1_der(der.secret_pkcs1_der()).ok()
            }
            _ => None,
        };
        let Some(key) = key else {
            return Err(SetupError(format!(
                "{key_name} is no RSA key in PEM without a passphrase; `openssl pkey` or `openssl pkcs12 -nodes` writes one"
            )));
        };
        if key.to_public_key() != certificate.key {
            return Err(SetupError(format!("{key_name} is not the key of {}", certificate.name)));
        }
        Ok(Self { certificate, key })
    }
}

/// A new RSA key with a self-signed certificate, both in PEM.
pub struct NewIdentity {
    pub key_pem: String,
    pub certificate_pem: String,
    pub certificate: Certificate,
}

impl NewIdentity {
    pub fn generate(id: &str, days: u16, now: Timestamp) -> Result<Self, SetupError> {
        let failed =
            |cause: &dyn ToString| SetupError(format!("cannot make a key: {}", cause.to_string()));
        let key = PrivateKey::try_generate().map_err(|cause| failed(&cause))?;
        let key = key.to_pkcs8_der().map_err(|cause| failed(&cause))?;
        let key = KeyPair::try_from(key.as_bytes()).map_err(|cause| failed(&cause))?;

        let day = |offset: i64| {
            let date = TimeZone::UTC.to_datetime(now + SignedDuration::from_hours(24 * offset));
            rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8)
        };
        let mut parameters = CertificateParams::default();
        // A partner's clock may be behind ours.
        parameters.not_before = day(-1);
        parameters.not_after = day(days.into());
        parameters.distinguished_name = DistinguishedName::new();
        parameters.distinguished_name.push(DnType::CommonName, id);
        parameters.is_ca = rcgen::IsCa::ExplicitNoCa;
        parameters.key_usages =
            vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyEncipherment];
        let made = parameters.self_signed(&key).map_err(|cause| failed(&cause))?;
        let certificate = Certificate::parse(made.der().to_vec(), id);
        Ok(Self {
            key_pem: key.serialize_pem(),
            certificate_pem: made.pem(),
            certificate: certificate.ok_or_else(|| failed(&"its certificate is unreadable"))?,
        })
    }
}
