//! Finds two keys of one object that become the same element name when they are made valid.
//!
//! A reader would take such elements for one list. A name that had to be changed always has an
//! underscore, so only names with one are noted.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use recordmill_core::quoted;

use crate::error::Refusal;

/// An object's further keys are not compared, so that memory stays bounded.
const MAX_NAMES: usize = 100_000;

/// The names of the open elements' children, outermost first.
#[derive(Default)]
pub(super) struct SiblingNames {
    hasher: RandomState,
    hashes: Vec<u64>,
    /// The names that differ from their keys, with their hashes.
    changed: Vec<(u64, Vec<u8>)>,
}

/// Where the names of one object's members begin.
#[derive(Clone, Copy)]
pub(super) struct SiblingsStart {
    hashes: usize,
    changed: usize,
}

impl SiblingNames {
    pub fn clear(&mut self) {
        self.hashes.clear();
        self.changed.clear();
    }

    #[inline(always)]
    pub fn begin_object(&self) -> SiblingsStart {
        SiblingsStart { hashes: self.hashes.len(), changed: self.changed.len() }
    }

    /// Notes a key that is a valid name as it stands.
    #[inline(always)]
    pub fn add_unchanged(&mut self, name: &[u8]) {
        if self.hashes.len() < MAX_NAMES {
            self.hashes.push(self.hasher.hash_one(name));
        }
    }

    pub fn add_changed(&mut self, name: Vec<u8>) {
        if self.hashes.len() < MAX_NAMES {
            let hash = self.hasher.hash_one(&name[..]);
            self.hashes.push(hash);
            self.changed.push((hash, name));
        }
    }

    /// Forgets the object's names. Refuses the object if a changed one stands twice in it.
    #[inline(always)]
    pub fn end_object(&mut self, start: SiblingsStart) -> Result<(), Refusal> {
        if self.changed.len() > start.changed {
            self.check_changed(start)?;
        }
        self.hashes.truncate(start.hashes);
        Ok(())
    }

    fn check_changed(&mut self, start: SiblingsStart) -> Result<(), Refusal> {
        let hashes = &mut self.hashes[start.hashes..];
        hashes.sort_unstable();
        for (hash, name) in self.changed.drain(start.changed..) {
            let first = hashes.partition_point(|&other| other < hash);
            if hashes.get(first + 1) == Some(&hash) {
                return Err(Refusal::shape(format!(
                    "two keys would both become the element {}; rename one in a mapping",
                    quoted(name)
                )));
            }
        }
        Ok(())
    }
}
