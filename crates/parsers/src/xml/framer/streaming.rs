//! Walks an occurrence that is large, or may use entities, as it comes and in bounded memory.

use recordmill_core::{Plan, Window};

use super::{FaultSite, XmlFramer, XmlScanners, XmlState};
use crate::xml::builder::RecordBuilder;
use crate::xml::token::XmlToken;

/// The builder moves its text to the store after this much input.
const SPILL_EVERY: usize = 1 << 20;
/// How much is walked between two looks at whether the plan is full. What entities add counts too.
const STRETCH_LEN: usize = 16 << 10;

impl<B: RecordBuilder> XmlFramer<B> {
    /// Walks a stretch of the open occurrence. Returns `None` if its first token is cut off,
    /// malformed or too long.
    #[inline(never)]
    pub(super) fn stream(
        &mut self,
        scanners: &mut XmlScanners<'_>,
        start: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let Window { bytes: input, last, .. } = scanners.window;
        let expanded_before = self.walker.expanded;
        let max_token_len = plan.value_size();
        let mut at = start;
        while at + self.walker.expanded - expanded_before < start + STRETCH_LEN
            && let Ok((token, next)) = scanners.tokenizer.next(input, at, last)
            && next - at <= max_token_len
        {
            let depth = self.walker.names.len();
            let has_record_name = self.count_same_name(&token, input);
            let changes_depth =
                matches!(token, XmlToken::Start { is_empty: false, .. } | XmlToken::End(_));
            if let Err(fault) =
                self.walker.add_token(token, &scanners.tokenizer, input, next, &mut plan.faults)
            {
                self.raise(fault, at, FaultSite::InOccurrence, plan);
                let is_uncounted_tag = changes_depth && self.walker.names.len() == depth;
                self.abandon_occurrence(self.open_with_record_name());
                // Such a tag may be the occurrence's own or its parent's, so it is read again.
                if is_uncounted_tag {
                    if has_record_name {
                        self.same_name_tags -= 1;
                    }
                    return Some(at);
                }
                if self.state == XmlState::Damaged(0) {
                    self.end_occurrence(next, plan);
                }
                return Some(next);
            }
            at = next;
            if self.walker.names.is_empty() {
                break;
            }
        }
        if at == start {
            return None;
        }
        self.unspilled += at - start + self.walker.expanded - expanded_before;
        self.end_stretch(at, plan);
        Some(at)
    }

    /// Passes on the text that the builder has finished, and keeps the rest within bounds.
    fn end_stretch(&mut self, end: usize, plan: &mut Plan) {
        let out = &mut self.walker.out;
        if let Some(spool) = out.spool.take() {
            plan.splice(*spool);
        }
        if !out.json.is_empty() {
            out.json.repair_utf8(0);
            plan.text.take_from(&mut out.json);
        }
        if self.walker.names.is_empty() {
            self.walker.reset();
            self.unspilled = 0;
            self.end_occurrence(end, plan);
        } else if self.unspilled >= SPILL_EVERY {
            self.walker.builder.spill(&self.space);
            self.unspilled = 0;
        }
    }
}
