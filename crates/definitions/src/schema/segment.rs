//! The definition of a segment, and of its elements and components.

use std::collections::HashSet;
use std::sync::Arc;

use regex::bytes::Regex;

use super::rules::SyntaxRule;
use crate::edi::ElementPosition;

/// The codes that a field may have. Fields of the same data element share one list.
pub type CodeList = Arc<HashSet<Box<[u8]>, foldhash::fast::RandomState>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DataType {
    Any,
    /// Any text without a digit.
    Letters,
    Number,
    Integer,
    Date,
    Time,
}

/// A simple element, a composite as a whole, or a component.
pub struct FieldSchema {
    /// Its number in the standard's dictionary of data elements.
    pub id: String,
    pub name: String,
    pub(super) required: bool,
    /// Whether the guide forbids it.
    pub(super) unused: bool,
    pub(super) data_type: DataType,
    /// The bounds of its length.
    pub(super) min: usize,
    pub(super) max: usize,
    pub codes: Option<CodeList>,
    pub pattern: Option<Regex>,
    /// Where the code of its date format stands.
    pub(super) dated_by: Option<ElementPosition>,
}

pub struct ElementSchema {
    pub whole: FieldSchema,
    /// How many repetitions it may have.
    pub(super) repeats: usize,
    /// It is empty for a simple element.
    pub components: Vec<FieldSchema>,
    /// A bit for each required component, from bit 0.
    pub(super) required: u64,
}

/// What can be said of a value from its length and the delimiter after it.
#[derive(Clone, Copy)]
pub struct FastCheck {
    /// Any value up to this length fits.
    pub max_len: u16,
    pub is_required: bool,
    /// Whether a later component of the same element is required.
    pub needs_later_component: bool,
}

#[derive(Default)]
pub struct SegmentSchema {
    pub tag: String,
    pub name: String,
    pub elements: Vec<ElementSchema>,
    /// A bit for each required element, from bit 1.
    pub(super) required: u128,
    pub(super) rules: Vec<SyntaxRule>,
    /// Whether it may have further elements, of which nothing is known.
    pub(super) is_open: bool,
    /// The field whose codes set it apart from other segments with its tag.
    pub(super) qualifier: Option<ElementPosition>,
    /// The index is an element's number times 16, plus its component.
    pub fast_checks: Vec<FastCheck>,
}

impl SegmentSchema {
    /// The element of this number. They count from 1.
    #[inline(always)]
    pub(super) fn element(&self, number: usize) -> Option<&ElementSchema> {
        self.elements.get(number.wrapping_sub(1))
    }

    /// The simple element or the component at `position`.
    pub fn field(&self, position: ElementPosition) -> Option<&FieldSchema> {
        let element = self.element(position.element)?;
        if element.components.is_empty() && position.component == 0 {
            return Some(&element.whole);
        }
        element.components.get(position.component)
    }

    /// Whether those elements may stand together that have a bit in `filled`.
    #[inline(always)]
    pub fn accepts_elements(&self, filled: u128) -> bool {
        self.required & !filled == 0
            && self.rules.iter().all(|rule| rule.violation(filled).is_none())
    }
}
