//! Follows a server's certificate up to a trusted root, where rustls cannot.
//!
//! Each link needs a good signature, a current certificate, and an issuer that may issue. Whatever
//! this module cannot judge, such as an unknown critical extension, is refused.

use rustls::CertificateError;
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, SignatureVerificationAlgorithm, UnixTime,
};
use x509_cert::crl::RevokedCert;
use x509_cert::der::asn1::{AnyRef, BitStringRef};
use x509_cert::der::oid::db::rfc5280;
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::der::{self, Decode, Reader, SliceReader};
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage};
use x509_cert::name::Name;
use x509_cert::time::Time;
use x509_cert::{TbsCertificate, Version};

const MAX_INTERMEDIATES: usize = 8;

/// The extensions that may be critical.
const UNDERSTOOD: [ObjectIdentifier; 5] = [
    rfc5280::ID_CE_BASIC_CONSTRAINTS,
    rfc5280::ID_CE_KEY_USAGE,
    rfc5280::ID_CE_EXT_KEY_USAGE,
    rfc5280::ID_CE_SUBJECT_ALT_NAME,
    rfc5280::ID_CE_NAME_CONSTRAINTS,
];

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

/// The outer structure of a certificate or a revocation list.
struct Signed<'a> {
    content: &'a [u8],
    algorithm: &'a [u8],
    signature: &'a [u8],
}

impl<'a> Signed<'a> {
    fn parse(bytes: &'a [u8]) -> der::Result<Self> {
        let mut reader = SliceReader::new(AnyRef::from_der(bytes)?.value())?;
        let content = reader.tlv_bytes()?;
        let algorithm = reader.decode::<AnyRef<'_>>()?.value();
        let signature = reader.decode::<BitStringRef<'_>>()?.raw_bytes();
        reader.finish(Self { content, algorithm, signature })
    }
}

pub struct Certificate<'a> {
    signed: Signed<'a>,
    pub fields: TbsCertificate,
}

impl<'a> Certificate<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, CertificateError> {
        let signed = Signed::parse(bytes).map_err(bad_encoding)?;
        let fields = TbsCertificate::from_der(signed.content).map_err(bad_encoding)?;
        Ok(Self { signed, fields })
    }

    /// Leaves out what cannot be parsed, since it can vouch for nothing.
    pub fn parse_all(all: &'a [CertificateDer<'_>]) -> Vec<Self> {
        all.iter().filter_map(|bytes| Self::parse(bytes).ok()).collect()
    }

    pub fn extension<'b, T: Decode<'b> + AssociatedOid>(
        &'b self,
    ) -> Result<Option<T>, CertificateError> {
        let found = self.fields.get::<T>().map_err(bad_encoding)?;
        Ok(found.map(|(_, extension)| extension))
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8], algorithm: Algorithm) -> bool {
        let key = &self.fields.subject_public_key_info;
        let Ok(kind) = der::Any::encode_from(&key.algorithm) else { return false };
        let key = key.subject_public_key.raw_bytes();
        kind.value() == algorithm.public_key_alg_id().as_ref()
            && algorithm.verify_signature(key, message, signature).is_ok()
    }

    pub fn is_usable_root(&self, now: UnixTime) -> bool {
        self.check_dates(now).is_ok() && self.may_issue(Role::Root, 0) == Ok(true)
    }

    fn check_dates(&self, now: UnixTime) -> Result<(), CertificateError> {
        if now.as_secs() < seconds(self.fields.validity.not_before) {
            return Err(CertificateError::NotValidYet);
        }
        if now.as_secs() > seconds(self.fields.validity.not_after) {
            return Err(CertificateError::Expired);
        }
        Ok(())
    }

    /// `below` counts the authorities between this one and the server.
    fn may_issue(&self, role: Role, below: usize) -> Result<bool, CertificateError> {
        let usage = self.extension::<KeyUsage>()?;
        if usage.is_some_and(|usage| !usage.key_cert_sign()) {
            return Ok(false);
        }
        Ok(match self.extension::<BasicConstraints>()? {
            Some(BasicConstraints { ca, path_len_constraint }) => {
                ca && path_len_constraint.is_none_or(|most| below <= usize::from(most))
            }
            // An old root cannot say that it is one. Any other certificate must.
            None => {
                let is_self_signed = self.fields.subject == self.fields.issuer;
                let is_old = self.fields.version == Version::V1;
                role == Role::Root && is_self_signed && (is_old || usage.is_some())
            }
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Root,
    Intermediate,
}

/// Whether rustls has checked the authorities' limits on names. This module cannot.
#[derive(PartialEq)]
pub enum NameConstraints {
    Checked,
    Unchecked,
}

pub struct ChainCheck<'a> {
    pub roots: Vec<Certificate<'a>>,
    pub intermediates: Vec<Certificate<'a>>,
    pub revocation_lists: &'a [CertificateRevocationListDer<'static>],
    pub name_constraints: NameConstraints,
    pub algorithms: &'static [Algorithm],
    pub now: UnixTime,
}

impl ChainCheck<'_> {
    pub fn run(&self, server: &Certificate<'_>) -> Result<(), CertificateError> {
        self.check_alone(server)?;
        if let Some(usage) = server.extension::<KeyUsage>()?
            && !(usage.digital_signature() || usage.key_encipherment() || usage.key_agreement())
        {
            return Err(CertificateError::InvalidPurpose);
        }
        // A self-signed certificate is its own root.
        if self.roots.iter().any(|root| root.signed.content == server.signed.content) {
            return self.check_revocation(server, server);
        }
        let mut current = server;
        for below in 0..=MAX_INTERMEDIATES {
            let (issuer, role) = self.find_issuer(current, below)?;
            self.check_revocation(current, issuer)?;
            if role == Role::Root {
                return Ok(());
            }
            current = issuer;
        }
        Err(CertificateError::UnknownIssuer)
    }

    fn find_issuer(
        &self,
        subject: &Certificate<'_>,
        below: usize,
    ) -> Result<(&Certificate<'_>, Role), CertificateError> {
        let roots = self.roots.iter().map(|root| (root, Role::Root));
        let intermediates = self.intermediates.iter().map(|one| (one, Role::Intermediate));
        let mut error = CertificateError::UnknownIssuer;
        for (issuer, role) in roots.chain(intermediates) {
            if issuer.fields.subject != subject.fields.issuer
                || issuer.may_issue(role, below) != Ok(true)
                || !self.is_signed_by(&subject.signed, issuer)
            {
                continue;
            }
            match self.check_alone(issuer) {
                Ok(()) => return Ok((issuer, role)),
                Err(cause) => error = cause,
            }
        }
        Err(error)
    }

    /// Checks what holds for every certificate of a chain.
    fn check_alone(&self, certificate: &Certificate<'_>) -> Result<(), CertificateError> {
        certificate.check_dates(self.now)?;
        for extension in certificate.fields.extensions.iter().flatten() {
            let is_unchecked = extension.extn_id == rfc5280::ID_CE_NAME_CONSTRAINTS
                && self.name_constraints == NameConstraints::Unchecked;
            if is_unchecked || extension.critical && !UNDERSTOOD.contains(&extension.extn_id) {
                return Err(CertificateError::UnhandledCriticalExtension);
            }
        }
        match certificate.extension::<ExtendedKeyUsage>()? {
            Some(purposes) if !purposes.0.contains(&rfc5280::ID_KP_SERVER_AUTH) => {
                Err(CertificateError::InvalidPurpose)
            }
            _ => Ok(()),
        }
    }

    fn is_signed_by(&self, signed: &Signed<'_>, issuer: &Certificate<'_>) -> bool {
        self.algorithms.iter().any(|&algorithm| {
            algorithm.signature_alg_id().as_ref() == signed.algorithm
                && issuer.has_signed(signed.content, signed.signature, algorithm)
        })
    }

    /// As in libpq, once there are lists, each issuer must have a current one.
    fn check_revocation(
        &self,
        subject: &Certificate<'_>,
        issuer: &Certificate<'_>,
    ) -> Result<(), CertificateError> {
        let mut is_known = self.revocation_lists.is_empty();
        for bytes in self.revocation_lists {
            let signed = Signed::parse(bytes).map_err(bad_encoding)?;
            let list = RevocationList::parse(signed.content).map_err(bad_encoding)?;
            if list.issuer != subject.fields.issuer || !self.is_signed_by(&signed, issuer) {
                continue;
            }
            if list.revoked.iter().any(|one| one.serial_number == subject.fields.serial_number) {
                return Err(CertificateError::Revoked);
            }
            is_known |= list.next_update.is_none_or(|next| self.now.as_secs() <= seconds(next));
        }
        if is_known { Ok(()) } else { Err(CertificateError::UnknownRevocationStatus) }
    }
}

struct RevocationList {
    issuer: Name,
    next_update: Option<Time>,
    revoked: Vec<RevokedCert>,
}

impl RevocationList {
    /// The library's own type for this needs a version, which OpenSSL leaves out by default.
    fn parse(content: &[u8]) -> der::Result<Self> {
        let mut reader = SliceReader::new(AnyRef::from_der(content)?.value())?;
        let _version: Option<u8> = reader.decode()?;
        let _algorithm: AnyRef<'_> = reader.decode()?;
        let issuer = reader.decode()?;
        let _this_update: Time = reader.decode()?;
        let next_update = reader.decode()?;
        let revoked: Option<Vec<RevokedCert>> = reader.decode()?;
        Ok(Self { issuer, next_update, revoked: revoked.unwrap_or_default() })
    }
}

fn seconds(time: Time) -> u64 {
    time.to_unix_duration().as_secs()
}

fn bad_encoding(_: der::Error) -> CertificateError {
    CertificateError::BadEncoding
}
