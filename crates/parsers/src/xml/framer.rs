//! Finds the records of an XML document.
//!
//! Each element that `--each` names is an *occurrence*. It is a record by itself, unless
//! `records.every` gathers several into one. Each method that takes a token returns where the next
//! one begins, or `None` if it needs more input or has stopped the plan.

mod damage;
mod occurrence;
mod path;
mod streaming;

use std::mem;
use std::sync::Arc;

use recordmill_core::{
    Charset, Code, Framer, FramerState, InputFacts, JsonBuffer, Plan, Span, Window, did_you_mean,
    quoted,
};
use recordmill_settings::Settings;
use recordmill_store::SwapSpace;

use self::damage::FaultSite;
use self::occurrence::OccurrenceStart;
use self::path::ElementPath;
use super::ancestors::AncestorText;
use super::builder::RecordBuilder;
use super::decoder::XmlDecoder;
use super::doctype;
use super::extent::EndTagSearch;
use super::fallback::FallbackRecords;
use super::names::local_name;
use super::outside::Surroundings;
use super::resume_prefix::{RECORDS_MARK, ResumePrefix};
use super::sniff::declared_encoding;
use super::token::{TokenError, XmlToken, XmlTokenizer, is_blank};
use super::unclosed::MissingEndTag;
use super::walker::ElementWalker;
use crate::options::ReadOptions;

#[derive(Clone, Copy, PartialEq, Eq)]
enum XmlState {
    /// Above or between the occurrences.
    Outside,
    /// In an occurrence that the framer walks itself.
    Streaming,
    /// In a damaged occurrence, with this many elements of its name open.
    Damaged(usize),
}

pub struct XmlFramer<B> {
    decoder: Arc<XmlDecoder<B>>,
    path: ElementPath,
    fallbacks: FallbackRecords,
    /// How many occurrences make a record, if they are gathered.
    every: Option<u64>,
    space: Arc<SwapSpace>,

    state: XmlState,
    outside: Surroundings,
    /// Present only if the records' source text is kept.
    ancestors: Option<AncestorText>,
    resume_prefix: ResumePrefix,
    missing_end_tag: MissingEndTag,
    /// How many root elements have begun.
    roots: u64,
    /// The encoding that the first document declares.
    encoding: Option<Charset>,
    has_found_record: bool,
    facts: InputFacts,

    /// How many occurrences the open record has.
    gathered: u64,
    /// The text that opens the record that gathers them, up to its list.
    gathering_head: JsonBuffer,
    /// The name of the present occurrence.
    record_name: Vec<u8>,
    /// How many start tags of that name have been walked in it, its own included.
    same_name_tags: u64,
    /// Walks a streamed occurrence.
    walker: ElementWalker<B>,
    /// How much it has walked since its builder last spilled.
    unspilled: usize,
}

/// The searches through one window.
struct XmlScanners<'a> {
    window: Window<'a>,
    tokenizer: XmlTokenizer<'a>,
    end_tags: EndTagSearch<'a>,
}

impl<B: RecordBuilder> XmlFramer<B> {
    pub fn new(
        builder: B,
        settings: &Settings,
        options: &ReadOptions,
        space: &Arc<SwapSpace>,
    ) -> Self {
        let each = B::RECORD_ELEMENT.or(settings.records.each.as_deref()).unwrap_or_default();
        Self {
            decoder: Arc::new(XmlDecoder {
                builder: builder.fresh(),
                limits: settings.limits.clone(),
            }),
            path: ElementPath::new(each),
            fallbacks: FallbackRecords::new(each, settings.limits.columns),
            every: settings.records.chunk_size(),
            space: space.clone(),
            state: XmlState::Outside,
            outside: Surroundings::new(settings, options),
            ancestors: options
                .keep_source
                .then(|| AncestorText::new(settings.records.root.clone())),
            resume_prefix: ResumePrefix::new(options),
            missing_end_tag: MissingEndTag::default(),
            roots: 0,
            encoding: None,
            has_found_record: false,
            facts: InputFacts::default(),
            gathered: 0,
            gathering_head: JsonBuffer::default(),
            record_name: Vec::new(),
            same_name_tags: 0,
            walker: ElementWalker::new(builder, &settings.limits),
            unspilled: 0,
        }
    }

    fn scanners<'a>(&self, window: Window<'a>) -> XmlScanners<'a> {
        XmlScanners {
            window,
            tokenizer: XmlTokenizer::new(window.bytes, self.decoder.limits.columns),
            end_tags: EndTagSearch::new(window.bytes),
        }
    }

    /// Takes the token at `at`, or a whole occurrence, or a stretch of a streamed one.
    fn step(
        &mut self,
        scanners: &mut XmlScanners<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let window = scanners.window;
        let input = window.bytes;
        if self.state == XmlState::Streaming
            && let Some(next) = self.stream(scanners, at, plan)
        {
            return Some(next);
        }
        let token = match scanners.tokenizer.next(input, at, window.last) {
            Ok((XmlToken::Doctype, next)) if self.state == XmlState::Outside => {
                self.read_doctype(input, next, plan).map(|end| (XmlToken::Ignored, end))
            }
            token => token,
        };
        let (token, next) = match token {
            Ok(token) => token,
            Err(error) => return self.skip_malformed(error, window, at, plan),
        };
        if plan.is_stopped() || plan.stop_if_too_long("a tag or text is", at..next) {
            return None;
        }
        match self.state {
            XmlState::Outside => {
                if let XmlToken::Start { name, is_empty } = &token
                    && self.is_occurrence(&input[name.clone()], window, at)?
                {
                    let tag = OccurrenceStart {
                        name: &input[name.clone()],
                        span: at..next,
                        is_empty: *is_empty,
                    };
                    return self.read_occurrence(scanners, &tag, plan);
                }
                self.add_outside(token, scanners, at..next, plan);
                Some(next)
            }
            XmlState::Damaged(open) => Some(self.skip_damaged(&token, input, at..next, open, plan)),
            // `stream` declines only tokens that are malformed or too long, which do not come here.
            XmlState::Streaming => Some(next),
        }
    }

    /// Whether the start tag at `at` begins an occurrence. `None` if that takes more input.
    #[inline]
    fn is_occurrence(&self, name: &[u8], window: Window<'_>, at: usize) -> Option<bool> {
        let ancestors = &self.outside.names;
        if self.path.matches(name, ancestors) {
            Some(true)
        } else if self.fallbacks.includes(name) && self.path.matches_ancestors(ancestors) {
            self.fallbacks.is_record(window, at)
        } else {
            Some(false)
        }
    }

    /// Takes a token that stands in no occurrence.
    #[inline]
    fn add_outside(
        &mut self,
        token: XmlToken,
        scanners: &XmlScanners<'_>,
        span: Span,
        plan: &mut Plan,
    ) {
        let input = scanners.window.bytes;
        let text = &input[span.clone()];
        let at = span.start;
        self.check_document_level(&token, text, at, plan);
        if let Some(ancestors) = &mut self.ancestors {
            if let XmlToken::Start { name, .. } = &token {
                ancestors.open(&input[name.clone()], &scanners.tokenizer.attributes, input);
            }
            let held = ancestors.add_text(text);
            plan.stop_if_too_long("what precedes the records is", at..at + held);
        }
        if let Err(fault) = self.outside.add_token(token, &scanners.tokenizer, input, span, plan) {
            self.raise(fault, at, FaultSite::Outside, plan);
        }
        let depth = self.outside.names.len();
        if let Some(ancestors) = &mut self.ancestors {
            ancestors.close_to(depth);
        }
        self.resume_prefix.add_token(text, depth);
    }

    /// Reads on from `at`, just after `<!DOCTYPE`, and returns where the declaration ends.
    fn read_doctype(
        &mut self,
        input: &[u8],
        at: usize,
        plan: &mut Plan,
    ) -> Result<usize, TokenError> {
        let max_entities = self.decoder.limits.columns;
        let (doctype, end) = doctype::parse(input, at, max_entities)?;
        if doctype.entities.len() > max_entities {
            plan.faults.raise_limit(
                Code::LimitColumns,
                at,
                "the number of entities is",
                max_entities,
            );
            plan.stop();
        }
        if doctype.has_defaults {
            let message = "the DOCTYPE gives attributes default values, which are not filled in";
            plan.faults.raise(Code::XmlDtdIgnored, at, || message);
        }
        self.walker.doctype = Arc::new(doctype);
        self.outside.walker.doctype = self.walker.doctype.clone();
        Ok(end)
    }

    /// Checks what only the document as a whole shows: its declarations, and its one root. `text`
    /// is the token's, and stands at `at`.
    fn check_document_level(&mut self, token: &XmlToken, text: &[u8], at: usize, plan: &mut Plan) {
        match token {
            XmlToken::Ignored => self.check_declaration(text, at, plan),
            XmlToken::Start { .. } => self.count_root(at, plan),
            XmlToken::Text(_) | XmlToken::CData(_) if self.outside.names.is_empty() => {
                let stray = String::from_utf8_lossy(text);
                let stray = stray.trim_matches(['\u{FEFF}', '\u{1A}', '\0', ' ', '\t', '\r', '\n']);
                if !stray.is_empty() {
                    let blanks = text.iter().take_while(|&&byte| is_blank(byte)).count();
                    plan.faults.raise(Code::XmlSyntax, at + blanks, || {
                        format!("the text {} stands outside the root element", quoted(stray))
                    });
                }
            }
            XmlToken::Text(_) | XmlToken::CData(_) | XmlToken::End(_) | XmlToken::Doctype => {}
        }
    }

    /// The whole input is decoded like its first document, so a later one must not differ.
    fn check_declaration(&mut self, text: &[u8], at: usize, plan: &mut Plan) {
        let Some(declared) = declared_encoding(text).and_then(|label| Charset::for_label(&label))
        else {
            return;
        };
        if self.roots == 0 {
            self.encoding.get_or_insert(declared);
        } else if declared != self.encoding.unwrap_or(Charset::Utf8) {
            plan.faults.raise(Code::EncodingMismatch, at, || {
                "this document declares another encoding than the first, but is read like that one"
            });
        }
    }

    /// Counts the element that begins at `at`, if it is a root.
    fn count_root(&mut self, at: usize, plan: &mut Plan) {
        if !self.outside.names.is_empty() {
            return;
        }
        self.roots += 1;
        if self.roots == 2 {
            let message = "a second root element follows, and is read too";
            plan.faults.raise(Code::XmlSeveralRoots, at, || message);
        }
    }

    /// Ends the last record, and raises the faults that only the input's end shows.
    fn finish(&mut self, end: usize, plan: &mut Plan) {
        let ends_inside = |name: Option<&[u8]>| {
            format!("the input ends inside the element {}", quoted(name.unwrap_or_default()))
        };
        if self.state == XmlState::Streaming {
            plan.faults.raise(Code::XmlSyntax, end, || ends_inside(self.walker.names.last()));
            self.abandon_occurrence(0);
        }
        self.report_swallowed_elements(end, plan);
        if plan.in_record() {
            self.end_record(end, plan);
        }
        if !self.outside.names.is_empty() && self.state == XmlState::Outside {
            plan.faults.raise(Code::XmlUnclosed, end, || ends_inside(self.outside.names.last()));
        }
        self.outside.finish();
        if self.roots == 0 {
            plan.faults.raise(Code::XmlUnclosed, end, || "the input ends before any element");
        } else if !self.has_found_record {
            plan.faults.raise(Code::EachUnmatched, end, || {
                let each = self.path.to_string();
                let names: Vec<_> = (self.outside.left_out.0.keys())
                    .map(|name| String::from_utf8_lossy(local_name(name.as_bytes())))
                    .collect();
                let nearest = did_you_mean(&each, names.iter().map(AsRef::as_ref));
                format!("no element is named `{each}`{nearest}")
            });
        }
    }

    /// Reads a saved [`ResumePrefix`], to come to the state in which it was saved.
    fn replay(&mut self, prefix: &str, plan: &mut Plan) -> Option<()> {
        for (index, bytes) in prefix.as_bytes().split(|&byte| byte == RECORDS_MARK).enumerate() {
            if index > 0 {
                self.resume_prefix.add_record();
                self.outside.note_record();
                if let Some(ancestors) = &mut self.ancestors {
                    ancestors.begin_record(plan);
                }
            }
            let mut scanners = self.scanners(Window { bytes, last: true, charset: Charset::Utf8 });
            let mut at = 0;
            while at < bytes.len() {
                at = self.step(&mut scanners, at, plan)?;
            }
        }
        // This plan is thrown away, so the next must be given the ancestors again.
        if let Some(ancestors) = &mut self.ancestors {
            ancestors.forget_planned();
        }
        Some(())
    }
}

impl<B: RecordBuilder> Framer for XmlFramer<B> {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        let input = window.bytes;
        let mut scanners = self.scanners(window);
        plan.use_decoder(&self.decoder);
        let mut at = 0;
        while at < input.len() && !plan.is_full() && !plan.is_stopped() {
            let Some(next) = self.step(&mut scanners, at, plan) else { break };
            self.missing_end_tag.advance(&input[at..next]);
            at = next;
        }
        if window.last && at == input.len() && !plan.is_stopped() {
            self.finish(at, plan);
        }
        at
    }

    /// Journals hold the state as an array, so the order of its parts must not change.
    fn save(&self) -> Option<FramerState> {
        if self.state != XmlState::Outside || self.gathered > 0 {
            return None;
        }
        FramerState::of((
            self.resume_prefix.text()?,
            self.roots,
            self.has_found_record,
            &self.missing_end_tag,
        ))
    }

    fn restore(&mut self, saved: FramerState, plan: &mut Plan) -> Option<()> {
        let (prefix, roots, has_found_record, missing_end_tag): (String, _, _, _) = saved.load()?;
        self.replay(&prefix, plan)?;
        self.roots = roots;
        self.has_found_record = has_found_record;
        self.missing_end_tag = missing_end_tag;
        Some(())
    }

    fn facts(&mut self) -> InputFacts {
        InputFacts { left_out: mem::take(&mut self.outside.left_out), ..mem::take(&mut self.facts) }
    }
}
