//! Record text that waits for its place, and may be too long for memory.

use std::sync::Arc;

use recordmill_core::JsonBuffer;
use recordmill_store::{Spool, SwapSpace};

#[derive(Default)]
pub struct PendingText {
    /// The start of the text, if that has gone to the store.
    pub spool: Option<Box<Spool>>,
    /// The rest of the text.
    pub json: JsonBuffer,
}

impl PendingText {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.json.is_empty() && self.spool.is_none()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.json.clear();
        self.spool = None;
    }

    /// Moves what is in memory to the store.
    pub fn spill(&mut self, space: &Arc<SwapSpace>) {
        if !self.json.is_empty() {
            self.json.repair_utf8(0);
            self.spool
                .get_or_insert_with(|| Box::new(Spool::new(space)))
                .push(self.json.as_bytes());
        }
        // A buffer that was well used is kept, since growing it anew each time scatters the heap.
        self.json.reset(4 * self.json.len());
    }

    /// Moves all of `other` to the end of this text.
    #[inline(always)]
    pub fn take_from(&mut self, other: &mut PendingText) {
        if let Some(spool) = other.spool.take() {
            self.append(*spool);
        }
        self.json.take_from(&mut other.json);
    }

    #[cold]
    fn append(&mut self, spool: Spool) {
        let start = self.spool.get_or_insert_with(|| Box::new(Spool::new(spool.space())));
        self.json.repair_utf8(0);
        start.push(self.json.as_bytes());
        start.append(spool);
        self.json.clear();
    }
}
