//! Writes an ordinary element as JSON in one pass, in the order of the input.
//!
//! An element is ordinary if it holds either text or children, and the children of one name stand
//! together. The fast path declines any other, and also comments, CDATA, declared entities and all
//! damage. It leaves those to the walker, which alone reports faults.

use std::sync::Arc;

use recordmill_core::{
    Draft, JsonBuffer, PaddedUnit, name_len_in_block, same_bytes, xml_text_stops,
};
use recordmill_settings::Limits;

use super::names::is_named;
use super::references;
use super::token::is_blank;

/// Names are compared one by one, so the open elements may have no more of them than this.
const MAX_NAMES: usize = 256;
/// A longer name is left to the walker, which knows the limit.
const MAX_NAME_LEN: usize = 256;
/// After so many elements in a row have been declined, the rest of the batch is not tried.
const MAX_DECLINED_ELEMENTS: usize = 12;

pub struct FastPath<'a> {
    /// The elements that are arrays even if there is only one.
    array_names: Arc<[String]>,
    max_depth: usize,
    max_names: usize,
    /// The open elements that have children, outermost first.
    parents: Vec<Parent<'a>>,
    /// The names of their children so far, each once.
    names: Vec<&'a [u8]>,
    declined_elements: usize,
}

struct Parent<'a> {
    name: &'a [u8],
    /// Where the names of its children begin in [`FastPath::names`].
    first_name: usize,
    /// What precedes its next key: a brace, or else a comma.
    separator: u8,
    /// Where in the draft the value of its latest key begins.
    value_start: usize,
    /// Whether that value is an array, and still open.
    has_open_array: bool,
}

impl<'a> FastPath<'a> {
    pub fn new(array_names: Arc<[String]>, limits: &Limits) -> Self {
        Self {
            array_names,
            max_depth: limits.depth,
            max_names: limits.columns.min(MAX_NAMES),
            parents: Vec::new(),
            names: Vec::new(),
            declined_elements: 0,
        }
    }

    /// Writes the element that `unit` begins with. Gives `None`, and writes nothing, if it declines.
    #[inline(always)]
    pub fn write(&mut self, unit: PaddedUnit<'a>, out: &mut JsonBuffer) -> Option<()> {
        if self.declined_elements >= MAX_DECLINED_ELEMENTS {
            return None;
        }
        self.declined_elements += 1;
        self.parents.clear();
        self.names.clear();
        let mut copier = Copier { unit, at: 0, draft: out.draft() };
        loop {
            self.start_element(&mut copier)?;
            self.end_parents(&mut copier)?;
            if copier.at > unit.len {
                return None;
            }
            if self.parents.is_empty() {
                self.declined_elements = 0;
                return copier.draft.commit();
            }
        }
    }

    /// Takes the next element whole or, if it has children, up to the first of those.
    #[inline(always)]
    fn start_element(&mut self, copier: &mut Copier<'a, '_>) -> Option<()> {
        if self.parents.len() >= self.max_depth || self.names.len() >= self.max_names {
            return None;
        }
        copier.expect(b"<")?;
        let name = copier.name()?;
        self.begin_value(name, copier)?;

        let mut has_attributes = false;
        if copier.expect(b">").is_none() {
            has_attributes = self.attributes(copier)?;
            if copier.expect(b"/>").is_some() {
                copier.end_empty_element(has_attributes);
                return Some(());
            }
            copier.expect(b">")?;
        }

        let text_start = copier.at;
        copier.skip_blanks();
        if matches!(copier.pair(), [b'<', second] if *second != b'/') {
            self.parents.push(Parent {
                name,
                first_name: self.names.len(),
                separator: if has_attributes { b',' } else { b'{' },
                value_start: 0,
                has_open_array: false,
            });
            return Some(());
        }

        // In an element without children, even blanks are its text.
        copier.at = text_start;
        if copier.pair() == b"</" {
            copier.end_empty_element(has_attributes);
        } else if has_attributes {
            copier.draft.bytes(b",\"#text\":\"");
            copier.text(b'<')?;
            copier.draft.bytes(b"\"}");
        } else {
            copier.draft.byte(b'"');
            copier.text(b'<')?;
            copier.draft.byte(b'"');
        }
        copier.end_tag(name)
    }

    /// Writes what precedes the value of the element whose name has just been passed: its key, or
    /// the comma in its array.
    #[inline(always)]
    fn begin_value(&mut self, name: &'a [u8], copier: &mut Copier<'a, '_>) -> Option<()> {
        let draft = &mut copier.draft;
        let Some(parent) = self.parents.last_mut() else { return Some(()) };
        let siblings = &self.names[parent.first_name..];
        if let Some(index) = siblings.iter().rposition(|sibling| same_bytes(sibling, name)) {
            if index + 1 < siblings.len() {
                return None;
            }
            if !parent.has_open_array {
                draft.insert(parent.value_start, b'[');
                parent.has_open_array = true;
            }
            draft.byte(b',');
            return Some(());
        }

        self.names.push(name);
        draft.first_bytes(b"]", usize::from(parent.has_open_array));
        draft.bytes(&[parent.separator, b'"']);
        draft.copy(copier.unit, copier.at - name.len()..copier.at);
        parent.separator = b',';
        parent.has_open_array = self.array_names.iter().any(|array| is_named(name, array));
        draft.first_bytes(b"\":[", 2 + usize::from(parent.has_open_array));
        parent.value_start = draft.position();
        Some(())
    }

    /// Writes the attributes of a start tag as the start of an object, and says whether it has any.
    #[inline(always)]
    fn attributes(&mut self, copier: &mut Copier<'a, '_>) -> Option<bool> {
        let first_name = self.names.len();
        let mut separator = b'{';
        while copier.skip_blanks() > 0 && !matches!(copier.pair(), [b'>' | b'/', _]) {
            let name = copier.name()?;
            let is_repeated = self.names[first_name..].iter().any(|seen| same_bytes(seen, name));
            if is_repeated || self.names.len() >= self.max_names {
                return None;
            }
            self.names.push(name);
            copier.draft.bytes(&[separator, b'"', b'@']);
            copier.draft.copy(copier.unit, copier.at - name.len()..copier.at);
            copier.expect(b"=\"")?;
            copier.draft.bytes(b"\":\"");
            copier.text(b'"')?;
            copier.expect(b"\"")?;
            copier.draft.byte(b'"');
            separator = b',';
        }
        self.names.truncate(first_name);
        Some(separator == b',')
    }

    /// Takes the end tags that come next, and the blanks around them.
    #[inline(always)]
    fn end_parents(&mut self, copier: &mut Copier<'a, '_>) -> Option<()> {
        while let Some(parent) = self.parents.last() {
            copier.skip_blanks();
            if copier.pair() != b"</" {
                break;
            }
            copier.end_tag(parent.name)?;
            copier.draft.first_bytes(b"]", usize::from(parent.has_open_array));
            copier.draft.byte(b'}');
            self.names.truncate(parent.first_name);
            self.parents.pop();
        }
        Some(())
    }
}

/// A place in a unit, and the text that has been written up to it.
struct Copier<'a, 'out> {
    unit: PaddedUnit<'a>,
    at: usize,
    draft: Draft<'out>,
}

impl<'a> Copier<'a, '_> {
    /// The next two bytes.
    #[inline(always)]
    fn pair(&self) -> &'a [u8; 2] {
        self.unit.bytes(self.at)
    }

    /// Passes `bytes`, if they come next.
    #[inline(always)]
    fn expect<const N: usize>(&mut self, bytes: &[u8; N]) -> Option<()> {
        if self.unit.bytes(self.at) != bytes {
            return None;
        }
        self.at += N;
        Some(())
    }

    /// Returns how many bytes it has passed.
    #[inline(always)]
    fn skip_blanks(&mut self) -> usize {
        let start = self.at;
        while is_blank(self.unit.byte(self.at)) && self.at < self.unit.len {
            self.at += 1;
        }
        self.at - start
    }

    #[inline(always)]
    fn name(&mut self) -> Option<&'a [u8]> {
        let start = self.at;
        loop {
            let block = self.unit.block(self.at);
            let len = name_len_in_block(block);
            self.at += len;
            if len < block.len() {
                break;
            }
            if self.at - start > MAX_NAME_LEN {
                return None;
            }
        }
        let name = self.unit.text().get(start..self.at)?;
        // No name begins with a digit, `-` or `.`, which are the name bytes below `:`.
        (*name.first()? >= b':').then_some(name)
    }

    #[inline(always)]
    fn end_tag(&mut self, name: &[u8]) -> Option<()> {
        self.expect(b"</")?;
        if !same_bytes(self.unit.text().get(self.at..self.at + name.len())?, name) {
            return None;
        }
        self.at += name.len();
        self.expect(b">")
    }

    #[inline(always)]
    fn end_empty_element(&mut self, has_attributes: bool) {
        if has_attributes {
            self.draft.byte(b'}');
        } else {
            self.draft.bytes(b"null");
        }
    }

    /// Copies text up to `end`, which is `<` in an element and the quote in an attribute.
    #[inline(always)]
    fn text(&mut self, end: u8) -> Option<()> {
        loop {
            let block = self.unit.block(self.at);
            let len = xml_text_stops(block).trailing_zeros() as usize;
            self.draft.first_bytes(block, len);
            self.at += len;
            match *self.unit.text().get(self.at)? {
                byte if byte == end => return Some(()),
                _ if len == block.len() => continue,
                b'&' => {
                    let name = references::name(&self.unit.text()[self.at + 1..])?;
                    self.character(references::character(name)?)?;
                    self.at += name.len() + 2;
                }
                b'\n' | b'\t' if end == b'"' => return None,
                byte @ (b'"' | b'\\' | b'\n' | b'\t') => {
                    self.character(byte.into())?;
                    self.at += 1;
                }
                _ => return None,
            }
        }
    }

    #[inline(always)]
    fn character(&mut self, character: char) -> Option<()> {
        match character {
            '"' | '\\' => self.draft.bytes(&[b'\\', character as u8]),
            '\n' => self.draft.bytes(b"\\n"),
            '\t' => self.draft.bytes(b"\\t"),
            ..' ' => return None,
            _ => {
                let mut bytes = [0; 4];
                let len = character.encode_utf8(&mut bytes).len();
                self.draft.first_bytes(&bytes, len);
            }
        }
        Some(())
    }
}
