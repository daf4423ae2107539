//! Hands out the regions of one file to forks, and gives that up if their guesses are often wrong.
//!
//! A *hit* is a stretch that the framer has joined. A *miss* is one that it must frame again.

use crossbeam_channel::Receiver;
use recordmill_core::LeadIn;

use super::stretch::{ForkedDocument, StretchJob};

/// It takes this many hits to make up for a miss, whose stretch the caller's thread must frame alone.
const MISS_WEIGHT: u32 = 4;
/// Past this score, no further region is handed out.
const MAX_MISS_SCORE: u32 = 4 * MISS_WEIGHT;
/// A region is no shorter than a window divided by this.
const MIN_REGION_SHARE: u64 = 16;

pub(super) struct Speculation {
    /// The offset in the file at which the next region begins.
    next_region: u64,
    region_len: u64,
    window_len: u64,
    /// Receives the lead-in from the latest job. The next job takes it.
    lead_in: Option<Receiver<LeadIn>>,
    /// The jobs whose stretches have yet to be joined or dropped.
    pub open_jobs: usize,
    /// Each miss adds [`MISS_WEIGHT`], and each hit takes 1 off.
    miss_score: u32,
    /// Set once the last region is reached, or the framer can make no fork.
    has_all_jobs: bool,
}

impl Speculation {
    pub fn new(start: u64, window_len: usize) -> Self {
        let window_len = window_len as u64;
        Self {
            next_region: start,
            region_len: window_len,
            window_len,
            lead_in: None,
            open_jobs: 0,
            miss_score: 0,
            has_all_jobs: false,
        }
    }

    /// The job for the next region, if there is to be one. The last region is left to the framer
    /// itself, since a fork cannot handle the end of the file.
    pub fn next_job(
        &mut self,
        fork: impl FnOnce() -> Option<ForkedDocument>,
    ) -> Option<StretchJob> {
        if self.has_all_jobs || self.has_failed() {
            return None;
        }
        let region = self.next_region..self.next_region + self.region_len;
        let Some(document) = fork().filter(|document| region.end < document.source.len()) else {
            self.has_all_jobs = true;
            return None;
        };
        self.next_region = region.end;
        self.open_jobs += 1;
        let (next_lead_in, receiver) = crossbeam_channel::bounded(1);
        let lead_in = self.lead_in.replace(receiver);
        Some(StretchJob { document, region, lead_in, next_lead_in })
    }

    /// Notes a stretch that was joined. `full_at` is its length if its plan was full before its end.
    pub fn note_hit(&mut self, full_at: Option<usize>) {
        self.miss_score = self.miss_score.saturating_sub(1);
        // Regions shrink until a plan can hold one, and then grow back slowly.
        let len = match full_at {
            Some(len) => self.region_len.min(len as u64 * 3 / 4),
            None => self.region_len + self.region_len / 256,
        };
        self.region_len = len.clamp(self.window_len.div_ceil(MIN_REGION_SHARE), self.window_len);
        // If even the shortest region overfills a plan, forks leave too much to the caller's thread.
        if full_at.is_some_and(|len| (len as u64) < self.region_len) {
            self.note_miss();
        }
    }

    pub fn note_miss(&mut self) {
        self.miss_score += MISS_WEIGHT;
    }

    pub fn has_failed(&self) -> bool {
        self.miss_score > MAX_MISS_SCORE
    }

    pub fn has_ended(&self) -> bool {
        self.open_jobs == 0 && (self.has_all_jobs || self.has_failed())
    }
}
