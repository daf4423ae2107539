//! Turns a whole JSON value into record text.

use recordmill_core::{Decoder, Steps, Tape};

use super::compact::{CompactOutcome, Compactor};
use super::fault::JsonFault;
use super::token::{StringScanner, skip_blanks};

/// Each unit is one value, or one line of JSON Lines.
pub struct JsonDecoder {
    pub max_depth: usize,
}

impl Decoder for JsonDecoder {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        // The framer has kept each unit within the limit on sizes.
        let mut compactor = Compactor::new(self.max_depth, usize::MAX);
        let mut strings = StringScanner::new(steps.input);
        while let Some(unit) = steps.next_unit(tape) {
            let text = &steps.input[..unit.span().end];
            compactor.reset();
            let start = unit.span().start;
            match compactor.run(
                &mut strings,
                text,
                start,
                true,
                &tape.faults.marker,
                &mut tape.text,
            ) {
                CompactOutcome::Broken(fault) => fault.raise(text, &mut tape.faults),
                CompactOutcome::Done(end) | CompactOutcome::More(end) => {
                    let rest = skip_blanks(text, end);
                    if rest < text.len() {
                        let fault = JsonFault::expected(rest, "the line's end after its value");
                        fault.raise(text, &mut tape.faults);
                    }
                }
            }
        }
    }
}
