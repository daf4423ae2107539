//! The lines that a Type B network puts round a message: its addresses, and its origin.

use recordmill_core::JsonBuffer;

use super::line::{LineMarker, MarkedText};

const MAX_ADDRESSES: usize = 512;

#[derive(Default)]
pub struct TypeBEnvelope {
    priority: MarkedText,
    addresses: Vec<MarkedText>,
    origin: Option<OriginLine>,
}

/// The line that begins with a dot and the sender's address.
#[derive(Clone, Default)]
struct OriginLine {
    sender: MarkedText,
    time: MarkedText,
    /// The rest of the line.
    reference: MarkedText,
}

impl OriginLine {
    fn parse(line: &str, marker: &LineMarker<'_>) -> Option<Self> {
        let mut words = line.split_ascii_whitespace().peekable();
        let sender = words.next()?.strip_prefix('.').filter(|word| is_address(word))?;
        let time = words.next_if(|word| word.len() == 6 && word.parse::<u32>().is_ok());
        Some(Self {
            sender: marker.keep(sender),
            time: marker.keep(time.unwrap_or_default()),
            reference: join(words.map(|word| marker.keep(word))),
        })
    }
}

impl TypeBEnvelope {
    pub fn is_empty(&self) -> bool {
        self.addresses.is_empty() && self.origin.is_none()
    }

    pub fn has_priority(&self) -> bool {
        !self.priority.text.is_empty()
    }

    /// Adds the line if it belongs to an envelope, and says whether it does.
    pub fn add_line(&mut self, line: &str, marker: &LineMarker<'_>) -> bool {
        if let Some(origin) = OriginLine::parse(line, marker) {
            self.origin = Some(origin);
            return true;
        }
        let mut words = line.split_ascii_whitespace().peekable();
        let priority = words.next_if(|word| word.len() == 2 && word.starts_with('Q'));
        let addresses: Vec<_> = words.take(MAX_ADDRESSES).collect();
        let has_room =
            self.origin.is_none() && self.addresses.len() + addresses.len() < MAX_ADDRESSES;
        if has_room && !addresses.is_empty() && addresses.iter().all(|word| is_address(word)) {
            if let Some(priority) = priority {
                self.priority = marker.keep(priority);
            }
            self.addresses.extend(addresses.into_iter().map(|address| marker.keep(address)));
            return true;
        }
        line.is_empty() || is_teletype_mark(line)
    }

    /// The sender and the first recipient.
    pub fn partners(&self) -> Option<(&str, &str)> {
        Some((&self.origin.as_ref()?.sender.text, &self.addresses.first()?.text))
    }

    /// The envelope's fields as JSON members, each with a comma before it.
    pub fn members(&self) -> JsonBuffer {
        let origin = self.origin.clone().unwrap_or_default();
        let fields = [
            ("priority", &self.priority),
            ("recipients", &join(self.addresses.iter().cloned())),
            ("sender", &origin.sender),
            ("time", &origin.time),
            ("reference", &origin.reference),
        ];
        let mut out = JsonBuffer::default();
        for (name, value) in fields {
            if !value.text.is_empty() {
                value.write_member(name, &mut out);
            }
        }
        out
    }
}

fn join(words: impl Iterator<Item = MarkedText>) -> MarkedText {
    let mut joined = MarkedText::default();
    for word in words {
        joined.push_word(word);
    }
    joined
}

/// Whether the line is a teletype's mark for the start or the end of a transmission.
pub fn is_teletype_mark(line: &str) -> bool {
    line.starts_with("ZCZC") || line == "NNNN"
}

fn is_address(word: &str) -> bool {
    matches!(word.len(), 7 | 8)
        && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}
