//! Turns a whole JSON value into record text.

use recordmill_core::scan::with_wide_instructions;
use recordmill_core::{Decoder, PaddedUnit, Steps, Tape};

use super::compact::{CompactOutcome, Compactor};
use super::fast_path::{self, FastPath};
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
        let mut fast_path = FastPath::new();
        let has_fast_path = self.max_depth >= fast_path::MAX_DEPTH && !tape.faults.marker.is_on();
        with_wide_instructions(
            #[inline(always)]
            || {
                while let Some(unit) = steps.next_unit(tape) {
                    if has_fast_path
                        && let Some(padded) = PaddedUnit::new(steps.padded_input, unit.span())
                        && fast_path.write(padded, &mut tape.text).is_some()
                    {
                        continue;
                    }
                    let text = &steps.input[..unit.span().end];
                    write_slowly(&mut compactor, &mut strings, text, unit.span().start, tape);
                }
            },
        );
    }
}

/// Writes the value from `start` to the end of `text`, and raises its faults.
#[inline(never)]
fn write_slowly(
    compactor: &mut Compactor,
    strings: &mut StringScanner<'_>,
    text: &[u8],
    start: usize,
    tape: &mut Tape,
) {
    compactor.reset();
    match compactor.run(strings, text, start, true, &tape.faults.marker, &mut tape.text) {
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
