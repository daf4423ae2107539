//! What the XML framer does after a fault. A damaged occurrence is rejected, and skipped by
//! counting only the tags of its own name.

use recordmill_core::{Code, Plan, Span, Window, counted, quoted};

use super::{XmlFramer, XmlState};
use crate::xml::builder::RecordBuilder;
use crate::xml::fault::XmlFault;
use crate::xml::token::{TokenError, XmlToken, is_name_byte};

/// Where a fault stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FaultSite {
    Outside,
    InOccurrence,
}

impl<B: RecordBuilder> XmlFramer<B> {
    /// Raises the fault, and stops the plan if there is no way to go on.
    pub(super) fn raise(&self, fault: XmlFault, at: usize, site: FaultSite, plan: &mut Plan) {
        // Where the root is the record, none can follow that would pay for reading on.
        let can_skip = site == FaultSite::InOccurrence && !self.path.is_root();
        if fault.code() == Code::LimitEntityExpansion
            || fault.code() == Code::LimitDepth && !can_skip
        {
            plan.stop();
        }
        fault.raise(at, &mut plan.faults);
    }

    /// Reports the token at `at` that cannot be read, unless it only needs more input. A damaged
    /// start tag of a record's name begins an occurrence, which is rejected.
    pub(super) fn skip_malformed(
        &mut self,
        error: TokenError,
        window: Window<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let input = window.bytes;
        let next = match error {
            TokenError::Unfinished => {
                if plan.stop_if_too_long("a tag or text is", at..input.len()) || !window.last {
                    return None;
                }
                input.len()
            }
            TokenError::Malformed(wrong, _) => wrong.max(at + 1),
        };
        let site = match self.state {
            XmlState::Damaged(_) => return Some(next),
            XmlState::Streaming => FaultSite::InOccurrence,
            XmlState::Outside => {
                let rest = &input[at + 1..];
                let name = &rest[..rest.iter().take_while(|&&byte| is_name_byte(byte)).count()];
                if !name.is_empty() && self.path.matches(name, &self.outside.names) {
                    self.begin_occurrence(name, at, plan);
                    FaultSite::InOccurrence
                } else {
                    FaultSite::Outside
                }
            }
        };
        self.raise(XmlFault::syntax(&error, input), error.place(at), site, plan);
        if site == FaultSite::InOccurrence {
            self.abandon_occurrence(self.open_with_record_name().max(1));
        }
        Some(next)
    }

    /// Gives up the present occurrence, in which `open` elements of its name are open.
    pub(super) fn abandon_occurrence(&mut self, open: usize) {
        self.walker.reset();
        self.walker.out.clear();
        self.state = XmlState::Damaged(open);
    }

    /// Takes the token at `span` in a damaged occurrence, and returns where to go on.
    pub(super) fn skip_damaged(
        &mut self,
        token: &XmlToken,
        input: &[u8],
        span: Span,
        open: usize,
        plan: &mut Plan,
    ) -> usize {
        let has_record_name = self.count_same_name(token, input);
        match token {
            XmlToken::Start { is_empty: false, .. } if has_record_name => {
                self.state = XmlState::Damaged(open + 1)
            }
            XmlToken::End(name) if input[name.clone()] == self.record_name => {
                self.state = XmlState::Damaged(open - 1);
                if open == 1 {
                    self.end_occurrence(span.end, plan);
                }
            }
            // The parent's end tag ends the occurrence too, and is then read again.
            XmlToken::End(name) if self.outside.names.last() == Some(&input[name.clone()]) => {
                self.end_occurrence(span.start, plan);
                return span.start;
            }
            _ => {}
        }
        span.end
    }

    /// Counts the token if it is a start tag of the occurrence's name, and says whether it is.
    #[inline(always)]
    pub(super) fn count_same_name(&mut self, token: &XmlToken, input: &[u8]) -> bool {
        let is_same = matches!(token, XmlToken::Start { name, .. } if input[name.clone()] == self.record_name);
        self.same_name_tags += u64::from(is_same);
        is_same
    }

    pub(super) fn open_with_record_name(&self) -> usize {
        self.walker.names.iter().filter(|&name| name == self.record_name).count()
    }

    /// Elements of the record's name inside a rejected one may have been meant as records, so
    /// their loss is reported.
    pub(super) fn report_swallowed_elements(&self, at: usize, plan: &mut Plan) {
        if matches!(self.state, XmlState::Damaged(_))
            && self.same_name_tags > 1
            && !self.path.is_root()
        {
            plan.faults.raise(Code::XmlSyntax, at, || {
                let count = counted(self.same_name_tags - 1, "element");
                let name = quoted(&self.record_name);
                format!("the rejected record ends here, and takes with it {count} named {name} that stand inside it")
            });
        }
    }
}
