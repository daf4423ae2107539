//! X12's syntax rules, which say what elements of a segment may stand together.

/// What a rule asks of its elements. X12 writes each kind as the letter that its name begins with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RuleKind {
    /// All or none.
    Paired,
    /// At least one.
    Required,
    /// At most one.
    Exclusion,
    /// If the first, then all others.
    Conditional,
    /// If the first, then at least one other.
    ListConditional,
}

/// A rule such as `P0304`.
pub(super) struct SyntaxRule {
    pub kind: RuleKind,
    /// The numbers of two or more elements, each below 100.
    pub elements: Vec<usize>,
}

/// How a segment breaks a rule.
pub(super) struct RuleViolation {
    /// The element that the fault is reported at.
    pub element: usize,
    /// The words between that element's name and the list of the rule's elements.
    pub problem: &'static str,
}

impl SyntaxRule {
    pub fn parse(text: &str) -> Option<Self> {
        let (letter, digits) = text.as_bytes().split_first()?;
        let kind = match letter {
            b'P' => RuleKind::Paired,
            b'R' => RuleKind::Required,
            b'E' => RuleKind::Exclusion,
            b'C' => RuleKind::Conditional,
            b'L' => RuleKind::ListConditional,
            _ => return None,
        };
        let (pairs, rest) = digits.as_chunks::<2>();
        if pairs.len() < 2 || !rest.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
            return None;
        }
        let number = |[tens, ones]: &[u8; 2]| usize::from((tens - b'0') * 10 + (ones - b'0'));
        Some(Self { kind, elements: pairs.iter().map(number).collect() })
    }

    /// `filled` has a bit for each element that the segment has.
    #[inline]
    pub fn violation(&self, filled: u128) -> Option<RuleViolation> {
        let elements = &self.elements;
        let is_filled = |element: usize| filled >> element & 1 == 1;
        let present = || elements.iter().filter(|&&element| is_filled(element));
        let first_missing = || elements.iter().find(|&&element| !is_filled(element));
        let count = present().count();
        let has_first = is_filled(elements[0]);
        let (element, problem) = match self.kind {
            RuleKind::Paired if count > 0 && count < elements.len() => {
                (first_missing(), "is required, since all or none must stand of")
            }
            RuleKind::Conditional if has_first && count < elements.len() => {
                (first_missing(), "is required, since the first needs the others of")
            }
            RuleKind::Required if count == 0 => (elements.first(), "or another is required, of"),
            RuleKind::ListConditional if has_first && count == 1 => {
                (elements.get(1), "or another is required, since the first needs one more of")
            }
            RuleKind::Exclusion if count > 1 => {
                (present().nth(1), "is one too many, since only one may stand of")
            }
            _ => return None,
        };
        Some(RuleViolation { element: *element?, problem })
    }
}
