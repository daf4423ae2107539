//! Turns a whole element into record text.

use recordmill_core::{Code, Decoder, Faults, Steps, Tape, quoted};
use recordmill_settings::Limits;

use super::token::Tokenizer;
use super::walker::{Builder, Problem, Walker};

/// A unit is one element.
pub struct XmlDecoder<B> {
    pub builder: B,
    pub limits: Limits,
}

impl<B: Builder> Decoder for XmlDecoder<B> {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        let mut walker = Walker::new(self.builder.fresh(), &self.limits);
        let mut tokenizer = Tokenizer::new(steps.input, self.limits.columns);
        while let Some(unit) = steps.next_unit(tape) {
            let text = &steps.input[..unit.span().end];
            walker.reset();
            std::mem::swap(&mut walker.out.json, &mut tape.text);
            if let Err((problem, at)) =
                walk(&mut walker, &mut tokenizer, text, unit.span().start, &mut tape.faults)
            {
                problem.raise(at, &mut tape.faults);
            }
            std::mem::swap(&mut walker.out.json, &mut tape.text);
        }
    }
}

#[inline(always)]
fn walk<B: Builder>(
    walker: &mut Walker<B>,
    tokenizer: &mut Tokenizer<'_>,
    text: &[u8],
    start: usize,
    faults: &mut Faults,
) -> Result<(), (Problem, usize)> {
    let mut at = start;
    while at < text.len() {
        let (token, next) = tokenizer
            .next(text, at, true)
            .map_err(|stop| (Problem::syntax(&stop, text), stop.place(at)))?;
        walker.take(token, tokenizer, text, next, faults).map_err(|problem| (problem, at))?;
        if walker.names.len() == 0 {
            return Ok(());
        }
        at = next;
    }
    let name = quoted(walker.names.iter().next().unwrap_or_default());
    Err((Problem::new(Code::XmlSyntax, format!("the element {name} has no end tag")), start))
}
