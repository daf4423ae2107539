//! Makes and opens AS2 messages (RFC 4130 and 5402) and their receipts, called MDNs.
//!
//! Internal to `recordmill`, with no stable API. Nothing here touches the network or the journal.
//!
//! | Module | Its task |
//! |---|---|
//! | `outgoing` | Compresses, signs and encrypts a document |
//! | `incoming` | Takes those layers off, and checks them against the agreement |
//! | `mdn` | Writes and judges receipts |
//! | `agreement`, `keys` | Who the two sides are, and what they have agreed |
//! | `mime`, `cms` | The two formats that a message is made of |
//!
//! A document is never held in memory: each layer is a range of a temporary file. The formats are
//! read here since the libraries for them do not stream. All cryptography is that of `ring` and RustCrypto.

mod agreement;
mod cms;
mod content;
mod digest;
mod error;
mod incoming;
mod keys;
mod mdn;
mod mime;
mod outgoing;

pub use agreement::{Agreement, Station};
pub use content::Content;
pub use digest::Mic;
pub use error::{As2Error, SetupError};
pub use incoming::{Opened, Payload, open};
pub use keys::{Certificate, NewIdentity};
pub use mdn::{Mdn, MdnFault, MdnRequest, SmallMessage, write_mdn};
pub use mime::Headers;
pub use outgoing::{Document, MessageStamp, OutgoingMessage, compose};
