//! Builds any element as JSON, with the children of one name gathered into an array.
//!
//! Children of different names may alternate, so an element's text cannot be written before it
//! closes. Each open element has a buffer for each name, and hands its text to its parent's when it
//! closes. The buffers are reused, since all that the fast path declines comes here.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::sync::Arc;

use recordmill_core::{Code, JsonBuffer};
use recordmill_settings::{Limits, Settings};
use recordmill_store::SwapSpace;

use super::builder::{BlanksBefore, RecordBuilder, TextContent};
use super::fast_path::FastPath;
use super::fault::XmlFault;
use super::names::is_named;
use super::pending_text::PendingText;

/// Up to this many names of children are searched one by one.
const FEW_NAMES: usize = 16;

/// The children of one name.
#[derive(Default)]
struct ChildGroup {
    name: JsonBuffer,
    values: PendingText,
    is_array: bool,
}

/// An open element. Its buffers serve the next one at the same depth.
#[derive(Default)]
struct ElementFrame {
    /// The attributes as JSON members, with commas between them.
    attributes: PendingText,
    text: PendingText,
    /// The text since the last child, while that is all blank and so may be indentation.
    blanks: PendingText,
    /// Whether the text since the last child is more than blanks.
    in_text: bool,
    /// How many groups its ancestors have, since the limit on names counts them all.
    groups_above: usize,
    /// Only the first `group_count` are this element's. The others are kept for their buffers.
    groups: Vec<ChildGroup>,
    group_count: usize,
    /// The group of the latest child.
    current_group: usize,
    /// The index of each group, once there are more than [`FEW_NAMES`].
    by_name: HashMap<Vec<u8>, usize>,
    marks: Option<Box<ElementMarks>>,
}

/// The places of an open element, in a reading that wants them.
#[derive(Default)]
struct ElementMarks {
    name: Vec<u8>,
    text: Vec<u8>,
}

/// An attribute or a group of children of the open element at `depth`.
struct EnvelopeMember {
    depth: usize,
    key: Vec<u8>,
    /// JSON text.
    value: Vec<u8>,
}

pub struct Elements {
    /// The first `depth` are the open elements, outermost first.
    frames: Vec<ElementFrame>,
    depth: usize,
    /// The elements that are arrays even if there is only one.
    array_names: Arc<[String]>,
    max_names: usize,
}

impl Elements {
    pub fn new(settings: &Settings) -> Self {
        let array_names = settings.input.arrays.as_ref().into();
        Self { frames: Vec::new(), depth: 0, array_names, max_names: settings.limits.columns }
    }

    /// Closes the innermost element, which its parent is not to keep.
    pub fn discard(&mut self) {
        self.depth -= 1;
    }

    /// The attributes and whole children of the open elements, as one object. A key that an inner
    /// element has too gets its own element's name before it. `names` are those of the open
    /// elements, outermost first.
    pub fn flatten<'a>(&self, names: impl Iterator<Item = &'a [u8]>) -> JsonBuffer {
        let names: Vec<_> = names.collect();
        let mut members = Vec::new();
        for (depth, frame) in self.frames[..self.depth].iter().enumerate().take(names.len()) {
            frame.collect_members(depth, names.get(depth + 1).copied(), &mut members);
        }
        let deepest: HashMap<_, _> =
            members.iter().map(|member| (&member.key, member.depth)).collect();
        let mut out = JsonBuffer::default();
        out.byte(b'{');
        for (index, member) in members.iter().enumerate() {
            if index > 0 {
                out.byte(b',');
            }
            if deepest[&member.key] > member.depth {
                out.key(&[names[member.depth], b".", &member.key].concat());
            } else {
                out.key(&member.key);
            }
            out.raw(&member.value);
        }
        out.byte(b'}');
        out
    }
}

impl RecordBuilder for Elements {
    fn fresh(&self) -> Self {
        Self { frames: Vec::new(), depth: 0, array_names: self.array_names.clone(), ..*self }
    }

    fn fast_path<'a>(&self, limits: &Limits) -> Option<FastPath<'a>> {
        Some(FastPath::new(self.array_names.clone(), limits))
    }

    fn reset(&mut self) {
        // What an abandoned element left in the store must not wait for its frame's next use.
        if mem::take(&mut self.depth) > 0 {
            self.frames.clear();
        }
    }

    #[inline(always)]
    fn open(&mut self, name: &[u8], _: &mut PendingText) -> Result<(), XmlFault> {
        let mut groups_above = 0;
        if let Some(parent) = self.frames.get_mut(self.depth.wrapping_sub(1)) {
            parent.blanks.clear();
            parent.in_text = false;
            if !parent.select(name) {
                if parent.groups_above + parent.group_count >= self.max_names {
                    return Err(XmlFault::over_limit(
                        Code::LimitColumns,
                        "the number of different children is",
                        self.max_names,
                    ));
                }
                let is_array = self.array_names.iter().any(|array| is_named(name, array));
                parent.add_group(name).is_array = is_array;
            }
            groups_above = parent.groups_above + parent.group_count;
        }
        if self.depth == self.frames.len() {
            self.frames.push(ElementFrame::default());
        }
        let frame = &mut self.frames[self.depth];
        frame.attributes.clear();
        frame.text.clear();
        frame.blanks.clear();
        frame.in_text = false;
        frame.group_count = 0;
        frame.current_group = 0;
        frame.groups_above = groups_above;
        self.depth += 1;
        Ok(())
    }

    #[inline(always)]
    fn attribute(&mut self, name: &[u8], _: &mut PendingText) -> Result<&mut JsonBuffer, XmlFault> {
        let attributes = &mut self.frames[self.depth - 1].attributes;
        let first = attributes.is_empty();
        let out = &mut attributes.json;
        // Both texts have one length, so the copy takes no branch.
        out.first_bytes(if first { b"\"@ " } else { b",\"@" }, 3 - usize::from(first));
        out.raw(name);
        out.raw(b"\":\"");
        Ok(out)
    }

    #[inline(always)]
    fn end_attribute(&mut self) {
        self.frames[self.depth - 1].attributes.json.byte(b'"');
    }

    #[inline(always)]
    fn text(&mut self, content: TextContent) -> &mut JsonBuffer {
        let frame = &mut self.frames[self.depth - 1];
        if content == TextContent::Blank && !frame.in_text {
            return &mut frame.blanks.json;
        }
        frame.keep_blanks();
        frame.in_text = true;
        &mut frame.text.json
    }

    fn mark_name(&mut self, mark: &[u8], _: &mut PendingText) {
        self.frames[self.depth - 1].marks.get_or_insert_default().name = mark.into();
    }

    fn mark_text(&mut self, mark: &[u8]) {
        self.frames[self.depth - 1].marks.get_or_insert_default().text.extend(mark);
    }

    #[inline(always)]
    fn ignores_blanks(&self, before: BlanksBefore) -> bool {
        let frame = &self.frames[self.depth - 1];
        !frame.in_text && (before == BlanksBefore::Child || frame.group_count > 0)
    }

    #[inline(always)]
    fn close(&mut self, out: &mut PendingText) -> Result<(), XmlFault> {
        match &mut self.frames[..self.depth] {
            [.., parent, child] => {
                let group = &mut parent.groups[parent.current_group];
                if !group.values.is_empty() {
                    group.values.json.byte(b',');
                    group.is_array = true;
                }
                child.write(&mut group.values);
            }
            [root] => root.write(out),
            [] => {}
        }
        self.depth -= 1;
        Ok(())
    }

    fn spill(&mut self, space: &Arc<SwapSpace>) {
        self.frames.truncate(self.depth);
        for frame in &mut self.frames {
            frame.groups.truncate(frame.group_count);
            for group in &mut frame.groups {
                group.values.spill(space);
            }
            frame.attributes.spill(space);
            frame.text.spill(space);
            frame.blanks.spill(space);
        }
    }
}

impl ElementFrame {
    /// Adds its attributes and whole children to `members`. Earlier repetitions of its
    /// `open_child` are left out, since they say nothing of what that one holds.
    fn collect_members(
        &self,
        depth: usize,
        open_child: Option<&[u8]>,
        members: &mut Vec<EnvelopeMember>,
    ) {
        let attributes = [b"{", self.attributes.json.as_bytes(), b"}"].concat();
        let attributes: BTreeMap<String, String> =
            serde_json::from_slice(&attributes).unwrap_or_default();
        for (key, text) in attributes {
            let mut value = JsonBuffer::default();
            value.string(text.as_bytes());
            members.push(EnvelopeMember {
                depth,
                key: key.into_bytes(),
                value: value.as_bytes().to_vec(),
            });
        }
        for group in &self.groups[..self.group_count] {
            let name = group.name.as_bytes();
            if group.values.is_empty() || open_child == Some(name) {
                continue;
            }
            let values = group.values.json.as_bytes();
            let value =
                if group.is_array { [b"[", values, b"]"].concat() } else { values.to_vec() };
            members.push(EnvelopeMember { depth, key: name.to_vec(), value });
        }
    }

    /// Makes the pending blanks a part of the text.
    #[inline(always)]
    fn keep_blanks(&mut self) {
        if !self.blanks.is_empty() {
            self.text.take_from(&mut self.blanks);
        }
    }

    /// Makes the group of this name the current one, if there is one.
    #[inline(always)]
    fn select(&mut self, name: &[u8]) -> bool {
        let has_name = |group: &ChildGroup| group.name.as_bytes() == name;
        let found = match &self.groups[..self.group_count] {
            few if few.len() <= FEW_NAMES => few.iter().rposition(has_name),
            _ => self.by_name.get(name).copied(),
        };
        self.current_group = found.unwrap_or(self.group_count);
        found.is_some()
    }

    #[inline(always)]
    fn add_group(&mut self, name: &[u8]) -> &mut ChildGroup {
        if self.group_count == self.groups.len() {
            self.groups.push(ChildGroup::default());
        }
        let group = &mut self.groups[self.group_count];
        group.name.clear();
        group.name.raw(name);
        group.values.clear();

        self.group_count += 1;
        if self.group_count > FEW_NAMES {
            self.index_names();
        }
        &mut self.groups[self.group_count - 1]
    }

    /// Adds the latest group to `by_name`, and all others if it is the first beyond [`FEW_NAMES`].
    #[cold]
    fn index_names(&mut self) {
        let first = if self.group_count == FEW_NAMES + 1 { 0 } else { self.group_count - 1 };
        if first == 0 {
            self.by_name = HashMap::new();
        }
        self.by_name.extend(
            (first..self.group_count)
                .map(|index| (self.groups[index].name.as_bytes().into(), index)),
        );
    }

    /// Moves the element's value to `out`: `null`, a string, or an object.
    #[inline(always)]
    fn write(&mut self, out: &mut PendingText) {
        // In an element without children, even blanks are its text.
        if self.group_count == 0 {
            self.keep_blanks();
        }
        let mut first = self.attributes.is_empty();
        let is_scalar = self.group_count == 0 && first;
        let marks = self.marks.take();
        if let Some(marks) = &marks {
            let has_own_place = is_scalar && !marks.text.is_empty();
            out.json.raw(if has_own_place { &marks.text } else { &marks.name });
        }
        if is_scalar {
            if self.text.is_empty() {
                return out.json.raw(b"null");
            }
            out.json.byte(b'"');
            out.take_from(&mut self.text);
            return out.json.byte(b'"');
        }
        out.json.byte(b'{');
        out.take_from(&mut self.attributes);
        for group in &mut self.groups[..self.group_count] {
            out.json.first_bytes(if first { b"\" " } else { b",\"" }, 2 - usize::from(first));
            first = false;
            out.json.raw(group.name.as_bytes());
            out.json.first_bytes(b"\":[", 2 + usize::from(group.is_array));
            out.take_from(&mut group.values);
            out.json.first_bytes(b"]", usize::from(group.is_array));
        }
        if !self.text.is_empty() {
            out.json.raw(b",\"#text\":");
            if let Some(marks) = &marks {
                out.json.raw(&marks.text);
            }
            out.json.byte(b'"');
            out.take_from(&mut self.text);
            out.json.byte(b'"');
        }
        out.json.byte(b'}');
    }
}
