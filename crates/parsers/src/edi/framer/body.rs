//! The way through the segments inside a message.

use recordmill_core::scan::ExtraBytes;
use recordmill_core::{Plan, Span};

use super::EdiFramer;
use recordmill_definitions::edi::syntax::{ByteClass, Syntax};

impl EdiFramer {
    /// The next terminator, or while the character set is open the next byte beyond ASCII, or else the input's end.
    #[inline(always)]
    pub(super) fn hit_from(&mut self, input: &[u8], terminator: u8, mut from: usize) -> usize {
        loop {
            if let Some(offset) =
                from.checked_sub(self.hits.start).filter(|&offset| offset < self.hits.len)
            {
                while self.hits.get(self.next_hit) < offset {
                    self.next_hit += 1;
                }
                from = self.hits.start + self.hits.get(self.next_hit);
                if from < self.hits.start + self.hits.len {
                    return from;
                }
            }
            if from >= input.len() {
                return input.len();
            }
            self.hits.scan::<1, 6>(
                input,
                from,
                [terminator],
                if self.undecided.is_some() { ExtraBytes::NON_ASCII } else { ExtraBytes::NOTHING },
            );
            self.next_hit = 0;
        }
    }

    /// The hot loop: segments that only need counting, or their place in the loops. Returns where it has stopped.
    #[inline(never)]
    pub(super) fn pass_body<const IS_NESTING: bool>(
        &mut self,
        syntax: &Syntax,
        input: &[u8],
        Span { start, end: bound }: Span,
        plan: &mut Plan,
    ) -> usize {
        let (terminator, is_x12) = (syntax.delimiters.terminator.lead(), self.dialect.is_x12());
        let (mut at, mut count, may_be_notable) =
            (start, 0, if is_x12 { &NOTABLE[1] } else { &NOTABLE[0] });
        let release = syntax
            .delimiters
            .release
            .and_then(|release| release.as_bytes().last().copied())
            .unwrap_or(0);
        while self.hit_from(input, terminator, at) < bound {
            // The last bytes of the window are left, so that no look ahead needs a check.
            let (hits, mut next) = (&*self.hits, self.next_hit);
            let (stretch_end, bound) =
                (hits.start + hits.len, bound.min(input.len().saturating_sub(4)));
            let limit = bound.min(stretch_end);
            let is_stopped = loop {
                let end = hits.start + hits.get(next);
                if end >= limit {
                    break end < stretch_end || stretch_end >= bound;
                }
                let (Some(&head), Some(&[last, hit, after])) = (
                    input[at..].first_chunk::<4>(),
                    input.get(end.wrapping_sub(1)..).and_then(<[u8]>::first_chunk),
                ) else {
                    break true;
                };
                if may_be_notable[usize::from(head[0])] && !is_surely_body(head, is_x12)
                    || hit != terminator
                    || (last == release || last < b' ') && syntax.releases_next(&input[at..end])
                {
                    break true;
                }
                if IS_NESTING {
                    let classes = head.map(|byte| syntax.class(byte));
                    let len = match classes {
                        [_, ByteClass::Text, ByteClass::Text, next]
                            if (next as u8) < ByteClass::Release as u8 =>
                        {
                            3
                        }
                        [_, ByteClass::Text, next, _]
                            if (next as u8) < ByteClass::Release as u8 =>
                        {
                            2
                        }
                        _ => break true,
                    };
                    self.envelopes.nest(input, at..end + 1, &head[..len], true, plan);
                }
                (at, count, next) = (end + 1, count + u64::from(!IS_NESTING), next + 1);
                while after <= b' ' && input.get(at).is_some_and(|&byte| syntax.is_blank(byte)) {
                    next +=
                        usize::from(input[at] == terminator && hits.start + hits.get(next) < limit);
                    at += 1;
                }
            };
            self.next_hit = next;
            if is_stopped || plan.is_full() {
                break;
            }
        }
        if count > 0 {
            self.envelopes.extend(start..at, count);
        }
        at
    }
}

/// Whether a segment that begins so can have no role inside a message, even if it is wrapped or released.
#[inline(always)]
fn is_surely_body([first, second, third, _]: [u8; 4], is_x12: bool) -> bool {
    match first {
        b'U' if !is_x12 => second == b'N' && third == b'S',
        b'B' | b'G' | b'I' | b'S' if is_x12 => {
            (second.is_ascii_uppercase() || second.is_ascii_digit())
                && !matches!(
                    [first, second],
                    [b'B', b'I' | b'D'] | [b'G' | b'I' | b'S', b'E' | b'S'] | [b'S', b'T']
                )
        }
        _ => first.is_ascii_uppercase(),
    }
}

/// For EDIFACT and for X12, the first bytes that [`is_surely_body`] must look beyond.
static NOTABLE: [[bool; 256]; 2] = {
    let (mut notable, mut byte) = ([[true; 256]; 2], b'A');
    while byte <= b'Z' {
        (notable[0][byte as usize], notable[1][byte as usize]) =
            (byte == b'U', matches!(byte, b'B' | b'G' | b'I' | b'S'));
        byte += 1;
    }
    notable
};
