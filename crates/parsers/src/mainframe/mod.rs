//! Reads a file whose records are bytes, not text, as a mainframe writes them.
//!
//! Packed and binary fields may hold any byte, so the input is never transcoded. Records are cut
//! first, and each text field is decoded on its own.

mod framing;

use std::sync::Arc;

use recordmill_core::{
    Charset, Code, CodePage, Format, Framer, FramerState, InputFacts, Plan, Window,
};
use recordmill_definitions::layout::{Layout, LineReader, LineShape};
use recordmill_settings::{Input, InvalidSettings, Occurs};

use crate::layout::LayoutRouter;
use crate::{ReadRules, Sample};
use framing::{EBCDIC_LINE_FEED, Piece, RecordFraming};

/// Something that was taken for granted because the profile does not say it.
#[derive(Clone, Copy)]
enum Guess {
    Ebcdic,
    IeeeFloats,
}

impl Guess {
    fn raise(self, plan: &mut Plan) {
        let (code, message) = match self {
            Self::Ebcdic => (
                Code::EncodingGuessed,
                "the text is EBCDIC, and is read as IBM037; other pages differ in signs and accents",
            ),
            Self::IeeeFloats => (
                Code::FixedGuessed,
                "floats are read as IEEE 754; for those of z/OS, input.floats is \"ibm\"",
            ),
        };
        plan.faults.raise(code, 0, || message);
    }
}

pub struct MainframeFramer {
    framing: RecordFraming,
    /// How many bytes are left of the present block.
    block_left: usize,
    records_to_skip: u64,
    pub router: LayoutRouter,
    /// The guesses that have yet to be reported.
    guesses: Vec<Guess>,
    facts: InputFacts,
}

impl MainframeFramer {
    pub fn new(
        layout: &Arc<Layout>,
        rules: &ReadRules,
        sample: &Sample<'_>,
    ) -> Result<Self, InvalidSettings> {
        let input = &rules.settings.input;
        let mut guesses = Vec::new();
        let charset = match input.encoding {
            Some(label) => label.0,
            None if is_ebcdic(layout, input, sample) => {
                guesses.push(Guess::Ebcdic);
                Charset::Page(CodePage::us())
            }
            None if is_utf8(layout, input, sample) => Charset::Utf8,
            None => Charset::WINDOWS_1252,
        };
        let framing = RecordFraming::choose(layout, input, charset, sample);
        if input.framing.is_none()
            && input.record_length.is_none()
            && framing.misses_line_ends(sample)
        {
            let message = "a line end follows each record, though binary fields may hold any byte; \
                           describe the line end by a FILLER at the record's end, or set input.framing";
            return Err(message.into());
        }
        if layout.has_floats() && input.floats.is_none() {
            if charset.is_ebcdic() && !layout.has_ieee_floats(&framing.first_records(sample)) {
                let message = "the file does not show the form of its floats; \
                               set input.floats to \"ibm\" for z/OS, or to \"ieee\"";
                return Err(message.into());
            }
            guesses.push(Guess::IeeeFloats);
        }
        let has_blocks = matches!(framing, RecordFraming::Prefixed(form) if form.blocks);
        if rules.options.keep_source && has_blocks {
            return Err("a file with block prefixes cannot be split".into());
        }

        let occurs = input.occurs.unwrap_or(match framing {
            RecordFraming::Fixed(_) => Occurs::Full,
            RecordFraming::Lines(_) | RecordFraming::Prefixed(_) => Occurs::Compact,
        });
        let line_end = match framing {
            RecordFraming::Lines(_) if charset.is_ebcdic() => &[EBCDIC_LINE_FEED],
            RecordFraming::Lines(_) => sample.line_end(),
            RecordFraming::Fixed(_) | RecordFraming::Prefixed(_) => &[],
        };
        let shape = LineShape::Bytes(charset, occurs);
        let mut router = LayoutRouter::new(layout, shape, Format::Fixed, rules, line_end)?;
        if rules.options.keep_source {
            router.keep_source_with_preamble(Arc::default());
        }
        let mut facts = InputFacts { encoding: Some(charset.name()), ..InputFacts::default() };
        facts.delimiters.insert("framing".into(), framing.name());
        Ok(Self {
            framing,
            block_left: 0,
            records_to_skip: input.skip_rows,
            router,
            guesses,
            facts,
        })
    }
}

/// Where binary fields fill most of the sample, only the layout's text fields can show EBCDIC.
fn is_ebcdic(layout: &Layout, input: &Input, sample: &Sample<'_>) -> bool {
    if Charset::seems_ebcdic(sample.text) {
        return true;
    }
    if Charset::proves_utf8(sample.text) || sample.text.is_ascii() {
        return false;
    }
    let framing = RecordFraming::choose(layout, input, Charset::Page(CodePage::us()), sample);
    layout.has_ebcdic_text(&framing.first_records(sample))
}

/// Binary fields are seldom valid UTF-8, so there too only the text fields can show it.
fn is_utf8(layout: &Layout, input: &Input, sample: &Sample<'_>) -> bool {
    if Charset::proves_utf8(sample.text) || str::from_utf8(sample.whole_lines()).is_ok() {
        return true;
    }
    let framing = RecordFraming::choose(layout, input, Charset::Utf8, sample);
    layout.has_utf8_text(&framing.first_records(sample))
}

impl Framer for MainframeFramer {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        for guess in self.guesses.drain(..) {
            guess.raise(plan);
        }
        let input = window.bytes;
        let mut reader = LineReader::new(input, window.charset, None);
        plan.use_decoder(self.router.decoder());
        let mut at = 0;
        while at < input.len() && !plan.is_full() && !plan.is_stopped() {
            match self.framing.piece_at(window, at, &mut self.block_left) {
                Piece::Gap(end) => at = end,
                Piece::BeyondWindow => {
                    plan.stop_if_too_long("a record is", at..input.len());
                    break;
                }
                Piece::BadPrefix => {
                    self.router.end_record_if_complete(at, plan);
                    let message = "no record's length prefix stands here";
                    plan.faults.raise(Code::FixedBadPrefix, at, || message);
                    plan.stop();
                }
                // A record that is too long stops the plan.
                Piece::Record { span, .. }
                    if plan.stop_if_too_long("a record is", span.clone()) => {}
                Piece::Record { span, .. } if self.records_to_skip > 0 => {
                    self.facts.skipped.add("leading rows", 1);
                    self.records_to_skip -= 1;
                    at = span.end;
                }
                Piece::Record { span, is_whole } => {
                    let start = at;
                    at = span.end;
                    self.router.take_line(&mut reader, start, span, plan);
                    if !is_whole {
                        plan.faults.raise(Code::FixedCutShort, start, || {
                            format!("the input ends inside this record ({})", self.framing.name())
                        });
                    }
                }
            }
        }
        if window.last && at == input.len() && !plan.is_stopped() {
            self.router.end_input(at, plan);
            if self.block_left > 0 {
                plan.faults.raise(Code::FixedCutShort, at, || "the input ends inside a block");
            }
        }
        at
    }

    fn save(&self) -> Option<FramerState> {
        FramerState::of((self.block_left, self.records_to_skip, self.router.save()?))
    }

    fn restore(&mut self, saved: FramerState, _: &mut Plan) -> Option<()> {
        let (block_left, records_to_skip, router) = saved.load()?;
        self.block_left = block_left;
        self.records_to_skip = records_to_skip;
        self.guesses.clear();
        self.router.restore(&router)
    }

    fn facts(&mut self) -> InputFacts {
        self.router.add_counts_to(&mut self.facts);
        std::mem::take(&mut self.facts)
    }
}
