//! Builds an element's content as JSON, with repeated children gathered into arrays.

use std::collections::HashMap;
use std::sync::Arc;

use recordmill_core::{Code, JsonBuffer};
use recordmill_settings::Settings;
use recordmill_store::SwapSpace;

use super::held::Held;
use super::is_named;
use super::walker::{Builder, Problem};

/// Up to this many names of children are searched one by one.
const FEW: usize = 16;

/// The children of one name.
#[derive(Default)]
struct Group {
    name: JsonBuffer,
    values: Held,
    is_array: bool,
}

/// An open element. Its buffers serve the next one at the same depth.
#[derive(Default)]
struct Frame {
    /// Members, with commas between them.
    attributes: Held,
    text: Held,
    /// The text since the last child while that is all blank, and whether it no longer is.
    blanks: Held,
    in_text: bool,
    /// How many groups the elements round it have.
    groups_above: usize,
    /// Only the first `used` are this element's.
    groups: Vec<Group>,
    used: usize,
    /// The group of the latest child.
    current: usize,
    by_name: HashMap<Vec<u8>, usize>,
}

pub struct Elements {
    frames: Vec<Frame>,
    depth: usize,
    arrays: Arc<[String]>,
    most_names: usize,
}

impl Elements {
    pub fn new(settings: &Settings) -> Self {
        let arrays = settings.input.arrays.as_ref().into();
        Self { frames: Vec::new(), depth: 0, arrays, most_names: settings.limits.columns }
    }

    /// Closes the innermost element, which its parent is not to keep.
    pub fn discard(&mut self) {
        self.depth -= 1;
    }

    /// The attributes and whole children of the open elements, as one object. A key that an inner
    /// element has too gets its own element's name before it. Earlier repetitions of an open
    /// element are left out, since they say nothing of what it holds.
    pub fn flatten<'a>(&self, names: impl Iterator<Item = &'a [u8]>) -> JsonBuffer {
        let mut members = Vec::new();
        let names: Vec<_> = names.collect();
        for (depth, (frame, &element)) in self.frames[..self.depth].iter().zip(&names).enumerate() {
            let attributes = [b"{", frame.attributes.json.as_bytes(), b"}"].concat();
            let attributes: std::collections::BTreeMap<String, String> =
                serde_json::from_slice(&attributes).unwrap_or_default();
            for (key, text) in attributes {
                let mut value = JsonBuffer::default();
                value.string(text.as_bytes());
                members.push((depth, element, key.into_bytes(), value.as_bytes().to_vec()));
            }
            for group in frame.groups[..frame.used].iter().filter(|group| !group.values.is_empty())
            {
                if names.get(depth + 1) == Some(&group.name.as_bytes()) {
                    continue;
                }
                let (open, close): (&[u8], &[u8]) =
                    if group.is_array { (b"[", b"]") } else { (b"", b"") };
                members.push((
                    depth,
                    element,
                    group.name.as_bytes().into(),
                    [open, group.values.json.as_bytes(), close].concat(),
                ));
            }
        }
        let deepest: HashMap<_, _> =
            members.iter().map(|(depth, _, key, _)| (key, depth)).collect();
        let mut out = JsonBuffer::default();
        for (depth, element, key, value) in &members {
            out.byte(if out.is_empty() { b'{' } else { b',' });
            out.key(&if deepest[key] > depth {
                [element, &b"."[..], key].concat()
            } else {
                key.clone()
            });
            out.raw(value);
        }
        out.raw(if out.is_empty() { b"{}" } else { b"}" });
        out
    }
}

impl Builder for Elements {
    fn fresh(&self) -> Self {
        Self { frames: Vec::new(), depth: 0, arrays: self.arrays.clone(), ..*self }
    }

    fn reset(&mut self) {
        // What an abandoned element left in the store must not wait for its frame's next use.
        if std::mem::take(&mut self.depth) > 0 {
            self.frames.clear();
        }
    }

    #[inline(always)]
    fn open(&mut self, name: &[u8], _: &mut Held) -> Result<(), Problem> {
        let mut groups_above = 0;
        if let Some(parent) = self.frames.get_mut(self.depth.wrapping_sub(1)) {
            parent.blanks.clear();
            parent.in_text = false;
            if !parent.select(name) {
                if parent.groups_above + parent.used >= self.most_names {
                    return Err(Problem::limit(
                        Code::LimitColumns,
                        "the number of different children is",
                        self.most_names,
                    ));
                }
                parent.add_group(name, self.arrays.iter().any(|array| is_named(name, array)));
            }
            groups_above = parent.groups_above + parent.used;
        }
        if self.depth == self.frames.len() {
            self.frames.push(Frame::default());
        }
        let frame = &mut self.frames[self.depth];
        frame.attributes.clear();
        frame.text.clear();
        frame.blanks.clear();
        (frame.in_text, frame.used, frame.current, frame.groups_above) =
            (false, 0, 0, groups_above);
        self.depth += 1;
        Ok(())
    }

    #[inline(always)]
    fn attribute(&mut self, name: &[u8], _: &mut Held) -> Result<&mut JsonBuffer, Problem> {
        let attributes = &mut self.frames[self.depth - 1].attributes;
        let (first, out) = (attributes.is_empty(), &mut attributes.json);
        out.prefix(if first { b"\"@ " } else { b",\"@" }, 3 - usize::from(first));
        out.raw(name);
        out.raw(b"\":\"");
        Ok(out)
    }

    #[inline(always)]
    fn end_attribute(&mut self) {
        self.frames[self.depth - 1].attributes.json.byte(b'"');
    }

    #[inline(always)]
    fn text(&mut self, blank: bool) -> &mut JsonBuffer {
        let frame = &mut self.frames[self.depth - 1];
        if blank && !frame.in_text {
            return &mut frame.blanks.json;
        }
        frame.keep_blanks();
        frame.in_text = true;
        &mut frame.text.json
    }

    #[inline(always)]
    fn ignores_blanks(&self, before_child: bool) -> bool {
        let frame = &self.frames[self.depth - 1];
        !frame.in_text && (before_child || frame.used > 0)
    }

    #[inline(always)]
    fn close(&mut self, out: &mut Held) -> Result<(), Problem> {
        match &mut self.frames[..self.depth] {
            [.., parent, child] => {
                let group = &mut parent.groups[parent.current];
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
            frame.groups.truncate(frame.used);
            frame.groups.iter_mut().for_each(|group| group.values.spill(space));
            [&mut frame.attributes, &mut frame.text, &mut frame.blanks]
                .into_iter()
                .for_each(|held| held.spill(space));
        }
    }
}

impl Frame {
    #[inline(always)]
    fn keep_blanks(&mut self) {
        if !self.blanks.is_empty() {
            self.text.take_from(&mut self.blanks);
        }
    }

    /// Makes the group of this name the current one, if there is one.
    #[inline(always)]
    fn select(&mut self, name: &[u8]) -> bool {
        let is_it = |group: &Group| group.name.as_bytes() == name;
        let found = match &self.groups[..self.used] {
            few if few.len() <= FEW => few.iter().rposition(is_it),
            _ => self.by_name.get(name).copied(),
        };
        self.current = found.unwrap_or(self.used);
        found.is_some()
    }

    #[inline(always)]
    fn add_group(&mut self, name: &[u8], is_array: bool) {
        if self.used == self.groups.len() {
            self.groups.push(Group::default());
        }
        let group = &mut self.groups[self.used];
        group.name.clear();
        group.name.raw(name);
        group.values.clear();
        group.is_array = is_array;
        self.used += 1;
        if self.used > FEW {
            self.index_names();
        }
    }

    #[cold]
    fn index_names(&mut self) {
        let first = if self.used == FEW + 1 { 0 } else { self.used - 1 };
        if first == 0 {
            self.by_name = HashMap::new();
        }
        self.by_name.extend(
            (first..self.used).map(|index| (self.groups[index].name.as_bytes().into(), index)),
        );
    }

    #[inline(always)]
    fn write(&mut self, out: &mut Held) {
        if self.used == 0 {
            self.keep_blanks();
        }
        let mut first = self.attributes.is_empty();
        if self.used == 0 && first {
            if self.text.is_empty() {
                return out.json.raw(b"null");
            }
            out.json.byte(b'"');
            out.take_from(&mut self.text);
            return out.json.byte(b'"');
        }
        out.json.byte(b'{');
        out.take_from(&mut self.attributes);
        for group in &mut self.groups[..self.used] {
            out.json.prefix(if first { b"\" " } else { b",\"" }, 2 - usize::from(first));
            first = false;
            out.json.raw(group.name.as_bytes());
            out.json.prefix(b"\":[", 2 + usize::from(group.is_array));
            out.take_from(&mut group.values);
            out.json.prefix(b"]", usize::from(group.is_array));
        }
        if !self.text.is_empty() {
            out.json.raw(b",\"#text\":\"");
            out.take_from(&mut self.text);
            out.json.byte(b'"');
        }
        out.json.byte(b'}');
    }
}
