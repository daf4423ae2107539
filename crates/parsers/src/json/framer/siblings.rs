//! The values beside the path to the records. They are counted as left out, and those that precede
//! a record in one of its ancestors are kept for its envelope, if that is wanted.

use std::mem;

use super::{JsonFramer, JsonState, OpenContainer};
use crate::json::envelope::PrecedingMember;

impl JsonFramer {
    pub(super) fn begin_sibling(&mut self) {
        self.compactor.reset();
        self.sibling.clear();
        self.state = JsonState::Sibling;
    }

    pub(super) fn end_sibling(&mut self) {
        let container = self.open.last().copied();
        let offset = match container {
            Some(OpenContainer::Object(offset) | OpenContainer::Array(offset)) => offset,
            Some(OpenContainer::Records) | None => 0,
        };
        let name = self.path.name_of(offset, &self.key);
        self.facts.left_out.add(&name, 1);
        if let Some(OpenContainer::Object(_)) = container
            && let Some(preceding) = &mut self.preceding
        {
            let key = self.key.clone();
            let value = mem::take(&mut self.sibling);
            self.preceding_len += name.len() + value.len();
            preceding.push(PrecedingMember { depth: self.open.len(), key, name, value });
            self.envelope_changed = true;
        }
    }

    /// Drops the envelope's members that stand in more than `depth` containers.
    pub(super) fn forget_preceding(&mut self, depth: usize) {
        let Some(preceding) = &mut self.preceding else { return };
        while let Some(member) = preceding.pop_if(|last| last.depth > depth) {
            self.preceding_len -= member.name.len() + member.value.len();
            self.envelope_changed = true;
        }
    }
}
