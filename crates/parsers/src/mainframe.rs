//! Cuts a file whose records are bytes, not text: by one length, by a length prefix, or by line.

use std::sync::Arc;

use recordmill_core::{
    Charset, Code, CodePage, Format, Framer, FramerState, InputFacts, Plan, Span, Window,
};
use recordmill_settings::{Framing, Input, InvalidSettings, Occurs};

use crate::layout::LayoutRouter;
use crate::{BYTE_ORDER_MARK, ReadRules, Sample};
use recordmill_definitions::layout::{Layout, LineReader, LineShape};

const PREFIX: usize = 4;

/// A record descriptor word: two bytes of length, and two zeros.
#[derive(Clone, Copy)]
struct Rdw {
    counts_itself: bool,
    little_endian: bool,
    blocks: bool,
}

#[derive(Clone, Copy)]
enum Cut {
    /// By either of these bytes.
    Lines([u8; 2]),
    Fixed(usize),
    Prefixed(Rdw),
}

pub struct MainframeFramer {
    cut: Cut,
    /// What is left of the present block.
    block: usize,
    records_to_skip: u64,
    router: LayoutRouter,
    remarks: Vec<(Code, &'static str)>,
    facts: InputFacts,
}

enum Next {
    Record {
        from: usize,
        span: Span,
        is_whole: bool,
    },
    /// Bytes that stand between records.
    Gap(usize),
    BeyondWindow,
    BadPrefix,
}

impl MainframeFramer {
    pub fn new(
        layout: &Arc<Layout>,
        rules: &ReadRules,
        sample: &Sample<'_>,
    ) -> Result<Self, InvalidSettings> {
        let (input, mut remarks) = (&rules.settings.input, Vec::new());
        let charset = match input.encoding {
            Some(label) => label.0,
            None if is_ebcdic(layout, input, sample) => {
                remarks.push((Code::EncodingGuessed, "the text is EBCDIC, and is read as IBM037; other pages differ in signs and accents"));
                Charset::Page(CodePage::us())
            }
            None if str::from_utf8(sample.whole_lines()).is_ok() => Charset::Utf8,
            None => Charset::WINDOWS_1252,
        };
        let cut = Cut::choose(layout, input, charset, sample);
        if layout.has_floats() && input.floats.is_none() {
            if charset.is_ebcdic() && !layout.has_ieee_floats(&cut.first_records(sample)) {
                return Err("the file does not show the form of its floats; set input.floats to \"ibm\" for z/OS, or to \"ieee\"".into());
            }
            remarks.push((
                Code::FixedGuessed,
                "floats are read as IEEE 754; for those of z/OS, input.floats is \"ibm\"",
            ));
        }
        if rules.options.keep_source && matches!(cut, Cut::Prefixed(Rdw { blocks: true, .. })) {
            return Err("a file with block prefixes cannot be split".into());
        }
        let is_fixed = matches!(cut, Cut::Fixed(_));
        let occurs = input.occurs.unwrap_or(if is_fixed { Occurs::Full } else { Occurs::Compact });
        let line_end = match cut {
            Cut::Lines(_) if charset.is_ebcdic() => &[0x25],
            Cut::Lines(_) => sample.line_end(),
            _ => &[],
        };
        let mut router = LayoutRouter::new(
            layout,
            LineShape::Bytes(charset, occurs),
            Format::Fixed,
            rules,
            line_end,
        )?;
        if rules.options.keep_source {
            router.keep_source_under(Arc::default());
        }
        let mut facts = InputFacts { encoding: Some(charset.name()), ..InputFacts::default() };
        facts.delimiters.insert("framing".into(), cut.name());
        Ok(Self { cut, block: 0, records_to_skip: input.skip_rows, router, remarks, facts })
    }
}

fn is_ebcdic(layout: &Layout, input: &Input, sample: &Sample<'_>) -> bool {
    if Charset::seems_ebcdic(sample.text) {
        return true;
    }
    let cut = Cut::choose(layout, input, Charset::Page(CodePage::us()), sample);
    !Charset::proves_utf8(sample.text)
        && !sample.text.is_ascii()
        && layout.has_ebcdic_text(&cut.first_records(sample))
}

impl Cut {
    fn choose(layout: &Layout, input: &Input, charset: Charset, sample: &Sample<'_>) -> Self {
        let length =
            input.record_length.map_or(layout.record_length(), |length| length.get() as usize);
        let stated = input.rdw;
        let choices =
            |stated: Option<bool>, usual: bool| stated.map_or(vec![usual, !usual], |one| vec![one]);
        let mut prefixes = Vec::new();
        for blocks in choices(stated.blocks, true) {
            for little_endian in choices(stated.little_endian, false) {
                for counts_itself in choices(stated.counts_itself, true) {
                    prefixes.push(Self::Prefixed(Rdw { counts_itself, little_endian, blocks }));
                }
            }
        }
        let fitting = prefixes.iter().copied().find(|cut| cut.fits(sample));
        // Where prefix and record together have the layout's length, the layout describes the prefix too.
        let is_described = |cut: &Self| {
            let window = Window { bytes: sample.text, last: sample.whole, charset };
            let has_length = |at: usize| matches!(cut.next(window, at, &mut 0), Next::Record { span, .. } if span.end - at == length);
            length > 0
                && (0..sample.text.len() / length).take(100).all(|index| has_length(index * length))
                && sample.text.len() >= length
        };
        let lines = Self::Lines(if charset.is_ebcdic() { [0x15, 0x25] } else { *b"\r\n" });
        let is_text = || {
            let text = charset.decode(sample.text).0;
            text.contains('\n')
                && !text.contains(|c: char| c.is_control() && !"\r\n\t\u{1A}".contains(c))
        };
        let usual = Rdw {
            counts_itself: stated.counts_itself.unwrap_or(true),
            little_endian: stated.little_endian.unwrap_or(false),
            blocks: stated.blocks.unwrap_or(false),
        };
        match input.framing {
            Some(Framing::Rdw) => fitting.unwrap_or(Self::Prefixed(usual)),
            Some(Framing::Lines) => lines,
            None if input.record_length.is_none() && is_text() => lines,
            None if input.record_length.is_none() => {
                fitting.filter(|cut| !is_described(cut)).unwrap_or(Self::Fixed(length.max(1)))
            }
            _ => Self::Fixed(length.max(1)),
        }
    }

    /// The whole records in the sample.
    fn first_records<'a>(self, sample: &Sample<'a>) -> Vec<&'a [u8]> {
        let window = Window { bytes: sample.text, last: sample.whole, charset: Charset::Utf8 };
        let mut records = Vec::new();
        let mut block = 0;
        let mut at = 0;
        while at < sample.text.len() {
            at = match self.next(window, at, &mut block) {
                Next::Record { span, is_whole: true, .. } => {
                    records.push(&sample.text[span.clone()]);
                    span.end
                }
                Next::Gap(end) => end,
                _ => break,
            };
        }
        records
    }

    /// Whether prefixes lead from the sample's start to its end.
    fn fits(self, sample: &Sample<'_>) -> bool {
        let window = Window { bytes: sample.text, last: sample.whole, charset: Charset::Utf8 };
        let (mut at, mut block, mut records) = (0, 0, 0);
        while at < sample.text.len() {
            at = match self.next(window, at, &mut block) {
                Next::Record { span, is_whole: true, .. } if !span.is_empty() => {
                    records += 1;
                    span.end
                }
                Next::Gap(end) => end,
                // A file that is cut off still shows its framing.
                Next::Record { is_whole: false, .. } => return records > 2,
                Next::BeyondWindow => return records > 1,
                _ => return false,
            };
        }
        records > 0
    }

    fn next(self, window: Window<'_>, at: usize, block: &mut usize) -> Next {
        let (input, rest) = (window.bytes, &window.bytes[at..]);
        let record = |start: usize, len: usize| match start + len <= input.len() {
            false if !window.last => Next::BeyondWindow,
            is_whole => Next::Record {
                from: at,
                span: start.min(input.len())..input.len().min(start + len),
                is_whole,
            },
        };
        match (self, rest) {
            (Self::Lines(breaks), [first, ..]) if breaks.contains(first) || *first == 0x1A => {
                Next::Gap(at + 1)
            }
            (Self::Lines(_), _) if rest.starts_with(BYTE_ORDER_MARK) => {
                Next::Gap(at + BYTE_ORDER_MARK.len())
            }
            (Self::Lines([one, other]), _) => match memchr::memchr2(one, other, rest) {
                None if !window.last => Next::BeyondWindow,
                len => record(at, len.unwrap_or(rest.len())),
            },
            (Self::Fixed(len), _) => record(at, len),
            (Self::Prefixed(rdw), &[a, b, c, d, ..]) => {
                let stated = match (rdw.little_endian, [a, b, c, d]) {
                    (false, [high, low, 0, 0]) | (true, [low, high, 0, 0] | [0, 0, low, high]) => {
                        u16::from_be_bytes([high, low])
                    }
                    _ => return Next::BadPrefix,
                };
                let Some(len) =
                    usize::from(stated).checked_sub(if rdw.counts_itself { PREFIX } else { 0 })
                else {
                    return Next::BadPrefix;
                };
                if rdw.blocks && *block == 0 {
                    *block = len;
                    return Next::Gap(at + PREFIX);
                } else if rdw.blocks && *block < PREFIX + len {
                    return Next::BadPrefix;
                }
                let next = record(at + PREFIX, len);
                if rdw.blocks && matches!(next, Next::Record { .. }) {
                    *block -= PREFIX + len;
                }
                next
            }
            (Self::Prefixed(_), _) => record(at + PREFIX, 0),
        }
    }

    fn name(self) -> String {
        match self {
            Self::Lines(_) => "lines".into(),
            Self::Fixed(len) => format!("{len} bytes"),
            Self::Prefixed(Rdw { counts_itself, little_endian, blocks }) => {
                format!(
                    "rdw, counts_itself = {counts_itself}, little_endian = {little_endian}, blocks = {blocks}"
                )
            }
        }
    }
}

impl Framer for MainframeFramer {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        let (input, mut at) = (window.bytes, 0);
        for (code, message) in self.remarks.drain(..) {
            plan.faults.raise(code, 0, || message);
        }
        let mut reader = LineReader::new(input, window.charset, None);
        plan.use_decoder(self.router.decoder());
        while at < input.len() && !plan.is_full() && !plan.is_stopped() {
            match self.cut.next(window, at, &mut self.block) {
                Next::Gap(end) => at = end,
                Next::BeyondWindow => {
                    plan.refuses("a record is", at..input.len());
                    break;
                }
                Next::BadPrefix => {
                    self.router.finish_if_line(at, plan);
                    plan.faults.raise(
                        Code::FixedBadPrefix,
                        at,
                        || "no record's length prefix stands here",
                    );
                    plan.stop();
                }
                Next::Record { span, .. } if plan.refuses("a record is", span.clone()) => {}
                Next::Record { span, .. } if self.records_to_skip > 0 => {
                    self.facts.skipped.add("leading rows", 1);
                    (at, self.records_to_skip) = (span.end, self.records_to_skip - 1);
                }
                Next::Record { from, span, is_whole } => {
                    at = span.end;
                    self.router.take_line(&mut reader, from, span, plan);
                    if !is_whole {
                        let cut = self.cut.name();
                        plan.faults.raise(Code::FixedCutShort, from, || {
                            format!("the input ends inside this record ({cut})")
                        });
                    }
                }
            }
        }
        if window.last && at == input.len() && !plan.is_stopped() {
            self.router.end_input(at, plan);
            if self.block > 0 {
                plan.faults.raise(Code::FixedCutShort, at, || "the input ends inside a block");
            }
        }
        at
    }

    fn save(&self) -> Option<FramerState> {
        FramerState::of((self.block, self.records_to_skip, self.router.save()?))
    }

    fn restore(&mut self, saved: FramerState, _: &mut Plan) -> Option<()> {
        let router;
        (self.block, self.records_to_skip, router) = saved.load()?;
        self.remarks.clear();
        self.router.restore(&router)
    }

    fn facts(&mut self) -> InputFacts {
        self.router.add_counts_to(&mut self.facts);
        std::mem::take(&mut self.facts)
    }
}
