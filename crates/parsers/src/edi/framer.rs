//! Finds the segments of EDIFACT and X12, and the delimiters that hold for them.
//!
//! The framer alternates between two jobs. In `header` it looks for the next interchange and takes
//! its delimiters. In `segments` it cuts that interchange at its terminators, and `body` is the
//! hot loop for the inside of a message.

mod body;
mod embedded;
mod fork;
mod header;
mod segments;

use std::any::Any;
use std::mem;
use std::sync::Arc;

use memchr::memmem;
use recordmill_core::edi::{EdiDelimiters, EnvelopeLevel};
use recordmill_core::scan;
use recordmill_core::{
    Charset, Code, Fork, Framer, FramerState, InputFacts, Plan, Span, Window, counted, did_you_mean,
};
use recordmill_definitions::edi::{DeclaredCharset, Standard, Syntax};
use recordmill_settings::{Delimiters as DelimiterSettings, InvalidSettings};
use serde::{Deserialize, Serialize};

use self::body::SegmentEnds;
use self::embedded::EmbeddedHeaderSearch;
use super::binary::NeedsInput;
use super::decoder::EdiDecoder;
use super::envelope::EnvelopeTracker;
use crate::options::{Purpose, ValidationLevel};
use crate::rules::ReadRules;

/// What the framer expects next. Journals hold it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum FramerMode {
    /// A header belongs here.
    #[serde(rename = "Between")]
    AwaitingHeader,
    /// In text that is no EDI. It is searched for message trailers until it has its error.
    Skipping {
        reported: bool,
    },
    Segments,
    /// After the one interchange that is wanted, with the number of bytes ignored so far.
    #[serde(rename = "Rest")]
    Ignoring(u64),
}

/// How far a step of the framer has come.
enum FramerProgress {
    /// The next step may begin at this offset.
    To(usize),
    /// Nothing from this offset on can be done without more input.
    Wait(usize),
}

pub struct EdiFramer {
    standard: &'static Standard,
    /// The delimiters that the profile names, for input that declares none.
    profile_delimiters: DelimiterSettings,
    /// The character set that overrules the input's own.
    forced_charset: Option<Charset>,
    first_only: bool,
    isa_finder: memmem::Finder<'static>,

    envelopes: EnvelopeTracker,
    mode: FramerMode,
    /// The delimiters of the latest UNA, until its interchange ends.
    una_delimiters: Option<EdiDelimiters>,
    /// Whether no header has followed that UNA yet.
    is_after_una: bool,
    /// What the interchange declares, until its character set is decided.
    undecided_charset: Option<DeclaredCharset>,

    /// A buffer that is made for the first message with a schema.
    segment_ends: Option<Box<SegmentEnds>>,
    /// A buffer for the present segment's tag.
    tag: Vec<u8>,
}

impl EdiFramer {
    /// With a `forced_charset`, what the input declares is ignored.
    pub fn new(
        standard: &'static Standard,
        rules: &ReadRules,
        forced_charset: Option<Charset>,
    ) -> Result<Self, InvalidSettings> {
        let ReadRules { settings, options, .. } = rules;
        let checks_elements = options.validation >= ValidationLevel::Elements;
        let decoder = EdiDecoder {
            standard,
            syntax: Syntax::new(EdiDelimiters::EDIFACT),
            charset: Charset::Utf8,
            max_values: settings.limits.columns,
            element_schemas: if checks_elements { rules.edi_schemas().cloned() } else { None },
        };
        Ok(Self {
            standard,
            profile_delimiters: settings.input.delimiters,
            forced_charset,
            first_only: settings.records.first_only,
            isa_finder: memmem::Finder::new(b"ISA"),
            envelopes: EnvelopeTracker::new(decoder, record_level(standard, rules)?, rules),
            mode: FramerMode::AwaitingHeader,
            una_delimiters: None,
            is_after_una: false,
            undecided_charset: None,
            segment_ends: None,
            tag: Vec::new(),
        })
    }

    #[inline(always)]
    fn syntax(&self) -> &Syntax {
        &self.envelopes.decoder.syntax
    }

    /// Chooses the decoder for the segments from here on.
    fn set_decoder(&mut self, delimiters: EdiDelimiters, charset: Charset, plan: &mut Plan) {
        let old = &self.envelopes.decoder;
        if old.syntax.delimiters != delimiters || old.charset != charset {
            let decoder = Arc::new(old.with_syntax(delimiters, charset));
            self.envelopes.flush(plan);
            self.envelopes.decoder = decoder;
        }
    }

    /// Decides the character set, if the segment at `span` is the first with a byte beyond ASCII.
    fn decide_charset(
        &mut self,
        window: Window<'_>,
        span: &Span,
        plan: &mut Plan,
    ) -> Result<(), NeedsInput> {
        let Some(declared) = self.undecided_charset else { return Ok(()) };
        let text = &window.bytes[span.clone()];
        if text.is_ascii() {
            return Ok(());
        }
        let offset = scan::ascii_len(text);
        let charset = declared
            .decide(self.standard, window, span.start + offset, span, &mut plan.faults)
            .ok_or(NeedsInput)?;
        self.undecided_charset = None;
        self.set_decoder(self.syntax().delimiters, charset, plan);
        if self.envelopes.counts.interchanges <= 1 {
            self.envelopes.facts.encoding = Some(charset.name());
        }
        Ok(())
    }

    /// Counts what follows the first interchange, apart from the white space before it.
    fn ignore(&mut self, mut rest: &[u8], ignored_before: u64) {
        if ignored_before == 0 {
            rest = rest.trim_ascii_start();
        }
        self.mode = FramerMode::Ignoring(ignored_before + rest.len() as u64);
    }

    /// Raises the faults that only the input's end shows.
    fn finish(&mut self, end: usize, plan: &mut Plan) {
        self.envelopes.close_unclosed(EnvelopeLevel::Interchange, None, end, plan);
        if self.is_after_una {
            let message = "no interchange follows the UNA";
            plan.faults.raise(self.standard.unclosed_envelope, end, || message);
        }
        match self.mode {
            FramerMode::Ignoring(ignored @ 1..) => plan.faults.raise(Code::FirstOnly, end, || {
                let ignored = counted(ignored, "byte");
                format!("reading stops after the first interchange, which leaves {ignored}")
            }),
            FramerMode::Skipping { reported: false } if self.envelopes.counts.segments == 0 => {
                plan.faults.raise(Code::InputUnknownType, end, || {
                    format!("the input holds no {} header", self.standard.format)
                });
            }
            _ => {}
        }
    }
}

/// The envelope that makes one record. Loops are cut out of whole messages later.
fn record_level(standard: &Standard, rules: &ReadRules) -> Result<EnvelopeLevel, InvalidSettings> {
    let ReadRules { settings, options, .. } = rules;
    let format = standard.format;
    if rules.divides_messages(format) {
        return Ok(EnvelopeLevel::Message);
    }
    // A broken rule rejects its message, so no record may hold several.
    if rules.checks_business_rules() {
        if rules.joins_records_later() {
            return Err("a schema with rules needs a record for each message or loop; they cannot be gathered".into());
        }
        return match settings.records.each.as_deref() {
            Some(each) if !each.eq_ignore_ascii_case("message") => {
                Err("a schema with rules needs a record for each message or loop; change --each"
                    .into())
            }
            _ => Ok(EnvelopeLevel::Message),
        };
    }
    let Some(each) = settings.records.each.as_deref() else {
        let only_converts =
            options.validation == ValidationLevel::Structure || options.purpose == Purpose::Deliver;
        return Ok(if standard.is_x12() && only_converts && !options.is_routed {
            EnvelopeLevel::Interchange
        } else {
            EnvelopeLevel::Message
        });
    };
    let is_named = |level: &EnvelopeLevel| level.name().eq_ignore_ascii_case(each);
    if let Some(level) = EnvelopeLevel::ALL.into_iter().find(is_named) {
        return Ok(level);
    }
    let mut known = Vec::from(EnvelopeLevel::ALL.map(EnvelopeLevel::name));
    if let Some(schemas) = rules.edi_schemas() {
        known.extend(schemas.loop_names(format));
    }
    let message = format!(
        "for {format}, --each takes message, group or interchange, or with --schema a loop's name \
         or the tag that opens it; not `{each}`{}",
        did_you_mean(each, known)
    );
    Err(message.into())
}

impl Framer for EdiFramer {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        let input = window.bytes;
        let mut embedded = EmbeddedHeaderSearch::default();
        let mut at = 0;
        while at < input.len().min(plan.wanted_end()) && !plan.is_full() {
            let progress = match self.mode {
                FramerMode::Segments => self.read_segments(window, at, &mut embedded, plan),
                FramerMode::AwaitingHeader => self.read_header(window, at, plan),
                FramerMode::Skipping { .. } => self.skip_text(window, at, plan),
                FramerMode::Ignoring(ignored) => {
                    self.ignore(&input[at..], ignored);
                    FramerProgress::To(input.len())
                }
            };
            match progress {
                FramerProgress::To(next) => at = next,
                FramerProgress::Wait(next) => {
                    at = next;
                    break;
                }
            }
        }
        if window.last && at == input.len() {
            self.finish(at, plan);
        }
        self.envelopes.flush(plan);
        at
    }

    fn facts(&mut self) -> InputFacts {
        InputFacts { counts: Some(self.envelopes.counts), ..mem::take(&mut self.envelopes.facts) }
    }

    /// Journals hold the state as an array, so the order of its parts must not change.
    fn save(&self) -> Option<FramerState> {
        let decoder = &self.envelopes.decoder;
        FramerState::of((
            self.mode,
            self.una_delimiters,
            self.is_after_una,
            self.undecided_charset,
            decoder.syntax.delimiters,
            decoder.charset,
            self.envelopes.save()?,
        ))
    }

    fn restore(&mut self, saved: FramerState, plan: &mut Plan) -> Option<()> {
        let (mode, una_delimiters, is_after_una, undecided_charset, delimiters, charset, envelopes) =
            saved.load()?;
        self.mode = mode;
        self.una_delimiters = una_delimiters;
        self.is_after_una = is_after_una;
        self.undecided_charset = undecided_charset;
        self.set_decoder(delimiters, charset, plan);
        self.envelopes.restore(&envelopes)
    }

    fn fork(&self) -> Option<Box<dyn Fork>> {
        Some(Box::new(self.new_fork()?))
    }

    fn join(&mut self, fork: Box<dyn Fork>) -> bool {
        (fork as Box<dyn Any>).downcast().is_ok_and(|fork| self.join_fork(*fork))
    }

    fn rejection_note(&self) -> Option<&'static str> {
        match self.envelopes.record_level() {
            EnvelopeLevel::Interchange => {
                Some("the whole interchange is rejected; --each message keeps its sound messages")
            }
            EnvelopeLevel::Group => {
                Some("the whole group is rejected; --each message keeps its sound messages")
            }
            EnvelopeLevel::Message => None,
        }
    }
}
