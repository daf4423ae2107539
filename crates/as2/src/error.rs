//! Why a message is refused, and why settings make no agreement.

use std::io;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub(crate) String);

#[derive(Debug, thiserror::Error)]
pub enum As2Error {
    #[error("the message is malformed: {0}")]
    Malformed(&'static str),
    #[error("the message uses {0}, which is not supported")]
    Unsupported(String),
    #[error("the message has less protection than was agreed: {0}")]
    TooWeak(String),
    #[error("the message is encrypted for none of our certificates")]
    OtherRecipient,
    #[error("the message's padding is wrong after decryption")]
    BadPadding,
    #[error("the signature is by none of the partner's certificates")]
    OtherSigner,
    #[error("the content differs from what was signed")]
    Altered,
    #[error("the message cannot be inflated")]
    BadCompression,
    #[error("the message inflates to more than input.http.max_size")]
    TooLarge,
    /// The partner is not told the cause. Whoever can tell one such failure from another can decrypt
    /// a message by sending changed copies of it.
    #[error("{0}")]
    AfterDecryption(Box<As2Error>),
    #[error(transparent)]
    Local(#[from] io::Error),
}

pub(crate) type As2Result<T> = Result<T, As2Error>;

impl As2Error {
    /// The word for it in an MDN.
    pub(crate) fn modifier(&self) -> &'static str {
        match self {
            Self::TooWeak(_) => "insufficient-message-security",
            Self::OtherRecipient | Self::BadPadding | Self::AfterDecryption(_) => {
                "decryption-failed"
            }
            Self::OtherSigner => "authentication-failed",
            Self::Altered => "integrity-check-failed",
            Self::BadCompression | Self::TooLarge => "decompression-failed",
            Self::Malformed(_) | Self::Unsupported(_) | Self::Local(_) => {
                "unexpected-processing-error"
            }
        }
    }

    /// What the partner may be told.
    pub fn public_text(&self) -> String {
        match self {
            Self::AfterDecryption(_) => {
                "the message cannot be decrypted, or what is inside lacks the agreed signature"
                    .into()
            }
            Self::Local(_) => "the message cannot be stored".into(),
            _ => self.to_string(),
        }
    }
}
