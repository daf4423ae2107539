//! Turns a whole element into record text.

use std::mem;

use recordmill_core::scan::with_wide_instructions;
use recordmill_core::{Code, Decoder, Faults, PaddedUnit, Steps, Tape, quoted};
use recordmill_settings::Limits;

use super::builder::RecordBuilder;
use super::fault::XmlFault;
use super::token::XmlTokenizer;
use super::walker::ElementWalker;

/// Each unit is one element.
pub struct XmlDecoder<B> {
    /// The pattern for each thread's own builder.
    pub builder: B,
    pub limits: Limits,
}

impl<B: RecordBuilder> Decoder for XmlDecoder<B> {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        let mut walker = ElementWalker::new(self.builder.fresh(), &self.limits);
        let mut tokenizer = XmlTokenizer::new(steps.input, self.limits.columns);
        let mut fast_path = self.builder.fast_path(&self.limits);
        if tape.faults.marker.is_on() {
            fast_path = None;
        }
        with_wide_instructions(
            #[inline(always)]
            || {
                while let Some(unit) = steps.next_unit(tape) {
                    if let Some(fast_path) = &mut fast_path
                        && let Some(padded) = PaddedUnit::new(steps.padded_input, unit.span())
                        && fast_path.write(padded, &mut tape.text).is_some()
                    {
                        continue;
                    }
                    let text = &steps.input[..unit.span().end];
                    write_slowly(&mut walker, &mut tokenizer, text, unit.span().start, tape);
                }
            },
        );
    }
}

/// Writes the element from `start` to the end of `text`, and raises its faults.
#[inline(never)]
fn write_slowly<B: RecordBuilder>(
    walker: &mut ElementWalker<B>,
    tokenizer: &mut XmlTokenizer<'_>,
    text: &[u8],
    start: usize,
    tape: &mut Tape,
) {
    walker.reset();
    // The walker borrows the tape's buffer, so that the record is written in place.
    mem::swap(&mut walker.out.json, &mut tape.text);
    if let Err((fault, at)) = walk_element(walker, tokenizer, text, start, &mut tape.faults) {
        fault.raise(at, &mut tape.faults);
    }
    mem::swap(&mut walker.out.json, &mut tape.text);
}

/// Walks the element at `start`. An error comes with its offset.
#[inline(always)]
fn walk_element<B: RecordBuilder>(
    walker: &mut ElementWalker<B>,
    tokenizer: &mut XmlTokenizer<'_>,
    text: &[u8],
    start: usize,
    faults: &mut Faults,
) -> Result<(), (XmlFault, usize)> {
    let mut at = start;
    while at < text.len() {
        let (token, next) = tokenizer
            .next(text, at, true)
            .map_err(|error| (XmlFault::syntax(&error, text), error.place(at)))?;
        walker.add_token(token, tokenizer, text, next, faults).map_err(|fault| (fault, at))?;
        if walker.names.is_empty() {
            return Ok(());
        }
        at = next;
    }
    let name = quoted(walker.names.iter().next().unwrap_or_default());
    Err((XmlFault::new(Code::XmlSyntax, format!("the element {name} has no end tag")), start))
}
