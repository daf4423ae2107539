//! Who has sent a message to whom, in the same terms for EDIFACT, X12 and IDoc.

use std::fmt;

use recordmill_core::{Format, JsonCursor, JsonKind};
use serde::{Deserialize, Serialize};

/// What the headers say of a message, apart from its own reference. A value that is absent is empty.
///
/// A document of another type has only its `format` and its `file`.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Envelope {
    pub format: Option<Format>,
    pub file: String,
    pub sender: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub sender_qualifier: String,
    pub receiver: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub receiver_qualifier: String,
    /// The routing addresses and sub-addresses in UNB02 and UNB03, each after its key.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub routing: String,
    /// ISA13, UNB05 or DOCNUM.
    pub control_number: String,
    pub is_test: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group_sender: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group_receiver: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group_number: String,
    #[serde(rename = "type")]
    pub message_type: String,
    pub version: String,
    /// An IDoc's IDOCTYP, which people take both for its type and for its version.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub idoc_type: String,
}

impl Envelope {
    pub fn of_document(format: Option<Format>, file: &str) -> Self {
        Self { format, file: file.into(), ..Self::default() }
    }

    /// Takes the members of a record's `envelope`, or of its first segment.
    pub(crate) fn read_members(&mut self, object: &[u8]) {
        for_each_member(object, |key, value| self.set(key, String::from_utf8_lossy(value).trim()));
    }

    fn set(&mut self, key: &[u8], value: &str) {
        let field = match key {
            b"ISA06" | b"UNB02" | b"UIB06" | b"SNDPRN" => &mut self.sender,
            b"ISA05" | b"UNB02_2" | b"UIB06_2" | b"SNDPRT" => &mut self.sender_qualifier,
            b"ISA08" | b"UNB03" | b"UIB07" | b"RCVPRN" => &mut self.receiver,
            b"ISA07" | b"UNB03_2" | b"UIB07_2" | b"RCVPRT" => &mut self.receiver_qualifier,
            b"ISA13" | b"UNB05" | b"DOCNUM" => &mut self.control_number,
            b"GS02" | b"UNG02" => &mut self.group_sender,
            b"GS03" | b"UNG03" => &mut self.group_receiver,
            b"GS06" | b"UNG05" => &mut self.group_number,
            b"ST01" | b"UNH02" | b"UIH01" | b"MESTYP" => &mut self.message_type,
            b"GS08" | b"UNH02_2" | b"UIH01_2" | b"DOCREL" => &mut self.version,
            b"ST03" if value.starts_with("00") => &mut self.version,
            b"IDOCTYP" => &mut self.idoc_type,
            b"UNH02_3" | b"UIH01_3" => {
                self.version += &format!(".{value}");
                return;
            }
            b"UNB02_3" | b"UNB02_4" | b"UNB03_3" | b"UNB03_4" => {
                self.routing += &format!("{}={value} ", String::from_utf8_lossy(key));
                return;
            }
            b"ISA15" => {
                self.is_test = is_test_usage(value);
                return;
            }
            b"UNB11" | b"UIB10" | b"TEST" => {
                self.is_test = !matches!(value, "" | "0");
                return;
            }
            b"tag" if value == "TA1" => &mut self.message_type,
            _ => return,
        };
        value.clone_into(field);
    }

    /// Whether it is that of a 997, 999, TA1 or CONTRL.
    pub fn is_acknowledgement(&self) -> bool {
        self.format != Some(Format::Idoc)
            && matches!(&*self.message_type, "997" | "999" | "TA1" | "CONTRL")
    }

    /// What a resent message shares with the first, besides its content: its parties and its
    /// control number. Without a number there is none, and senders give an IDoc only zeros where SAP is to number it.
    pub fn interchange_key(&self) -> Option<(String, &str)> {
        let number = self.control_number.trim_start_matches('0');
        if self.control_number.is_empty() || number.is_empty() && self.format == Some(Format::Idoc)
        {
            return None;
        }
        let Self { sender, sender_qualifier, receiver, receiver_qualifier, .. } = self;
        let usage = if self.is_test { "T" } else { "P" };
        let parties = [sender, sender_qualifier, receiver, receiver_qualifier, usage].join("\t");
        Some((parties.to_uppercase(), number))
    }

    /// The addresses within the two parties, such as their branches. Each may have its own control numbers.
    pub fn inner_addresses(&self) -> String {
        format!("{}\t{}\t{}", self.group_sender, self.group_receiver, self.routing).to_uppercase()
    }
}

/// As in "850 from BIGBOX to QUILLMART", or "csv file".
impl fmt::Display for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.format {
            _ if self.is_test => write!(f, "test {}", Self { is_test: false, ..self.clone() }),
            _ if !self.sender.is_empty() => {
                let kind =
                    if self.message_type.is_empty() { "message" } else { &self.message_type };
                write!(f, "{kind} from {} to {}", self.sender, self.receiver)
            }
            _ if !self.message_type.is_empty() => {
                write!(f, "{} without a sender", self.message_type)
            }
            Some(format) => write!(f, "{format} file"),
            None => write!(f, "file of unknown type"),
        }
    }
}

/// Whether ISA15 marks a test. Information (I) is no production data either.
pub(crate) fn is_test_usage(usage: &str) -> bool {
    matches!(usage, "T" | "t" | "I" | "i")
}

/// Visits the strings in the object that `text` begins with, up to its first other value.
pub(crate) fn for_each_member(text: &[u8], mut visit: impl FnMut(&[u8], &[u8])) {
    let mut cursor = JsonCursor::new(text);
    cursor.value();
    while let Some((key, value)) = cursor.member().filter(|(_, value)| value.kind == JsonKind::Text)
    {
        visit(cursor.text(key), cursor.text(value));
    }
}
