//! The lines that a Type B network puts round a message.

use recordmill_core::JsonBuffer;

#[derive(Default)]
pub struct Envelope {
    priority: String,
    addresses: Vec<String>,
    /// The sender, the time, and the rest of that line.
    origin: Option<[String; 3]>,
}

impl Envelope {
    const MOST_ADDRESSES: usize = 512;

    pub fn is_empty(&self) -> bool {
        self.addresses.is_empty() && self.origin.is_none()
    }

    /// Takes the line if it belongs to an envelope.
    pub fn take(&mut self, line: &str) -> bool {
        let is_address = |word: &str| {
            matches!(word.len(), 7 | 8)
                && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
        };
        let mut words = line.split_ascii_whitespace().peekable();
        if let Some(sender) =
            words.peek().and_then(|word| word.strip_prefix('.')).filter(|word| is_address(word))
        {
            let mut rest = words.skip(1).peekable();
            let time = rest.next_if(|word| word.len() == 6 && word.parse::<u32>().is_ok());
            let rest = rest.collect::<Vec<_>>().join(" ");
            self.origin = Some([sender.into(), time.unwrap_or_default().into(), rest]);
            return true;
        }
        let priority = words.next_if(|word| word.len() == 2 && word.starts_with('Q'));
        let addresses: Vec<_> = words.take(Self::MOST_ADDRESSES).collect();
        let fits =
            self.origin.is_none() && self.addresses.len() + addresses.len() < Self::MOST_ADDRESSES;
        if fits && !addresses.is_empty() && addresses.iter().all(|word| is_address(word)) {
            self.priority = priority.unwrap_or(&self.priority).into();
            self.addresses.extend(addresses.into_iter().map(Into::into));
            return true;
        }
        line.is_empty() || line.starts_with("ZCZC") || line == "NNNN"
    }

    pub fn partners(&self) -> Option<(&str, &str)> {
        Some((&self.origin.as_ref()?[0], self.addresses.first()?))
    }

    /// Its fields, each with a comma before it.
    pub fn members(&self) -> JsonBuffer {
        let [sender, time, reference] = self.origin.clone().unwrap_or_default();
        let mut out = JsonBuffer::default();
        let fields = [
            ("priority", &self.priority),
            ("recipients", &self.addresses.join(" ")),
            ("sender", &sender),
            ("time", &time),
            ("reference", &reference),
        ];
        for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_empty()) {
            out.member(name.as_bytes(), value.as_bytes());
        }
        out
    }
}
