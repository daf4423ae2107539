//! The two sides of an AS2 connection, with their certificates, and what they have agreed.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use recordmill_settings::{As2Cipher, As2Digest, As2Partner, As2Station, Expanded, MdnMode};

use crate::digest::Digest;
use crate::error::SetupError;
use crate::keys::{Certificate, Identity};

const MAX_ID_LEN: usize = 128;

/// Our own side.
pub struct Station {
    pub id: String,
    /// There is at least one.
    pub(crate) identities: Vec<Identity>,
    pub(crate) url: Option<String>,
}

impl Station {
    pub fn load(settings: &As2Station, folder: &Path) -> Result<Self, SetupError> {
        if settings.certificate.is_empty() || settings.certificate.len() != settings.key.len() {
            return Err(SetupError("[as2] needs a certificate, and one key for each".into()));
        }
        let mut identities = Vec::new();
        for (certificate, key) in settings.certificate.iter().zip(settings.key.iter()) {
            let certificate = load_certificate(certificate, folder)?;
            identities.push(Identity::load(certificate, &folder.join(&key.text), &key.written)?);
        }
        let url = settings.url.as_ref().map(|url| url.text.clone());
        Ok(Self { id: checked_id(&settings.id)?, identities, url })
    }

    pub fn certificates(&self) -> impl Iterator<Item = &Certificate> {
        self.identities.iter().map(|identity| &identity.certificate)
    }

    pub(crate) fn signer(&self) -> &Identity {
        &self.identities[0]
    }
}

pub struct Agreement {
    pub station: Arc<Station>,
    pub partner: As2Partner,
    /// The partner's certificates. They are trusted because they are listed here, whoever has
    /// issued them.
    pub certificates: Vec<Certificate>,
}

impl Agreement {
    pub fn load(
        station: Arc<Station>,
        partner: &As2Partner,
        folder: &Path,
    ) -> Result<Self, SetupError> {
        checked_id(&partner.id)?;
        let is_protected = partner.sign != As2Digest::None || partner.encrypt != As2Cipher::None;
        if is_protected && partner.certificate.is_empty() {
            return Err(SetupError("name the partner's certificate in as2.certificate".into()));
        }
        if partner.mdn == MdnMode::Async && station.url.is_none() {
            return Err(SetupError(
                "an asynchronous MDN needs our own address, as `url` under [as2]".into(),
            ));
        }
        let certificates = partner.certificate.iter().map(|file| load_certificate(file, folder));
        Ok(Self {
            station,
            partner: partner.clone(),
            certificates: certificates.collect::<Result<_, _>>()?,
        })
    }

    /// The first certificate that is valid now, or else the first.
    pub(crate) fn recipient(&self, now: Timestamp) -> Option<&Certificate> {
        self.certificates.iter().find(|own| own.is_valid_at(now)).or(self.certificates.first())
    }

    pub(crate) fn name_of(&self, digest: Digest) -> String {
        let name = digest.short_name();
        let is_short = self.partner.short_digest_names || digest == Digest::Sha1;
        if is_short { name.into() } else { name.replace("sha", "sha-") }
    }
}

fn load_certificate(file: &Expanded, folder: &Path) -> Result<Certificate, SetupError> {
    Certificate::load(&folder.join(&file.text), &file.written)
}

fn checked_id(id: &str) -> Result<String, SetupError> {
    if !(1..=MAX_ID_LEN).contains(&id.len())
        || !id.bytes().all(|byte| (b' '..=b'~').contains(&byte))
    {
        return Err(SetupError(format!(
            "the AS2 id {id:?} must be 1 to {MAX_ID_LEN} printable ASCII characters"
        )));
    }
    Ok(id.into())
}
