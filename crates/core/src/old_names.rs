//! Former names, until their last callers have moved to the new ones.

use crate::date::{DateFormat, DateFormatError};
use crate::*;

impl Plan {
    pub fn tell(&mut self, service: ServiceSegment) {
        self.add_service_segment(service)
    }
    pub fn weigh(&mut self, bytes: usize) {
        self.expect_output(bytes)
    }
    pub fn refuses(&mut self, what: &str, span: Span) -> bool {
        self.stop_if_too_long(what, span)
    }
    pub fn wrap(&mut self, envelope: SourceEnvelope) {
        self.set_source_envelope(envelope)
    }
    pub fn envelope(&mut self, envelope: &JsonBuffer) {
        self.set_envelope(envelope)
    }
    pub fn follow(&mut self, input: &[u8], charset: Option<Charset>, tape: &mut Tape) {
        self.execute(input, charset, tape)
    }
}

impl Faults {
    pub fn exceed(&mut self, code: Code, place: impl Into<FaultPlace>, what: &str, limit: usize) {
        self.raise_limit(code, place, what, limit)
    }
}

impl Charset {
    pub const EVIDENCE: usize = Self::SAMPLE_LEN;
    pub fn put(self, text: &[u8], out: &mut dyn std::io::Write) -> std::io::Result<()> {
        self.write_encoded(text, out)
    }
}

impl JsonBuffer {
    pub fn mend(&mut self, start: usize) -> bool {
        self.repair_utf8(start)
    }
    #[inline(always)]
    pub fn escaped_in(&mut self, source: &[u8], span: Span, undoubles: bool) {
        self.escaped_cell(source, span, if undoubles { Quotes::Doubled } else { Quotes::Single })
    }
}

impl JsonCursor<'_> {
    pub fn whole(&mut self, token: JsonToken, max_len: usize) -> Option<&[u8]> {
        self.read_container(token, max_len)
    }
    pub fn word(&self, token: JsonToken) -> PaddedSlice<'_> {
        self.padded_text(token)
    }
}

impl DateFormat {
    pub fn spell(&self, text: &[u8]) -> Option<String> {
        self.reformat(text)
    }
}

impl From<DateFormatError> for String {
    fn from(error: DateFormatError) -> Self {
        error.to_string()
    }
}
