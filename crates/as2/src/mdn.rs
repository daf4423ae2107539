//! Message disposition notifications: the receipts of AS2.

use std::io;
use std::path::Path;

use recordmill_settings::As2Digest;

use crate::agreement::Agreement;
use crate::content::Content;
use crate::digest::{Digest, Mic};
use crate::error::{As2Error, As2Result};
use crate::mime::{Entity, Headers};
use crate::outgoing::{MessageStamp, sign};

const MAX_REPORT_LEN: u64 = 64 << 10;
const MAX_TEXT_CHARACTERS: usize = 300;

/// Headers and a body in memory. As bytes, it is a MIME message that `openssl cms -verify` takes.
pub struct SmallMessage {
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl SmallMessage {
    pub fn to_bytes(&self) -> Vec<u8> {
        [&self.headers.to_bytes()[..], &self.body].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let (headers, len) = Headers::parse(bytes);
        Self { headers, body: bytes[len.unwrap_or(bytes.len())..].into() }
    }

    /// Keeps only the headers of AS2 and MIME, since the others may hold a token or a cookie.
    pub fn without_http_headers(mut self) -> Self {
        const KEPT: [&str; 7] = [
            "as2-from",
            "as2-to",
            "as2-version",
            "message-id",
            "date",
            "mime-version",
            "content-type",
        ];
        self.headers.0.retain(|(name, _)| KEPT.contains(&&*name.to_lowercase()));
        self
    }
}

/// How a message's sender wants its MDN.
pub struct MdnRequest {
    /// Whether the MDN is to be posted later. The address that the message names for that is never
    /// used.
    pub is_async: bool,
    is_signed: bool,
    pub(crate) digest_names: Vec<String>,
}

impl MdnRequest {
    pub fn of(headers: &Headers) -> Option<Self> {
        if headers.get("disposition-notification-to").is_empty() {
            return None;
        }
        let options = headers.get("disposition-notification-options").to_lowercase();
        let digests =
            options.split(';').find(|option| option.trim().starts_with("signed-receipt-micalg"));
        let names = digests.unwrap_or_default().split(',').skip(1);
        Some(Self {
            is_async: !headers.get("receipt-delivery-option").is_empty(),
            is_signed: options.contains("pkcs7-signature"),
            digest_names: names.map(|name| name.trim().into()).collect(),
        })
    }

    pub(crate) fn digest(&self) -> Option<Digest> {
        self.digest_names.iter().find_map(|name| Digest::from_name(name))
    }
}

/// Answers the message that has these headers.
pub fn write_mdn(
    agreement: &Agreement,
    original: &Headers,
    outcome: Result<&Mic, &As2Error>,
    stamp: &MessageStamp,
) -> io::Result<SmallMessage> {
    let mut fields = Headers::default();
    fields.add("Reporting-UA", "recordmill");
    for name in ["Original-Recipient", "Final-Recipient"] {
        fields.add(name, &format!("rfc822; {}", agreement.station.id));
    }
    fields.add("Original-Message-ID", original.get("message-id"));
    let processed = "automatic-action/MDN-sent-automatically; processed";
    let text = match outcome {
        Ok(mic) => {
            fields.add("Disposition", processed);
            fields.add("Received-Content-MIC", &mic.to_string());
            "The message has been received and stored. This says nothing of its content.".into()
        }
        Err(error) => {
            fields.add("Disposition", &format!("{processed}/error: {}", error.modifier()));
            format!("Refused: {}.", error.public_text())
        }
    };

    let boundary = format!("report-{}", stamp.token);
    let part_start = |media_type| {
        format!(
            "--{boundary}\r\nContent-Type: {media_type}\r\nContent-Transfer-Encoding: 7bit\r\n\r\n"
        )
    };
    let start = format!(
        "{}{text}\r\n\r\n{}",
        part_start("text/plain"),
        part_start("message/disposition-notification")
    );
    let body = Content::of_bytes(fields.to_bytes())
        .between(start.as_bytes(), format!("--{boundary}--\r\n").as_bytes());
    let mut entity = Entity { headers: Headers::default(), body };
    let media_type =
        format!("multipart/report; report-type=disposition-notification; boundary=\"{boundary}\"");
    entity.headers.add("Content-Type", &media_type);
    if let Some(request) = MdnRequest::of(original).filter(|request| request.is_signed) {
        entity = sign(agreement, &entity, request.digest().unwrap_or(Digest::Sha256), stamp)?.0;
    }

    let mut headers = stamp.headers(agreement);
    headers.add("Subject", "Message disposition notification");
    headers.0.extend(entity.headers.0);
    Ok(SmallMessage { headers, body: entity.body.start(u64::MAX)? })
}

/// A partner's MDN. If it has a signature, that has been verified.
pub struct Mdn {
    pub original_id: String,
    is_signed: bool,
    /// What follows the mode, as in `processed/error: decryption-failed`.
    disposition: String,
    mic: String,
    /// The part for people.
    text: String,
}

/// Why an MDN does not prove that a message has arrived.
#[derive(Debug, thiserror::Error)]
pub enum MdnFault {
    /// What such an MDN says is quoted, since a partner that refuses a message often cannot sign.
    #[error("its MDN is not signed, and says {0:?}")]
    Unsigned(String),
    #[error("its MDN is for another message, {0:?}")]
    OtherMessage(String),
    #[error("its MDN says {0:?}")]
    Refused(String),
    #[error("its MDN has the MIC {0:?}, so the partner has other content than was sent")]
    OtherContent(String),
}

impl Mdn {
    pub(crate) fn parse(report: &Entity, is_signed: bool, scratch: &Path) -> As2Result<Self> {
        let mut fields = None;
        let mut text = String::new();
        for part in report.parts()? {
            let entity = Entity::parse(&part)?;
            let body = entity.decoded(scratch)?.start(MAX_REPORT_LEN)?;
            if entity.headers.media_type() == "message/disposition-notification" {
                fields = Some(Headers::parse(body.trim_ascii_start()).0);
            } else if text.is_empty() {
                text =
                    String::from_utf8_lossy(&body).split_whitespace().collect::<Vec<_>>().join(" ");
            }
        }
        let fields = fields.ok_or(As2Error::Malformed("its report has no disposition"))?;
        let disposition = fields.get("disposition");
        Ok(Self {
            original_id: fields.get("original-message-id").into(),
            is_signed,
            disposition: disposition
                .split_once(';')
                .map_or(disposition, |(_, rest)| rest)
                .trim()
                .into(),
            mic: fields.get("received-content-mic").into(),
            text: text.chars().take(MAX_TEXT_CHARACTERS).collect(),
        })
    }

    /// The id as we write it, whether the partner has kept its brackets or not.
    pub fn message_id(&self) -> String {
        format!("<{}>", self.original_id.trim_matches(['<', '>']))
    }

    /// Whether it says that the partner has had the message before. Such an MDN may lack its MIC.
    pub fn is_of_repeat(&self) -> bool {
        let disposition = self.normalized_disposition();
        disposition.starts_with("processed/warning") && disposition.contains("duplicate")
    }

    /// The disposition in lower case and without blanks, since peers differ in both.
    fn normalized_disposition(&self) -> String {
        self.disposition.to_lowercase().replace(' ', "")
    }

    /// Returns a summary of it, if its signature, message id, disposition and MIC all hold.
    pub fn judge(
        &self,
        agreement: &Agreement,
        message_id: &str,
        mics: &[Mic],
    ) -> Result<String, MdnFault> {
        let must_be_signed = agreement.partner.sign != As2Digest::None;
        let quote = || format!("{} ({})", self.disposition, self.text);
        if must_be_signed && !self.is_signed {
            return Err(MdnFault::Unsigned(quote()));
        }
        if self.message_id() != message_id {
            return Err(MdnFault::OtherMessage(self.original_id.clone()));
        }
        let disposition = self.normalized_disposition();
        let is_processed =
            disposition == "processed" || disposition.starts_with("processed/warning");
        if !is_processed || disposition.contains(",error") {
            return Err(MdnFault::Refused(quote()));
        }
        // Peers give no MIC for a message that is not signed.
        let may_lack_mic = self.is_of_repeat() || !must_be_signed;
        let has_our_mic =
            Mic::parse(&self.mic).is_some_and(|mic| mics.iter().any(|own| own.equals(&mic)));
        if !(has_our_mic || self.mic.is_empty() && may_lack_mic) {
            return Err(MdnFault::OtherContent(self.mic.clone()));
        }
        let signed = if self.is_signed { "signed" } else { "unsigned" };
        let mic = if self.mic.is_empty() { String::new() } else { format!(", MIC {}", self.mic) };
        Ok(format!("{signed} MDN for {message_id}: {}{mic}", self.disposition))
    }
}
