//! The names of elements: their local parts, how a user's name matches them, and a stack of them.

/// `name` without its namespace prefix.
pub fn local_name(name: &[u8]) -> &[u8] {
    name.rsplit(|&byte| byte == b':').next().unwrap_or(name)
}

/// Whether `name` is what the user wrote: the whole name if that has a prefix, else the local one.
/// `|` parts alternatives in `written`.
pub fn is_named(name: &[u8], written: &str) -> bool {
    written.as_bytes().split(|&byte| byte == b'|').any(|alternative| {
        name.strip_suffix(alternative)
            .is_some_and(|prefix| matches!(prefix.last(), None | Some(b':')))
    })
}

/// Whether an attribute of this name declares a namespace.
pub fn is_namespace_declaration(name: &[u8]) -> bool {
    name == b"xmlns" || name.starts_with(b"xmlns:")
}

/// The names of open elements, in one buffer.
#[derive(Default)]
pub struct NameStack {
    text: Vec<u8>,
    starts: Vec<usize>,
}

impl NameStack {
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, name: &[u8]) {
        self.starts.push(self.text.len());
        self.text.extend_from_slice(name);
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        self.text.truncate(self.starts.pop().unwrap_or(0));
    }

    #[inline(always)]
    pub fn last(&self) -> Option<&[u8]> {
        self.starts.last().map(|&start| &self.text[start..])
    }

    /// The names, outermost first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator {
        let end = |index: usize| self.starts.get(index + 1).copied().unwrap_or(self.text.len());
        (0..self.len()).map(move |index| &self.text[self.starts[index]..end(index)])
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.starts.clear();
    }
}
