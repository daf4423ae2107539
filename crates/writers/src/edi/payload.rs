//! Binary payloads: the data of X12's BIN and BDS, and the objects of EDIFACT's packages.
//!
//! A record has a payload as text under its key, or as Base64 under that key with `_base64`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use recordmill_core::quoted;

use super::settings::EdiStandard;
use crate::error::Refusal;

/// Where a segment's payload is written.
#[derive(Clone, Copy)]
pub(super) enum PayloadPlace {
    /// In this element, the last, with its length in the element before it.
    Element(usize),
    /// Straight after the segment's terminator.
    AfterSegment,
}

pub(super) struct Payload {
    pub place: PayloadPlace,
    pub bytes: Vec<u8>,
}

/// How a segment takes a payload.
#[derive(Clone, Copy)]
pub(super) struct PayloadSlot {
    key: &'static [u8],
    pub place: PayloadPlace,
}

impl PayloadSlot {
    pub const EDIFACT: Self = Self { key: b"data", place: PayloadPlace::AfterSegment };

    /// The slot of the segment `tag`, if that can have a payload.
    pub fn of(standard: EdiStandard, tag: &[u8]) -> Option<Self> {
        match standard {
            EdiStandard::Edifact => Some(Self::EDIFACT),
            EdiStandard::X12 => match tag {
                b"BIN" => Some(Self { key: b"BIN02", place: PayloadPlace::Element(2) }),
                b"BDS" => Some(Self { key: b"BDS03", place: PayloadPlace::Element(3) }),
                _ => None,
            },
        }
    }

    /// The payload's bytes, or `None` if this field is not the payload.
    pub fn decode(self, key: &[u8], value: &[u8]) -> Result<Option<Vec<u8>>, Refusal> {
        match key.strip_prefix(self.key) {
            Some(b"") => Ok(Some(value.into())),
            Some(b"_base64") => match STANDARD.decode(value) {
                Ok(bytes) => Ok(Some(bytes)),
                Err(_) => Err(Refusal::value(format!("{} holds no Base64", quoted(key)))),
            },
            _ => Ok(None),
        }
    }
}
