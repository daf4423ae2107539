//! A value's place in its segment, and how that is written in the value's key.

use super::byte_class::ByteClass;

/// A value's place in its segment. The tag is element 0. Repetitions and components count from 0.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ElementPosition {
    pub element: usize,
    pub repetition: usize,
    pub component: usize,
}

impl ElementPosition {
    /// Moves past a delimiter, and says whether the segment goes on.
    #[inline(always)]
    pub fn advance(&mut self, class: ByteClass) -> bool {
        *self = match class {
            ByteClass::Element => Self { element: self.element + 1, repetition: 0, component: 0 },
            ByteClass::Component => Self { component: self.component + 1, ..*self },
            ByteClass::Repetition => {
                Self { repetition: self.repetition + 1, component: 0, ..*self }
            }
            _ => return false,
        };
        true
    }

    /// Reads what follows the tag in a key. This is the reverse of [`ElementPosition::suffix`].
    #[inline(always)]
    pub fn parse(suffix: &[u8]) -> Option<Self> {
        // Nearly all suffixes are like `02` or `02_3`, and writers parse one for each value.
        let digit = |byte: u8| usize::from(byte - b'0');
        if let &[tens @ b'0'..=b'9', ones @ b'0'..=b'9', ref rest @ ..] = suffix {
            let element = 10 * digit(tens) + digit(ones);
            match *rest {
                [] => return Some(Self { element, ..Self::default() }),
                [b'_', number @ b'1'..=b'9'] => {
                    return Some(Self { element, repetition: 0, component: digit(number) - 1 });
                }
                _ => {}
            }
        }
        let mut parts = str::from_utf8(suffix).ok()?.split('_').peekable();
        let number = |text: &str| text.parse::<u16>().ok().map(usize::from);
        let element = number(parts.next().filter(|digits| digits.len() >= 2)?)?;
        let repetition = match parts.next_if(|part| part.starts_with('r')) {
            Some(part) => number(&part[1..])?.checked_sub(1)?,
            None => 0,
        };
        let component = match parts.next() {
            Some(part) => number(part)?.checked_sub(1)?,
            None => 0,
        };
        parts.next().is_none().then_some(Self { element, repetition, component })
    }

    /// What follows the tag in the value's key: `02`, `02_3` for its third component, or `02_r2_3`
    /// for that of its second repetition.
    pub fn suffix(self) -> String {
        let mut suffix = format!("{:02}", self.element);
        if self.repetition > 0 {
            suffix += &format!("_r{}", self.repetition + 1);
        }
        if self.component > 0 {
            suffix += &format!("_{}", self.component + 1);
        }
        suffix
    }
}
