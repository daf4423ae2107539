//! Makes the hashes by which the journal knows a message again. What is hashed must never change.

use std::collections::HashMap;

use recordmill_partners::{Envelope, MessageContent};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

use crate::journal::MessageIdentity;

/// Within one input, a message is compared with at most so many before it.
const MAX_SEEN: usize = 100_000;

/// What the messages of one envelope share.
#[derive(Clone, Copy)]
pub(super) struct EnvelopeHashes {
    pub key: u128,
    /// The hash of the message's type and of the parties' inner addresses.
    addressing: u64,
    group: u64,
}

impl EnvelopeHashes {
    pub fn of(job: &str, envelope: &Envelope) -> Option<Self> {
        // A partner's keys have the order of its numbers, so that they lie together in the journal.
        let (parties, number) = envelope.interchange_key()?;
        let parties = xxh3_64_with_seed(parties.as_bytes(), xxh3_64(job.as_bytes()));
        let number = number.parse().unwrap_or_else(|_| xxh3_64(number.as_bytes()));
        let key = u128::from(parties) << 64 | u128::from(number);
        let message_type = xxh3_64_with_seed(envelope.message_type.as_bytes(), 0);
        let group = xxh3_64_with_seed(envelope.group_number.as_bytes(), message_type);
        let addressing = xxh3_64_with_seed(envelope.inner_addresses().as_bytes(), message_type);
        Some(Self { key, addressing, group })
    }
}

/// How often the same content has come under the same key.
struct Occurrences {
    interchange: u64,
    in_interchange: u32,
    /// The most that any earlier interchange had.
    before: u32,
}

#[derive(Default)]
pub(super) struct Identifier {
    seen: HashMap<u128, Occurrences, foldhash::fast::RandomState>,
    /// The first interchange that has had each key.
    keys: HashMap<u128, u64, foldhash::fast::RandomState>,
}

impl Identifier {
    /// Notes an interchange's key, and returns whether an earlier one of this input has had it.
    pub fn repeats_key(&mut self, key: u128, interchange: u64) -> bool {
        if self.keys.len() >= MAX_SEEN {
            self.keys.clear();
        }
        *self.keys.entry(key).or_insert(interchange) != interchange
    }

    /// Also returns whether an earlier interchange of this input has the message.
    ///
    /// Equal messages in one interchange, such as two equal payments, are told apart by their order.
    pub fn identify(
        &mut self,
        hashes: EnvelopeHashes,
        interchange: u64,
        reference: &str,
        content: MessageContent,
    ) -> (MessageIdentity, bool) {
        if self.seen.len() >= MAX_SEEN {
            self.seen.clear();
        }
        let parts = [hashes.key, hashes.addressing.into(), content.body].map(u128::to_le_bytes);
        let hash = xxh3_128(parts.as_flattened());
        let seen = self.seen.entry(hash).or_insert(Occurrences {
            interchange,
            in_interchange: 0,
            before: 0,
        });
        if seen.interchange != interchange {
            let before = seen.before.max(seen.in_interchange);
            *seen = Occurrences { interchange, in_interchange: 0, before };
        }
        seen.in_interchange = seen.in_interchange.saturating_add(1);
        let identity = MessageIdentity {
            key: hashes.key,
            fingerprint: hash.wrapping_add(seen.in_interchange.into()),
            reference: xxh3_64_with_seed(reference.as_bytes(), hashes.group),
            document: content.document,
            headers: content.headers,
        };
        (identity, seen.in_interchange <= seen.before)
    }
}
