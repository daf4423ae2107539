//! Makes the message for a document: compressed, then signed, then encrypted, as far as was agreed.

use std::io;
use std::path::Path;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimePrinter;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use recordmill_settings::MdnMode;

use crate::agreement::Agreement;
use crate::cms::enveloped::Cipher;
use crate::cms::{compressed, enveloped, signed};
use crate::content::Content;
use crate::digest::{Digest, LineBreaks, Mic};
use crate::mime::{Entity, Headers, base64_lines, quoted};

/// All that varies between two messages of one document, apart from their encryption. With the same
/// stamp, the signed bytes and the MIC are the same, as a resend's must be.
#[derive(Clone)]
pub struct MessageStamp {
    /// Random hexadecimal digits.
    pub token: String,
    pub time: Timestamp,
}

impl MessageStamp {
    pub fn new(time: Timestamp) -> io::Result<Self> {
        let random = || getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()));
        Ok(Self { token: format!("{:016x}{:016x}", random()?, random()?), time })
    }

    pub fn message_id(&self) -> String {
        format!("<{}@recordmill>", self.token)
    }

    /// The headers that every message and every MDN has.
    pub(crate) fn headers(&self, agreement: &Agreement) -> Headers {
        let mut headers = Headers::default();
        headers.add("AS2-Version", "1.1");
        headers.add_as2_id("AS2-From", &agreement.station.id);
        headers.add_as2_id("AS2-To", &agreement.partner.id);
        headers.add("Message-ID", &self.message_id());
        let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&self.time);
        headers.add("Date", &date.unwrap_or_default());
        headers.add("MIME-Version", "1.0");
        headers
    }
}

pub struct Document<'a> {
    pub content: Content,
    pub name: &'a str,
    pub media_type: &'a str,
}

pub struct OutgoingMessage {
    pub headers: Headers,
    pub body: Content,
    /// The MDN must have one of these. For an unsigned message, the partner chooses the algorithm.
    pub mics: Vec<Mic>,
}

pub fn compose(
    agreement: &Agreement,
    document: Document<'_>,
    stamp: &MessageStamp,
    scratch: &Path,
) -> io::Result<OutgoingMessage> {
    let partner = &agreement.partner;
    let cipher = Cipher::of_setting(partner.encrypt).zip(agreement.recipient(stamp.time));
    let mut entity = binary_entity(document.media_type, document.name, document.content);
    let is_wrapped = partner.compress || cipher.is_some();
    let checked = if is_wrapped { entity.to_content() } else { entity.body.clone() };
    if partner.compress {
        let body = compressed::compress(&entity.to_content(), scratch)?;
        entity = binary_entity(
            "application/pkcs7-mime; smime-type=compressed-data; name=smime.p7z",
            "smime.p7z",
            body,
        );
    }

    let mut mics = Vec::new();
    if let Some(digest) = Digest::of_setting(partner.sign) {
        let (signed, mic) = sign(agreement, &entity, digest, stamp)?;
        entity = signed;
        mics.push(mic);
    } else if partner.mdn != MdnMode::None {
        for digest in [Digest::Sha256, Digest::Sha1] {
            mics.push(Mic::new(digest.of(&checked, LineBreaks::AsTheyAre)?, digest.short_name()));
        }
    }
    if let Some((cipher, recipient)) = cipher {
        let body = enveloped::encrypt(&entity.to_content(), cipher, recipient, scratch)?;
        entity = binary_entity(
            "application/pkcs7-mime; smime-type=enveloped-data; name=smime.p7m",
            "smime.p7m",
            body,
        );
    }

    let mut headers = stamp.headers(agreement);
    headers.add("Subject", &ascii_name(document.name));
    add_mdn_request(agreement, &mut headers);
    headers.0.extend(entity.headers.0);
    Ok(OutgoingMessage { headers, body: entity.body, mics })
}

/// A file name for a header, which can hold only ASCII.
fn ascii_name(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii(), "_")
}

/// Makes an attachment. Unless it is marked `binary`, a receiver would hash other line breaks than
/// were sent.
fn binary_entity(media_type: &str, name: &str, body: Content) -> Entity {
    let mut disposition = format!("attachment; filename={}", quoted(&ascii_name(name)));
    if !name.is_ascii() {
        disposition +=
            &format!("; filename*=UTF-8''{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
    }
    let mut headers = Headers::default();
    headers.add("Content-Type", media_type);
    headers.add("Content-Transfer-Encoding", "binary");
    headers.add("Content-Disposition", &disposition);
    Entity { headers, body }
}

fn add_mdn_request(agreement: &Agreement, headers: &mut Headers) {
    let partner = &agreement.partner;
    if partner.mdn == MdnMode::None {
        return;
    }
    // The value is never used, but some peers want a mail address.
    headers.add("Disposition-Notification-To", "as2@recordmill.invalid");
    if let Some(digest) = Digest::of_setting(partner.sign) {
        let options = format!(
            "signed-receipt-protocol=optional, pkcs7-signature; signed-receipt-micalg=optional, {}",
            agreement.name_of(digest)
        );
        headers.add("Disposition-Notification-Options", &options);
    }
    if partner.mdn == MdnMode::Async
        && let Some(url) = &agreement.station.url
    {
        headers.add("Receipt-Delivery-Option", url);
    }
}

/// Puts the entity and its signature into a `multipart/signed`.
pub(crate) fn sign(
    agreement: &Agreement,
    entity: &Entity,
    digest: Digest,
    stamp: &MessageStamp,
) -> io::Result<(Entity, Mic)> {
    let part = entity.to_content();
    let hash = digest.of(&part, LineBreaks::AsTheyAre)?;
    let signature = signed::sign(&hash, digest, agreement.station.signer(), stamp.time)?;
    let boundary = format!("signed-{}", stamp.token);
    let ending = format!(
        "\r\n--{boundary}\r\n\
         Content-Type: application/pkcs7-signature; name=smime.p7s\r\n\
         Content-Transfer-Encoding: base64\r\n\
         Content-Disposition: attachment; filename=smime.p7s\r\n\r\n\
         {}\r\n--{boundary}--\r\n",
        base64_lines(&signature)
    );
    let name = agreement.name_of(digest);
    let media_type = format!(
        "multipart/signed; protocol=\"application/pkcs7-signature\"; micalg={name}; boundary=\"{boundary}\""
    );
    let mut headers = Headers::default();
    headers.add("Content-Type", &media_type);
    let body = part.between(format!("--{boundary}\r\n").as_bytes(), ending.as_bytes());
    Ok((Entity { headers, body }, Mic::new(hash, &name)))
}
