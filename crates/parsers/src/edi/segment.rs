//! One segment as the framer has found it, before its values are read.

use recordmill_core::Span;
use recordmill_definitions::edi::Syntax;

pub struct RawSegment<'a> {
    /// The window that the offsets count in.
    pub input: &'a [u8],
    /// The segment without its terminator.
    pub span: Span,
    /// Where the next segment may begin.
    pub next: usize,
    pub tag: &'a [u8],
    /// What [`Syntax::plain_start`] has found, by element. The tag counts as element 0.
    pub plain_start: Option<[&'a [u8]; 3]>,
    /// An ISA's values. Two of them are delimiters, so they cannot be read like other values.
    pub isa_elements: Option<&'a [IsaElement]>,
}

/// A value of an ISA, without its padding.
pub struct IsaElement {
    pub text: String,
    pub span: Span,
}

impl<'a> RawSegment<'a> {
    /// The segment's bytes without its terminator.
    pub fn text(&self) -> &'a [u8] {
        &self.input[self.span.clone()]
    }

    /// An element's first component. `None` means that it was not read along with the tag.
    #[inline]
    pub fn plain_start_value(&self, element: usize) -> Option<&'a [u8]> {
        self.plain_start.as_ref()?.get(element).copied()
    }

    /// The text before and after an element's first component, if that was read along with the tag.
    #[inline]
    pub fn around(&self, element: usize) -> Option<[&'a [u8]; 2]> {
        let (value, earlier) = self.plain_start.as_ref()?.get(..=element)?.split_last()?;
        let start: usize = earlier.iter().map(|text| text.len() + 1).sum();
        Some([&self.text()[..start], &self.text()[start + value.len()..]])
    }

    pub fn span_with_terminator(&self) -> Span {
        self.span.start..self.next
    }

    /// Whether a terminator ends it, and not the input's end or another header.
    pub fn is_terminated(&self, syntax: &Syntax) -> bool {
        syntax.delimiters.terminator.is_prefix_of(&self.input[self.span.end..])
    }

    /// The name of an element, such as `UNT01`.
    pub fn element_name(&self, element: usize) -> String {
        format!("{}{element:02}", String::from_utf8_lossy(self.tag))
    }
}
