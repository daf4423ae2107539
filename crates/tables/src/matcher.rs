//! Follows a document's loops, and keeps the values that a program wants of those that are open.

use recordmill_core::{JsonCursor, JsonToken};

use crate::expression::Extent;
use crate::program::{
    Capture, CapturedField, CodeSource, MESSAGE_SCOPE, NameId, Node, Program, Reach, Selector,
    SourceLoop,
};

/// In a slot that takes all values, this stands between them. UTF-8 has no such byte.
pub(crate) const VALUE_SEPARATOR: u8 = 0xFF;
/// A slot that takes all values stops growing once it is longer than this.
pub(crate) const MAX_JOINED_LEN: usize = 1 << 20;

/// The fields of one segment, or the attributes and text of one XML element.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a> {
    pub cursor: &'a JsonCursor<'a>,
    pub list: &'a [(NameId, JsonToken)],
}

impl<'a> Fields<'a> {
    /// Returns a value without padding. It is empty if there is none.
    #[inline]
    fn get(self, key: NameId) -> &'a [u8] {
        self.untrimmed(key).trim_ascii()
    }

    #[inline]
    fn untrimmed(self, key: NameId) -> &'a [u8] {
        match self.list.iter().find(|(id, _)| *id == key) {
            Some(&(_, token)) => self.cursor.text(token),
            None => b"",
        }
    }

    /// The index of the first of `codes` that the field has.
    #[inline]
    fn find_code(self, key: NameId, codes: &[String]) -> Option<usize> {
        let value = self.get(key);
        codes.iter().position(|code| match code.as_bytes() {
            [start @ .., b'*'] if !value.is_empty() => {
                value.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start))
            }
            code => code.eq_ignore_ascii_case(value),
        })
    }

    /// Gives `None` unless they pass the selector's tests. The rank is the place of their code in the
    /// first test's list. `slots` begins with those of the message.
    #[inline]
    fn rank(self, selector: &Selector, slots: &[Vec<u8>]) -> Option<u8> {
        let mut rank = None;
        for test in &selector.tests {
            let found = match &test.code_source {
                CodeSource::Listed => self.find_code(test.field, &test.codes),
                CodeSource::Slot(slot) => {
                    self.get(test.field).eq_ignore_ascii_case(&slots[*slot]).then_some(0)
                }
                CodeSource::Currency(candidates) => {
                    let own = self.get(test.field);
                    let known =
                        candidates.iter().map(|&slot| &slots[slot]).find(|code| !code.is_empty());
                    (own.is_empty() || known.is_none_or(|code| own.eq_ignore_ascii_case(code)))
                        .then_some(0)
                }
            };
            if found.is_some() == test.is_negated {
                return None;
            }
            rank = rank.or(found);
        }
        Some(rank.unwrap_or(0).try_into().unwrap_or(u8::MAX))
    }

    /// The value of the first pair in `keys` whose code element has one of `codes`.
    fn after_code(self, keys: &[(NameId, NameId)], codes: &[String]) -> &'a [u8] {
        let mut fields = self.list.iter().zip(self.list.iter().skip(1));
        let found = fields.find(|((code_key, code), (value_key, _))| {
            let code = self.cursor.text(*code).trim_ascii();
            codes.iter().any(|wanted| wanted.as_bytes().eq_ignore_ascii_case(code))
                && keys.contains(&(*code_key, *value_key))
        });
        found.map_or(b"", |(_, (_, value))| self.cursor.text(*value).trim_ascii())
    }
}

/// An open loop that a scope has selected.
pub(crate) struct Instance {
    pub scope: usize,
    /// How many loops stand around it.
    pub depth: usize,
    /// The position of its first segment in the message.
    pub position: u64,
    /// Whether the loop's rows have yet to be written.
    pub is_pending: bool,
    first_slot: usize,
    /// The next instance of the same scope further out.
    outer: Option<usize>,
}

/// A node that the path from an instance has reached.
#[derive(Clone, Copy)]
struct State {
    node: usize,
    first_slot: usize,
    /// That of the segment which has reached the node. A lower one is better.
    rank: u8,
}

/// Where an open segment's states, instances and slots begin in their stacks.
#[derive(Clone, Copy, Default)]
struct Frame {
    first_state: usize,
    first_instance: usize,
    first_slot: usize,
}

#[derive(Default)]
pub(crate) struct Matcher {
    frames: Vec<Frame>,
    states: Vec<State>,
    pub instances: Vec<Instance>,
    /// Those from `slot_count` on are unused, and kept for their memory.
    slots: Vec<Vec<u8>>,
    slot_count: usize,
    /// By scope, the index of its innermost instance.
    innermost: Vec<Option<usize>>,
}

impl Matcher {
    /// Forgets the last document, and opens the message of the next.
    pub fn begin(&mut self, program: &Program) {
        self.frames.clear();
        self.frames.push(Frame::default());
        self.states.clear();
        self.instances.clear();
        self.slot_count = 0;
        self.innermost.clear();
        self.innermost.resize(program.scopes.len(), None);
        self.open_instance(program, MESSAGE_SCOPE, 1);
    }

    /// Whether a path goes on from the innermost open segment to one of this name.
    #[inline]
    pub fn awaits(&self, program: &Program, name: NameId) -> bool {
        let first_state = self.frames.last().map_or(0, |frame| frame.first_state);
        let mut nodes = self.states[first_state..].iter().map(|state| &program.nodes[state.node]);
        nodes.any(|node| node.children.iter().any(|(selector, _)| selector.name == name))
    }

    /// Opens a segment that nothing asks for. Something may still ask for those inside it.
    #[inline]
    pub fn enter_unwanted(&mut self) {
        self.frames.push(Frame {
            first_state: self.states.len(),
            first_instance: self.instances.len(),
            first_slot: self.slot_count,
        });
    }

    /// Opens a segment. `scopes` are those that its name may open.
    #[inline]
    pub fn enter(
        &mut self,
        program: &Program,
        name: NameId,
        scopes: &[usize],
        fields: Fields<'_>,
        position: u64,
    ) {
        let parent = self.frames.last().copied().unwrap_or_default();
        let parent_instances = parent.first_instance..self.instances.len();
        let parent_states = parent.first_state..self.states.len();
        self.enter_unwanted();
        for index in parent_states {
            let State { node, first_slot, .. } = self.states[index];
            for (selector, child) in &program.nodes[node].children {
                if selector.name == name
                    && let Some(rank) = fields.rank(selector, &self.slots)
                {
                    self.states.push(State { node: *child, first_slot, rank });
                }
            }
        }
        for &index in scopes {
            let scope = &program.scopes[index];
            let is_under_parent = scope.parent.is_none_or(|parent| {
                self.instances[parent_instances.clone()].iter().any(|open| open.scope == parent)
            });
            if is_under_parent && fields.rank(&scope.selector, &self.slots).is_some() {
                self.open_instance(program, index, position);
            }
        }
        self.capture(program, fields, position);
    }

    /// Gives the innermost open segment its fields.
    #[inline]
    pub fn capture(&mut self, program: &Program, fields: Fields<'_>, position: u64) {
        let first_state = self.frames.last().map_or(0, |frame| frame.first_state);
        for &State { node, first_slot, rank } in &self.states[first_state..] {
            let node = &program.nodes[node];
            let slots = &mut self.slots[first_slot..];
            let earlier_rank = slots[node.rank_slot].first().copied();
            let is_first = earlier_rank.is_none();
            let is_best = earlier_rank.is_none_or(|earlier| rank < earlier);
            if is_best {
                if !is_first {
                    forget_best(program, node, slots);
                }
                slots[node.rank_slot].push(rank);
            } else {
                // Ranks compete only within one loop, so what an earlier one has given stays.
                for &(_, child) in &node.children {
                    slots[program.nodes[child].rank_slot].fill(0);
                }
            }
            for &slot in &node.loop_slots {
                slots[slot].clear();
            }
            for capture in &node.captures {
                let is_wanted = match (&capture.field, capture.extent) {
                    (CapturedField::Several, _) => !is_first && slots[capture.slot].is_empty(),
                    (_, Extent::Best) => is_best,
                    (_, Extent::All) => true,
                    (_, Extent::FirstInEachLoop) => mark(&mut slots[capture.taken_slot]),
                };
                if is_wanted {
                    fill_slot(&mut slots[capture.slot], capture, fields, position);
                }
            }
        }
    }

    /// Lets the segments inside the innermost one count as those of its parent too.
    pub fn share_children_with_parent(&mut self) {
        if let [.., parent, frame] = self.frames[..] {
            self.states.extend_from_within(parent.first_state..frame.first_state);
        }
    }

    /// Leaves the innermost segment, and lets the later ones of its parent count as its own too.
    pub fn leave_section_start(&mut self) {
        let Some(&frame) = self.frames.last() else { return };
        let own_states = self.states.split_off(frame.first_state);
        self.leave();
        for state in own_states {
            let is_same =
                |kept: &State| (kept.node, kept.first_slot) == (state.node, state.first_slot);
            // The slots of the segment's own instances are gone.
            if state.first_slot < frame.first_slot && !self.states.iter().any(is_same) {
                self.states.push(state);
            }
        }
    }

    /// The index of the first instance that the innermost segment has opened.
    #[inline]
    pub fn first_own_instance(&self) -> usize {
        self.frames.last().map_or(0, |frame| frame.first_instance)
    }

    #[inline]
    pub fn leave(&mut self) {
        let Some(frame) = self.frames.pop() else { return };
        self.states.truncate(frame.first_state);
        self.slot_count = frame.first_slot;
        for instance in self.instances.drain(frame.first_instance..) {
            self.innermost[instance.scope] = instance.outer;
        }
    }

    /// The slots of a loop, as the row of the one at `row_depth` sees it. They are none if it is not open.
    #[inline]
    pub fn slots(&self, source_loop: SourceLoop, row_depth: usize) -> &[Vec<u8>] {
        let innermost = self.innermost[source_loop.scope].map(|index| &self.instances[index]);
        let instance = match (source_loop.reach, innermost) {
            (Reach::Own, _) => innermost.filter(|instance| instance.depth == row_depth),
            (Reach::Above, Some(own)) if own.depth == row_depth => {
                own.outer.map(|index| &self.instances[index])
            }
            (Reach::Above | Reach::Nearest, _) => innermost,
        };
        instance.map_or(&[], |instance| &self.slots[instance.first_slot..])
    }

    fn open_instance(&mut self, program: &Program, index: usize, position: u64) {
        let scope = &program.scopes[index];
        let first_slot = self.slot_count;
        self.slot_count += scope.slot_count;
        if self.slots.len() < self.slot_count {
            self.slots.resize(self.slot_count, Vec::new());
        }
        for slot in &mut self.slots[first_slot..self.slot_count] {
            slot.clear();
        }
        let outer = self.innermost[index].replace(self.instances.len());
        self.instances.push(Instance {
            scope: index,
            depth: self.frames.len() - 1,
            position,
            is_pending: !scope.sources.is_empty(),
            first_slot,
            outer,
        });
        self.states.push(State { node: scope.node, first_slot, rank: 0 });
    }
}

/// Drops the values of a segment, and of those in its loop, for a better one.
#[cold]
fn forget_best(program: &Program, node: &Node, slots: &mut [Vec<u8>]) {
    slots[node.rank_slot].clear();
    for capture in node.captures.iter().filter(|capture| capture.extent == Extent::Best) {
        slots[capture.slot].clear();
    }
    for &(_, child) in &node.children {
        forget_best(program, &program.nodes[child], slots);
    }
}

/// Fills an empty slot, and returns whether it was empty.
fn mark(slot: &mut Vec<u8>) -> bool {
    let was_empty = slot.is_empty();
    slot.resize(1, 0);
    was_empty
}

#[inline]
fn fill_slot(slot: &mut Vec<u8>, capture: &Capture, fields: Fields<'_>, position: u64) {
    let mut digits = itoa::Buffer::new();
    let value = match &capture.field {
        CapturedField::Named(key) => fields.get(*key),
        CapturedField::Untrimmed(key) => fields.untrimmed(*key),
        CapturedField::Joined(keys) => {
            return keys.iter().for_each(|key| add_to_slot(slot, fields.get(*key)));
        }
        CapturedField::AfterCode { code_and_value_keys, codes } => {
            fields.after_code(code_and_value_keys, codes)
        }
        CapturedField::Position => digits.format(position).as_bytes(),
        CapturedField::Several => b"true",
    };
    add_to_slot(slot, value);
}

#[inline]
fn add_to_slot(slot: &mut Vec<u8>, value: &[u8]) {
    if value.is_empty() || slot.len() > MAX_JOINED_LEN {
        return;
    }
    if !slot.is_empty() {
        slot.push(VALUE_SEPARATOR);
    }
    slot.extend_from_slice(value);
}
