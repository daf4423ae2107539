//! Finds the records of an XML document.

use super::resume_prefix as primer;
use super::resume_prefix::Primer;
use std::sync::Arc;

use recordmill_core::{
    Charset, Code, Framer, FramerState, InputFacts, Plan, Span, Unit, Window, counted,
    did_you_mean, quoted,
};
use recordmill_settings::Settings;
use recordmill_store::SwapSpace;

use super::ancestors::Ancestors;
use super::decoder::XmlDecoder;
use super::extent::{Extent, Extents};
use super::fallback::Fallbacks;
use super::outside::Outside;
use super::token::{Stop, Token, Tokenizer, in_name};
use super::unclosed::Unclosed;
use super::walker::{Builder, Problem, Walker};
use super::{declared_encoding, doctype, is_blank, is_named, local_name};
use crate::SMALL_RECORD;

/// A large record's builder hands its text to the store after this much input.
const SPILL_EVERY: usize = 1 << 20;
/// How much of a large record is walked between two looks at the plan.
const RUN: usize = 16 << 10;
/// Enough of a record for [`Builder::count`].
const RECORD_START: usize = 4096;

enum State {
    Outside,
    /// In a record that is read as it comes.
    Record,
    /// In a damaged one, with this many elements of its name open.
    Damaged(usize),
}

pub struct XmlFramer<B> {
    decoder: Arc<XmlDecoder<B>>,
    /// The end of the path to a record. Empty if the root is the record.
    path: Vec<String>,
    anchored: bool,
    fallbacks: Fallbacks,
    /// How many occurrences make a record, if they are gathered, and how many the open one has.
    every: Option<u64>,
    gathered: u64,
    state: State,
    outside: Outside,
    /// Only if sources are kept.
    ancestors: Option<Ancestors>,
    primer: Primer,
    walker: Walker<B>,
    unclosed: Unclosed,
    record_name: Vec<u8>,
    /// The start tags of that name in the record being read, its own included.
    namesakes: u64,
    unspilled: usize,
    space: Arc<SwapSpace>,
    roots: u64,
    /// What the first document declares.
    encoding: Option<Charset>,
    found: bool,
    facts: InputFacts,
}

struct Scanners<'a> {
    window: Window<'a>,
    tokenizer: Tokenizer<'a>,
    extents: Extents<'a>,
}

impl<B: Builder> XmlFramer<B> {
    pub fn new(
        builder: B,
        settings: &Settings,
        options: &crate::ReadOptions,
        space: &Arc<SwapSpace>,
    ) -> Self {
        let each = B::RECORD.or(settings.records.each.as_deref()).unwrap_or_default();
        Self {
            decoder: Arc::new(XmlDecoder {
                builder: builder.fresh(),
                limits: settings.limits.clone(),
            }),
            path: each.split('/').filter(|step| !step.is_empty()).map(Into::into).collect(),
            anchored: each.starts_with('/') && !each.starts_with("//"),
            fallbacks: Fallbacks::new(each, settings.limits.columns),
            every: settings.records.chunk_size(),
            gathered: 0,
            state: State::Outside,
            outside: Outside::new(settings, options),
            ancestors: options.keep_source.then(|| Ancestors::new(settings.records.root.clone())),
            primer: Primer::new(
                options.keep_bookmarks,
                options.keep_envelopes || options.keep_source,
            ),
            walker: Walker::new(builder, &settings.limits),
            unclosed: Unclosed::default(),
            record_name: Vec::new(),
            namesakes: 0,
            unspilled: 0,
            space: space.clone(),
            roots: 0,
            encoding: None,
            found: false,
            facts: InputFacts::default(),
        }
    }

    fn is_record(&self, name: &[u8]) -> bool {
        self.path.last().is_none_or(|own| is_named(name, own)) && self.is_in_place()
    }

    /// Whether the open elements are those that a record stands in.
    fn is_in_place(&self) -> bool {
        let above = &self.outside.names;
        let Some((_, ancestors)) = self.path.split_last() else { return above.len() == 0 };
        let deep_enough = if self.anchored {
            above.len() == ancestors.len()
        } else {
            above.len() >= ancestors.len()
        };
        let mut pairs = above.iter().rev().zip(ancestors.iter().rev());
        deep_enough && pairs.all(|(name, step)| is_named(name, step))
    }

    /// Takes the token at `at`. Returns where the next begins, or nothing to wait for more.
    fn step(&mut self, scanners: &mut Scanners<'_>, at: usize, plan: &mut Plan) -> Option<usize> {
        let Window { bytes: input, last, .. } = scanners.window;
        if matches!(self.state, State::Record)
            && let Some(next) = self.run(scanners, at, plan)
        {
            return Some(next);
        }
        let (token, next) = match scanners.tokenizer.next(input, at, last) {
            Ok((Token::Doctype, next)) if matches!(self.state, State::Outside) => {
                match self.doctype(input, next, plan) {
                    Ok(end) => (Token::Ignored, end),
                    Err(stop) => return self.malformed(stop, scanners.window, at, plan),
                }
            }
            Ok(found) => found,
            Err(stop) => return self.malformed(stop, scanners.window, at, plan),
        };
        if plan.is_stopped() || plan.refuses("a tag or text is", at..next) {
            return None;
        }
        if let (State::Outside, Token::Start { name, empty }) = (&self.state, &token) {
            let text = &input[name.clone()];
            let may_stand_in = self.fallbacks.includes(text) && self.is_in_place();
            if self.is_record(text)
                || may_stand_in && self.fallbacks.is_record(scanners.window, at)?
            {
                return self.record(scanners, name.clone(), *empty, at..next, plan);
            }
        }
        let is_own = self.count_namesake(&token, input);
        match (&mut self.state, &token) {
            (State::Outside, _) => {
                self.check_top(&token, scanners.window, at..next, plan);
                if let Some(ancestors) = &mut self.ancestors {
                    if let Token::Start { name, .. } = &token {
                        ancestors.open(&input[name.clone()], &scanners.tokenizer.attributes, input);
                    }
                    let held = ancestors.add(&input[at..next]);
                    plan.refuses("what precedes the records is", at..at + held);
                }
                if let Err(problem) =
                    self.outside.take(token, &scanners.tokenizer, input, at..next, plan)
                {
                    self.raise(problem, at, true, plan);
                }
                self.ancestors.iter_mut().for_each(|all| all.close_to(self.outside.names.len()));
                self.primer.add(&input[at..next], self.outside.names.len());
                Some(next)
            }
            (State::Damaged(open), Token::Start { empty: false, .. }) if is_own => {
                *open += 1;
                Some(next)
            }
            (State::Damaged(open), Token::End(name)) if input[name.clone()] == self.record_name => {
                *open -= 1;
                if *open == 0 {
                    self.end_occurrence(next, plan);
                }
                Some(next)
            }
            (State::Damaged(_), Token::End(name))
                if self.outside.names.last() == Some(&input[name.clone()]) =>
            {
                self.end_occurrence(at, plan);
                Some(at)
            }
            _ => Some(next),
        }
    }

    /// Walks a stretch of the open record. Gives nothing if its first token is not whole and sound.
    #[inline(never)]
    fn run(&mut self, scanners: &mut Scanners<'_>, start: usize, plan: &mut Plan) -> Option<usize> {
        let Window { bytes: input, last, .. } = scanners.window;
        let (mut at, expanded, longest) = (start, self.walker.expanded, plan.value_size());
        while at + self.walker.expanded - expanded < start + RUN
            && let Ok((token, next)) = scanners.tokenizer.next(input, at, last)
            && next - at <= longest
        {
            let (depth, is_own) = (self.walker.names.len(), self.count_namesake(&token, input));
            let nests = matches!(token, Token::Start { empty: false, .. } | Token::End(_));
            if let Err(problem) =
                self.walker.take(token, &scanners.tokenizer, input, next, &mut plan.faults)
            {
                self.raise(problem, at, false, plan);
                // A tag that the walker has not counted may be the record's own, or its parent's.
                let again = nests && self.walker.names.len() == depth;
                self.namesakes -= u64::from(again && is_own);
                self.abandon(self.open_of_own_name());
                if !again && matches!(self.state, State::Damaged(0)) {
                    self.end_occurrence(next, plan);
                }
                return Some(if again { at } else { next });
            }
            at = next;
            if self.walker.names.len() == 0 {
                break;
            }
        }
        (at > start).then(|| {
            self.after_run(at, at - start + self.walker.expanded - expanded, plan);
            at
        })
    }

    #[inline(always)]
    fn count_namesake(&mut self, token: &Token, input: &[u8]) -> bool {
        let is_own =
            matches!(token, Token::Start { name, .. } if input[name.clone()] == self.record_name);
        self.namesakes += u64::from(is_own);
        is_own
    }

    fn doctype(&mut self, input: &[u8], at: usize, plan: &mut Plan) -> Result<usize, Stop> {
        let (doctype, end) = doctype::parse(input, at, self.decoder.limits.columns)?;
        if doctype.entities.len() > self.decoder.limits.columns {
            plan.faults.exceed(
                Code::LimitColumns,
                at,
                "the number of entities is",
                self.decoder.limits.columns,
            );
            plan.stop();
        }
        if doctype.has_defaults {
            plan.faults.raise(
                Code::XmlDtdIgnored,
                at,
                || "the DOCTYPE gives attributes default values, which are not filled in",
            );
        }
        self.walker.doctype = Arc::new(doctype);
        self.outside.walker.doctype = self.walker.doctype.clone();
        Ok(end)
    }

    /// Begins the occurrence whose start tag is at `tag`.
    fn record(
        &mut self,
        scanners: &mut Scanners<'_>,
        name: Span,
        empty: bool,
        tag: Span,
        plan: &mut Plan,
    ) -> Option<usize> {
        let Window { bytes: input, last, .. } = scanners.window;
        let reach = tag.end + SMALL_RECORD.min(plan.value_size());
        // Entities draw on one budget, so records that may use them are read in series.
        let end = match self.walker.doctype.entities.is_empty() {
            false => None,
            true if empty => Some(tag.end),
            true => {
                let (within, in_doubt) =
                    (tag.end..reach.min(input.len()), self.unclosed.is_in_doubt());
                let saw_all = input.len() < reach;
                match scanners.extents.of(
                    &mut scanners.tokenizer,
                    &input[name.clone()],
                    within,
                    in_doubt,
                ) {
                    Extent::Ends(end) => Some(end),
                    Extent::Open(nested) if saw_all && !last && !(in_doubt && nested.is_some()) => {
                        return None;
                    }
                    Extent::Open(nested) => {
                        let (places, above) = ((tag.start, nested), &self.outside.names);
                        let ends = self.unclosed.ends_before(
                            scanners.window,
                            places,
                            above,
                            self.found,
                            saw_all,
                        );
                        nested.filter(|_| ends)
                    }
                }
            }
        };
        if end.is_none() && input.len() < tag.start + RECORD_START && !last && B::RECORD.is_some() {
            return None;
        }
        self.begin_occurrence(&input[name], tag.start, plan);
        B::count(
            &input[tag.start..end.unwrap_or(input.len()).min(tag.start + RECORD_START)],
            &mut self.facts,
        );
        match end {
            Some(end) => {
                plan.unit(Unit::new(tag.start..end, 0));
                self.end_occurrence(end, plan);
            }
            None => self.state = State::Record,
        }
        Some(end.unwrap_or(tag.start))
    }

    fn begin_occurrence(&mut self, name: &[u8], at: usize, plan: &mut Plan) {
        self.count_root(at, plan);
        (self.found, self.namesakes) = (true, 0);
        self.primer.add_record();
        name.clone_into(&mut self.record_name);
        if plan.in_record() {
            self.outside.note_record();
            return plan.text.byte(b',');
        }
        self.outside.begin_record(plan);
        self.ancestors.iter_mut().for_each(|ancestors| ancestors.wrap(plan));
        plan.begin(at);
        if self.every.is_some() {
            plan.text.byte(b'{');
            self.outside.write_namespaces(&mut plan.text);
            plan.text.key(name);
            plan.text.byte(b'[');
        }
    }

    fn end_occurrence(&mut self, at: usize, plan: &mut Plan) {
        self.tell_of_namesakes(at, plan);
        (self.state, self.gathered) = (State::Outside, self.gathered + 1);
        if self.every.is_none_or(|every| self.gathered >= every) {
            self.end_record(at, plan);
        }
    }

    fn tell_of_namesakes(&self, at: usize, plan: &mut Plan) {
        if matches!(self.state, State::Damaged(_)) && self.namesakes > 1 && !self.path.is_empty() {
            plan.faults.raise(Code::XmlSyntax, at, || {
                let (count, name) = (counted(self.namesakes - 1, "element"), quoted(&self.record_name));
                format!("the rejected record ends here, and takes with it {count} named {name} that stand inside it")
            });
        }
    }

    fn end_record(&mut self, at: usize, plan: &mut Plan) {
        if self.every.is_some() {
            plan.text.raw(b"]}");
        }
        plan.end(at);
        self.gathered = 0;
    }

    /// Passes on what the builder has finished, and keeps the rest within bounds.
    fn after_run(&mut self, next: usize, len: usize, plan: &mut Plan) {
        let (out, done) = (&mut self.walker.out, self.walker.names.len() == 0);
        if let Some(spool) = out.spool.take() {
            plan.splice(*spool);
        }
        if !out.json.is_empty() {
            out.json.mend(0);
            plan.text.take_from(&mut out.json);
        }
        self.unspilled += len;
        if done {
            self.walker.reset();
            self.unspilled = 0;
            self.end_occurrence(next, plan);
        } else if self.unspilled >= SPILL_EVERY {
            self.walker.builder.spill(&self.space);
            self.unspilled = 0;
        }
    }

    fn malformed(
        &mut self,
        stop: Stop,
        window: Window<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let input = window.bytes;
        let next = match stop {
            Stop::Unfinished
                if plan.refuses("a tag or text is", at..input.len()) || !window.last =>
            {
                return None;
            }
            Stop::Unfinished => input.len(),
            Stop::Malformed(wrong, _) => wrong.max(at + 1),
        };
        let name =
            &input[at + 1..][..input[at + 1..].iter().take_while(|&&byte| in_name(byte)).count()];
        let begins_record =
            matches!(self.state, State::Outside) && !name.is_empty() && self.is_record(name);
        if begins_record {
            self.begin_occurrence(name, at, plan);
        }
        if !matches!(self.state, State::Damaged(_)) {
            self.raise(Problem::syntax(&stop, input), stop.place(at), !begins_record, plan);
        }
        if begins_record || matches!(self.state, State::Record) {
            self.abandon(self.open_of_own_name().max(1));
        }
        Some(next)
    }

    /// Raises the problem. Some leave no way to go on.
    fn raise(&mut self, problem: Problem, at: usize, maybe_outside: bool, plan: &mut Plan) {
        // Where the root is the record, none can follow that would pay for reading on.
        let outside = maybe_outside && matches!(self.state, State::Outside) || self.path.is_empty();
        if problem.code() == Code::LimitEntityExpansion
            || outside && problem.code() == Code::LimitDepth
        {
            plan.stop();
        }
        problem.raise(at, &mut plan.faults);
    }

    /// Gives up the record being read, in which `open` elements of its own name are open.
    fn abandon(&mut self, open: usize) {
        self.walker.reset();
        self.walker.out.clear();
        self.state = State::Damaged(open);
    }

    fn open_of_own_name(&self) -> usize {
        self.walker.names.iter().filter(|&name| name == self.record_name).count()
    }

    fn check_top(&mut self, token: &Token, window: Window<'_>, span: Span, plan: &mut Plan) {
        let input = window.bytes;
        match token {
            Token::Ignored if self.roots == 0 => {
                self.encoding = self.encoding.or_else(|| declared(&input[span]))
            }
            Token::Ignored
                if declared(&input[span.clone()])
                    .is_some_and(|own| Some(own) != self.encoding.or(Some(Charset::Utf8))) =>
            {
                plan.faults.raise(Code::EncodingMismatch, span.start, || "this document declares another encoding than the first, but is read like that one");
            }
            Token::Start { .. } => self.count_root(span.start, plan),
            Token::Text(_) | Token::CData(_) if self.outside.names.len() == 0 => {
                let text = String::from_utf8_lossy(&input[span.clone()]);
                let text = text.trim_matches(['\u{FEFF}', '\u{1A}', '\0', ' ', '\t', '\r', '\n']);
                let at =
                    span.start + input[span].iter().take_while(|&&byte| is_blank(byte)).count();
                if !text.is_empty() {
                    plan.faults.raise(Code::XmlSyntax, at, || {
                        format!("the text {} stands outside the root element", quoted(text))
                    });
                }
            }
            _ => {}
        }
    }

    fn count_root(&mut self, at: usize, plan: &mut Plan) {
        self.roots += u64::from(self.outside.names.len() == 0);
        if self.roots == 2 && self.outside.names.len() == 0 {
            plan.faults.raise(
                Code::XmlSeveralRoots,
                at,
                || "a second root element follows, and is read too",
            );
        }
    }

    fn finish(&mut self, end: usize, plan: &mut Plan) {
        let unclosed = |name: Option<&[u8]>| {
            format!("the input ends inside the element {}", quoted(name.unwrap_or_default()))
        };
        if matches!(self.state, State::Record) {
            plan.faults.raise(Code::XmlSyntax, end, || unclosed(self.walker.names.last()));
            self.abandon(0);
        }
        self.tell_of_namesakes(end, plan);
        if plan.in_record() {
            self.end_record(end, plan);
        }
        if self.outside.names.len() > 0 && matches!(self.state, State::Outside) {
            plan.faults.raise(Code::XmlUnclosed, end, || unclosed(self.outside.names.last()));
        }
        self.outside.finish();
        if self.roots == 0 {
            plan.faults.raise(Code::XmlUnclosed, end, || "the input ends before any element");
        } else if !self.found {
            plan.faults.raise(Code::EachUnmatched, end, || {
                let (each, names) = (self.path.join("/"), self.outside.left_out.0.keys());
                let names: Vec<_> = names
                    .map(|name| String::from_utf8_lossy(local_name(name.as_bytes())))
                    .collect();
                let nearest = did_you_mean(&each, names.iter().map(AsRef::as_ref));
                format!("no element is named `{each}`{nearest}")
            });
        }
    }
}

impl<B: Builder> Framer for XmlFramer<B> {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        let (input, mut at) = (window.bytes, 0);
        let tokenizer = Tokenizer::new(input, self.decoder.limits.columns);
        let mut scanners = Scanners { window, tokenizer, extents: Extents::new(input) };
        plan.use_decoder(&self.decoder);
        while at < input.len() && !plan.is_full() && !plan.is_stopped() {
            let Some(next) = self.step(&mut scanners, at, plan) else { break };
            self.unclosed.pass(&input[at..next]);
            at = next;
        }
        if window.last && at == input.len() && !plan.is_stopped() {
            self.finish(at, plan);
        }
        at
    }

    fn save(&self) -> Option<FramerState> {
        if !matches!(self.state, State::Outside) || self.gathered > 0 {
            return None;
        }
        FramerState::of((self.primer.text()?, self.roots, self.found, &self.unclosed))
    }

    fn restore(&mut self, saved: FramerState, plan: &mut Plan) -> Option<()> {
        let (text, roots, found, unclosed): (String, _, _, _) = saved.load()?;
        for (index, bytes) in text.as_bytes().split(|&byte| byte == primer::RECORDS).enumerate() {
            if index > 0 {
                self.primer.add_record();
                self.outside.note_record();
                self.ancestors.iter_mut().for_each(|ancestors| ancestors.wrap(plan));
            }
            let window = Window { bytes, last: true, charset: Charset::Utf8 };
            let (mut scanners, mut at) = (
                Scanners {
                    window,
                    tokenizer: Tokenizer::new(bytes, self.decoder.limits.columns),
                    extents: Extents::new(bytes),
                },
                0,
            );
            while at < bytes.len() {
                at = self.step(&mut scanners, at, plan)?;
            }
        }
        self.ancestors.iter_mut().for_each(Ancestors::tell_again);
        (self.roots, self.found, self.unclosed) = (roots, found, unclosed);
        Some(())
    }

    fn facts(&mut self) -> InputFacts {
        InputFacts {
            left_out: std::mem::take(&mut self.outside.left_out),
            ..std::mem::take(&mut self.facts)
        }
    }
}

fn declared(instruction: &[u8]) -> Option<Charset> {
    Charset::for_label(&declared_encoding(instruction)?)
}
