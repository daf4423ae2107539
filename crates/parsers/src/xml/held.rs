//! Record text that waits for its place, and may be too long for memory.

use std::sync::Arc;

use recordmill_core::JsonBuffer;
use recordmill_store::{Spool, SwapSpace};

#[derive(Default)]
pub struct Held {
    /// The text's start.
    pub spool: Option<Box<Spool>>,
    /// Its end.
    pub json: JsonBuffer,
}

impl Held {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.json.is_empty() && self.spool.is_none()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.json.clear();
        self.spool = None;
    }

    /// Hands what is in memory to the store.
    pub fn spill(&mut self, space: &Arc<SwapSpace>) {
        if !self.json.is_empty() {
            self.json.mend(0);
            self.spool
                .get_or_insert_with(|| Box::new(Spool::new(space)))
                .push(self.json.as_bytes());
        }
        self.json.reset(0);
    }

    /// Moves all of `other` to the end.
    #[inline(always)]
    pub fn take_from(&mut self, other: &mut Held) {
        if let Some(spool) = other.spool.take() {
            self.append(*spool);
        }
        self.json.take_from(&mut other.json);
    }

    #[cold]
    fn append(&mut self, spool: Spool) {
        let own = self.spool.get_or_insert_with(|| Box::new(Spool::new(spool.space())));
        self.json.mend(0);
        own.push(self.json.as_bytes());
        own.append(spool);
        self.json.clear();
    }
}
