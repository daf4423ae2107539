//! Takes the layers off a message, in whichever order the partner has put them on.

use std::path::Path;

use recordmill_settings::{As2Cipher, As2Digest};

use crate::agreement::Agreement;
use crate::cms::ber::{BerReader, MAX_ELEMENT_LEN};
use crate::cms::{self, COMPRESSED_DATA, ENVELOPED_DATA, compressed, enveloped, signed};
use crate::content::Content;
use crate::digest::{Digest, LineBreaks, Mic};
use crate::error::{As2Error, As2Result};
use crate::mdn::{Mdn, MdnRequest};
use crate::mime::{Entity, Headers};

/// Encrypted, compressed, signed and compressed again.
const MAX_LAYERS: usize = 4;

pub enum Opened {
    Document(Payload),
    Mdn(Mdn),
}

pub struct Payload {
    pub content: Content,
    /// The file name as the partner gives it, which must not be trusted.
    pub name: Option<String>,
    pub mic: Mic,
}

/// Opens a message or an MDN, and refuses it if it has less protection than was agreed.
pub fn open(
    agreement: &Agreement,
    headers: &Headers,
    body: Content,
    max_len: u64,
    scratch: &Path,
) -> Result<Opened, As2Error> {
    let mut opener = Opener {
        agreement,
        request: MdnRequest::of(headers),
        entity: Entity { headers: headers.clone(), body: body.clone() },
        checked: body,
        signature_mic: None,
        is_decrypted: false,
        max_len,
        scratch,
    };
    opener.open().map_err(|error| match error {
        As2Error::Local(_) | As2Error::AfterDecryption(_) => error,
        _ if opener.is_decrypted => As2Error::AfterDecryption(error.into()),
        _ => error,
    })
}

struct Opener<'a> {
    agreement: &'a Agreement,
    request: Option<MdnRequest>,
    /// The message without the layers that have been taken off so far.
    entity: Entity,
    /// The bytes that the MIC of an unsigned message is of.
    checked: Content,
    signature_mic: Option<Mic>,
    is_decrypted: bool,
    max_len: u64,
    scratch: &'a Path,
}

impl Opener<'_> {
    fn open(&mut self) -> As2Result<Opened> {
        for _ in 0..=MAX_LAYERS {
            self.checked = match &*self.entity.headers.media_type() {
                "application/pkcs7-mime" | "application/x-pkcs7-mime" => self.open_cms()?,
                "multipart/signed" => self.verify()?,
                _ => return self.finish(),
            };
            self.entity = Entity::parse(&self.checked)?;
        }
        Err(As2Error::Malformed("it has too many layers"))
    }

    fn open_cms(&mut self) -> As2Result<Content> {
        let Agreement { station, partner, .. } = self.agreement;
        let mut reader = BerReader::new(self.cms_bytes()?.reader());
        match cms::enter_content_info(&mut reader)? {
            ENVELOPED_DATA => {
                let content = enveloped::decrypt(
                    &mut reader,
                    &station.identities,
                    partner.encrypt,
                    self.scratch,
                )?;
                self.is_decrypted = true;
                Ok(content)
            }
            COMPRESSED_DATA => compressed::inflate(&mut reader, self.max_len, self.scratch),
            other => Err(As2Error::Unsupported(format!("CMS of the type {other}"))),
        }
    }

    /// Some peers name base64 among the HTTP headers, and send binary.
    fn cms_bytes(&self) -> As2Result<Content> {
        let is_binary = self.entity.body.start(1)? == [cms::ber::SEQUENCE];
        if is_binary { Ok(self.entity.body.clone()) } else { self.entity.decoded(self.scratch) }
    }

    fn verify(&mut self) -> As2Result<Content> {
        let [part, signature] = &self.entity.parts()?[..] else {
            return Err(As2Error::Malformed("it has not one signed part and one signature"));
        };
        let signature = Entity::parse(signature)?.decoded(self.scratch)?.start(MAX_ELEMENT_LEN)?;
        let mut forms = vec![LineBreaks::AsTheyAre];
        if Entity::parse(part)?.headers.transfer_encoding() != "binary" {
            forms.push(LineBreaks::AllCrlf);
        }
        let (digest, hash) =
            signed::verify(&signature, part, &forms, &self.agreement.certificates)?;
        if digest.setting() < self.agreement.partner.sign {
            return Err(As2Error::TooWeak(format!("it is signed with {}", digest.short_name())));
        }
        self.signature_mic = Some(Mic::new(hash, &self.name_of(digest)));
        Ok(part.clone())
    }

    /// The digest's name for the MDN, in the partner's own spelling if its request has one.
    fn name_of(&self, digest: Digest) -> String {
        let mut names = self.request.iter().flat_map(|request| &request.digest_names);
        let asked = names.find(|name| Digest::from_name(name) == Some(digest));
        asked.cloned().unwrap_or_else(|| self.agreement.name_of(digest))
    }

    fn finish(&self) -> As2Result<Opened> {
        let partner = &self.agreement.partner;
        let media_type = self.entity.headers.media_type();
        let lacks_signature = partner.sign != As2Digest::None && self.signature_mic.is_none();
        // An encrypted report without the agreed signature must be refused like a message that
        // cannot be decrypted. Otherwise the answer would tell whether the decryption has worked.
        if media_type == "multipart/report" && !(lacks_signature && self.is_decrypted) {
            return Mdn::parse(&self.entity, self.signature_mic.is_some(), self.scratch)
                .map(Opened::Mdn);
        }
        if partner.encrypt != As2Cipher::None && !self.is_decrypted {
            return Err(As2Error::TooWeak("it is not encrypted".into()));
        }
        if lacks_signature {
            return Err(As2Error::TooWeak("it is not signed".into()));
        }
        if media_type.starts_with("multipart/") {
            return Err(As2Error::Unsupported("several attachments".into()));
        }
        let mic = match &self.signature_mic {
            Some(mic) => mic.clone(),
            None => {
                let digest =
                    self.request.as_ref().and_then(MdnRequest::digest).unwrap_or(Digest::Sha1);
                Mic::new(digest.of(&self.checked, LineBreaks::AsTheyAre)?, &self.name_of(digest))
            }
        };
        let content = self.entity.decoded(self.scratch)?;
        Ok(Opened::Document(Payload { content, name: self.entity.headers.file_name(), mic }))
    }
}
