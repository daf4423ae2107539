//! Posts AS2 messages and asynchronous MDNs, and decides by an MDN whether a message has arrived.

use std::io::{self, Read};
use std::time::Duration;

use jiff::Timestamp;
use recordmill_as2::{
    Agreement, As2Error, Content, Document, Headers, Mdn, MdnFault, MessageStamp, Mic, Opened,
    SmallMessage, compose, open,
};
use recordmill_settings::{self as settings, Expanded, MdnMode};
use serde::{Deserialize, Serialize};

use crate::http::{HttpSetupError, HttpTransport};
use crate::transport::{
    OutgoingDocument, Progress, Receipt, RetryAdvice, SendError, Sent, Transport,
};

/// A partner may process a message before it answers.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_MDN_DEADLINE: Duration = Duration::from_secs(3600);
pub const MAX_MDN_LEN: u64 = 1 << 20;

/// An address of a partner's.
pub struct As2Endpoint(HttpTransport);

impl As2Endpoint {
    pub fn new(url: &Expanded, timeout: Option<Duration>) -> Result<Self, HttpSetupError> {
        let http = settings::Http {
            url: url.clone(),
            method: None,
            headers: Default::default(),
            timeout: None,
        };
        HttpTransport::new(&http, timeout.or(Some(DEFAULT_TIMEOUT))).map(Self)
    }

    /// Returns the answer, if its status is 2xx. The length is stated, since some peers refuse chunks.
    pub fn post(
        &self,
        headers: &Headers,
        body: &Content,
        now: u64,
    ) -> Result<SmallMessage, SendError> {
        let mut response = self.0.post(&headers.0, &mut body.reader(), body.size(), now)?;
        let text = |value: &[u8]| String::from_utf8_lossy(value).into_owned();
        let headers = response
            .headers()
            .iter()
            .map(|(name, value)| (name.to_string(), text(value.as_bytes())));
        let mut answer = SmallMessage { headers: Headers(headers.collect()), body: Vec::new() };
        let mut reader = response.body_mut().as_reader().take(MAX_MDN_LEN);
        reader.read_to_end(&mut answer.body).map_err(SendError::transient)?;
        Ok(answer.without_http_headers())
    }
}

/// What is journalled before a message is sent, since its MDN may come before the POST has returned.
#[derive(Serialize, Deserialize)]
struct MessageNote {
    /// The journal finds the delivery by it.
    message_id: String,
    token: String,
    seconds: i64,
    mics: Vec<String>,
    /// An MDN has had the wrong MIC. That the partner knows the message then proves nothing.
    is_disputed: bool,
}

impl MessageNote {
    fn load(progress: &dyn Progress) -> io::Result<Option<Self>> {
        Ok(progress.load()?.and_then(|note| serde_json::from_str(&note).ok()))
    }

    fn save(&self, progress: &dyn Progress) -> io::Result<()> {
        progress.save(Some(&serde_json::to_string(self)?))
    }
}

/// Judges the MDN for the delivery of this `progress`, and notes what its next attempt must know.
pub fn settle(
    agreement: &Agreement,
    mdn: &Mdn,
    progress: &dyn Progress,
) -> io::Result<Result<String, MdnFault>> {
    let Some(mut note) = MessageNote::load(progress)? else {
        return Ok(Err(MdnFault::OtherMessage(mdn.original_id.clone())));
    };
    let mics: Vec<Mic> = note.mics.iter().filter_map(|mic| Mic::parse(mic)).collect();
    let mut verdict = mdn.judge(agreement, &note.message_id, &mics);
    if verdict.is_ok() && note.is_disputed && mdn.is_of_repeat() {
        verdict = Err(MdnFault::OtherContent("of its first answer".into()));
    }
    match &verdict {
        // Under its old id, the partner might take the next attempt for a repeat.
        Err(MdnFault::Refused(_)) => progress.save(None)?,
        Err(MdnFault::OtherContent(_)) => {
            note.is_disputed = true;
            note.save(progress)?;
        }
        Ok(_) | Err(MdnFault::Unsigned(_) | MdnFault::OtherMessage(_)) => {}
    }
    Ok(verdict)
}

#[derive(Debug, thiserror::Error)]
enum AnswerError {
    #[error("its answer is no MDN; if it sends none, set as2.mdn = \"none\"")]
    NoMdn,
    #[error("its MDN cannot be trusted: {0}; check as2.certificate")]
    Untrusted(As2Error),
}

pub struct As2Transport {
    pub agreement: Agreement,
    pub endpoint: As2Endpoint,
}

impl As2Transport {
    fn judge_answer(
        &self,
        answer: SmallMessage,
        document: &OutgoingDocument<'_>,
    ) -> Result<Receipt, SendError> {
        let body = Content::of_bytes(answer.body.clone());
        let mdn = match open(&self.agreement, &answer.headers, body, MAX_MDN_LEN, document.scratch)
        {
            Ok(Opened::Mdn(mdn)) => mdn,
            Err(cause) if answer.headers.media_type().starts_with("multipart/") => {
                return Err(SendError::transient(AnswerError::Untrusted(cause)));
            }
            Ok(Opened::Document(_)) | Err(_) => {
                return Err(SendError::transient(AnswerError::NoMdn));
            }
        };
        match settle(&self.agreement, &mdn, document.progress).map_err(SendError::transient)? {
            Ok(text) => Ok(Receipt { text, document: Some(answer.to_bytes()) }),
            Err(fault @ (MdnFault::Refused(_) | MdnFault::OtherContent(_))) => {
                Err(SendError::new(fault, RetryAdvice::Never))
            }
            Err(fault) => Err(SendError::transient(fault)),
        }
    }
}

/// Partners route by these types. An acknowledgement's output knows only that it is text.
fn media_type_of<'a>(content: &Content, stated: &'a str) -> io::Result<&'a str> {
    Ok(match &content.start(3)?[..] {
        b"ISA" => "application/edi-x12",
        b"UNA" | b"UNB" => "application/edifact",
        _ => stated,
    })
}

impl Transport for As2Transport {
    fn send(&mut self, document: OutgoingDocument<'_>, now: u64) -> Result<Sent, SendError> {
        let prepare = || -> io::Result<_> {
            let earlier = MessageNote::load(document.progress)?;
            let time = |seconds| Timestamp::from_second(seconds).map_err(io::Error::other);
            let stamp = match &earlier {
                Some(note) => MessageStamp { token: note.token.clone(), time: time(note.seconds)? },
                None => MessageStamp::new(time((now / 1000) as i64)?)?,
            };
            let content = Content::of_file(document.body.try_clone()?)?;
            let media_type = media_type_of(&content, document.media_type)?;
            let payload = Document { content, name: document.name, media_type };
            let message = compose(&self.agreement, payload, &stamp, document.scratch)?;
            let note = MessageNote {
                message_id: stamp.message_id(),
                seconds: stamp.time.as_second(),
                token: stamp.token,
                mics: message.mics.iter().map(Mic::to_string).collect(),
                is_disputed: earlier.is_some_and(|note| note.is_disputed),
            };
            note.save(document.progress)?;
            Ok((message, note.message_id))
        };
        let (message, message_id) = prepare().map_err(SendError::transient)?;
        let answer = self.endpoint.post(&message.headers, &message.body, now)?;
        let partner = &self.agreement.partner;
        match partner.mdn {
            MdnMode::None => {
                Ok(Sent::Taken(format!("{message_id} was posted; no MDN was asked for").into()))
            }
            // Some partners answer at once, whatever was asked.
            MdnMode::Async if !answer.headers.media_type().starts_with("multipart/") => {
                Ok(Sent::ReceiptAwaited(
                    partner.mdn_deadline.map_or(DEFAULT_MDN_DEADLINE, |period| period.0),
                ))
            }
            MdnMode::Sync | MdnMode::Async => self.judge_answer(answer, &document).map(Sent::Taken),
        }
    }

    fn check(&mut self) -> Result<String, SendError> {
        self.endpoint.0.check()
    }
}
